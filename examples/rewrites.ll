; Three rewrites for `fmacontract check`. Each @tgt_x is judged against its @src_x.

; Both operations carry `contract`, so they may be fused.
define float @src_fuse(float %a, float %b, float %c) {
  %product = fmul contract float %a, %b
  %sum = fadd contract float %product, %c
  ret float %sum
}

define float @tgt_fuse(float %a, float %b, float %c) {
  %sum = call float @llvm.fma.f32(float %a, float %b, float %c)
  ret float %sum
}

; Multiplying by -1 never rounds, so this needs no flag.
define double @src_minus_one(double %x, double %y) {
  %product = fmul double %x, -1.0
  %sum = fadd double %product, %y
  ret double %sum
}

define double @tgt_minus_one(double %x, double %y) {
  %sum = call double @llvm.fma.f64(double %x, double -1.0, double %y)
  ret double %sum
}

; Doubling looks just as safe, but the product can overflow.
define float @src_double(float %x, float %y) {
  %product = fmul float %x, 2.0
  %sum = fadd float %product, %y
  ret float %sum
}

define float @tgt_double(float %x, float %y) {
  %sum = call float @llvm.fma.f32(float %x, float 2.0, float %y)
  ret float %sum
}
