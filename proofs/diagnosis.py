"""What a witness shows: every intermediate value, the true one, and what would make the rewrite legal."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import combinations

from proofs.claims import Claim, Effort
from proofs.prover import judge
from proofs.verdicts import Witness
from semantics.environment import FLUSH, IEEE, Environment
from semantics.evaluation import Explorer, Undecidable, bits_of
from semantics.exact import ExactKernel
from semantics.expansion import expand
from semantics.flags import FAST, NO_FLAGS, Flags, spell
from semantics.formats import Format, Type
from semantics.interpreter import Interpreter
from semantics.operations import OPERATIONS, Kind
from semantics.terms import Term, ordered, transform

MAX_REMEDY_TERMS = 200
_REMEDY_EFFORT = Effort(timeout=0.5, shrink=False, brute_force=False)
_FLAGS = ("contract", "nsz", "nnan", "ninf", "arcp", "reassoc")


@dataclass(frozen=True)
class Step:
    label: str  # Empty for the hidden product of an fmuladd, or a term that has no name.
    op: str
    type: Type
    bits: int | None  # None is poison.


@dataclass(frozen=True)
class Trace:
    """Of the output at fault. The last three are None where the source has no real value there."""

    source: tuple[Step, ...]
    target: tuple[Step, ...]
    true_value: str | None = None  # The source over the reals, in decimal.
    source_ulps: float | None = None
    target_ulps: float | None = None


def trace(claim: Claim, witness: Witness) -> Trace:
    import mpmath

    from semantics.reals import true_value, ulp_error

    at = witness.output
    root = claim.source[at]
    steps = (_steps(root, witness.inputs, witness.environment, witness.source[at]),
             _steps(claim.target[at], witness.inputs, witness.target_environment, witness.target[at]))
    true = true_value(root, witness.inputs)
    if true is None:
        return Trace(*steps)
    errors = [None if side[at] is None else ulp_error(root.format, side[at] or 0, true)
              for side in (witness.source, witness.target)]
    return Trace(*steps, mpmath.nstr(true, root.format.precision // 3 + 4), errors[0], errors[1])


def _steps(root: Term, inputs: Mapping[str, int], environment: Environment, result: int | None) -> tuple[Step, ...]:
    """The written run or, where that does not give `result`, a permitted run that does."""
    roots = expand([root], reciprocals=False)
    states = Interpreter(ExactKernel(environment, inputs), environment).states(ordered(roots))
    if bits_of(roots[0], states[roots[0]]) != result:
        try:
            run = Explorer(expand([root]), environment).outcomes(inputs).get((result,))
        except Undecidable:
            run = None
        states = run.states() if run else states
    return tuple(Step(term.label, term.op, term.type, bits_of(term, state)) for term, state in states.items()
                 if term.args)


def remedies(claim: Claim) -> list[str]:
    """The smallest changes of flags or mode under which the claim is proved."""
    if claim.ulps is not None or len(ordered(claim.source + claim.target)) > MAX_REMEDY_TERMS:
        return []
    found = [text for text, changed in _other_changes(claim) if judge(changed, _REMEDY_EFFORT).proved]

    def holds_with(flags: Flags) -> bool:
        return judge(replace(claim, source=_flagged(claim.source, add=flags)), _REMEDY_EFFORT).proved

    if holds_with(FAST):
        sets = (frozenset(names) for size in (1, 2) for names in combinations(_FLAGS, size))
        flags = next(filter(holds_with, sets), frozenset(_FLAGS))
        for name in reversed(_FLAGS) if len(flags) > 2 else ():
            flags = flags - {name} if holds_with(flags - {name}) else flags
        found.insert(0, f"put `{spell(flags)}` on the source's operations")
    return found


def _other_changes(claim: Claim) -> Iterator[tuple[str, Claim]]:
    present = NO_FLAGS.union(*(term.flags for term in ordered(claim.target)))
    removals = [frozenset({name}) for name in _FLAGS if name in present]
    for flags in removals + [present] * (len(removals) > 1):
        yield f"drop `{spell(flags)}` from the target", replace(claim, target=_flagged(claim.target, drop=flags))
    formats = [term.type for term in ordered(claim.source + claim.target) if isinstance(term.type, Format)]
    for mode in (FLUSH, IEEE):
        if claim.target_environment or any(claim.environment.mode(fmt) != mode for fmt in formats):
            yield (f"use the denormal mode `{mode}`",
                   replace(claim, environment=Environment(mode), target_environment=None))


def _flagged(roots: Sequence[Term], add: Flags = NO_FLAGS, drop: Flags = NO_FLAGS) -> tuple[Term, ...]:
    def change(term: Term, args: tuple[Term, ...]) -> Term:
        if not args:
            return term
        takes_flags = term.op == "fcmp" or (isinstance(term.type, Format) and (
            term.op in ("select", "copysign") or OPERATIONS[term.op].kind is not Kind.BITS))
        return term.rebuilt(args, (term.flags | add if takes_flags else term.flags) - drop)

    return transform(roots, change)
