"""When the garbage collector runs."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager

_OBJECTS_BETWEEN_COLLECTIONS = 50_000


def collect_rarely() -> None:
    """For a process that is ours alone: a caller of the Python API keeps its own setting.

    Most of what we build lives long, and at Python's own pace walking it again would take a tenth of a run.
    """
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)


@contextmanager
def collected_at_end() -> Iterator[None]:
    """For work that builds a large graph and then drops it. The graph is then walked once, while it is in the cache."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.collect(0)
            gc.enable()
