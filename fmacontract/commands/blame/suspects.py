"""The fused instructions of the command's binaries, grouped by source line."""

import os
import re
import shutil
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from fmacontract.frontends.c.sources import Sources, own_part, path_of
from fmacontract.frontends.c.written import WrittenFmas
from fmacontract.ir.names import on_one_line
from fmacontract.ir.places import Place
from fmacontract.machine.listings import demangled
from fmacontract.machine.objects.binary import Binary
from fmacontract.machine.objects.containers import is_binary, read_binaries
from fmacontract.machine.objects.fused import FusedInstruction, fused_instructions
from fmacontract.machine.splitting.copies import SplitCopy, detour_of, require_splittable
from fmacontract.machine.splitting.detour import Detour
from fmacontract.report.text import counted
from fmacontract.support import files
from fmacontract.support.errors import InputError

_SYSTEM_LIBRARY = re.compile(r"lib(?:m|mvec|c)[-.].*")
_LIBM_FUNCTION = re.compile(r"_*(?:ieee754_|kernel_)?(?:a?(?:sin|cos|tan)h?|atan2|sincos|exp(?:2|10|m1)?|pow|fma|cbrt|"
                            r"log(?:2|10|1p)?|hypot|erfc?|[lt]gamma|[jy][01n])(?:[fl]|f\d+x?)?(?:_.*)?|__\w+_fma4?")
_DECORATION = re.compile(r"^__\w+_MOD_|\..*")  # A Fortran module's name, and the suffix of a specialised copy.
_NAMES_SHOWN = 4


@dataclass(frozen=True)
class FusedSite:
    path: Path  # Of the binary.
    address: int
    symbol: str
    place: Place | None

    @property
    def function(self) -> str:
        symbol = _DECORATION.sub("", self.symbol) or self.symbol
        return on_one_line((self.place and self.place.function) or demangled(symbol))


@dataclass
class Suspects:
    """A line's instructions are split together, in every binary. Without debug information, a function's are."""

    sources: Sources
    include_written: bool
    lines: list[list[FusedSite]] = field(default_factory=list)
    copies: dict[Path, SplitCopy] = field(default_factory=dict)
    binaries: dict[Path, Binary] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    def gather(self, program: str, named: Sequence[files.Source]) -> None:
        """The command's own program counts beside those named if it has source lines, as an interpreter has not."""
        for name in named:
            self._read(name)
        own = _program_path(program)
        if not named:
            if not is_binary(_start_of(own)):
                raise InputError("this is a script, so name the program or library that computes, with --binary",
                                 program)
            self._read(own)
        elif _start_of(own).startswith(b"\x7fELF") and own.resolve() not in self.binaries:
            self._read(own)
            if self.binaries[own.resolve()].sources.is_empty:
                del self.binaries[own.resolve()]
        groups: dict[tuple[str, int, str], list[FusedSite]] = {}
        for path, binary in self.binaries.items():
            for site in self._sites_of(path, binary):
                groups.setdefault(_line_of(site), []).append(site)
        self.lines = [sites for _, sites in sorted(groups.items())]

    def _read(self, name: files.Source) -> None:
        binary = read_binaries(files.read(name))[0]
        require_splittable(binary)
        self.binaries[Path(name).resolve()] = binary

    def _sites_of(self, path: Path, binary: Binary) -> list[FusedSite]:
        written = WrittenFmas(self.sources)
        sites = []
        detours: dict[int, Detour] = {}
        left: dict[str, Counter[str]] = {}
        for instruction in fused_instructions(binary):
            place = binary.place(instruction.address)
            why, name = self._why_left(path, binary, instruction, place and written.reason(place))
            detour = None if why else detour_of(binary, instruction)
            if detour is None:
                left.setdefault(why or "in a form that cannot be split", Counter())[name] += 1
                continue
            detours[instruction.address] = detour
            sites.append(FusedSite(path, instruction.address, instruction.routine.name, place and own_part(place)))
        if detours:
            self.copies[path] = SplitCopy(binary, detours)
            self.notes += binary.notes
        for why, names in left.items():
            shown = ", ".join(name for name, _ in names.most_common(_NAMES_SHOWN))
            self.notes.append(f"{binary.name}: left alone, {counted(names.total(), 'fused instruction')} {why} "
                              f"({shown})")
        self.notes += self._source_notes(path, binary, sites)
        return sites

    def _why_left(self, path: Path, binary: Binary, instruction: FusedInstruction,
                  written_as: str | None) -> tuple[str, str]:
        """Why it stays fused, if it does, and a name for it."""
        routine = instruction.routine
        if self.include_written:
            return "", routine.name
        if written_as:
            return "that the source asks for at that line and column", written_as
        if binary.sources.unit_at(instruction.address):
            return "", routine.name
        if _SYSTEM_LIBRARY.fullmatch(path.name) or _LIBM_FUNCTION.fullmatch(routine.name):
            return "in functions with libm's names", routine.name
        if not binary.sources.is_empty:
            return "in code that was linked in without debug information, as libm is", routine.name
        return "", routine.name

    def _source_notes(self, path: Path, binary: Binary, sites: list[FusedSite]) -> list[str]:
        paths = sorted({path_of(site.place.location, site.place.directory) for site in sites if site.place})
        missing = [source for source in paths if self.sources.text(source) is None]
        newer = [source for source in paths if source not in missing and source.stat().st_mtime > path.stat().st_mtime]
        notes = []
        if missing or (sites and not paths):
            what = f"{missing[0]} cannot be read" if missing else f"{binary.name} has no source lines"
            notes.append(f"{what}, so a written fma() there counts as a contraction")
        if newer:
            notes.append(f"{newer[0]} is newer than {binary.name}: if its lines have moved, build again")
        return notes


def _line_of(site: FusedSite) -> tuple[str, int, str]:
    if site.place is None:
        return str(site.path), 0, site.symbol
    return str(path_of(site.place.location, site.place.directory)), site.place.location.line, ""


def _program_path(program: str) -> Path:
    found = shutil.which(program)
    if found is None:
        hint = f"; for the file here, write ./{program}" if os.sep not in program and os.path.isfile(program) else ""
        cause = "this cannot be run" if os.sep in program and os.path.exists(program) else "no such program"
        raise InputError(cause + hint, program)
    return Path(found)


def _start_of(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(64)
