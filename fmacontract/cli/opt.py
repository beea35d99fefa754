"""`fmacontract opt`."""

from collections.abc import Mapping
from typing import Any

import click

from fmacontract.cli.combiner_options import combiner_options
from fmacontract.cli.destinations import are_several, destinations
from fmacontract.cli.options import PATH, mode_options
from fmacontract.cli.output import json_text, print_notes
from fmacontract.report.results import Report
from fmacontract.support import files


@click.command("opt", short_help="Rewrite each a*b+c as a target would, with a proof.")
@click.argument("sources", metavar="FILE...", nargs=-1, required=True, type=PATH)
@click.option("-o", "--output", default=files.STANDARD_STREAM, metavar="FILE", type=PATH,
              help="Write here, whole or not at all, in place of standard output. A folder, for several files.")
@click.option("--report", metavar="FILE", type=PATH, help="Write each rewrite and its verdict as JSON.")
@click.option("--format", "output_format", type=click.Choice(["text", "json"]), default="text",
              help="json prints the report in place of the IR, which -o still receives.")
@click.option("--diff", is_flag=True, help="Print a unified diff in place of the IR, which -o still receives.")
@combiner_options
@click.option("--pin", is_flag=True, help="Make the decisions final: leave no fmuladd and no `contract`.")
@click.option("--solver", is_flag=True, help="Put each rewrite to Z3, also where the normal form decides it.")
@mode_options
def command(sources: tuple[str, ...], output: str, report: str | None, output_format: str, diff: bool,
            **options: Any) -> None:
    """Choose fma, mad or a multiply and an add for each site of FILE, and apply only what is proved.

    FILE is LLVM IR as text or bitcode, a few bare instructions, a folder, or - for standard input.

    \b
    Examples:
      fmacontract opt kernel.ll --mcpu=gfx900 --denormal-fp-math-f32=preserve-sign
      fmacontract opt kernel.ll --mcpu=haswell --pin -o pinned.ll --report rewrites.json
    """
    from fmacontract.commands.opt.command import optimize
    from fmacontract.frontends.llvm.reader import IR_SUFFIXES

    as_json = output_format == "json" or report == files.STANDARD_STREAM
    if diff and as_json:
        raise click.UsageError("--diff and the JSON report cannot both go to standard output")
    several = are_several(sources)
    writes_ir = output != files.STANDARD_STREAM or not (diff or as_json)
    if several and writes_ir and output == files.STANDARD_STREAM:
        raise click.UsageError("several files need -o FOLDER, --diff or --format json")
    places: Mapping[Any, Any] = destinations(sources, output, *IR_SUFFIXES) if several else {sources[0]: output}
    modules = [optimize(source, witnesses=as_json or bool(report), **options) for source in places]
    notes = Report([], (note for module in modules for note in module.notes)).notes
    print_notes(notes)
    text = json_text(Report((x for module in modules for x in module), notes)) if as_json or report else ""
    if report and report != files.STANDARD_STREAM:
        files.write(report, text)
    for module, place in zip(modules, places.values(), strict=True) if writes_ir else ():
        if several:
            place.parent.mkdir(parents=True, exist_ok=True)
        files.write(place, module.text)
    if diff or as_json:
        files.write(files.STANDARD_STREAM, "".join(module.diff() for module in modules) if diff else text)
    click.echo("\n".join(module.summary() for module in modules), err=True)
