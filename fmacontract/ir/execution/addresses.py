"""An address, however it is spelled, as an object plus a linear sum."""

import math
from dataclasses import dataclass
from enum import Enum, auto
from typing import NamedTuple

from fmacontract.ir.execution.folding import Folder, is_constant
from semantics.formats import Integer, Type
from semantics.integers import as_signed
from semantics.terms import Term

_MAX_SUMMANDS = 8
_MAX_ALTERNATIVES = 64

Sum = tuple[dict[Term, int], int]  # Each summand with its factor, and a constant.


class Storage(Enum):
    PARAMETER = auto()
    NOALIAS = auto()
    GLOBAL = auto()
    CONSTANT = auto()
    STACK = auto()  # Its address may reach a callee, or the next pass of a loop.
    PRIVATE = auto()  # On the stack, and only ever loaded from and stored to.
    UNKNOWN = auto()  # Behind a pointer that was loaded, returned or carried around a loop.


@dataclass(frozen=True, eq=False)
class Allocation:
    """What a pointer is based on. `size` is known only where `base` is the start."""

    name: str
    base: Term
    storage: Storage
    size: int | None = None
    alignment: int = 1
    dereferenceable: int = 0
    data: bytes | None = None
    is_copy: bool = False  # Passed by value, so the caller never sees what is written to it.
    address_space: int = 0  # In any other than 0, an object may lie at null.

    @property
    def is_on_stack(self) -> bool:
        return self.storage in (Storage.STACK, Storage.PRIVATE)


def may_overlap(first: Allocation | None, second: Allocation | None) -> bool:
    """Whether a store through one can change what is loaded through the other."""
    kinds = {Storage.UNKNOWN if side is None else side.storage for side in (first, second)}
    if first is second:
        return True
    if Storage.PRIVATE in kinds or Storage.CONSTANT in kinds:
        return False
    return Storage.UNKNOWN in kinds or kinds in ({Storage.PARAMETER}, {Storage.PARAMETER, Storage.GLOBAL})


class Whereabouts(NamedTuple):
    allocation: Allocation | None
    varying: Term  # The part of the offset that is not constant, or zero.
    offset: int
    step: int  # `varying` is a multiple of this power of two; 0 if it is zero.

    def plus(self, distance: int) -> "Whereabouts":
        return self._replace(offset=self.offset + distance)

    @property
    def is_fixed(self) -> bool:
        return self.step == 0


class Addresses:
    def __init__(self, fold: Folder) -> None:
        self.fold = fold
        self.allocations: dict[Term, Allocation] = {}  # By base.
        self._sums: dict[Term, Sum] = {}
        self._ranks: dict[Term, int] = {}

    def locate(self, pointer: Term) -> Whereabouts:
        return self._location(pointer.type, *self._sum(pointer))

    def alternatives(self, pointer: Term) -> list[tuple[Term, Whereabouts]]:
        """The places that a pointer chosen by selects may name, each with its condition. These exclude each other."""
        fold, found = self.fold, list[tuple[Term, Whereabouts]]()
        waiting = [(fold.true, self._sum(pointer))]
        while waiting:
            condition, (summands, constant) = waiting.pop()
            choice = next((term for term, factor in summands.items() if factor == 1 and term.op == "select"), None)
            if choice is None or not self.allocations.keys().isdisjoint(summands):
                found.append((condition, self._location(pointer.type, summands, constant)))
                continue
            if len(found) + len(waiting) > _MAX_ALTERNATIVES:
                return [(fold.true, self.locate(pointer))]
            rest = {term: factor for term, factor in summands.items() if term is not choice}, constant
            for literal, arm in ((fold.negation(choice.args[0]), choice.args[2]), choice.args[:2]):
                waiting.append((fold.both(condition, literal), _added(rest, self._sum(arm), 1, pointer.type)))
        return found

    def as_offset(self, index: Term) -> Term:
        """An index gives an address no right to another object, so its own bases are hidden from the sum."""
        is_plain = self.allocations.keys().isdisjoint(self._sum(index)[0])
        return index if is_plain else self.fold.integer("or", index, index)

    def offset_of(self, location: Whereabouts) -> Term:
        return self.fold.offset("add", location.varying, location.offset)

    def address_of(self, location: Whereabouts) -> Term:
        offset = self.offset_of(location)
        return self.fold.integer("add", location.allocation.base, offset) if location.allocation else offset

    def distance(self, start: Whereabouts, end: Whereabouts) -> Term:
        if start.allocation is not end.allocation:
            return self.fold.integer("sub", self.address_of(end), self.address_of(start))
        if start.varying is end.varying:
            return self.fold.constant(start.varying.type, end.offset - start.offset)
        return self.fold.integer("sub", self.offset_of(end), self.offset_of(start))

    def is_misaligned(self, location: Whereabouts, alignment: int) -> Term:
        fold, allocation = self.fold, location.allocation
        low = fold.constant(location.varying.type, location.offset % alignment)
        if location.step % alignment:
            low = fold.integer("add", location.varying, low)
        if allocation and allocation.alignment % alignment:
            low = fold.integer("add", allocation.base, low)
        return fold.false if alignment == 1 else fold.test("ne", fold.offset("and", low, alignment - 1), 0)

    def _location(self, type_: Type, summands: dict[Term, int], constant: int) -> Whereabouts:
        fold = self.fold
        bases = [term for term, factor in summands.items() if factor == 1 and term in self.allocations]
        base = bases[0] if len(bases) == 1 else None
        index, step = fold.constant(type_, 0), 0
        for term in sorted(summands, key=lambda summand: self._ranks.setdefault(summand, len(self._ranks))):
            if term is not base:
                factor = summands[term]
                index, step = fold.integer("add", index, fold.offset("mul", term, factor)), math.gcd(step, factor)
        return Whereabouts(
            self.allocations[base] if base else None, index, as_signed(constant, type_.width), step & -step
        )

    def _sum(self, pointer: Term) -> Sum:
        sums, stack = self._sums, [pointer]
        while stack:
            term = stack[-1]
            missing = [part for part in _linear_parts(term) if part not in sums]
            stack += missing
            if not missing:
                sums[stack.pop()] = self._combined(term)
        return sums[pointer]

    def _combined(self, term: Term) -> Sum:
        parts = [self._sums[part] for part in _linear_parts(term)]
        if not parts:
            return ({}, term.detail) if is_constant(term) else ({term: 1}, 0)
        if term.op == "poison_if":
            return parts[0]
        if len(parts) == 2:
            total = _added(parts[0], parts[1], -1 if term.op == "sub" else 1, term.type)
            return total if len(total[0]) <= _MAX_SUMMANDS else ({term: 1}, 0)
        factor = term.args[1].detail
        return _added(({}, 0), parts[0], factor if term.op == "mul" else 1 << min(factor, term.type.width), term.type)


def _linear_parts(term: Term) -> tuple[Term, ...]:
    """Poison is left out: an access through it is undefined, wherever it points."""
    if term.op in ("add", "sub"):
        return term.args
    if term.op == "poison_if":
        return term.args[1:]
    return term.args[:1] if term.op in ("mul", "shl") and is_constant(term.args[1]) else ()


def _added(first: Sum, second: Sum, times: int, type_: Type) -> Sum:
    assert isinstance(type_, Integer)
    summands, modulus = dict(first[0]), 1 << type_.width
    for term, factor in second[0].items():
        summands[term] = (summands.get(term, 0) + times * factor) % modulus
    return {term: factor for term, factor in summands.items() if factor}, (first[1] + times * second[1]) % modulus
