"""The embedded LLVM, and the user's own compilers."""
