import os
import signal
import stat
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import click

from fmacontract.cli.options import PATH
from fmacontract.cli.output import finish, format_option
from fmacontract.support import files

_STOPPING_SIGNALS = ("SIGINT", "SIGTERM", "SIGHUP")


@click.command("blame", short_help="Find the source lines whose fusion breaks a command.",
               context_settings={"allow_interspersed_args": False})
@click.argument("words", metavar="-- COMMAND...", nargs=-1, required=True, type=PATH)
@click.option("--binary", "binaries", metavar="FILE", multiple=True, type=PATH,
              help="A program or library that the command uses, such as a test that ctest starts. Repeatable.")
@click.option("--patch", metavar="OUT.diff", type=PATH, help="Write a patch that stops fusion on those lines.")
@click.option("--compile-commands", metavar="PATH", type=PATH,
              help="compile_commands.json or its folder, to verify the patch.  [default: the nearest above the binary]")
@click.option("--ignore", metavar="REGEX", multiple=True,
              help="Leave out of the comparison the text that matches, such as a time. Repeatable.")
@click.option("--stdin", metavar="FILE", type=PATH, help="What each run reads on standard input. `-` reads ours once.")
@click.option("--timeout", type=float, metavar="SECONDS",
              help="A run that takes longer has failed.  [default: ten times the first run, and 10 s more]")
@click.option("--budget", type=float, metavar="SECONDS", help="Stop after this long, and say what is known.")
@click.option("-j", "--jobs", type=click.IntRange(0), default=1, show_default=True, metavar="N",
              help="Run N copies of the command at once; 0 is one for each core.")
@click.option("--include-written", is_flag=True, help="Suspect written fmas, and libm's, too.")
@format_option()
def command(words: tuple[str, ...], stdin: str | None, output_format: str, **options: Any) -> None:
    """Find the source lines whose fusion makes COMMAND fail or, if it passes, changes what it prints.

    It splits fused instructions in private copies of the binaries, so nothing is built again and none of your files
    changes. Compile with -g to get source lines. Ctrl-C gives what is known so far.

    \b
    Example:
      fmacontract blame --patch fix.diff -- ./test_geometry
      fmacontract blame --binary build/libsolver.so -- ctest --test-dir build
    """
    from fmacontract.commands.blame.command import blame
    from fmacontract.commands.blame.rendering import blame_text

    if stdin is None and _reads_a_file():
        stdin = files.STANDARD_STREAM
    with _signals_as_interruptions() as received:
        try:
            report = blame(words, stdin=stdin, progress=True, **options)
            finish(report, output_format, {"text": blame_text})
        except (KeyboardInterrupt, click.exceptions.Exit):
            if not received:
                raise
    sys.exit(128 + received[0])


def _reads_a_file() -> bool:
    """As after `< input.txt`. A pipe may never end, so it is read only when asked."""
    with suppress(OSError):
        return stat.S_ISREG(os.fstat(sys.stdin.fileno()).st_mode)
    return False


@contextmanager
def _signals_as_interruptions() -> Iterator[list[int]]:
    """So that the search can end its runs, remove its copies and answer. A second signal does what it did before."""
    numbers = [getattr(signal, name) for name in _STOPPING_SIGNALS if hasattr(signal, name)]
    before = {number: signal.getsignal(number) for number in numbers if signal.getsignal(number) != signal.SIG_IGN}
    received: list[int] = []

    def interrupt(number: int, _: object) -> None:
        received.append(number)
        signal.signal(number, before[number])
        raise KeyboardInterrupt

    for number in before:
        signal.signal(number, interrupt)
    try:
        yield received
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
