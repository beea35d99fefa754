"""Decodes AArch64, with Capstone."""

import re
from collections.abc import Iterator

import capstone

from fmacontract.machine.listings import IMAGE, Line
from fmacontract.machine.objects.binary import Binary
from fmacontract.machine.objects.image import Relocation, Routine, Use
from fmacontract.machine.objects.operands import UNDECODED, UNKNOWN_RELOCATION, Naming, spelled

_BRANCH = re.compile(r"bl?|b\.\w+|[ct]bn?z")
_LITERAL = ("adr", "ldr", "ldrsw", "prfm")
_MODIFIERS = {Use.HIGH: "", Use.LOW: ":lo12:", Use.GOT_HIGH: ":got:", Use.GOT_LOW: ":got_lo12:", Use.RELATIVE: ""}
_BTI = b"\x5f\x24\x03\xd5"


class AArch64Decoder:
    def __init__(self, binary: Binary) -> None:
        self._binary = binary
        self._capstone = capstone.Cs(capstone.CS_ARCH_ARM64, capstone.CS_MODE_ARM)
        self._capstone.skipdata = True

    def decode(self, routine: Routine) -> tuple[Line, ...]:
        naming = Naming(self._binary, routine)
        return naming.labelled(self._lines(naming, routine))

    def _lines(self, naming: Naming, routine: Routine) -> Iterator[Line]:
        for address, _, mnemonic, operands in self._capstone.disasm_lite(routine.code, routine.address):
            if mnemonic == ".byte":
                mnemonic, operands = UNDECODED, f"0x{routine.section.read(address, 4)[::-1].hex()}"
            elif relocation := naming.relocations.get(address):
                operands = _with_relocation(naming, mnemonic, operands, relocation)
            elif _BRANCH.fullmatch(mnemonic) or mnemonic == "adrp" or (mnemonic in _LITERAL and "[" not in operands):
                before, _, number = operands.rpartition("#")
                if re.fullmatch(r"-?(0x[\da-f]+|\d)", number):
                    operands = before + _name(naming, mnemonic, int(number, 0))
            yield Line(0, f"{mnemonic} {operands}".rstrip(), address - naming.base)


def _name(naming: Naming, mnemonic: str, address: int) -> str:
    if mnemonic == "adrp":  # A page holds many variables, and the instruction that uses it tells which.
        return spelled(IMAGE, address)
    if mnemonic in _LITERAL:
        return naming.data(address)
    return naming.destination(address, mnemonic == "bl", _stub_slot(naming.stub_code(address), address))


def _stub_slot(code: bytes, address: int) -> int | None:
    """A stub starts `adrp x16, page` and `ldr x17, [x16, offset]`."""
    if code.startswith(_BTI):
        code, address = code[4:], address + 4
    if len(code) < 8:
        return None
    page, load = int.from_bytes(code[:4], "little"), int.from_bytes(code[4:8], "little")
    if page & 0x9F00001F != 0x90000010 or load & 0xFFC003FF != 0xF9400211:
        return None
    pages = (page >> 5 & 0x7FFFF) << 2 | page >> 29 & 3
    return (((address >> 12) + (pages ^ 0x100000) - 0x100000) << 12) + 8 * (load >> 10 & 0xFFF)


def _with_relocation(naming: Naming, mnemonic: str, operands: str, relocation: Relocation) -> str:
    if _BRANCH.fullmatch(mnemonic):
        name = naming.relocated_destination(relocation, mnemonic == "bl")
    elif relocation.use in _MODIFIERS:
        name = _MODIFIERS[relocation.use] + naming.relocated(relocation)
    else:
        name = spelled(relocation.symbol.name) + UNKNOWN_RELOCATION
    if operands.endswith("]"):
        return f"{operands[:-1].partition(', #')[0]}, {name}]"
    return f"{operands.rpartition(', ')[0]}, {name}" if "," in operands else name
