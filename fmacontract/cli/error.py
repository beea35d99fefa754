from typing import Any

import click

from fmacontract.cli.options import PATH, mode_options
from fmacontract.cli.output import finish, format_option


@click.command("error", short_help="Bound the rounding error, as written and fused.")
@click.argument("sources", metavar="FILE...", nargs=-1, required=True, type=PATH)
@click.option("--range", "ranges", metavar="[NAME=]LO:HI", multiple=True,
              help="The range of one input or, without a name, of all the others.")
@click.option("--function", metavar="NAME", help="Measure only this function.")
@click.option("--samples", metavar="N", type=int,
              help="Random inputs for the distribution: 2000 by default, fewer for a large function.")
@click.option("--seed", metavar="N", default=0, show_default=True, help="Seed of the samples and the search.")
@click.option("--plot", metavar="FILE", type=PATH, help="Draw the errors into a .png, .svg or .pdf file.")
@format_option()
@mode_options
def command(sources: tuple[str, ...], ranges: tuple[str, ...], output_format: str, **options: Any) -> None:
    """Bound the rounding error over a range of inputs, as written and fused, and find the worst input.

    FILE is LLVM IR or FPCore, a folder of them, or `-`.

    \b
    Example:
      fmacontract error poly.ll --range x=-1:1 --plot errors.png
    """
    from fmacontract.commands.error.command import error
    from fmacontract.commands.error.rendering import accuracy_text

    finish(error(sources, ranges, **options), output_format, {"text": accuracy_text})
