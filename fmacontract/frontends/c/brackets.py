"""Tokens nested by their brackets."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from fmacontract.frontends.c.tokens import Token

_CLOSERS = {"(": ")", "[": "]", "{": "}"}
_IN_TEMPLATE_ARGUMENTS = ("::", ",", "*", "&")
_AFTER_TEMPLATE_ARGUMENTS = ("(", "::", "{", "*", "/", ")", ";", ",", "&")
_LONGEST_TEMPLATE_ARGUMENTS = 40


@dataclass(eq=False)
class Bracketed:
    """`text` is the opening bracket, which is `<` for a template's arguments."""

    text: str
    start: int
    line: int
    end: int
    items: list["Item"] = field(default_factory=list)
    kind = "brackets"


Item = Token | Bracketed
Phrase = Sequence[Item]


def nested(tokens: Sequence[Token]) -> Bracketed:
    """Brackets need not balance, since each branch of a conditional may open one."""
    end = tokens[-1].end if tokens else 0
    opened = [Bracketed("{", 0, 1, end)]
    template_end = -1
    for index, token in enumerate(tokens):
        if token.text == "<" and index > template_end:
            template_end = _template_end(tokens, index)
            if template_end > index:
                arguments: list[Item] = [*tokens[index + 1:template_end]]
                opened[-1].items.append(Bracketed("<", token.start, token.line, tokens[template_end].end, arguments))
        if index <= template_end:
            continue
        if token.text in _CLOSERS:
            inner = Bracketed(token.text, token.start, token.line, end)
            opened[-1].items.append(inner)
            opened.append(inner)
        elif token.text in _CLOSERS.values():
            _close(opened, token)
        else:
            opened[-1].items.append(token)
    return opened[0]


def _close(opened: list[Bracketed], closer: Token) -> None:
    for depth in range(len(opened) - 1, 0, -1):
        if _CLOSERS[opened[depth].text] == closer.text:
            for group in opened[depth:]:
                group.end = closer.end
            del opened[depth:]
            return


def _template_end(tokens: Sequence[Token], start: int) -> int:
    """The index of the `>` that closes a template's arguments, or -1 if this `<` compares."""
    if not start or tokens[start - 1].kind != "name":
        return -1
    depth = 0
    for index in range(start, min(start + _LONGEST_TEMPLATE_ARGUMENTS, len(tokens) - 1)):
        token = tokens[index]
        if token.text in ("<", ">", ">>"):
            depth += 1 if token.text == "<" else -len(token.text)
        elif token.kind not in ("name", "number") and token.text not in _IN_TEMPLATE_ARGUMENTS:
            return -1
        if depth <= 0:
            has_comma = any(inner.text == "," for inner in tokens[start:index])
            is_followed = tokens[index + 1].text in _AFTER_TEMPLATE_ARGUMENTS or not has_comma
            return index if is_followed or _declares(tokens[index + 1:index + 3]) else -1
    return -1


def _declares(tokens: Sequence[Token]) -> bool:
    return tokens[0].kind == "name" and tokens[-1].text in ("=", ";", "{")


def groups_in(root: Bracketed) -> Iterator[Bracketed]:
    pending = [root]
    while pending:
        group = pending.pop()
        yield group
        pending += [item for item in group.items if isinstance(item, Bracketed) and item.text != "<"]


def function_around(root: Bracketed, item: Item) -> Bracketed | None:
    """The outermost block around `item` that follows a parameter list."""
    group = root
    while True:
        index = bisect_right(group.items, item.start, key=lambda one: one.start) - 1
        inner = group.items[index] if index >= 0 else None
        if not isinstance(inner, Bracketed) or item.start >= inner.end:
            return None
        if inner.text == "{" and any(one.text == "(" for one in group.items[max(index - 3, 0):index]):
            return inner
        group = inner


def tokens_in(phrase: Phrase) -> Iterator[Token]:
    """In order, without the brackets."""
    pending = list(reversed(phrase))
    while pending:
        item = pending.pop()
        if isinstance(item, Bracketed):
            pending += reversed(item.items)
        else:
            yield item


def split(phrase: Phrase, *separators: str) -> list[Phrase]:
    parts: list[list[Item]] = [[]]
    for item in phrase:
        if item.text in separators:
            parts.append([])
        else:
            parts[-1].append(item)
    return [part for part in parts if part]


def arguments_of(call: Bracketed) -> list[Phrase]:
    return split(call.items, ",")
