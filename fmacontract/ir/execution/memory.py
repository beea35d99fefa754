"""Memory as a log of writes, each under its path. A load selects among those that can reach it."""

import heapq
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from operator import attrgetter
from typing import NamedTuple

from fmacontract.ir.execution.addresses import Allocation, Storage, Whereabouts, may_overlap
from fmacontract.ir.execution.paths import Path, also_taken
from fmacontract.ir.execution.world import World, describe, overlaps
from semantics.formats import Integer, Type
from semantics.terms import Term

MAX_TABLE_ENTRIES = 1024  # A longer constant table is read as unknown memory.

_number = attrgetter("number")


class TooEntangled(Exception):
    """So many loads may meet so many stores that their terms would outgrow the function."""


@dataclass(frozen=True, slots=True)
class Write:
    """Without a location, an event that may change all that a callee can reach, to that `version`."""

    number: int
    path: Path
    location: Whereabouts | None
    value: Term
    version: int = 0
    is_aligned: bool = False  # To its size, or behaviour is undefined.


class Moment(NamedTuple):
    path: Path
    writes: int  # How many there have been.


class WriteLog:
    def __init__(self, world: World, big_endian: bool, allowance: int | None = None) -> None:
        """`allowance` limits how many writes all loads together may look through."""
        self.world, self.fold, self.big_endian = world, world.fold, big_endian
        self.log: list[Write] = []
        self.fresh_stack_is_poison = False  # For the source of a witness: nothing may rest on what it holds.
        self._allowance = allowance
        self._clobbers: list[Write] = []
        self._by_place: dict[Allocation | None, dict[Term, list[Write]]] = {}  # Then by index.
        self._by_byte: dict[tuple[Allocation | None, Term, int], list[Write]] = {}
        self._edges: set[tuple[Allocation | None, Term, int]] = set()  # Where some write starts or ends.
        self._loaded: dict[tuple[Whereabouts, Type, bool], list[tuple[Moment, Term]]] = {}

    def now(self, path: Path) -> Moment:
        return Moment(path, len(self.log))

    def write(self, path: Path, location: Whereabouts, value: Term, is_aligned: bool = False) -> None:
        write = Write(len(self.log), path, location, value, is_aligned=is_aligned)
        self.log.append(write)
        self._by_place.setdefault(location.allocation, {}).setdefault(location.varying, []).append(write)
        end = location.offset + value.type.width // 8
        self._edges.update((location.allocation, location.varying, byte) for byte in (location.offset, end))
        for byte in range(location.offset, end):
            self._by_byte.setdefault((location.allocation, location.varying, byte), []).append(write)

    def clobber(self, path: Path, version: int) -> None:
        self._clobbers.append(Write(len(self.log), path, None, self.fold.true, version))
        self.log.append(self._clobbers[-1])

    def read(self, moment: Moment, location: Whereabouts, type_: Type, is_aligned: bool = False) -> Term:
        """If `is_aligned`, the value is right only where the address is a multiple of the size."""
        if location.allocation and location.allocation.storage is Storage.CONSTANT:
            return self._constant(location, location.allocation.data, type_)
        size = type_.width // 8
        cuts = [0, *(at for at in range(1, size) if (*location[:2], location.offset + at) in self._edges), size]
        if len(cuts) == 2 or self._is_whole(moment, location, type_):
            return self._read_whole(moment, location, type_, is_aligned)
        pieces = [self._read_whole(moment, location.plus(start), Integer(8 * (end - start)))
                  for start, end in pairwise(cuts)]
        return self.fold.recast(self.fold.joined(pieces[::-1] if self.big_endian else pieces), type_)

    def written(self, allocation: Allocation) -> list[tuple[Whereabouts, Type]]:
        writes = (write for same_index in self._by_place.get(allocation, {}).values() for write in same_index)
        return list(dict.fromkeys((write.location, write.value.type) for write in writes if write.location))

    def latest_type(self, location: Whereabouts) -> Type | None:
        """Of the last value that was written to start just there."""
        writes = self._by_byte.get(location[:3])
        return writes[-1].value.type if writes and writes[-1].location == location else None

    def _is_whole(self, moment: Moment, location: Whereabouts, type_: Type) -> bool:
        last = next(self._candidates(location, type_.width // 8))
        return (
            last.number < moment.writes and moment.path.lies_within(last.path) and self._covers(last, location, type_)
        )

    def _read_whole(self, moment: Moment, location: Whereabouts, type_: Type, is_aligned: bool = False) -> Term:
        earlier = self._loaded.setdefault((location, type_, is_aligned), [])
        while earlier and not (earlier[-1][0].writes <= moment.writes and moment.path.lies_within(earlier[-1][0].path)):
            earlier.pop()
        since, value = (earlier[-1][0].writes, earlier[-1][1]) if earlier else (0, None)
        reaching: list[tuple[Term, Write]] = []
        for write in self._candidates(location, type_.width // 8):
            if write.number < since:
                break
            taken = also_taken(self.fold, write.path, moment.path) if write.number < moment.writes else self.fold.false
            if taken is self.fold.true and self._covers(write, location, type_):
                value = self._after(write, location, self.fold.constant(type_, 0))
                break
            if taken is not self.fold.false:
                reaching.append((taken, write))
        self._spend(len(reaching))
        value = value or self.unwritten(location, type_)
        for taken, write in reversed(reaching):
            value = self.fold.merged(taken, self._after(write, location, value, is_aligned), value)
        earlier.append((moment, value))
        return value

    def _spend(self, writes: int) -> None:
        if self._allowance is not None:
            self._allowance -= writes
            if self._allowance < 0:
                raise TooEntangled

    def _candidates(self, location: Whereabouts, size: int) -> Iterator[Write]:
        """The writes that may touch these bytes, the latest first."""
        ours = location.allocation
        lists = [self._by_byte.get((ours, location.varying, location.offset + byte), []) for byte in range(size)]
        for theirs, by_index in self._by_place.items():
            if theirs is ours or (not self.world.is_realistic and may_overlap(ours, theirs)):
                lists += [writes for index, writes in by_index.items()
                          if theirs is not ours or index is not location.varying]
        if self._can_be_clobbered(ours):
            lists.append(self._clobbers)
        last = None
        for write in heapq.merge(*(reversed(writes) for writes in lists if writes), key=_number, reverse=True):
            if write is not last:
                yield write
            last = write

    def _can_be_clobbered(self, allocation: Allocation | None) -> bool:
        storage = allocation.storage if allocation else Storage.UNKNOWN
        return storage is Storage.PARAMETER if self.world.is_realistic else storage is not Storage.PRIVATE

    def _covers(self, write: Write, location: Whereabouts, type_: Type) -> bool:
        if write.location is None:
            return True
        start = location.offset - write.location.offset
        return write.location[:2] == location[:2] and 0 <= 8 * start <= write.value.type.width - type_.width

    def unwritten(self, location: Whereabouts, type_: Type) -> Term:
        if location.allocation and location.allocation.is_on_stack and self.world.is_realistic:
            if self.fresh_stack_is_poison:
                return self.fold.poison(type_)
            return self.world.unknowable(f"what {location.allocation.name} holds at first", type_)
        return self.world.contents(location, type_, 0, self.big_endian)

    def _after(self, write: Write, location: Whereabouts, before: Term, is_aligned: bool = False) -> Term:
        """What the location holds once the write has happened."""
        fold, type_ = self.fold, before.type
        if write.location is None:
            return self.world.contents(location, type_, write.version, self.big_endian)
        size, written = type_.width // 8, write.value.type.width // 8
        distance = self.world.addresses.distance(write.location, location)
        if self._covers(write, location, type_):
            start = written - size - distance.detail if self.big_endian else distance.detail
            return fold.recast(write.value if size == written else fold.field(write.value, 8 * start, 8 * size), type_)
        if self.world.keeps_accesses_apart and write.location[:2] != location[:2]:
            self.world.unrealistic.append(overlaps(fold, distance, written, size))
        after = before
        is_all_or_nothing = (is_aligned and write.is_aligned) or _are_aligned_alike(write.location, location, size)
        if size != written or not is_all_or_nothing:
            after = fold.merged(overlaps(fold, distance, written, size), self._mixed(before, write.value, distance),
                                before)
        if size != written:
            return after
        return fold.merged(fold.test("eq", distance, 0), fold.recast(write.value, type_), after)

    def _mixed(self, before: Term, written: Term, distance: Term) -> Term:
        """`before`, with the bytes that it shares with a write that starts `distance` bytes below it."""
        fold, size, written_size = self.fold, before.type.width // 8, written.type.width // 8
        wide = Integer(8 * (size + written_size))
        if self.big_endian:
            distance = fold.integer("sub", fold.constant(distance.type, written_size - size), distance)
        shift = fold.offset("shl", fold.resized(fold.offset("add", distance, size), wide.width), 3)

        def moved(bits: Term) -> Term:
            raised = fold.offset("shl", fold.resized(bits, wide.width), 8 * size)
            return fold.resized(fold.integer("lshr", raised, shift), 8 * size)

        if written_size >= size:  # Poison that is wholly overwritten is gone.
            before = fold.merged(fold.test("ule", distance, written_size - size), fold.constant(before.type, 0), before)
        kept = fold.offset("xor", moved(fold.constant(Integer(written.type.width), -1)), -1)
        return fold.recast(fold.integer("or", fold.integer("and", fold.bits(before), kept), moved(fold.bits(written))),
                           before.type)

    def _constant(self, location: Whereabouts, data: bytes | None, type_: Type) -> Term:
        fold, size = self.fold, type_.width // 8
        last = len(data or b"") - size
        starts = range(location.offset % location.step, last + 1, location.step) if location.step else [
            start for start in [location.offset] if 0 <= start <= last]
        if data is None or not 0 < len(starts) <= MAX_TABLE_ENTRIES:
            if self.world.is_realistic:
                return self.world.unknowable(describe(location), type_)
            return self.world.contents(location, type_, 0, self.big_endian)
        entries = [
            fold.constant(type_, int.from_bytes(data[start : start + size], "big" if self.big_endian else "little"))
            for start in starts
        ]
        offset, value = self.world.addresses.offset_of(location), entries[-1]
        for start, entry in zip(starts[-2::-1], entries[-2::-1], strict=True):
            value = fold.merged(fold.test("eq", offset, start), entry, value)
        return value


def _are_aligned_alike(first: Whereabouts, second: Whereabouts, size: int) -> bool:
    """Whether they lie a multiple of `size` apart, so that they cannot overlap in part."""
    if size & size - 1 or first.allocation is not second.allocation:
        return size == 1
    return first.step % size == second.step % size == (first.offset - second.offset) % size == 0
