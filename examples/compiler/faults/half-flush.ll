; Only float is flushed here.
define half @f(half %a, half %b) "denormal-fp-math-f32"="preserve-sign,preserve-sign" {
  %r = fmul half %a, %b
  ret half %r
}
