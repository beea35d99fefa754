"""Reads ELF. pyelftools reads the headers; the tables of fixed records are unpacked here, fifty times as fast."""

import io
import struct
import zlib
from collections.abc import Iterator
from functools import cached_property
from typing import Any

from elftools.common.exceptions import ELFError
from elftools.elf.constants import SH_FLAGS
from elftools.elf.elffile import ELFFile

from fmacontract.machine.listings import IMAGE
from fmacontract.machine.objects import elf_relocations
from fmacontract.machine.objects.binary import Binary
from fmacontract.machine.objects.image import Image, Relocation, Section, Symbol, SymbolKind, Use, distinct
from fmacontract.support.errors import InputError

_MACHINES = {"EM_X86_64": ("x86", "x86_64-unknown-linux-gnu"), "EM_AARCH64": ("aarch64", "aarch64-unknown-linux-gnu"),
             "EM_RISCV": ("riscv", "riscv64-unknown-linux-gnu"), "EM_AMDGPU": ("amdgcn", "amdgcn-amd-amdhsa"),
             "EM_CUDA": ("cuda", "nvptx64-nvidia-cuda")}
_HEADER_BYTES = 64
_FIRST_ADDRESS = 0x10000  # Of sections that we place. DWARF gives address 0 to code that the linker dropped.
_SYMBOL, _RELOCATION = struct.Struct("<IBBHQQ"), struct.Struct("<QIIq")
_OBJECT, _FUNCTION, _SECTION, _FILE, _THREAD_LOCAL, _INDIRECT = 1, 2, 3, 4, 6, 10
_RESERVED_INDEX, _EXTENDED_INDEX = 0xFF00, 0xFFFF
_CONSTANT_ONCE_LOADED = (".data.rel.ro", ".got")
_ONLY_FOR_LTO = "__gnu_lto_slim"
_NO_SYMBOL = Symbol(IMAGE, SymbolKind.LABEL)


def read_elf(name: str, data: bytes) -> Binary:
    if len(data) < _HEADER_BYTES:
        raise InputError("this ELF file is cut short, within its header", name)
    try:
        reader = _Reader(name, data)
    except (ELFError, OverflowError, UnicodeDecodeError) as error:
        raise InputError(f"this ELF file is damaged: {error}", name) from None
    if any(symbol.name == _ONLY_FOR_LTO for symbol in reader.all_symbols()):
        raise InputError("with -flto, GCC makes the code when linking, and this object has none; give the program or "
                         "the shared library", name)
    image = Image(list(reader.loaded.values()), reader.all_symbols(), reader.relocations)
    return Binary(name, data, "ELF", reader.triple, reader.arch, reader.is_linked, image, reader.debug, reader.frames,
                  reader.is_fixed, reader.file["e_flags"])


class _Reader:
    def __init__(self, name: str, data: bytes) -> None:
        self.name, self.data = name, data
        self._refuse_foreign()
        self.file = ELFFile(io.BytesIO(data))
        self.arch, self.triple = _MACHINES[self.file["e_machine"]]
        self.is_linked = self.file["e_type"] != "ET_REL" and self.arch != "cuda"
        self.is_fixed = self.is_linked and self.file["e_type"] == "ET_EXEC"
        self.headers: list[Any] = list(self.file.iter_sections())
        self.loaded = self._load()
        self._tables: dict[int, list[Symbol]] = {}

    def _refuse_foreign(self) -> None:
        from elftools.elf.descriptions import describe_e_machine
        from elftools.elf.enums import ENUM_E_MACHINE

        is_wide, is_little = self.data[4] == 2, self.data[5] == 1
        number = int.from_bytes(self.data[18:20], "little" if is_little else "big")
        machine = next((key for key, value in ENUM_E_MACHINE.items() if value == number), f"machine {number}")
        if machine not in _MACHINES or not is_wide or not is_little:
            described = describe_e_machine(machine).replace("<unknown>", machine.removeprefix("EM_"))
            kind = f"{'64' if is_wide else '32'}-bit{'' if is_little else ' big-endian'}"
            raise InputError(f"this is {kind} ELF for {described}; only 64-bit little-endian code for x86-64, "
                             "AArch64, RISC-V and GPUs is read", self.name)
        (table,), (count,) = struct.unpack_from("<Q", self.data, 40), struct.unpack_from("<H", self.data, 60)
        if not table:
            raise InputError("this ELF file has no table of sections, so its code cannot be told from its data; "
                             "give the file as it was linked, before it was packed", self.name)
        self._need(table + max(count, 1) * _HEADER_BYTES)

    def _need(self, size: int) -> None:
        if size > len(self.data):
            raise InputError(f"this ELF file is cut short or damaged: it has {len(self.data):,} bytes, and its headers "
                             f"need {size:,}", self.name)

    def _contents(self, header: Any) -> bytes:
        if header["sh_type"] == "SHT_NOBITS":
            return b""
        self._need(header["sh_offset"] + header["sh_size"])
        return self.data[header["sh_offset"]:header["sh_offset"] + header["sh_size"]]

    def _load(self) -> dict[int, Section]:
        loaded, names, free = {}, set(), _FIRST_ADDRESS
        for index, header in enumerate(self.headers):
            flags, size = header["sh_flags"], header["sh_size"]
            if not flags & SH_FLAGS.SHF_ALLOC or flags & SH_FLAGS.SHF_TLS:
                continue
            name = header.name if header.name not in names else f"{header.name}.{index}"
            names.add(name)
            contents = self._contents(header)
            is_writable = bool(flags & SH_FLAGS.SHF_WRITE) and not name.startswith(_CONSTANT_ONCE_LOADED)
            is_merged = not self.is_linked and flags & SH_FLAGS.SHF_MERGE and not flags & SH_FLAGS.SHF_STRINGS
            loaded[index] = Section(name, header["sh_addr"] if self.is_linked else free, size, contents,
                                    bool(flags & SH_FLAGS.SHF_EXECINSTR and contents), is_writable, header["sh_offset"],
                                    header["sh_addralign"], header["sh_entsize"] if is_merged else 0)
            free += (size // _FIRST_ADDRESS + 2) * _FIRST_ADDRESS
        return loaded

    def _of_type(self, *types: str) -> Iterator[tuple[int, Any]]:
        return ((index, header) for index, header in enumerate(self.headers) if header["sh_type"] in types)

    def _header(self, index: int) -> Any:
        if index >= len(self.headers):
            raise InputError(f"this ELF file is damaged: it refers to a section {index}, which it lacks", self.name)
        return self.headers[index]

    def _records(self, header: Any, layout: struct.Struct) -> Iterator[tuple[int, ...]]:
        contents = self._contents(header)
        return layout.iter_unpack(contents[:len(contents) - len(contents) % layout.size])

    def all_symbols(self) -> list[Symbol]:
        """A stripped library keeps only the symbols that the loader needs."""
        tables = [*self._of_type("SHT_SYMTAB"), *self._of_type("SHT_DYNSYM")]
        return self._symbols(tables[0][0]) if tables else []

    def _symbols(self, table: int) -> list[Symbol]:
        if table not in self._tables:
            self._tables[table] = distinct(list(self._read_symbols(self._header(table))))
        return self._tables[table]

    def _read_symbols(self, table: Any) -> Iterator[Symbol]:
        strings = self._contents(self._header(table["sh_link"])) + b"\0"
        extended = [index for _, header in self._of_type("SHT_SYMTAB_SHNDX")
                    for (index,) in self._records(header, struct.Struct("<I"))]
        for number, (start, info, _, index, value, size) in enumerate(self._records(table, _SYMBOL)):
            name = strings[start:strings.find(b"\0", start)].decode(errors="replace").partition("@")[0]
            if index >= _RESERVED_INDEX:
                index = extended[number] if index == _EXTENDED_INDEX and number < len(extended) else 0
            section, is_global = self.loaded.get(index), info >> 4 != 0
            if section is None:  # Debug information refers to its own sections by such symbols.
                yield Symbol(name or IMAGE, SymbolKind.LABEL, None, value, 0, False)
                continue
            address = value if self.is_linked else section.address + value
            yield Symbol(name or section.name, _kind(name, info & 15, section), section, address, size, is_global,
                         info & 15 == _INDIRECT)

    def _entries(self, table: Any) -> Iterator[tuple[int, int, Symbol, int]]:
        symbols = self._symbols(table["sh_link"]) if table["sh_link"] else []
        for offset, kind, index, addend in self._records(table, _RELOCATION):
            if index and index >= len(symbols):
                raise InputError(f"this ELF file is damaged: {table.name} names a symbol that it lacks", self.name)
            yield offset, kind, symbols[index] if index else _NO_SYMBOL, addend

    def relocations(self) -> dict[int, Relocation]:
        found, uses = dict(self._settled_slots()), elf_relocations.USES.get(self.arch, {})
        for index, table in self._of_type("SHT_RELA"):
            section = self.loaded.get(index if self.is_linked else table["sh_info"])
            if section is None:
                continue
            base = 0 if self.is_linked else section.address
            for offset, kind, symbol, addend in self._entries(table):
                if kind == elf_relocations.COPY.get(self.arch):
                    words = range(offset, offset + min(symbol.size, len(self.data)), 8)
                    found.update(dict.fromkeys(words, Relocation(Use.OTHER, symbol, 0, 8)))
                elif use := uses.get(kind, (Use.OTHER, 8)):
                    found[base + offset] = Relocation(use[0], symbol, addend, use[1])
        return found

    def _settled_slots(self) -> Iterator[tuple[int, Relocation]]:
        """Slots of the global offset table that the linker has filled may have no relocation, or a packed one."""
        for section in self.loaded.values():
            if self.is_linked and section.name == ".got":
                for at in range(0, len(section.data), 8):
                    address = int.from_bytes(section.data[at:at + 8], "little")
                    yield section.address + at, Relocation(Use.ABSOLUTE, _NO_SYMBOL, address, 8)

    def debug(self, name: str) -> bytes | None:
        """Raises ValueError where the section cannot be unpacked."""
        found = [index for index, header in enumerate(self.headers) if header.name == f".{name}"]
        # Types that the linker is to merge lie in groups, in sections of the same name.
        index = next((index for index in found if not self.headers[index]["sh_flags"] & SH_FLAGS.SHF_GROUP), None)
        if index is None:
            return None
        header = self.headers[index]
        try:
            contents = bytearray(header.data() if header.compressed else self._contents(header))
        except (ELFError, zlib.error) as error:
            raise ValueError(f"{header.name}: {error}") from None
        if not self.is_linked:
            for table in self._tables_for.get(index, ()):
                for offset, kind, symbol, addend in self._entries(table):
                    elf_relocations.apply(self.arch, kind, contents, offset, symbol.address + addend)
        return bytes(contents)

    @cached_property
    def _tables_for(self) -> dict[int, list[Any]]:
        tables: dict[int, list[Any]] = {}
        for _, table in self._of_type("SHT_RELA"):
            tables.setdefault(table["sh_info"], []).append(table)
        return tables

    def frames(self) -> dict[int, int]:
        """Stripping leaves the records for unwinding. Linkers write each one's start and size in four bytes."""
        table = next((section for section in self.loaded.values() if section.name == ".eh_frame"), None)
        sizes, at = {}, 0
        while table and self.is_linked and at + 16 <= len(table.data):
            length, parent, distance, size = struct.unpack_from("<IIiI", table.data, at)
            if parent and size:
                sizes[table.address + at + 8 + distance] = size
            at += 4 + length
        return sizes


def _kind(name: str, stated: int, section: Section) -> SymbolKind:
    if stated in (_SECTION, _FILE, _THREAD_LOCAL) or not name or name.startswith((".L", "$")):
        return SymbolKind.LABEL
    if stated == _OBJECT or not section.is_code:
        return SymbolKind.VARIABLE
    # Hand-written assembly often gives a function no type.
    return SymbolKind.FUNCTION if stated in (_FUNCTION, _INDIRECT, 0) else SymbolKind.LABEL
