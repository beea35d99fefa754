; 0 - a is not -a where a is +0.
define float @f(float %a, float %b) {
  %d = fsub float 0.0, %a
  %r = fmul float %d, %b
  ret float %r
}
