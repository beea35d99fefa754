; The ways in which a*b+c reaches a back end.
define void @kernel(ptr %out, float %a, float %b, float %c, float %x, float %y) {
  ; As written, with no licence to skip a rounding.
  %ab = fmul float %a, %b
  %plain = fadd float %ab, %c
  ; What clang -ffp-contract=fast emits: both operations may be contracted.
  %xy = fmul contract float %x, %y
  %loose = fsub contract float %c, %xy
  ; What clang emits by default: fused or not, as the target likes.
  %any = call float @llvm.fmuladd.f32(float %a, float %x, float %y)
  ; A product that is also needed by itself.
  %bx = fmul contract float %b, %x
  %shared = fadd contract float %bx, %y
  ; A value added to itself: 2a + b.
  %aa = fadd float %a, %a
  %twice = fadd float %aa, %b

  store volatile float %plain, ptr %out
  store volatile float %loose, ptr %out
  store volatile float %any, ptr %out
  store volatile float %shared, ptr %out
  store volatile float %bx, ptr %out
  store volatile float %twice, ptr %out
  ret void
}

declare float @llvm.fmuladd.f32(float, float, float)
