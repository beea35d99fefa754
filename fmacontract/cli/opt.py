"""`fmacontract opt`."""

from typing import Any

import click

from fmacontract.cli.combiner_options import combiner_options
from fmacontract.cli.options import PATH, mode_options
from fmacontract.cli.output import json_text, print_message, print_notes
from fmacontract.support import files
from fmacontract.support.destinations import are_several
from fmacontract.toolchain import embedded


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
    embedded.warm_up()
    from fmacontract.commands.opt.batch import optimize_all

    prints_json = output_format == "json" or report == files.STANDARD_STREAM
    writes_ir = output != files.STANDARD_STREAM or not (diff or prints_json)
    if diff and prints_json:
        raise click.UsageError("--diff and the JSON report cannot both go to standard output")
    if writes_ir and output == files.STANDARD_STREAM and are_several(sources):
        raise click.UsageError("several files need -o FOLDER, --diff or --format json")
    batch = optimize_all(sources, output, report, witnesses=prints_json or bool(report), **options)
    print_notes(batch.notes)
    if report and report != files.STANDARD_STREAM:
        files.write(report, json_text(batch.report))
    if writes_ir:
        batch.write_ir()
    if diff:
        files.write(files.STANDARD_STREAM, "".join(module.diff() for module in batch.modules))
    if prints_json:
        files.write(files.STANDARD_STREAM, json_text(batch.report))
    print_message("\n".join(module.summary() for module in batch.modules))
