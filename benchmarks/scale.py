"""`opt` on large modules, beside llc."""

import os
import random
import tempfile
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path

from benchmarks.figures import Figure
from benchmarks.timing import PRODUCT, Usage, by_the_clock, in_turns, usage

CPU = "--mcpu=gfx1030"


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


def measure() -> Iterable[Figure]:
    with tempfile.TemporaryDirectory() as folder:
        def saved(name: str, text: str) -> Path:
            path = Path(folder, name)
            path.write_text(text)
            return path

        def opt(path: Path) -> Callable[[], Usage]:
            return partial(usage, *PRODUCT, "opt", path, CPU, "-o", os.devnull)

        mixed, one_chain = saved("mixed.ll", module(100_000)), saved("chain.ll", chain(100_000))
        compile_mixed = partial(usage, "llc-22", "-O2", "--mtriple=amdgcn", CPU, mixed, "-o", os.devnull)
        large, llc, deep = in_turns(opt(mixed), compile_mixed, opt(one_chain), turns=9)
        times = by_the_clock(large, llc)
        yield Figure("`opt` on 100,000 instructions, against llc", times.ratio, 0.25, detail=str(times))
        yield Figure("`opt` on 100,000 instructions, peak MB", max(run.megabytes for run in large), 500)
        times = by_the_clock(deep, llc)
        yield Figure("`opt` on one chain 100,000 deep, against llc on the mixed module", times.ratio, 0.33,
                     detail=str(times))

        huge, large = in_turns(opt(saved("huge.ll", module(1_000_000))), opt(mixed), turns=5)
        times = by_the_clock(huge, large)
        yield Figure("`opt` on a million instructions, against 100,000", times.ratio, 12,
                     detail=f"{times}; {max(run.megabytes for run in huge):,.0f} MB")
