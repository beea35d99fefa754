"""`check` on functions with branches and memory, and `eval` on many rows."""

import random
import sys
import tempfile
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path

from benchmarks.figures import Figure
from benchmarks.timing import PRODUCT, Usage, by_the_processor, in_turns, usage

HEADER = "define float @{}(ptr {} %p, ptr %q, float %s0, float %x) {{\n"
ROWS = 100_000


def multiply_add(result: str, a: str, b: str, c: str, fused: bool) -> str:
    if fused:
        return f"%{result} = call float @llvm.fma.f32(float %{a}, float %{b}, float %{c})\n"
    return f"%m{result} = fmul contract float %{a}, %{b}\n%{result} = fadd contract float %m{result}, %{c}\n"


def element(name: str, base: str, index: int, in_bytes: bool) -> str:
    type_, offset = ("i8", 4 * index) if in_bytes else ("float", index)
    return f"%{name} = getelementptr inbounds {type_}, ptr %{base}, i64 {offset}\n"


def diamonds(count: int, is_target: bool) -> str:
    """Each step branches on a loaded value. The target selects instead, fuses, and spells addresses in bytes."""
    lines = [HEADER.format("tgt" if is_target else "src", "noalias"), "br label %b0\nb0:\n"]
    for i in range(count):
        lines += [element(f"a{i}", "p", i, is_target), f"%v{i} = load float, ptr %a{i}\n",
                  f"%c{i} = fcmp olt float %v{i}, %s{i}\n"]
        if is_target:
            lines += [multiply_add(f"t{i}", f"v{i}", "x", f"s{i}", True),
                      f"%s{i + 1} = select i1 %c{i}, float %t{i}, float %s{i}\n"]
        else:
            lines += [f"br i1 %c{i}, label %y{i}, label %b{i + 1}\ny{i}:\n",
                      multiply_add(f"t{i}", f"v{i}", "x", f"s{i}", False), f"br label %b{i + 1}\nb{i + 1}:\n",
                      f"%s{i + 1} = phi float [ %t{i}, %y{i} ], [ %s{i}, %b{i} ]\n"]
        lines += [element(f"o{i}", "q", i, is_target), f"store float %s{i + 1}, ptr %o{i}\n"]
    return "".join(lines) + f"ret float %s{count}\n}}\n"


def stores(count: int, is_target: bool) -> str:
    """Every load may meet every store before it."""
    lines = [HEADER.format("tgt" if is_target else "src", "")]
    for i in range(count):
        lines += [element(f"a{i}", "p", i, is_target), f"%v{i} = load float, ptr %a{i}\n",
                  multiply_add(f"t{i}", f"v{i}", "x", "s0", is_target), element(f"o{i}", "q", i, is_target),
                  f"store float %t{i}, ptr %o{i}\n"]
    return "".join(lines) + "ret float %x\n}\n"


def growth(folder: Path, what: str, make: Callable[[int, bool], str]) -> Iterable[Figure]:
    def check(count: int) -> Callable[[], Usage]:
        path = folder / f"pair{count}.ll"
        path.write_text(make(count, False) + make(count, True))
        return partial(usage, *PRODUCT, "check", path, "--timeout=600")

    large, small = in_turns(check(3000), check(300), turns=3)
    times = by_the_processor(large, small)
    yield Figure(f"`check` on 3,000 {what}, against 300", times.ratio, 15,
                 detail=f"{times}, of which {check(1)().processor_seconds:.1f} s to start")
    yield Figure(f"`check` on 3,000 {what}, peak MB", max(run.megabytes for run in large), 500)


def measure() -> Iterable[Figure]:
    with tempfile.TemporaryDirectory() as name:
        folder, rng = Path(name), random.Random(0)
        yield from growth(folder, "branches", diamonds)
        yield from growth(folder, "stores that may alias", stores)
        rows, function = folder / "rows.csv", folder / "fma.ll"
        rows.write_text("a,b,c\n" + "".join(f"{rng.random()},{rng.gauss(0, 9)},{-rng.random()}\n" for _ in range(ROWS)))
        function.write_text(multiply_add("r", "a", "b", "c", True))
        load = "import numpy, sys; numpy.loadtxt(sys.argv[1], delimiter=',', skiprows=1)"
        times = by_the_processor(*in_turns(partial(usage, *PRODUCT, "eval", function, "--inputs", rows),
                                           partial(usage, sys.executable, "-c", load, rows), turns=7))
        yield Figure("`eval` on 100,000 rows, against numpy.loadtxt", times.ratio, 5,
                     detail=f"{times}, start-up included")
