"""A C or C++ file as tokens, with its macros and includes. Conditionals are not evaluated: every branch is read."""

import re
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

_TOKEN = re.compile(r"""
    (?P<space>(?:[^\S\n]|\ufeff|\\[ \t]*\r?\n)+ | /\*.*?\*/ | //(?:\\\r?\n|[^\n])*)
  | (?P<newline>\n)
  | (?P<string>(?:u8|[uUL])?(?:R"(?P<mark>[^()\s]*)\(.*?\)(?P=mark)" | "(?:\\.|[^"\\\n])*"))
  | (?P<character>(?:u8|[uUL])?'(?:\\.|[^'\\\n])*')
  | (?P<number>0[xX](?:[pP][+-]|[\w.]|'\w)* | \.?\d(?:[eE][+-]|[\w.]|'\w)*)
  | (?P<name>[\w$]+)
  | (?P<punctuation>\.\.\.|<=>|<<=|>>=|->\*?|\+\+|--|<<|>>|&&|\|\||::|\#\#|[-+*/%&|^<>=!]=|.)
""", re.VERBOSE | re.DOTALL)


class Token(NamedTuple):
    kind: str  # A group of _TOKEN, or "directive" for a whole one.
    text: str
    start: int
    line: int

    @property
    def end(self) -> int:
        return self.start + len(self.text)


@dataclass(frozen=True, eq=False)
class Macro:
    name: Token
    parameters: tuple[str, ...] | None  # None for one without parentheses.
    body: Sequence[Token]
    start: int
    end: int  # Just after the line break that ends it.
    source: "SourceText" = field(repr=False)


class Directive(NamedTuple):
    words: tuple[str, ...]  # The first two after the `#`.
    end: int
    depth: int  # How many conditionals are open after it.


class SourceText:
    """`code` is what lies outside directives, with one token standing for each directive."""

    def __init__(self, name: str, text: str) -> None:
        self.name, self.text = name, text
        self.code: list[Token] = []
        self.macros: list[Macro] = []
        self.includes: list[str] = []
        self.directives: list[Directive] = []
        self._depth = 0
        for tokens, end in _logical_lines(text):
            if tokens[0].text == "#":
                self.code.append(tokens[0]._replace(kind="directive"))
                self._read_directive(tokens, end)
            else:
                self.code += tokens

    def indices_on(self, line: int) -> range:
        first, last = (bisect_left(self.code, number, key=lambda token: token.line) for number in (line, line + 1))
        return range(first, last)

    def index_at(self, line: int, column: int) -> int | None:
        """The token at a compiler's column, which counts bytes from 1."""
        for index in self.indices_on(line):
            token = self.code[index]
            before = self.text[self.text.rfind("\n", 0, token.start) + 1:token.start].removeprefix("\ufeff")
            if 0 < column - len(before.encode(errors="surrogateescape")) <= len(token.text):
                return index
        return None

    def _read_directive(self, tokens: list[Token], end: int) -> None:
        word = tokens[1].text if len(tokens) > 1 else ""
        if word.startswith("if"):
            self._depth += 1
        elif word == "endif":
            self._depth -= 1
        elif word == "include" and len(tokens) > 2:
            self.includes.append(self.text[tokens[2].start + 1:tokens[-1].end - 1])
        elif word == "define" and len(tokens) > 2:
            self.macros.append(self._macro(tokens, end))
        self.directives.append(Directive(tuple(token.text for token in tokens[1:3]), end, self._depth))

    def _macro(self, tokens: list[Token], end: int) -> Macro:
        name, rest = tokens[2], tokens[3:]
        texts = [token.text for token in rest]
        if texts[:1] != ["("] or rest[0].start != name.end or ")" not in texts:
            return Macro(name, None, rest, tokens[0].start, end, self)
        close = texts.index(")")
        parameters = tuple("__VA_ARGS__" if text == "..." else text for text in texts[1:close] if text != ",")
        return Macro(name, parameters, rest[close + 1:], tokens[0].start, end, self)


def _logical_lines(text: str) -> Iterator[tuple[list[Token], int]]:
    tokens: list[Token] = []
    line = 1
    for match in _TOKEN.finditer(text):
        kind = match.lastgroup or ""
        if kind == "newline" and tokens:
            yield tokens, match.end()
            tokens = []
        elif kind not in ("space", "newline"):
            tokens.append(Token(kind, match[0], match.start(), line))
        line += match[0].count("\n")
    if tokens:
        yield tokens, len(text)
