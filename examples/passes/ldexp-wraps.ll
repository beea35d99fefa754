; Scales twice. The two exponents may be too large to add.
define float @scaled_far(float %x, i32 %a, i32 %b) {
  %once = call reassoc float @llvm.ldexp.f32.i32(float %x, i32 %a)
  %twice = call reassoc float @llvm.ldexp.f32.i32(float %once, i32 %b)
  ret float %twice
}
