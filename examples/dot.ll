; A dot product: a loop with loads and phis, as a compiler leaves it under -ffp-contract=fast.
define float @dot(ptr %xs, ptr %ys, i64 %n) {
entry:
  %empty = icmp eq i64 %n, 0
  br i1 %empty, label %done, label %loop

loop:
  %i = phi i64 [ 0, %entry ], [ %next, %loop ]
  %partial = phi float [ 0.0, %entry ], [ %sum, %loop ]
  %x.address = getelementptr inbounds float, ptr %xs, i64 %i
  %y.address = getelementptr inbounds float, ptr %ys, i64 %i
  %x = load float, ptr %x.address, align 4
  %y = load float, ptr %y.address, align 4
  %product = fmul contract float %x, %y
  %sum = fadd contract float %partial, %product
  %next = add nuw i64 %i, 1
  %last = icmp eq i64 %next, %n
  br i1 %last, label %done, label %loop

done:
  %result = phi float [ 0.0, %entry ], [ %sum, %loop ]
  ret float %result
}
