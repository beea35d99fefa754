define float @wave(float %x) {
  %y = call afn float @llvm.cos.f32(float %x)
  ret float %y
}

declare float @llvm.cos.f32(float)
