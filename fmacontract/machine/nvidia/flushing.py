"""Flushing is part of each NVIDIA instruction, and in the typed program it is a mode of the function."""

from fmacontract.ir.attributes import DENORMAL, DENORMAL_F32
from fmacontract.ir.model import Constant, Function, Instruction, Value
from fmacontract.ir.types import value_type
from fmacontract.machine.gpu.editing import APPROXIMATE, add_before, remove_unused, set_operands
from fmacontract.machine.lifting import Unliftable
from fmacontract.machine.nvidia.arithmetic import FTZ
from semantics.environment import FLUSH, IEEE, Rounding
from semantics.flags import Flags
from semantics.formats import BFLOAT, BOOL, FLOAT, HALF, Format
from semantics.operations import OPERATIONS

# Marks a canonicalize that only says that neg and abs give an unspecified NaN.
ANY_NAN: Flags = frozenset({"any nan"})
_TO_INTEGERS = ("fptosi_sat", "fptoui_sat", "sitofp", "uitofp")


def settle(function: Function, strict: bool) -> None:
    """Gives the function the mode in which its instructions work. An audit goes by the majority.

    A mode is left open only where no result depends on it, since the other side of a pair then supplies it.
    """
    _pass_signs_on(function)
    remove_unused(function, keeps_loads=strict)
    votes: dict[bool, dict[bool, list[Instruction]]] = {True: {}, False: {}}
    for instruction in function.instructions():
        for fmt in _flushable_formats(instruction):
            flushes = instruction.flags >= FTZ and (fmt == FLOAT or not _changes_format(instruction))
            votes[fmt == FLOAT].setdefault(flushes, []).append(instruction)
    for is_float, key in ((False, DENORMAL), (True, DENORMAL_F32)):
        sides = votes[is_float]
        if strict and len(sides) > 1:
            odd = min(sides.values(), key=len)[0]
            raise Unliftable(f"no model for code that flushes in some instructions and not in others ('{odd.text}')")
        if sides:
            flushes = max(sides, key=lambda side: len(sides[side]))
            function.attributes[key] = str(FLUSH if flushes else IEEE)
        elif any(each.flags >= ANY_NAN and (each.type.scalar == FLOAT) == is_float for each in function.instructions()):
            function.attributes[key] = str(IEEE)
    _remove_marks(function)


def _changes_format(instruction: Instruction) -> bool:
    return instruction.op in ("fpext", "fptrunc")


def _flushable_formats(instruction: Instruction) -> set[Format]:
    """Those in which flushing would change the result."""
    if not instruction.is_arithmetic or instruction.flags & (APPROXIMATE | ANY_NAN) or instruction.op in _TO_INTEGERS:
        return set()
    if not _computes(instruction) or instruction.detail in ("uno", "ord"):
        return set()
    formats = {value.type.scalar for value in (instruction, *instruction.operands)}
    if _changes_format(instruction) and HALF in formats and instruction.rounding not in (Rounding.UP, Rounding.DOWN):
        return {HALF}  # A subnormal float gives a zero, flushed or not.
    if instruction.op == "fpext" and BFLOAT in formats and _leaves_flushing_to_readers(instruction):
        return {BFLOAT}
    return {fmt for fmt in formats if isinstance(fmt, Format)}


def _leaves_flushing_to_readers(instruction: Instruction) -> bool:
    """A reader can flush what the instruction kept, but cannot bring back what it flushed."""
    return all(_computes(user) and user.flags & FTZ >= instruction.flags & FTZ for user in instruction.users)


def _computes(instruction: Instruction) -> bool:
    operation = OPERATIONS.get(instruction.op) if instruction.is_arithmetic else None
    return operation is not None and operation.flushes_operands


def _pass_signs_on(function: Function) -> None:
    """Arithmetic does not care which NaN it reads, nor whether an operand that it flushes was flushed before."""
    for instruction in function.instructions():
        if instruction.op != "canonicalize":
            continue
        inner = instruction.operands[0]
        is_sign = isinstance(inner, Instruction) and inner.op in ("fneg", "fabs")
        for user in dict.fromkeys(instruction.users) if is_sign else ():
            reads_as_number = _computes(user) or user.op in ("fneg", "fabs")
            if reads_as_number and (instruction.flags >= ANY_NAN or user.flags >= FTZ):
                set_operands(user, [inner if value is instruction else value for value in user.operands])


def _remove_marks(function: Function) -> None:
    modes = {function.attributes.get(key, str(IEEE)) for key in (DENORMAL, DENORMAL_F32)}
    for block in function.blocks:
        old, block.instructions = block.instructions, []
        for instruction in old:
            if instruction.flags >= ANY_NAN:
                _spell_any_nan(instruction, must_avoid_flushing=modes != {str(IEEE)})
            instruction.flags -= FTZ | ANY_NAN
            block.instructions.append(instruction)


def _spell_any_nan(instruction: Instruction, must_avoid_flushing: bool) -> None:
    """As a product with one, whose NaN may stay signalling: ptxas folds some signs into a selection."""
    value: Value = instruction.operands[0]
    assert isinstance(value.type.element, Format)
    factors = [value, Constant(value.type, (value.type.element.one_bits,))]
    if must_avoid_flushing:
        is_nan = add_before(instruction, Instruction("", "fcmp", value_type(BOOL), [value, value], detail="uno"))
        product = add_before(instruction, Instruction("", "fmul", value.type, factors))
        instruction.op = "select"
        set_operands(instruction, [is_nan, product, value])
    else:
        instruction.op = "fmul"
        set_operands(instruction, factors)
