"""Lifts RV64 code with scalar floating point."""
