"""What floating-point operations mean. Knows no LLVM and no solver."""
