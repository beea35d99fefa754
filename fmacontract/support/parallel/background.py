"""Work that waits on another process, done while the caller uses its earlier results."""

import threading
import weakref
from collections.abc import Callable, Generator, Sequence
from queue import SimpleQueue
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")


def mapped_ahead(function: Callable[[T], R], tasks: Sequence[T]) -> Generator[R, None, None]:
    """As `map`, but starts at once. The thread is a daemon: Ctrl-C would wait for an executor's."""
    answers: SimpleQueue[R | BaseException] = SimpleQueue()
    abandoned = threading.Event()

    def work() -> None:
        try:
            for task in tasks:
                if abandoned.is_set():
                    return
                answers.put(function(task))
        except BaseException as error:  # It is raised in the caller's thread.
            answers.put(error)

    def results() -> Generator[R, None, None]:
        try:
            for _ in tasks:
                answer = answers.get()
                if isinstance(answer, BaseException):
                    raise answer
                yield answer
        finally:
            abandoned.set()

    unread = results()
    weakref.finalize(unread, abandoned.set)  # A generator that was never started does not run its `finally`.
    threading.Thread(target=work, daemon=True).start()
    return unread
