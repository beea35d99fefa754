"""Stubs for x86-64's fused instructions. Each works in the destination register, so it needs no free one."""

import re
import struct
from collections.abc import Iterator
from itertools import takewhile
from typing import Any, NamedTuple

from iced_x86 import Code, Decoder, Encoder, FlowControl, Instruction, MemoryOperand, OpKind, Register, RoundingControl

from fmacontract.machine.objects.fused import FusedInstruction
from fmacontract.machine.objects.image import Routine
from fmacontract.machine.splitting.detour import Detour

_RED_ZONE = 128
_VECTOR_BYTES = {"XMM": 16, "YMM": 32, "ZMM": 64}
_WIDEST = _VECTOR_BYTES["ZMM"]
_FRAME = _RED_ZONE + 2 * _WIDEST
_MOST_BYTES_MOVED = 64
_NEAR_JUMP, _TRAP = b"\xe9", b"\xcc"
_PACKING = {"H": "e", "S": "f", "D": "d"}
_LANE_MOVES = {"H": "VMOVDQU16", "S": "VMOVUPS", "D": "VMOVUPD"}
# The signs of the addend in even and odd lanes.
_ALTERNATING = {"ADDSUB": (-1.0, 1.0), "SUBADD": (1.0, -1.0)}
# Multiplying by -1 negates exactly, and leaves a NaN's sign alone as the fused instruction does.
_NEGATING = (-1.0, -1.0)
_SIGN_VECTORS = [(packing, pair) for packing in _PACKING.values() for pair in (_NEGATING, *_ALTERNATING.values())]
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
_SAVED, _PRODUCT = (MemoryOperand(Register.RSP, displ=offset, displ_size=1) for offset in (0, _WIDEST))


def detour_of(fused: FusedInstruction) -> Detour | None:
    instruction = Decoder(64, fused.code, ip=fused.address).decode()
    # A rounding mode in the instruction excludes the memory operands that a stub needs.
    if instruction.code not in _FORMS or instruction.rounding_control != RoundingControl.NONE:
        return None
    return _X86Detour(instruction, fused.routine)


class _X86Detour(Detour):
    """Jumps cost more than the arithmetic, so a stub goes on with a copy of the instructions that follow."""

    reach = 1 << 31
    constants = b"".join(struct.pack(f"<2{packing}", *pair) * (_WIDEST // struct.calcsize(f"2{packing}"))
                         for packing, pair in _SIGN_VECTORS)

    def __init__(self, instruction: Instruction, routine: Routine) -> None:
        self._instruction, self._form, self._routine = instruction, _FORMS[instruction.code], routine
        self.start = instruction.ip

    def jump(self, to: int) -> bytes:
        return _jump(self.start, to).ljust(self._instruction.len, _TRAP)

    def jump_back(self, at: int) -> bytes:
        return _jump(at, self.start)

    def stub(self, at: int, constants_at: int, following: int | None) -> bytes:
        form = self._form
        signs = _SIGN_VECTORS.index((_PACKING[form.element], _ALTERNATING.get(form.operation, _NEGATING)))
        operand = MemoryOperand(Register.RIP, displ=constants_at + signs * _WIDEST, displ_size=8)
        code = b""
        for step in _Steps(self._instruction, form, operand).all():
            code += _encoded(step, at + len(code))
        resume = self._instruction.next_ip
        for instruction in self._movable(resume, resume + _MOST_BYTES_MOVED):
            if resume == following:
                break
            resume = instruction.next_ip
            if (head := self._loop_head(instruction)) is not None:
                # The whole loop stays in the stub: leave if it ends, or else run its head and start again.
                instruction.negate_condition_code()
                instruction.near_branch64 = resume
                for step in (instruction, *head):
                    code += self._moved(step, at + len(code))
                return code + _jump(at + len(code), at)
            code += self._moved(instruction, at + len(code))
        return code if resume == following else code + _jump(at + len(code), resume)

    def _movable(self, start: int, end: int) -> list[Instruction]:
        code = self._routine.section.read(start, min(end, self._routine.end) - start)
        return list(takewhile(_can_move, Decoder(64, code, ip=start)))

    def _loop_head(self, branch: Instruction) -> list[Instruction] | None:
        """From the target of a backward branch up to the fused instruction, if that is short and can be moved."""
        target = branch.near_branch_target
        is_near = max(self.start - _MOST_BYTES_MOVED, self._routine.address) <= target <= self.start
        if not (branch.is_jcc_short_or_near and is_near):
            return None
        head = self._movable(target, self.start)
        is_whole = sum(step.len for step in head) == self.start - target
        return head if is_whole and all(step.code not in _FORMS for step in head) else None

    def _moved(self, instruction: Instruction, at: int) -> bytes:
        if not (instruction.is_jcc_short_or_near or instruction.is_ip_rel_memory_operand):
            return self._routine.section.read(instruction.ip, instruction.len)
        instruction.as_near_branch()
        return _encoded(instruction, at)


def _can_move(instruction: Instruction) -> bool:
    """Not a call, since an exception could not unwind through the stub."""
    return not instruction.is_invalid and (instruction.flow_control == FlowControl.NEXT
                                           or instruction.is_jcc_short_or_near)


def _encoded(instruction: Instruction, at: int) -> bytes:
    encoder = Encoder(64)
    encoder.encode(instruction, at)
    return encoder.take_buffer()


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
