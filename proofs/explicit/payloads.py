"""Which payloads a NaN may have: roughly from the graph's shape, and exactly as a condition on the inputs."""

from collections.abc import Callable, Hashable
from functools import reduce
from operator import and_, or_
from typing import NamedTuple

from proofs.explicit.building import (
    FALSE,
    TRUE,
    any_of,
    bits_of_kept,
    choice,
    equal,
    is_nan,
    masked,
    moved_fraction,
    negation,
    solved,
    with_bits,
)
from semantics import nans
from semantics.formats import MAX_PRECISION, Format
from semantics.operations import OPERATIONS
from semantics.terms import Term, constant

_COMPUTED = 1  # Among the origins: the preferred payload, and the right to quiet any other.
_EVERY = -1


class _Origins(NamedTuple):
    """Sets of values that no arithmetic made, as bit masks."""

    possible: int  # If the term is NaN, its payload is one of theirs.
    certain: int  # If the term is NaN, it may have the payload of each of these that is NaN.
    contagious: int  # Each of these that is NaN makes the term poison, or a NaN that may have its payload.
    narrowest: int = MAX_PRECISION  # The least precision to which arithmetic on the way cuts a payload.
    widest: int = 0  # The most precision among the values.


class Shapes:
    """Settles from the two graphs alone that one NaN has no payload which another lacks."""

    def __init__(self, target_is_machine: bool) -> None:
        self._target_is_machine = target_is_machine
        self._known: dict[Term, _Origins] = {}
        self._numbers: dict[Hashable, int] = {}

    def covers(self, ours: Term, theirs: Term) -> bool:
        """Where both are NaN."""
        if self._target_is_machine and nans.is_always_computed(ours) and nans.is_always_computed(theirs):
            return True
        source, target = (solved(term, self._known, nans.payload_operands, self._origins) for term in (ours, theirs))
        if source.certain == _EVERY or not target.possible:
            return True
        if self._target_is_machine and target.possible & _COMPUTED and not source.certain & _COMPUTED:
            return False
        truncates = min(source.narrowest, target.narrowest) < ours.format.precision
        return not (target.possible & ~source.certain or truncates)

    def _origins(self, term: Term, parts: list[_Origins]) -> _Origins:
        if nans.is_never_nan(term):
            poisoning = [part.contagious for part in parts] or [0]
            return _Origins(0, _EVERY, reduce(and_ if term.op == "select" else or_, poisoning))
        if nans.is_computed(term):
            return _computed_origins(term, parts)
        if len(parts) == 2:
            a, b = parts
            return _Origins(a.possible | b.possible, a.certain & b.certain, a.contagious & b.contagious,
                            min(a.narrowest, b.narrowest), max(a.widest, b.widest))
        if parts:
            return parts[0]
        key = term if term.args else (term.op, term.type, term.detail)
        own = 2 << self._numbers.setdefault(key, len(self._numbers))
        return _Origins(own, _EVERY if term.op == "arbitrary" else own, own, widest=term.format.precision)


def _sources(term: Term) -> tuple[Term, ...]:
    return () if nans.is_never_nan(term) else nans.payload_operands(term)


def _computed_origins(term: Term, parts: list[_Origins]) -> _Origins:
    possible, given = _COMPUTED, 0
    for part in parts:
        possible, given = possible | part.possible, given | part.contagious
    if nans.always_quiets(term):
        given = 0
    widest, narrowest = max(part.widest for part in parts), min(part.narrowest for part in parts)
    if term.format.precision < widest:
        narrowest = min(narrowest, term.format.precision)
    contagious = given if OPERATIONS[term.op].propagates_nan else 0
    return _Origins(possible, given | _COMPUTED, contagious, narrowest, widest)


class _Way(NamedTuple):
    """A term, and what lies between it and the NaN that is asked about."""

    term: Term
    precision: int  # The least on the way.
    quieted: bool = False  # It may have been.
    unchanged: bool = True  # It may be.


class Fractions:
    """The condition under which a NaN of one side may have a given fraction, which is not zero."""

    def __init__(self, fraction: Term, fmt: Format, on_machine: bool, against_machine: bool,
                 chosen: Callable[[Term], Term | None] = lambda term: None) -> None:
        """A machine's arithmetic may give any quiet NaN, and so then may the source's, for which it stands.

        `chosen` gives the fraction of arithmetic that has already chosen one.
        """
        self._chosen = chosen
        self._fraction, self._format, self._on_machine = fraction, fmt, on_machine
        quiet = constant(fraction.type, fmt.quiet_bit)
        self._computed = equal(masked(fraction, fmt.quiet_bit) if on_machine or against_machine else fraction, quiet)
        self._known: dict[_Way, Term] = {}

    def permitted_by(self, term: Term) -> Term:
        """Means nothing where the term is not NaN."""
        return solved(_Way(term, self._format.precision), self._known, self._needs, self._combine)

    def _needs(self, way: _Way) -> list[_Way]:
        term = way.term
        if not nans.is_computed(term):
            return [way._replace(term=arg) for arg in _sources(term)]
        precision, unchanged = min(way.precision, term.format.precision), way.unchanged and not nans.always_quiets(term)
        return [] if self._on_machine else [_Way(arg, precision, True, unchanged) for arg in _sources(term)]

    def _combine(self, way: _Way, parts: list[Term]) -> Term:
        """Under arithmetic, an operand's condition also says that the operand is NaN."""
        term = way.term
        if nans.is_never_nan(term):
            return FALSE
        if term.op == "select":
            return choice(term.args[0], *parts)
        if nans.is_computed(term):
            if not way.quieted:
                chosen = self._chosen(term)
                return equal(chosen, self._fraction) if chosen else any_of([self._computed, *parts])
            given = any_of(parts)
            return given if OPERATIONS[term.op].propagates_nan else choice(is_nan(term), given, FALSE)
        if parts:
            return parts[0]
        if term.op == "arbitrary" and not way.quieted:
            return TRUE
        own = moved_fraction(bits_of_kept(term), term.format, self._format, way.precision)
        fractions = [own] if way.unchanged else []
        if not way.quieted:
            return equal(own, self._fraction)
        fractions.append(with_bits(own, self._format.quiet_bit))
        return choice(is_nan(term), any_of(equal(x, self._fraction) for x in fractions), FALSE)


def fraction_of_nan(value: Term) -> Term:
    """The fraction of an input, or the preferred one in place of zero: it ranges over those of all NaNs."""
    fraction = masked(bits_of_kept(value), value.format.min_normal_bits - 1)
    is_set = negation(equal(fraction, constant(fraction.type, 0)))
    return choice(is_set, fraction, constant(fraction.type, value.format.quiet_bit))
