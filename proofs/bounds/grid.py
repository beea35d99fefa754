"""The values of a format, as seen from float64 arrays."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np

from semantics.error_free import Floats
from semantics.formats import Format

Ranges = Mapping[str, tuple[float, float]]


def largest_finite(fmt: Format) -> float:
    return math.ldexp(2.0 - 2.0 ** (1 - fmt.precision), fmt.max_exponent)


def spacing_exponent(fmt: Format, values: Floats) -> Floats:
    """The exponent of the gap between neighbouring values of `fmt`, at each value and away from zero."""
    exponent = np.maximum(np.frexp(values)[1] - fmt.precision, fmt.quantum)
    return np.where(values == 0, fmt.quantum, exponent).astype(np.float64)


def snap(fmt: Format, values: Floats, to_integer: Callable[[Floats], Floats]) -> Floats:
    """Round to the precision of `fmt` with `np.floor`, `np.ceil` or `np.rint`. Nothing overflows."""
    exponent = spacing_exponent(fmt, values).astype(np.int32)
    # Scaling a tiny value down would lose it; the smallest spacing of a format is below one, so that never happens.
    return np.ldexp(to_integer(np.ldexp(values, -exponent)), exponent)


@dataclass(frozen=True)
class Boxes:
    """Row i of `low` and `high` is the input `names[i]`; each column is one box. The ends are values of its format."""

    names: tuple[str, ...]
    formats: tuple[Format, ...]
    low: Floats
    high: Floats

    @classmethod
    def of(cls, inputs: Mapping[str, Format], ranges: Ranges) -> "Boxes":
        """The one box of every finite value in `ranges`."""
        low, high = np.empty((len(inputs), 1)), np.empty((len(inputs), 1))
        for row, (name, fmt) in enumerate(inputs.items()):
            start, end = ranges[name]
            low[row] = snap(fmt, np.array([max(start, -largest_finite(fmt))]), np.ceil)
            high[row] = snap(fmt, np.array([min(end, largest_finite(fmt))]), np.floor)
            if not low[row, 0] <= high[row, 0]:
                raise ValueError(f"the range {start!r}:{end!r} of '{name}' holds no finite {fmt} value")
        is_zero = (low == 0) & (high == 0)
        return cls(tuple(inputs), tuple(inputs.values()), np.where(is_zero, high, low), high)

    @property
    def count(self) -> int:
        return int(self.low.shape[1])

    def with_ends(self, low: Floats, high: Floats) -> "Boxes":
        return Boxes(self.names, self.formats, low, high)

    def snapped(self, points: Floats, to_integer: Callable[[Floats], Floats] = np.rint) -> Floats:
        """Each row of `points` rounded to its input's format, and kept inside the boxes."""
        rows = [snap(fmt, row, to_integer) for fmt, row in zip(self.formats, points, strict=True)]
        inside = np.array(rows).reshape(points.shape)
        # Not np.clip, which may give the zero of the other sign.
        return np.where(inside <= self.low, self.low, np.where(inside >= self.high, self.high, inside))

    def at(self, shares: Floats) -> Floats:
        """The points that lie the given shares of the way through the boxes."""
        return self.snapped(self.low * (1 - shares) + self.high * shares)
