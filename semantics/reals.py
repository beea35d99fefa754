"""True values, with no rounding anywhere, and distances from them. mpmath measures; it never decides a verdict."""

import math
from collections.abc import Mapping
from fractions import Fraction
from typing import Any

from semantics.definitions.libm import private_context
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


def measuring_context() -> Any:
    return private_context(MEASURING_BITS)


def true_number(root: Term, inputs: Mapping[str, int]) -> Number | None:
    """None where the result is not a real number."""
    try:
        value = real_values([root], inputs)[root]
    except Undecidable:
        return None
    return value if isinstance(value, Number) and value.denominator else None


def true_value(root: Term, inputs: Mapping[str, int]) -> Any:
    """The same as an mpf, to MEASURING_BITS."""
    number = true_number(root, inputs)
    if number is None:
        return None
    mp = measuring_context()
    size = mp.ldexp(mp.mpf(number.numerator) / number.denominator, number.exponent)
    return -size if number.negative else size


def ulp_error(fmt: Format, bits: int, true: Any) -> float:
    """How far a result is from the true value, a Number or an mpf, in units of the true value's last place."""
    result = decode(fmt, bits)
    if not result.denominator:
        return math.nan if result.is_nan else math.inf
    if not isinstance(true, Number):
        true = _number(fmt, true, 4 * MEASURING_BITS)
    unit = fmt.quantum if true.is_zero else max(true.binade() + 1 - fmt.precision, fmt.quantum)
    ulps = abs(result.fraction() - true.fraction()) / Fraction(2) ** unit
    return float(ulps) if ulps < 2**1023 else math.inf


def round_real(fmt: Format, value: Any) -> int:
    """The bits nearest to an mpf."""
    if measuring_context().isnan(value):
        return fmt.nan_bits
    if measuring_context().isinf(value):
        return fmt.infinity_bits | (fmt.sign_bit if value < 0 else 0)
    return encode(fmt, rounded(_number(fmt, value, 2), fmt))


def _number(fmt: Format, value: Any, margin: int) -> Number:
    """A finite mpf, brought to within `margin` binades of the format: huge shifts are slow."""
    negative, significand, exponent, length = value._mpf_
    exponent = min(max(exponent, fmt.quantum - length - margin), fmt.max_exponent + margin)
    return Number(bool(negative), int(significand), int(exponent))
