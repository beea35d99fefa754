"""Lowering cos, sin and mad to what a CPU has."""
