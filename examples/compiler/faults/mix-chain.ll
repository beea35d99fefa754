; Without reassoc, z must be added last.
define float @f(float %x, float %y, half %u, half %v, float %z) "denormal-fp-math-f32"="preserve-sign,preserve-sign" {
  %p = fmul contract half %u, %v
  %w = fpext contract half %p to float
  %g = call contract float @llvm.fma.f32(float %x, float %y, float %w)
  %r = fadd contract float %g, %z
  ret float %r
}
