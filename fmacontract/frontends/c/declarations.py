"""What names are declared as, judged from the look of each statement and parameter."""

import re
from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import NamedTuple

from fmacontract.frontends.c.additions import STATEMENT_WORDS, Grammar
from fmacontract.frontends.c.brackets import Bracketed, Item, Phrase, groups_in, split
from fmacontract.frontends.c.tokens import SourceText

_INTEGER_TYPE = re.compile(r"bool|_Bool|char|short|int|long|signed|unsigned|s?size_t|ptrdiff_t|u?int\w*_t")
_FLOAT_TYPES = ("float", "double", "_Float16", "_Float32", "_Float64", "__fp16", "_Complex")
_BUILT_IN_TYPES = (*_FLOAT_TYPES, "void", "bool", "_Bool", "char", "short", "int", "long", "signed", "unsigned")
_NAMING_WORDS = ("struct", "class", "enum", "union", "typename", "using")
_DECLARATOR_SIGNS = ("*", "&", "&&", "::", "<")


class Declaration(NamedTuple):
    name: Item
    holder: Bracketed  # The block, the file or the parameter list.
    is_integer: bool  # Once every pointer is followed.
    pointers: int
    dimensions: int

    @property
    def is_parameter(self) -> bool:
        return self.holder.text == "("


def type_names(sources: Iterable[SourceText]) -> set[str]:
    names = set(_BUILT_IN_TYPES)
    for source in sources:
        in_typedef = False
        for token, following in pairwise(source.code):
            if token.text in _NAMING_WORDS or (in_typedef and following.text == ";"):
                names.add(token.text if in_typedef and following.text == ";" else following.text)
            in_typedef = token.text == "typedef" or (in_typedef and token.text not in (";", "{"))
        names |= {macro.name.text for macro in source.macros
                  if macro.body and all(token.text in names for token in macro.body)}
    return {name for name in names if name.isidentifier()}


def is_integer_type(words: Iterable[str]) -> bool:
    words = list(words)
    return any(map(_INTEGER_TYPE.fullmatch, words)) and not any(word in _FLOAT_TYPES for word in words)


def declarations_in(root: Bracketed, grammar: Grammar) -> dict[str, list[Declaration]]:
    """By name, in the order of the text."""
    found: list[Declaration] = []
    for group in groups_in(root):
        ends = (";", "{", "#") if group.text == "{" else (";", ",")
        for statement in split(group.items, *ends):
            found += _declared(statement, group, grammar)
    by_name: dict[str, list[Declaration]] = {}
    for declaration in sorted(found, key=lambda declaration: declaration.name.start):
        by_name.setdefault(declaration.name.text, []).append(declaration)
    return by_name


def _declared(statement: Phrase, holder: Bracketed, grammar: Grammar) -> Iterator[Declaration]:
    declarators = split(statement, ",")
    head = _head(declarators[0]) if declarators else []
    words = [item.text for item in head if item.kind == "name"]
    if len(words) < 2 or head[-1].kind != "name" or head[-2].text == "::" or words[0] in STATEMENT_WORDS:
        return
    is_marked = any(item.text in ("*", "&", "&&") for item in head)
    if is_marked and "const" not in words and not any(map(grammar.is_type, words[:-1])):
        return  # `a * b` is as likely a product.
    is_integer = is_integer_type(words[:-1]) and all(item.text != "<" for item in head)
    for declarator in declarators:
        head = _head(declarator)
        if head and head[-1].kind == "name":
            after = [item.text for item in declarator[len(head):]]
            dimensions = next((index for index, text in enumerate(after) if text != "["), len(after))
            yield Declaration(head[-1], holder, is_integer, sum(item.text == "*" for item in head), dimensions)


def _head(declarator: Phrase) -> Phrase:
    """Up to and with the declared name."""
    for index, item in enumerate(declarator):
        if item.kind != "name" and item.text not in _DECLARATOR_SIGNS:
            return declarator[:index]
    return declarator
