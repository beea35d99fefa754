; A branch becomes a select. The second rewrite also moves a load above a store that may change it.
define float @src_select(ptr %p, float %x) {
entry:
  %v = load float, ptr %p
  %low = fcmp olt float %v, 0.0
  br i1 %low, label %scale, label %end
scale:
  %s = fmul float %v, %x
  br label %end
end:
  %r = phi float [ %s, %scale ], [ %v, %entry ]
  ret float %r
}

define float @tgt_select(ptr %p, float %x) {
  %v = load float, ptr %p
  %high = fcmp uge float %v, 0.0
  %s = fmul float %x, %v
  %r = select i1 %high, float %v, float %s
  ret float %r
}

define float @src_hoist(ptr %p, ptr %q, float %x) {
  store float %x, ptr %q
  %v = load float, ptr %p
  ret float %v
}

define float @tgt_hoist(ptr %p, ptr %q, float %x) {
  %v = load float, ptr %p
  store float %x, ptr %q
  ret float %v
}
