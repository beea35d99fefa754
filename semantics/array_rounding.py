"""Correctly rounded arithmetic on float64 arrays, for double and for the formats well inside it."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from semantics.environment import Rounding
from semantics.error_free import Floats, dekker_product, two_sum
from semantics.formats import DOUBLE, FLOAT, Format

Words = NDArray[np.uint64]

_EPSILON = 2.0**-52
_FAR = 200  # An addend this many binades from the product only decides the direction of rounding.


def is_narrow(fmt: Format) -> bool:
    """Whether float64 holds every product exactly and has bits to spare for rounding twice."""
    return fmt.exponent_bits <= 9 and fmt.precision <= 24


def odd_sum(a: Floats, b: Floats) -> Floats:
    """a + b rounded to odd: a later rounding to at most 51 bits is then the rounding of the exact sum."""
    total, error = two_sum(a, b)
    below, above = error < 0, error > 0  # Neither, for the NaN that an infinite sum leaves.
    inexact = below | above
    bits = total.view(np.int64)
    bits -= inexact & (below != (total < 0))
    bits |= inexact
    return total


def float_sum(a: Floats, b: Floats) -> NDArray[np.float32]:
    """a + b rounded to the nearest float. The sum in double decides, unless its two neighbours round apart."""
    total = a + b
    inner = (total * (1 - _EPSILON)).astype(np.float32)
    total *= 1 + _EPSILON
    result = total.astype(np.float32)
    ties = np.flatnonzero(result.view(np.int32) != inner.view(np.int32))
    if len(ties):
        result[ties] = odd_sum(*(x if len(x) == 1 else x[ties] for x in (a, b)))
    return result


def integral(x: Floats, direction: Rounding) -> Floats:
    result: Floats
    if direction is Rounding.NEAREST_AWAY:
        whole = np.trunc(x)
        result = np.copysign(np.abs(whole) + (np.abs(x - whole) >= 0.5), x)
    else:
        result = {Rounding.NEAREST_EVEN: np.rint, Rounding.TOWARD_ZERO: np.trunc, Rounding.DOWN: np.floor,
                  Rounding.UP: np.ceil}[direction](x)
    return result


def to_precision(x: Floats, precision: int, quantum: int, rounding: Rounding) -> Floats:
    """Round to `precision` bits, none of them below 2^quantum, with no upper limit."""
    unit = np.maximum(np.frexp(x)[1] - precision, quantum)
    result: Floats = np.ldexp(integral(np.ldexp(x, -unit), rounding), unit)
    return result


def round_array(fmt: Format, values: Any, rounding: Rounding = Rounding.NEAREST_EVEN) -> Floats:
    """The nearest values of `fmt`, which double must hold."""
    x = np.asarray(values, dtype=np.float64)
    if fmt == DOUBLE:
        return x
    with np.errstate(all="ignore"):
        if fmt == FLOAT and rounding is Rounding.NEAREST_EVEN:
            return x.astype(np.float32).astype(np.float64)
        result = to_precision(x, fmt.precision, fmt.quantum, rounding)
        largest = (2 - 2.0 ** (1 - fmt.precision)) * 2.0 ** fmt.max_exponent
        high = largest if rounding in (Rounding.TOWARD_ZERO, Rounding.DOWN) else np.inf
        low = -largest if rounding in (Rounding.TOWARD_ZERO, Rounding.UP) else -np.inf
        return np.where(np.isinf(x), x, np.where(result > largest, high, np.where(result < -largest, low, result)))


def double_fma(a: Floats, b: Floats, c: Floats) -> Floats:
    """Round-to-nearest fma in double, from Dekker's product of the scaled factors."""
    (x, x_scale), (y, y_scale), (z, z_scale) = np.frexp(a), np.frexp(b), np.frexp(c)
    scale = x_scale + y_scale
    gap = z_scale - scale
    product, product_error = dekker_product(x, y)
    total, total_error = two_sum(np.ldexp(z, np.minimum(np.maximum(gap, -_FAR), _FAR)), product)
    scaled, lost = two_sum(total, odd_sum(total_error, product_error))
    result = np.ldexp(scaled, scale)
    subnormal = (np.abs(result) <= 2.0 ** DOUBLE.min_exponent) & (lost != 0)
    if subnormal.any():
        # Scaling back rounded a second time. That matters only on a tie, which the first rounding's error breaks.
        units = np.ldexp(scaled, scale - DOUBLE.quantum)
        repaired = np.copysign(np.ldexp(units + np.copysign(0.5, lost), DOUBLE.quantum), scaled)
        result = np.where(subnormal & (np.abs(units - np.trunc(units)) == 0.5), repaired, result)
    result = np.where(((gap > _FAR) & (c != 0)) | ~np.isfinite(c), c, result)
    return np.where(np.isfinite(product) & (product != 0), result, product + c)


def from_bits(fmt: Format, bits: Any) -> Floats:
    """A NaN's fraction becomes the top of double's."""
    words = np.asarray(bits, dtype=np.uint64)
    if fmt == DOUBLE:
        return words.view(np.float64)
    with np.errstate(all="ignore"):
        size = (words & np.uint64(fmt.sign_bit - 1)).astype(np.int64)
        field = np.maximum(size >> fmt.precision - 1, 1) - 1
        finite = np.ldexp((size - (field << fmt.precision - 1)).astype(np.float64),
                          (field + fmt.quantum).astype(np.int32))
        special = np.asarray(size << DOUBLE.precision - fmt.precision | DOUBLE.infinity_bits).view(np.float64)
        value = np.where(size < fmt.infinity_bits, finite, special)
        return np.where(words >= np.uint64(fmt.sign_bit), -value, value)


def to_bits(fmt: Format, values: Any) -> Words:
    """The bits of values of `fmt`."""
    x = np.asarray(values, dtype=np.float64)
    if fmt == DOUBLE:
        return x.view(np.uint64).copy()
    with np.errstate(all="ignore"):
        size = np.where(np.isfinite(x), np.abs(x), 0.0)
        unit = np.where(size == 0, fmt.quantum, np.maximum(np.frexp(size)[1] - fmt.precision, fmt.quantum))
        field = (unit.astype(np.int64) - fmt.quantum) << fmt.precision - 1
        fraction = x.view(np.int64) >> DOUBLE.precision - fmt.precision & fmt.min_normal_bits - 1
        special = fmt.infinity_bits | np.where(np.isnan(x) & (fraction == 0), fmt.quiet_bit, fraction)
        magnitude = np.where(np.isfinite(x), field + np.ldexp(size, -unit).astype(np.int64), special)
        words: Words = magnitude.astype(np.uint64) | np.signbit(x).astype(np.uint64) << np.uint64(fmt.width - 1)
        return words


def with_preferred_nans(x: Floats) -> Floats:
    nans = np.isnan(x)
    return np.where(nans, np.nan, x) if nans.any() else x
