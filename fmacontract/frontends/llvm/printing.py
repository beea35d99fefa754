"""Instructions and terms as LLVM text that every version from 14 on reads."""

from collections.abc import Sequence
from functools import cache
from typing import Any

from fmacontract.frontends.llvm.arithmetic import INTRINSICS, OTHER_FLAGS
from fmacontract.frontends.llvm.constants import spell_constant, spell_scalar
from fmacontract.frontends.llvm.syntax import CASTS
from fmacontract.frontends.llvm.types import mangled
from fmacontract.ir.model import Constant, Instruction, Value
from fmacontract.ir.names import spelled
from fmacontract.ir.types import ValueType, value_type
from semantics.flags import NO_FLAGS, Flags, spell
from semantics.operations import OPERATIONS, Detail
from semantics.signatures import Slot
from semantics.terms import Term, inputs_of, ordered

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
    slots.pop(Slot.BOOL, None)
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
    if op in ("select", "ret"):
        return opening + typed
    return f"{opening}{detail + ' ' if detail else ''}{operands[0][0].text} {', '.join([text for _, text in operands])}"


def print_instruction(instruction: Instruction) -> str:
    """The instruction as it now is in the graph, on one line and without metadata."""
    if not instruction.is_arithmetic:
        return " ".join(instruction.text.split()).partition(", !")[0]
    operands = [(operand.type, operand_text(operand, has_splat=True)) for operand in instruction.operands]
    text = operation_text(instruction.op, instruction.type, operands, instruction.flags, instruction.detail)
    return f"{instruction.spelling} = {text}" if instruction.spelling else text


def print_function(name: str, roots: Sequence[Term], attributes: str = "") -> str:
    """A function of the terms' inputs. Several roots, all of one type, are returned as a vector.

    Intrinsics are left undeclared, as LLVM 19 and later allow, so that such functions can be joined into a module.
    """
    inputs = inputs_of(roots)
    taken = set(inputs)
    texts: dict[Term, str] = {}
    lines: list[str] = []

    def emit(label: str, text: str) -> str:
        unique = label if label[:1].isalpha() else f"t{label or len(lines)}"
        while unique in taken:
            unique += f".{len(lines)}"
        taken.add(unique)
        lines.append(f"  {spelled('%', unique)} = {text}")
        return spelled("%", unique)

    for term in ordered(roots):
        if term.op == "input":
            texts[term] = _parameter(term.detail)
        elif term.op == "constant":
            texts[term] = spell_scalar(term.type, term.detail)
        else:
            operands = [(value_type(arg.type), texts[arg]) for arg in term.args]
            texts[term] = emit(term.label, operation_text(term.op, value_type(term.type), operands, term.flags,
                                                          term.detail))
    type_, result = value_type(roots[0].type), texts[roots[0]]
    if len(roots) > 1:
        type_, result = value_type(roots[0].type, len(roots)), "poison"
        for lane, root in enumerate(roots):
            result = emit("", f"insertelement {type_} {result}, {root.type} {texts[root]}, i32 {lane}")
    parameters = ", ".join(f"{scalar} {_parameter(input_name)}" for input_name, scalar in inputs.items())
    header = f"define {type_} {spelled('@', name)}({parameters}) {attributes}".rstrip()
    return "\n".join([header + " {", *lines, f"  ret {type_} {result}", "}", ""])


def _parameter(name: str) -> str:
    """Quotes keep a number from having to be the next in line."""
    return f'%"{name}"' if name.isdigit() else spelled("%", name)
