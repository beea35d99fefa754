"""Without a prototype, tells results and arguments from what was merely left in their registers.

A compiler computes nothing in vain, so a value that nothing else reads must be meant for the caller or the callee.
"""

from collections.abc import Sequence
from typing import NamedTuple

from fmacontract.ir import instructions as ir
from fmacontract.ir.attributes import NO_EFFECTS
from fmacontract.ir.model import Constant, Function, Instruction, Value
from fmacontract.ir.types import VOID, ValueType


class Handover(NamedTuple):
    """A call or a return, still without operands, and what the registers for them hold."""

    instruction: Instruction
    floats: Sequence[Value]
    integer: Value | None = None


def settle(function: Function, handovers: Sequence[Handover]) -> None:
    meant = {value for handover in handovers for value in handover.floats if _is_otherwise_unread(value)}
    returns = [handover for handover in handovers if isinstance(handover.instruction, ir.Return)]
    float_types = [value.type for each in returns for value in each.floats if value in meant]
    integer_types = [each.integer.type for each in returns if each.integer and _may_be_a_result(each.integer)]
    if returns:
        function.return_type = (*float_types, *integer_types, VOID)[0]
    for instruction, floats, integer in handovers:
        if isinstance(instruction, ir.Call):
            _give(instruction, [value for value in floats if value in meant])
            instruction.argument_count = len(instruction.operands)
        elif function.return_type is not VOID:
            first = (floats[0] if floats else None) if float_types else integer
            _give(instruction, [_as_result(first, function.return_type, instruction)])
            if further := [value for value in floats[1:] if value in meant]:
                _put_before(instruction, ir.Opaque("further results", VOID, further, NO_EFFECTS))


def _is_otherwise_unread(value: Value) -> bool:
    sources = [value]
    for source in sources:
        if isinstance(source, ir.Phi):
            sources += [operand for operand in source.operands if operand not in sources]
    return any(isinstance(source, Instruction) and not isinstance(source, ir.Phi) and _reaches_only_phis(source)
               for source in sources)


def _reaches_only_phis(value: Value) -> bool:
    readers = list(value.users)
    for reader in readers:
        if not isinstance(reader, ir.Phi):
            return False
        readers += [user for user in reader.users if user not in readers]
    return True


def _may_be_a_result(integer: Value) -> bool:
    return isinstance(integer, Constant | Instruction) and not isinstance(integer, ir.Opaque)


def _as_result(value: Value | None, type_: ValueType, return_: Instruction) -> Value:
    if isinstance(value, Constant) and value.splat is not None:
        return Constant(type_, (value.splat & (1 << type_.element.width) - 1,))
    if value is not None and value.type is type_:
        return value
    unknown = _put_before(return_, ir.Opaque("unknown result", type_, (), NO_EFFECTS))
    unknown.spelling = f"%result.{return_.block.name}"
    return unknown


def _give(instruction: Instruction, operands: list[Value]) -> None:
    instruction.operands = operands
    instruction.enter(instruction.block)


def _put_before(return_: Instruction, instruction: Instruction) -> Instruction:
    instruction.start = instruction.end = return_.start
    instruction.enter(return_.block)
    return_.block.instructions.insert(-1, instruction)
    return instruction
