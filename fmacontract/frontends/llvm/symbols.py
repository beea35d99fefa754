"""A module's globals and the headers of its functions, each read when it is first asked for."""

import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from fmacontract.frontends.llvm.attributes import read_attributes
from fmacontract.frontends.llvm.constants import parse_constant
from fmacontract.frontends.llvm.headers import FUNCTION_NAME, PRIVATE, REPLACEABLE, read_returned, read_typed
from fmacontract.frontends.llvm.metadata import digest_of
from fmacontract.frontends.llvm.syntax import NAME, STRING, group_end, split_commas, without_comments
from fmacontract.frontends.llvm.type_reader import TypeReader
from fmacontract.ir.attributes import NO_ATTRIBUTES, ValueAttributes
from fmacontract.ir.layout import Unsized
from fmacontract.ir.model import Global, Module, Span
from fmacontract.ir.names import plain_name, unescaped_bytes
from fmacontract.ir.types import ValueType
from semantics.formats import to_stored

MAX_DATA_BYTES = 1 << 24
MAX_REFERENCE_DEPTH = 50

_VARIABLE = re.compile(r"(?P<words>[^@]*?)\b(?P<kind>global|constant)\s+(?P<rest>.*)", re.DOTALL)
_ADDRESS_SPACE = re.compile(r"addrspace\s*\(\s*(\d{1,10})")
_ALIGNMENT = re.compile(r"align\s+(\d{1,10})")
_MENTION = re.compile(rf"(@{NAME})|{STRING}", re.ASCII)
_KEYWORD = re.compile(r"define|declare")


class Header(NamedTuple):
    result: ValueAttributes
    parameters: tuple[ValueAttributes, ...]
    attributes: Mapping[str, str]


UNDECLARED = Header(NO_ATTRIBUTES, (), {})


class ModuleSymbols(Mapping[str, Global]):
    """`definitions` has the span of each defined function's header, and `groups` the attribute groups."""

    def __init__(self, module: Module, types: TypeReader, definitions: Mapping[str, Span],
                 groups: dict[str, dict[str, str]]) -> None:
        self._module, self._types, self._groups = module, types, groups
        self._functions = {**module.declarations, **definitions}
        self._headers: dict[str, Header] = {}
        self._globals: dict[str, Global] = {}
        self._entered: list[str] = []

    def __iter__(self) -> Iterator[str]:
        return iter([*self._module.globals, *self._functions])

    def __len__(self) -> int:
        return len(self._module.globals) + len(self._functions)

    def __getitem__(self, name: str) -> Global:
        if name in self._functions:
            return Global(name, is_function=True, is_distinct="extern_weak" not in self._text(self._functions[name]))
        if name not in self._globals:
            text = self._text(self._module.globals[name])
            self._entered.append(name)
            try:
                self._globals[name] = self._variable(name, text)
            finally:
                self._entered.pop()
        return self._globals[name]

    def header(self, name: str) -> Header:
        if name not in self._headers:
            span = self._functions.get(name)
            self._headers[name] = self._header(self._text(span)) if span else UNDECLARED
        return self._headers[name]

    def with_digests(self, text: str) -> str:
        """The text with what each global that it names holds."""

        def described(mention: re.Match[str]) -> str:
            name = plain_name(mention[1]) if mention[1] else ""
            if name not in self._module.globals or name in self._entered or len(self._entered) > MAX_REFERENCE_DEPTH:
                return mention[0]
            return mention[0] + self[name].digest

        return _MENTION.sub(described, text)

    def _text(self, span: Span) -> str:
        return without_comments(self._module.source(span)).strip()

    def _header(self, text: str) -> Header:
        name = FUNCTION_NAME.match(text)
        assert name is not None  # It was found when the module was read.
        end = group_end(text, name.end())
        returned = read_returned(_KEYWORD.sub("", text[:name.start(1)], count=1), self._types)
        parameters = [part for part in split_commas(text[name.end() + 1:end - 1]) if part != "..."]
        return Header(returned.attributes, tuple(read_typed(part, self._types).attributes for part in parameters),
                      read_attributes(text[end:], self._groups))

    def _variable(self, name: str, text: str) -> Global:
        definition, *options = split_commas(text) or [""]
        variable = _VARIABLE.fullmatch(definition)
        if variable is None:  # An alias or an ifunc.
            return Global(name, is_distinct=False, digest=digest_of(" ".join(text.split())))
        type_, initializer = self._types.leading(variable["rest"])
        is_constant, is_replaceable = variable["kind"] == "constant", bool(REPLACEABLE.search(variable["words"]))
        stated = [int(match[1]) for match in map(_ALIGNMENT.fullmatch, options) if match]
        try:
            size, alignment = self._module.layout.size(type_), self._module.layout.alignment(type_)
        except Unsized:
            size, alignment = 0, 1
        space = _ADDRESS_SPACE.search(variable["words"])
        is_final = bool(initializer) and not is_replaceable
        data = self._data(type_, initializer, size) if is_final and 0 < size <= MAX_DATA_BYTES else None
        contents = data.hex() if data is not None else f"{type_} {self.with_digests(initializer)}"
        return Global(name, size if is_final and size else None, stated[0] if stated else alignment, is_constant,
                      data=data, is_distinct="extern_weak" not in variable["words"],
                      is_private=bool(PRIVATE.match(text)), address_space=int(space[1]) if space else 0,
                      digest=digest_of(f"{is_constant} {is_replaceable} {contents}"),
                      is_thread_local="thread_local" in variable["words"])

    def _data(self, type_: ValueType, initializer: str, size: int) -> bytes | None:
        data, layout = bytearray(size), self._module.layout
        pending = [(type_, initializer, 0)]
        while pending:
            part, text, offset = pending.pop()
            if text in ("zeroinitializer", "null"):
                continue
            if part.is_aggregate and (members := member_texts(text)) is not None and len(members) == part.length:
                pending += [(*self._types.leading(member), offset + layout.offset(part, index))
                            for index, member in enumerate(members)]
                continue
            encoded = _encoded(part, text, layout.is_big_endian)
            if encoded is None or offset + len(encoded) > size:
                return None
            data[offset:offset + len(encoded)] = encoded
        return bytes(data)


def member_texts(text: str) -> list[str] | None:
    """The typed members of a constant array or structure."""
    if text.startswith("<") and text[1:].lstrip().startswith("{"):
        text = text[1:-1].strip()
    return split_commas(text[1:-1]) if text.startswith(("[", "{")) else None


def _encoded(type_: ValueType, text: str, is_big_endian: bool) -> bytes | None:
    if text.startswith('c"'):
        return unescaped_bytes(text[2:-1])
    if not type_.is_number or type_.scalable or type_.element.stored_width % 8:
        return None
    lanes = parse_constant(type_, text).bits
    numbers = [lane for lane in lanes if isinstance(lane, int)]
    if len(numbers) < len(lanes):
        return None
    stored, size = [to_stored(type_.element, lane) for lane in numbers], type_.element.stored_width // 8
    return b"".join(lane.to_bytes(size, "big" if is_big_endian else "little") for lane in stored)
