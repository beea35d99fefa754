"""One instruction's text to its typed form."""

import re
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

from fmacontract.frontends.llvm import arithmetic
from fmacontract.frontends.llvm.arithmetic import constant_integer, expect, expect_count, fits
from fmacontract.frontends.llvm.calls import read_call
from fmacontract.frontends.llvm.headers import Typed
from fmacontract.frontends.llvm.scope import Scope
from fmacontract.frontends.llvm.syntax import BINARY, CASTS, Malformed, excerpt, group_end, split_commas
from fmacontract.frontends.llvm.type_reader import TYPE_WORD
from fmacontract.frontends.llvm.value_attributes import merged
from fmacontract.ir.attributes import UNQUALIFIED
from fmacontract.ir.instructions import (
    Address,
    Alloca,
    Branch,
    Load,
    Phi,
    Rearrangement,
    Return,
    Store,
    Switch,
    Unreachable,
)
from fmacontract.ir.layout import Unsized
from fmacontract.ir.model import Block, Constant, Instruction, Value
from fmacontract.ir.types import VOID, ValueType, pointer_type, value_type, with_element
from semantics.flags import Flags
from semantics.formats import BOOL, Integer
from semantics.integers import as_signed
from semantics.operations import INTEGER_PREDICATES, OPERATIONS, PREDICATES
from semantics.spellings import INSTRUCTIONS

_TYPE_START = re.compile(rf"[<\[{{%]|{TYPE_WORD}")
_CAST = re.compile(r"(.*\S)\s*(?<![-\w.$%@])to\b\s*(.+)", re.DOTALL)
_PREDICATE = re.compile(r"([a-z]+)\b\s*(.*)", re.DOTALL)
_ACCESS = re.compile(r"(atomic\b)?\s*(volatile\b)?\s*(.*)", re.DOTALL)
_ORDERING = re.compile(r'(.*?)\s*((?:syncscope\s*\("[^"]*"\)\s*)?\b\w+)', re.DOTALL)
_OPTION = re.compile(r"(align|addrspace)\s*\(?\s*(\d{1,10})\s*\)?")
_LABEL = re.compile(r"label\s*(.*)", re.DOTALL)
_CASE = re.compile(r'(\S[^,]*),\s*label\s*(%(?:[-\w.$]+|"[^"]*"))')


class InstructionText(NamedTuple):
    """`parts` stand between the commas that follow the opcode and its flags. Metadata attachments are left out."""

    scope: Scope
    opcode: str
    flags: Flags
    parts: list[str]

    def typed(self, count: int) -> list[Typed]:
        expect_count(self.opcode, self.parts, count)
        return [self.scope.context.typed(part) for part in self.parts]

    def values(self, operands: list[Typed]) -> list[Value]:
        return [self.scope.operand(operand) for operand in operands]

    def computing(self, op: str, type_: ValueType, operands: list[Typed], detail: object = None) -> Instruction:
        return Instruction("", op, type_, self.values(operands), flags=self.flags, detail=detail)

    def rearranging(self, type_: ValueType, operands: list[Typed], detail: object = None) -> Instruction | None:
        if not self.scope.context.is_whole:
            return None
        return Rearrangement(self.opcode, type_, self.values(operands), self.flags, detail)


def read_instruction(scope: Scope, opcode: str, flags: Flags, body: str) -> Instruction | None:
    """`body` follows the opcode and its flags, and has no comments. None: the instruction is opaque."""
    reader = _ARITHMETIC_READERS.get(opcode) or (_other_reader(scope, opcode) if scope.context.is_whole else None)
    if reader is None:
        return None
    parts = split_commas(body)
    attachments = [part for part in parts if part.startswith("!")]
    parts = parts[:len(parts) - len(attachments)]
    if not parts and opcode != "unreachable":
        raise Malformed(f"'{opcode}' has no operands")
    try:
        instruction = reader(InstructionText(scope, opcode, flags, parts))
    except Unsized:
        return None
    if instruction is not None and attachments:
        _attach(instruction, scope, attachments)
    return instruction


def _other_reader(scope: Scope, opcode: str) -> Callable[[InstructionText], Instruction | None] | None:
    """A snippet may name blocks that were not pasted with it, so its edges stay opaque."""
    if scope.context.module.is_snippet and opcode in ("phi", "br", "switch"):
        return None
    return _OTHER_READERS.get(opcode)


def _attach(instruction: Instruction, scope: Scope, attachments: list[str]) -> None:
    stated, own = scope.context.metadata.qualifiers(attachments), instruction.qualifiers
    if own is UNQUALIFIED:
        instruction.qualifiers = stated
    elif stated is not UNQUALIFIED:
        instruction.qualifiers = replace(own, result=merged(own.result, stated.result), accuracy=stated.accuracy,
                                         annotations=stated.annotations)


def _of_one_type(statement: InstructionText, parts: list[str]) -> list[Typed]:
    """Operands written as `float %a, %b`."""
    if not _TYPE_START.match(parts[0]):
        raise Malformed(f"expected a flag or a type after '{statement.opcode}', found {excerpt(parts[0])}")
    expect_count(statement.opcode, parts, OPERATIONS[INSTRUCTIONS[statement.opcode]].arity)
    first = statement.scope.context.typed(parts[0])
    return [first, *(first._replace(text=part) for part in parts[1:])]


def _may_be_poison(statement: InstructionText, operands: list[Typed]) -> bool:
    """`opt` proves its rewrites on terms, whose integer operations are total, so it must not look into these."""
    if statement.flags & arithmetic.OTHER_FLAGS or statement.opcode in ("udiv", "sdiv", "urem", "srem"):
        return True
    if statement.opcode not in ("shl", "lshr", "ashr"):
        return False
    amount = constant_integer(operands[1])
    return amount is None or amount >= operands[0].type.element.width


def _operation(statement: InstructionText, result: ValueType, operands: list[Typed],
               detail: str | None = None) -> Instruction | None:
    op, types = INSTRUCTIONS[statement.opcode], [operand.type for operand in operands]
    if statement.opcode in CASTS and not fits(op, types, result):
        raise Malformed(f"'{statement.opcode}' cannot convert {types[0]} to {result}")
    expect(fits(op, types, result), statement.opcode, types)
    if not statement.scope.context.is_whole and _may_be_poison(statement, operands):
        return None
    return statement.computing(op, result, operands, detail)


def _arithmetic(statement: InstructionText) -> Instruction | None:
    operands = _of_one_type(statement, statement.parts)
    return _operation(statement, operands[0].type, operands) if operands[0].type.is_number else None


def _comparison(statement: InstructionText) -> Instruction | None:
    match = _PREDICATE.fullmatch(statement.parts[0])
    if not match or match[1] not in (PREDICATES if statement.opcode == "fcmp" else INTEGER_PREDICATES):
        raise Malformed(f"expected a predicate after '{statement.opcode}', found {excerpt(statement.parts[0])}")
    operands = _of_one_type(statement, [match[2], *statement.parts[1:]])
    if operands[0].type.is_number:
        return _operation(statement, with_element(operands[0].type, BOOL), operands, match[1])
    return statement.rearranging(value_type(BOOL), operands, match[1]) if operands[0].type.is_pointer else None


def _cast(statement: InstructionText) -> Instruction | None:
    expect_count(statement.opcode, statement.parts, 1)
    match, context = _CAST.fullmatch(statement.parts[0]), statement.scope.context
    if not match:
        raise Malformed(f"expected 'to' and a type after the operand of '{statement.opcode}'")
    operand, result = context.typed(match[1]), context.types.leading(match[2])[0]
    types = operand.type, result
    if statement.opcode in INSTRUCTIONS and operand.type.is_number and result.is_number:
        if statement.opcode != "bitcast":
            return _operation(statement, result, [operand])
        if arithmetic.is_lanewise_bitcast(*types):
            return statement.computing("bitcast", result, [operand])
    if all(type_.is_number or type_.is_pointer for type_ in types):
        return statement.rearranging(result, [operand])
    return None


def _select(statement: InstructionText) -> Instruction | None:
    operands = statement.typed(3)
    condition, first, second = types = [operand.type for operand in operands]
    if not first.is_number:
        return statement.rearranging(first, operands) if condition is value_type(BOOL) else None
    expect(first is second and condition in (value_type(BOOL), with_element(first, BOOL)), "select", types)
    return statement.computing("select", first, operands)


def _lane_access(statement: InstructionText) -> Instruction | None:
    operands = statement.typed(2 if statement.opcode == "extractelement" else 3)
    vector, *inserted, index_type = types = [operand.type for operand in operands]
    if not all(type_.is_number for type_ in types) or vector.scalable:
        return None
    element = value_type(vector.element)
    expect(vector.is_vector and not index_type.is_vector and not index_type.is_float
           and all(type_ is element for type_ in inserted), statement.opcode, types)
    result, index = vector if inserted else element, constant_integer(operands[-1])
    if index is None or index >= vector.lanes:
        return statement.rearranging(result, operands)
    return statement.computing(statement.opcode, result, operands[:-1], index)


def _shuffle(statement: InstructionText) -> Instruction | None:
    operands = statement.typed(3)
    if not all(operand.type.is_number and not operand.type.scalable for operand in operands):
        return None
    result, mask = arithmetic.shuffle_mask(operands)
    return statement.computing("shufflevector", result, operands[:2], mask)


def _return(statement: InstructionText) -> Instruction | None:
    (operand,) = statement.typed(1)
    if operand.type is VOID:
        return Return()
    is_wanted = operand.type.is_number or statement.scope.context.is_whole
    return Return(statement.scope.operand(operand)) if is_wanted else None


def _call(statement: InstructionText) -> Instruction | None:
    return read_call(statement.scope, statement.flags, ", ".join(statement.parts))


def _freeze(statement: InstructionText) -> Instruction | None:
    operands = statement.typed(1)
    return statement.rearranging(operands[0].type, operands)


def _member_access(statement: InstructionText) -> Instruction | None:
    count = 1 if statement.opcode == "extractvalue" else 2
    operands = [statement.scope.context.typed(part) for part in statement.parts[:count]]
    member = operands[0].type
    path: list[int] = []
    for index in statement.parts[count:]:
        if not member.is_aggregate:
            return None
        if not (index.isdecimal() and len(index) < 20 and int(index) < member.length):
            raise Malformed(f"{member} has no member {excerpt(index)}")
        member = member.member(int(index))
        path.append(int(index))
    if not path:
        raise Malformed(f"'{statement.opcode}' needs an index")
    return statement.rearranging(member if count == 1 else operands[0].type, operands, tuple(path))


def _phi(statement: InstructionText) -> Instruction:
    scope = statement.scope
    type_, first = scope.context.types.leading(statement.parts[0])
    phi = Phi(type_, statement.flags)
    for incoming in filter(None, [first, *statement.parts[1:]]):
        pair = split_commas(incoming[1:-1])
        if incoming[0] != "[" or len(pair) != 2:
            raise Malformed(f"expected [ value, block ] in a phi, found {excerpt(incoming)}")
        phi.operands.append(scope.value(type_, pair[0]))
        phi.predecessors.append(scope.block(pair[1]))
    return phi


def _address(statement: InstructionText) -> Instruction | None:
    context = statement.scope.context
    operands = [context.typed(part) for part in statement.parts[1:]]
    if not operands:
        raise Malformed("'getelementptr' needs a type and a pointer")
    base, *given = operands
    if not base.type.is_pointer or any(index.type.is_vector or not index.type.is_number for index in given):
        return None
    numbers = [constant_integer(index) for index in given]
    signed = [None if number is None else as_signed(number, index.type.element.width)
              for number, index in zip(numbers, given, strict=True)]
    steps = context.address_steps(context.types.leading(statement.parts[0])[0], signed)
    indices: list[Value] = []
    strides = []
    for index, number, (size, is_field) in zip(given, numbers, steps, strict=True):
        if number != 0:
            indices.append(Constant(value_type(Integer(64)), (size,)) if is_field else statement.scope.operand(index))
            strides.append(1 if is_field else size)
    return Address(statement.scope.operand(base), indices, strides, statement.flags)


def _options(parts: list[str]) -> dict[str, int]:
    return {match[1]: int(match[2]) for match in map(_OPTION.fullmatch, parts) if match}


def _alloca(statement: InstructionText) -> Instruction | None:
    context, parts = statement.scope.context, statement.parts
    if not _TYPE_START.match(parts[0]):  # inalloca and swifterror.
        return None
    layout, type_, options = context.module.layout, context.types.leading(parts[0])[0], _options(parts)
    has_count = len(parts) > 1 and _TYPE_START.match(parts[1])
    count = statement.scope.operand(context.typed(parts[1])) if has_count else None
    return Alloca(layout.size(type_), options.get("align") or layout.alignment(type_), count,
                  pointer_type(options.get("addrspace", 0)))


def _memory_access(statement: InstructionText) -> Instruction:
    scope, parts = statement.scope, statement.parts
    access = _ACCESS.fullmatch(parts[0])
    if access is None or len(parts) < 2:
        raise Malformed(f"'{statement.opcode}' needs an address")
    pointer, ordering = parts[1], None
    if access[1] and (ordered := _ORDERING.fullmatch(pointer)):
        pointer, ordering = ordered[1], " ".join(ordered[2].split())
    accessed, address = scope.context.typed(access[3]), scope.operand(scope.context.typed(pointer))
    alignment = _options(parts).get("align") or scope.context.module.layout.alignment(accessed.type)
    if statement.opcode == "load":
        return Load(accessed.type, address, alignment, bool(access[2]), ordering)
    return Store(scope.operand(accessed), address, alignment, bool(access[2]), ordering)


def _label(scope: Scope, text: str) -> Block:
    label = _LABEL.fullmatch(text)
    if label is None:
        raise Malformed(f"expected 'label' and a block's name, found {excerpt(text)}")
    return scope.block(label[1].strip())


def _branch(statement: InstructionText) -> Instruction:
    scope, parts = statement.scope, statement.parts
    if len(parts) == 1:
        return Branch([_label(scope, parts[0])])
    expect_count("br", parts, 3)
    return Branch([_label(scope, part) for part in parts[1:]], scope.operand(scope.context.typed(parts[0])))


def _switch(statement: InstructionText) -> Instruction | None:
    scope, parts = statement.scope, statement.parts
    expect_count("switch", parts, 2)
    default, bracket, table = parts[1].partition("[")
    if not bracket or '"' in default:
        return None
    cases = _CASE.findall(table[:group_end("[" + table, 0) - 2])
    numbers = [constant_integer(scope.context.typed(value.strip())) for value, _ in cases]
    known = [number for number in numbers if number is not None]
    if len(known) < len(numbers):
        return None
    targets = [_label(scope, default), *(scope.block(name) for _, name in cases)]
    return Switch(scope.operand(scope.context.typed(parts[0])), known, targets)


_ARITHMETIC_READERS: dict[str, Callable[[InstructionText], Instruction | None]] = {
    **dict.fromkeys((*BINARY, "fneg"), _arithmetic), **dict.fromkeys(CASTS, _cast), "fcmp": _comparison,
    "icmp": _comparison, "select": _select, "extractelement": _lane_access, "insertelement": _lane_access,
    "shufflevector": _shuffle, "ret": _return, "call": _call,
}
_OTHER_READERS: dict[str, Callable[[InstructionText], Instruction | None]] = {
    "freeze": _freeze, "extractvalue": _member_access, "insertvalue": _member_access, "phi": _phi,
    "getelementptr": _address, "alloca": _alloca, "load": _memory_access, "store": _memory_access, "br": _branch,
    "switch": _switch, "unreachable": lambda _: Unreachable(),
}
