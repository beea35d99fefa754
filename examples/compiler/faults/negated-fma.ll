; Without nsz, the negation of +0 is -0.
define float @f(float %a, float %b, float %c) {
  %g = call float @llvm.fma.f32(float %a, float %b, float %c)
  %r = fneg float %g
  ret float %r
}
