"""Arrays of intervals, rounded outward. An end moves only if it is inexact, so 2 * 2 stays in its binade."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from semantics.error_free import Floats, two_product, two_sum


@dataclass(frozen=True)
class Interval:
    low: Floats
    high: Floats

    @property
    def largest(self) -> Floats:
        """The largest magnitude inside."""
        return np.maximum(-self.low, self.high)

    @property
    def smallest(self) -> Floats:
        """The smallest magnitude inside."""
        return np.maximum(np.maximum(self.low, -self.high), 0.0)

    def __neg__(self) -> "Interval":
        return Interval(-self.high, -self.low)

    def __abs__(self) -> "Interval":
        return Interval(self.smallest, self.largest)

    def __add__(self, other: "Interval") -> "Interval":
        return Interval(_below(*two_sum(self.low, other.low)), _above(*two_sum(self.high, other.high)))

    def __sub__(self, other: "Interval") -> "Interval":
        return self + -other

    def __mul__(self, other: "Interval") -> "Interval":
        return _enclosing(*two_product(*_corners(self, other)))

    def __truediv__(self, other: "Interval") -> "Interval":
        """Unlimited where `other` holds zero."""
        a, b = _corners(self, other)
        quotient = a / b
        back, loss = two_product(quotient, b)
        result = _enclosing(quotient, ((a - back) - loss) * np.sign(b))
        has_pole = other.smallest == 0
        return Interval(np.where(has_pole, -np.inf, result.low), np.where(has_pole, np.inf, result.high))

    def sqrt(self) -> "Interval":
        ends = np.stack([self.low, self.high])
        root = np.sqrt(ends)
        back, loss = two_product(root, root)
        return _enclosing(root, (ends - back) - loss)

    def may_relate(self, outcomes: str, other: "Interval") -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
        """Where the relation may be among the `outcomes` `<`, `=` and `>`, and where it may be another."""
        possible = {"<": self.low < other.high, ">": self.high > other.low,
                    "=": (self.low <= other.high) & (other.low <= self.high)}
        may_hold = may_fail = np.zeros_like(possible["="])
        for relation, where in possible.items():
            if relation in outcomes:
                may_hold = may_hold | where
            else:
                may_fail = may_fail | where
        return may_hold, may_fail

    def hull(self, other: "Interval") -> "Interval":
        return Interval(np.minimum(self.low, other.low), np.maximum(self.high, other.high))

    def unless(self, condition: NDArray[np.bool_], other: "Interval") -> "Interval":
        return Interval(np.where(condition, other.low, self.low), np.where(condition, other.high, self.high))


def point(value: Floats) -> Interval:
    return Interval(value, value)


def add_up(a: Floats, b: Floats) -> Floats:
    """An upper bound on the sum of two magnitudes."""
    return np.where((a == 0) | (b == 0), a + b, np.nextafter(a + b, np.inf))


def mul_up(a: Floats, b: Floats) -> Floats:
    """An upper bound on the product of two magnitudes. No error times any factor is no error."""
    return np.where((a == 0) | (b == 0), 0.0, np.nextafter(a * b, np.inf))


def div_up(a: Floats, b: Floats) -> Floats:
    """An upper bound on the quotient of two magnitudes: zero for a zero `a`, otherwise infinite unless `b` > 0."""
    return np.where(a == 0, 0.0, np.where(b > 0, np.nextafter(a / b, np.inf), np.inf))


def _corners(a: Interval, b: Interval) -> tuple[Floats, Floats]:
    return np.stack([a.low, a.low, a.high, a.high]), np.stack([b.low, b.high, b.low, b.high])


def _enclosing(values: Floats, losses: Floats) -> Interval:
    return Interval(_below(values, losses).min(axis=0), _above(values, losses).max(axis=0))


def _above(value: Floats, loss: Floats) -> Floats:
    # A negative value that underflowed to -0.0 needs no moving, and must keep its side of zero.
    enough = (np.isfinite(loss) & (loss <= 0)) | ((value == 0) & np.signbit(value))
    return np.where(enough, value, np.nextafter(value, np.inf))


def _below(value: Floats, loss: Floats) -> Floats:
    return -_above(-value, -loss)
