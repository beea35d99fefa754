; Nothing permits skipping the rounding of the half product.
define float @f(half %a, half %b, float %c) "denormal-fp-math-f32"="preserve-sign,preserve-sign" {
  %p = fmul half %a, %b
  %w = fpext half %p to float
  %r = fadd float %w, %c
  ret float %r
}
