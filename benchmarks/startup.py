"""What `opt` costs on two instructions, where nearly all of the time is starting up."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Iterable
from pathlib import Path

from benchmarks.figures import Figure, best_time

EXAMPLES = Path(__file__).resolve().parent.parent / "examples"


def _python(*arguments: str) -> float:
    """Both sides run from cached bytecode, as installed packages do, even where the environment forbids writing it."""
    with tempfile.TemporaryDirectory() as cache:
        environment = os.environ | {"PYTHONPYCACHEPREFIX": cache, "PYTHONDONTWRITEBYTECODE": ""}
        command = [sys.executable, *arguments]
        return best_time(lambda: subprocess.run(command, env=environment, capture_output=True, check=True), repeats=6)


def measure() -> Iterable[Figure]:
    imports = _python("-c", "import numpy, z3")
    for what, name in (("a snippet", "multiply_add.ll"), ("a function, verified by LLVM", "dot.ll")):
        ours = _python("-m", "fmacontract", "opt", str(EXAMPLES / name), "--mcpu=gfx900")
        yield Figure(f"`opt` on {what}, over `import numpy, z3`", ours / imports, 3,
                     detail=f"{ours:.2f} s and {imports:.2f} s")
