"""Loads and stores: global, flat, scalar and shared memory, and the stack."""

import re

from fmacontract.ir.bits import Bits
from fmacontract.machine.amdgpu.lifting.wave import LiftedLane, register_named
from fmacontract.machine.amdgpu.syntax import parse_integer
from fmacontract.machine.frame import integers
from fmacontract.machine.frame.pointers import Pointer, addends
from fmacontract.machine.gpu import threads
from fmacontract.machine.gpu.words import pair_cell
from fmacontract.machine.lifting import Unliftable

STACK_POINTER = "s32"
_POINTERS = pair_cell("s", 32)
ACCESS = re.compile(r"(global|flat|scratch|buffer|s|ds)_(load|store|read|write)"
                    r"(2(?:st64)?|_2addr(?:_stride64)?)?_(\w+)")
_SIZES = {"dword": 32, "dwordx2": 64, "dwordx3": 96, "dwordx4": 128, "dwordx8": 256, "dwordx16": 512, "b32": 32,
          "b64": 64, "b96": 96, "b128": 128, "b256": 256, "b512": 512, "ushort": 16, "sshort": 16, "short": 16,
          "u16": 16, "i16": 16, "b16": 16, "ubyte": 8, "sbyte": 8, "byte": 8, "u8": 8, "i8": 8, "b8": 8}
_SIGNED = ("sshort", "i16", "sbyte", "i8")
_CACHE_HINTS = re.compile(r"th:\w+|nv|nt|scope:\w+|offset[01]?:-?\w+")


class MemoryInstruction:
    def __init__(self, lane: LiftedLane, found: re.Match[str], operands: list[str]) -> None:
        self.lane, self.machine = lane, lane.machine
        self.segment, direction, self.pairing, variant = found.groups("")
        self.is_load, self.variant = direction in ("load", "read"), variant.split("_")
        last, *self.modifiers = operands[-1].split(" ")
        self.operands = [*operands[:-1], last]
        size, *others = [part for part in self.variant if part not in ("d16", "hi")]
        if size not in _SIZES or others:
            raise Unliftable("no model for this access")
        self.width, self.is_signed = _SIZES[size], size in _SIGNED
        if self.machine.strict and not all(map(_CACHE_HINTS.fullmatch, self.modifiers)):
            raise Unliftable("no model for these modifiers")

    def execute(self) -> None:
        if self.is_load:
            self._load()
        else:
            self._store()

    def _offset(self, name: str = "offset") -> int:
        given = (modifier.partition(":") for modifier in self.modifiers)
        return next((parse_integer(value) for key, _, value in given if key == name), 0)

    def _load(self) -> None:
        destination, *place = self.operands
        places = self._places(place)
        if self.segment != "s":
            self.lane.guard()
        bits = Bits.join(self.machine.load(address, self.width, space) for space, address in places)
        self.machine.predicate = None
        register = register_named(destination)
        filled = 16 if "d16" in self.variant else max(bits.width, 32)
        bits = integers.sign_extended(bits, filled) if self.is_signed else bits.resized(filled)
        self.lane.write(register, 16 if "hi" in self.variant else register.lowest_bit, bits)

    def _store(self) -> None:
        operands = list(self.operands)
        first = 0 if self.segment == "buffer" else 1
        count = 2 if self.pairing else 1
        sources = [register_named(operands.pop(first)) for _ in range(count)]
        places = self._places(operands)
        self.lane.guard()
        for source, (space, address) in zip(sources, places, strict=True):
            start = 16 if "hi" in self.variant else source.lowest_bit
            self.machine.store(address, self.lane.path.typed(self.lane.read(source).cut(start, self.width)), space)

    def _places(self, operands: list[str]) -> list[tuple[int, Bits]]:
        if self.segment == "ds":
            (base,) = operands
            return self._shared(self.lane.operand(base))
        if self.segment == "scratch" or (self.segment == "buffer" and operands[:2] == ["off", "s[0:3]"]):
            return [self._stack(operands)]
        address = integers.offset_by(self._address(operands), self._offset())
        pointers = [term.args[0].type for term in addends(integers.term_of(address)) if term.op == "ptrtoint"]
        return [(pointers[0].space if pointers and isinstance(pointers[0], Pointer) else 0, address)]

    def _address(self, operands: list[str]) -> Bits:
        lane = self.lane
        if self.segment == "buffer":
            if self.machine.strict:
                raise Unliftable("no model for an access through a buffer's descriptor")
            index, descriptor, scalar = operands  # The descriptor starts with the base.
            offset = lane.operand(scalar) if index == "off" else integers.add(lane.operand(index), lane.operand(scalar))
            return integers.add(lane.operand(descriptor, 64), offset.resized(64))
        if self.segment == "s":
            base, offset_operand = operands
            if self.machine.strict and lane.cpu.generation < 8:
                raise Unliftable("no model for scalar loads before gfx8")
            return integers.add(lane.operand(base, 64), lane.operand(offset_operand).resized(64))
        if operands[1:] in ([], ["off"]):
            return lane.operand(operands[0], 64)
        index, base = operands
        return integers.add(lane.operand(base, 64), lane.operand(index).resized(64))

    def _shared(self, base: Bits) -> list[tuple[int, Bits]]:
        if self.machine.strict:
            raise Unliftable("no model for shared memory")
        stride = self.width // 8 * (64 if "64" in self.pairing else 1)
        offsets = [stride * self._offset(f"offset{index}") for index in (0, 1)] if self.pairing else [self._offset()]
        space = threads.SHARED_SPACE
        return [(space, threads.window_address(self.machine, space, integers.offset_by(base, at))) for at in offsets]

    def _stack(self, operands: list[str]) -> tuple[int, Bits]:
        """A kernel's spills are at fixed offsets, and a function's are from the stack pointer."""
        machine, base = self.machine, operands[-1]
        is_unmoved = machine.get(_POINTERS).cut(0, 32).runs == machine.at_entry(_POINTERS).cut(0, 32).runs
        is_fixed = is_unmoved if base == STACK_POINTER else not machine.strict and base in ("off", "0", "s33")
        if operands[0] != "off" or not is_fixed:
            raise Unliftable("no model for a place on the stack that is not fixed")
        machine.stack.own(self._offset() + self.width // 8)  # The stack grows upwards.
        return 0, integers.offset_by(Bits.of(machine.stack.base), self._offset())
