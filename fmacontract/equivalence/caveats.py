"""What a proof about terms leaves out: undef, and poison from outside the arithmetic."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace

from fmacontract.ir.terms import poison
from proofs.claims import Claim
from semantics.terms import Term, apply, ordered, transform


def dependence(roots: Sequence[Term], inputs: Mapping[str, int], marked: Mapping[Term, int],
               always: bool = False) -> dict[Term, int]:
    """For each term, the union of the bits given to the inputs and the marked terms under it.

    With `always`, only of those whose poison is sure to reach it: a select ignores the arm that it does not take.
    """
    masks: dict[Term, int] = {}
    for term in ordered(roots):
        mask = inputs.get(term.detail, 0) if term.op == "input" else marked.get(term, 0)
        below = [masks[arg] for arg in term.args]
        for more in [below[0], below[1] & below[2]] if always and term.op == "select" else below:
            mask |= more
        masks[term] = mask
    return masks


def poisoned(claim: Claim, conditions: Mapping[str, Term]) -> Claim:
    """The claim with each named input poison, on both sides, where its condition holds."""

    def change(term: Term, args: tuple[Term, ...]) -> Term:
        if term.op == "input" and term.detail in conditions:
            return apply("select", conditions[term.detail], poison(term.type), term, label=term.label)
        return term.rebuilt(args) if args else term

    return replace(claim, source=transform(claim.source, change), target=transform(claim.target, change))


def reuses_of_undef(roots: Sequence[Term]) -> int:
    """Each use of a value made from undef may see another value, which one input cannot express."""
    tainted: set[Term] = set()
    uses = Counter(roots)
    for term in ordered(roots):
        uses.update(term.args)
        if (term.op == "input" and term.detail.startswith("undef#")) or not tainted.isdisjoint(term.args):
            tainted.add(term)
    return sum(uses[term] - 1 for term in tainted)
