; The smaller of two numbers, or the second if the first is a NaN.
define float @smaller(float %a, float %b) {
  %keep = fcmp olt float %a, %b
  %smaller = select nnan nsz i1 %keep, float %a, float %b
  ret float %smaller
}
