"""Sums and products of float64 arrays together with their rounding errors."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

_SPLITTER = 2.0**27 + 1
# Between these magnitudes no step of `two_product` overflows or underflows.
_SMALL, _LARGE = 2.0**-900, 2.0**900


def two_sum(a: Floats, b: Floats) -> tuple[Floats, Floats]:
    """The rounded sum and what it lost. The loss is not finite where a step overflows."""
    total = a + b
    part = total - a
    return total, (a - (total - part)) + (b - part)


def two_product(a: Floats, b: Floats) -> tuple[Floats, Floats]:
    """The rounded product and what it lost. The loss is NaN where it cannot be computed exactly."""
    product = a * b
    (a_high, a_low), (b_high, b_low) = _halves(a), _halves(b)
    loss = ((a_high * b_high - product) + a_high * b_low + a_low * b_high) + a_low * b_low
    size = np.abs(product)
    loss = np.where((size > _SMALL) & (size < _LARGE), loss, np.nan)
    return product, np.where((a == 0) | (b == 0), 0.0, loss)


def _halves(x: Floats) -> tuple[Floats, Floats]:
    scaled = x * _SPLITTER
    high = scaled - (scaled - x)
    return high, x - high
