"""What a witness shows: every intermediate value, the true one, and what would make the rewrite legal."""

import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from proofs.claims import Claim, Effort
from proofs.graphs import without
from proofs.poison_inputs import switch_for, with_switches_for
from proofs.prover import is_proved
from proofs.smt.solvers import Budget, OutOfTime
from proofs.verdicts import Witness
from semantics.environment import FLUSH, IEEE, Environment
from semantics.evaluation import Explorer, Undecidable, bits_of
from semantics.exact import ExactKernel
from semantics.expansion import expand
from semantics.flags import FAST, FLAG_NAMES, NO_FLAGS, Flags, spell
from semantics.formats import Format, Type
from semantics.interpreter import Interpreter
from semantics.operations import OPERATIONS, Kind
from semantics.terms import Term, ordered, transform

MAX_REMEDY_TERMS = 200
TRACE_SECONDS = 1.0
REMEDY_SECONDS = 2.0
_FLAGS = ("contract", "nsz", "nnan", "ninf", "arcp", "reassoc")
_BOOKKEEPING = ("poison_if", "is_poison", "arbitrary")


@dataclass(frozen=True)
class Intermediate:
    label: str  # Empty for the hidden product of an fmuladd, or a term that has no name.
    op: str
    type: Type
    bits: int | None  # None is poison.


@dataclass(frozen=True)
class Diagnosis:
    """Of the output at fault. The last three are None where the source has no real value there."""

    source: tuple[Intermediate, ...]
    target: tuple[Intermediate, ...]
    true_value: str | None = None  # The source over the reals, in decimal.
    source_ulps: float | None = None
    target_ulps: float | None = None


def trace(claim: Claim, witness: Witness) -> Diagnosis:
    import mpmath

    from semantics.reals import true_value, ulp_error

    at = witness.output
    root, shown = claim.source[at], with_switches_for(claim, witness.poisoned)
    inputs = witness.inputs | {switch_for(name): 1 for name in witness.poisoned}
    steps = (_steps(shown.source[at], inputs, witness.environment, witness.source[at]),
             _steps(shown.target[at], inputs, witness.target_environment, witness.target[at]))
    true = None if witness.poisoned else true_value(root, witness.inputs)
    if true is None:
        return Diagnosis(*steps)
    errors = [None if side[at] is None else ulp_error(root.format, side[at] or 0, true)
              for side in (witness.source, witness.target)]
    return Diagnosis(*steps, mpmath.nstr(true, root.format.precision // 3 + 4), errors[0], errors[1])


def _steps(root: Term, inputs: Mapping[str, int], environment: Environment,
           result: int | None) -> tuple[Intermediate, ...]:
    """The written run or, where that does not give `result`, a permitted run that does."""
    roots = expand([root], reciprocals=False)
    states = Interpreter(ExactKernel(environment, inputs), environment).states(ordered(roots))
    if bits_of(roots[0], states[roots[0]], environment.nan_bits) != result:
        budget = Budget(time.monotonic() + TRACE_SECONDS)
        try:
            run = Explorer(expand([root]), environment).outcomes(inputs, budget.check).get((result,))
        except (Undecidable, OutOfTime):
            run = None
        states = run.states() if run else states
    return tuple(Intermediate(term.label, term.op, term.type, bits_of(term, state)) for term, state in states.items()
                 if term.args and term.op not in _BOOKKEEPING)


def remedies(claim: Claim, witness: Witness | None = None) -> list[str]:
    """The smallest changes of flags, attributes or mode under which the claim is proved, as far as time allows."""
    if claim.ulps is not None or len(ordered(claim.source + claim.target)) > MAX_REMEDY_TERMS:
        return []
    deadline = time.monotonic() + REMEDY_SECONDS

    def holds(changed: Claim) -> bool:
        seconds = min(deadline - time.monotonic(), REMEDY_SECONDS / 4)
        return seconds > 0 and is_proved(changed, Effort(seconds, brute_force=False, persistent=False), witness)

    def holds_with(flags: Flags) -> bool:
        return holds(replace(claim, source=_flagged(claim.source, flags, claim.environment.langref)))

    found = [text for text, changed in _other_changes(claim, witness) if holds(changed)]
    flags = next(filter(holds_with, (frozenset({name}) for name in _FLAGS)), None)
    if flags is None and holds_with(frozenset(_FLAGS)):
        flags = frozenset(_FLAGS)
        for name in reversed(_FLAGS):
            flags = flags - {name} if holds_with(flags - {name}) else flags
    if flags:
        found.insert(0, f"put `{spell(flags)}` on the source's operations")
    return found


def _other_changes(claim: Claim, witness: Witness | None) -> Iterator[tuple[str, Claim]]:
    present = FAST.intersection(NO_FLAGS.union(*(term.flags for term in ordered(claim.target))))
    removals = [frozenset({name}) for name in FLAG_NAMES if name in present]
    for flags in [*removals, present] if len(removals) > 1 else removals:
        yield f"drop `{spell(flags)}` from the target", replace(claim, target=without(claim.target, flags))
    formats = [term.type for term in ordered(claim.source + claim.target) if isinstance(term.type, Format)]
    for mode in (FLUSH, IEEE):
        if claim.target_environment or any(claim.environment.mode(fmt) != mode for fmt in formats):
            environment = replace(claim.environment, denormal=mode, denormal_f32=None)
            yield f"use the denormal mode `{mode}`", replace(claim, environment=environment, target_environment=None)
    if witness is None:
        return
    if witness.poisoned:
        yield (f"rule out poison in {', '.join(sorted(witness.poisoned))}, as `noundef` does",
               replace(claim, poisonable=claim.poisonable - witness.poisoned))
    if claim.environment.nan_bits and _shows_a_nan(claim, witness):
        yield ("take all NaNs for equal, with `--nan-bits=ignore`",
               replace(claim, environment=replace(claim.environment, nan_bits=False)))


def _shows_a_nan(claim: Claim, witness: Witness) -> bool:
    values = [(type_, witness.inputs[name]) for name, type_ in claim.inputs().items()]
    values.append((claim.target[witness.output].type, witness.target[witness.output] or 0))
    return any(isinstance(type_, Format) and type_.is_nan(bits) for type_, bits in values)


def _flagged(roots: Sequence[Term], flags: Flags, langref: int) -> tuple[Term, ...]:
    def change(term: Term, args: tuple[Term, ...]) -> Term:
        if not args:
            return term
        return term.rebuilt(args, term.flags | flags if _takes_flags(term, langref) else term.flags)

    return transform(roots, change)


def _takes_flags(term: Term, langref: int) -> bool:
    """Whether the term is an instruction on which LLVM accepts fast-math flags."""
    if not isinstance(term.type, Format):
        return term.op == "fcmp"
    if term.op == "select":
        # Others stand for memory or for a bitcast.
        return bool(term.label) and term.args[0].op != "constant"
    if not any(isinstance(arg.type, Format) for arg in term.args):
        return langref >= 23 and term.op != "bitcast"
    return term.op == "copysign" or OPERATIONS[term.op].kind is not Kind.BITS
