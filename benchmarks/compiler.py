"""Checking 1,000 small functions, against llc compiling them."""

import json
import random
import shutil
import sys
import tempfile
from collections.abc import Iterable
from functools import partial
from pathlib import Path

from benchmarks.figures import Figure
from benchmarks.timing import PRODUCT, timed_in_turns, usage

FUNCTIONS = 1000
TARGETS = {"gfx900": "amdgcn-amd-amdhsa", "haswell": "x86_64"}


def _function(generator: random.Random, name: str) -> str:
    """Three to six operations, most of them contractible, each reading the one before."""
    values, lines = ["%a", "%b", "%c", "%d"], []
    for index in range(generator.randint(3, 6)):
        op = generator.choice(("fmul", "fmul", "fadd", "fsub"))
        flag = "contract " if generator.random() < 0.7 else ""
        left, right = generator.sample((values[-1], generator.choice(values[:-1])), 2)
        lines.append(f"  %t{index} = {op} {flag}float {left}, {right}")
        values.append(f"%t{index}")
    return "\n".join([f"define float @{name}(float %a, float %b, float %c, float %d) {{", *lines,
                      f"  ret float {values[-1]}", "}\n"])


def measure() -> Iterable[Figure]:
    llc = shutil.which("llc-22")
    if llc is None:
        print("compiler: skipped, for want of llc-22", file=sys.stderr)
        return
    generator = random.Random(0)
    with tempfile.TemporaryDirectory() as folder:
        module, report = Path(folder, "functions.ll"), Path(folder, "report.json")
        module.write_text("".join(_function(generator, f"f{index}") for index in range(FUNCTIONS)))

        for cpu, triple in TARGETS.items():
            times = timed_in_turns(
                partial(usage, *PRODUCT, "check", module, "--llc", f"--mcpu={cpu}", "--format=json",
                        statuses=(0, 1, 3), output=report),
                partial(usage, llc, f"-mtriple={triple}", f"-mcpu={cpu}", module, "-o", Path(folder, "out.s")),
                turns=21)
            proved = sum(result["verdict"] in ("exact", "allowed")
                         for result in json.loads(report.read_text())["results"])
            yield Figure(f"`check --llc` on {FUNCTIONS:,} small functions for {cpu}, over llc's time", times.ratio, 4,
                         detail=f"{times}; {proved:,} proved")
