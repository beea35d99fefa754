"""Lifts AArch64 scalar and Advanced SIMD code."""
