"""Random pairs of LLVM functions, judged by `check` and then compiled and run."""
