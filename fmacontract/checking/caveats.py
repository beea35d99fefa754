"""What a proof about terms leaves out: undef, and poison from outside the arithmetic."""

from collections import Counter
from collections.abc import Mapping, Sequence

from semantics.terms import Term, ordered


def dependence(roots: Sequence[Term], inputs: Mapping[str, int], marked: Mapping[Term, int]) -> dict[Term, int]:
    """For each term, the union of the bits given to the inputs and the marked terms under it."""
    masks: dict[Term, int] = {}
    for term in ordered(roots):
        mask = inputs.get(term.detail, 0) if term.op == "input" else marked.get(term, 0)
        for arg in term.args:
            mask |= masks[arg]
        masks[term] = mask
    return masks


def reuses_of_undef(roots: Sequence[Term]) -> int:
    """Each use of a value made from undef may see another value, which one input cannot express."""
    tainted: set[Term] = set()
    uses = Counter(roots)
    for term in ordered(roots):
        uses.update(term.args)
        if (term.op == "input" and term.detail.startswith("undef#")) or not tainted.isdisjoint(term.args):
            tainted.add(term)
    return sum(uses[term] - 1 for term in tainted)
