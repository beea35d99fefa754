"""Says on standard error what a long run is doing."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager


@contextmanager
def status_line(wanted: bool) -> Iterator[Callable[[str], None]]:
    """One line that is rewritten on a terminal. A log gets a line every ten seconds."""
    shown = time.monotonic()
    is_terminal = wanted and sys.stderr.isatty()

    def show(text: str) -> None:
        nonlocal shown
        if is_terminal:
            print(f"\r\x1b[K{text}", end="", file=sys.stderr, flush=True)
        elif wanted and time.monotonic() - shown >= 10:
            shown = time.monotonic()
            print(text, file=sys.stderr, flush=True)

    try:
        yield show
    finally:
        if is_terminal:
            show("")
