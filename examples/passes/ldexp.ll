; Scales down twice. Each step rounds a subnormal result.
define float @scaled_twice(float %x, i32 %a, i32 %b) {
  %first = or i32 %a, -64
  %second = or i32 %b, -64
  %once = call float @llvm.ldexp.f32.i32(float %x, i32 %first)
  %twice = call float @llvm.ldexp.f32.i32(float %once, i32 %second)
  ret float %twice
}
