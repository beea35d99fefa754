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
    from_b = total - a
    # (a - (total - from_b)) + (b - from_b), in place: allocating a large array costs more than filling it.
    loss = from_b - total
    loss += a
    from_b -= b
    loss -= from_b
    return total, loss


def two_product(a: Floats, b: Floats) -> tuple[Floats, Floats]:
    """The rounded product and what it lost. The loss is NaN where it cannot be computed exactly."""
    product, loss = dekker_product(a, b)
    size = np.abs(product)
    loss = np.where((size > _SMALL) & (size < _LARGE), loss, np.nan)
    return product, np.where((a == 0) | (b == 0), 0.0, loss)


def dekker_product(a: Floats, b: Floats) -> tuple[Floats, Floats]:
    """The same, for factors known to be far from overflow and underflow."""
    product = a * b
    (a_high, a_low), (b_high, b_low) = _halves(a), _halves(b)
    return product, ((a_high * b_high - product) + a_high * b_low + a_low * b_high) + a_low * b_low


def _halves(x: Floats) -> tuple[Floats, Floats]:
    scaled = x * _SPLITTER
    high = scaled - (scaled - x)
    return high, x - high
