"""Finds additions and subtractions, with their operands, in nested tokens."""

import re
from collections.abc import Collection, Iterator
from itertools import pairwise
from typing import NamedTuple

from fmacontract.frontends.c.brackets import Bracketed, Item, Phrase, arguments_of, groups_in

ASSIGNMENTS = ("=", "+=", "-=", "*=", "/=", "%=", "&=", "|=", "^=", "<<=", ">>=")
STATEMENT_WORDS = ("return", "else", "do", "case", "throw", "goto", "co_return", "co_yield", "new", "delete")
CONDITION_WORDS = ("if", "for", "while", "switch", "constexpr")
_LOOSER_THAN_SUMS = frozenset((
    *ASSIGNMENTS, *STATEMENT_WORDS, ",", ";", "?", ":", "<", ">", "<=", ">=", "<=>", "==", "!=", "&&", "||", "|", "^",
    "<<", ">>", "and", "or", "..."))
_ADDING_INTRINSIC = re.compile(r"_mm\d*_(?:add|sub|addsub)_[ps][hsd]|v(?:add|sub)q?_f\d+|vec_(?:add|sub)")


class Addition(NamedTuple):
    """An operand that is the sum so far, as in `a + b + c`, is left out."""

    operator: Item
    operands: tuple[Phrase, ...]
    target: Phrase = ()  # What `+=` or `-=` changes.
    terms: tuple[Phrase, ...] = ()  # The whole sum's.


class Grammar:
    """Telling a cast from an operand in parentheses takes the names of types."""

    def __init__(self, type_names: Collection[str]) -> None:
        self._type_names = type_names

    def additions(self, root: Bracketed) -> Iterator[Addition]:
        for group in groups_in(root):
            if group.text != "[":  # An index is an integer.
                yield from self._sums(group.items)
            yield from self._updates(group.items)
            yield from _intrinsics(group.items)

    def clauses(self, phrase: Phrase) -> list[Phrase]:
        """The parts between operators that bind more loosely than a sum does."""
        parts: list[list[Item]] = [[]]
        for index, item in enumerate(phrase):
            if self._ends_clause(phrase, index, parts[-1]):
                parts.append([])
            else:
                parts[-1].append(item)
        return [part for part in parts if part]

    def operators(self, clause: Phrase, texts: Collection[str]) -> list[int]:
        """Where the binary operators among `texts` are."""
        return [index for index, item in enumerate(clause) if item.text in texts and self._ends_operand(clause, index)]

    def is_cast(self, item: Item) -> bool:
        if not isinstance(item, Bracketed) or item.text != "(" or not item.items:
            return False
        names = [inner.text for inner in item.items if inner.kind == "name"]
        is_plain = all(inner.kind == "name" or inner.text in ("*", "&", "::") for inner in item.items)
        return is_plain and bool(names) and (item.items[-1].text == "*" or self.is_type(names[-1]))

    def is_type(self, name: str) -> bool:
        return name in self._type_names or name.endswith("_t")

    def assigned(self, phrase: Phrase, index: int) -> tuple[Phrase, Phrase]:
        """What the assignment operator at `index` changes, and its value."""
        start = index
        while start and phrase[start - 1].text not in (";", ",", "#"):
            start -= 1
        end, open_choices = index + 1, 0
        while end < len(phrase) and phrase[end].text not in (";", ",", "#"):
            open_choices += {"?": 1, ":": -1}.get(phrase[end].text, 0)
            if open_choices < 0:
                break
            end += 1
        return (self.clauses(phrase[start:index]) or [()])[-1], phrase[index + 1:end]

    def _sums(self, phrase: Phrase) -> Iterator[Addition]:
        for clause in self.clauses(phrase):
            cuts = self.operators(clause, ("+", "-"))
            terms = tuple(clause[start + 1:end] for start, end in zip([-1, *cuts], [*cuts, len(clause)], strict=True))
            for number, cut in enumerate(cuts, 1):
                operands = terms[:2] if number == 1 else (terms[number],)
                yield Addition(clause[cut], tuple(filter(None, operands)), terms=terms)

    def _updates(self, phrase: Phrase) -> Iterator[Addition]:
        for index, item in enumerate(phrase):
            if item.text in ("+=", "-="):
                target, value = self.assigned(phrase, index)
                if target and value and target[-1].text != "operator":
                    yield Addition(item, (value,), target, (target, value))

    def _ends_clause(self, phrase: Phrase, index: int, clause: Phrase) -> bool:
        item = phrase[index]
        if not isinstance(item, Bracketed):
            is_bitwise_and = item.text == "&" and self._ends_operand(clause, len(clause))
            return item.text in _LOOSER_THAN_SUMS or item.kind == "directive" or is_bitwise_and
        if item.text == "(":
            return bool(clause) and clause[-1].text in CONDITION_WORDS
        if item.text != "{":
            return False
        is_lambda = any(one.text == "[" and not self._ends_operand(clause, at) for at, one in enumerate(clause))
        # Parentheses that follow no name can only hold the type of a compound literal.
        is_literal = bool(clause) and clause[-1].text == "(" and not self._ends_operand(clause, len(clause) - 1)
        names_type = is_literal or (bool(clause) and (clause[-1].kind == "name" or clause[-1].text == "<"))
        return not is_lambda and not (names_type and all(inner.text != ";" for inner in item.items))

    def _ends_operand(self, clause: Phrase, end: int) -> bool:
        while end and clause[end - 1].text in ("++", "--"):
            end -= 1
        if not end:
            return False
        last = clause[end - 1]
        if self.is_cast(last):
            return end > 1 and clause[end - 2].kind == "name"  # As in `sizeof(int)`.
        return last.kind != "punctuation" and last.text != "operator"


def _intrinsics(phrase: Phrase) -> Iterator[Addition]:
    for name, call in pairwise(phrase):
        if isinstance(call, Bracketed) and call.text == "(" and _ADDING_INTRINSIC.fullmatch(name.text):
            yield Addition(name, tuple(arguments_of(call)))
