"""RISC-V's registers, and one instruction as its handler sees it."""

import re
from collections.abc import Mapping
from functools import lru_cache
from itertools import pairwise

from fmacontract.ir.bits import Bits, choose
from fmacontract.machine.dispatch import InstructionSet, SpelledInstruction
from fmacontract.machine.frame import integers
from fmacontract.machine.frame.state import Machine
from fmacontract.machine.lifting import Unliftable
from fmacontract.machine.listings import Line, Listing
from fmacontract.machine.symbol_halves import completed
from semantics.formats import Format
from semantics.terms import Term

INSTRUCTIONS = InstructionSet()
handles = INSTRUCTIONS.handles

XLEN = 64


def _numbered(prefix: str, start: int, end: int) -> list[str]:
    return [f"{prefix}{number}" for number in range(start, end)]


_INTEGER = ["zero", "ra", "sp", "gp", "tp", *_numbered("t", 0, 3), "s0", "s1", *_numbered("a", 0, 8),
            *_numbered("s", 2, 12), *_numbered("t", 3, 7)]
_FLOATING = [*_numbered("ft", 0, 8), "fs0", "fs1", *_numbered("fa", 0, 8), *_numbered("fs", 2, 12),
             *_numbered("ft", 8, 12)]
# By every spelling, the name that the calling convention gives a register.
INTEGER_REGISTERS = {"fp": "s0", **{each: name for n, name in enumerate(_INTEGER) for each in (name, f"x{n}")}}
FLOAT_REGISTERS = {each: name for n, name in enumerate(_FLOATING) for each in (name, f"f{n}")}

_LOWER = re.compile(r"%(lo|pcrel_lo)\((.+)\)")
_ACCESS = re.compile(r"(.*)\((\w+)\)")


@lru_cache(1 << 14)
def parsed(text: str) -> tuple[str, tuple[str, ...]]:
    mnemonic, operands = Line(0, text).parts()
    return mnemonic, tuple(operands)


def _register(operand: str, registers: Mapping[str, str]) -> str:
    if operand not in registers:
        raise ValueError(operand)
    return registers[operand]


def boxed(bits: Bits) -> Bits:
    """A narrow float lies in a wide register under ones, so that a wider instruction finds a NaN there."""
    return bits if bits.width == XLEN else Bits.join([bits, Bits.number(-1, XLEN - bits.width)])


class UpperHalves:
    """What an auipc gives depends on where it stands, so the second half of an address names it by its label."""

    def __init__(self, listing: Listing) -> None:
        self.lines = {label.text[:-1]: line for label, line in pairwise(listing.lines)
                      if line.text.startswith("auipc") and label.text[-1] == ":"}
        self._labels = {id(line): label for label, line in self.lines.items()}  # Two may be equal, on one line.

    def key(self, line: Line) -> str:
        return f"the address at {self._labels.get(id(line), line.where)}"


class RiscVExecution(SpelledInstruction):
    def __init__(self, machine: Machine, line: Line, halves: UpperHalves) -> None:
        self.machine, self.line, self.halves = machine, line, halves
        self.mnemonic, operands = parsed(line.text)
        self.operands = list(operands)

    def get(self, operand: str) -> Bits:
        name = _register(operand, INTEGER_REGISTERS)
        return Bits.number(0, XLEN) if name == "zero" else self.machine.get(name)

    def set(self, operand: str, bits: Bits) -> None:
        """A result of 32 bits is extended by its sign, even an unsigned one."""
        name = _register(operand, INTEGER_REGISTERS)
        if name != "zero":
            self.machine.set(name, integers.sign_extended(bits, XLEN))

    def read(self, index: int) -> Bits:
        """GCC writes `add` and `sll` with an immediate too."""
        operand = self.operands[index]
        return self.get(operand) if operand in INTEGER_REGISTERS else Bits.number(int(operand, 0), XLEN)

    def sources(self, count: int, width: int = XLEN) -> list[Bits]:
        self.expect(count + 1)
        return [self.read(index).cut(0, width) for index in range(1, count + 1)]

    def write(self, bits: Bits) -> None:
        self.set(self.operands[0], bits)

    def write_truth(self, condition: Term) -> None:
        self.write(Bits.of(condition).resized(XLEN))

    def raw_float(self, index: int) -> Bits:
        return self.machine.get(_register(self.operands[index], FLOAT_REGISTERS))

    def unboxed(self, index: int, fmt: Format) -> Bits:
        """What is not properly boxed counts as the default NaN. An audit takes the compiler's word that it is."""
        whole = self.raw_float(index)
        value = whole.cut(0, fmt.width)
        if fmt.width == XLEN or not self.machine.strict:
            return value
        upper = whole.cut(fmt.width, XLEN - fmt.width)
        is_boxed = integers.compare("eq", upper, Bits.number(-1, upper.width))
        return value if is_boxed is integers.TRUE else choose(is_boxed, value, Bits.number(fmt.nan_bits, fmt.width))

    def float_at(self, index: int, fmt: Format) -> Term:
        return self.unboxed(index, fmt).read(fmt)

    def write_float(self, bits: Bits) -> None:
        self.machine.set(_register(self.operands[0], FLOAT_REGISTERS), boxed(bits))

    def lower_half(self, upper: Bits, operand: str) -> tuple[Bits, bool] | None:
        """The address that `%lo` or `%pcrel_lo` completes, and whether its slot in the offset table is meant."""
        lower = _LOWER.fullmatch(operand)
        if lower is None:
            return None
        if lower[1] == "lo":
            return completed(self.machine, upper, f"%hi({lower[2]})", lower[2]), False
        line = self.halves.lines.get(lower[2])
        high = re.fullmatch(r"auipc \w+, ?%(got_)?pcrel_hi\((.+)\)", line.text) if line else None
        if line is None or high is None:
            raise Unliftable(f"no model for the address that {lower[2]} begins")
        return completed(self.machine, upper, self.halves.key(line), high[2]), bool(high[1])

    def addressed(self, operand: str) -> tuple[Bits, bool] | None:
        """Of `offset(base)`, as `lower_half` gives it."""
        access = _ACCESS.fullmatch(operand)
        if access is None:
            return None
        base = self.get(access[2])
        return self.lower_half(base, access[1]) or (integers.offset_by(base, int(access[1] or "0", 0)), False)
