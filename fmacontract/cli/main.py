"""The entry point: finds the command, and turns every expected failure into a message and an exit status."""

import os
import signal
import sys
from importlib import import_module

import click

from fmacontract.errors import InputError
from fmacontract.results import Status
from fmacontract.version import __version__

# Each is a module of this package with a `command`, imported only when it runs.
COMMANDS = ("opt", "explain", "check", "prove", "eval", "audit", "error", "hunt", "amdgpu")
INTERRUPTED = 128 + signal.SIGINT
PIPE_CLOSED = 141


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        command: click.Command = import_module(f"fmacontract.cli.{cmd_name}").command
        return command

    def invoke(self, ctx: click.Context) -> None:
        # Caught here because click would report both as status 1, which means a fault was found.
        try:
            super().invoke(ctx)
            sys.stdout.flush()
        except KeyboardInterrupt:
            ctx.exit(INTERRUPTED)
        except BrokenPipeError:
            _discard_output()
            ctx.exit(PIPE_CLOSED)
        except (InputError, OSError, MemoryError) as error:
            click.echo(f"error: {error or 'out of memory'}", err=True)
            if isinstance(error, OSError):
                _discard_output()
            ctx.exit(Status.BAD_INPUT)


def _discard_output() -> None:
    """Keep Python's flush at exit from failing a second time."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(__version__, prog_name="fmacontract")
def cli() -> None:
    """Decide where a*b+c becomes fma, mad or stays a multiply and an add, and prove each rewrite.

    \b
    Example:
      fmacontract explain kernel.ll --matrix

    Exit status: 0 nothing wrong; 1 a wrong verdict or a finding; 2 bad input; 3 something unknown or unsupported.
    """


def main() -> None:
    cli(prog_name="fmacontract")
