"""How the prover scales, and the evaluators beside their peers."""

import os
import subprocess
import tempfile
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import gmpy2

from benchmarks.figures import Figure
from benchmarks.timing import timed_in_turns, usage
from proofs.cases import cases_of
from proofs.claims import Claim, Effort
from proofs.prover import judge
from proofs.search.sampling import directed_inputs
from proofs.smt.solvers import Budget
from proofs.sweep.exhaustive import failing_block
from semantics.arrays import evaluate_arrays
from semantics.environment import Environment, Tininess
from tests.proofs.expressions import claim, dot_product, terms

SWEEP_IN_C = r"""
#include <math.h>
#include <stdint.h>
#include <string.h>
static uint32_t bits(float x) { uint32_t u; memcpy(&u, &x, 4); return u; }
int main(void) {
  int failed = 0;
#pragma omp parallel for reduction(|:failed)
  for (int high = 0; high < 65536; high++)
    for (uint32_t low = 0; low < 65536; low++) {
      uint32_t u = (uint32_t)high << 16 | low;
      float a;
      memcpy(&a, &u, 4);
      float split = (a + a) + 3.0f, fused = fmaf(a, 2.0f, 3.0f);
      failed |= (bits(split) != bits(fused)) & ((split == split) | (fused == fused));
    }
  return failed;
}
"""


def dot_products() -> Figure:
    """The short one is judged sixteen times in a row, so that load is as likely to touch either side."""
    short, long = (partial(judge, Claim(dot_product(size, False), dot_product(size, True)), Effort(witnesses=False))
                   for size in (256, 4096))
    times = timed_in_turns(long, lambda: [short() for _ in range(16)], turns=15)
    return Figure("A 4,096-term dot product against a 256-term one, time", 16 * times.ratio, 20,
                  detail=f"{times.ours * 1000:.0f} ms and {times.theirs / 16 * 1000:.0f} ms")


def sweep() -> Figure:
    (case,) = cases_of(claim("add(add(a, a), 3)", "fma(a, 2, 3)"))
    with tempfile.TemporaryDirectory() as folder:
        program = Path(folder, "sweep")
        subprocess.run(
            ["gcc", "-O3", "-march=native", "-ffp-contract=off", "-fopenmp", "-xc", "-", "-o", program, "-lm"],
            input=SWEEP_IN_C,
            text=True,
            check=True,
        )
        times = timed_in_turns(lambda: failing_block(case, Tininess.AFTER_ROUNDING, Budget(time.monotonic() + 600)),
                               partial(usage, program), turns=9)
    return Figure("A 2^32 sweep at float against a C loop with hardware FMA, time", times.ratio, 1.5,
                  detail=f"{times}, with our compiling; both on {os.cpu_count()} cores")


def array_fma() -> Figure:
    roots = terms("fma(a, b, c)")
    arrays = directed_inputs(roots, 1 << 18)
    count = len(arrays["a"])
    with gmpy2.context(gmpy2.ieee(32)):
        columns = [list(map(gmpy2.mpfr, x.tolist())) for x in arrays.values()]
        times = timed_in_turns(lambda: evaluate_arrays(roots, arrays, Environment()),
                               lambda: list(map(gmpy2.fma, *columns)), turns=21)
    return Figure("Float fma on arrays against gmpy2, rate", 1 / times.ratio, 25, False,
                  f"{count / times.ours / 1e6:.0f} and {count / times.theirs / 1e6:.1f} million a second, "
                  f"on {count:,} values; conversions not counted")


def measure() -> Iterator[Figure]:
    yield dot_products()
    yield sweep()
    yield array_fma()
