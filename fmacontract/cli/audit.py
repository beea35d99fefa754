from functools import partial
from typing import Any

import click

from fmacontract.cli.options import PATH, mode_options_with_cpus
from fmacontract.cli.output import finish, format_option


@click.command("audit", short_help="List the sites where fusing can do harm.")
@click.argument("sources", metavar="FILE...", nargs=-1, required=True, type=PATH)
@click.option("--all", "show_all", is_flag=True, help="List low sites and those in the baseline too.")
@click.option("--any-cpu", is_flag=True, help="Rate every site that the flags license, whatever the target fuses.")
@click.option("--fail-on", type=click.Choice(["high", "medium", "low", "never"]), default="medium", show_default=True,
              help="The least severity that makes the exit status 1.")
@click.option("--baseline", metavar="FILE", type=PATH, help="Accepted findings, which are hidden and do not fail.")
@click.option("--write-baseline", metavar="FILE", type=PATH,
              help="Accept every current finding, and record them in FILE.")
@click.option("--assume", metavar="'NAME>=0'", multiple=True,
              help="A comparison that a variable always satisfies. May be given several times.")
@click.option("--compiler", metavar="COMMAND", help="The compiler and flags for a source file.  [default: $CC $CFLAGS]")
@click.option("--patch", metavar="OUT.diff", type=PATH, help="Write a patch that stops fusion on the listed lines.")
@click.option("--repro", metavar="DIR", type=PATH, help="Write a small C program for each listed finding.")
@format_option("sarif")
@mode_options_with_cpus
def command(sources: tuple[str, ...], show_all: bool, output_format: str, **options: Any) -> None:
    """List the sites where fusing can do harm, each with an input that shows it and a remedy.

    FILE is a C, C++ or CUDA file, compile_commands.json or its folder, LLVM IR or a folder of it, assembly, an object,
    a library, a program, PTX, a cubin, an hsaco, or `-`. Compile with -g to get source lines.

    \b
    Examples:
      fmacontract audit build/ --patch fix.diff
      fmacontract audit kernel.ll --mcpu=haswell,gfx906
    """
    from fmacontract.commands.audit.command import audit
    from fmacontract.commands.audit.rendering import audit_sarif, audit_text

    finish(audit(sources, list_low=show_all or output_format == "json", **options), output_format,
           {"text": partial(audit_text, show_all=show_all), "sarif": partial(audit_sarif, show_all=show_all)})
