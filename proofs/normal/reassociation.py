"""Where `reassoc` gives freedom, and whether a target has any that its source lacks."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from proofs.normal.matching import Attempt, Matcher
from semantics.expansion import FUSABLE, RECIPROCAL, is_unit
from semantics.flags import FAST, Flags
from semantics.interpreter import Site
from semantics.operations import OPERATIONS
from semantics.terms import Term

RING = ("fadd", "fsub", "fmul", "fma", "mad")
HARMLESS_FLAGS = frozenset({"afn", FUSABLE, RECIPROCAL})
_TRANSPARENT = ("fneg", "fabs", "fpext", "poison_if")


def regroupable(order: Sequence[Term]) -> list[Term]:
    """The operations to which `reassoc` gives any freedom. A lone sum or product of two values has none."""
    flagged = [term for term in order if is_flagged(term)]
    known, free = set(flagged), set()
    for term in flagged:
        operands = [underneath(arg) for arg in term.args]
        neighbours = known.intersection(operands)
        names = {x.detail if x.op == "input" else x for x in operands}
        if neighbours or len(names) != 2 or len(operands) != 2 or any(x.op == "constant" for x in operands):
            free |= {term, *neighbours}
    return [term for term in flagged if term in free]


def is_flagged(term: Term) -> bool:
    return "reassoc" in term.flags and term.op in (*RING, "fdiv")


def underneath(term: Term) -> Term:
    """The operation behind signs, widening, and a select that has nothing to choose."""
    while term.op in _TRANSPARENT or (term.op == "select" and term.args[1] is term.args[2]):
        term = term.args[-1]
    return term


def regroups_no_further(matcher: Matcher, attempt: Attempt) -> bool:
    """Whether the target's flagged operations are the source's, with no flag added and no new pair of them adjacent."""
    bridged = {term for bridge in attempt.crossed.values() for term in bridge.cone}
    free = [term for term in regroupable(matcher.case.target_order) if term not in bridged]
    ours, theirs = _Steps(matcher, attempt.values), _Steps(matcher, matcher.values)
    for term, bridge in attempt.crossed.items():
        if is_flagged(term) and is_flagged(twin := underneath(bridge.twin)):
            ours.results[term] = theirs.result(twin)
    source = [term for term in matcher.case.source_order if term.op in (*RING, "fdiv")]
    granted = ours.flags(source)
    # Two copies of a group could be regrouped differently.
    if not Counter(map(theirs.result, free)) <= Counter(map(ours.result, filter(is_flagged, source))):
        return False
    return (all(step in granted and _within(flags, granted[step]) for step, flags in theirs.flags(free).items())
            and set(theirs.edges(free)) <= set(ours.edges([term for term in source if is_flagged(term)])))


def _within(wanted: list[Flags], granted: list[Flags]) -> bool:
    """For operations that compute the same step: all of the source's have each flag, or both sides have the same."""
    common = FAST.intersection(*granted)
    return all(flags <= common for flags in wanted) or ("reassoc" in common and Counter(wanted) <= Counter(granted))


class _Steps:
    """Names each sum and product of one side by its unrounded value, which the other side shares."""

    def __init__(self, matcher: Matcher, values: Mapping[Site, int]) -> None:
        self.form, self.values = matcher.form, values
        self.results: dict[Term, int] = {}

    def result(self, term: Term) -> int:
        return self.results.get(term) or self._last(term)

    def flags(self, terms: Sequence[Term]) -> dict[int, list[Flags]]:
        found: dict[int, list[Flags]] = {}
        for term in terms:
            operands = {self._name(value) for value in self._read(term)}
            for step in {self._first(term), self._last(term)} - operands:
                found.setdefault(step, []).append(term.flags - HARMLESS_FLAGS)
        return found

    def edges(self, terms: Sequence[Term]) -> Iterator[tuple[int, int]]:
        """From each flagged step to the one that reads it."""
        for term in terms:
            if _kept_operand(term):
                continue
            first, last = self._first(term), self._last(term)
            if first != last:
                yield first, last
            for index, operand in enumerate(map(underneath, term.args)):
                while is_flagged(operand) and (kept := _kept_operand(operand)):
                    operand = underneath(kept)
                if is_flagged(operand):
                    yield self.result(operand), first if index < 2 else last

    def _first(self, term: Term) -> int:
        """The product of an fma or mad, unless it is by one."""
        if len(term.args) < 3 or any(map(is_unit, term.args[:2])):
            return self._last(term)
        return self._name(self.form.mul(*self._read(term)[:2]))

    def _last(self, term: Term) -> int:
        return self._name(OPERATIONS[term.op].meaning(self.form, term, *self._read(term)))

    def _read(self, term: Term) -> list[int]:
        return [self.values[term, index] for index in range(len(term.args))]

    def _name(self, value: int) -> int:
        return abs(self.form.loose(value))


def _kept_operand(term: Term) -> Term | None:
    """Of a multiplication by one or minus one."""
    return next((term.args[1 - i] for i in (0, 1) if is_unit(term.args[i])), None) if term.op == "fmul" else None
