"""`audit` beside `opt`, on the same large module."""

import subprocess
import sys
import tempfile
from collections.abc import Iterable
from pathlib import Path

from benchmarks.figures import Figure, best_times
from benchmarks.scale import CPU, module


def run(command: str, path: Path) -> None:
    done = subprocess.run([sys.executable, "-m", "fmacontract", command, path, CPU], capture_output=True)
    if done.returncode > 1:
        raise subprocess.CalledProcessError(done.returncode, done.args, stderr=done.stderr)


def measure() -> Iterable[Figure]:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "module.ll")
        path.write_text(module(100_000))
        audit, opt = best_times(lambda: run("audit", path), lambda: run("opt", path), repeats=5)
    yield Figure("`audit` on 100,000 instructions, against `opt`", audit / opt, 3,
                 detail=f"{audit:.1f} s against {opt:.1f} s")
