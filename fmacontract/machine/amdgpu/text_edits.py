"""Adding lines to a user's text, in its own indentation and line ending."""

from collections.abc import Iterable


def line_ending(text: str) -> str:
    return "\r\n" if "\r\n" in text else "\n"


def preceded(line: str, new: Iterable[str], ending: str) -> str:
    """A line with new ones before it, indented as it is."""
    indent = line[:len(line) - len(line.lstrip(" \t"))]
    return "".join(indent + text + ending for text in new) + line
