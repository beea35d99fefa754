"""Rewrites a case so that every NaN bit and frozen value that can show is an ordinary input."""
