"""Proves a claim in two parts that never meet in a solver.

The skeleton is all that only moves bits: branches, addresses, integers, comparisons. Z3 gets that, with each result
of rounding arithmetic as an unknown. The prover gets the arithmetic, with each value from the skeleton as an input.
"""
