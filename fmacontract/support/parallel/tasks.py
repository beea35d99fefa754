"""Shares out a list of tasks. A task that crashes or hangs costs its own result and no other."""

import os
import re
import sys
import threading
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from typing import TypeVar

from fmacontract.support.errors import InputError
from fmacontract.support.parallel.worker import Lost, Worker

T = TypeVar("T")
R = TypeVar("R")


@dataclass(frozen=True)
class Sharing:
    """The meaning of `-j`, `--shard` and `--scheduler`."""

    jobs: int = 1  # 0 is one for each core.
    shard: str | None = None
    scheduler: str | None = None
    progress: bool = False  # Show a bar, if standard error is a terminal.

    def __post_init__(self) -> None:
        if self.jobs < 0:
            raise InputError(f"the number of jobs cannot be {self.jobs}; 0 means one for each core")
        self.own_part(())

    def own_part(self, tasks: Sequence[T]) -> Sequence[T]:
        """Every Nth task, so that neighbours of similar cost are spread over the shards."""
        if self.shard is None:
            return tasks
        match = re.fullmatch(r"([0-9]{1,9})/([0-9]{1,9})", self.shard)
        if not match or not 1 <= int(match[1]) <= int(match[2]):
            raise InputError(f"a shard is I/N, with I from 1 to N, not '{self.shard}'")
        return tasks[int(match[1]) - 1::int(match[2])]


class Crew:
    """Workers for any number of threads. Each is used again, which keeps its imports and caches warm."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._idle: list[Worker] = []
        self._busy: set[Worker] = set()
        self._dismissed = False

    def prepare(self, module: str) -> None:
        """Have an idle worker, which if it is new imports `module` while the caller goes on."""
        with self._lock:
            if not (self._idle or self._dismissed):
                self._idle.append(Worker(module))

    def call(self, function: Callable[[T], R], task: T, timeout: float) -> R | Lost:
        with self._lock:
            if self._dismissed:
                return Lost("cancelled")
            while self._idle and not self._idle[-1].is_alive:
                self._idle.pop().close()
            worker = self._idle.pop() if self._idle else Worker()
            self._busy.add(worker)
        try:
            return worker.call(function, task, timeout)
        finally:
            with self._lock:
                self._busy.remove(worker)
                if worker.killed:
                    worker.close()
                else:
                    self._idle.append(worker)

    def close(self) -> None:
        with self._lock:
            self._dismissed = True
            for worker in self._busy:
                worker.kill()
            while self._idle:
                self._idle.pop().close()


def run_within(function: Callable[[T], R], tasks: Sequence[T], sharing: Sharing, timeout: float, label: str,
               budget: float | None) -> dict[int, R | Lost]:
    """The results, by index, of the tasks that finish within `budget` seconds. They start in order."""
    if sharing.scheduler is None:
        results = _run_here(function, tasks, sharing.jobs or os.cpu_count() or 1, timeout, budget)
    else:
        from fmacontract.support.parallel.cluster import run_on_cluster

        results = run_on_cluster(function, tasks, sharing.scheduler, timeout, budget)
    finished = {}
    with suppress(TimeoutError), closing(results), _progress(label, len(tasks), sharing.progress) as advance:
        for index, result in results:
            finished[index] = result
            advance()
    return finished


def run_all(function: Callable[[T], R], tasks: Sequence[T], sharing: Sharing, timeout: float,
            label: str) -> list[R | Lost]:
    """The results in the order of the tasks."""
    finished = run_within(function, tasks, sharing, timeout, label, None)
    return [finished[index] for index in range(len(tasks))]


def _run_here(function: Callable[[T], R], tasks: Sequence[T], jobs: int, timeout: float,
              budget: float | None) -> Generator[tuple[int, R | Lost], None, None]:
    from concurrent.futures import ThreadPoolExecutor, as_completed

    with ThreadPoolExecutor(jobs) as threads, closing(Crew()) as crew:
        indices = {threads.submit(crew.call, function, task, timeout): index for index, task in enumerate(tasks)}
        for future in as_completed(indices, budget):
            yield indices[future], future.result()


@contextmanager
def _progress(label: str, total: int, wanted: bool) -> Iterator[Callable[[], None]]:
    if not (wanted and sys.stderr.isatty()):
        yield lambda: None
        return
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    with Progress(*Progress.get_default_columns(), MofNCompleteColumn(), console=Console(stderr=True),
                  transient=True) as bar:
        task = bar.add_task(label, total=total)
        yield lambda: bar.advance(task)
