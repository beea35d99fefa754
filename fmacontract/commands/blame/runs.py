"""Runs the command with chosen lines split, within the limits, and records what it did."""

import math
import os
import re
import signal
import subprocess
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from pathlib import Path

from fmacontract.commands.blame.narrowing import Choice
from fmacontract.commands.blame.substitution import Substitution, substitution_for
from fmacontract.commands.blame.suspects import Suspects

_LEAST_TIMEOUT = 10.0
_TIMEOUT_FACTOR = 10
_MOST_OUTPUT_BYTES = 256 << 20


class BudgetSpent(Exception):
    """The time for the whole search is over."""


@dataclass(frozen=True)
class RunSettings:
    command: Sequence[str]
    stdin: bytes
    ignored: Sequence[re.Pattern[str]]
    timeout: float | None
    deadline: float  # On the monotonic clock.
    jobs: int


@dataclass(frozen=True)
class Behaviour:
    exit_status: int | None  # Negative for a signal; None if it ran out of time.
    output: str
    loaded: frozenset[Path] = field(compare=False)  # The binaries whose copies were read.

    @property
    def passed(self) -> bool:
        return self.exit_status == 0

    @property
    def ending(self) -> str:
        if self.exit_status is None:
            return "runs out of time"
        if self.exit_status < 0:
            return f"is ended by signal {-self.exit_status} ({signal.strsignal(-self.exit_status)})"
        return f"fails with status {self.exit_status}" if self.exit_status else "passes"


class CommandRunner:
    def __init__(self, settings: RunSettings, suspects: Suspects, folder: Path, on_run: Callable[[], None]) -> None:
        self._settings, self._suspects, self._folder, self._on_run = settings, suspects, folder, on_run
        self._slots: list[Substitution] = []
        self.timeout = settings.timeout
        self.count = 0
        (folder / "stdin").write_bytes(settings.stdin)

    @property
    def limit_of_substitution(self) -> str:
        return self._slots[0].limit

    def run(self, choices: Sequence[Choice]) -> list[Behaviour]:
        """All at once. The first run sets the time limit of the others, unless one was given."""
        if time.monotonic() >= self._settings.deadline:
            raise BudgetSpent
        while len(self._slots) < len(choices):
            self._slots.append(self._new_slot())
        with ExitStack() as stack:
            processes = [self._start(number, choice, stack) for number, choice in enumerate(choices)]
            started = time.monotonic()
            statuses = [self._wait(process, started + (self.timeout or math.inf)) for process in processes]
        if self.timeout is None:
            self.timeout = _LEAST_TIMEOUT + _TIMEOUT_FACTOR * self._settings.jobs * (time.monotonic() - started)
        self.count += len(choices)
        self._on_run()
        return [self._behaviour(number, status) for number, status in enumerate(statuses)]

    def _new_slot(self) -> Substitution:
        folder = self._folder / str(len(self._slots))
        folder.mkdir()
        slot = substitution_for(folder, list(self._suspects.copies))
        for path, copy in self._suspects.copies.items():
            copy.write(slot.copies[path])
            slot.copies[path].chmod(path.stat().st_mode & 0o777 | 0o600)
        return slot

    def _start(self, number: int, choice: Choice, stack: ExitStack) -> "subprocess.Popen[bytes]":
        slot = self._slots[number]
        sites = [site for index in choice for site in self._suspects.lines[index]]
        for path, copy in self._suspects.copies.items():
            copy.choose(slot.copies[path], {site.address for site in sites if site.path == path})
            # The original's date keeps make from building again; a new access time will show that it was loaded.
            os.utime(slot.copies[path], ns=(0, path.stat().st_mtime_ns))
        stdin = stack.enter_context((self._folder / "stdin").open("rb"))
        stdout, stderr = (stack.enter_context(path.open("wb")) for path in self._outputs(number))
        process = slot.start(self._settings.command, stdin, stdout, stderr)
        stack.callback(_end, process)
        return process

    def _wait(self, process: "subprocess.Popen[bytes]", until: float) -> int | None:
        deadline = self._settings.deadline
        left = min(until, deadline) - time.monotonic()
        try:
            return process.wait(None if left == math.inf else max(left, 0))
        except subprocess.TimeoutExpired:
            if deadline <= until:
                raise BudgetSpent from None
            return None

    def _outputs(self, number: int) -> list[Path]:
        return [self._folder / str(number) / name for name in ("stdout", "stderr")]

    def _behaviour(self, number: int, status: int | None) -> Behaviour:
        slot = self._slots[number]
        printed = b"".join(_start_of(path) for path in self._outputs(number))
        output = slot.as_printed_by_original(printed).decode(errors="surrogateescape")
        for pattern in self._settings.ignored:
            output = pattern.sub("", output)
        keeps_no_times = bool(os.statvfs(self._folder).f_flag & os.ST_NOATIME)
        loaded = frozenset(path for path, copy in slot.copies.items() if keeps_no_times or copy.stat().st_atime)
        return Behaviour(status, output, loaded)


def _start_of(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(min(path.stat().st_size, _MOST_OUTPUT_BYTES))


def _end(process: "subprocess.Popen[bytes]") -> None:
    """With whatever it left running."""
    with suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGKILL)
    process.wait()
