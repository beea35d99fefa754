"""Calls: to intrinsics that are operations of the table, to their constrained forms, and to anything else."""

import re
from dataclasses import replace
from typing import NamedTuple

from fmacontract.frontends.llvm.arithmetic import expect, expect_count, fits, without_immediate
from fmacontract.frontends.llvm.attributes import read_attributes
from fmacontract.frontends.llvm.effects import call_effects, other_promises, with_hidden_accesses
from fmacontract.frontends.llvm.headers import Returned, Typed, read_returned
from fmacontract.frontends.llvm.scope import Scope
from fmacontract.frontends.llvm.symbols import UNDECLARED, Header
from fmacontract.frontends.llvm.syntax import NAME, STRING, Malformed, group_end, split_commas
from fmacontract.frontends.llvm.types import NUMBER_TYPE, parse_type
from fmacontract.frontends.llvm.value_attributes import merged
from fmacontract.ir.attributes import NO_ATTRIBUTES, UNQUALIFIED, Qualifiers
from fmacontract.ir.instructions import Call, Constrained, Exceptions
from fmacontract.ir.model import Instruction, Value
from fmacontract.ir.names import plain_name, unescaped
from fmacontract.ir.types import OTHER, VOID, ValueType
from semantics import spellings
from semantics.flags import Flags
from semantics.operations import OPERATIONS, PREDICATES

_CALLEE = re.compile(rf"(@{NAME})\s*\(|%{NAME}\(|\basm\s|{STRING}", re.ASCII)
_NAMED = re.compile(rf"([@%]{NAME})\s*\(", re.ASCII)
_RETURNS = re.compile(rf"(?<![\w.%])({NUMBER_TYPE})\s*(?:\([^()]*\)\s*)?$")
_RETURNS_VOID = re.compile(r'[^@%"{]*?\bvoid\b(?!\s*\([^@]*?\)\s*\*[^@]*@)')
_BEFORE_BUNDLES = re.compile(rf'(?>[^\["]++|{STRING})*+')
_BUNDLE = re.compile(rf"({STRING})\s*\((.*)\)", re.DOTALL)
_POINTER_SUFFIXES = re.compile(r"(?:\.(?:p\d+\w*|(?:(?:nx)?v\d+)?(?:b?f|i|p|ppcf)\d+))+$")


class _CallText(NamedTuple):
    returned: Returned
    callee: str  # With its sigil.
    arguments: list[Typed]
    attributes: str
    bundles: list[str]
    is_variadic: bool


def describe_call(body: str) -> tuple[str | None, ValueType]:
    """A call's callee, where it is named, and its type if that is a number or void, without reading the rest."""
    callee = _CALLEE.search(body)
    name = plain_name(callee[1]) if callee and callee[1] else None
    if _RETURNS_VOID.match(body):
        return name, VOID
    returns = callee and _RETURNS.search(body, 0, callee.start())
    return name, parse_type(returns[1]) if returns else OTHER


def read_call(scope: Scope, flags: Flags, body: str) -> Instruction | None:
    """None where the call stays opaque. `body` has no metadata attachments."""
    if not scope.context.is_whole and not spellings.by_intrinsic(describe_call(body)[0] or ""):
        return None
    text = _split(scope, body)
    if text is None:
        return None
    name = plain_name(text.callee) if text.callee[0] == "@" else ""
    header = scope.context.symbols.header(name) if name else UNDECLARED
    instruction = None
    # An operand bundle may change what an intrinsic means.
    if text.returned.type.is_number and not text.bundles:
        instruction = _operation(scope, name, flags, text) or _constrained(scope, name, flags, text)
    if instruction is None and scope.context.is_whole:
        instruction = _call(scope, name, flags, text, header)
    if instruction is not None:
        instruction.qualifiers = _qualifiers(instruction.qualifiers, text, header)
    return instruction


def _split(scope: Scope, body: str) -> _CallText | None:
    returned = read_returned(body, scope.context.types)
    callee = _NAMED.match(returned.rest)
    if callee is None:  # Inline assembly, or a constant expression.
        return None
    end = group_end(returned.rest, callee.end() - 1)
    parts = split_commas(returned.rest[callee.end():end - 1])
    if "..." in parts:
        return None
    attributes = _BEFORE_BUNDLES.match(returned.rest, end)
    assert attributes is not None
    bundles = split_commas(returned.rest[attributes.end():].strip()[1:-1])
    return _CallText(returned, callee[1], [scope.context.typed(part) for part in parts], attributes[0], bundles,
                     is_variadic="..." in body.removesuffix(returned.rest))


def _operation(scope: Scope, name: str, flags: Flags, text: _CallText) -> Instruction | None:
    op, result = spellings.by_intrinsic(name), text.returned.type
    if op is None or not all(argument.type.is_number for argument in text.arguments):
        return None
    arguments, immediate = without_immediate(op, text.arguments)
    types = [argument.type for argument in arguments]
    expect_count(spellings.without_types(name), arguments, OPERATIONS[op].arity)
    expect(fits(op, types, result), spellings.without_types(name), [result, *types])
    return Instruction("", op, result, [scope.operand(argument) for argument in arguments], flags=flags,
                       detail=immediate)


def _constrained(scope: Scope, name: str, flags: Flags, text: _CallText) -> Instruction | None:
    op, result = spellings.by_constrained(name), text.returned.type
    arguments = [argument for argument in text.arguments if argument.type.is_number]
    words = [argument.text.strip('!"') for argument in text.arguments[len(arguments):]]
    if op is None or not words or not fits(op, [argument.type for argument in arguments], result):
        return None
    *settings, exceptions = words
    predicate = settings.pop() if op == "fcmp" and settings and settings[-1] in PREDICATES else None
    is_known = (exceptions.removeprefix("fpexcept.") in tuple(Exceptions) and (predicate or op != "fcmp")
                and all(setting in spellings.ROUNDING_METADATA for setting in settings))
    if not is_known:
        return None
    instruction = Constrained(op, result, [scope.operand(argument) for argument in arguments],
                              Exceptions(exceptions.removeprefix("fpexcept.")), flags, predicate)
    instruction.is_signalling = ".fcmps" in name
    if settings:
        instruction.qualifiers = Qualifiers(rounding=spellings.ROUNDING_METADATA[settings[0]])
    return instruction


def _call(scope: Scope, name: str, flags: Flags, text: _CallText, header: Header) -> Call:
    own = read_attributes(text.attributes, scope.context.groups)
    intrinsic = _POINTER_SUFFIXES.sub("", name) if name.startswith("llvm.") else None
    call = Call(text.returned.type, name or scope.value(OTHER, text.callee),
                [_argument(scope, argument) for argument in text.arguments],
                call_effects(own, header.attributes, intrinsic), flags)
    call.intrinsic, call.convention, call.is_variadic = intrinsic, text.returned.convention, text.is_variadic
    call.is_builtin = bool(name) and _is_builtin(scope, name, own, header)
    if not intrinsic:
        call.promises = other_promises({**header.attributes, **own})
    for bundle in text.bundles:
        parts = _BUNDLE.fullmatch(bundle)
        if parts is None:
            raise Malformed('expected an operand bundle, such as "tag"(i32 1)')
        operands = [_argument(scope, scope.context.typed(part)) for part in split_commas(parts[2])]
        first = call.bundles[-1][1].stop if call.bundles else call.argument_count
        call.operands[first:first] = operands
        call.bundles += ((unescaped(parts[1][1:-1]), range(first, first + len(operands))),)
    copies_argument = any(attributes.by_value for attributes in (
        *header.parameters, *(argument.attributes for argument in text.arguments)))
    tags = [] if intrinsic or "memory" in own else [tag for tag, _ in call.bundles]
    call.effects = with_hidden_accesses(call.effects, copies_argument, tags)
    return call


def _argument(scope: Scope, argument: Typed) -> Value:
    if argument.type.text == "metadata":
        return scope.context.constant(argument.type, scope.context.metadata.digest(argument.text))
    return scope.operand(argument)


def _is_builtin(scope: Scope, name: str, own: dict[str, str], header: Header) -> bool:
    """LLVM's rule, but a function that the module defines is its own. Under strictfp, it may round in any mode."""
    caller = scope.function.attributes
    if "strictfp" in own:
        return False
    if name not in scope.context.module.declarations and name in scope.context.symbols:
        return False
    if "builtin" in own:
        return True
    is_forbidden = "nobuiltin" in own or "nobuiltin" in header.attributes
    return not is_forbidden and "no-builtins" not in caller and f"no-builtin-{name}" not in caller


def _qualifiers(known: Qualifiers, text: _CallText, header: Header) -> Qualifiers:
    result = merged(text.returned.attributes, header.result)
    declared = header.parameters + (NO_ATTRIBUTES,) * (len(text.arguments) - len(header.parameters))
    operands = tuple(merged(argument.attributes, theirs)
                     for argument, theirs in zip(text.arguments, declared, strict=False))
    if all(attributes == NO_ATTRIBUTES for attributes in operands):
        operands = ()
    if known is UNQUALIFIED and result == NO_ATTRIBUTES and not operands:
        return UNQUALIFIED
    return replace(known, result=result, operands=operands)
