"""Judges which operands of an addition a compiler might see as a product, and so might fuse."""

import math
import re
from collections.abc import Iterator, Mapping, Sequence

from fmacontract.frontends.c.additions import ASSIGNMENTS, Addition
from fmacontract.frontends.c.brackets import (
    Bracketed,
    Item,
    Phrase,
    arguments_of,
    function_around,
    groups_in,
    tokens_in,
)
from fmacontract.frontends.c.declarations import Declaration, declarations_in, is_integer_type
from fmacontract.frontends.c.programs import CProgram
from fmacontract.frontends.c.tokens import Macro, Token

_NEVER_A_PRODUCT = re.compile(r"(?:sqrt|cbrt|f?abs|floor|ceil|round|trunc|rint|a?(?:sin|cos|tan)h?|atan2|exp2?|expm1|"
                              r"log(?:2|10|1p)?|hypot|fmod|fma|fmin|fmax|erfc?)[fl]?|sizeof|"
                              r"_mm\d*_(?:set|load|add|sub|div|sqrt)\w+|v(?:ld1|dup|add|sub|div|sqrt)q?_\w+")
_INTEGER_LITERAL = re.compile(r"(?:0[xX][\da-fA-F']+|[\d']+)[uUlLzZ]*")


class Operands:
    """Judges operands in `root`: the program's own code, or the body of `macro`.

    GCC fuses across statements and inlined calls, so a variable or a parameter may be a product too.
    """

    def __init__(self, program: CProgram, root: Bracketed, macro: Macro | None = None) -> None:
        self._program, self._grammar, self._root = program, program.grammar, root
        self._parameters = (macro.parameters or ()) if macro else ()
        self._in_macro = macro is not None
        self._declarations: Mapping[str, Sequence[Declaration]] = (
            declarations_in(root, program.grammar) if macro else program.declarations)

    def is_floating(self, addition: Addition) -> bool:
        """False where the sum is plainly one of integers, pointers or constants."""
        terms = addition.terms or addition.operands
        if any(len(term) == 1 and self._is_pointer(term[0]) for term in terms):
            return False
        return not all(map(self.is_integer, terms)) and not all(map(self.is_constant, terms))

    def is_constant(self, phrase: Phrase) -> bool:
        pending = [token.text for token in tokens_in(phrase) if token.kind == "name"]
        seen = set(pending)
        if seen & set(self._parameters):
            return False
        while pending:
            name = pending.pop()
            if name not in self._program.macros and not (self._grammar.is_type(name) or name.startswith("M_")):
                return False
            for macro in self._program.macros.get(name, ()):
                used = {token.text for token in macro.body if token.kind == "name"} - set(macro.parameters or ())
                pending += used - seen
                seen |= used
        return True

    def is_integer(self, phrase: Phrase) -> bool:
        pending = [phrase]
        while pending:
            items = pending.pop()
            if items and self._is_integer_cast(items[0]) and len(items) == 2:
                continue
            for index, item in enumerate(items):
                is_call = index > 0 and items[index - 1].kind == "name"
                if isinstance(item, Bracketed) and item.text in ("(", "{") and not is_call:
                    pending.append(item.items)
                elif isinstance(item, Token) and not self._is_integer_token(items, index):
                    return False
        return True

    def may_be_product(self, phrase: Phrase) -> bool:
        pending = [phrase]
        seen: set[int] = set()
        while pending:
            term = self._bare(pending.pop())
            if not term or term[0].start in seen or self.is_constant(term) or self.is_integer(term):
                continue
            seen.add(term[0].start)
            values = self._values_of(term)
            if values is None:
                return True
            pending += values
        return False

    def _values_of(self, term: Phrase) -> list[Phrase] | None:
        """What `term` may be a copy of, or None if it may be a product itself."""
        if len(clauses := self._grammar.clauses(term)) > 1:
            return clauses[1:] if any(item.text == "?" for item in term) else clauses[-1:]
        if self._grammar.operators(term, ("+", "-")):
            return []
        if cuts := self._grammar.operators(term, ("*", "/", "%")):
            return None if term[cuts[-1]].text == "*" or self._may_be_power_of_two(term[cuts[-1] + 1:]) else []
        if term[-1].text == "(":
            return [] if len(term) > 1 and _NEVER_A_PRODUCT.fullmatch(term[-2].text) else None
        if self._is_load(term) or (len(term) == 1 and self._is_local(term[0])):
            return self._stored_in(term)
        return None

    def _bare(self, term: Phrase) -> Phrase:
        """Without signs, casts and parentheses around the whole."""
        while term:
            first = term[0]
            if first.text in ("+", "-") or (len(term) > 1 and self._grammar.is_cast(first)):
                term = term[1:]
            elif len(term) == 1 and isinstance(first, Bracketed) and first.text == "(":
                term = first.items
            else:
                break
        return term

    def _may_be_power_of_two(self, divisor: Phrase) -> bool:
        """Dividing by one becomes multiplying."""
        text = divisor[0].text.rstrip("fFlL") if len(divisor) == 1 else ""
        if re.fullmatch(r"\d+\.?\d*|\.\d+", text):
            return math.frexp(float(text))[0] == 0.5
        return self.is_constant(divisor)

    def _stored_in(self, term: Phrase) -> list[Phrase] | None:
        """What the enclosing function assigns to anything of that name. In a macro, only a value set before counts."""
        name = _stored_name(term)
        values = []
        for group in groups_in(self._function_around(term[0])):
            for index, item in enumerate(group.items):
                if item.text in ASSIGNMENTS and item.text not in ("+=", "-="):
                    target, value = self._grammar.assigned(group.items, index)
                    if _stored_name(target) != name:
                        continue
                    if item.text != "=":
                        return None
                    values.append(value)
                elif len(term) == 1 and self._may_change(group.items, index, name):
                    return None
        is_set_outside = self._in_macro and not any(value and value[0].start < term[0].start for value in values)
        return None if is_set_outside and len(term) == 1 else values

    def _may_change(self, items: Phrase, index: int, name: str) -> bool:
        """Through its address, a reference, a macro or a constructor."""
        item, before = items[index], items[index - 1] if index else None
        if before is None or (before.text != "&" and before.kind != "name"):
            return False
        if not isinstance(item, Bracketed):
            return before.text == "&" and item.text == name
        if before.text == name:
            return item.text in ("(", "{")
        takes_references = before.text in self._program.macros or not self._program.source.name.endswith(".c")
        is_passed = any(len(argument) == 1 and argument[0].text == name for argument in arguments_of(item))
        return item.text == "(" and is_passed and takes_references and not _NEVER_A_PRODUCT.fullmatch(before.text)

    def _function_around(self, item: Item) -> Bracketed:
        return self._root if self._in_macro else function_around(self._root, item) or self._root

    def _is_load(self, term: Phrase) -> bool:
        if term[0].text == "*" or any(item.text == "->" for item in term):
            return True
        declared = self._declaration(term[0])
        if declared is None or len(term) < 2 or term[1].text != "[":
            return False
        return declared.pointers > 0 or (declared.dimensions > 0 and declared.is_parameter)

    def _is_local(self, name: Item) -> bool:
        if self._in_macro:
            return name.kind == "name" and name.text not in self._program.macros
        declared = self._declaration(name)
        function = self._function_around(name)
        return declared is not None and function is not self._root and function.start < declared.name.start

    def _is_pointer(self, name: Item) -> bool:
        declared = self._declaration(name)
        return name.kind == "string" or (declared is not None and declared.pointers + declared.dimensions > 0)

    def _declaration(self, name: Item) -> Declaration | None:
        """The last one before the name, leaving out blocks that have ended."""
        for declared in reversed(self._declarations.get(name.text, ())):
            if declared.name.start <= name.start and (declared.is_parameter or name.start < declared.holder.end):
                return declared
        return None

    def _is_integer_cast(self, item: Item) -> bool:
        return self._grammar.is_cast(item) and is_integer_type(token.text for token in tokens_in([item]))

    def _is_integer_token(self, items: Phrase, index: int) -> bool:
        item = items[index]
        if item.kind != "name":
            return item.kind != "number" or bool(_INTEGER_LITERAL.fullmatch(item.text))
        following = [other.text for other in items[index + 1:index + 3] if other.text != "["]
        if following[:1] in (["."], ["->"]) or item.text == "sizeof" or is_integer_type([item.text]):
            return True  # Of an object, the member decides.
        if item.text in self._parameters:
            return False
        if macros := self._program.macros.get(item.text):
            return all(len(macro.body) == 1 and _INTEGER_LITERAL.fullmatch(macro.body[0].text) for macro in macros)
        is_member = index > 0 and items[index - 1].text in (".", "->")
        declared = None if is_member else self._declaration(item)
        candidates = [declared] if declared else list(self._declared_anywhere(item.text))
        return bool(candidates) and all(candidate.is_integer for candidate in candidates)

    def _declared_anywhere(self, name: str) -> Iterator[Declaration]:
        for declarations in self._program.all_declarations:
            yield from declarations.get(name, ())


def _stored_name(target: Phrase) -> str:
    return next((item.text for item in reversed(target) if item.kind == "name"), "")
