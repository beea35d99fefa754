from typing import Unpack

import click

from fmacontract.cli.options import PATH, mode_options
from fmacontract.cli.output import finish, format_option
from fmacontract.commands.eval.command import as_text, evaluate
from fmacontract.ir.modes import ModeOptions
from semantics.environment import STATIC_ROUNDINGS, Tininess


@click.command("eval", short_help="Compute a function's results as written, bit for bit.")
@click.argument("file", type=PATH)
@click.option("--inputs", required=True, type=PATH, metavar="ROWS.csv",
              help="The header names parameters; cells are 0x bit patterns or decimal numbers.")
@click.option("--function", metavar="NAME", help="The function to run, where the file has several.")
@click.option("--rounding", type=click.Choice([mode.value for mode in STATIC_ROUNDINGS]), default="rn",
              show_default=True, help="To nearest even, to nearest away, toward zero, down or up.")
@click.option("--tininess", type=click.Choice([model.value for model in Tininess]), default="after-rounding",
              show_default=True, help="When a result counts as small enough to flush.")
@mode_options
@format_option()
def command(file: str, inputs: str, function: str | None, rounding: str, tininess: str, output_format: str,
            **options: Unpack[ModeOptions]) -> None:
    """Compute a function's results as written, bit for bit.

    \b
    Example:
      fmacontract eval kernel.ll --inputs rows.csv --denormal-fp-math=preserve-sign
    """
    report = evaluate(file, inputs, function=function, rounding=rounding, tininess=tininess, **options)
    finish(report, output_format, {"text": as_text})
