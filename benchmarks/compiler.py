"""Checking 1,000 small functions, against llc compiling them."""

import json
import random
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterable
from functools import partial
from pathlib import Path

from benchmarks.figures import Figure, best_times

FUNCTIONS = 1000
REPEATS = 20  # A quiet spell is found far sooner for llc's short run on one core than for ours on two.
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

        def check(cpu: str) -> None:
            with report.open("w") as output:
                subprocess.run([sys.executable, "-m", "fmacontract", "check", module, "--llc", f"--mcpu={cpu}",
                                "--format=json"], stdout=output, stderr=subprocess.DEVNULL, check=False)

        for cpu, triple in TARGETS.items():
            command = [llc, f"-mtriple={triple}", f"-mcpu={cpu}", module, "-o", Path(folder, "out.s")]
            ours, theirs = best_times(partial(check, cpu), partial(subprocess.run, command, check=True),
                                      repeats=REPEATS)
            proved = sum(result["verdict"] in ("exact", "allowed")
                         for result in json.loads(report.read_text())["results"])
            yield Figure(f"`check --llc` on {FUNCTIONS:,} small functions for {cpu}, over llc's time", ours / theirs, 4,
                         detail=f"{ours:.2f} s against {theirs:.2f} s; {proved:,} proved")
