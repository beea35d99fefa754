"""Errors that point at a word of a rule file."""

import difflib
from collections.abc import Iterable

from lark import Token, Tree

from fmacontract.support.errors import InputError

Parsed = Token | Tree[Token]


def first_token(parsed: Parsed) -> Token:
    while isinstance(parsed, Tree):
        parsed = parsed.children[0]
    return parsed


def subtrees(parsed: Tree[Token]) -> list[Tree[Token]]:
    return [child for child in parsed.children if isinstance(child, Tree)]


def error_at(parsed: Parsed, message: str) -> InputError:
    """The reader adds the file's name."""
    token = first_token(parsed)
    return InputError(message, None, token.line, token.column)


def unknown_word(token: Token, what: str, known: Iterable[str]) -> InputError:
    known = list(known)
    close = difflib.get_close_matches(token[:80], known, 1)
    hint = f"did you mean '{close[0]}'?" if close else f"expected one of {', '.join(known)}"
    return error_at(token, f"unknown {what} '{token[:80]}'; {hint}")


def needs_version_2(token: Token) -> InputError:
    return error_at(token, f"'{token}' needs the line 'version 2' at the top of the file")


def wrong_count(word: Token, what: str, expected: int, given: int) -> InputError:
    plural = "" if expected == 1 else "s"
    return error_at(word, f"{word} takes {expected} {what}{plural}, not {given}")
