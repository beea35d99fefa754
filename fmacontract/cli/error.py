"""The `error` command's options."""

from typing import Any

import click

from fmacontract.cli.options import PATH, mode_options
from fmacontract.cli.output import finish, format_option
from fmacontract.commands.error.settings import DEFAULT_TIMEOUT


@click.command("error", short_help="Bound the rounding error, as written and fused.")
@click.argument("sources", metavar="FILE...", nargs=-1, required=True, type=PATH)
@click.option("--range", "ranges", metavar="[NAME=]LO:HI", multiple=True,
              help="The range of one input or, without a name, of all the others.")
@click.option("--function", metavar="NAME", help="Measure only this function.")
@click.option("--reference", metavar="EXPR", help="Measure against this function, such as 'exp(x)', in ulps.")
@click.option("--libm-ulps", metavar="N", default=0.5, show_default=True, help="How far a call to libm may err.")
@click.option("--compiler", metavar="COMMAND", help="Clang and its flags, for a source file.  [default: $CC $CFLAGS]")
@click.option("--timeout", metavar="SECONDS", default=DEFAULT_TIMEOUT, show_default=True, help="Time for each output.")
@click.option("--samples", metavar="N", type=int,
              help="Random inputs for the distribution: 2000 by default, fewer for a large function.")
@click.option("--seed", metavar="N", default=0, show_default=True, help="Seed of the samples and the search.")
@click.option("--plot", metavar="FILE", type=PATH, help="Draw the errors into a .png, .svg or .pdf file.")
@format_option()
@mode_options
def command(sources: tuple[str, ...], ranges: tuple[str, ...], output_format: str, **options: Any) -> None:
    """Bound the rounding error over a range of inputs, as written and fused, and find the worst input.

    FILE is LLVM IR, FPCore or C, a folder of IR and FPCore, or `-`.

    \b
    Example:
      fmacontract error poly.ll --range x=-1:1 --plot errors.png
      fmacontract error expf.c --range x=-10:10 --reference "exp(x)"
    """
    from fmacontract.commands.error.command import error
    from fmacontract.commands.error.rendering import accuracy_text

    finish(error(sources, ranges, progress=True, **options), output_format, {"text": accuracy_text})
