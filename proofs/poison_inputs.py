"""Inputs that may be poison. Each one for which that can matter gets a second input, an i1, that says whether it is."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from proofs.claims import Claim
from semantics.formats import BOOL
from semantics.poison import poison_if
from semantics.terms import Term, ordered, transform, variable

_SWITCH = "<poison>"


def switch_for(name: str) -> str:
    return _SWITCH + name


def is_switch(name: str) -> bool:
    return name.startswith(_SWITCH)


def poisoned_in(inputs: Mapping[str, int]) -> frozenset[str]:
    return frozenset(name.removeprefix(_SWITCH) for name, bits in inputs.items() if bits and is_switch(name))


def with_switches(claim: Claim) -> Claim:
    """The same claim, with no input that may be poison."""
    return with_switches_for(claim, _mattering(claim)) if claim.poisonable else claim


def with_switches_for(claim: Claim, names: frozenset[str]) -> Claim:
    def switched(roots: Sequence[Term]) -> tuple[Term, ...]:
        inputs: dict[str, Term] = {}

        def change(term: Term, args: tuple[Term, ...]) -> Term:
            if term.op == "input" and term.detail in names:
                return inputs.setdefault(term.detail, poison_if(variable(switch_for(term.detail), BOOL), term))
            return term if args == term.args else term.rebuilt(args)

        return transform(roots, change) if names else tuple(roots)

    return replace(claim, source=switched(claim.source), target=switched(claim.target),
                   assumptions=switched(claim.assumptions), poisonable=frozenset())


def _mattering(claim: Claim) -> frozenset[str]:
    """Poison needs no proof in an input that makes the source poison wherever the target depends on it."""
    names = sorted(claim.poisonable)
    numbers = {name: number for number, name in enumerate(names)}
    reaches: dict[Term, int] = {}  # Sets of inputs, as bit masks.
    poisons: dict[Term, int] = {}
    tested = 0
    for term in ordered(claim.source + claim.target + claim.assumptions):
        own = 1 << numbers[term.detail] if term.op == "input" and term.detail in numbers else 0
        reach, poison = own, own
        for arg in term.args:
            reach, poison = reach | reaches[arg], poison | poisons[arg]
        if term.op == "select":
            condition, a, b = (poisons[arg] for arg in term.args)
            poison = condition | a & b
        elif term.op in ("is_poison", "freeze"):
            tested, poison = tested | reach, 0
        reaches[term], poisons[term] = reach, reach if poison == reach else poison
    mattering = tested
    for ours, theirs in zip(claim.source, claim.target, strict=True):
        mattering |= reaches[theirs] & ~poisons[ours]
    return frozenset(name for name, number in numbers.items() if mattering >> number & 1)
