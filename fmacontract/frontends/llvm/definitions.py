"""A function's definition: its header, and then its body."""

import re

from fmacontract.frontends.llvm.bodies import BodyReader
from fmacontract.frontends.llvm.context import ModuleContext
from fmacontract.frontends.llvm.headers import PRIVATE, REPLACEABLE
from fmacontract.frontends.llvm.syntax import Malformed
from fmacontract.ir.model import Function, Parameter, Span
from fmacontract.ir.types import OTHER, ValueType
from semantics.operations import OPERATIONS

_GROUP = re.compile(r"#\d+")


def read_definition(function: Function, parameters: Span, context: ModuleContext) -> None:
    """`parameters` stands between the parentheses."""
    text = function.module.text
    returned = context.returned(function.prefix)
    function.return_type = _wanted(returned.type, context)
    function.convention, function.result_attributes = returned.convention, returned.attributes
    function.attributes, function.effects = context.function_attributes(function.suffix)
    function.is_private = bool(PRIVATE.match(function.prefix))
    function.is_replaceable = bool(REPLACEABLE.search(function.prefix))
    body = BodyReader(function, context)
    _read_parameters(body, parameters)
    end = body.read(function.body)
    if text[end:end + 1] != "}":
        raise Malformed(f"expected '}}' to close the body of @{function.name}", end)
    if body.block or not function.blocks:
        raise Malformed(f"@{function.name} ends without a terminator such as 'ret'", end)
    _check_groups(function)
    body.link()


def _wanted(type_: ValueType, context: ModuleContext) -> ValueType:
    return type_ if context.is_whole or type_.is_number else OTHER


def _read_parameters(body: BodyReader, span: Span) -> None:
    function, context = body.function, body.scope.context
    found, function.variadic = context.parameters(function.module.text[slice(*span)])
    for spelling, declared, typed in found:
        parameter = Parameter("", _wanted(typed.type, context), declared, typed.attributes)
        body.scope.define(spelling, parameter)
        function.parameters.append(parameter)


def _check_groups(function: Function) -> None:
    """LLVM lets an undefined group pass, and the function silently loses its denormal mode and CPU."""
    for group in filter(_GROUP.fullmatch, function.attributes):
        problem = f"attribute group {group} of @{function.name} is not defined"
        rows = (OPERATIONS.get(step.op) for step in function.instructions() if step.is_arithmetic)
        if any(row and row.flushes_operands and not row.library for row in rows):
            raise Malformed(f"{problem}; add its line, `attributes {group} = {{ ... }}`")
        function.module.notes.append(f"{problem}, but no arithmetic there depends on it")
