"""The options that share work out, for `prove` and `hunt`."""

from collections.abc import Callable
from typing import Any, TypeVar

import click

F = TypeVar("F", bound=Callable[..., Any])


def sharing_options(command: F) -> F:
    for option in (
        click.option("--scheduler", metavar="ADDRESS", help="Run on the Dask cluster whose scheduler is at ADDRESS."),
        click.option("--shard", metavar="I/N", help="Do only the Ith of N equal parts, counting from 1."),
        click.option("-j", "--jobs", type=click.IntRange(0), default=0, metavar="N",
                     help="Run N processes at once.  [default: one for each core]"),
    ):
        command = option(command)
    return command
