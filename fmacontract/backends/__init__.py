"""The embedded LLVM, and assembly lifted to terms."""
