"""LLVM 22, through llvmlite, in a child process: it aborts on some input, and that must cost only a message."""

import atexit
import os
import re
from collections.abc import Callable
from contextlib import closing, suppress
from functools import cache
from importlib.util import find_spec
from typing import Any

from fmacontract.support.errors import InputError
from fmacontract.support.parallel.tasks import Crew
from fmacontract.support.parallel.worker import Lost
from fmacontract.toolchain import embedded_calls, embedded_passes

TIMEOUT = 60.0
BYTES_PER_EXTRA_SECOND = 1 << 20

_PLACED = re.compile(r"<string>:(\d+):(\d+): error: (.*)")


class LLVMError(Exception):
    """LLVM refused the input, aborted or hung. A syntax error has a `line` and a `column`."""

    def __init__(self, message: str, line: int | None = None, column: int | None = None, died: bool = False) -> None:
        super().__init__(message)
        self.line, self.column, self.died = line, column, died


def available() -> bool:
    return find_spec("llvmlite") is not None


def warm_up() -> None:
    """Loading LLVM takes a tenth of a second, which the caller can spend on its own start."""
    if available():
        with suppress(OSError):  # The first call will meet the same fault, and report it.
            _crew(os.getpid()).prepare("llvmlite.binding")


def verify(text: str) -> None:
    _call("verifying IR", TIMEOUT + len(text) / BYTES_PER_EXTRA_SECOND, embedded_calls.verify, text)


def disassemble(bitcode: bytes) -> str:
    """Verified text for a bitcode file."""
    timeout = TIMEOUT + len(bitcode) / BYTES_PER_EXTRA_SECOND
    return _call("reading bitcode", timeout, embedded_calls.disassemble, bitcode)


def compile_to_assembly(text: str, triple: str, cpu: str, features: str = "", opt_level: int = 2,
                        timeout: float = TIMEOUT) -> str:
    """What llc prints for IR in LLVM 22's dialect."""
    return _call("compiling", timeout, embedded_calls.compile_to_assembly, text, triple, cpu, features, opt_level)


def optimise(text: str, passes: list[str], timeout: float) -> str:
    """The module after the passes, which are among `embedded_passes.PASSES` or default pipelines."""
    return _call("optimising", timeout, embedded_passes.optimised, text, passes)


def print_changes(text: str, passes: list[str], timeout: float) -> str:
    """The whole module after each pass that changes it."""
    with closing(Crew()) as crew:
        return _call("optimising", timeout, embedded_passes.changes_printed, text, passes, crew=crew)


def data_layout(triple: str) -> str:
    return _call("finding a data layout", TIMEOUT, embedded_calls.data_layout, triple)


@cache
def _crew(process: int) -> Crew:
    """One for each process: a forked one must not talk to its parent's children."""
    crew = Crew()
    atexit.register(lambda: crew.close() if os.getpid() == process else None)
    return crew


def _call(purpose: str, timeout: float, action: Callable[..., str], *arguments: Any, crew: Crew | None = None) -> str:
    if not available():
        raise InputError(f"{purpose} needs the embedded LLVM, and llvmlite is not installed: pip install llvmlite")
    answer = (crew or _crew(os.getpid())).call(embedded_calls.perform, (action, arguments), timeout)
    if isinstance(answer, Lost):
        raise LLVMError(f"LLVM failed while {purpose}: {answer.reason}", died=True)
    succeeded, text = answer
    if succeeded:
        return text
    if placed := _PLACED.search(text):
        raise LLVMError(placed[3], int(placed[1]), int(placed[2]))
    raise LLVMError(text.strip())
