"""True values, with no rounding anywhere, and distances from them. mpmath measures; it never decides a verdict."""

import math
from collections.abc import Mapping
from typing import Any

import mpmath

from semantics.environment import Environment
from semantics.exact import ExactKernel, Number, Undecidable, decode, encode, rounded
from semantics.formats import Format
from semantics.kernel import Zero
from semantics.operations import OPERATIONS
from semantics.terms import Term, ordered

MEASURING_BITS = 256
KEPT_BITS = 1 << 14  # Values are exact up to this length, which covers any few operations on doubles.


class _RealKernel(ExactKernel):
    def round(self, a: Number, fmt: Format, zero: Zero | None) -> Number:
        return a

    def to_bits(self, a: Number, fmt: Format) -> int:
        return super().to_bits(rounded(a, fmt), fmt)


def _shortened(value: Any) -> Any:
    if not isinstance(value, Number) or not (value.numerator and value.denominator):
        return value
    top, bottom = (max(part.bit_length() - KEPT_BITS, 0) for part in (value.numerator, value.denominator))
    if abs(value.exponent) > 1 << 24:
        raise Undecidable("the true value is out of reach")
    return Number(value.negative, value.numerator >> top, value.exponent + top - bottom, value.denominator >> bottom)


def real_values(roots: list[Term], inputs: Mapping[str, int]) -> dict[Term, Any]:
    """Each term's value over the reals: a Number, or an int for an integer term."""
    kernel = _RealKernel(Environment(), inputs)
    values: dict[Term, Any] = {}
    for term in ordered(roots):
        if term.op == "input":
            values[term] = kernel.input(term.detail, term.type)
        elif term.op == "constant":
            values[term] = kernel.constant(term.type, term.detail)
        else:
            values[term] = _shortened(OPERATIONS[term.op].meaning(kernel, term, *(values[arg] for arg in term.args)))
    return values


def to_mpf(number: Number) -> Any:
    """A finite number, to MEASURING_BITS."""
    with mpmath.workprec(MEASURING_BITS):
        size = mpmath.ldexp(mpmath.mpf(number.numerator) / number.denominator, number.exponent)
        return -size if number.negative else size


def true_value(root: Term, inputs: Mapping[str, int]) -> Any:
    """An mpf, or None where the result is not a real number."""
    try:
        value = real_values([root], inputs)[root]
    except Undecidable:
        return None
    return to_mpf(value) if isinstance(value, Number) and value.denominator else None


def ulp_error(fmt: Format, bits: int, true: Any) -> float:
    """How far a result is from the true value, in units of the true value's last place."""
    result = decode(fmt, bits)
    if not result.denominator:
        return math.nan if result.is_nan else math.inf
    with mpmath.workprec(MEASURING_BITS):
        unit = max(mpmath.frexp(true)[1] - fmt.precision, fmt.quantum) if true else fmt.quantum
        return float(mpmath.ldexp(abs(to_mpf(result) - true), -unit))


def round_real(fmt: Format, value: Any) -> int:
    """The bits nearest to an mpf."""
    if mpmath.isnan(value):
        return fmt.nan_bits
    if mpmath.isinf(value):
        return fmt.infinity_bits | (fmt.sign_bit if value < 0 else 0)
    negative, significand, exponent, length = value._mpf_
    # Anything far outside the format rounds alike, and huge shifts are slow.
    exponent = min(max(exponent, fmt.quantum - length - 2), fmt.max_exponent + 2)
    return encode(fmt, rounded(Number(bool(negative), int(significand), int(exponent)), fmt))
