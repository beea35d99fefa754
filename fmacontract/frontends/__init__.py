"""LLVM text, FPCore and Python expressions, read into the typed program."""
