"""Types of every kind, named ones included."""

import re

from fmacontract.frontends.llvm.syntax import NAME, Malformed, excerpt, group_end, split_commas, without_comments
from fmacontract.frontends.llvm.types import NUMBER_TYPE, parse_type
from fmacontract.ir.model import Module
from fmacontract.ir.names import canonical
from fmacontract.ir.types import VOID, ValueType, array_type, pointer_type, struct_type, unmodelled_type

MAX_NAMED_DEPTH = 100

_ADDRESS_SPACE = r"(?:\s*addrspace\s*\(\s*(\d{1,9})\s*\))?"
_NUMBER = re.compile(NUMBER_TYPE)
_POINTER = re.compile(rf"ptr\b{_ADDRESS_SPACE}")
_STAR = re.compile(rf"{_ADDRESS_SPACE}\s*\*")
_WORD = re.compile(rf"%{NAME}|[a-z]\w*", re.ASCII)
_OPENING = re.compile(r"\s*\(")
_ARRAY = re.compile(r"\[\s*(\d{1,20})\s*x\s*(.*)\]", re.DOTALL)
TYPE_WORD = (r"(?:void|half|bfloat|float|double|x86_fp80|fp128|ppc_fp128|[ib]\d+|ptr|label|metadata|token|x86_amx"
             r"|x86_mmx|opaque|target)\b")
_TYPE_WORD = re.compile(TYPE_WORD)


class TypeReader:
    def __init__(self, module: Module) -> None:
        self._module = module
        self._known: dict[str, ValueType] = {}
        self._entered: list[str] = []

    def leading(self, text: str) -> tuple[ValueType, str]:
        """The type that the text starts with, and the rest. A function's type is taken for what it returns."""
        end = base_end = self._base_end(text)
        pointer = None
        while True:
            if star := _STAR.match(text, end):
                pointer, end = pointer_type(int(star[1] or 0)), star.end()
            elif opening := _OPENING.match(text, end):
                end = group_end(text, opening.end() - 1)
            else:
                return pointer or self._base(text[:base_end]), text[end:].lstrip()

    def _base_end(self, text: str) -> int:
        if text.startswith(("[", "{", "<")):
            return group_end(text, 0)
        word = _POINTER.match(text) or _WORD.match(text)
        if not word or not (text[0] == "%" or _TYPE_WORD.match(text)):
            raise Malformed(f"expected a type, found {excerpt(text)}")
        return group_end(text, word.end()) if word[0] == "target" else word.end()

    def _base(self, text: str) -> ValueType:
        if text not in self._known:
            self._known[text] = self._parsed(text)
        return self._known[text]

    def _parsed(self, text: str) -> ValueType:
        if _NUMBER.fullmatch(text):
            return parse_type(text)
        if pointer := _POINTER.fullmatch(text):
            return pointer_type(int(pointer[1] or 0))
        if text[0] == "%":
            return self._named(canonical(text))
        if array := _ARRAY.fullmatch(text):
            return array_type(self.leading(array[2])[0], int(array[1]))
        if text.lstrip("< \t\r\n").startswith("{"):
            fields = split_commas(text[text.index("{") + 1:text.rindex("}")])
            return struct_type(tuple(self.leading(field)[0] for field in fields), text[0] == "<")
        return VOID if text == "void" else unmodelled_type(" ".join(text.split()))

    def _named(self, spelling: str) -> ValueType:
        span = self._module.types.get(spelling)
        if span is None or spelling in self._entered or len(self._entered) > MAX_NAMED_DEPTH:
            return unmodelled_type(spelling)
        self._entered.append(spelling)
        try:
            return self.leading(without_comments(self._module.source(span)).strip())[0]
        finally:
            self._entered.pop()
