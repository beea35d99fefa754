; Nothing is flushed here, so a subnormal addend must survive.
define float @f(<2 x half> %a, <2 x half> %b, float %c) {
  %a0 = extractelement <2 x half> %a, i32 0
  %a1 = extractelement <2 x half> %a, i32 1
  %b0 = extractelement <2 x half> %b, i32 0
  %b1 = extractelement <2 x half> %b, i32 1
  %x0 = fpext half %a0 to float
  %x1 = fpext half %a1 to float
  %y0 = fpext half %b0 to float
  %y1 = fpext half %b1 to float
  %s = call contract float @llvm.fma.f32(float %x1, float %y1, float %c)
  %r = call contract float @llvm.fma.f32(float %x0, float %y0, float %s)
  ret float %r
}
