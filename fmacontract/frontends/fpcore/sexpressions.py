"""S-expressions, as FPCore writes them."""

import re
from dataclasses import dataclass, field

from fmacontract.support.errors import InputError

MAX_NESTING = 200

_TOKEN = re.compile(r'\s+|;[^\r\n]*|(?P<open>[(\[])|(?P<close>[)\]])'
                    r'|(?P<atom>"(?:[^"\\]|\\.)*"|[^\s()\[\];"]+)|(?P<quote>")')


@dataclass
class Sexpr:
    """An atom has `text`; a list has `items`."""

    file: str
    line: int
    column: int
    text: str = ""
    items: list["Sexpr"] = field(default_factory=list)

    @property
    def head(self) -> str:
        return self.items[0].text if self.items else ""

    def error(self, message: str) -> InputError:
        return InputError(message, self.file, self.line, self.column)


def parse(text: str, file: str) -> list[Sexpr]:
    stack = [Sexpr(file, 1, 1)]
    line, line_start = 1, 0
    for token in _TOKEN.finditer(text):
        node = Sexpr(file, line, token.start() - line_start + 1, token["atom"] or "")
        if token["quote"]:
            raise node.error("this string is never closed")
        if token["close"]:
            if len(stack) == 1:
                raise node.error(f"'{token[0]}' closes nothing")
            stack.pop()
        elif token["open"] or token["atom"]:
            stack[-1].items.append(node)
            if token["open"]:
                stack.append(node)
            if len(stack) > MAX_NESTING + 1:
                raise node.error(f"nested deeper than the limit of {MAX_NESTING}; name parts with let*")
        if "\n" in token[0]:
            line, line_start = line + token[0].count("\n"), token.start() + token[0].rindex("\n") + 1
    if len(stack) > 1:
        raise stack[-1].error("this parenthesis is never closed")
    return stack[0].items
