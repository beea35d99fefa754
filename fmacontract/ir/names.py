"""Names of values, blocks and globals. Whatever a program came from, they are spelled as LLVM spells them."""

import re

_PLAIN = re.compile(r"[-a-zA-Z$._][-\w$.]*", re.ASCII)
_BACKSLASH = re.compile(r"\\(?!0[AD])")
_ESCAPE = re.compile(rb"\\(\\|[0-9a-fA-F]{2})")


def unescaped_bytes(body: str) -> bytes:
    """The bytes that a string's contents stand for."""
    return _ESCAPE.sub(lambda match: b"\\" if match[1] == b"\\" else bytes([int(match[1], 16)]), body.encode())


def unescaped(body: str) -> str:
    return on_one_line(unescaped_bytes(body).decode(errors="backslashreplace") if "\\" in body else body)


def on_one_line(name: str) -> str:
    """A line break stays spelled out, so that no name can start a line of a report."""
    return name.replace("\n", "\\0A").replace("\r", "\\0D")


def plain_name(spelling: str) -> str:
    """A name without its sigil and quotes. `%"5"` keeps them, because it is not `%5`."""
    if spelling[1:2] != '"' or spelling[2:-1].isdigit():
        return spelling[1:]
    return unescaped(spelling[2:-1])


def canonical(spelling: str) -> str:
    """A name without the quotes that it does not need."""
    if spelling[1] != '"':
        return spelling
    name = plain_name(spelling)
    return spelling[0] + name if _PLAIN.fullmatch(name) else on_one_line(spelling)


def spelled(sigil: str, name: str) -> str:
    """The reverse of `plain_name`."""
    if _PLAIN.fullmatch(name) or (name.isascii() and name.isdigit()):
        return sigil + name
    return sigil + '"' + on_one_line(_BACKSLASH.sub(r"\\5C", name).replace('"', "\\22")) + '"'
