"""The registers of an x86, and an instruction's view of its operands."""

import re

from fmacontract.ir.bits import Bits, choose
from fmacontract.machine.dispatch import InstructionSet
from fmacontract.machine.lifting import Line, Listing, Unliftable
from fmacontract.machine.memory import Memory, known
from semantics.environment import Environment
from semantics.formats import BOOL, Type
from semantics.terms import Term, apply

VECTOR_WIDTH = 512


def _register_table() -> dict[str, tuple[str, int]]:
    """Each name's whole register, and how many of its low bits the name means."""
    table = {f"%{letter}mm{i}": (f"zmm{i}", width)
             for i in range(32) for letter, width in (("x", 128), ("y", 256), ("z", 512))}
    table |= {f"%k{i}": (f"k{i}", 64) for i in range(8)}
    table |= {f"%r{i}{suffix}": (f"r{i}", width)
              for i in range(8, 32) for suffix, width in (("", 64), ("d", 32), ("w", 16), ("b", 8))}
    for word in ("ax", "bx", "cx", "dx", "si", "di", "sp", "bp"):
        names = f"%r{word}", f"%e{word}", f"%{word}", f"%{word.removesuffix('x')}l"
        table |= {name: (f"r{word}", width) for name, width in zip(names, (64, 32, 16, 8), strict=True)}
    return table


REGISTERS = _register_table()
_ADDRESS = re.compile(r"(?P<symbol>[^\d(+%-][^(+-]*)?(?P<offset>[+-]?\w+)?(?:\((?P<base>%\w+)\))?")
_DECORATION = re.compile(r"\{([^}]*)\}")


def lane_width(float_letter: str, integer_letter: str = "") -> int:
    """From a mnemonic's last letters, where `d` is a double in one family and 32 bits in the other; 0 for none."""
    if float_letter:
        return {"h": 16, "s": 32, "d": 64}[float_letter]
    return {"": 0, "b": 8, "w": 16, "d": 32, "q": 64, "dq": 128}[integer_letter]


class Machine:
    def __init__(self, listing: Listing, environment: Environment) -> None:
        self.environment = environment
        self.memory = Memory(listing.data)
        self.registers: dict[str, Bits] = {}
        self.compared: tuple[Term, Term] | None = None  # What set the flags, if a floating-point comparison did.
        self.x87_result: Term | None = None

    def get(self, name: str, width: int | None = None) -> Bits:
        register, own_width = REGISTERS[name]
        return self._whole(register).cut(0, width or own_width)

    def set(self, name: str, bits: Bits, *, clear_rest: bool = False) -> None:
        register = REGISTERS[name][0]
        whole = self._whole(register)
        self.registers[register] = bits.resized(whole.width) if clear_rest else whole.put(0, bits)

    def address(self, operand: str) -> int:
        parts = _ADDRESS.fullmatch(operand)
        if not parts or not operand:
            raise ValueError(operand)
        address = int(parts["offset"] or "0", 0) + (self.memory.address_of(parts["symbol"]) if parts["symbol"] else 0)
        return address if parts["base"] in (None, "%rip") else address + known(self.get(parts["base"]))

    def _whole(self, register: str) -> Bits:
        if register not in self.registers:
            self.registers[register] = Bits.undefined(register, VECTOR_WIDTH if register[0] == "z" else 64)
        return self.registers[register]


class Step:
    """One instruction, with its operands in the manuals' order: the destination first.

    Sources are counted from the end, so that the two-operand and three-operand forms read alike.
    """

    def __init__(self, machine: Machine, line: Line) -> None:
        mnemonic, operands = line.parts()
        self.machine, self.label = machine, line.text
        self.vex = mnemonic.startswith("v")
        self.decorations = _DECORATION.findall(line.text)
        if not all(re.fullmatch(r"%k[1-7]|z|1to\d+", decoration) for decoration in self.decorations):
            raise Unliftable("no model for a rounding mode in an instruction")
        self.operands = [operand.partition("{")[0].rstrip() for operand in reversed(operands)]
        self.width = max((REGISTERS[name][1] for name in self.operands if "mm" in name), default=0)

    def take_immediate(self) -> int:
        if not self.operands[-1].startswith("$"):
            raise Unliftable("no model for the form without an immediate")
        return int(self.operands.pop()[1:], 0)

    def is_register(self, index: int) -> bool:
        return self.operands[index] in REGISTERS

    def size_of(self, index: int) -> int:
        return REGISTERS[self.operands[index]][1]

    def read(self, index: int, width: int) -> Bits:
        operand = self.operands[index]
        if operand in REGISTERS:
            return self.machine.get(operand, width)
        if operand.startswith("$"):
            return Bits.number(int(operand[1:], 0), width)
        copies = next((int(text[3:]) for text in self.decorations if text.startswith("1to")), 1)
        if not copies or width % (8 * copies):
            raise ValueError(operand)
        return Bits.join([self.machine.memory.load(self.machine.address(operand), width // copies)] * copies)

    def sources(self, count: int, width: int) -> list[Bits]:
        return [self.read(index, width) for index in range(-count, 0)]

    def write(self, bits: Bits, lane: int = 0, *, rest: Bits | None = None, unselected: Bits | None = None) -> None:
        """`lane` is the width that one bit of a write mask covers; `rest` supplies the bits above a scalar."""
        destination = self.operands[0]
        if mask := next((text for text in self.decorations if text.startswith("%k")), None):
            if not lane:
                raise Unliftable("no model for a write mask here")
            old = Bits.number(0, bits.width) if "z" in self.decorations else unselected or self.read(0, bits.width)
            selected = self.machine.get(mask, bits.width // lane).lanes(BOOL)
            bits = Bits.join(map(choose, selected, bits.split(lane), old.split(lane)))
        if rest is not None:
            bits = rest.put(0, bits)
        if destination not in REGISTERS:
            self.machine.memory.store(self.machine.address(destination), bits)
        elif "mm" in destination:
            self.machine.set(destination, bits.resized(max(bits.width, 128)), clear_rest=self.vex)
        else:
            self.machine.set(destination, bits, clear_rest=self.size_of(0) >= 32)

    def apply(self, op: str, *args: Term, to: Type | None = None) -> Term:
        return apply(op, *args, to=to, label=self.label)


_INSTRUCTIONS = InstructionSet()  # By mnemonic without a leading v.
handles = _INSTRUCTIONS.handles


def execute(machine: Machine, line: Line) -> None:
    handler, groups = _INSTRUCTIONS.find(line.text.partition(" ")[0].removeprefix("v"))
    handler(Step(machine, line), *groups)
