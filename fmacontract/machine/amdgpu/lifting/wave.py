"""One lane of a wave, with its registers in the machine that all lifters share. The other lanes are off."""

from collections.abc import Iterator
from contextlib import contextmanager

from fmacontract.ir.bits import Bits
from fmacontract.machine.amdgpu.cpus import Cpu
from fmacontract.machine.amdgpu.datapath import HardwareMode, is_set
from fmacontract.machine.amdgpu.lane import Lane
from fmacontract.machine.amdgpu.registers import GcnRegister, lane_mask, parse_register
from fmacontract.machine.amdgpu.syntax import parse_integer
from fmacontract.machine.frame.state import Machine
from fmacontract.machine.gpu.words import Words, pair_cell
from fmacontract.machine.lifting import Unliftable
from semantics.formats import BOOL

ON = Bits.number(1, 1)
_MAX_WORDS = 32
_EXEC_CELL = pair_cell("exec", 0)


class LiftedLane(Lane):
    """A write to a vector register happens only while the lane is on."""

    def __init__(self, machine: Machine, cpu: Cpu, mode: HardwareMode) -> None:
        super().__init__(cpu, mode)
        self.machine, self.registers = machine, Words(machine)
        self.path.approximates = not machine.strict

    def read(self, register: GcnRegister) -> Bits:
        if register.file == "null":
            return Bits.number(0, 64)
        if register.file in ("src_vccz", "src_execz"):
            return (~self.any_lane(register.file[4:-1])).resized(32)
        if register.words > _MAX_WORDS:
            raise Unliftable("no model for these operands")
        with self._masked(register):
            return self.registers.get(register.file, register.first, register.words)

    @contextmanager
    def _masked(self, register: GcnRegister) -> Iterator[None]:
        outer = self.machine.predicate
        self.machine.predicate = None
        if register.is_vector:
            self.guard()
        try:
            yield
        finally:
            self.machine.predicate = outer

    def any_lane(self, mask: str) -> Bits:
        """For a proof, from the whole mask. An audit takes the other lanes' bits to be clear."""
        bits = self.read(lane_mask(mask, self.cpu))
        return is_set(bits) if self.machine.strict and mask != "exec" else bits.cut(0, 1)

    def write(self, register: GcnRegister, start: int, bits: Bits) -> None:
        if register.file == "null":
            return
        if bits.width < 32:
            bits = self.read(register).put(start, bits)
        if register.file == "exec":
            bits = self._own_lane(register, bits)
        with self._masked(register):
            self.registers.set(register.file, register.first, bits)

    def _own_lane(self, register: GcnRegister, bits: Bits) -> Bits:
        """Whatever other lanes do is not followed."""
        return Bits.number(0, bits.width) if register.first else bits.cut(0, 1).resized(bits.width)

    def activity(self) -> Bits:
        return self.machine.get(_EXEC_CELL).cut(0, 1)

    def switch_on(self) -> None:
        self.registers.set("exec", 0, ON.resized(64))

    def spoil(self, word: GcnRegister) -> None:
        self.write(word, 0, self.machine.opaque(1).resized(32))

    def guard(self) -> None:
        """Has the machine act only while the lane is on, until its predicate is cleared."""
        active = self.activity()
        self.machine.predicate = None if active.value else active.read(BOOL)

    def operand(self, text: str, width: int = 32) -> Bits:
        """A plain register or an integer."""
        if named := parse_register(text):
            return self.read(named).cut(named.lowest_bit, width)
        return Bits.number(parse_integer(text), width)

    def give(self, text: str, bits: Bits) -> None:
        destination = register_named(text)
        if destination.file != "null" and bits.width > 32 * destination.words:
            raise Unliftable("no model for these operands")
        self.write(destination, destination.lowest_bit, bits)


def register_named(text: str) -> GcnRegister:
    found = parse_register(text)
    if found is None or found.words > _MAX_WORDS:
        raise Unliftable("no model for these operands")
    return found
