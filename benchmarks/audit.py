"""`audit` beside `opt`, on the same large module."""

import tempfile
from collections.abc import Iterable
from functools import partial
from pathlib import Path

from benchmarks.figures import Figure
from benchmarks.scale import CPU, module
from benchmarks.timing import PRODUCT, timed_in_turns, usage


def measure() -> Iterable[Figure]:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "module.ll")
        path.write_text(module(100_000))
        times = timed_in_turns(partial(usage, *PRODUCT, "audit", path, CPU, statuses=(0, 1)),
                               partial(usage, *PRODUCT, "opt", path, CPU), turns=11)
    yield Figure("`audit` on 100,000 instructions, against `opt`", times.ratio, 3, detail=str(times))
