"""GPU kernels: how the time to audit one grows with its length."""

import tempfile
from collections.abc import Iterable
from functools import partial
from pathlib import Path

import fmacontract
from benchmarks.figures import Figure
from benchmarks.timing import timed_in_turns

SMALL, LARGE = 250, 2500


def _kernel(steps: int) -> str:
    """Each step loads, scales, shuffles and stores under a bound, as an unrolled reduction does."""
    body = (f"ld.global.f32 %f{3 * n + 1}, [%p+{4 * n}];\nfma.rn.f32 %f{3 * n + 2}, %f{3 * n + 1}, %f0, %f{3 * n};\n"
            f"shfl.sync.bfly.b32 %f{3 * n + 3}, %f{3 * n + 2}, 1, 31, -1;\nsetp.lt.u32 %inside, %n, {n};\n"
            f"@%inside st.global.f32 [%p+{4 * n}], %f{3 * n + 3};\n" for n in range(steps))
    return (".version 8.0\n.target sm_90\n.entry k(.param .u64 p, .param .f32 s, .param .u32 n) {\n"
            f".reg .b64 %p;\n.reg .b32 %n;\n.reg .pred %inside;\n.reg .f32 %f<{3 * steps + 1}>;\n"
            f"ld.param.u64 %p, [p];\nld.param.f32 %f0, [s];\nld.param.u32 %n, [n];\n{''.join(body)}ret;\n}}\n")


def measure() -> Iterable[Figure]:
    with tempfile.TemporaryDirectory() as folder:
        paths = [Path(folder, f"{steps}.ptx") for steps in (LARGE, SMALL)]
        for path in paths:
            path.write_text(_kernel(int(path.stem)), encoding="utf-8")
        times = timed_in_turns(*(partial(fmacontract.audit, path) for path in paths), turns=5)
    yield Figure(f"`audit` of PTX: time per site in a kernel of {LARGE:,} sites, over that at {SMALL:,}",
                 times.ratio * SMALL / LARGE, 2, detail=f"{times.ours / LARGE * 1e6:.0f} µs per site")
