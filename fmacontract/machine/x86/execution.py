"""One x86 instruction as it executes: how it reads and writes its operands."""

from collections.abc import Iterator

from fmacontract.ir.bits import Bits, choose
from fmacontract.machine.dispatch import InstructionSet
from fmacontract.machine.frame import integers
from fmacontract.machine.frame.state import Machine
from fmacontract.machine.lifting import Unliftable
from fmacontract.machine.x86.syntax import (
    VECTOR_WIDTH,
    ImmediateOperand,
    MemoryOperand,
    Operand,
    Parsed,
    RegisterOperand,
)
from semantics.environment import Environment
from semantics.formats import BOOL, Type
from semantics.terms import Term

INSTRUCTIONS = InstructionSet()  # By mnemonic without a leading v.
handles = INSTRUCTIONS.handles
_SUFFIX_WIDTHS = {"b": 8, "w": 16, "l": 32, "q": 64}


class X86Step:
    """Sources are counted from the end, so that the two-operand and three-operand forms read alike."""

    __slots__ = ("alignment", "environment", "machine", "operands", "parsed", "width")

    def __init__(self, machine: Machine, parsed: Parsed, environment: Environment) -> None:
        self.machine, self.parsed, self.environment = machine, parsed, environment
        self.operands, self.width = parsed.operands, parsed.width
        self.alignment = 1 if parsed.is_vex else 16  # In bytes, of a whole vector in memory.

    def take_immediate(self) -> int:
        last = self.operands[-1]
        if not isinstance(last, ImmediateOperand) or last.symbol:
            raise Unliftable("no model for the form without an immediate")
        self.operands = self.operands[:-1]
        return last.number & 0xFF

    @property
    def has_immediate(self) -> bool:
        return isinstance(self.operands[-1], ImmediateOperand)

    def is_register(self, index: int) -> bool:
        return isinstance(self.operands[index], RegisterOperand)

    def register(self, index: int) -> RegisterOperand:
        operand = self.operands[index]
        if not isinstance(operand, RegisterOperand):
            raise Unliftable("no model for these operands")
        return operand

    def integer_width(self, suffix: str, count: int, sized: int = 2) -> int:
        """Of an instruction with `count` operands: by its suffix, or by the registers among the first `sized`."""
        registers = [operand for operand in self.operands[:sized] if isinstance(operand, RegisterOperand)]
        widths = {register.width for register in registers}
        if suffix:
            widths.add(_SUFFIX_WIDTHS[suffix])
        is_general = not any(register.is_vector or register.is_mask for register in registers)
        if len(widths) != 1 or len(self.operands) != count or not is_general or self.parsed.is_vex:
            raise Unliftable("no model for these operands")
        return widths.pop()

    def address(self, operand: Operand) -> Bits:
        if not isinstance(operand, MemoryOperand) or operand.through_table:
            raise Unliftable("no model for these operands")
        machine = self.machine
        width = machine.architecture.pointer_width
        parts = [machine.symbol(operand.symbol)] if operand.symbol else []
        for register, scale in ((operand.base, 1), (operand.index_register, operand.scale)):
            if register is not None:
                if register.width != width:
                    raise Unliftable(f"no model for a {register.width}-bit address")
                bits = machine.get(register.cell).cut(0, width)
                parts.append(bits if scale == 1 else bits.shifted(scale.bit_length() - 1))
        total = parts[0] if parts else Bits.number(0, width)
        for part in parts[1:]:
            total = integers.add(total, part)
        return integers.offset_by(total, operand.offset)

    def read(self, index: int, width: int) -> Bits:
        operand = self.operands[index]
        if isinstance(operand, RegisterOperand):
            return self.machine.get(operand.cell).cut(operand.start, width)
        if isinstance(operand, ImmediateOperand):
            if operand.symbol is None:
                return Bits.number(operand.number, width)
            return self._symbol(operand.symbol, operand.number, width)
        if operand.through_table and operand.symbol:
            if width != self.machine.architecture.pointer_width:
                raise Unliftable("no model for a part of an address")
            return self.machine.symbol(operand.symbol)
        copies = self.parsed.copies
        if copies == 1:
            return self.machine.load(self.address(operand), width, alignment=self._alignment_of(width))
        if width % (8 * copies):
            raise Unliftable("no model for this broadcast")
        return Bits.join([self.machine.load(self.address(operand), width // copies)] * copies)

    def _symbol(self, name: str, offset: int, width: int) -> Bits:
        """Code that is not position-independent is linked below 2 GB, so 32 bits hold an address."""
        address = integers.offset_by(self.machine.symbol(name), offset)
        is_zero_extended = width == 32 and self.is_register(0) and self.parsed.mnemonic in ("mov", "movl")
        if width != address.width and not is_zero_extended:
            raise Unliftable("no model for a part of an address")
        return address

    def _alignment_of(self, width: int) -> int:
        return self.alignment if width >= 128 else 1

    def sources(self, count: int, width: int) -> list[Bits]:
        if len(self.operands) < count:
            raise Unliftable("no model for these operands")
        return [self.read(index, width) for index in range(-count, 0)]

    def scalars(self, count: int, type_: Type) -> list[Term]:
        """The lowest lane of each source."""
        if len(self.operands) < count:
            raise Unliftable("no model for these operands")
        get = self.machine.get
        return [(get(operand.cell) if type(operand) is RegisterOperand else self.read(index, type_.width)).read(type_)
                for index, operand in enumerate(self.operands[-count:], -count)]

    def write_scalar(self, value: Term, kept: int = -2) -> None:
        """The other lanes are those of operand `kept`."""
        bits, machine = Bits.of(value), self.machine
        if self.parsed.mask is not None:
            self.write(bits, bits.width, rest=self.read(kept, 128))
        elif self.parsed.is_vex:
            machine.set(self.register(0).cell, machine.get(self.register(kept).cell).cleared_above(128).put(0, bits))
        else:
            machine.set(self.register(0).cell, machine.get(self.register(0).cell).put(0, bits))

    def selected_lanes(self, count: int) -> Iterator[int]:
        """Runs the caller's body once for each lane, predicated on its bit of the write mask."""
        assert self.parsed.mask is not None
        mask = self.machine.get(self.parsed.mask.cell)
        for lane in range(count):
            self.machine.predicate = mask.cut(lane, 1).read(BOOL)
            yield lane
        self.machine.predicate = None

    def write(self, bits: Bits, lane: int = 0, *, rest: Bits | None = None, unselected: Bits | None = None) -> None:
        """`lane` is the width that one bit of a write mask covers; `rest` supplies the bits above a scalar."""
        destination = self.operands[0]
        if self.parsed.mask is not None:
            if not lane:
                raise Unliftable("no model for a write mask here")
            if not isinstance(destination, RegisterOperand):
                self._store_selected(bits, lane)
                return
            bits = self._masked(bits, lane, unselected)
        if rest is not None:
            bits = rest.put(0, bits)
        if isinstance(destination, RegisterOperand):
            self.write_register(destination, bits)
        else:
            self.machine.store(self.address(destination), bits, alignment=self._alignment_of(bits.width))

    def _masked(self, bits: Bits, lane: int, unselected: Bits | None) -> Bits:
        assert self.parsed.mask is not None
        selected = self.machine.get(self.parsed.mask.cell).cut(0, bits.width // lane)
        if self.register(0).is_mask:
            return bits & selected
        old = Bits.number(0, bits.width) if self.parsed.zeroes else unselected or self.read(0, bits.width)
        return Bits.join(map(choose, selected.lanes(BOOL), bits.split(lane), old.split(lane)))

    def _store_selected(self, bits: Bits, lane: int) -> None:
        if self._alignment_of(bits.width) > 1 and self.machine.strict:
            raise Unliftable("no model for an aligned store under a write mask")
        address = self.address(self.operands[0])
        for index in self.selected_lanes(bits.width // lane):
            self.machine.store(integers.offset_by(address, index * lane // 8), bits.cut(index * lane, lane))

    def write_register(self, register: RegisterOperand, bits: Bits) -> None:
        """A VEX form, and a write of 32 bits or to a mask register, clear the bits above; others keep them."""
        machine, cell = self.machine, register.cell
        if register.is_vector:
            if self.parsed.is_vex:
                machine.set(cell, bits.resized(VECTOR_WIDTH))
            else:
                machine.set(cell, machine.get(cell).put(0, bits.resized(128)))
        elif register.width >= 32:
            machine.set(cell, bits.resized(64))
        else:
            machine.set(cell, machine.get(cell).put(register.start, bits.cut(0, register.width)))

    def apply(self, op: str, *args: Term, to: Type | None = None) -> Term:
        """A floating-point operation, rounded as the instruction says."""
        return Term(op, to or args[-1].type, args, rounding=self.parsed.rounding)
