import os
from collections.abc import Mapping
from typing import Any, NoReturn

import click

from fmacontract.cli.options import PATH, mode_options
from fmacontract.cli.output import finish, format_option
from fmacontract.commands.amdgpu.reports import PatchedReport, joined
from fmacontract.report.results import Report, Status
from fmacontract.support import files
from fmacontract.support.destinations import are_several, destinations

_sources = click.argument("sources", metavar="FILE...", nargs=-1, required=True, type=PATH)
_output = click.option("-o", "--output", metavar="OUT", type=click.Path(allow_dash=True),
                       help="Write the changed text here instead of to standard output.")


def _lines(report: Report[Any]) -> str:
    """The results, one after another. Those that are errors go to standard error at once."""
    for result in report:
        if result.status is Status.BAD_INPUT:
            click.echo(result.describe(), err=True)
    return "".join(f"{result.describe()}\n" for result in report if result.status is not Status.BAD_INPUT)


def _finish_listings(reports: Mapping[files.Source, Report[Any]], output_format: str) -> NoReturn:
    """Among several files, each starts with its name as a comment."""
    def text(_: Report[Any]) -> str:
        if len(reports) == 1:
            return _lines(*reports.values())
        return "".join(f"; {os.fspath(path)!r}\n{_lines(each)}" for path, each in reports.items())

    finish(joined(reports), output_format, {"text": text})


def _finish_rewrite(report: PatchedReport[Any], output_format: str, output: str | None) -> NoReturn:
    """The changed text takes standard output, and the results move to standard error."""
    def text(_: Report[Any]) -> str:
        click.echo(_lines(report), err=True, nl=False)
        return report.text or ""

    to_file = output not in (None, files.STANDARD_STREAM)
    if output and to_file and report.text is not None:
        files.write(output, report.text)
    finish(report, output_format, {"text": _lines if to_file or report.text is None else text})


@click.group("amdgpu", short_help="Assemble, run, check and legalize AMDGPU machine code.")
def command() -> None:
    """The AMDGPU machine level: assembly, execution, descriptors, hazards and legalization.

    \b
    Example:
      fmacontract amdgpu hazards kernel.s --mcpu=gfx1100
    """


@command.command("asm", short_help="Encode vector instructions.")
@_sources
@mode_options
@format_option()
def _asm(sources: tuple[str, ...], output_format: str, **options: Any) -> None:
    """Encode vector instructions, and print them as llvm-mc -show-encoding does.

    \b
    Example:
      echo 'v_add_f32 v1, -|v2|, v3 src0_sel:WORD_1' | fmacontract amdgpu asm - --mcpu=gfx900
    """
    from fmacontract.commands.amdgpu.assembler import asm

    _finish_listings({path: asm(path, **options) for path in files.expand(sources, ".s")}, output_format)


@command.command("disasm", short_help="Decode machine code.")
@_sources
@click.option("--binary", is_flag=True, help="FILE holds the bytes themselves, not a list of them in hexadecimal.")
@mode_options
@format_option()
def _disasm(sources: tuple[str, ...], binary: bool, output_format: str, **options: Any) -> None:
    """Decode bytes listed in memory order: 0xf9,0x06,... or f906..., or the output of asm.

    \b
    Example:
      echo f906020202293502 | fmacontract amdgpu disasm - --mcpu=gfx900
    """
    from fmacontract.commands.amdgpu.assembler import disasm

    paths = files.expand(sources, *([".bin"] if binary else [".hex", ".txt"]))
    _finish_listings({path: disasm(path, binary=binary, **options) for path in paths}, output_format)


def _registers(context: click.Context, parameter: click.Parameter, values: tuple[str, ...]) -> dict[str, str]:
    pairs = [assignment.partition("=") for value in values for assignment in value.split(",")]
    registers = {name.strip(): value for name, equals, value in pairs if equals}
    if len(registers) < len(pairs):
        raise click.BadParameter("expected REGISTER=VALUE, once for each register")
    return registers


@command.command("run", short_help="Execute a snippet on one lane, bit for bit.")
@click.argument("source", metavar="FILE", type=PATH)
@click.option("--set", "registers", multiple=True, metavar="REGISTER=VALUE", callback=_registers,
              help="A register's bits (3, 0x3c00) or number (1.5): a float in v0, a half in v0.l or v0.h, a double "
                   "in v[0:1]. Repeatable, or separated by commas.")
@click.option("--inputs", metavar="ROWS.csv", type=PATH,
              help="Run once for each row of this file, whose header names registers, and print CSV.")
@click.option("--ieee/--no-ieee", default=True, show_default=True, help="The IEEE mode bit; omod works only without.")
@click.option("--dx10-clamp/--no-dx10-clamp", default=True, show_default=True, help="Whether clamp turns NaN into 0.")
@mode_options
@format_option()
def _run(source: str, output_format: str, **options: Any) -> None:
    """Execute a straight-line snippet on one lane, bit for bit, and print the registers that it writes.

    \b
    Example:
      echo 'v_mad_f32 v0, v1, v1, -1.0' | fmacontract amdgpu run - --set v1=0x3f800800 --mcpu=gfx900
    """
    from fmacontract.commands.amdgpu.running import run

    def table(report: Report[Any]) -> str:
        return f"{','.join(report[0].registers)}\n{_lines(report)}"

    finish(run(source, **options), output_format, {"text": table if options["inputs"] else _lines})


@command.command("describe", short_help="Print an instruction's descriptor, and whether it commutes.")
@click.argument("names", metavar="NAME...", nargs=-1, required=True)
@click.option("--folds", is_flag=True, help="Also prove when neg, abs, omod or a selector may be folded in.")
@mode_options
@format_option()
def _describe(names: tuple[str, ...], output_format: str, **options: Any) -> None:
    """Print descriptors, by LLVM's name or by mnemonic, and prove whether their sources commute.

    \b
    Example:
      fmacontract amdgpu describe V_SUB_F32_sdwa V_MIN_LEGACY_F32_sdwa
    """
    from fmacontract.commands.amdgpu.describing import describe

    finish(describe(names, **options), output_format, {"text": _lines})


@command.command("hazards", short_help="Find and fix TRANS-use hazards in gfx11 code.")
@_sources
@click.option("--fix", is_flag=True, help="Print the text with the waits inserted.")
@_output
@mode_options
@format_option()
def _hazards(sources: tuple[str, ...], fix: bool, output: str | None, output_format: str, **options: Any) -> None:
    """Find VALU reads too soon after a TRANS write, in gfx11 MIR or assembly. Exits 1 if there are any.

    \b
    Example:
      fmacontract amdgpu hazards kernel.mir --mcpu=gfx1100 --fix -o fixed.mir
    """
    from fmacontract.commands.amdgpu.hazard_checking import hazards

    if output and not fix:
        raise click.UsageError("--output needs --fix")
    _finish_rewrite(hazards(list(sources), fix=fix, **options), output_format, output)


@command.command("legalize", short_help="Lower cos, sin and G_FMAD as the back end does.")
@_sources
@click.option("--range", metavar="LO:HI", help="Also measure the error that each lowering adds over these inputs.")
@_output
@mode_options
@format_option()
def _legalize(sources: tuple[str, ...], output: str | None, output_format: str, **options: Any) -> None:
    """Lower cos and sin in GlobalISel MIR or in IR, and G_FMAD by denormal mode. Several files need -o FOLDER.

    \b
    Example:
      fmacontract amdgpu legalize trig.ll --mcpu=fiji --range 0:1e6
    """
    from fmacontract.commands.amdgpu.legalizing import legalize

    if not are_several(sources):
        _finish_rewrite(legalize(sources[0], **options), output_format, output)
    if output in (None, files.STANDARD_STREAM):
        raise click.UsageError("several files need -o FOLDER")
    places = destinations(sources, str(output), ".ll", ".bc", ".mir")
    reports = {path: legalize(path, **options) for path in places}
    for path, place in places.items():
        place.parent.mkdir(parents=True, exist_ok=True)
        files.write(place, reports[path].text or "")
    finish(joined(reports), output_format, {"text": _lines})
