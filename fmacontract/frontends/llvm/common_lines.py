"""Quick readers for the lines that make up most of a large numerical module.

Each gives what `statements` would, or None where anything is unusual, such as an operand that is not yet defined.
"""

import re

from fmacontract.frontends.llvm.arithmetic import FLAGS, parse_flags
from fmacontract.frontends.llvm.scope import Scope
from fmacontract.frontends.llvm.syntax import WORD
from fmacontract.frontends.llvm.types import parse_type
from fmacontract.ir.instructions import Load, Return, Store
from fmacontract.ir.model import Instruction, Value
from fmacontract.ir.types import VOID

_FLOATS = ("float", "double", "half")
_FLOAT = "|".join(_FLOATS)
_SCALAR = rf"{_FLOAT}|ptr|i32|i64"
_ATTACHMENTS = r"(?>,\ !(?!fpmath)[a-z.]++\ !\d++)*+"
_LINE_END = r"(?=\r?\n\s*+[^\s,;])"
_SUM_OR_PRODUCT = re.compile(rf"""\s*+((%{WORD})\ =\ (f(?:add|sub|mul))({FLAGS})\ ({_FLOAT})\ (%{WORD}),\ (%{WORD})
    {_ATTACHMENTS}){_LINE_END}""", re.VERBOSE | re.ASCII)
_ACCESS = re.compile(rf"""\s*+((?: (%{WORD})\ =\ load\ ({_SCALAR}) | store\ (volatile\ )?({_SCALAR})\ (%{WORD}) )
    ,\ (ptr(?>\ addrspace\(\d{{1,6}}\))?+)\ (%{WORD})(?>,\ align\ (\d{{1,10}}))?+
    ({_ATTACHMENTS})){_LINE_END}""", re.VERBOSE | re.ASCII)
_RETURN = re.compile(rf"\s*+(ret (?:void|({_FLOAT}) (%{WORD}))(?>, !dbg !\d++)?+){_LINE_END}", re.ASCII)


def common_instruction(text: str, position: int, scope: Scope) -> Instruction | None:
    """With its span and its spelling, but not yet defined, nor in a block."""
    if match := _SUM_OR_PRODUCT.match(text, position):
        _, name, op, flags, type_text, left, right = match.groups()
        first, second, type_ = scope.names.get(left), scope.names.get(right), parse_type(type_text)
        if isinstance(first, Value) and isinstance(second, Value) and first.type is second.type is type_:
            return Instruction(name, op, type_, [first, second], None, match.start(1), match.end(1), parse_flags(flags))
        return None
    if match := _ACCESS.match(text, position):
        instruction = _access(match, scope) if scope.context.is_whole else _untyped_access(match, scope)
    elif match := _RETURN.match(text, position):
        instruction = _return(match, scope)
    else:
        return None
    if instruction:
        instruction.start, instruction.end = match.span(1)
    return instruction


def _defined(scope: Scope, type_text: str, spelling: str) -> Value | None:
    value = scope.names.get(spelling)
    return value if isinstance(value, Value) and value.type is scope.context.typed(type_text).type else None


def _access(match: re.Match[str], scope: Scope) -> Instruction | None:
    _, name, loaded_type, volatile, stored_type, stored, pointer_type, pointer, stated, attachments = match.groups()
    context, address = scope.context, _defined(scope, pointer_type, pointer)
    if address is None:
        return None
    type_ = context.typed(loaded_type or stored_type).type
    alignment = int(stated or 0) or context.module.layout.alignment(type_)
    instruction: Instruction
    if name:
        instruction = Load(type_, address, alignment)
        instruction.spelling = name
    elif value := _defined(scope, stored_type, stored):
        instruction = Store(value, address, alignment, bool(volatile))
    else:
        return None
    if attachments:
        instruction.qualifiers = context.metadata.qualifiers(attachments.split(", ")[1:])
    return instruction


def _untyped_access(match: re.Match[str], scope: Scope) -> Instruction | None:
    """Where only arithmetic is wanted."""
    name, loaded_type, stored, pointer = match.group(2, 3, 6, 8)
    address, value = scope.names.get(pointer), scope.names.get(stored)
    if isinstance(address, Value) and isinstance(value, Value):
        return Instruction("", "store", VOID, [value, address], is_arithmetic=False)
    if isinstance(address, Value) and loaded_type in _FLOATS:
        return Instruction(name, "load", parse_type(loaded_type), [address], is_arithmetic=False)
    return None


def _return(match: re.Match[str], scope: Scope) -> Instruction | None:
    if not match[2]:
        return Return()
    value = _defined(scope, match[2], match[3])
    return Return(value) if value else None
