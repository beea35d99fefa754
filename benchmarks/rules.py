"""The time that `prove` takes on the whole built-in library."""

import subprocess
import sys
from collections.abc import Iterable
from functools import partial

from benchmarks.figures import Figure, best_times


def _python(*arguments: str) -> None:
    subprocess.run([sys.executable, *arguments], check=True, capture_output=True)


def measure() -> Iterable[Figure]:
    proving, importing = best_times(partial(_python, "-m", "fmacontract", "prove", "-j1"),
                                    partial(_python, "-c", "import numpy, z3"), repeats=4)
    yield Figure("`prove -j1` on the built-in rules and lemmas, against `import numpy, z3`", proving / importing, 60,
                 detail=f"{proving:.1f} s against {importing:.2f} s")
