"""Whether one computation may replace another. Knows no LLVM IR."""
