"""How a time is taken, and how two are compared."""

import os
import subprocess
import sys
import time
from collections.abc import Callable, Container, Sequence
from pathlib import Path
from statistics import median
from typing import NamedTuple, TypeVar

T = TypeVar("T")

PRODUCT = (sys.executable, "-m", "fmacontract")


class Usage(NamedTuple):
    seconds: float  # By the clock.
    processor_seconds: float  # Children included.
    megabytes: float  # The peak of the largest process.


class Comparison(NamedTuple):
    """Each is a median. The ratio is taken within each turn, where the machine's speed is the same for both."""

    ratio: float
    ours: float
    theirs: float

    def __str__(self) -> str:
        return f"{self.ours:.2f} s against {self.theirs:.2f} s"


def compared(ours: Sequence[float], theirs: Sequence[float]) -> Comparison:
    return Comparison(median(a / b for a, b in zip(ours, theirs, strict=True)), median(ours), median(theirs))


def in_turns(*measurements: Callable[[], T], turns: int) -> list[Sequence[T]]:
    """What each gave in each turn."""
    return list(zip(*([measure() for measure in measurements] for _ in range(turns)), strict=True))


def seconds_of(action: Callable[[], object]) -> float:
    started = time.perf_counter()
    action()
    return time.perf_counter() - started


def timed_in_turns(ours: Callable[[], object], theirs: Callable[[], object], turns: int) -> Comparison:
    return compared(*in_turns(lambda: seconds_of(ours), lambda: seconds_of(theirs), turns=turns))


def by_the_clock(ours: Sequence[Usage], theirs: Sequence[Usage]) -> Comparison:
    return compared(*([each.seconds for each in side] for side in (ours, theirs)))


def by_the_processor(ours: Sequence[Usage], theirs: Sequence[Usage]) -> Comparison:
    return compared(*([each.processor_seconds for each in side] for side in (ours, theirs)))


def usage(*command: str | Path, statuses: Container[int] = (0,), output: str | Path = os.devnull) -> Usage:
    """`output` receives standard output."""
    with open(output, "wb") as file:
        started = time.perf_counter()
        process = subprocess.Popen(command, stdout=file, stderr=subprocess.DEVNULL)
        _, status, resources = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode not in statuses:
        raise subprocess.CalledProcessError(process.returncode, command)
    return Usage(time.perf_counter() - started, resources.ru_utime + resources.ru_stime,
                 resources.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3))
