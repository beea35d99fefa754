"""The hazard search: its growth with the number of diamonds, on code where every backward search is long."""

from collections.abc import Iterable
from functools import partial

from benchmarks.figures import Figure
from benchmarks.timing import timed_in_turns
from fmacontract import amdgpu

SMALL, LARGE = 1000, 16000


def _diamonds(count: int) -> str:
    """One transcendental, then diamonds that each read its result in one arm."""
    arms = (f"s_cbranch_scc1 .L{n}\nv_add_f32_e32 v2, v1, v0\n.L{n}:\n" for n in range(count))
    return "v_sqrt_f32_e32 v1, v0\n" + "".join(arms)


def measure() -> Iterable[Figure]:
    times = timed_in_turns(*(partial(amdgpu.hazards, _diamonds(n), fix=True, mcpu="gfx1100") for n in (LARGE, SMALL)),
                           turns=3)
    yield Figure(f"`amdgpu hazards`: time per diamond at {LARGE:,} diamonds, over that at {SMALL:,}",
                 times.ratio * SMALL / LARGE, 2, detail=f"{times.ours / LARGE * 1e6:.0f} µs per diamond")
