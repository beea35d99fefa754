; fneg changes only the sign bit.
define float @f(float %a) "denormal-fp-math-f32"="preserve-sign,preserve-sign" {
  %r = fneg float %a
  ret float %r
}
