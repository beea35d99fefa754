"""Finds the command, and turns every expected failure into a message and an exit status."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib import import_module

import click

from fmacontract.report.results import Status
from fmacontract.support.errors import InputError
from fmacontract.support.version import __version__

# Each is a module of this package with a `command`, imported only when it runs.
_BY_READER = {
    "If your results changed": ("blame", "audit"),
    "If you work on a compiler": ("check", "prove", "opt", "explain", "hunt", "amdgpu"),
    "If you study rounding error": ("error", "eval"),
}
COMMANDS = tuple(name for names in _BY_READER.values() for name in names)
PIPE_CLOSED = 141


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        command: click.Command = import_module(f"fmacontract.cli.{cmd_name}").command
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        width = max(map(len, COMMANDS))
        for reader, names in _BY_READER.items():
            commands = {name: command for name in names if (command := self.get_command(ctx, name))}
            with formatter.section(reader):
                formatter.write_dl([(name.ljust(width), command.get_short_help_str(formatter.width))
                                    for name, command in commands.items()])

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        with _failures_reported():  # --help and --version print here.
            return super().parse_args(ctx, args)

    def invoke(self, ctx: click.Context) -> None:
        with _failures_reported():
            super().invoke(ctx)


@contextmanager
def _failures_reported() -> Iterator[None]:
    """Click or Python would end each of these with status 1, which means that a fault was found."""
    try:
        yield
    except BrokenPipeError:
        _discard_output()
        sys.exit(PIPE_CLOSED)
    except (InputError, OSError, MemoryError) as error:
        try:
            click.echo(f"error: {_cause(error)}", err=True)
        except OSError:
            _discard_output()
        if isinstance(error, OSError):
            _discard_output()
        sys.exit(Status.BAD_INPUT)


def _cause(error: Exception) -> str:
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    return "out of memory" if isinstance(error, MemoryError) else str(error)


def _discard_output() -> None:
    """Keep Python's flush at exit from failing a second time."""
    for stream in sys.stdout, sys.stderr:
        with suppress(OSError):  # A stream that a caller has replaced may have no descriptor.
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(__version__, prog_name="fmacontract")
def cli() -> None:
    """A compiler may fuse a*b+c into one instruction that rounds once, not twice. This finds the lines where that
    changes your results, and proves whether a rewrite may.

    \b
    Examples:
      fmacontract blame --patch fix.diff -- ./test
      fmacontract explain kernel.ll --matrix

    Exit status: 0 nothing wrong; 1 a wrong verdict or a finding; 2 bad input; 3 something unknown or unsupported.
    """


def main() -> None:
    with _failures_reported():  # Click prints usage errors itself.
        cli(prog_name="fmacontract")
