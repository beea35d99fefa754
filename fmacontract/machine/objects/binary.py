"""One object file, library or program."""

from bisect import bisect_right
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING

from fmacontract.ir.places import Place
from fmacontract.machine.objects.image import Image, Routine

if TYPE_CHECKING:
    from fmacontract.machine.objects.dwarf import SourceMap


@dataclass(frozen=True, eq=False)
class Binary:
    name: str  # For a member of an archive, `archive(member)`.
    data: bytes = field(repr=False)
    container: str  # "ELF" or "Mach-O".
    triple: str
    arch: str  # x86, aarch64, riscv, amdgcn or cuda.
    is_linked: bool
    image: Image = field(repr=False)
    read_debug: Callable[[str], bytes | None]  # A section of DWARF, such as `debug_line`, with relocations applied.
    read_frames: Callable[[], dict[int, int]] = dict  # The sizes of the functions that can be unwound, by address.
    is_fixed: bool = False  # A program that loads at one address, and so may hold addresses as plain numbers.
    flags: int = 0  # ELF's e_flags, which name a GPU and RISC-V's calling convention.

    @cached_property
    def routines(self) -> list[Routine]:
        return self.image.routines(self.read_frames())

    def routine_at(self, address: int) -> Routine | None:
        index = bisect_right(self._routine_starts, address) - 1
        return self.routines[index] if index >= 0 and address < self.routines[index].end else None

    @cached_property
    def _routine_starts(self) -> list[int]:
        return [routine.address for routine in self.routines]

    @cached_property
    def sources(self) -> "SourceMap":
        from fmacontract.machine.objects.dwarf import SourceMap

        return SourceMap(self.read_debug)

    def place(self, address: int) -> Place | None:
        return self.sources.place(address)

    @property
    def notes(self) -> list[str]:
        """Why places are missing. Ask after looking them up, since debug information is read lazily."""
        if self.sources.damage:
            return [f"{self.name}: cannot read its debug information ({self.sources.damage}), so lines are missing"]
        if self.sources.is_empty:
            return [f"{self.name} has no debug information; compile with -g to get source lines"]
        return []
