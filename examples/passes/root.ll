; The size of a square root. It is never negative, so its sign bit is always clear.
define float @root_size(float %x) {
  %slot = alloca float
  store float %x, ptr %slot
  %y = load float, ptr %slot
  %root = call nnan nsz float @llvm.sqrt.f32(float %y)
  %size = call float @llvm.fabs.f32(float %root)
  ret float %size
}

define float @scaled(float %x) {
  %same = fmul float %x, 1.0
  %half = fdiv float %same, 2.0
  ret float %half
}
