; (x + 1) * y. LLVM 22 makes this fma(x, y, y), although `ninf` on the add says nothing about y.
define float @scale(float %x, float %y) {
  %sum = fadd ninf float %x, 1.0
  %product = fmul contract float %sum, %y
  ret float %product
}
