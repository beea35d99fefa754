"""`error` against Gappa on a long polynomial, and its sweep against a C loop. Processor time, start-up included."""

import json
import math
import re
import resource
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterable
from pathlib import Path

from benchmarks.figures import Figure

STEPS = 24
KERNEL = Path(__file__).resolve().parent.parent / "examples" / "exp2.c"
FIRST, LAST = 2.0**-14, 4 - 2.0**-22  # Sixteen binades of float: 2^27 inputs.
C_LOOP = f"""
#include <math.h>
#include <stdio.h>
float power_of_two(float);
int main(void) {{
  double worst = 0;
  for (union {{ float x; unsigned bits; }} v = {{{FIRST.hex()}}}; v.x <= {LAST.hex()}; v.bits++) {{
    double truth = exp2(v.x);
    worst = fmax(worst, fabs(power_of_two(v.x) - truth) / ldexp(1, ilogb(truth) - 23));
  }}
  printf("%f", worst);
}}
"""


def timed(folder: Path, *command: str | Path, repeats: int = 3) -> tuple[float, str]:
    """The least processor time, and what the command printed."""
    best = math.inf
    for _ in range(repeats):
        before = resource.getrusage(resource.RUSAGE_CHILDREN)
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=True)
        after = resource.getrusage(resource.RUSAGE_CHILDREN)
        best = min(best, after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime)
    return best, done.stdout or done.stderr


def against_gappa(folder: Path) -> Iterable[Figure]:
    """Gappa bounds the two forms in turn, as `error` does."""
    coefficients = [(1 / math.factorial(power)).hex() for power in range(STEPS, -1, -1)]
    core = real = written = fused = coefficients[0]
    for coefficient in coefficients[1:]:
        core, real = f"(+ (* {core} x) {coefficient})", f"({real} * x + {coefficient})"
        written, fused = f"rnd(rnd({written} * x) + {coefficient})", f"rnd({fused} * x + {coefficient})"
    (folder / "p.fpcore").write_text(f"(FPCore (x) :pre (<= -1 x 1) {core})")
    ours, text = timed(folder, sys.executable, "-m", "fmacontract", "error", "p.fpcore", "--format=json")
    theirs, ratios = 0.0, []
    for name, form in ("as_written", written), ("fused", fused):
        (folder / "p.g").write_text(f"@rnd = float<ieee_64, ne>;\nx = rnd(t);\ny = {form};\nz = {real};\n"
                                    "{ x in [-1, 1] -> |y - z| in ? }\n")
        seconds, said = timed(folder, "gappa", "p.g")
        theirs += seconds
        ratios.append(json.loads(text)["results"][0][name]["bound"] / float(re.findall(r"\{([-+.e\d]+),", said)[-1]))
    yield Figure(f"`error` on a polynomial of {STEPS} steps, over Gappa's time", ours / theirs, 2,
                 detail=f"{ours:.2f} s and {theirs:.2f} s")
    yield Figure("Its bound, over Gappa's", round(max(ratios), 4), 1)


def against_a_loop(folder: Path) -> Figure:
    """The loop measures one form, and `error` both."""
    (folder / "loop.c").write_text(C_LOOP)
    compiler = "clang-22 -O2 -march=haswell"
    subprocess.run([*compiler.split(), "loop.c", KERNEL, "-lm", "-o", "loop"], cwd=folder, check=True)
    theirs, worst = timed(folder, folder / "loop", repeats=1)
    ours, text = timed(folder, sys.executable, "-m", "fmacontract", "error", KERNEL, f"--range={FIRST}:{LAST}",
                       "--reference=exp2(x)", f"--compiler={compiler}", "--format=json", repeats=2)
    assert math.isclose(json.loads(text)["results"][0]["fused"]["max_ulps"], float(worst), abs_tol=1e-5)
    return Figure("`error --reference` on 2^27 inputs, over a C loop's time", ours / theirs, 2,
                  detail=f"{ours:.2f} s and {theirs:.2f} s")


def measure() -> Iterable[Figure]:
    with tempfile.TemporaryDirectory() as folder:
        if shutil.which("gappa"):
            yield from against_gappa(Path(folder))
        yield against_a_loop(Path(folder))
