"""`audit` on a shared library with debug information, beside `llvm-objdump -d -l`."""

import random
import shutil
import subprocess
import tempfile
from collections.abc import Iterable, Sequence
from functools import partial
from pathlib import Path

import numpy

from benchmarks.figures import Figure
from benchmarks.timing import PRODUCT, Usage, by_the_processor, in_turns, usage

FUSED = 10_000
PER_FUNCTION, PER_FILE = 10, 1_000
PLAIN, COMPARED = "blend(s, t3, y)", "blend(s, t3, y) > x"  # No sketch clears a function that ends in the second.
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


def audit(path: Path, *options: str) -> Usage:
    return usage(*PRODUCT, "audit", path, *options, statuses=(0, 1))


def gigabytes(runs: Sequence[Usage]) -> float:
    return max(run.megabytes for run in runs) / 1000


def against_objdump(what: str, path: Path, *options: str, turns: int, goal: float | None = None) -> Figure:
    ours, theirs = in_turns(partial(audit, path, *options), partial(usage, "llvm-objdump-22", "-d", "-l", path),
                            turns=turns)
    times = by_the_processor(ours, theirs)
    return Figure(what, times.ratio, goal, detail=f"{times}; {gigabytes(ours):.2f} GB")


def measure() -> Iterable[Figure]:
    if not all(map(shutil.which, TOOLS)):
        return
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        small = library(folder, FUSED)
        yield against_objdump(f"`audit` on a library with {FUSED:,} fused instructions, against `llvm-objdump -d -l`",
                              small, turns=15, goal=10)
        longer, shorter = in_turns(partial(audit, library(folder, 10 * FUSED)), partial(audit, small), turns=3)
        yield Figure("Its peak memory, in GB", gigabytes(shorter), 1)
        times = by_the_processor(longer, shorter)
        yield Figure("Its time on ten times the code, against that", times.ratio, 12,
                     detail=f"{times.ours:.1f} s and {gigabytes(longer):.2f} GB")
        yield against_objdump("The first, with every site's line in JSON", small, "--format=json", turns=3)
        yield against_objdump("The first, where each function must be examined", library(folder, FUSED, COMPARED),
                              turns=3)
    for blas in Path(numpy.__file__).parent.with_name("numpy.libs").glob("*openblas*"):
        yield against_objdump("`audit` on numpy's OpenBLAS, against the same", blas, turns=1)
