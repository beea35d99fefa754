"""Sections, symbols and relocations, in one form for ELF, Mach-O and assembly text."""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from enum import Enum, auto
from functools import cached_property
from typing import NamedTuple

from fmacontract.machine.listings import IMAGE, Constants


@dataclass(frozen=True, eq=False)
class Section:
    """A part of the file that is in memory when the code runs."""

    name: str  # Unique in its image.
    address: int  # Where the file gives none, one that overlaps no other section.
    size: int
    data: bytes = field(repr=False)  # Empty where the loader fills the section with zeros.
    is_code: bool = False
    is_writable: bool = False
    offset: int = 0  # In the file.
    alignment: int = 1  # What a linker keeps of its address.
    entry_size: int = 0  # Where a linker may merge equal entries, so that none has a fixed neighbour.

    @property
    def end(self) -> int:
        return self.address + self.size

    def read(self, address: int, size: int) -> bytes:
        return self.data[address - self.address:address - self.address + size]


class SymbolKind(Enum):
    FUNCTION = auto()
    VARIABLE = auto()
    LABEL = auto()  # A section, or a place in one, which stands for nothing but its address.


class Symbol(NamedTuple):
    name: str
    kind: SymbolKind
    section: Section | None = None  # None where another file defines it.
    address: int = 0
    size: int = 0  # 0 where unknown.
    is_global: bool = False
    is_resolver: bool = False  # Its code only chooses the function of that name.


class Use(Enum):
    """What a relocation makes of its symbol's address."""

    ABSOLUTE = auto()
    RELATIVE = auto()  # To the place of the relocation.
    GOT = auto()  # Relative, to the symbol's slot in the global offset table.
    HIGH = auto()  # The upper bits, or on AArch64 the page.
    LOW = auto()
    GOT_HIGH = auto()
    GOT_LOW = auto()
    RELATIVE_HIGH = auto()
    RELATIVE_LOW = auto()  # Its symbol is the place of the RELATIVE_HIGH or GOT_HIGH that it completes.
    OTHER = auto()


class Relocation(NamedTuple):
    use: Use
    symbol: Symbol
    addend: int = 0
    size: int = 4


class Routine(NamedTuple):
    """The bytes of one function. One without a symbol is named after its address."""

    name: str
    section: Section
    address: int
    size: int

    @property
    def end(self) -> int:
        return self.address + self.size

    @property
    def code(self) -> bytes:
        return self.section.read(self.address, self.size)


class Image(Constants):
    """Everything at its address. Relocations are read when first needed, since a large library has millions."""

    def __init__(self, sections: list[Section], symbols: list[Symbol],
                 read_relocations: Callable[[], dict[int, Relocation]]) -> None:
        super().__init__()
        self.sections = sorted((section for section in sections if section.size), key=lambda section: section.address)
        self.symbols = symbols
        self._starts = [section.address for section in self.sections]
        self._read_relocations = read_relocations

    @cached_property
    def relocations(self) -> dict[int, Relocation]:
        """By address. In a linked file, those that are left to the loader."""
        return self._read_relocations()

    @cached_property
    def resolvers(self) -> set[str]:
        return {symbol.name for symbol in self.symbols if symbol.is_resolver}

    def section_at(self, address: int) -> Section | None:
        index = bisect_right(self._starts, address) - 1
        return self.sections[index] if index >= 0 and address < self.sections[index].end else None

    def reference(self, address: int) -> tuple[str, int]:
        """An address as a symbol and an offset."""
        section = self.section_at(address)
        if section is None:
            return IMAGE, address
        index = bisect_right(self._named_starts, address) - 1
        if index >= 0:
            symbol = self._named[index]
            if address == symbol.address or address < symbol.address + symbol.size:
                return symbol.name, address - symbol.address
        return section.name, address - section.address

    def target(self, symbol: Symbol, addend: int) -> tuple[str, int]:
        """What a relocation refers to. An assembler puts the section in the place of a local symbol."""
        if symbol.section is None or symbol.kind != SymbolKind.LABEL:
            return symbol.name, addend
        address = symbol.address + addend
        if _leaves_entry(symbol, addend):
            return symbol.name, addend
        if symbol.section.address <= address < symbol.section.end:
            return self.reference(address)
        return symbol.section.name, address - symbol.section.address

    def resolve(self, symbol: str, offset: int) -> tuple[str, int]:
        base = self._by_name.get(symbol)
        if base is None or (base.section and self.section_at(base.address + offset) is not base.section):
            return symbol, offset
        return (symbol, offset) if _leaves_entry(base, offset) else self.reference(base.address + offset)

    def read(self, symbol: str, offset: int, size: int) -> bytes | None:
        found = self._read_only(symbol, offset, size)
        if found is None or self._is_relocated(found[1], size):
            return None
        contents = found[0].read(found[1], size)
        return contents if len(contents) == size else None

    def is_aligned(self, symbol: str, offset: int, alignment: int) -> bool:
        found = self._read_only(symbol, offset, 1)
        return found is not None and found[0].alignment >= alignment and found[1] % alignment == 0

    def pointer(self, symbol: str, offset: int) -> tuple[str, int] | None:
        found = self._read_only(symbol, offset, 8)
        relocation = self.relocations.get(found[1]) if found else None
        if relocation is None or (relocation.use, relocation.size) != (Use.ABSOLUTE, 8):
            return None
        return self.resolve(*self.target(relocation.symbol, relocation.addend))

    def __getitem__(self, symbol: str) -> bytes:
        size = self._by_name[symbol].size
        contents = self.read(symbol, 0, size) if size else None
        if contents is None:
            raise KeyError(symbol)
        return contents

    def __iter__(self) -> Iterator[str]:
        return (name for name in self._by_name if name in self)

    def _read_only(self, symbol: str, offset: int, size: int) -> tuple[Section, int] | None:
        base = self._by_name.get(symbol)
        if base is None or _leaves_entry(base, offset):
            return None
        address = base.address + offset
        section = self.section_at(address)
        if section is None or section.is_writable or address + size > section.end:
            return None
        if section.entry_size and (address - section.address) % section.entry_size + size > section.entry_size:
            return None
        return (section, address) if base.section in (None, section) else None

    def _is_relocated(self, address: int, size: int) -> bool:
        places = self._relocated
        near = places[bisect_left(places, address - 7):bisect_left(places, address + size)]
        return any(place + self.relocations[place].size > address for place in near)

    @cached_property
    def _relocated(self) -> list[int]:
        return sorted(self.relocations)

    @cached_property
    def _named(self) -> list[Symbol]:
        """One function or variable for each address: of aliases, the public one with the plainest name."""
        named = [symbol for symbol in self.symbols if symbol.section and symbol.kind != SymbolKind.LABEL]
        named.sort(key=lambda symbol: (symbol.address, bool(symbol.size), symbol.is_global, -len(symbol.name)))
        return list({symbol.address: symbol for symbol in named}.values())

    @cached_property
    def _named_starts(self) -> list[int]:
        return [symbol.address for symbol in self._named]

    @cached_property
    def _by_name(self) -> dict[str, Symbol]:
        whole = [Symbol(each.name, SymbolKind.LABEL, each, each.address, each.size) for each in self.sections]
        defined = [symbol for symbol in self.symbols if symbol.section]
        return {symbol.name: symbol for symbol in (*defined, *whole, Symbol(IMAGE, SymbolKind.LABEL))}

    def routines(self, unnamed: dict[int, int]) -> list[Routine]:
        """All the code, in order. `unnamed` has the sizes, by address, of functions that may lack a symbol."""
        starts = {address: (f"{address:#x}", size) for address, size in unnamed.items()}
        for symbol in self._named:
            if symbol.kind == SymbolKind.FUNCTION:
                starts[symbol.address] = symbol.name, symbol.size or unnamed.get(symbol.address, 0)
        addresses = sorted(starts)
        found: list[Routine] = []
        for section in self.sections:
            if section.is_code:
                inside = addresses[bisect_left(addresses, section.address):bisect_left(addresses, section.end)]
                found += _divide(section, [(address, *starts[address]) for address in inside])
        return found


def _leaves_entry(symbol: Symbol, offset: int) -> bool:
    """Where a linker merges entries, it moves a symbol with its own entry, and adds the offset afterwards."""
    section = symbol.section
    if section is None or not section.entry_size or symbol.name == section.name:
        return False
    return not 0 <= (symbol.address - section.address) % section.entry_size + offset < section.entry_size


def _divide(section: Section, starts: list[tuple[int, str, int]]) -> Iterator[Routine]:
    """What lies between the functions is a routine too, so that no instruction is missed."""
    done = section.address
    for index, (address, name, size) in enumerate(starts):
        if address < done:  # A second entry to the same function.
            continue
        if address > done:
            yield Routine(f"{done:#x}", section, done, address - done)
        following = starts[index + 1][0] if index + 1 < len(starts) else section.end
        done = min(address + size, section.end) if size else following
        yield Routine(name, section, address, done - address)
    if done < section.end:
        yield Routine(f"{done:#x}", section, done, section.end - done)


def distinct(symbols: list[Symbol]) -> list[Symbol]:
    """The same symbols, where a name means one address. Of several with one name, a public one keeps it."""
    owners: dict[str, int] = {}
    for symbol in symbols:
        if symbol.is_global or (symbol.section and symbol.name not in owners):
            owners[symbol.name] = symbol.address
    return [symbol._replace(name=f"{symbol.name}.{symbol.address:x}")
            if symbol.section and owners[symbol.name] != symbol.address else symbol for symbol in symbols]
