"""Arrays of integer ranges that may wrap around, so that one form serves signed and unsigned readings."""

from typing import Any, NamedTuple

import numpy as np

from semantics.array_rounding import Words

_BITWISE = {"and": np.bitwise_and, "or": np.bitwise_or, "xor": np.bitwise_xor}


class WordRange(NamedTuple):
    """The values met by counting up from `low` to `high`."""

    low: Words
    high: Words
    width: int

    @property
    def mask(self) -> np.uint64:
        return np.uint64((1 << self.width) - 1)

    @property
    def sign(self) -> np.uint64:
        return np.uint64(1 << self.width - 1)

    @property
    def length(self) -> Words:
        return (self.high - self.low) & self.mask

    def unless(self, is_unknown: Any) -> "WordRange":
        return WordRange(np.where(is_unknown, np.uint64(0), self.low & self.mask),
                         np.where(is_unknown, self.mask, self.high & self.mask), self.width)

    def unsigned(self) -> "WordRange":
        """A range that does not wrap."""
        return self.unless(self.low > self.high)

    def flipped(self) -> "WordRange":
        """With the sign bit inverted, the unsigned order is the signed one."""
        return WordRange(self.low ^ self.sign, self.high ^ self.sign, self.width)

    def signed(self) -> "WordRange":
        """A range that does not pass from the largest signed value to the least."""
        return self.flipped().unsigned().flipped()

    def hull(self, other: "WordRange") -> "WordRange":
        plain = _unsigned_hull(self, other)
        signed = _unsigned_hull(self.flipped(), other.flipped()).flipped()
        return plain.where(plain.length <= signed.length, signed)

    def where(self, condition: Any, other: "WordRange") -> "WordRange":
        return WordRange(np.where(condition, self.low, other.low), np.where(condition, self.high, other.high),
                         self.width)


def any_word(width: int) -> WordRange:
    return WordRange(np.zeros(1, np.uint64), np.array([(1 << width) - 1], np.uint64), width)


def truth(surely: Any, possibly: Any) -> WordRange:
    return WordRange(surely.astype(np.uint64), possibly.astype(np.uint64), 1)


def word_operation(op: str, width: int, *args: WordRange) -> WordRange:
    """A primitive of `semantics.integers`, with a result of `width` bits."""
    a, b = args[0], args[-1]
    if op in ("add", "sub"):
        low, high = (a.low + b.low, a.high + b.high) if op == "add" else (a.low - b.high, a.high - b.low)
        return WordRange(low, high, width).unless(a.length > a.mask - b.length)
    if op == "mul":
        return _scaled(a, b.low).where(b.length == 0, _scaled(b, a.low).where(a.length == 0, _product(a, b)))
    if op in _BITWISE:
        return _bitwise(op, a.unsigned(), b.unsigned())
    if op in ("trunc", "zext", "sext"):
        return _resized(op, a, width)
    if op in ("shl", "lshr", "ashr"):
        return _shifted(op, a, b.unsigned())
    if op in ("udiv", "urem"):
        return _divided(op, a.unsigned(), b.unsigned())
    return _compared(op, a, b)


def _unsigned_hull(a: WordRange, b: WordRange) -> WordRange:
    a, b = a.unsigned(), b.unsigned()
    return WordRange(np.minimum(a.low, b.low), np.maximum(a.high, b.high), a.width)


def _scaled(a: WordRange, factor: Words) -> WordRange:
    is_negative = factor >= a.sign
    size = np.where(is_negative, -factor & a.mask, factor)
    first, last = a.low * factor, a.high * factor
    scaled = WordRange(np.where(is_negative, last, first), np.where(is_negative, first, last), a.width)
    return scaled.unless(a.length > a.mask // np.maximum(size, np.uint64(1)))


def _product(a: WordRange, b: WordRange) -> WordRange:
    a, b = a.unsigned(), b.unsigned()
    overflows = a.high > a.mask // np.maximum(b.high, np.uint64(1))
    return WordRange(a.low * b.low, a.high * b.high, a.width).unless(overflows)


def _resized(op: str, a: WordRange, width: int) -> WordRange:
    if op == "trunc":
        return a._replace(width=width).unless(a.length > np.uint64((1 << width) - 1))
    if op == "zext":
        return a.unsigned()._replace(width=width)
    biased = a.flipped().unsigned()
    return WordRange(biased.low - a.sign, biased.high - a.sign, width).unless(False)


def _shifted(op: str, a: WordRange, by: WordRange) -> WordRange:
    is_beyond = by.high >= a.width
    least, most = (np.minimum(end, np.uint64(a.width - 1)) for end in by[:2])
    one = np.uint64(1)
    if op == "shl":
        return word_operation("mul", a.width, a, WordRange(one << least, one << most, a.width)).unless(is_beyond)
    if op == "lshr":
        a = a.unsigned()
        return WordRange(a.low >> most, a.high >> least, a.width).unless(is_beyond)
    biased, bias = a.flipped().unsigned(), a.sign >> least
    return WordRange((biased.low >> least) - bias, (biased.high >> least) - bias, a.width).unless(
        is_beyond | (least != most))


def _divided(op: str, a: WordRange, b: WordRange) -> WordRange:
    least, most = (np.maximum(end, np.uint64(1)) for end in b[:2])
    quotient = WordRange(a.low // most, a.high // least, a.width)
    if op == "udiv":
        return quotient.unless(b.low == 0)
    within_one = WordRange(a.low % least, a.high % least, a.width)
    anywhere = WordRange(np.zeros_like(most), most - np.uint64(1), a.width)
    return within_one.where((least == most) & (quotient.length == 0), anywhere).unless(b.low == 0)


def _smeared(bits: Words) -> Words:
    """The highest set bit and all below it."""
    for distance in (1, 2, 4, 8, 16, 32):
        bits = bits | bits >> np.uint64(distance)
    return bits


def _bitwise(op: str, a: WordRange, b: WordRange) -> WordRange:
    combine = _BITWISE[op]
    free_a, free_b = _smeared(a.low ^ a.high), _smeared(b.low ^ b.high)
    if op == "xor":
        low, high = (a.low ^ b.low) & ~(free_a | free_b), (a.low ^ b.low) | free_a | free_b
    else:
        low, high = combine(a.low & ~free_a, b.low & ~free_b), combine(a.low | free_a, b.low | free_b)
    for ours, ours_free, theirs, theirs_free in ((a, free_a, b, free_b), (b, free_b, a, free_a)):
        # Above the bits that the other operand can disturb, the result grows with this one.
        disturbed = _smeared(theirs_free | ours_free & (~theirs.low if op == "and" else theirs.low))
        low = np.maximum(low, combine(ours.low, theirs.low) & ~disturbed)
        high = np.minimum(high, combine(ours.high, theirs.low) | disturbed)
    return WordRange(low, high, a.width)


def _compared(predicate: str, a: WordRange, b: WordRange) -> WordRange:
    if predicate in ("eq", "ne"):
        gap = word_operation("sub", a.width, a, b)
        surely, possibly = (gap.low == 0) & (gap.high == 0), (gap.low == 0) | (gap.low > gap.high)
        return truth(surely, possibly) if predicate == "eq" else truth(~possibly, ~surely)
    if predicate[0] == "s":
        a, b = a.flipped(), b.flipped()
    a, b = (a.unsigned(), b.unsigned()) if predicate[1] == "l" else (b.unsigned(), a.unsigned())
    holds = np.less if predicate[2] == "t" else np.less_equal
    return truth(holds(a.high, b.low), holds(a.low, b.high))
