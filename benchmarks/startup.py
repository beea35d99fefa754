"""What `opt` costs on two instructions, where nearly all of the time is starting up."""

import sys
from collections.abc import Iterable
from functools import partial
from pathlib import Path

from benchmarks.figures import Figure
from benchmarks.timing import PRODUCT, timed_in_turns, usage

EXAMPLES = Path(__file__).resolve().parent.parent / "examples"


def measure() -> Iterable[Figure]:
    for what, name in (("a snippet", "multiply_add.ll"), ("a function, verified by LLVM", "dot.ll")):
        times = timed_in_turns(partial(usage, *PRODUCT, "opt", EXAMPLES / name, "--mcpu=gfx900"),
                               partial(usage, sys.executable, "-c", "import numpy, z3"), turns=7)
        yield Figure(f"`opt` on {what}, over `import numpy, z3`", times.ratio, 3, detail=str(times))
