"""Finds fused multiply-adds in a binary by their bit patterns, without decoding the code around them."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from fmacontract.machine.objects.binary import Binary
from fmacontract.machine.objects.image import Routine, Section

_FMA3 = rb"[\x96-\x9f\xa6-\xaf\xb6-\xbf]"


def _byte_with(mask: int, *values: int) -> bytes:
    return b"[" + b"".join(re.escape(bytes([byte])) for byte in range(256) if byte & mask in values) + b"]"


# VEX and EVEX with their opcode maps, then AMD's forms with four operands. A match may lie inside another instruction.
_X86 = re.compile(rb"(?s)\xc4(?=%s.%s|%s.[\x5c-\x5f\x68-\x6f\x78-\x7f])|\x62(?=%s..%s)" % (
    _byte_with(0x1F, 2), _FMA3, _byte_with(0x1F, 3), _byte_with(0x07, 2, 6), _FMA3))
# Masks and values: fmadd and its kin; fmla and fmls on vectors, on halves, and by an element; SVE's two groups.
_AARCH64 = ((0xFF000000, 0x1F000000), (0xBF20FC00, 0x0E20CC00), (0xBF60FC00, 0x0E400C00), (0xBF00B400, 0x0F001000),
            (0xFF00B400, 0x5F001000), (0xFF200000, 0x65200000), (0xFF20F800, 0x64200000))
_RISCV_MASK, _RISCV = 0x73, 0x43  # The four opcodes from fmadd to fnmadd.
_RVV_MASK, _RVV = 0xE000307F, 0xA0001057  # From vfmadd to vfnmsac, on vectors or with a scalar.


class FusedInstruction(NamedTuple):
    routine: Routine
    address: int
    size: int

    @property
    def code(self) -> bytes:
        return self.routine.section.read(self.address, self.size)


def fusing_routines(binary: Binary) -> Iterator[Routine]:
    """The functions that hold a fused instruction, in order."""
    return (routine for routine in _suspects(binary) if next(_fused_in(binary.arch, routine), None))


def fused_instructions(binary: Binary) -> Iterator[FusedInstruction]:
    for routine in _suspects(binary):
        yield from _fused_in(binary.arch, routine)


def _suspects(binary: Binary) -> Iterator[Routine]:
    if binary.arch != "x86":
        yield from binary.routines
        return
    for section in binary.image.sections:
        if section.is_code:
            yield from _x86_suspects(binary, section)


def _x86_suspects(binary: Binary, section: Section) -> Iterator[Routine]:
    at = 0
    while (found := _X86.search(section.data, at)) and (routine := binary.routine_at(section.address + found.start())):
        yield routine
        at = routine.end - section.address


def _fused_in(arch: str, routine: Routine) -> Iterator[FusedInstruction]:
    find = {"x86": _x86, "aarch64": _aarch64, "riscv": _riscv}[arch]
    return (FusedInstruction(routine, routine.address + offset, size) for offset, size in find(routine.code))


def _x86(code: bytes) -> Iterator[tuple[int, int]]:
    from fmacontract.machine.objects.decoding_x86 import fused_in

    return fused_in(code)


def _aarch64(code: bytes) -> Iterator[tuple[int, int]]:
    import numpy as np

    words = np.frombuffer(code, "<u4", len(code) // 4)
    masks, values = np.array(_AARCH64, "<u4").T
    return ((4 * int(index), 4) for index in np.flatnonzero((words[:, None] & masks == values).any(axis=1)))


def _riscv(code: bytes) -> Iterator[tuple[int, int]]:
    at = 0
    while at + 4 <= len(code):
        word = int.from_bytes(code[at:at + 4], "little")
        if word & _RISCV_MASK == _RISCV or word & _RVV_MASK == _RVV:
            yield at, 4
        at += 4 if code[at] & 3 == 3 else 2
