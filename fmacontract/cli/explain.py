"""`fmacontract explain`."""

from typing import Any

import click

from fmacontract.cli.combiner_options import combiner_options
from fmacontract.cli.options import PATH, mode_options_with_cpus
from fmacontract.cli.output import finish, format_option, print_notes
from fmacontract.support import files


@click.command("explain", short_help="Say what becomes of each a*b+c, and why.")
@click.argument("sources", metavar="FILE...", nargs=-1, required=True, type=PATH)
@click.option("--matrix", is_flag=True, help="A table of the sites across modes, or across several --mcpu.")
@click.option("--dot", is_flag=True, help="The graph before and after, for Graphviz.")
@click.option("--llc", is_flag=True, help="Add what LLVM's back end really does, and flag any disagreement.")
@click.option("--llc-path", metavar="PROGRAM", type=PATH, help="As --llc, with your own build of llc.")
@combiner_options
@format_option()
@mode_options_with_cpus
def command(sources: tuple[str, ...], matrix: bool, dot: bool, llc: bool, llc_path: str | None, output_format: str,
            mcpu: tuple[str, ...], **options: Any) -> None:
    """For each site: the decision, the reason, the verdict, and an input on which the bits differ.

    \b
    Examples:
      fmacontract explain kernel.ll --mcpu=gfx906
      fmacontract explain kernel.ll --matrix
      fmacontract explain kernel.ll --matrix --mcpu=gfx900,gfx1100,sm_90,haswell
      fmacontract explain kernel.ll --dot | dot -Tsvg > kernel.svg
    """
    from fmacontract.commands.explain.command import explain
    from fmacontract.commands.explain.matrix_rendering import matrix_text
    from fmacontract.commands.explain.rendering import explanation_text
    from fmacontract.commands.opt.command import optimize

    if matrix + dot + (llc or llc_path is not None) > 1:
        raise click.UsageError("choose one of --matrix, --dot and --llc")
    if dot:
        if len(sources) > 1 or len(mcpu) > 1 or output_format != "text":
            raise click.UsageError("--dot takes one file and one CPU, and has no --format")
        optimized = optimize(sources[0], mcpu=mcpu[0] if mcpu else None, **options)
        print_notes(optimized.notes)
        files.write(files.STANDARD_STREAM, optimized.dot())
    elif matrix:
        finish(explain(sources, matrix=True, mcpu=mcpu, **options), output_format, {"text": matrix_text})
    else:
        finish(explain(sources, llc=llc, llc_path=llc_path, mcpu=mcpu, **options), output_format,
               {"text": explanation_text})
