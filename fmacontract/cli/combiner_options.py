"""The options that `opt` and `explain` share."""

from collections.abc import Callable
from typing import Any, TypeVar

import click

from fmacontract.cli.options import PATH

F = TypeVar("F", bound=Callable[..., Any])


def combiner_options(command: F) -> F:
    """The command receives `policy`, `strict` and `rules`."""
    options: tuple[Callable[[F], F], ...] = (
        click.option("--policy", type=click.Choice(["llvm", "fewest", "safe"]), default="llvm", show_default=True,
                     help="Decide as llc does; leave the fewest instructions; or fuse all but what `audit` flags."),
        click.option("--strict", is_flag=True, help="Apply only rewrites that keep every bit."),
        click.option("--rules", multiple=True, metavar="FILE", type=PATH,
                     help="Also apply your own rules, once they are proved."),
    )
    for option in reversed(options):
        command = option(command)
    return command
