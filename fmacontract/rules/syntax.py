"""Rule text to a tree. What the words mean is left to `fmacontract.rules.reader`."""

import re
from collections.abc import Iterator
from functools import cache

from lark import Lark, Token, Tree, UnexpectedCharacters, UnexpectedToken
from lark.lark import PostLex

from fmacontract.support.errors import InputError

MAX_NESTING = 64

GRAMMAR = r"""
start: (version _NL)? rule*
version: "version" NUMBER
rule: "rule" NAME _NL (_line _NL)*
_line: _clause | only | choice | binding | rewrite
_clause: claim | expect | requires | prefer
only: NAME ":" _clause
choice: "for" variables "in" option ("," option)*
variables: NAME ("," NAME)*
option: _word | OPEN _word ("," _word)* CLOSE
_word: NAME | OR
claim: "claim" NUMBER? NAME
expect: "expect" NAME
requires: "requires" guard ("," guard)*
prefer: "prefer" guard ("," guard)*
guard: test (OR test)*
test: NOT? words (RELATION words)?
binding: NAME "=" expression
rewrite: expression "=>" expression
expression: (words | disjunction) ("," words)*
disjunction: OR _operand+ -> words
words: _operand+
_operand: NAME | NUMBER | group
group: OPEN (expression | binding) CLOSE

NOT: "not"
OR: "or"
OPEN: "("
CLOSE: ")"
RELATION: /<=|>=|==|!=|<|>/
NUMBER.2: /[-+]?(\.?\d([ep][-+]|[\w.])*|(inf|nan|min_normal|max_finite)(?![\w.-]))/i
NAME: /(%\w|[^\W\d])[\w.]*(-[\w.]+)*\??/
_NL: /\n/
%ignore /[^\S\n]+|[#;][^\n]*/
"""

_SPELLINGS = {"_NL": "the end of the line", "NAME": "a name", "NUMBER": "a number", "RELATION": "a comparison",
              "$END": "the end of the file"}
_JOINS_NEXT_LINE = {",", "=>", "\n"}


class _Lines(PostLex):
    """Drops empty lines, and lets a line go on inside parentheses, after a comma and around `=>`."""

    def process(self, stream: Iterator[Token]) -> Iterator[Token]:
        opened: list[Token] = []
        previous, line_end = None, None
        for token in stream:
            if token.type == "_NL":
                if not opened and previous is not None and previous not in _JOINS_NEXT_LINE:
                    line_end = line_end or token
                continue
            if line_end is not None and token != "=>":
                yield line_end
            if token.type == "OPEN":
                opened.append(token)
                if len(opened) > MAX_NESTING:
                    raise InputError(f"nested deeper than the limit of {MAX_NESTING}", None, token.line, token.column)
            elif token.type == "CLOSE" and opened:
                opened.pop()
            elif opened and token == "=>":
                break
            previous, line_end = token, None
            yield token
        if opened:
            raise InputError("this '(' is never closed", None, opened[-1].line, opened[-1].column)
        if line_end is not None:
            yield line_end


@cache
def _parser() -> Lark:
    return Lark(GRAMMAR, parser="lalr", lexer="basic", postlex=_Lines())


def _spelling(terminal: str) -> str:
    return _SPELLINGS.get(terminal) or f"'{_parser().get_terminal(terminal).pattern.value}'"


def parse(text: str, file: str) -> Tree[Token]:
    try:
        return _parser().parse(re.sub(r"\r\n?", "\n", text) + "\n")
    except UnexpectedCharacters as error:
        raise InputError(f"unexpected character {error.char!r}", file, error.line, error.column) from None
    except UnexpectedToken as error:
        found = _SPELLINGS[error.token.type] if error.token.type in ("_NL", "$END") else f"'{error.token[:40]}'"
        expected = ", ".join(sorted(_spelling(name) for name in error.accepts or error.expected))
        raise InputError(f"found {found} where one of these should be: {expected}", file, error.line,
                         error.column) from None
    except InputError as error:
        raise InputError(error.message, file, error.line, error.column) from None
