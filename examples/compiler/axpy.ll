define float @axpy(float %a, float %x, float %y) {
  %product = fmul contract float %a, %x
  %sum = fadd contract float %product, %y
  ret float %sum
}

define void @axpy_in_place(float %a, ptr %xs, ptr %ys) {
  %x = load float, ptr %xs
  %y = load float, ptr %ys
  %product = fmul contract float %a, %x
  %sum = fadd contract float %product, %y
  store float %sum, ptr %ys
  ret void
}
