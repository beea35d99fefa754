"""A function of machine code as the lifters read it: lines of assembly, whether a compiler or a decoder wrote them."""

import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

from fmacontract.ir.places import Place

IMAGE = ".image"  # The symbol at address 0 of a linked file, for an address that no other symbol names.

_RUST_HASH = re.compile(r"::h[\da-f]{16}$")
_OPERAND = re.compile(r"(?:[^,(\[{]|\([^)]*\)|\[[^\]]*\]|\{[^}]*\})+")


class Line(NamedTuple):
    """An instruction, a label (which ends in a colon) or a directive whose meaning is unknown."""

    number: int  # In a file of assembly; 0 in a binary.
    text: str  # Without its comment, and with single spaces.
    address: int | None = None  # In a binary, as objdump shows it.
    writes: tuple[str, ...] | None = None  # Registers, "flags" and "memory", where the decoder knows them.

    @property
    def where(self) -> str:
        return f"assembly line {self.number}" if self.address is None else f"address {self.address:#x}"

    def parts(self) -> tuple[str, list[str]]:
        """The mnemonic, and the operands between commas that no bracket encloses."""
        mnemonic, _, operands = self.text.partition(" ")
        return mnemonic, [operand.strip() for operand in _OPERAND.findall(operands)]


class Constants(Mapping[str, bytes]):
    """The data that code can refer to. As a mapping, the contents of each read-only symbol."""

    def __init__(self, pools: Mapping[str, bytes] | None = None) -> None:
        self._pools = pools or {}

    def __getitem__(self, symbol: str) -> bytes:
        return self._pools[symbol]

    def __iter__(self) -> Iterator[str]:
        return iter(self._pools)

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def read(self, symbol: str, offset: int, size: int) -> bytes | None:
        """None where the bytes may change, lie in another file, or are left to the linker."""
        contents = self.get(symbol, b"")
        return contents[offset:offset + size] if 0 <= offset <= len(contents) - size else None

    def is_aligned(self, symbol: str, offset: int, alignment: int) -> bool:
        """Whether that read-only place is sure to be."""
        return alignment == 1

    def pointer(self, symbol: str, offset: int) -> tuple[str, int] | None:
        """The symbol and offset that a read-only word points to, such as a slot of the global offset table."""
        return None

    def resolve(self, symbol: str, offset: int) -> tuple[str, int]:
        """The variable that lies there. Compilers reach several variables from one symbol."""
        return symbol, offset


def _nowhere(line: Line) -> Place | None:
    return None


@dataclass(frozen=True)
class Listing:
    """One function. x86 is in AT&T's syntax, and a branch within the function names a label."""

    name: str
    lines: tuple[Line, ...]
    data: Constants = field(default_factory=Constants)
    arch: str = ""
    place_of: Callable[[Line], Place | None] = _nowhere  # Debug information is read when it is first asked for.
    parameter_names: Callable[[], Mapping[str, str]] = dict  # By the register that each arrives in.
    source_files: Callable[[], tuple[Path, ...]] = tuple  # All that its places may name, where that is quick to tell.
    inputs: frozenset[str] = frozenset()  # Variables that may hold anything, whatever this file gives them.

    @property
    def title(self) -> str:
        return demangled(self.name)


def demangled(symbol: str) -> str:
    """A C++ or Rust symbol as its source spells it."""
    if not symbol.startswith(("_Z", "_R")) or find_spec("pycxxfilt") is None:
        return symbol
    import pycxxfilt

    try:
        return _RUST_HASH.sub("", pycxxfilt.demangle(symbol) or symbol)
    except ValueError:
        return symbol


def find_listing(listings: Mapping[str, Listing], function: str) -> Listing | None:
    """32-bit Windows puts an underscore before a function's name, as may a snippet of Apple's assembly."""
    return listings.get(function) or listings.get(f"_{function}")
