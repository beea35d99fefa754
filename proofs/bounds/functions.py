"""The maths library's functions of one operand: their derivatives, and their values over intervals."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from proofs.bounds.intervals import Interval, point
from semantics.definitions.libm import FUNCTIONS

# What we assume of the host's functions on double: 32 ulps and more, where libraries keep within 4.
_SLACK, _TINY_SLACK = 2.0**-47, 2.0**-1068

# Of f, which applies a function by its name; n, which makes a number; and the operand.
DERIVATIVES: dict[str, Callable[[Callable[[str, Any], Any], Callable[[float], Any], Any], Any]] = {
    "exp": lambda f, n, x: f("exp", x),
    "exp2": lambda f, n, x: f("exp2", x) * f("log", n(2)),
    "exp10": lambda f, n, x: f("exp10", x) * f("log", n(10)),
    "expm1": lambda f, n, x: f("exp", x),
    "log": lambda f, n, x: n(1) / x,
    "log2": lambda f, n, x: n(1) / (x * f("log", n(2))),
    "log10": lambda f, n, x: n(1) / (x * f("log", n(10))),
    "log1p": lambda f, n, x: n(1) / (n(1) + x),
    "sin": lambda f, n, x: f("cos", x),
    "cos": lambda f, n, x: -f("sin", x),
    "tan": lambda f, n, x: n(1) + f("square", f("tan", x)),
    "asin": lambda f, n, x: n(1) / f("sqrt", n(1) - f("square", x)),
    "acos": lambda f, n, x: n(-1) / f("sqrt", n(1) - f("square", x)),
    "atan": lambda f, n, x: n(1) / (n(1) + f("square", x)),
    "sinh": lambda f, n, x: f("cosh", x),
    "cosh": lambda f, n, x: f("sinh", x),
    "tanh": lambda f, n, x: n(1) - f("square", f("tanh", x)),
    "asinh": lambda f, n, x: n(1) / f("sqrt", f("square", x) + n(1)),
    "acosh": lambda f, n, x: n(1) / f("sqrt", f("square", x) - n(1)),
    "atanh": lambda f, n, x: n(1) / (n(1) - f("square", x)),
    "cbrt": lambda f, n, x: n(1) / (n(3) * f("square", f("cbrt", x))),
    "erf": lambda f, n, x: f("exp", -f("square", x)) / f("sqrt", f("atan", n(1))),
    "rsqrt": lambda f, n, x: n(-0.5) * f("rsqrt", x) / x,
}


def host_value(name: str, x: Any) -> Any:
    array = FUNCTIONS[name].array
    assert array
    return array(np, x)


def over(name: str, x: Interval) -> Interval:
    """Holds every value of the function. Its ends are not finite where `x` leaves the domain or holds a pole."""
    if name == "square":
        return abs(x) * abs(x)
    if name == "sqrt":
        return x.sqrt()
    if name == "cosh":
        x = abs(x)
    first, last = host_value(name, x.low), host_value(name, x.high)
    low, high = np.minimum(first, last), np.maximum(first, last)
    if name in ("sin", "cos"):
        crest = 0.25 if name == "sin" else 0.0
        low, high = np.where(_may_hold(x, crest + 0.5), -1.0, low), np.where(_may_hold(x, crest), 1.0, high)
    if name == "tan":
        has_pole = _may_hold(x, 0.25) | _may_hold(x, 0.75)
        low, high = np.where(has_pole, -np.inf, low), np.where(has_pole, np.inf, high)
    least, greatest = FUNCTIONS[name].bounds
    # Only at 0 and 1 is a zero exact; elsewhere it has underflowed.
    slack = np.where((x.low == x.high) & ((x.low == 0) | (x.low == 1)), 0.0, _TINY_SLACK)
    return Interval(np.maximum(low - abs(low) * _SLACK - slack, least),
                    np.minimum(high + abs(high) * _SLACK + slack, greatest))


def slope_over(name: str, x: Interval) -> Interval:
    slope: Interval = DERIVATIVES[name](over, lambda value: point(np.full_like(x.low, value)), x)
    return slope


def _may_hold(x: Interval, phase: float) -> NDArray[np.bool_]:
    """Whether an angle of so many turns, or whole turns more, may lie inside."""
    first, last = x.low / math.tau - phase, x.high / math.tau - phase
    margin = (x.largest + 1) * 2.0**-49
    is_met: NDArray[np.bool_] = (np.ceil(first - margin) <= last + margin) & (x.low != x.high)
    return is_met
