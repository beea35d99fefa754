"""Finds the source line of an address, and the calls that inlined it, with pyelftools."""

import io
import os
import posixpath
from bisect import bisect_right
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Generic, NamedTuple, TypeVar

from elftools.common.exceptions import DWARFError, ELFError
from elftools.construct.core import ConstructError
from elftools.dwarf.dwarfinfo import DebugSectionDescriptor, DwarfConfig, DWARFInfo

from fmacontract.ir.places import Location, Place
from fmacontract.machine.objects.parameters import registers_of

_NEEDED = ("debug_info", "debug_abbrev", "debug_str", "debug_ranges", "debug_line", "debug_addr", "debug_str_offsets",
           "debug_line_str", "debug_rnglists", "debug_loclists", "debug_loc")
_UNREAD = ("debug_aranges", "debug_frame", "eh_frame", "debug_pubtypes", "debug_pubnames", "debug_sup",
           "gnu_debugaltlink", "debug_types")
# pyelftools checks little, so damage shows as whatever it then trips over.
_DAMAGE = (DWARFError, ELFError, ConstructError, ArithmeticError, AssertionError, AttributeError, LookupError,
           NotImplementedError, TypeError, ValueError)
_INLINED = "DW_TAG_inlined_subroutine"
_BUILT_IN = "<built-in>"  # Where GCC says that its own types are declared.
_LINKS = ("DW_AT_abstract_origin", "DW_AT_specification")
_LINKS_FOLLOWED = 4  # From an inlined call to its abstract function, and on to that function's declaration.

T = TypeVar("T")


class _Intervals(Generic[T]):
    """Ranges of addresses that do not overlap."""

    def __init__(self, ranges: list[tuple[int, int, T]]) -> None:
        self._ranges = sorted(ranges, key=lambda each: each[:2])
        self._starts = [each[0] for each in self._ranges]

    def at(self, address: int) -> T | None:
        index = bisect_right(self._starts, address) - 1
        return self._ranges[index][2] if index >= 0 and address < self._ranges[index][1] else None


@dataclass
class _InlinedCall:
    entry: Any = None
    inner: list[tuple[int, int, "_InlinedCall"]] = field(default_factory=list)

    @cached_property
    def calls(self) -> "_Intervals[_InlinedCall]":
        return _Intervals(self.inner)

    @cached_property
    def callee(self) -> str:
        return _name_of(self.entry)


class CompiledUnit(NamedTuple):
    producer: str  # The compiler and, from GCC, its flags.
    file: str
    directory: str
    header_folders: tuple[str, ...]


class SourceMap:
    """Reads a compilation unit when an address in it is first asked for."""

    def __init__(self, read_section: Callable[[str], bytes | None]) -> None:
        self.damage = ""
        self.is_empty = True
        self._units: _Intervals[_Unit] = _Intervals([])
        try:
            self._index(read_section)
        except _DAMAGE as error:
            self._give_up(error)

    def _index(self, read_section: Callable[[str], bytes | None]) -> None:
        sections: dict[str, Any] = {f"{name}_sec": None for name in (*_NEEDED, *_UNREAD)}
        for name in _NEEDED:
            if contents := read_section(name):
                sections[f"{name}_sec"] = DebugSectionDescriptor(io.BytesIO(contents), name, 0, len(contents), 0)
        if sections["debug_info_sec"] and sections["debug_line_sec"]:
            info = DWARFInfo(DwarfConfig(True, "x64", 8), **sections)
            units = [_Unit(info, header) for header in info.iter_CUs()]
            self._units = _Intervals([(start, end, unit) for unit in units for start, end in unit.ranges(unit.top)])
            self.is_empty = False

    def _give_up(self, error: Exception) -> None:
        self.damage = str(error) or type(error).__name__
        self._units = _Intervals([])

    def place(self, address: int) -> Place | None:
        unit = self._units.at(address)
        try:
            return unit.place(address) if unit else None
        except _DAMAGE as error:
            self._give_up(error)
            return None

    def parameters(self, address: int) -> dict[int, str]:
        """The names of the parameters of the function at an address, by the number of the register that each is in."""
        unit = self._units.at(address)
        try:
            return unit.parameters(address) if unit else {}
        except _DAMAGE:
            return {}  # The lines may still be sound.

    def files_at(self, address: int) -> tuple[Path, ...]:
        """Those of the unit there. Reading them takes none of its lines."""
        unit = self._units.at(address)
        try:
            return unit.files if unit else ()
        except _DAMAGE as error:
            self._give_up(error)
            return ()

    def unit_at(self, address: int) -> CompiledUnit | None:
        unit = self._units.at(address)
        try:
            return unit.description if unit else None
        except _DAMAGE as error:
            self._give_up(error)
            return None


class _Unit:
    def __init__(self, info: DWARFInfo, header: Any) -> None:
        self._info, self._header = info, header
        self.top = header.get_top_DIE()
        self._directory = _text(_attribute(self.top, "DW_AT_comp_dir", b""))
        self._files: dict[int, str] = {}

    def place(self, address: int) -> Place | None:
        row = self._rows.at(address)
        if row is None:
            return None
        locations, function, call = [], "", self._inlined
        while inner := call.calls.at(address):
            call, function = inner, inner.callee
            file, line, column = (_attribute(call.entry, f"DW_AT_call_{key}", 0) for key in ("file", "line", "column"))
            locations.append(Location(self._file(file), line, column))
        if row[1]:
            locations.append(Location(self._file(row[0]), *row[1:]))
        else:  # Line 0 marks code that was merged from several lines.
            function = ""
        known = [location for location in reversed(locations) if location.line]
        return Place(known[0], tuple(known[1:]), self._directory, function) if known else None

    def parameters(self, address: int) -> dict[int, str]:
        names: dict[int, str] = {}
        function = self._functions.at(address)
        for entry in function.iter_children() if function else ():
            if entry.tag == "DW_TAG_formal_parameter" and (name := _name_of(entry)):
                for register, offset in registers_of(entry):
                    names.setdefault(register, f"{name}+{offset}" if offset else name)
        return names

    @cached_property
    def _functions(self) -> _Intervals[Any]:
        entries = (entry for entry in self._header.iter_DIEs() if entry.tag == "DW_TAG_subprogram")
        return _Intervals([(start, end, entry) for entry in entries for start, end in self.ranges(entry)])

    @cached_property
    def description(self) -> CompiledUnit:
        producer, file = (_text(_attribute(self.top, key, b"")) for key in ("DW_AT_producer", "DW_AT_name"))
        return CompiledUnit(producer, file, self._directory, tuple(map(_text, self._program["include_directory"])))

    @cached_property
    def files(self) -> tuple[Path, ...]:
        if self._program is None:
            return ()
        names = (self._file(self._first_number + index) for index in range(len(self._program["file_entry"])))
        return tuple(Path(os.path.abspath(os.path.join(self._directory, name)))
                     for name in dict.fromkeys(names) if not name.endswith(_BUILT_IN))

    def ranges(self, entry: Any) -> Iterator[tuple[int, int]]:
        attributes = entry.attributes
        if "DW_AT_high_pc" in attributes:
            start, high = attributes["DW_AT_low_pc"].value, attributes["DW_AT_high_pc"]
            yield start, high.value if high.form.startswith("DW_FORM_addr") else start + high.value
        elif "DW_AT_ranges" in attributes:
            base = _attribute(self.top, "DW_AT_low_pc", 0)
            for item in self._range_lists.get_range_list_at_offset(attributes["DW_AT_ranges"].value, self._header):
                if hasattr(item, "base_address"):
                    base = item.base_address
                elif item.begin_offset < item.end_offset:
                    origin = 0 if item.is_absolute else base
                    yield origin + item.begin_offset, origin + item.end_offset

    @cached_property
    def _range_lists(self) -> Any:
        return self._info.range_lists()

    @cached_property
    def _program(self) -> Any:
        return self._info.line_program_for_CU(self._header)

    @cached_property
    def _rows(self) -> _Intervals[tuple[int, int, int]]:
        rows, last = [], None
        for entry in self._program.get_entries() if self._program else ():
            if state := entry.state:
                if last and last.address < state.address:
                    rows.append((last.address, state.address, (last.file, last.line, last.column)))
                last = None if state.end_sequence else state
        return _Intervals(rows)

    @property
    def _first_number(self) -> int:
        """DWARF 5 counts files and folders from 0, and lists the compiler's own folder first."""
        return 0 if self._program["version"] >= 5 else 1

    def _file(self, number: int) -> str:
        """As the compiler was given it."""
        if number not in self._files:
            first = self._first_number
            entry = self._program["file_entry"][number - first]
            folder = self._program["include_directory"][entry.dir_index - first] if entry.dir_index else b""
            self._files[number] = posixpath.join(_text(folder), _text(entry.name))
        return self._files[number]

    @cached_property
    def _inlined(self) -> _InlinedCall:
        root = _InlinedCall()
        enclosing = [root]
        for entry in self._header.iter_DIEs():
            if entry.is_null():
                enclosing = enclosing[:-1] or [root]
                continue
            call = root if entry.tag == "DW_TAG_subprogram" else enclosing[-1]
            if entry.tag == _INLINED:
                call = _InlinedCall(entry)
                enclosing[-1].inner += [(start, end, call) for start, end in self.ranges(entry)]
            if entry.has_children:
                enclosing.append(call)
        return root


def _name_of(entry: Any) -> str:
    for _ in range(_LINKS_FOLLOWED):
        if "DW_AT_name" in entry.attributes:
            return _text(entry.attributes["DW_AT_name"].value)
        link = next((key for key in _LINKS if key in entry.attributes), "")
        if not link or not entry.attributes[link].form.removeprefix("DW_FORM_").startswith("ref"):
            break
        entry = entry.get_DIE_from_attribute(link)
    return ""


def _attribute(entry: Any, name: str, default: Any) -> Any:
    return entry.attributes[name].value if name in entry.attributes else default


def _text(value: bytes | int) -> str:
    """A string that lies in a supplementary file comes as its offset."""
    return value.decode(errors="surrogateescape") if isinstance(value, bytes) else ""
