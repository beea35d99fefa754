"""Proofs by Z3 and Bitwuzla, over abstract rounding or bit by bit."""
