"""The time that `prove` takes on the whole built-in library."""

import sys
from collections.abc import Iterable
from functools import partial

from benchmarks.figures import Figure
from benchmarks.timing import PRODUCT, timed_in_turns, usage


def measure() -> Iterable[Figure]:
    times = timed_in_turns(partial(usage, *PRODUCT, "prove", "-j1"),
                           partial(usage, sys.executable, "-c", "import numpy, z3"), turns=7)
    yield Figure("`prove -j1` on the built-in rules and lemmas, against `import numpy, z3`", times.ratio, 60,
                 detail=str(times))
