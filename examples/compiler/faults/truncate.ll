; A product of -0 must stay -0.
define half @f(float %a, float %b) {
  %p = fmul float %a, %b
  %r = fptrunc float %p to half
  ret half %r
}
