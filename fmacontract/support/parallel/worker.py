"""A child process that runs one call at a time, and dies with everything that it started.

It is a plain subprocess, not a pool's: Dask's workers may not start those, a pool leaves a solver's own
subprocesses behind, and a script that calls us needs no `__main__` guard.
"""

import os
import pickle
import queue
import signal
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, BinaryIO, TypeVar

from fmacontract.support.collector import collect_rarely
from fmacontract.support.errors import InputError

T = TypeVar("T")
R = TypeVar("R")


@dataclass(frozen=True)
class Lost:
    """Stands for the result of a call that crashed or ran out of time."""

    reason: str


class Worker:
    def __init__(self, preload: str = __name__) -> None:
        self._messages = tempfile.TemporaryFile()  # noqa: SIM115 (it lives as long as the process)
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-c", f"import {preload}; from {__name__} import serve; serve()"],
            stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=self._messages, start_new_session=True,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))})
        self.killed = False

    @property
    def is_alive(self) -> bool:
        return self._process.poll() is None

    def call(self, function: Callable[[T], R], argument: T, timeout: float) -> R | Lost:
        """An InputError is raised here; any other failure costs only this result."""
        assert self._process.stdin is not None and self._process.stdout is not None
        timer = threading.Timer(min(timeout, threading.TIMEOUT_MAX), self.kill)
        timer.start()
        said_before = os.fstat(self._messages.fileno()).st_size
        try:
            pickle.dump(pickle.dumps((function, argument)), self._process.stdin)
            self._process.stdin.flush()
            result: R | Lost | InputError = pickle.load(self._process.stdout)
        except (EOFError, OSError, pickle.UnpicklingError):
            result = Lost(f"stopped after {timeout:g} s" if self.killed else self._cause_of_death(said_before))
        finally:
            timer.cancel()
        if isinstance(result, InputError):
            raise result
        return result

    def kill(self) -> None:
        """Safe to call from any thread."""
        if not self.killed:
            self.killed = True
            _kill_group(self._process.pid)

    def close(self) -> None:
        self.kill()
        with suppress(OSError), self._messages, self._process:
            pass

    def _cause_of_death(self, said_before: int) -> str:
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(1)
        self.kill()
        status = self._process.wait()
        cause = signal.strsignal(-status) if status < 0 else f"exit status {status}"
        self._messages.seek(said_before)
        said = self._messages.read().decode(errors="replace").strip().splitlines()
        # LLVM says what went wrong first, and Python last.
        last_words = [line.strip()[:200] for line in dict.fromkeys(said[:1] + said[-1:])]
        return ": ".join([f"the worker died ({cause})", *last_words])


def _kill_group(leader: int) -> None:
    with suppress(OSError):
        if sys.platform == "win32":
            os.kill(leader, signal.SIGTERM)
        else:
            os.killpg(leader, signal.SIGKILL)


def serve() -> None:
    """The child's side. Its standard output joins its standard error, to keep the replies apart."""
    collect_rarely()
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    # On Windows, loading numpy's libraries waits for ever on a standard input that a thread is reading.
    requests = os.fdopen(os.dup(0), "rb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    calls: queue.SimpleQueue[bytes] = queue.SimpleQueue()
    threading.Thread(target=_listen, args=(requests, calls), daemon=True).start()
    while True:
        replies.write(pickle.dumps(_answer(calls.get())))
        replies.flush()


def _listen(requests: BinaryIO, calls: "queue.SimpleQueue[bytes]") -> None:
    """Runs beside the work, so that the parent's death is noticed in the middle of a call."""
    with suppress(EOFError, OSError, pickle.UnpicklingError):
        while True:
            calls.put(pickle.load(requests))
    _kill_group(os.getpid())


def _answer(call: bytes) -> Any:
    try:
        function, argument = pickle.loads(call)
        return function(argument)
    except InputError as error:
        return error
    except Exception as error:
        return Lost(f"the worker failed ({type(error).__name__}: {error})")
