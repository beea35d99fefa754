"""What lies outside a function: its arguments, the memory that it finds, and what its callees answer.

Two functions that run in one world meet the same inputs.
"""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from fmacontract.ir.execution.addresses import Addresses, Allocation, Storage, Whereabouts
from fmacontract.ir.execution.folding import Folder
from fmacontract.ir.model import Global
from semantics.formats import BOOL, Integer, Type
from semantics.terms import Term, variable

_NEVER_NULL = (Storage.GLOBAL, Storage.CONSTANT, Storage.STACK)


class Application(NamedTuple):
    """An input that is some function of its arguments, so equal arguments give equal inputs."""

    function: Hashable
    arguments: tuple[Term, ...]


def operands_of(term: Term, applications: Mapping[Term, Application]) -> tuple[Term, ...]:
    """What a term depends on: an operation's operands, or the arguments of the function that an input stands for."""
    return term.args or (applications[term].arguments if term in applications else ())


@dataclass(frozen=True)
class FoundBytes:
    """Memory as the function finds it (`version` 0), or as the event at that position leaves it."""

    location: Whereabouts
    version: int
    value: Term


class World:
    """By default it stands for every caller, and for more than can exist, which suits a proof.

    One that `is_realistic` stands only for callers that can exist, which suits a witness: every allocation is apart
    from the others, but for parameters that are made `aliases` (by position, of an earlier one and an offset from
    it), and `unrealistic` collects the conditions that must not hold.
    """

    def __init__(self, *, has_poison: bool = True, is_realistic: bool = False,
                 aliases: Mapping[int, tuple[int, int]] | None = None, keeps_accesses_apart: bool = False) -> None:
        self.keeps_accesses_apart = keeps_accesses_apart  # Unless their addresses are spelled alike.
        self.has_poison, self.is_realistic, self.aliases = has_poison, is_realistic, aliases or {}
        self.fold = Folder()
        self.addresses = Addresses(self.fold)
        self.callees_touch_memory = True  # If it is realistic.
        # Whether a pointer may lie outside its object. Only an address without inbounds can come back from there.
        self.bases_may_stray = False
        self.poisonable: set[str] = set()
        self.applications: dict[Term, Application] = {}
        self.cells: list[FoundBytes] = []
        self.impossible: list[Term] = []  # Conditions that hold for no caller.
        self.unrealistic: list[Term] = []
        self.timeless: set[Term] = set()  # Inputs that are the same on every pass of a loop.
        self.doubtful: set[Term] = set()  # Inputs that no caller chooses, and on which no witness may depend.
        self._inputs: dict[Hashable, Term] = {}
        self._names: set[str] = set()
        self._bytes: dict[tuple[int, Allocation | None, Term], dict[int, FoundBytes]] = {}

    def input(self, key: Hashable, name: str, type_: Type, may_be_poison: bool = False) -> Term:
        """The same for the same key and type. Whoever asks first says what it is called, and if it can be poison."""
        term = self._inputs.get((key, type_))
        if term is None:
            while name in self._names:
                name += "'"
            self._names.add(name)
            term = self._inputs[key, type_] = variable(name, type_)
            if may_be_poison and self.has_poison:
                self.poisonable.add(name)
            else:
                self.fold.never_poison.add(term)
        return term

    def application(self, function: Hashable, arguments: Sequence[Term], name: str, type_: Type,
                    may_be_poison: bool = False) -> Term:
        term = self.input((function, *arguments), name, type_, may_be_poison)
        self.applications[term] = Application(function, tuple(arguments))
        return term

    def operands(self, term: Term) -> tuple[Term, ...]:
        return operands_of(term, self.applications)

    def unknowable(self, name: str, type_: Type) -> Term:
        term = self.input(object(), name, type_)
        self.doubtful.add(term)
        return term

    def allocate(self, allocation: Allocation) -> Term:
        fold, base = self.fold, allocation.base
        if base not in self.addresses.allocations and allocation.storage in _NEVER_NULL and not self.is_realistic:
            self.impossible.append(fold.test("ne", fold.offset("and", base, allocation.alignment - 1), 0))
            if not allocation.address_space:
                self.impossible.append(fold.test("eq", base, 0))
        return self.addresses.allocations.setdefault(base, allocation).base

    def as_pointer(self, term: Term) -> Term:
        """Notes that an input points to something, about which nothing is known."""
        return self.allocate(Allocation(term.detail, term, Storage.UNKNOWN)) if term.op == "input" else term

    def global_address(self, symbol: Global, width: int) -> Term:
        base = self.input(("global", symbol.name, symbol.data if symbol.is_constant else None), f"@{symbol.name}",
                          Integer(width))
        self.timeless.add(base)
        if not symbol.is_distinct:
            return self.as_pointer(base)
        storage = Storage.CONSTANT if symbol.is_constant else Storage.GLOBAL
        return self.allocate(Allocation(base.detail, base, storage, symbol.size, symbol.alignment, symbol.size or 0,
                                        symbol.data if symbol.is_constant else None,
                                        address_space=symbol.address_space))

    def is_out_of_bounds(self, pointer: Term) -> Term:
        """Of the allocation that it is based on. One past the end is within."""
        fold, location = self.fold, self.addresses.locate(pointer)
        allocation, width = location.allocation, pointer.type.width
        offset = self.addresses.offset_of(location)
        if allocation and allocation.size is not None:
            return fold.test("ugt", offset, allocation.size)
        if self.is_realistic:
            reach = realistic_size(width) // 2
            return fold.test("ugt", fold.offset("add", offset, reach), 2 * reach) if allocation else fold.true
        if allocation is None:
            return self.application("out of bounds", [offset], "out of bounds", BOOL)
        may_stray = self.bases_may_stray and not allocation.dereferenceable
        if location.is_fixed and 0 <= location.offset <= allocation.dereferenceable and not may_stray:
            return fold.false
        sizes = [self.application(side, [allocation.base], f"{side} {allocation.name}", Integer(width - 2))
                 for side in ("before", "after")]
        self.timeless.update(sizes)
        before, after = (fold.resized(size, width, signed=may_stray) for size in sizes)
        beyond = fold.test("sgt", offset, fold.offset("add", after, allocation.dereferenceable))
        short = fold.test("slt", offset, fold.integer("sub", fold.constant(offset.type, 0), before))
        if location.is_fixed and not may_stray:
            return beyond if location.offset > 0 else short
        return fold.either(short, beyond)

    def contents(self, location: Whereabouts, type_: Type, version: int, big_endian: bool) -> Term:
        """What memory holds where the function has not written. The type is a whole number of bytes."""
        size = type_.width // 8
        known = self._bytes.setdefault((version, location.allocation, location.varying), {})
        pieces, at, end = [], location.offset, location.offset + size
        while at < end:
            cell = known.get(at)
            stop = next((byte for byte in range(at + 1, end) if known.get(byte) is not cell), end)
            if cell is None:
                piece_type = type_ if stop - at == size else Integer(8 * (stop - at))
                cell = self._new_cell(location._replace(offset=at), piece_type, version)
                known.update(dict.fromkeys(range(at, stop), cell))
            pieces.append(self._part(cell, at - cell.location.offset, stop - at, big_endian))
            at = stop
        whole = pieces[0] if len(pieces) == 1 else self.fold.joined(pieces[::-1] if big_endian else pieces)
        return self.fold.recast(whole, type_)

    def _part(self, cell: FoundBytes, start: int, size: int, big_endian: bool) -> Term:
        fold, whole = self.fold, cell.value.type.width // 8
        if size == whole:
            return cell.value
        low = 8 * (whole - start - size if big_endian else start)
        if cell.value in fold.never_poison:
            return fold.field(cell.value, low, 8 * size)
        # The whole is poison if any byte is, so a part of it need not be.
        spared = self.input((cell.value, start, size), f"part of {cell.value.label}", Integer(8 * size), True)
        return fold.select(fold.is_poison(cell.value), spared, fold.field(cell.value, low, 8 * size))

    def _new_cell(self, location: Whereabouts, type_: Type, version: int) -> FoundBytes:
        allocation = location.allocation
        name = describe(location) + (f" after event {version}" if version else "")
        if allocation is None or allocation.storage is Storage.UNKNOWN:
            function, argument = ("memory", version, type_.width), self.addresses.address_of(location)
        else:
            function, argument = (allocation.name, version, type_.width), self.addresses.offset_of(location)
        value = self.application(function, [argument], name, type_, may_be_poison=not self.is_realistic)
        if self.is_realistic:
            value = self._consistent(location, value, version)
        self.cells.append(FoundBytes(location, version, value))
        return self.cells[-1]

    def _consistent(self, location: Whereabouts, value: Term, version: int) -> Term:
        """The value of an earlier cell, where the two turn out to be at one address."""
        fold, size = self.fold, value.type.width // 8
        others = {cell.value: cell for (at, allocation, index), known in self._bytes.items()
                  if at == version and allocation is location.allocation and index is not location.varying
                  for cell in known.values()}
        for cell in others.values():
            distance, other_size = self.addresses.distance(cell.location, location), cell.value.type.width // 8
            clash = overlaps(fold, distance, other_size, size)
            if other_size == size:
                value = fold.merged(fold.test("eq", distance, 0), fold.recast(cell.value, value.type), value)
                clash = fold.both(fold.test("ne", distance, 0), clash)
            self.unrealistic.append(clash)
        return value


def realistic_size(pointer_width: int) -> int:
    """Of each allocation whose size a witness is free to choose."""
    return 1 << pointer_width // 2


def overlaps(fold: Folder, distance: Term, first_size: int, second_size: int) -> Term:
    """Whether two ranges of bytes meet, the second starting `distance` after the first."""
    return fold.test("ult", fold.offset("add", distance, second_size - 1), first_size + second_size - 1)


def describe(location: Whereabouts) -> str:
    base = location.allocation.name if location.allocation else "memory"
    return f"{base}[{location.offset}]" if location.is_fixed else f"{base}[{location.offset} + index]"
