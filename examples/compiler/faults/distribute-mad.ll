; ninf does not permit distributing the multiply.
define float @f(float %x, float %y) "denormal-fp-math-f32"="preserve-sign,preserve-sign" {
  %s = fadd ninf float %x, 1.0
  %r = fmul float %s, %y
  ret float %r
}
