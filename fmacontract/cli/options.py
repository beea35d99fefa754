"""The mode options that every command shares, spelled as llc spells those that it has, with one dash or two."""

from collections.abc import Callable
from typing import Any, TypeVar

import click

F = TypeVar("F", bound=Callable[..., Any])

# Only so that the shell completes file names: `files` says what is wrong with a path.
PATH = click.Path(allow_dash=True, readable=False)

_MODES = "ieee, preserve-sign, positive-zero or dynamic"


def _option(name: str, metavar: str, text: str, **settings: Any) -> Callable[[F], F]:
    return click.option(f"--{name}", f"-{name}", name.replace("-", "_"), metavar=metavar, help=text, **settings)


def _complete_cpu(context: click.Context, parameter: click.Parameter, typed: str) -> list[str]:
    from fmacontract.targets.cpus import known_cpus

    earlier, comma, last = typed.rpartition(",")
    return [earlier + comma + cpu for cpu in known_cpus() if cpu.startswith(last)]


def _with_modes(command: F, cpu_option: Callable[[F], F]) -> F:
    options: tuple[Callable[[F], F], ...] = (
        _option("mtriple", "TRIPLE", "Target triple, in place of the module's."),
        cpu_option,
        _option("mattr", "+A,-B", "Features to switch on or off, such as +fast-fmaf.", multiple=True,
                callback=lambda context, parameter, values: ",".join(values) or None),
        _option("denormal-fp-math", "OUT[,IN]", f"Denormal mode: {_MODES}."),
        _option("denormal-fp-math-f32", "OUT[,IN]", "The same, for float alone."),
        _option("fp-contract", "on|fast|off", "fast flags every operation `contract`; off splits fmuladd."),
        _option("nan-bits", "keep|ignore", "ignore makes all NaNs equal, whatever their sign and payload."),
        _option("langref", "22|23", "The LLVM whose `nsz` is meant; by default the one that wrote the file."),
    )
    for option in reversed(options):
        command = option(command)
    return command


def mode_options(command: F) -> F:
    """The command receives the keywords of `fmacontract.ir.modes.ModeOptions`."""
    return _with_modes(command, _option("mcpu", "CPU", "Target CPU, such as gfx900, sm_90 or haswell.",
                                        shell_complete=_complete_cpu))


def mode_options_with_cpus(command: F) -> F:
    """As `mode_options`, but `mcpu` is a tuple."""
    return _with_modes(command, _option(
        "mcpu", "CPU[,CPU...]", "Target CPUs, such as gfx900, sm_90 or haswell.", multiple=True,
        shell_complete=_complete_cpu,
        callback=lambda context, parameter, values: tuple(cpu for value in values for cpu in value.split(",") if cpu)))
