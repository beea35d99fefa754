"""Lifts x86 code in AT&T syntax: integers, SSE, AVX, AVX-512, FMA3 and FMA4."""
