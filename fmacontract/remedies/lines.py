"""Chooses the edits that stop fusion on one source line, and in the macros that it uses."""

import re
from collections.abc import Iterable, Iterator, Sequence
from enum import IntEnum
from functools import cached_property
from typing import NamedTuple

from fmacontract.frontends.c.additions import Addition
from fmacontract.frontends.c.brackets import Bracketed, Item, Phrase, arguments_of, groups_in, nested
from fmacontract.frontends.c.products import Operands
from fmacontract.frontends.c.programs import CProgram
from fmacontract.frontends.c.tokens import Macro
from fmacontract.remedies.barrier import BARRIER


class Care(IntEnum):
    """How much is wrapped. A line gets the least that gives an edit, and more if compiling shows that it must."""

    PRODUCTS = 0  # The operands on the line that may be products.
    OPERANDS = 1  # All of them.
    STATEMENT = 2  # Those on the statement's other lines too.


class Edit(NamedTuple):
    """Sorting puts the edits at one place in the order in which they must appear."""

    start: int
    order: int
    end: int
    text: str


class SumEdits(NamedTuple):
    edits: list[Edit]
    calls: list[Item]  # The names of macros that may need edits of their own.


class LineEditor:
    def __init__(self, program: CProgram) -> None:
        self.program = program
        self._operands = Operands(program, program.root)

    @cached_property
    def _additions(self) -> list[Addition]:
        return list(self.program.grammar.additions(self.program.root))

    @cached_property
    def macro_calls(self) -> list[tuple[Item, Bracketed | None]]:
        return list(self._macro_calls(self.program.root, self._operands))

    def line_changes(self, line: int, care: Care) -> SumEdits:
        start, end = self._extent(line, care)
        # A compiler gives everything in a macro's arguments the line of the macro's name.
        end = max([end, *(call.end for name, call in self.macro_calls if call and start <= name.start < end)])
        additions = [addition for addition in self._additions if start <= addition.operator.start < end]
        calls = [name for name, call in self.macro_calls if start <= name.start < end and not self.regroups(name, call)]
        return SumEdits(list(self._edits(additions, self._operands, self.program.source.text, care)), calls)

    def macro_changes(self, macro: Macro, care: Care) -> SumEdits:
        root = nested(macro.body)
        operands = Operands(self.program, root, macro)
        edits = self._edits(self.program.grammar.additions(root), operands, macro.source.text, care)
        calls = [name for name, call in self._macro_calls(root, operands)
                 if name.text not in (macro.parameters or ()) and not self.regroups(name, call)]
        return SumEdits(list(edits), calls)

    def regroups(self, name: Item, call: Bracketed | None) -> bool:
        """Whether parentheses in this macro could change the meaning of an argument given here, as with `a + b`."""
        if call is None:
            return False
        for macro in self.program.macros[name.text]:
            texts = ["(", *(token.text for token in macro.body), ")"]
            bare = {text for before, text, after in zip(texts, texts[1:], texts[2:], strict=False)
                    if before not in ("(", ",") or after not in (")", ",")}
            pairs = zip(macro.parameters or (), arguments_of(call), strict=False)
            if any(parameter in bare and not self._is_one_term(argument) for parameter, argument in pairs):
                return True
        return False

    def _extent(self, line: int, care: Care) -> tuple[int, int]:
        code, indices = self.program.source.code, self.program.source.indices_on(line)
        if not indices:
            return 0, 0
        first, last = indices[0], indices[-1]
        if care is Care.STATEMENT:
            while first and code[first - 1].text not in (";", "{", "}", "#"):
                first -= 1
            while last + 1 < len(code) and code[last].text not in (";", "#"):
                last += 1
        return code[first].start, code[last].end

    def _macro_calls(self, root: Bracketed, operands: Operands) -> Iterator[tuple[Item, Bracketed | None]]:
        for group in groups_in(root):
            for name, following in zip(group.items, [*group.items[1:], None], strict=False):
                if name.text not in self.program.macros or name.text == BARRIER:
                    continue
                call = following if isinstance(following, Bracketed) and following.text == "(" else None
                is_index = group.text == "[" and (call is None or operands.is_integer(call.items))
                if not is_index and not operands.is_constant([name, call] if call else [name]):
                    yield name, call

    def _edits(self, additions: Iterable[Addition], operands: Operands, text: str, care: Care) -> Iterator[Edit]:
        def needs_barrier(phrase: Phrase) -> bool:
            if phrase[0].text == BARRIER and len(phrase) == 2:
                return False
            if care is Care.PRODUCTS:
                return operands.may_be_product(phrase) and self._can_wrap(phrase)
            return not operands.is_constant(phrase) and not operands.is_integer(phrase) and self._can_wrap(phrase)

        for addition in filter(operands.is_floating, additions):
            wrapped = list(filter(needs_barrier, addition.operands))
            for operand in wrapped:
                yield from _wrapping(operand)
            if addition.target and needs_barrier(addition.target) and _can_repeat(addition.target, text):
                target = " ".join(text[addition.target[0].start:addition.target[-1].end].split())
                operator, (value,) = addition.operator, addition.operands
                yield Edit(operator.start, 0, operator.end, f"= {BARRIER}({target}) {operator.text[0]}")
                if not wrapped and not self._is_one_term(value):
                    yield from _enclosing(value, "(", ")", outermost=True)

    def _is_one_term(self, phrase: Phrase) -> bool:
        grammar = self.program.grammar
        return len(grammar.clauses(phrase)) == 1 and not grammar.operators(phrase, ("+", "-"))

    def _can_wrap(self, phrase: Phrase) -> bool:
        """Not part of an operand, as beside a directive, nor a macro that expands to more than one."""
        if phrase[0].text in ("/", "%", ".", "->", "{") or phrase[-1].text in ("*", "/", "%", ".", "->"):
            return False
        macros = [macro for item in phrase for macro in self.program.macros.get(item.text, ())]
        return all(self._is_one_term(nested(macro.body).items) for macro in macros if macro.body)


def _can_repeat(target: Phrase, text: str) -> bool:
    """It has no side effect, and no `#pragma omp atomic` asks for this form."""
    has_effect = re.search(r"\+\+|--|=|[\w)\]]\s*\(|//|\\", text[target[0].start:target[-1].end])
    line_before = text[:target[0].start].rstrip().rpartition("\n")[2]
    return not has_effect and "atomic" not in line_before


def _wrapping(operand: Phrase) -> Sequence[Edit]:
    first = operand[0]
    if len(operand) == 1 and isinstance(first, Bracketed) and all(item.text != "," for item in first.items):
        return [Edit(first.start, -first.end, first.start, BARRIER)]
    splits_arguments = any(isinstance(item, Bracketed) and item.text != "(" and len(arguments_of(item)) > 1
                           for item in operand)
    if splits_arguments:
        return _enclosing(operand, f"{BARRIER}((", "))")
    return _enclosing(operand, f"{BARRIER}(", ")")


def _enclosing(phrase: Phrase, opening: str, closing: str, outermost: bool = False) -> Sequence[Edit]:
    start, end = phrase[0].start, phrase[-1].end
    return [Edit(start, -end - outermost, start, opening), Edit(end, -start, end, closing)]
