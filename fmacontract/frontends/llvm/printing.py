"""Instructions as LLVM text that every version from 14 on reads."""

from collections.abc import Sequence
from functools import cache
from typing import Any

from fmacontract.frontends.llvm.arithmetic import INTRINSICS, OTHER_FLAGS
from fmacontract.frontends.llvm.constants import spell_constant
from fmacontract.frontends.llvm.syntax import CASTS
from fmacontract.frontends.llvm.types import mangled
from fmacontract.ir.model import Constant, Value
from fmacontract.ir.types import ValueType
from semantics.flags import NO_FLAGS, Flags, spell
from semantics.operations import OPERATIONS, Detail
from semantics.signatures import TypeSlot

_FLAGGED_OPCODES = {"fadd", "fsub", "fmul", "fdiv", "frem", "fneg", "fcmp", "fpext", "fptrunc", "select"}
_IMMEDIATE_TYPES = {Detail.CLASS_MASK: "i32", Detail.POISON_SWITCH: "i1"}


@cache
def _spaced(flags: Flags) -> str:
    return spell(flags) + " " if spell(flags) else ""


def _integer_flags(flags: Flags) -> str:
    return "".join(f"{flag} " for flag in sorted(flags & OTHER_FLAGS))


@cache
def intrinsic_name(op: str, type_: ValueType, operands: tuple[ValueType, ...]) -> str:
    """Each type that the signature leaves open is a suffix, the result's first."""
    signature = OPERATIONS[op].signature
    slots = dict(zip((signature.result, *signature.operands), (type_, *operands), strict=True))
    slots.pop(TypeSlot.BOOL, None)
    return ".".join([INTRINSICS[op], *map(mangled, slots.values())])


@cache
def declaration(op: str, type_: ValueType, operands: tuple[ValueType, ...]) -> str:
    parameters = [operand.text for operand in operands]
    if immediate := _IMMEDIATE_TYPES.get(OPERATIONS[op].detail):
        parameters.append(immediate)
    return f"declare {type_} @{intrinsic_name(op, type_, operands)}({', '.join(parameters)})"


def operand_text(value: Value, has_splat: bool = False) -> str:
    return spell_constant(value, has_splat) if isinstance(value, Constant) else value.spelling


def operation_text(op: str, type_: ValueType, operands: Sequence[tuple[ValueType, str]], flags: Flags = NO_FLAGS,
                   detail: Any = None, return_attributes: str = "") -> str:
    """What follows `%name = `."""
    flagged = _spaced(flags)
    typed = ", ".join([f"{given.text} {text}" for given, text in operands])
    if op in INTRINSICS:
        if immediate := _IMMEDIATE_TYPES.get(OPERATIONS[op].detail):
            typed += f", {immediate} {detail or 0}"
        name = intrinsic_name(op, type_, tuple([given for given, _ in operands]))
        return f"call {flagged if type_.is_float else ''}{return_attributes}{type_.text} @{name}({typed})"
    takes_flags = op in _FLAGGED_OPCODES and operands[-1][0].is_float
    opening = f"{op} {flagged if takes_flags else _integer_flags(flags)}"
    if op in CASTS:
        return f"{opening}{typed} to {type_.text}"
    if op in ("extractelement", "insertelement"):
        return f"{opening}{typed}, i32 {detail}"
    if op == "shufflevector":
        return f"{opening}{typed}, <{len(detail)} x i32> <{', '.join(f'i32 {lane}' for lane in detail)}>"
    if op == "select":
        return opening + typed
    return f"{opening}{detail + ' ' if detail else ''}{operands[0][0].text} {', '.join([text for _, text in operands])}"
