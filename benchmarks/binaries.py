"""`audit` on a shared library with debug information, beside `llvm-objdump -d -l`."""

import os
import random
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterable
from pathlib import Path

from benchmarks.figures import Figure

FUSED = 10_000
PER_FUNCTION, PER_FILE = 10, 1_000
TOOLS = ("clang-22", "ld.lld-22", "llvm-objdump-22")


def function(name: str, generator: random.Random) -> str:
    """Ten multiply-adds among loads, a store, a branch and a loop. Two are inlined."""
    names, lines = ["x", "y", "p[0]", "p[1]", "p[2]"], []
    for index in range(PER_FUNCTION - 3):
        a, b, c = names[-1], *generator.sample(names[:-1], 2)
        b = generator.choice((b, b, f"{generator.uniform(0.1, 9):.6f}"))
        lines.append(f"  double t{index} = {a} * {b} {generator.choice('+-')} {c};")
        names.append(f"t{index}")
    return "\n".join([f"double {name}(const double *p, double *q, double x, double y, long n) {{", *lines,
                      "  if (x < y) q[0] = blend(t2, t4, x);", "  double s = t6;",
                      "  for (long i = 0; i < n; i++) s += p[i] * q[i];", "  return blend(s, t3, y);", "}\n"])


def library(folder: Path, fused: int) -> Path:
    generator, sources = random.Random(fused), []
    for number in range(fused // PER_FILE):
        sources.append(folder / f"part{fused}_{number}.c")
        sources[-1].write_text("static inline double blend(double a, double b, double t) { return a + t * (b - a); }\n"
                               + "".join(function(f"f{number}_{index}", generator)
                                         for index in range(PER_FILE // PER_FUNCTION)))
    path = folder / f"lib{fused}.so"
    subprocess.run(["clang-22", "--target=x86_64-linux-gnu", "-march=haswell", "-O2", "-g", "-fno-unroll-loops",
                    "-fno-slp-vectorize", "-shared", "-fPIC", "-nostdlib", "-fuse-ld=lld", *sources, "-o", path],
                   check=True)
    return path


def cost(*command: str | Path, repeats: int = 3) -> tuple[float, float]:
    """The least processor time in seconds, children included, and the peak memory in GB."""
    runs = []
    for _ in range(repeats):
        process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode not in (0, 1):
            raise subprocess.CalledProcessError(process.returncode, command)
        runs.append((usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 2**20))
    return min(runs)


def measure() -> Iterable[Figure]:
    if not all(map(shutil.which, TOOLS)):
        return
    audit = sys.executable, "-m", "fmacontract", "audit"
    with tempfile.TemporaryDirectory() as folder:
        small, large = library(Path(folder), FUSED), library(Path(folder), 10 * FUSED)
        (ours, memory), (theirs, _) = cost(*audit, small), cost("llvm-objdump-22", "-d", "-l", small)
        longer, more_memory = cost(*audit, large, repeats=1)
    yield Figure(f"`audit` on a library with {FUSED:,} fused instructions, against `llvm-objdump -d -l`",
                 ours / theirs, 10, detail=f"{ours:.1f} s against {theirs:.2f} s of processor time")
    yield Figure("Its peak memory, in GB", memory, 1)
    yield Figure("Its time on ten times the code, against that", longer / ours, 12,
                 detail=f"{longer:.0f} s and {more_memory:.2f} GB")
