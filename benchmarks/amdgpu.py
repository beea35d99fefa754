"""The hazard search: its growth with the number of diamonds, on code where every backward search is long."""

from collections.abc import Iterable

from benchmarks.figures import Figure, best_time
from fmacontract import amdgpu

SMALL, LARGE = 1000, 16000


def _diamonds(count: int) -> str:
    """One transcendental, then diamonds that each read its result in one arm."""
    arms = (f"s_cbranch_scc1 .L{n}\nv_add_f32_e32 v2, v1, v0\n.L{n}:\n" for n in range(count))
    return "v_sqrt_f32_e32 v1, v0\n" + "".join(arms)


def _seconds_each(count: int) -> float:
    text = _diamonds(count)
    return best_time(lambda: amdgpu.hazards(text, fix=True, mcpu="gfx1100")) / count


def measure() -> Iterable[Figure]:
    small, large = _seconds_each(SMALL), _seconds_each(LARGE)
    yield Figure(f"`amdgpu hazards`: time per diamond at {LARGE:,} diamonds, over that at {SMALL:,}", large / small, 2,
                 detail=f"{large * 1e6:.0f} µs per diamond")
