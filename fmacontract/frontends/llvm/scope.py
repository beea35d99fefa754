"""The names of one function: what each stands for, and the uses that came before their definitions."""

import re

from fmacontract.frontends.llvm.context import ModuleContext
from fmacontract.frontends.llvm.headers import Typed
from fmacontract.frontends.llvm.syntax import NAME, Malformed, excerpt
from fmacontract.ir.model import Block, Function, Parameter, Value
from fmacontract.ir.names import canonical
from fmacontract.ir.types import OTHER, ValueType

_LOCAL = re.compile(rf"%{NAME}", re.ASCII)


class ForwardReference(Value):
    """Stands for a value until the whole function has been read."""

    __slots__ = ()

    def __init__(self, spelling: str, type_: ValueType) -> None:
        self.spelling, self.type, self.users = spelling, type_, []


class Scope:
    def __init__(self, function: Function, context: ModuleContext) -> None:
        self.function, self.context = function, context
        self.names = function.names
        self.next_number = 0  # What the next unnamed value is called.
        self.awaited_blocks: dict[str, Block] = {}

    def define(self, spelling: str | None, value: Value | Block) -> None:
        """Without a spelling, the value takes the next number."""
        if not spelling or spelling[1] == '"':
            spelling = canonical(spelling) if spelling else f"%{self.next_number}"
        if spelling in self.names:
            raise Malformed(f"{spelling} is defined twice")
        if spelling[1].isdigit():
            if not spelling[1:].isdigit() or len(spelling) > 11:
                raise Malformed(f"{excerpt(spelling)} is neither a name nor a value's number")
            self.next_number = int(spelling[1:]) + 1
        value.spelling = spelling
        self.names[spelling] = value

    def define_block(self, spelling: str | None) -> Block:
        awaited = self.awaited_blocks.pop(canonical(spelling or f"%{self.next_number}"), None)
        block = awaited or Block("", self.function)
        self.define(spelling, block)
        return block

    def block(self, spelling: str) -> Block:
        if not _LOCAL.fullmatch(spelling):
            raise Malformed(f"expected a block's name, found {excerpt(spelling)}")
        spelling = canonical(spelling)
        known = self.names.get(spelling) or self.awaited_blocks.setdefault(spelling, Block(spelling, self.function))
        if not isinstance(known, Block):
            raise Malformed(f"{spelling} is a value, not a block")
        return known

    def operand(self, operand: Typed) -> Value:
        return self.value(operand.type, operand.text)

    def value(self, type_: ValueType, spelling: str) -> Value:
        if not _LOCAL.fullmatch(spelling):
            return self.context.constant(type_, spelling)
        spelling = canonical(spelling)
        return self.defined(type_, spelling) if spelling in self.names else ForwardReference(spelling, type_)

    def defined(self, type_: ValueType, spelling: str) -> Value:
        """A value whose type is not known takes that of its use. A use as OTHER accepts any type."""
        value = self.names.get(spelling)
        if value is None:
            raise self.undefined(spelling)
        if isinstance(value, Block):
            raise Malformed(f"{spelling} is a block, not a value")
        declared = value.text if isinstance(value, Parameter) else ""
        if value.type is OTHER and not declared:
            value.type = type_
        if type_ not in (value.type, OTHER):
            found = declared if value.type is OTHER else value.type
            raise Malformed(f"{spelling} has type {found}, but is used here as {type_}")
        return value

    def undefined(self, spelling: str) -> Malformed:
        return Malformed(f"{spelling} is not defined in @{self.function.name}")
