; Without nsz, a difference of +0 must stay +0.
define float @f(half %a, half %b, float %c) "denormal-fp-math-f32"="preserve-sign,preserve-sign" {
  %p = fmul contract half %a, %b
  %w = fpext contract half %p to float
  %n = fneg contract float %w
  %r = fsub contract float %n, %c
  ret float %r
}
