"""Reads Mach-O with LIEF. Its relocations' addresses are unreliable, so those records are unpacked here."""

import struct
from importlib.util import find_spec
from itertools import pairwise
from typing import Any

from fmacontract.machine.objects.binary import Binary
from fmacontract.machine.objects.image import Image, Relocation, Section, Symbol, SymbolKind, Use, distinct
from fmacontract.support.errors import InputError

_CPUS = {0x01000007: ("x86", "x86_64-apple-macosx"), 0x0100000C: ("aarch64", "arm64-apple-macosx")}
_HEADER = struct.Struct("<8I")
_OBJECT_FILE = 1
_INSTRUCTIONS = 0x80000400
_DEBUGGER_ENTRY, _KIND, _IN_SECTION, _EXTERNAL = 0xE0, 0x0E, 0x0E, 0x01
_USES = {"x86": {0: Use.ABSOLUTE, **dict.fromkeys((1, 2, 6, 7, 8), Use.RELATIVE), 3: Use.GOT, 4: Use.GOT},
         "aarch64": {0: Use.ABSOLUTE, 2: Use.RELATIVE, 3: Use.HIGH, 4: Use.LOW, 5: Use.GOT_HIGH, 6: Use.GOT_LOW}}
_ARM_ADDEND = 10


def read_macho(name: str, data: bytes) -> Binary:
    if len(data) < _HEADER.size:
        raise InputError("this Mach-O file is cut short, within its header", name)
    _, cpu, _, file_type, *_ = _HEADER.unpack_from(data)
    if cpu not in _CPUS:
        raise InputError(f"this is Mach-O for CPU type {cpu:#x}; only x86-64 and AArch64 are read", name)
    arch, triple = _CPUS[cpu]
    try:
        reader = _Reader(name, data, arch)
    except InputError:
        raise
    except ValueError:  # LIEF's, for a name or a flag that it cannot represent.
        raise InputError("this Mach-O file is damaged in its table of sections", name) from None
    image = Image(list(reader.loaded.values()), reader.symbols, reader.relocations)
    return Binary(name, data, "Mach-O", triple, arch, file_type != _OBJECT_FILE, image, reader.debug.get)


class _Reader:
    def __init__(self, name: str, data: bytes, arch: str) -> None:
        self.name, self.data, self.arch = name, data, arch
        self.loaded: dict[int, Section] = {}
        self.debug: dict[str, bytes] = {}
        self._tables: list[tuple[Section, bytes]] = []
        files = self._parse()  # It owns the memory of all that is read from it.
        file = files.at(0)
        for number, header in enumerate(file.sections, 1):
            self._add_section(number, header)
        if table := file.symbol_command:
            self._bytes(table.strings_offset, table.strings_size)
            self._bytes(table.symbol_offset, 16 * table.numberof_symbols)
        self.symbols = distinct(_sized([self._symbol(entry) for entry in file.symbols]))

    def _parse(self) -> Any:
        if find_spec("lief") is None:
            raise InputError("reading Mach-O needs LIEF, which is not installed: pip install lief", self.name)
        import lief

        lief.disable_leak_warning()  # Or it lists its own types when a process exits without collecting them.
        self._bytes(_HEADER.size, _HEADER.unpack_from(self.data)[5])
        with lief.logging.level_scope(lief.logging.LEVEL.OFF):
            files = lief.MachO.parse(self.data, lief.MachO.ParserConfig.quick)
        if files is None or not files.size:
            raise InputError("this Mach-O file is cut short or damaged", self.name)
        return files

    def _bytes(self, offset: int, size: int) -> bytes:
        if offset + size > len(self.data):
            raise InputError(f"this Mach-O file is cut short or damaged: it has {len(self.data):,} bytes, and its "
                             f"headers need {offset + size:,}", self.name)
        return self.data[offset:offset + size]

    def _add_section(self, number: int, header: Any) -> None:
        name, segment = _text(header.name), _text(header.segment_name)
        flags = int(header.flags.value)
        contents = self._bytes(header.offset, header.size) if header.offset else b""  # Else the loader gives zeros.
        if segment == "__DWARF":  # Names are cut to 16 characters.
            self.debug[name.removeprefix("__").replace("str_offs", "str_offsets")] = contents
        elif segment != "__LD":
            is_constant = segment in ("__TEXT", "__DATA_CONST") or name == "__const"
            section = self.loaded[number] = Section(f"{segment}.{name}", header.virtual_address, header.size, contents,
                                                    bool(flags & _INSTRUCTIONS and contents), not is_constant,
                                                    header.offset, 1 << min(header.alignment, 32))
            self._tables.append((section, self._bytes(header.relocation_offset, 8 * header.numberof_relocations)))

    def _symbol(self, entry: Any) -> Symbol:
        """C's names get an underscore, and the compiler's own start with an l."""
        written, section = _text(entry.name), self.loaded.get(entry.numberof_sections)
        name = written.removeprefix("_")
        if section is None or entry.raw_type & (_DEBUGGER_ENTRY | _KIND) != _IN_SECTION:
            return Symbol(name, SymbolKind.LABEL)
        kind = SymbolKind.FUNCTION if section.is_code else SymbolKind.VARIABLE
        return Symbol(name, SymbolKind.LABEL if written.startswith(("l", "L")) else kind, section, entry.value, 0,
                      bool(entry.raw_type & _EXTERNAL))

    def relocations(self) -> dict[int, Relocation]:
        found: dict[int, Relocation] = {}
        for section, table in self._tables:
            pending = 0
            for offset, info in struct.iter_unpack("<II", table):
                index, kind, address = info & 0xFFFFFF, info >> 28, section.address + offset
                if (self.arch, kind) == ("aarch64", _ARM_ADDEND):
                    pending = (index ^ 0x800000) - 0x800000
                elif relocation := self._relocation(section, address, info, pending):
                    # Of the pair that stands for a difference, the first has no model.
                    found.setdefault(address, relocation)
                    pending = 0
        return found

    def _relocation(self, section: Section, address: int, info: int, addend: int) -> Relocation | None:
        index, size, is_external = info & 0xFFFFFF, 1 << (info >> 25 & 3), info >> 27 & 1
        use = _USES[self.arch].get(info >> 28, Use.OTHER)
        if self.arch == "x86" or use == Use.ABSOLUTE:  # The addend lies in the field.
            addend = int.from_bytes(section.read(address, size), "little", signed=True)
        if is_external:
            if index >= len(self.symbols):
                raise InputError("this Mach-O file is damaged: a relocation names a symbol that it lacks", self.name)
            # ELF counts from the field's start, and Mach-O from its end.
            is_from_end = self.arch == "x86" and use in (Use.RELATIVE, Use.GOT)
            return Relocation(use, self.symbols[index], addend - size if is_from_end else addend, size)
        if use == Use.RELATIVE:  # Within the file, whose sections have their addresses already.
            return None
        return Relocation(use, Symbol(section.name, SymbolKind.LABEL, self.loaded.get(index)), addend, size)


def _sized(symbols: list[Symbol]) -> list[Symbol]:
    """Mach-O gives no sizes: a variable reaches to the next symbol."""
    bounds = {symbol.address for symbol in symbols if symbol.section}
    bounds |= {symbol.section.end for symbol in symbols if symbol.section}
    following = dict(pairwise(sorted(bounds)))
    return [symbol._replace(size=following.get(symbol.address, symbol.address) - symbol.address)
            if symbol.section and not symbol.section.is_code else symbol for symbol in symbols]


def _text(name: str | bytes) -> str:
    """LIEF gives bytes for a name that is not UTF-8."""
    return name if isinstance(name, str) else name.decode(errors="replace")
