"""Decodes RV64GC, with Capstone. Compressed instructions are spelled as the ones that they stand for."""

import re
import struct
from collections.abc import Iterator

import capstone

from fmacontract.machine.listings import IMAGE, Line
from fmacontract.machine.objects.binary import Binary
from fmacontract.machine.objects.image import Relocation, Routine, Use
from fmacontract.machine.objects.operands import UNDECODED, UNKNOWN_RELOCATION, Naming, spelled

_BRANCH = re.compile(r"j|jal|b(eq|ne|lt|ge|gt|le)[uz]?")
_IN_PLACE = re.compile(r"(addi?|sub)w?|andi?|x?or|s[lr][la]i|addi16sp")
_MODIFIERS = {Use.HIGH: "hi", Use.LOW: "lo", Use.RELATIVE_HIGH: "pcrel_hi", Use.GOT_HIGH: "got_pcrel_hi"}
_AUIPC, _JALR, _LOAD = 0x17, 0x67, 0x03
_LOW_REACH = 2047  # Of the offset that completes an address.


class RiscVDecoder:
    def __init__(self, binary: Binary) -> None:
        self._binary = binary
        self._capstone = capstone.Cs(capstone.CS_ARCH_RISCV, capstone.CS_MODE_RISCV64 | capstone.CS_MODE_RISCVC)
        self._known: dict[bytes, tuple[str, str]] = {}

    def decode(self, routine: Routine) -> tuple[Line, ...]:
        naming = Naming(self._binary, routine)
        return naming.labelled(self._lines(naming, routine.code, routine.address))

    def _lines(self, naming: Naming, code: bytes, start: int) -> Iterator[Line]:
        at = 0
        while at < len(code):
            address, size = start + at, 4 if code[at] & 3 == 3 else 2
            if call := _call(naming, code[at:at + 8], address):
                text, size = call, 8
            else:
                text = _named(naming, address, *self._describe(code[at:at + size]))
            yield Line(0, text.rstrip(), address - naming.base)
            at += size

    def _describe(self, encoding: bytes) -> tuple[str, str]:
        if encoding not in self._known:
            unknown = 0, 0, UNDECODED, f"0x{encoding[::-1].hex()}"
            self._known[encoding] = _expanded(*next(self._capstone.disasm_lite(encoding, 0), unknown)[2:])
        return self._known[encoding]


def _expanded(mnemonic: str, operands: str) -> tuple[str, str]:
    if not mnemonic.startswith("c."):
        return mnemonic, operands
    mnemonic = mnemonic.removeprefix("c.")
    if _IN_PLACE.fullmatch(mnemonic):
        operands = f"{operands.partition(',')[0]}, {operands}"
    return re.sub(r"(16sp|4spn|sp)$", "", mnemonic), operands


def _signed(value: int, width: int) -> int:
    return (value ^ 1 << width - 1) - (1 << width - 1)


def _pair(code: bytes, address: int, opcode: int) -> tuple[int, int] | None:
    """The address that an auipc and the next instruction make, and the register which that one writes."""
    if len(code) < 8 or code[0] & 0x7F != _AUIPC:
        return None
    high, low = struct.unpack_from("<II", code)
    if low & 0x7F != opcode or low >> 15 & 31 != high >> 7 & 31:
        return None
    return address + _signed(high & 0xFFFFF000, 32) + _signed(low >> 20, 12), low >> 7 & 31


def _destination(naming: Naming, address: int, is_call: bool) -> str:
    stub = _pair(naming.stub_code(address), address, _LOAD)
    return naming.destination(address, is_call, stub[0] if stub else None)


def _call(naming: Naming, code: bytes, address: int) -> str | None:
    """`call` and `tail` are each an auipc and a jalr, through ra and t1."""
    pair = _pair(code, address, _JALR)
    mnemonic = {(1, 1): "call", (6, 0): "tail"}.get((code[1] << 1 & 31 | code[0] >> 7, pair[1])) if pair else None
    if pair is None or mnemonic is None:
        return None
    if relocation := naming.relocations.get(address):
        if (relocation.use, relocation.size) != (Use.RELATIVE, 8):
            return None
        return f"{mnemonic} {naming.relocated_destination(relocation, True)}"
    return f"{mnemonic} {_destination(naming, pair[0], True)}"


def _named(naming: Naming, address: int, mnemonic: str, operands: str) -> str:
    relocation = naming.relocations.get(address)
    before, space, last = operands.rpartition(" ")
    if _BRANCH.fullmatch(mnemonic):
        is_call = mnemonic == "jal"
        name = (naming.relocated_destination(relocation, is_call) if relocation
                else _destination(naming, address + int(last, 0), is_call))
        return f"{mnemonic} {before}{space}{name}"
    if relocation and mnemonic != UNDECODED:
        name = _modified(naming, relocation)
        if mnemonic == "mv":  # It adds zero until it is relocated.
            return f"addi {operands}, {name}"
        return f"{mnemonic} {before}{space}{name}{last[last.index('('):] if '(' in last else ''}"
    if mnemonic in ("auipc", "lui"):
        upper = _signed(int(last, 0) << 12, 32) + (address if mnemonic == "auipc" else 0)
        if mnemonic == "auipc" or naming.may_be_address(upper, _LOW_REACH):
            return f"lla {before} {spelled(IMAGE, upper)}"
    return f"{mnemonic} {operands}"


def _modified(naming: Naming, relocation: Relocation) -> str:
    if relocation.use == Use.RELATIVE_LOW and not relocation.addend:
        return f"%pcrel_lo({naming.label(relocation.symbol.address)})"
    if relocation.use in _MODIFIERS:
        return f"%{_MODIFIERS[relocation.use]}({naming.relocated(relocation)})"
    return spelled(relocation.symbol.name) + UNKNOWN_RELOCATION
