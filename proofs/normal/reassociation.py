"""Where `reassoc` and `arcp` give freedom that cannot be listed, and whether a target has any that its source lacks."""

from collections import Counter
from collections.abc import Iterator, Sequence

from proofs.normal.matching import Attempt, Matcher
from semantics.approximation import tolerance
from semantics.expansion import FUSABLE, RECIPROCAL, is_unit, literal_bits
from semantics.flags import FAST, Flags
from semantics.formats import Format
from semantics.operations import OPERATIONS, operations_where
from semantics.terms import Term

RING = operations_where(lambda row: row.polynomial)
_ALGEBRAIC = frozenset({*RING, "fdiv", "sqrt", "ldexp", *operations_where(lambda row: row.library)})
_MARKS = frozenset({FUSABLE, RECIPROCAL})
_TRANSPARENT = ("fneg", "fabs", "fpext", "poison_if")


def regroupable(order: Sequence[Term]) -> list[Term]:
    """The operations that have such freedom. A lone sum or product of two values has none, nor has a lone root."""
    flagged = [term for term in order if _is_rewritable(term)]
    known, free = set(flagged), set()
    for term in flagged:
        neighbours = {x for x in map(underneath, term.args) if x in known and _may_merge(term, x)}
        if neighbours or (is_flagged(term) and _is_free_alone(term)):
            free |= {term, *neighbours}
    return [term for term in flagged if term in free]


def _may_merge(user: Term, producer: Term) -> bool:
    """The two halves of one division do not count: the interpreter lists what they permit."""
    if RECIPROCAL in producer.flags:
        return False
    if is_flagged(user) and is_flagged(producer):
        return True
    divides = producer.op == "fdiv" or (producer.op == "fmul" and RECIPROCAL in producer.args[1].flags)
    return divides and _has_arcp(user) and _has_arcp(producer)


def _is_free_alone(term: Term) -> bool:
    """It may be taken apart, have a constant inverted, or cancel."""
    if RECIPROCAL in term.flags or len(term.args) == 1:
        return False
    if len(term.args) > 2:
        return True
    a, b = (underneath(arg.args[1] if RECIPROCAL in arg.flags else arg) for arg in term.args)
    divides = term.op == "fdiv" or RECIPROCAL in term.args[1].flags
    if a is b or (a.op == b.op == "input" and a.detail == b.detail):
        return divides or term.op != "fmul"
    if term.op in ("fadd", "fsub"):
        return False
    if term.op == "fmul" and not divides:
        return any(literal_bits(x) in (0, x.format.sign_bit) for x in (a, b))
    return b.op == "constant" or (a.op == "constant" and not divides)


def may_have_unlisted_results(order: Sequence[Term]) -> bool:
    """Wider than `regroupable`, for a source that is about to be accused: 3*x may be read as x + x + x."""
    return bool(regroupable(order)) or any(
        is_flagged(term) and term.op == "fmul" and any(underneath(arg).op == "constant" for arg in term.args)
        for term in order)


def is_flagged(term: Term) -> bool:
    return "reassoc" in term.flags and term.op in _ALGEBRAIC


def _has_arcp(term: Term) -> bool:
    return "arcp" in term.flags and term.op in ("fmul", "fdiv")


def _is_rewritable(term: Term) -> bool:
    return bool(term.flags) and (is_flagged(term) or _has_arcp(term))


def meaningful_flags(term: Term) -> Flags:
    flags = term.flags - _MARKS
    return flags - {"afn"} if "afn" in flags and tolerance(term) is None else flags


def underneath(term: Term) -> Term:
    """The operation behind signs, widening, and a select that has nothing to choose."""
    while term.op in _TRANSPARENT or (term.op == "select" and term.args[1] is term.args[2]):
        term = term.args[-1]
    return term


def regroups_no_further(matcher: Matcher, attempt: Attempt) -> bool:
    """Whether the target's flagged operations are the source's, with no flag added and no new pair of them adjacent."""
    bridged = {term for bridge in attempt.crossed.values() for term in bridge.cone}
    free = [term for term in regroupable(matcher.case.target_order) if term not in bridged]
    ours, theirs = _Operations(matcher, attempt), _Operations(matcher, matcher)
    for term, bridge in attempt.crossed.items():
        if _is_rewritable(term) and _is_rewritable(twin := underneath(bridge.twin)):
            ours.results[term] = theirs.result(twin)
    source = [term for term in matcher.case.source_order if term.op in _ALGEBRAIC]
    granted = ours.flags(source)
    # Two copies of a group could be regrouped differently.
    if not Counter(map(theirs.result, free)) <= Counter(map(ours.result, filter(_is_rewritable, source))):
        return False
    return (all(step in granted and _within(flags, granted[step]) for step, flags in theirs.flags(free).items())
            and set(theirs.edges(free)) <= set(ours.edges([term for term in source if _is_rewritable(term)])))


def _within(wanted: list[Flags], granted: list[Flags]) -> bool:
    """For operations that compute the same step: all of the source's have each flag, or both sides have the same."""
    common = FAST.intersection(*granted)
    are_all_rewritable = not common.isdisjoint(("reassoc", "arcp"))
    return all(flags <= common for flags in wanted) or (are_all_rewritable and Counter(wanted) <= Counter(granted))


class _Operations:
    """Names each sum and product of one side by its unrounded value, which the other side shares."""

    def __init__(self, matcher: Matcher, run: Matcher | Attempt) -> None:
        self.form, self.values, self.states = matcher.form, run.values, run.states
        self.results: dict[Term, int] = {}

    def result(self, term: Term) -> int:
        return self.results.get(term) or self._last(term)

    def flags(self, terms: Sequence[Term]) -> dict[int, list[Flags]]:
        found: dict[int, list[Flags]] = {}
        for term in terms:
            operands = {self._name(value) for value in self._read(term)}
            for step in {self._first(term), self._last(term)} - operands:
                found.setdefault(step, []).append(meaningful_flags(term) & FAST)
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
                if _is_rewritable(operand) and (RECIPROCAL in operand.flags or _may_merge(term, operand)):
                    yield self.result(operand), first if index < 2 else last

    def _first(self, term: Term) -> int:
        """The product of an fma or mad, unless it is by one."""
        if len(term.args) < 3 or any(map(is_unit, term.args[:2])):
            return self._last(term)
        return self._name(self.form.mul(*self._read(term)[:2]))

    def _last(self, term: Term) -> int:
        return self._name(OPERATIONS[term.op].meaning(self.form, term, *self._read(term)))

    def _read(self, term: Term) -> list[int]:
        return [self.values[term, index] if isinstance(arg.type, Format) else self.states[arg].value
                for index, arg in enumerate(term.args)]

    def _name(self, value: int) -> int:
        return abs(self.form.loose(value))


def _kept_operand(term: Term) -> Term | None:
    """Of a multiplication by one or minus one."""
    return next((term.args[1 - i] for i in (0, 1) if is_unit(term.args[i])), None) if term.op == "fmul" else None
