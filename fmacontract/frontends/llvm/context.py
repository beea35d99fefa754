"""What reading a function's body needs from the rest of its module."""

import re
from collections.abc import Mapping

from fmacontract.frontends.llvm.attributes import read_attributes, read_groups
from fmacontract.frontends.llvm.constants import parse_constant
from fmacontract.frontends.llvm.effects import effects_of
from fmacontract.frontends.llvm.headers import (
    ParameterList,
    Returned,
    Typed,
    read_parameters,
    read_returned,
    read_typed,
)
from fmacontract.frontends.llvm.metadata import MetadataReader
from fmacontract.frontends.llvm.symbols import ModuleSymbols, member_texts
from fmacontract.frontends.llvm.syntax import NAME, Malformed, split_commas
from fmacontract.frontends.llvm.type_reader import TypeReader
from fmacontract.ir.attributes import Effects
from fmacontract.ir.layout import Unsized
from fmacontract.ir.model import OPAQUE, POISON, UNDEF, Aggregate, Constant, GlobalAddress, Module, Span
from fmacontract.ir.names import plain_name
from fmacontract.ir.types import TypeKind, ValueType
from semantics.integers import as_signed

_OF_ANY_TYPE: dict[str, int | str] = {"null": 0, "zeroinitializer": 0, UNDEF: UNDEF, POISON: POISON}
_GLOBAL = re.compile(rf"@{NAME}", re.ASCII)
_ADDRESS = re.compile(r"getelementptr(?:\s+(?:inbounds|nuw|nusw))*\s*\((.*)\)", re.DOTALL)
_RECAST = re.compile(r"bitcast\s*\((.*)\sto\s.*\)", re.DOTALL)


class ModuleContext:
    """With `is_whole` false, only arithmetic is typed, and every other instruction is left opaque."""

    def __init__(self, module: Module, definitions: Mapping[str, Span], is_whole: bool) -> None:
        self.module = module
        self.is_whole = is_whole
        self.groups = read_groups(module)
        self.types = TypeReader(module)
        self.metadata = MetadataReader(module)
        self.symbols = ModuleSymbols(module, self.types, definitions, self.groups)
        self._typed: dict[str, Typed] = {}
        self._returned: dict[str, Returned] = {}
        self._parameters: dict[str, ParameterList] = {}
        self._attributes: dict[str, tuple[dict[str, str], Effects]] = {}

    def function_attributes(self, text: str) -> tuple[dict[str, str], Effects]:
        """Of what follows a definition's parameters."""
        if text not in self._attributes:
            attributes = read_attributes(text, self.groups)
            self._attributes[text] = attributes, effects_of(attributes)
        attributes, effects = self._attributes[text]
        return dict(attributes), effects

    def returned(self, text: str) -> Returned:
        """Of what precedes a definition's name."""
        if text not in self._returned:
            self._returned[text] = read_returned(text, self.types)
        return self._returned[text]

    def parameters(self, text: str) -> ParameterList:
        """Of what stands between a definition's parentheses."""
        if text not in self._parameters:
            self._parameters[text] = read_parameters(text, self.typed)
        return self._parameters[text]

    def typed(self, text: str) -> Typed:
        if text not in self._typed:
            self._typed[text] = read_typed(text, self.types)
        return self._typed[text]

    def constant(self, type_: ValueType, text: str) -> Constant:
        if type_.is_number:
            return parse_constant(type_, text)
        if not text:
            raise Malformed(f"expected a value of type {type_}")
        if text in _OF_ANY_TYPE:
            return Constant(type_, (_OF_ANY_TYPE[text],), text)
        if type_.is_aggregate and (members := member_texts(text)) is not None:
            return Aggregate(type_, tuple(self._typed_constant(member) for member in members), text)
        address = self._address(type_, text) if type_.is_pointer else None
        return address or Constant(type_, (OPAQUE,), text)

    def _typed_constant(self, text: str) -> Constant:
        typed = self.typed(text)
        return self.constant(typed.type, typed.text)

    def _address(self, type_: ValueType, text: str) -> GlobalAddress | None:
        if _GLOBAL.fullmatch(text):
            return GlobalAddress(plain_name(text), 0, type_, text)
        if recast := _RECAST.fullmatch(text):
            inner = self._typed_constant(recast[1].strip())
            return inner if isinstance(inner, GlobalAddress) else None
        expression = _ADDRESS.fullmatch(text)
        parts = split_commas(expression[1]) if expression else []
        if len(parts) < 2 or "inrange" in text:
            return None
        base, *indices = map(self._typed_constant, parts[1:])
        if not isinstance(base, GlobalAddress):
            return None
        offset = self._constant_offset(self.types.leading(parts[0])[0], indices)
        size = self.symbols[base.symbol].size if base.symbol in self.symbols else None
        if offset is None or base.offset + offset < 0 or (size is not None and base.offset + offset > size):
            return None  # Outside its object it may be poison.
        return GlobalAddress(base.symbol, base.offset + offset, type_, text)

    def _constant_offset(self, pointee: ValueType, indices: list[Constant]) -> int | None:
        numbers = [as_signed(index.splat, index.type.element.width) for index in indices if index.splat is not None]
        if len(numbers) < len(indices):
            return None
        try:
            steps = self.address_steps(pointee, list(numbers))
        except Unsized:
            return None
        return sum(size if is_field else size * number for number, (size, is_field) in zip(numbers, steps, strict=True))

    def address_steps(self, pointee: ValueType, indices: list[int | None]) -> list[tuple[int, bool]]:
        """For each index of a getelementptr, a stride or, with True, a field's offset. None is a variable index."""
        layout = self.module.layout
        steps = [(layout.size(pointee), False)] if indices else []
        for index in indices[1:]:
            if pointee.kind is TypeKind.STRUCT:
                if index is None or not 0 <= index < pointee.length:
                    raise Malformed(f"{pointee} has no such field")
                steps.append((layout.offset(pointee, index), True))
                pointee = pointee.members[index]
            elif pointee.kind is TypeKind.ARRAY:
                pointee = pointee.members[0]
                steps.append((layout.size(pointee), False))
            else:
                raise Unsized(pointee.text)
        return steps
