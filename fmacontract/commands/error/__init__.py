"""Rounding error over ranges of inputs, as written and fused."""
