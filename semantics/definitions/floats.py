"""The floating-point operations whose meaning takes more than a line."""

import math
from functools import partial
from typing import Any

from semantics.definitions.integers import Word
from semantics.definitions.libm import first_is_negative, number
from semantics.environment import Rounding
from semantics.exact import ExactKernel, Number
from semantics.float_classes import FloatClass
from semantics.formats import BOOL, Format, Integer
from semantics.kernel import Fixed, Kernel, KnownFunction, Symmetry, Zero
from semantics.terms import Term


def mad(k: Kernel[Any], term: Term, a: Any, b: Any, c: Any) -> Any:
    return k.add(k.round(k.mul(a, b), term.format, Zero.SAME_SIGN), c)


def bitcast(k: Kernel[Any], term: Term, a: Any) -> Any:
    source = term.args[0].type
    bits = k.to_bits(a, source) if isinstance(source, Format) else a
    return k.from_bits(bits, term.type) if isinstance(term.type, Format) else bits


def positive_difference(k: Kernel[Any], term: Term, a: Any, b: Any) -> Any:
    none, zero = k.compare("<=", a, b), k.constant(term.type, 0)
    return k.add(k.select(none, zero, a), k.select(none, zero, k.neg(b)))


def tells_nans_apart(mask: int) -> bool:
    return mask & FloatClass.NAN not in (0, FloatClass.NAN)


def is_in_class(k: Kernel[Any], term: Term, a: Any) -> Any:
    fmt, mask = term.args[0].format, FloatClass(term.detail)
    if not tells_nans_apart(mask):
        nan_is_in = k.constant(BOOL, int(FloatClass.NAN in mask))
    else:
        word = Word(k, Integer(fmt.width))
        quiet = word.field(k.to_bits(a, fmt), fmt.precision - 2, 1)
        nan_is_in = word.test("eq", quiet, word.number(int(FloatClass.QNAN in mask)))
    size = k.abs(a)
    sizes = [k.compare("=", size, k.constant(fmt, 0)), k.compare("<", size, k.constant(fmt, fmt.min_normal_bits)),
             k.compare("<", size, k.constant(fmt, fmt.infinity_bits))]
    positive = [term.detail >> place & 1 for place in (6, 7, 8, 9)]
    negative = [term.detail >> place & 1 for place in (5, 4, 3, 2)]
    answer = _by_size(k, sizes, positive)
    if negative != positive:
        answer = k.select(k.is_negative(a, fmt), _by_size(k, sizes, negative), answer)
    return k.select(k.is_nan(a), nan_is_in, answer)


def _by_size(k: Kernel[Any], tests: list[Any], answers: list[int]) -> Any:
    """The answer beside the first test that holds, or the last answer."""
    result = k.constant(BOOL, answers[-1])
    for index in reversed(range(len(tests))):
        if answers[index] != answers[index + 1]:
            result = k.select(tests[index], k.constant(BOOL, answers[index]), result)
    return result


def saturated(signed: bool, k: Kernel[Any], term: Term, a: Any) -> Any:
    word = Word(k, term.type)
    negative = k.compare("<", a, k.constant(term.args[0].type, 0))
    limit = word.limit(negative) if signed else k.select(negative, word.number(0), word.number(-1))
    beyond = k.select(k.is_nan(a), word.number(0), limit)
    return k.select(k.unconvertible(a, word.type, signed), beyond, k.to_integer(a, word.type, signed))


def nearest_integer(direction: Rounding | None, k: Kernel[Any], term: Term, a: Any) -> Any:
    """`lround`, or `lrint` without a direction. `semantics.expansion` frees the result where it is out of range."""
    assert isinstance(term.type, Integer)
    return k.to_integer(k.integral(a, direction or k.direction), term.type, True)


def _fixed_remainder(nearest: bool, k: Kernel[Any], term: Term, a: Any, b: Any) -> Fixed:
    nan, zero = number(k, term.format, math.nan), number(k, term.format, 0.0)
    unchanged = [k.is_infinite(b), k.compare("=", a, zero)] if nearest else [k.compare("<", k.abs(a), k.abs(b))]
    return [(k.compare("?", a, b), nan), (k.is_infinite(a), nan), (k.compare("=", b, zero), nan),
            *((condition, a) for condition in unchanged), (k.compare("=", k.abs(a), k.abs(b)), k.copysign(zero, a))]


def _below_divisor(k: Kernel[Any], term: Term, result: Any, a: Any, b: Any) -> list[Any]:
    return [k.compare("<", k.abs(result), k.abs(b)), k.compare("<=", k.abs(result), k.abs(a))]


def _remainder(nearest: bool, k: ExactKernel, term: Term, a: Number, b: Number) -> Number:
    exponent = min(a.exponent, b.exponent)
    divisor = b.numerator * a.denominator << b.exponent - exponent
    whole, rest = divmod(a.numerator * b.denominator << a.exponent - exponent, divisor)
    if nearest and 2 * rest + (whole & 1) > divisor:
        rest -= divisor
    return Number(a.negative != (rest < 0), abs(rest), exponent, a.denominator * b.denominator)


def _own_fractions(k: Kernel[Any], fmt: Format, a: Any) -> list[Any]:
    """The cases in which a finite value's exponent is 0."""
    size = k.abs(a)
    large = k.compare("=>", size, number(k, fmt, 0.5))
    return [k.compare("=", a, number(k, fmt, 0.0)), k.select(large, k.compare("<", size, number(k, fmt, 1.0)), large)]


def _fixed_fraction(k: Kernel[Any], term: Term, a: Any) -> Fixed:
    return [(condition, a) for condition in (k.is_nan(a), k.is_infinite(a), *_own_fractions(k, term.format, a))]


def _is_fraction(k: Kernel[Any], term: Term, result: Any, a: Any) -> list[Any]:
    return _own_fractions(k, term.format, result)[1:]


def _fraction(k: ExactKernel, term: Term, a: Number) -> Number:
    return a._replace(exponent=a.exponent - a.binade() - 1)


def _fixed_exponent(k: Kernel[Any], term: Term, a: Any) -> Fixed:
    return [(condition, k.constant(term.type, 0)) for condition in _own_fractions(k, term.args[0].format, a)]


def _exponent(k: ExactKernel, term: Term, a: Number) -> int:
    if not a.denominator:
        k.doubts.add("the result depends on the exponent of an infinity or a NaN")
    return (a.binade() + 1) % (1 << term.type.width) if a.denominator else 0


TRUNCATED_REMAINDER = KnownFunction("frem", partial(_remainder, False), lambda np, a, b: np.fmod(a, b),
                                    (Symmetry.ODD, Symmetry.EVEN), partial(_fixed_remainder, False),
                                    negative=first_is_negative, facts=_below_divisor, within_operands=True)
NEAREST_REMAINDER = KnownFunction("remainder", partial(_remainder, True), None, (Symmetry.ODD, Symmetry.EVEN),
                                  partial(_fixed_remainder, True), facts=_below_divisor, within_operands=True)
FRACTION = KnownFunction("frexp", _fraction, lambda np, a: np.frexp(a)[0], (Symmetry.ODD,), _fixed_fraction,
                         negative=first_is_negative, facts=_is_fraction)
EXPONENT = KnownFunction("frexp_exponent", _exponent, lambda np, a: np.frexp(a)[1], (Symmetry.EVEN,), _fixed_exponent)
