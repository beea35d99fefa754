"""Stubs for x86-64's fused instructions. Each works in the destination register, so it needs no free one."""

import re
import struct
from collections.abc import Iterator
from typing import Any, NamedTuple

from iced_x86 import Code, Decoder, Encoder, Instruction, MemoryOperand, OpKind, Register, RoundingControl

from fmacontract.machine.objects.fused import FusedInstruction
from fmacontract.machine.splitting.detour import Detour

_RED_ZONE = 128
_VECTOR_BYTES = {"XMM": 16, "YMM": 32, "ZMM": 64}
_FRAME = _RED_ZONE + 2 * _VECTOR_BYTES["ZMM"]
_NEAR_JUMP, _TRAP = b"\xe9", b"\xcc"
_PACKING = {"H": "e", "S": "f", "D": "d"}
_LANE_MOVES = {"H": "VMOVDQU16", "S": "VMOVUPS", "D": "VMOVUPD"}
# The signs of the addend in even and odd lanes.
_ALTERNATING = {"ADDSUB": (-1.0, 1.0), "SUBADD": (1.0, -1.0)}
# For each operand order, the positions of the two factors and of the addend.
_ROLES = {"132": (0, 2, 1), "213": (0, 1, 2), "231": (1, 2, 0)}
_CODE_NAME = re.compile(r"(E?VEX)_VF(N?)M(ADD|SUB|ADDSUB|SUBADD)(132|213|231)([PS])([HSD])_(([XYZ]MM).*)")


class _Form(NamedTuple):
    """The parts of an instruction's name in iced-x86."""

    encoding: str
    negated: str
    operation: str
    order: str
    shape: str  # Packed or scalar.
    element: str
    operands: str
    register: str


_FORMS = {code: _Form(*match.groups()) for name, code in vars(Code).items() if (match := _CODE_NAME.fullmatch(name))}


class _Own:
    """Stands for the instruction's own memory operand."""


_Operand = Any  # A register, a MemoryOperand or _Own. iced-x86's type for registers exists only in its stubs.
_SAVED, _PRODUCT = (MemoryOperand(Register.RSP, displ=offset, displ_size=1) for offset in (0, _VECTOR_BYTES["ZMM"]))


def detour_of(fused: FusedInstruction) -> Detour | None:
    instruction = Decoder(64, fused.code, ip=fused.address).decode()
    # A rounding mode in the instruction excludes the memory operands that a stub needs.
    if instruction.code not in _FORMS or instruction.rounding_control != RoundingControl.NONE:
        return None
    return _X86Detour(instruction)


class _X86Detour(Detour):
    reach = 1 << 31

    def __init__(self, instruction: Instruction) -> None:
        self._instruction, self._form = instruction, _FORMS[instruction.code]
        self.start = instruction.ip

    def jump(self, to: int) -> bytes:
        return _jump(self.start, to).ljust(self._instruction.len, _TRAP)

    def stub(self, at: int) -> bytes:
        signs = self._signs()
        # The constant follows the code, whose length does not depend on where the constant is.
        length = len(self._code(at, at))
        return self._code(at, at + length) + signs

    def _signs(self) -> bytes:
        """Multiplying by -1 negates exactly, and leaves a NaN's sign alone as the fused instruction does."""
        form = self._form
        if not form.negated and form.operation not in _ALTERNATING:
            return b""
        pair = struct.pack(f"<2{_PACKING[form.element]}", *_ALTERNATING.get(form.operation, (-1.0, -1.0)))
        return pair * (_VECTOR_BYTES[form.register] // len(pair))

    def _code(self, at: int, signs_at: int) -> bytes:
        steps = _Steps(self._instruction, self._form, MemoryOperand(Register.RIP, displ=signs_at, displ_size=8))
        encoder = Encoder(64)
        for step in steps.all():
            at += encoder.encode(step, at)
        return encoder.take_buffer() + _jump(at, self._instruction.next_ip)


def _jump(source: int, target: int) -> bytes:
    return _NEAR_JUMP + struct.pack("<i", target - source - 5)


class _Steps:
    """The instructions of one stub. All but the stores carry the original's mask."""

    def __init__(self, original: Instruction, form: _Form, signs: MemoryOperand) -> None:
        self._original, self._form, self._signs = original, form, signs
        self._result = original.op0_register
        last: _Operand = _Own() if original.op2_kind == OpKind.MEMORY else original.op2_register
        operands = original.op0_register, original.op1_register, last
        self._left, self._right, self._addend = (operands[position] for position in _ROLES[form.order])
        self._needs_frame = self._addend == self._result or form.operation in _ALTERNATING

    def all(self) -> list[Instruction]:
        if not self._needs_frame:
            return [*self._multiply(), *self._add(self._addend)]
        addend = _SAVED if self._addend == self._result else self._addend
        return [_move_stack(-_FRAME), self._store(_SAVED), *self._multiply(), *self._add(addend), _move_stack(_FRAME)]

    def _multiply(self) -> Iterator[Instruction]:
        left, right, result = self._left, self._right, self._result
        if right == result:
            left, right = right, left
        if left != result and self._form.shape == "S":
            # A scalar multiply takes its upper lanes from the left factor, and they must stay the destination's.
            operands = "XMM_XMM_XMM" if self._form.encoding == "VEX" else "XMM_K1Z_XMM_XMM"
            code = self._named(f"VMOVS{self._form.element}_{operands}")
            yield self._masked(Instruction.create_reg_reg_reg(code, result, result, left))
            left = result
        yield self._arithmetic("MUL", left, right)
        if self._form.negated:
            yield self._arithmetic("MUL", result, self._signs)

    def _add(self, addend: _Operand) -> Iterator[Instruction]:
        form, result = self._form, self._result
        if form.operation not in _ALTERNATING:
            yield self._arithmetic(form.operation, result, addend)
            return
        yield self._store(_PRODUCT)
        load = self._named(f"{_LANE_MOVES[form.element]}_{form.register}{self._mask_name}_{self._memory_name}")
        yield self._masked(Instruction.create_reg_mem(load, result, self._signs))
        yield self._arithmetic("MUL", result, addend)
        yield self._arithmetic("ADD", result, _PRODUCT)

    def _arithmetic(self, operation: str, left: _Operand, right: _Operand) -> Instruction:
        form = self._form
        code = self._named(f"V{operation}{form.shape}{form.element}_{form.operands}")
        if isinstance(right, MemoryOperand):
            return self._masked(Instruction.create_reg_reg_mem(code, self._result, left, right))
        if not isinstance(right, _Own):
            return self._masked(Instruction.create_reg_reg_reg(code, self._result, left, right))
        step = self._original.copy()
        step.code, step.op1_register = code, left
        if self._needs_frame and step.memory_base in (Register.RSP, Register.ESP):
            width = 64 if step.memory_base == Register.RSP else 32
            step.memory_displacement = (step.memory_displacement + _FRAME) % (1 << width)
            step.memory_displ_size = width // 8
        return step

    def _store(self, slot: MemoryOperand) -> Instruction:
        code = self._named(f"VMOVUPS_{self._memory_name}{self._mask_name}_{self._form.register}")
        return Instruction.create_mem_reg(code, slot, self._result)

    def _masked(self, step: Instruction) -> Instruction:
        step.op_mask, step.zeroing_masking = self._original.op_mask, self._original.zeroing_masking
        return step

    def _named(self, name: str) -> Any:
        return getattr(Code, f"{self._form.encoding}_{name}")

    @property
    def _mask_name(self) -> str:
        return "_K1Z" if self._form.encoding == "EVEX" else ""

    @property
    def _memory_name(self) -> str:
        return f"{self._form.register}M{8 * _VECTOR_BYTES[self._form.register]}"


def _move_stack(distance: int) -> Instruction:
    """`lea` keeps the flags."""
    return Instruction.create_reg_mem(Code.LEA_R64_M, Register.RSP,
                                      MemoryOperand(Register.RSP, displ=distance, displ_size=1))
