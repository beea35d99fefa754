"""The registers of an AArch64, and an instruction's view of its operands."""

import re
from dataclasses import dataclass

from fmacontract.ir.bits import Bits
from fmacontract.machine.dispatch import InstructionSet
from fmacontract.machine.lifting import Line, Listing
from fmacontract.machine.memory import Memory, known
from semantics.formats import DOUBLE, FLOAT, HALF, Format, Type
from semantics.terms import Term, apply

_WIDTHS = {"b": 8, "h": 16, "s": 32, "d": 64, "q": 128, "w": 32, "x": 64}
_FORMATS = {16: HALF, 32: FLOAT, 64: DOUBLE}
_SCALAR = re.compile(r"([bhsdqwx])(\d\d?|zr)")
_VECTOR = re.compile(r"(v\d\d?)\.(\d{0,2})([bhsd])(?:\[(\d\d?)\])?")
_SYMBOL = re.compile(r":lo12:(.+)|(.+)@PAGEOFF")
PAGE = 4096


@dataclass(frozen=True)
class Register:
    """`count` lanes of `lane` bits, or the one lane at `index`."""

    name: str
    lane: int
    count: int = 1
    index: int | None = None

    @property
    def width(self) -> int:
        return self.lane * self.count

    @property
    def format(self) -> Format:
        return _FORMATS[self.lane]


def register(operand: str) -> Register:
    if operand == "sp":
        return Register("xsp", 64)
    if scalar := _SCALAR.fullmatch(operand):
        return Register(("x" if scalar[1] in "wx" else "v") + scalar[2], _WIDTHS[scalar[1]])
    if vector := _VECTOR.fullmatch(operand):
        index = None if vector[4] is None else int(vector[4])
        return Register(vector[1], _WIDTHS[vector[3]], int(vector[2]) if index is None else 1, index)
    raise ValueError(operand)


class Machine:
    def __init__(self, listing: Listing) -> None:
        self.memory = Memory(listing.data)
        self.registers: dict[str, Bits] = {}
        self.compared: tuple[Term, Term] | None = None  # What set the flags.

    def whole(self, name: str) -> Bits:
        if name == "xzr":
            return Bits.number(0, 64)
        if name not in self.registers:
            self.registers[name] = Bits.undefined(name, 128 if name[0] == "v" else 64)
        return self.registers[name]

    def get(self, operand: str) -> Bits:
        place = register(operand)
        return self.whole(place.name).cut(place.lane * (place.index or 0), place.width)

    def set(self, operand: str, bits: Bits) -> None:
        """Writing one lane keeps the others; any other write clears the rest of the register."""
        place = register(operand)
        whole, bits = self.whole(place.name), bits.cut(0, place.width)
        self.registers[place.name] = (bits.resized(whole.width) if place.index is None
                                      else whole.put(place.lane * place.index, bits))

    def immediate(self, operand: str) -> int:
        if symbol := _SYMBOL.fullmatch(operand):
            return self.memory.address_of(symbol[1] or symbol[2]) % PAGE
        if not operand.startswith("#"):
            raise ValueError(operand)
        return 0 if not operand.strip("#0.") else int(operand[1:], 0)

    def address(self, operands: list[str]) -> int:
        """Of `[base, offset]`, updating the base where it is indexed before or after."""
        base, *offset = (part.strip() for part in operands[0].strip("[]!").split(","))
        if len(offset) > 1:
            raise ValueError(operands[0])
        address = known(self.get(base)) + sum(map(self.immediate, offset))
        if operands[0].endswith("!") or operands[1:]:
            self.set(base, Bits.number(address + sum(map(self.immediate, operands[1:])), 64))
        return address


class Step:
    def __init__(self, machine: Machine, line: Line) -> None:
        mnemonic, self.operands = line.parts()
        self.machine, self.label = machine, line.text
        if "." in mnemonic or mnemonic == "mov":  # Apple's syntax has the arrangement there, or leaves it implied.
            arrangement = mnemonic.partition(".")[2] or self.operands[0][0]
            self.operands = [re.sub(r"^v\d+(?!\d*\.)", rf"\g<0>.{arrangement}", text) for text in self.operands]
        shifted = re.fullmatch(r"lsl #(\d\d?)", self.operands[-1]) if self.operands else None
        self.shift = int(shifted[1]) if shifted else 0
        self.operands = self.operands[:-1] if shifted else self.operands

    @property
    def destination(self) -> Register:
        return register(self.operands[0])

    def read(self, index: int) -> Bits:
        """An immediate, or one lane beside whole vectors, is repeated across the destination."""
        operand, destination = self.operands[index], self.destination
        if operand[0] in "#:" or "@" in operand:
            bits = Bits.number(self.machine.immediate(operand), destination.lane)
        else:
            bits = self.machine.get(operand)
        if index == len(self.operands) - 1:
            bits = bits.shifted(self.shift)
        return Bits.join([bits] * destination.count) if bits.width == destination.lane else bits

    def sources(self, count: int) -> list[Bits]:
        if len(self.operands) != count + 1:
            raise ValueError(self.label)
        return [self.read(index) for index in range(1, count + 1)]

    def write(self, bits: Bits) -> None:
        self.machine.set(self.operands[0], bits)

    def apply(self, op: str, *args: Term, to: Type | None = None) -> Term:
        return apply(op, *args, to=to, label=self.label)


_INSTRUCTIONS = InstructionSet()
handles = _INSTRUCTIONS.handles


def execute(machine: Machine, line: Line) -> None:
    handler, groups = _INSTRUCTIONS.find(line.text.partition(" ")[0].partition(".")[0])
    handler(Step(machine, line), *groups)
