"""The words of `prefer`. They are about profit alone: the combiner evaluates them, and the prover never reads them."""

from typing import NamedTuple


class Preference(NamedTuple):
    values: int  # How many of the source's values it takes as arguments.
    meaning: str


PREFERENCES = {
    "offered": Preference(0, "the rule's `fused` is what this round offers: fast fma, or in the second a legal mad"),
    "fast_fma": Preference(0, "fma is no slower than a multiply and an add"),
    "has_mad": Preference(0, "the target has a mad of this type"),
    "aggressive": Preference(0, "the target goes out of its way to form fused operations, as GPUs do"),
    "mix": Preference(0, "the target's fused operation can read narrow operands"),
    "mix_result": Preference(0, "the target's fused operation can write a narrow result"),
    "doubling": Preference(0, "the target fuses a value added to itself"),
    "free_negation": Preference(0, "negating an operand costs nothing"),
    "late": Preference(0, "in the second round"),
    "contraction_off": Preference(0, "`--fp-contract=off` was given"),
    "beyond_llvm": Preference(0, "the policy, or `--strict`, goes beyond what LLVM does"),
    "one_use": Preference(1, "the value has no other user"),
    "usable": Preference(1, "the value has no other user, or the target fuses shared products"),
    "distinct": Preference(2, "the two names matched different values"),
    "least_shared": Preference(2, "the second value is not a fusable product with fewer users than the first"),
    "chain": Preference(1, "the value is a run of fused operations whose last addend can be fused"),
    "converted": Preference(1, "the value is widened or converted from an integer, so its range is known"),
    "llvm_ninf": Preference(1, "the product has `ninf` on the operand where LLVM looks for it"),
    "has_contract": Preference(1, "the operation has `contract`"),
    "has_reassoc": Preference(1, "the operation has `reassoc`"),
    "has_nsz": Preference(1, "the operation has `nsz`"),
}
