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
    # A packed instruction may compute spare lanes, so it takes more to believe in anything but a first result.
    meant = {value for handover in handovers for value in handover.floats if all(_unread_sources(value))}
    returns = [handover for handover in handovers if isinstance(handover.instruction, ir.Return)]
    float_types = [each.floats[0].type for each in returns if _gives_floats(each.floats, meant)]
    integer_types = [each.integer.type for each in returns if each.integer and _may_be_a_result(each.integer)]
    if returns:
        function.return_type = (*float_types, *integer_types, VOID)[0]
    for instruction, floats, integer in handovers:
        if isinstance(instruction, ir.Call):
            _give(instruction, [value for value in floats if value in meant])
            instruction.argument_count = len(instruction.operands)
        elif function.return_type is not VOID:
            first = floats[0] if float_types else integer
            _give(instruction, [_as_result(first, function.return_type, instruction)])
            if further := [value for value in floats[1:] if value in meant]:
                _put_before(instruction, ir.Opaque("further results", VOID, further, NO_EFFECTS))
    _drop_unread_phis(function)


def _gives_floats(floats: Sequence[Value], meant: set[Value]) -> bool:
    return bool(floats) and (any(_unread_sources(floats[0])) or not meant.isdisjoint(floats[1:2]))


def _drop_unread_phis(function: Function) -> None:
    phis = [phi for block in function.blocks for phi in block.instructions if isinstance(phi, ir.Phi)]
    read = [phi for phi in phis if not all(isinstance(user, ir.Phi) for user in phi.users)]
    unread = set(phis).difference(read)
    for phi in read:
        sources = unread.intersection(phi.operands)
        unread -= sources
        read += sources
    for block in {phi.block for phi in unread}:
        block.instructions = [instruction for instruction in block.instructions if instruction not in unread]
    for operand in {operand for phi in unread for operand in phi.operands}:
        operand.users = [user for user in operand.users if user not in unread]


def _unread_sources(value: Value) -> list[bool]:
    """For each instruction that the value may come from, whether nothing else reads it."""
    sources = [value]
    for source in sources:
        if isinstance(source, ir.Phi):
            sources += [operand for operand in source.operands if operand not in sources]
    made = [source for source in sources if isinstance(source, Instruction) and not isinstance(source, ir.Phi)]
    return [not isinstance(source, ir.Opaque) and _reaches_only_phis(source) for source in made] or [False]


def _reaches_only_phis(value: Value) -> bool:
    """A test for NaN, such as follows each of C's complex products, is not what a value is computed for."""
    readers = [user for user in value.users if user.op != "fcmp" or user.detail not in ("ord", "uno")]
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
