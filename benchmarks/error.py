"""`error` against Gappa on a long polynomial, and its sweep against a C loop. Processor time, start-up included."""

import json
import math
import re
import shutil
import subprocess
import tempfile
from collections.abc import Iterable
from functools import partial
from pathlib import Path

from benchmarks.figures import Figure
from benchmarks.timing import PRODUCT, by_the_processor, compared, in_turns, usage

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


def against_gappa(folder: Path) -> Iterable[Figure]:
    """Gappa bounds the two forms in turn, as `error` does."""
    coefficients = [(1 / math.factorial(power)).hex() for power in range(STEPS, -1, -1)]
    core = real = written = fused = coefficients[0]
    for coefficient in coefficients[1:]:
        core, real = f"(+ (* {core} x) {coefficient})", f"({real} * x + {coefficient})"
        written, fused = f"rnd(rnd({written} * x) + {coefficient})", f"rnd({fused} * x + {coefficient})"
    source, report = folder / "p.fpcore", folder / "p.json"
    source.write_text(f"(FPCore (x) :pre (<= -1 x 1) {core})")
    scripts = {name: folder / f"{name}.g" for name in ("as_written", "fused")}
    for script, form in zip(scripts.values(), (written, fused), strict=True):
        script.write_text(f"@rnd = float<ieee_64, ne>;\nx = rnd(t);\ny = {form};\nz = {real};\n"
                          "{ x in [-1, 1] -> |y - z| in ? }\n")
    times = compared(*in_turns(
        lambda: usage(*PRODUCT, "error", source, "--format=json", output=report).processor_seconds,
        lambda: sum(usage("gappa", script).processor_seconds for script in scripts.values()), turns=5))
    yield Figure(f"`error` on a polynomial of {STEPS} steps, over Gappa's time", times.ratio, 2, detail=str(times))
    (result,) = json.loads(report.read_text())["results"]
    ratio = max(result[name]["bound"] / gappas_bound(script) for name, script in scripts.items())
    yield Figure("Its bound, over Gappa's", round(ratio, 4), 1)


def gappas_bound(script: Path) -> float:
    said = subprocess.run(["gappa", script], capture_output=True, text=True, check=True).stderr
    return float(re.findall(r"\{([-+.e\d]+),", said)[-1])


def against_a_loop(folder: Path) -> Figure:
    """The loop measures one form, and `error` both."""
    (folder / "loop.c").write_text(C_LOOP)
    compiler, report, worst = "clang-22 -O2 -march=haswell", folder / "report.json", folder / "worst.txt"
    subprocess.run([*compiler.split(), "loop.c", KERNEL, "-lm", "-o", "loop"], cwd=folder, check=True)
    times = by_the_processor(*in_turns(
        partial(usage, *PRODUCT, "error", KERNEL, f"--range={FIRST}:{LAST}", "--reference=exp2(x)",
                f"--compiler={compiler}", "--format=json", output=report),
        partial(usage, folder / "loop", output=worst), turns=3))
    (result,) = json.loads(report.read_text())["results"]
    assert math.isclose(result["fused"]["max_ulps"], float(worst.read_text()), abs_tol=1e-5)
    return Figure("`error --reference` on 2^27 inputs, over a C loop's time", times.ratio, 2, detail=str(times))


def measure() -> Iterable[Figure]:
    with tempfile.TemporaryDirectory() as folder:
        if shutil.which("gappa"):
            yield from against_gappa(Path(folder))
        yield against_a_loop(Path(folder))
