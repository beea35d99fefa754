"""The words of `prefer`. They are about profit alone: the combiner evaluates them, and the prover never reads them."""

from typing import NamedTuple


class Preference(NamedTuple):
    values: int  # How many of the source's values it takes as arguments.
    meaning: str


PREFERENCES = {
    "one_use": Preference(1, "the value has no other user"),
    "usable": Preference(1, "the value has no other user, or the target fuses shared products"),
    "distinct": Preference(2, "the two names matched different values"),
    "fast_fma": Preference(0, "fma is no slower than a multiply and an add"),
    "has_mad": Preference(0, "the target has a mad of this type"),
    "aggressive": Preference(0, "the target fuses a product that has other users"),
    "mix": Preference(0, "the target's fused operation can read narrow operands"),
    "doubling": Preference(0, "the target fuses a value added to itself"),
    "early": Preference(0, "in the first round, where only fma is on offer"),
    "late": Preference(0, "in the second round, where mad is on offer too"),
    "lowering": Preference(0, "while fmuladd is lowered"),
    "simplify": Preference(0, "while fused operations are simplified"),
    "beyond_llvm": Preference(0, "the policy goes beyond what LLVM does"),
    "free_negation": Preference(0, "negating an operand costs nothing"),
}
