"""A copy of an ELF program or library with one more segment, which holds the stubs. Nothing in it moves."""

import mmap
import struct
from collections.abc import Collection, Mapping
from importlib.util import find_spec
from itertools import zip_longest
from pathlib import Path
from typing import NamedTuple

from fmacontract.machine.objects.binary import Binary
from fmacontract.machine.objects.fused import FusedInstruction
from fmacontract.machine.splitting import aarch64
from fmacontract.machine.splitting.detour import Detour
from fmacontract.support.errors import InputError

_LOAD, _NOTE, _RELRO, _PROPERTY = 1, 4, 0x6474E552, 0x6474E553
_READ_AND_RUN = 5
_LARGEST_PAGE = 1 << 16
_HEADER = struct.Struct("<IIQQQQQQ")


class _Segment(NamedTuple):
    kind: int
    permissions: int
    offset: int
    address: int
    physical_address: int
    file_size: int
    memory_size: int
    alignment: int


class _Overwrite(NamedTuple):
    address: int  # Of the instruction whose choice decides what is written.
    offset: int
    whole: bytes
    split: bytes


def detour_of(binary: Binary, fused: FusedInstruction) -> Detour | None:
    """None for the few forms that cannot be split."""
    if binary.arch == "x86":
        from fmacontract.machine.splitting import x86

        return x86.detour_of(fused)
    return aarch64.detour_of(fused)


def require_splittable(binary: Binary) -> None:
    if binary.container != "ELF" or binary.arch not in ("x86", "aarch64"):
        raise InputError("only Linux code for x86-64 and AArch64 can be split; `audit` reads this file", binary.name)
    if not binary.is_linked:
        raise InputError("this is not a program or a shared library: name what it is linked into", binary.name)
    if binary.arch == "x86" and find_spec("iced_x86") is None:
        raise InputError("splitting this needs iced-x86, which is not installed: pip install iced-x86", binary.name)


class SplitCopy:
    """The stubs are laid out once, so that choosing what is split only writes jumps."""

    def __init__(self, binary: Binary, detours: Mapping[int, Detour]) -> None:
        self._name, data = binary.name, binary.data
        (table,), (count,) = struct.unpack_from("<Q", data, 0x20), struct.unpack_from("<H", data, 0x38)
        segments = [_Segment(*_HEADER.unpack_from(data, table + index * _HEADER.size)) for index in range(count)]
        self._loaded = [segment for segment in segments if segment.kind == _LOAD]
        if not self._loaded:
            raise InputError("it has no segment to load: the file is damaged", self._name)
        address = _aligned(max(segment.address + segment.memory_size for segment in self._loaded), _LARGEST_PAGE)
        offset = _aligned(len(data), _LARGEST_PAGE)
        stubs, self._overwrites = self._lay_out(data, detours, address, offset)
        added = _Segment(_LOAD, _READ_AND_RUN, offset, address, address, len(stubs), len(stubs), _LARGEST_PAGE)
        headers = b"".join(_HEADER.pack(*segment) for segment in self._with_segment(segments, added))
        self._data = bytearray(data).ljust(offset, b"\0") + stubs
        self._data[table:table + len(headers)] = headers

    def write(self, path: Path) -> None:
        """The copy, which is not fit to run before `choose`."""
        path.write_bytes(self._data)

    def choose(self, path: Path, addresses: Collection[int]) -> None:
        """Split the instructions at `addresses`, and no others, in a copy that `write` made."""
        with path.open("r+b") as file, mmap.mmap(file.fileno(), 0) as contents:
            for address, offset, whole, split in self._overwrites:
                contents[offset:offset + len(whole)] = split if address in addresses else whole

    def _lay_out(self, data: bytes, detours: Mapping[int, Detour], base: int,
                 base_offset: int) -> tuple[bytes, list[_Overwrite]]:
        stubs = bytearray(next(iter(detours.values())).constants)
        overwrites = []
        addresses = sorted(detours)
        for address, following in zip_longest(addresses, addresses[1:]):
            detour, at = detours[address], base + len(stubs)
            if at + _LARGEST_PAGE - self._loaded[0].address >= detour.reach:
                raise InputError(f"its code and static data span more than the {detour.reach >> 20} MiB that a "
                                 "jump can cross; allocate the large arrays at run time", self._name)
            stub, jump, back = detour.stub(at, base, following), detour.jump(at), detour.jump_back(at)
            offset = self._offset_of(detour.start)
            overwrites += [_Overwrite(address, offset, data[offset:offset + len(jump)], jump),
                           _Overwrite(address, base_offset + len(stubs), back, stub[:len(back)])]
            stubs += stub
        return bytes(stubs), overwrites

    def _offset_of(self, address: int) -> int:
        for segment in self._loaded:
            if 0 <= address - segment.address < segment.file_size:
                return address - segment.address + segment.offset
        raise InputError(f"the code at {address:#x} is in no segment: the file is damaged", self._name)

    def _with_segment(self, segments: list[_Segment], added: _Segment) -> list[_Segment]:
        """The table cannot grow, so the new segment takes the entry of one that the program runs the same without."""
        spare = [segment for kind in (_NOTE, _PROPERTY, _RELRO) for segment in segments if segment.kind == kind]
        if not spare:
            raise InputError("no program header is free for the stubs: link with -Wl,--build-id", self._name)
        kept = list(segments)
        kept.remove(spare[0])
        kept.insert(kept.index(self._loaded[-1]) + 1, added)  # Loaders want them in the order of their addresses.
        return kept


def _aligned(number: int, alignment: int) -> int:
    return -(-number // alignment) * alignment
