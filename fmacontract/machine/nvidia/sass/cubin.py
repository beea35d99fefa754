"""Reads a cubin: its code through nvdisasm, and where its kernels' parameters lie from its own sections."""

import re
import shutil
import struct
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from importlib import metadata
from typing import NamedTuple

from fmacontract.ir.places import Location, Place
from fmacontract.machine.gpu.programs import disassembly
from fmacontract.machine.listings import Line
from fmacontract.support.errors import InputError

_WHEEL = "nvidia-cuda-nvdisasm"
_TARGET = re.compile(r"^\s*\.(?:target\s+sm_|headerflags.*?EF_CUDA_SM)(\d{1,4})", re.M)
_FUNCTION = re.compile(r"\.type (\S+),@function")
_ENTRY = re.compile(r'\.other (\S+),@"STO_CUDA_ENTRY')
_LABEL = re.compile(r"(\.L\w+):")
_INSTRUCTION = re.compile(r"/\*([0-9a-f]{4,16})\*/ ([@A-Z][^;]*?) ?;")
_SOURCE = re.compile(r'//## File "(.*?)", line (\d{1,9})')
_ANNOTATION = re.compile(r"\.reuse\b| ?\(\*.*?\*\)")
_SIZED_RECORD, _PARAMETER_BANK, _PARAMETER, _LARGE_PARAMETER = 4, 0x0a, 0x17, 0x45


class ParameterSlot(NamedTuple):
    """In bytes, within constant bank 0."""

    offset: int
    size: int


@dataclass
class SassFunction:
    name: str
    is_kernel: bool = False
    lines: list[Line] = field(default_factory=list)
    places: dict[int | None, Place] = field(default_factory=dict)  # By address.
    parameters: list[ParameterSlot] = field(default_factory=list)
    constants: bytes = b""  # Bank 2, where ptxas keeps its own numbers.


@dataclass
class Cubin:
    architecture: int  # 90 for sm_90.
    functions: list[SassFunction]


def find_nvdisasm() -> str | None:
    """The extra's own copy comes first: it is likely the newest, and an older one refuses newer cubins."""
    try:
        shipped = [file for file in metadata.files(_WHEEL) or () if file.stem == "nvdisasm"]
    except metadata.PackageNotFoundError:
        shipped = []
    return str(shipped[0].locate()) if shipped else shutil.which("nvdisasm")


def read_cubin(name: str, data: bytes) -> Cubin:
    program = find_nvdisasm()
    if program is None:
        raise InputError("reading a cubin needs NVIDIA's nvdisasm: pip install 'fmacontract[cuda]'", name)
    text = disassembly([program, "--print-code", "--print-line-info-inline"], name, data)
    return parse_sass(text, own_sections(name, data), name)


def own_sections(name: str, data: bytes) -> dict[str, bytes]:
    from io import BytesIO

    from elftools.common.exceptions import ELFError
    from elftools.elf.elffile import ELFFile

    try:
        return {section.name: data[section["sh_offset"]:section["sh_offset"] + section["sh_size"]]
                for section in ELFFile(BytesIO(data)).iter_sections()
                if section.name.startswith((".nv.info.", ".nv.constant2."))}
    except ELFError as error:
        raise InputError(f"this cubin is damaged: {error}", name) from None


def parse_sass(text: str, sections: Mapping[str, bytes], file: str) -> Cubin:
    target = _TARGET.search(text)
    if target is None:
        raise InputError("nvdisasm does not say which GPU this is for", file)
    functions = list(_functions(text))
    for function in functions:
        _drop_padding(function.lines)
        function.parameters = _parameters(sections.get(f".nv.info.{function.name}", b""))
        function.constants = sections.get(f".nv.constant2.{function.name}", b"")
    return Cubin(int(target[1]), functions)


def _functions(text: str) -> Iterator[SassFunction]:
    function, place, address = SassFunction(""), None, 0
    locations: list[Location] = []
    for raw in text.split("\n"):
        line = " ".join(raw.split())
        if instruction := _INSTRUCTION.match(line):
            address = int(instruction[1], 16)
            function.lines.append(Line(0, _ANNOTATION.sub("", instruction[2]), address))
            if locations:
                place, locations = Place(locations[0], tuple(locations[1:])), []
            if place:
                function.places[address] = place
        elif source := _SOURCE.search(raw):
            locations.append(Location(source[1], int(source[2]), 0))
        elif label := _LABEL.fullmatch(line):
            function.lines.append(Line(0, label[0]))
        elif named := _FUNCTION.fullmatch(line):
            function, place = SassFunction(named[1]), None
            yield function
        elif _ENTRY.match(line):
            function.is_kernel = True


def _drop_padding(lines: list[Line]) -> None:
    """After its last instruction, a function has a branch to itself and then NOPs."""
    while lines and (lines[-1].text == "NOP" or lines[-1].text.endswith(":")):
        lines.pop()
    if len(lines) > 1 and lines[-1].text == f"BRA `({lines[-2].text[:-1]})":
        del lines[-2:]


def _parameters(info: bytes) -> list[ParameterSlot]:
    """Each record has a format, an attribute and two more bytes, which in a sized one say how many follow."""
    base, slots, at = None, [], 0
    while at + 4 <= len(info):
        form, attribute, size = struct.unpack_from("<BBH", info, at)
        body = info[at + 4:at + 4 + size] if form == _SIZED_RECORD else b""
        at += 4 + len(body)
        if attribute == _PARAMETER_BANK and len(body) == 8:
            base = int.from_bytes(body[4:6], "little")
        elif attribute in (_PARAMETER, _LARGE_PARAMETER) and len(body) == 12:
            _, _, offset, flags = struct.unpack("<IHHI", body)
            slots.append(ParameterSlot(offset, flags >> 18 if attribute == _PARAMETER else flags & 0xffff))
    return [] if base is None else [ParameterSlot(base + offset, size) for offset, size in sorted(slots)]
