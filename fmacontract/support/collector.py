"""The garbage collector's setting for a process that is ours alone. A caller of the Python API keeps its own."""

import gc

_OBJECTS_BETWEEN_COLLECTIONS = 50_000


def collect_rarely() -> None:
    """Most of what we build lives long, and at Python's own pace walking it again would take a tenth of a run."""
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
