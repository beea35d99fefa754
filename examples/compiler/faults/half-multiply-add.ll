; The product must be rounded to half.
define half @f(half %a, half %b, half %c) {
  %p = fmul half %a, %b
  %r = fadd half %p, %c
  ret half %r
}
