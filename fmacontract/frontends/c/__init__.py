"""C and C++ source text, read just far enough to find sums, macros and written fmas."""
