"""Pieces of plain-text reports."""

import os
import re
import sys

import click

VERDICT_COLOURS = {"exact": "green", "allowed": "green", "wrong": "red", "unknown": "yellow", "unsupported": "yellow"}

_OWN_ESCAPE = "\ud800"  # No decoded text can hold this.
_CONTROL = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]|\r(?!\n)")


def coloured(text: str, colour: str) -> str:
    """For standard output, through `for_terminal`: colour only on a terminal, and never under NO_COLOR."""
    if not sys.stdout.isatty() or os.environ.get("NO_COLOR"):
        return text
    opening, closing = click.style("|", fg=colour).replace("\x1b", _OWN_ESCAPE).split("|")
    return opening + text + closing


def for_terminal(text: str) -> str:
    """Control characters from users' names and files are shown, not obeyed."""
    return _CONTROL.sub(lambda match: ascii(match[0])[1:-1], text).replace(_OWN_ESCAPE, "\x1b")


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"
