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

define void @axpy_loop(float %a, ptr %xs, ptr %ys, i64 %n) {
entry:
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %next, %loop ]
  %x.at = getelementptr float, ptr %xs, i64 %i
  %y.at = getelementptr float, ptr %ys, i64 %i
  %x = load float, ptr %x.at
  %y = load float, ptr %y.at
  %product = fmul contract float %a, %x
  %sum = fadd contract float %product, %y
  store float %sum, ptr %y.at
  %next = add i64 %i, 1
  %more = icmp ult i64 %next, %n
  br i1 %more, label %loop, label %done
done:
  ret void
}
