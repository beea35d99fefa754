"""Exact arithmetic on integers, and the one routine that rounds. Every other evaluator is tested against this."""

import math
from collections.abc import Mapping
from copy import copy
from dataclasses import replace
from fractions import Fraction
from typing import Any, NamedTuple

from semantics import integers
from semantics.environment import Environment, Rounding, Tininess
from semantics.formats import DOUBLE, Format, Integer, Type
from semantics.kernel import Kernel, KnownFunction, Zero
from semantics.library_errors import LibraryErrors
from semantics.terms import Term

ROOT_BITS = 1024
MIN_RELIABLE_BITS = 64
MAX_SCALE = 1 << 21  # A larger power of two takes every value out of every format.


class Undecidable(Exception):
    """The exact evaluator cannot settle this input."""


class Number(NamedTuple):
    """±numerator / denominator * 2^exponent. A denominator of 0 marks infinity, or NaN if the numerator is 0 too.

    A NaN that came from bits keeps its fraction field in `exponent`; one made by arithmetic has 0 there.
    `reliable` is 0 for an exact value. After a square root it counts the leading bits that are right.
    """

    negative: bool
    numerator: int
    exponent: int = 0
    denominator: int = 1
    reliable: int = 0

    @property
    def is_nan(self) -> bool:
        return not self.denominator and not self.numerator

    @property
    def is_infinite(self) -> bool:
        return not self.denominator and self.numerator != 0

    @property
    def is_zero(self) -> bool:
        return not self.numerator and self.denominator != 0

    def fraction(self) -> Fraction:
        """The value of a finite number."""
        size = Fraction(self.numerator, self.denominator) * Fraction(2) ** self.exponent
        return -size if self.negative else size

    def __float__(self) -> float:
        if self.is_nan:
            return math.nan
        near = rounded(self, DOUBLE)
        size = math.inf if near.is_infinite else math.ldexp(near.numerator, near.exponent)
        return -size if self.negative else size

    def binade(self) -> int:
        """floor(log2(magnitude)) of a finite number other than zero."""
        top, bottom = self.numerator, self.denominator
        guess = top.bit_length() - bottom.bit_length()
        if bottom != 1 and (top < bottom << guess if guess >= 0 else top << -guess < bottom):
            guess -= 1
        return guess + self.exponent

    def with_sign(self, negative: bool) -> "Number":
        return Number(negative, *self[1:])


NAN = Number(False, 0, 0, 0)
ONE = Number(False, 1)


def infinity(negative: bool) -> Number:
    return Number(negative, 1, 0, 0)


def power_of_two(exponent_bits: int, width: int) -> Number:
    """For a signed exponent."""
    return Number(False, 1, max(min(integers.as_signed(exponent_bits, width), MAX_SCALE), -MAX_SCALE))


def from_fraction(value: Fraction) -> Number:
    return Number(value < 0, abs(value.numerator), 0, value.denominator)


def decode(fmt: Format, bits: int) -> Number:
    negative = bits >= fmt.sign_bit
    size = bits & fmt.sign_bit - 1
    field, fraction = divmod(size, fmt.min_normal_bits)
    if size >= fmt.infinity_bits:
        return Number(negative, 0, fraction, 0) if fraction else infinity(negative)
    if field:
        return Number(negative, fraction + fmt.min_normal_bits, fmt.quantum + field - 1)
    return Number(negative, fraction, fmt.quantum if fraction else 0)


def encode(fmt: Format, number: Number) -> int:
    """The bits of a value of `fmt`. Every NaN gives the same quiet one."""
    negative, numerator, exponent, denominator, _ = number
    sign = fmt.sign_bit if negative else 0
    if not denominator:
        return sign | fmt.infinity_bits if numerator else fmt.nan_bits
    if not numerator:
        return sign
    quantum = max(numerator.bit_length() + exponent - fmt.precision, fmt.quantum)
    significand = numerator << exponent - quantum if exponent >= quantum else numerator >> quantum - exponent
    return sign | (quantum - fmt.quantum << fmt.precision - 1) + significand


def encode_with_payload(fmt: Format, number: Number) -> int:
    """As `encode`, but a NaN keeps its sign and, if it came from bits, its payload."""
    if number.is_nan:
        return encode(fmt, infinity(number.negative)) | (number.exponent or fmt.quiet_bit)
    return encode(fmt, number)


def _multiples(number: Number, quantum: int, rounding: Rounding) -> int:
    """The magnitude as a whole multiple of 2^quantum."""
    negative, top, exponent, bottom, reliable = number
    if reliable:
        low, high = (_multiples(Number(negative, top * ((1 << reliable) + side), exponent - reliable, bottom),
                                quantum, rounding) for side in (-1, 1))
        if low != high:
            raise Undecidable("a square root lies too close to a rounding boundary")
        return low
    if exponent >= quantum:
        top <<= exponent - quantum
    else:
        bottom <<= quantum - exponent
    whole, rest = divmod(top, bottom)
    if not rest:
        return whole
    if rounding is Rounding.NEAREST_EVEN:
        return whole + (2 * rest + (whole & 1) > bottom)
    if rounding is Rounding.NEAREST_AWAY:
        return whole + (2 * rest >= bottom)
    return whole + (rounding is (Rounding.DOWN if negative else Rounding.UP))


def _zero(number: Number, zero: Zero) -> Number:
    return Number(number.negative if zero is Zero.SAME_SIGN else zero is Zero.NEGATIVE, 0)


def rounded(number: Number, fmt: Format, rounding: Rounding = Rounding.NEAREST_EVEN, zero: Zero | None = None,
            tininess: Tininess = Tininess.AFTER_ROUNDING) -> Number:
    negative = number.negative
    if not number.denominator:
        return number if number.numerator else NAN
    if not number.numerator:
        return Number(negative, 0)
    binade = number.binade()
    if zero is not None and binade < fmt.min_exponent:
        unit = fmt.quantum if tininess is Tininess.IN_FORMAT else binade - fmt.precision + 1
        direction = Rounding.TOWARD_ZERO if tininess is Tininess.BEFORE_ROUNDING else rounding
        if _multiples(number, unit, direction).bit_length() + unit <= fmt.min_exponent:
            return _zero(number, zero)
    quantum = max(binade - fmt.precision + 1, fmt.quantum)
    significand = _multiples(number, quantum, rounding)
    if not significand:
        return Number(negative, 0)
    if significand >> fmt.precision:
        significand, quantum = significand >> 1, quantum + 1
    if quantum + fmt.precision - 1 <= fmt.max_exponent:
        return Number(negative, significand, quantum)
    if rounding in (Rounding.TOWARD_ZERO, Rounding.UP if negative else Rounding.DOWN):
        return decode(fmt, fmt.infinity_bits - 1).with_sign(negative)
    return infinity(negative)


def flush_threshold(fmt: Format, model: Tininess) -> Fraction:
    """Rounding to nearest, a result is flushed exactly if its unrounded magnitude is below this."""
    gap = {Tininess.BEFORE_ROUNDING: Fraction(0), Tininess.AFTER_ROUNDING: Fraction(1, 2 << fmt.precision),
           Tininess.IN_FORMAT: Fraction(1, 1 << fmt.precision)}[model]
    return Fraction(2) ** fmt.min_exponent * (1 - gap)


def _reliability(*counts: int, lost: int = 2) -> int:
    inexact = [count for count in counts if count]
    if inexact and min(inexact) - lost < MIN_RELIABLE_BITS:
        raise Undecidable("unrounded square roots cancel")
    return min(inexact) - lost if inexact else 0


class ExactKernel(Kernel[Any]):
    """Floating-point values are Numbers; integers are Python's."""

    def __init__(self, environment: Environment, inputs: Mapping[str, int] | None = None) -> None:
        self.environment = environment
        self.inputs = inputs or {}
        self.direction = environment.rounding
        self.doubts: set[str] = set()  # Why a real run may give other results than these.
        self.library_errors: LibraryErrors | None = None  # Without, a maths library's ordinary result is a doubt.

    def toward(self, direction: Rounding) -> "ExactKernel":
        other = copy(self)
        other.direction, other.environment = direction, replace(self.environment, rounding=direction)
        return other

    def function(self, function: KnownFunction, term: Term, *args: Any) -> Any:
        for condition, result in function.fixed(self, term, *args):
            if condition:
                return result
        return function.exact(self, term, *args)

    def scale(self, term: Term, a: Number, exponent: int) -> Number:
        width = term.args[1].type.width
        if "contract" in term.flags and abs(integers.as_signed(exponent, width)) > MAX_SCALE:
            self.doubts.add("the result may depend on an unrounded value that is too large or too small to compute")
        return self.mul(a, power_of_two(exponent, width))

    def input(self, name: str, type_: Type) -> Any:
        return self.constant(type_, self.inputs[name])

    def constant(self, type_: Type, bits: int) -> Any:
        return decode(type_, bits) if isinstance(type_, Format) else bits

    def add(self, a: Number, b: Number) -> Number:
        if not (a.denominator and b.denominator):
            if a.is_nan or b.is_nan or (a.is_infinite and b.is_infinite and a.negative != b.negative):
                return NAN
            return a if a.is_infinite else b
        if not (a.numerator and b.numerator) and (a.numerator or b.numerator or a.negative == b.negative):
            return a if a.numerator else b
        exponent = min(a.exponent, b.exponent)
        left = a.numerator * b.denominator << a.exponent - exponent
        right = b.numerator * a.denominator << b.exponent - exponent
        total = (-left if a.negative else left) + (-right if b.negative else right)
        reliable = 0
        if a.reliable or b.reliable:
            cancelled = max(left, right).bit_length() - total.bit_length() if total else ROOT_BITS
            reliable = _reliability(a.reliable, b.reliable, lost=cancelled + 3)
        if not total:
            return Number(self.environment.rounding is Rounding.DOWN, 0)
        return Number(total < 0, abs(total), exponent, a.denominator * b.denominator, reliable)

    def mul(self, a: Number, b: Number) -> Number:
        negative = a.negative != b.negative
        numerator, denominator = a.numerator * b.numerator, a.denominator * b.denominator
        if not denominator:
            return infinity(negative) if numerator else NAN
        if not numerator:
            return Number(negative, 0)
        reliable = (a.reliable or b.reliable) and _reliability(a.reliable, b.reliable)
        return Number(negative, numerator, a.exponent + b.exponent, denominator, reliable)

    def div(self, a: Number, b: Number) -> Number:
        return self.mul(a, Number(b.negative, b.denominator, -b.exponent, b.numerator, b.reliable))

    def sqrt(self, a: Number) -> Number:
        if a.is_nan or (a.negative and not a.is_zero):
            return NAN
        if not (a.numerator and a.denominator):
            return a
        square = a.numerator * a.denominator << (a.exponent & 1)
        root = math.isqrt(square)
        if root * root == square:
            return Number(False, root, a.exponent >> 1, a.denominator, _reliability(a.reliable))
        return Number(False, math.isqrt(square << 2 * ROOT_BITS), (a.exponent >> 1) - ROOT_BITS, a.denominator,
                      _reliability(a.reliable, ROOT_BITS))

    def neg(self, a: Number) -> Number:
        return a.with_sign(not a.negative)

    def abs(self, a: Number) -> Number:
        return a.with_sign(False)

    def copysign(self, a: Number, b: Number) -> Number:
        self._read_bits(b)
        return a.with_sign(b.negative)

    def minimum(self, a: Number, b: Number, skip_nan: bool) -> Number:
        if a.is_nan or b.is_nan:
            return (b if a.is_nan else a) if skip_nan else NAN
        relation = self._relation(a, b)
        return a if relation == "<" or (relation == "=" and a.negative) else b

    def integral(self, a: Number, direction: Rounding) -> Number:
        return Number(a.negative, _multiples(a, 0, direction)) if a.denominator else a

    def round(self, a: Number, fmt: Format, zero: Zero | None) -> Number:
        return rounded(a, fmt, self.environment.rounding, zero, self.environment.tininess)

    def flush(self, a: Number, fmt: Format, zero: Zero) -> Number:
        return _zero(a, zero) if a.numerator and a.denominator and a.binade() < fmt.min_exponent else a

    def flip_zero(self, a: Number) -> Number:
        return self.neg(a) if a.is_zero else a

    def compare(self, outcomes: str, a: Number, b: Number) -> int:
        return int(self._relation(a, b) in outcomes)

    def is_nan(self, a: Number) -> int:
        return int(a.is_nan)

    def is_infinite(self, a: Number) -> int:
        return int(a.is_infinite)

    def select(self, condition: int, a: Any, b: Any) -> Any:
        return a if condition else b

    def integer(self, op: str, result: Integer, operand: Integer, *args: int) -> int:
        return integers.compute(op, result.width, operand.width, *args)

    def from_integer(self, a: int, type_: Integer, signed: bool) -> Number:
        value = integers.as_signed(a, type_.width) if signed else a
        return Number(value < 0, abs(value))

    def to_integer(self, a: Number, type_: Integer, signed: bool) -> int:
        return 0 if self.unconvertible(a, type_, signed) else self._truncated(a) & (1 << type_.width) - 1

    def unconvertible(self, a: Number, type_: Integer, signed: bool) -> int:
        return int(not a.denominator or self._truncated(a) not in integers.integer_range(type_.width, signed))

    def to_bits(self, a: Number, fmt: Format) -> int:
        self._read_bits(a)
        return encode_with_payload(fmt, a)

    def from_bits(self, a: int, fmt: Format) -> Number:
        return decode(fmt, a)

    def _read_bits(self, a: Number) -> None:
        if a.is_nan and not a.exponent:
            self.doubts.add("the result depends on the sign or payload of a computed NaN")

    def _truncated(self, a: Number) -> int:
        size = _multiples(a, 0, Rounding.TOWARD_ZERO)
        return -size if a.negative else size

    def _relation(self, a: Number, b: Number) -> str:
        if a.is_nan or b.is_nan:
            return "?"
        difference = self.add(a, self.neg(b))
        return "=" if not difference.numerator else "<" if difference.negative else ">"
