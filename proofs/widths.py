"""How many bits a value can need, which shows when rounding or flushing it changes nothing."""

from functools import cache, lru_cache
from typing import NamedTuple

from semantics.exact import Number
from semantics.formats import Format

UNBOUNDED = 1 << 40


class Width(NamedTuple):
    """Holds for every finite value other than zero. All four matter: bfloat products fit float's precision only."""

    precision: int  # Significant bits, at most.
    quantum: int  # A multiple of 2^quantum.
    low: int  # At least 2^low.
    high: int  # Below 2^high.

    def fits(self, fmt: Format) -> bool:
        return self.precision <= fmt.precision and self.quantum >= fmt.quantum and self.high <= fmt.max_exponent + 1

    def is_normal(self, fmt: Format) -> bool:
        return self.low >= fmt.min_exponent

    @lru_cache(1024)  # noqa: B019 (a width is a value)
    def times(self, other: "Width") -> "Width":
        power_of_two = 1 in (self.precision, other.precision)
        return _capped(self.precision + other.precision - power_of_two, self.quantum + other.quantum,
                       self.low + other.low, self.high + other.high - power_of_two)

    @lru_cache(1024)  # noqa: B019 (a width is a value)
    def plus(self, other: "Width") -> "Width":
        if NOTHING in (self, other):
            return other if self == NOTHING else self
        quantum, high = min(self.quantum, other.quantum), max(self.high, other.high) + 1
        return _capped(high - quantum, quantum, quantum, high)

    @lru_cache(1024)  # noqa: B019 (a width is a value)
    def either(self, other: "Width") -> "Width":
        return Width(max(self.precision, other.precision), min(self.quantum, other.quantum),
                     min(self.low, other.low), max(self.high, other.high))

    @lru_cache(1024)  # noqa: B019 (a width is a value)
    def rounded(self, fmt: Format) -> "Width":
        return Width(min(self.precision, fmt.precision), max(self.quantum, fmt.quantum), max(self.low, fmt.quantum),
                     min(self.high + 1, fmt.max_exponent + 1))

    @lru_cache(1024)  # noqa: B019 (a width is a value)
    def flushed(self, fmt: Format) -> "Width":
        return self._replace(low=max(self.low, fmt.min_exponent))

    def integral(self) -> "Width":
        return Width(self.precision, max(self.quantum, 0), max(self.low, 0),
                     self.high if self.high > self.precision else max(self.high + 1, 1))


ANY = Width(UNBOUNDED, -UNBOUNDED, -UNBOUNDED, UNBOUNDED)
NOTHING = Width(1, UNBOUNDED, UNBOUNDED, -UNBOUNDED)  # Zero, infinity and NaN.


def _capped(precision: int, quantum: int, low: int, high: int) -> Width:
    """Repeated products would otherwise let ANY's stand-ins for infinity grow, or cancel against NOTHING's."""
    if precision >= UNBOUNDED >> 1 or quantum <= -UNBOUNDED >> 1 or high >= UNBOUNDED >> 1:
        return ANY
    return NOTHING if quantum >= UNBOUNDED >> 1 else Width(precision, quantum, low, high)


@cache
def of_format(fmt: Format) -> Width:
    return Width(fmt.precision, fmt.quantum, fmt.quantum, fmt.max_exponent + 1)


def of_integer(bits: int, signed: bool) -> Width:
    return Width(max(bits - signed, 1), 0, 0, bits)


def of_number(number: Number) -> Width:
    if not (number.numerator and number.denominator):
        return NOTHING
    if number.denominator != 1:
        return ANY
    zeros = (number.numerator & -number.numerator).bit_length() - 1
    binade = number.binade()
    return Width(number.numerator.bit_length() - zeros, number.exponent + zeros, binade, binade + 1)
