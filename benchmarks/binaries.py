"""`audit` on a shared library with debug information, beside `llvm-objdump -d -l`."""

import os
import random
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterable
from pathlib import Path

import numpy

from benchmarks.figures import Figure

FUSED = 10_000
PER_FUNCTION, PER_FILE = 10, 1_000
PLAIN, COMPARED = "blend(s, t3, y)", "blend(s, t3, y) > x"  # No sketch clears a function that ends in the second.
AUDIT = sys.executable, "-m", "fmacontract", "audit"
TOOLS = ("clang-22", "ld.lld-22", "llvm-objdump-22")


def function(name: str, generator: random.Random, ending: str) -> str:
    """Ten multiply-adds among loads, a store, a branch and a loop. Two are inlined."""
    names, lines = ["x", "y", "p[0]", "p[1]", "p[2]"], []
    for index in range(PER_FUNCTION - 3):
        a, b, c = names[-1], *generator.sample(names[:-1], 2)
        b = generator.choice((b, b, f"{generator.uniform(0.1, 9):.6f}"))
        lines.append(f"  double t{index} = {a} * {b} {generator.choice('+-')} {c};")
        names.append(f"t{index}")
    return "\n".join([f"double {name}(const double *p, double *q, double x, double y, long n) {{", *lines,
                      "  if (x < y) q[0] = blend(t2, t4, x);", "  double s = t6;",
                      "  for (long i = 0; i < n; i++) s += p[i] * q[i];", f"  return {ending};", "}\n"])


def library(folder: Path, fused: int, ending: str = PLAIN) -> Path:
    generator, sources = random.Random(fused), []
    for number in range(fused // PER_FILE):
        sources.append(folder / f"part{fused}_{number}.c")
        sources[-1].write_text("static inline double blend(double a, double b, double t) { return a + t * (b - a); }\n"
                               + "".join(function(f"f{number}_{index}", generator, ending)
                                         for index in range(PER_FILE // PER_FUNCTION)))
    path = folder / f"lib{fused}.so"
    subprocess.run(["clang-22", "--target=x86_64-linux-gnu", "-march=haswell", "-O2", "-g", "-fno-unroll-loops",
                    "-fno-slp-vectorize", "-shared", "-fPIC", "-nostdlib", "-fuse-ld=lld", *sources, "-o", path],
                   check=True)
    return path


def cost(*command: str | Path) -> tuple[float, float]:
    """The processor time in seconds, children included, and the peak memory in GB."""
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode not in (0, 1):
        raise subprocess.CalledProcessError(process.returncode, command)
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 2**20


def least_costs(path: Path, *options: str, repeats: int) -> tuple[float, float, float]:
    """Our time and memory, and objdump's time. The two take turns."""
    runs = [(cost(*AUDIT, path, *options), cost("llvm-objdump-22", "-d", "-l", path)) for _ in range(repeats)]
    return *min(ours for ours, _ in runs), min(theirs for _, (theirs, _) in runs)


def against_objdump(what: str, costs: tuple[float, float, float], goal: float | None = None) -> Figure:
    ours, memory, theirs = costs
    return Figure(what, ours / theirs, goal, detail=f"{ours:.2f} s against {theirs:.2f} s; {memory:.2f} GB")


def measure() -> Iterable[Figure]:
    if not all(map(shutil.which, TOOLS)):
        return
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        small = library(folder, FUSED)
        costs = ours, memory, _ = least_costs(small, repeats=6)
        yield against_objdump(f"`audit` on a library with {FUSED:,} fused instructions, against `llvm-objdump -d -l`",
                              costs, 10)
        yield Figure("Its peak memory, in GB", memory, 1)
        longer, more_memory, _ = least_costs(library(folder, 10 * FUSED), repeats=2)
        yield Figure("Its time on ten times the code, against that", longer / ours, 12,
                     detail=f"{longer:.1f} s and {more_memory:.2f} GB")
        yield against_objdump("The first, with every site's line in JSON",
                              least_costs(small, "--format=json", repeats=2))
        yield against_objdump("The first, where each function must be examined",
                              least_costs(library(folder, FUSED, COMPARED), repeats=2))
    for blas in Path(numpy.__file__).parent.with_name("numpy.libs").glob("*openblas*"):
        yield against_objdump("`audit` on numpy's OpenBLAS, against the same", least_costs(blas, repeats=1))
