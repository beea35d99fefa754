"""The parts that a definition, a declaration and a call share: convention, result, parameters."""

import re
from collections.abc import Callable
from typing import NamedTuple

from fmacontract.frontends.llvm.syntax import NAME, STRING, Malformed, split_commas, without_comments
from fmacontract.frontends.llvm.type_reader import TypeReader
from fmacontract.frontends.llvm.value_attributes import split_attributes, value_attributes
from fmacontract.ir.attributes import ValueAttributes
from fmacontract.ir.types import ValueType

LINKAGE = frozenset({
    "private", "internal", "available_externally", "linkonce", "weak", "common", "appending", "extern_weak",
    "linkonce_odr", "weak_odr", "external", "dso_local", "dso_preemptable", "default", "hidden", "protected",
    "dllimport", "dllexport", "addrspace"})
FUNCTION_NAME = re.compile(rf'(?>[^@";]++|;[^\r\n]*+|{STRING})*+(@{NAME})(?>\s++|;[^\r\n]*+)*+(?=\()', re.ASCII)
REPLACEABLE = re.compile(r"\b(?:weak|linkonce|common|extern_weak|appending|externally_initialized)\b")
PRIVATE = re.compile(r"\s*(?:private|internal)\b")

_CONVENTION = re.compile(r"\w*cc|(?:amdgpu|ptx|spir|aarch64|riscv|intel)_\w+")
_PARAMETER = re.compile(rf"(.*?\S)(?:\s*(%{NAME}))?", re.DOTALL | re.ASCII)
_SIMPLE_PARAMETER = re.compile(r"(\w(?>[\w ]++|\(\w++\))*+)(%[\w.]++)(?:, |\Z)", re.ASCII)
_ATTACHMENTS = re.compile(r"\s*(?:![\w.]+\s+!\d+\s*)*")


class Typed(NamedTuple):
    """A parameter or an operand. `text` is its name or value."""

    type: ValueType
    attributes: ValueAttributes
    text: str


class Returned(NamedTuple):
    """`rest` follows the type."""

    convention: str
    attributes: ValueAttributes
    type: ValueType
    rest: str


class ParameterList(NamedTuple):
    declared: list[tuple[str | None, str, Typed]]  # Each one's name, if it has one, then its type's text and meaning.
    is_variadic: bool


def read_parameters(text: str, typed: Callable[[str], Typed]) -> ParameterList:
    """`text` stands between a definition's parentheses."""
    found: list[tuple[str | None, str]] = []
    position, is_variadic = 0, False
    while simple := _SIMPLE_PARAMETER.match(text, position):
        found.append((simple[2], simple[1].strip()))
        position = simple.end()
    for part in split_commas(without_comments(text[position:])):
        match = _PARAMETER.fullmatch(part)
        if match is None:
            raise Malformed("expected a parameter")
        if part == "...":
            is_variadic = True
        else:
            found.append((match[2], match[1]))
    return ParameterList([(name, declared, typed(declared)) for name, declared in found], is_variadic)


def read_typed(text: str, types: TypeReader) -> Typed:
    type_, rest = types.leading(text)
    if type_.text == "metadata":
        return Typed(type_, value_attributes([], types), rest)
    words, rest = split_attributes(rest)
    return Typed(type_, value_attributes(words, types), rest)


def read_returned(text: str, types: TypeReader) -> Returned:
    """`text` follows `define`, `declare`, or `call` and its flags."""
    attachments = _ATTACHMENTS.match(text)
    words, rest = split_attributes(text[attachments.end():] if attachments else text)
    conventions = [(word, number) for word, number in words if _CONVENTION.fullmatch(word)]
    if len(conventions) > 1:
        raise Malformed("a function has only one calling convention")
    own = [word for word in words if word not in conventions and word[0] not in LINKAGE]
    convention = " ".join(conventions[0]).strip() if conventions else "ccc"
    return Returned(convention, value_attributes(own, types), *types.leading(rest))
