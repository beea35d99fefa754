; Only float is flushed here, so a subnormal half result must survive.
define half @f(float %a, float %b) "denormal-fp-math-f32"="preserve-sign,preserve-sign" {
  %p = fmul nsz float %a, %b
  %r = fptrunc float %p to half
  ret half %r
}
