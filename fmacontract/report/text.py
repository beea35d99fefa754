"""Pieces of plain-text reports."""

import os
import sys

import click

VERDICT_COLOURS = {"exact": "green", "allowed": "green", "wrong": "red", "unknown": "yellow", "unsupported": "yellow"}


def coloured(text: str, colour: str) -> str:
    """For standard output: colour only on a terminal, and never under NO_COLOR."""
    return click.style(text, fg=colour) if sys.stdout.isatty() and not os.environ.get("NO_COLOR") else text


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"
