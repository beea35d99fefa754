"""What `opt` costs on two instructions, where nearly all of the time is starting up."""

import subprocess
import sys
from collections.abc import Iterable
from functools import partial
from pathlib import Path

from benchmarks.figures import Figure, best_times

EXAMPLES = Path(__file__).resolve().parent.parent / "examples"


def _python(*arguments: str | Path) -> None:
    subprocess.run([sys.executable, *arguments], capture_output=True, check=True)


def measure() -> Iterable[Figure]:
    for what, name in (("a snippet", "multiply_add.ll"), ("a function, verified by LLVM", "dot.ll")):
        ours, imports = best_times(partial(_python, "-m", "fmacontract", "opt", EXAMPLES / name, "--mcpu=gfx900"),
                                   partial(_python, "-c", "import numpy, z3"), repeats=6)
        yield Figure(f"`opt` on {what}, over `import numpy, z3`", ours / imports, 3,
                     detail=f"{ours:.2f} s and {imports:.2f} s")
