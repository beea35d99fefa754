"""`opt` on large modules, beside llc."""

import os
import random
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from benchmarks.figures import Figure

CPU = "--mcpu=gfx1030"
OPT = (sys.executable, "-m", "fmacontract", "opt")


class Usage(NamedTuple):
    seconds: float
    megabytes: float  # The peak of the largest process.


def chain(depth: int) -> str:
    """Horner's rule: each instruction reads the one before."""
    steps = [f"  %p{i} = fmul contract float %s{i}, %x\n  %s{i + 1} = fadd contract float %p{i}, %c\n"
             for i in range(depth // 2)]
    return f"define float @chain(float %s0, float %x, float %c) {{\n{''.join(steps)}  ret float %s{depth // 2}\n}}\n"


def small_function(rng: random.Random, name: str) -> str:
    """A few products, shared at random among sums that are stored."""
    products = rng.randint(2, 5)
    sums = rng.randint(products, 6)  # Enough to use every product: llc would not compile a dead one.
    values, lines = ["%z"], []
    for i in range(products):
        lines.append(f"%p{i} = fmul {rng.choice(('contract ',) * 4 + ('',))}float %x{i}, %y{i}")
        values += [f"%p{i}"] * 2
    for i in range(sums):
        lines += [f"%s{i} = {rng.choice(('fadd', 'fadd', 'fsub'))} {rng.choice(('contract ',) * 4 + ('',))}float "
                  f"%p{i % products}, {rng.choice(values)}", f"store volatile float %s{i}, ptr addrspace(1) %out"]
        values.append(f"%s{i}")
    parameters = ", ".join(f"float %x{i}, float %y{i}" for i in range(products))
    body = "".join(f"  {line}\n" for line in [*lines, "ret void"])
    return f"define void @{name}(ptr addrspace(1) %out, float %z, {parameters}) {{\n{body}}}\n"


def module(instructions: int) -> str:
    """A tenth is one chain, and the rest small functions."""
    rng, parts, count = random.Random(0), [chain(instructions // 10)], instructions // 10
    while count < instructions:
        parts.append(small_function(rng, f"f{len(parts)}"))
        count += parts[-1].count("\n  ")
    return "".join(parts)


def usage(*command: str | Path) -> Usage:
    started = time.perf_counter()
    process = subprocess.Popen([*command, "-o", os.devnull], stderr=subprocess.DEVNULL)
    _, status, resources = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, process.args)
    return Usage(time.perf_counter() - started, resources.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3))


def measure() -> Iterable[Figure]:
    with tempfile.TemporaryDirectory() as folder:
        def saved(name: str, text: str) -> Path:
            path = Path(folder, name)
            path.write_text(text)
            return path

        mixed, one_chain = saved("mixed.ll", module(100_000)), saved("chain.ll", chain(100_000))
        commands = [(*OPT, mixed, CPU), ("llc-22", "-O2", "--mtriple=amdgcn", CPU, mixed), (*OPT, one_chain, CPU)]
        turns = [[usage(*command) for command in commands] for _ in range(6)]
        large, llc, deep = map(min, zip(*turns, strict=True))
        yield Figure("`opt` on 100,000 instructions, against llc", large.seconds / llc.seconds, 0.25,
                     detail=f"{large.seconds:.1f} s against {llc.seconds:.1f} s")
        yield Figure("`opt` on 100,000 instructions, peak MB", large.megabytes, 500)
        yield Figure("`opt` on one chain 100,000 deep, against llc on the mixed module", deep.seconds / llc.seconds,
                     0.33, detail=f"{deep.seconds:.1f} s")

        huge = usage(*OPT, saved("huge.ll", module(1_000_000)), CPU)
        yield Figure("`opt` on a million instructions, against 100,000", huge.seconds / large.seconds, 12,
                     detail=f"{huge.seconds:.1f} s, {huge.megabytes:,.0f} MB")
