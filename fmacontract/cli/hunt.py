from typing import Any

import click

from fmacontract.cli.options import PATH, mode_options_with_cpus
from fmacontract.cli.output import finish, format_option
from fmacontract.cli.sharing import sharing_options
from fmacontract.commands.hunt.command import DEFAULT_BUDGET, hunt
from fmacontract.report.judgement_formats import RENDERERS


@click.command("hunt", short_help="Search LLVM's back ends for miscompiled multiply-adds.")
@click.option("--budget", type=float, default=DEFAULT_BUDGET, show_default=True, metavar="SECONDS",
              help="Stop after this long.")
@click.option("--limit", type=click.IntRange(1), metavar="N",
              help="Stop after the first N expressions, over all shards. Unlike a budget, this repeats exactly.")
@click.option("--seed", type=int, default=0, show_default=True, help="Orders the expressions and draws mixed flags.")
@click.option("--llc-path", metavar="PATH", type=PATH, help="Test this llc instead of the embedded LLVM 22.")
@sharing_options
@mode_options_with_cpus
@format_option("junit")
def command(mcpu: tuple[str, ...], output_format: str, **settings: Any) -> None:
    """Compile small multiply-add expressions over types, flags and modes, and report what is miscompiled.

    Faults are grouped by cause, each with its smallest function, ready to file.

    \b
    Example:
      fmacontract hunt --mcpu=gfx900,haswell --budget 120
    """
    finish(hunt(mcpu, progress=True, **settings), output_format, RENDERERS)
