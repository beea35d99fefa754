; The multiply lacks contract, so it must round.
define float @f(float %a, float %b, float %c) {
  %p = fmul float %a, %b
  %r = fadd contract float %p, %c
  ret float %r
}
