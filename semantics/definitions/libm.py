"""The maths library's functions, known by what C's Annex F fixes: special values, signs and symmetries.

Elsewhere libraries differ. The evaluators give the correctly rounded value there, and no verdict rests on it:
see `semantics.library_errors`.
"""

import math
import threading
from collections.abc import Callable, Hashable, Mapping
from functools import cache, lru_cache, partial
from typing import Any

from semantics.definitions.integers import Word
from semantics.environment import Rounding
from semantics.exact import ExactKernel, Number, decode, encode
from semantics.formats import BOOL, Format
from semantics.kernel import Fixed, Kernel, KnownFunction, Symmetry
from semantics.literals import parse_number
from semantics.terms import Term

INF, NAN = math.inf, math.nan
ODD, EVEN = (Symmetry.ODD,), (Symmetry.EVEN,)
ANYWHERE, POSITIVE, UNIT = (-INF, INF), (0.0, INF), (-1.0, 1.0)
_SMALL_POWER = 64


def number(k: Kernel[Any], fmt: Format, value: float) -> Any:
    return k.constant(fmt, _bits(fmt, repr(value)))


_bits = cache(parse_number)


def first_is_negative(k: Kernel[Any], term: Term, a: Any, *_: Any) -> Any:
    return k.is_negative(a, term.format)


def private_context(precision: int) -> Any:
    """Our own, so that a caller's mpmath keeps its precision, and this thread's own: functions change it as they go."""
    return _context(precision, threading.get_ident())


@lru_cache(maxsize=64)
def _context(precision: int, thread: int) -> Any:
    import mpmath

    context = mpmath.MPContext()
    context.prec = precision
    return context


def _library_value(real: Callable[..., Any], k: ExactKernel, term: Term, *args: Any) -> Number:
    fmt, nearest = term.format, k.round(_true_value(real, term, *args), term.format, None)
    call = term.op, fmt, k.direction, *(_signed_value(x) if isinstance(x, Number) else x for x in args)
    bits = k.library_errors.moved(call, fmt, encode(fmt, nearest)) if k.library_errors else None
    if bits is None:
        k.doubts.add("the result depends on a value that maths libraries may give differently")
    return nearest if bits is None else decode(fmt, bits)


def _signed_value(x: Number) -> Hashable:
    """The same for equal values, however they were computed."""
    return x.negative, x.fraction() if x.denominator else None


def _integer_power(k: ExactKernel, term: Term, x: Number, n: int) -> Number:
    true = _true_value(_power, term, x, n)
    nearest = k.round(true, term.format, None)
    # If a positive power is exact, so is every product on the way to it.
    if not (0 < n <= _SMALL_POWER and n.bit_length() < term.args[1].type.width and nearest.denominator
            and nearest.fraction() == x.fraction() ** n and nearest.binade() >= term.format.min_exponent):
        k.doubts.add("the result depends on the order in which powi multiplies")
    return nearest


def _true_value(real: Callable[..., Any], term: Term, *args: Any) -> Number:
    fmt = term.format
    mp = private_context(4 * fmt.precision + 64)
    value = real(mp, *(_as_real(mp, term, x) for x in args))
    if mp.isinf(value):
        return Number(bool(value < 0), 1, 0, 0)
    negative, significand, exponent, length = mp.mpf(value)._mpf_
    # Anything far outside the format rounds alike, and huge shifts are slow.
    exponent = min(max(exponent, 2 * fmt.quantum - length - 2), 2 * fmt.max_exponent + 2)
    return Number(bool(negative), int(significand), int(exponent))


def _as_real(mp: Any, term: Term, x: Any) -> Any:
    if not isinstance(x, Number):
        width = term.args[-1].type.width
        return mp.mpf(x - (x >> width - 1 << width))
    size = mp.ldexp(mp.mpf(x.numerator) / x.denominator, x.exponent) if x.denominator else mp.inf
    return -size if x.negative else size


def _of_one_operand(domain: tuple[float, float], values: Mapping[float, float], symmetry: tuple[Symmetry, ...],
                    k: Kernel[Any], term: Term, a: Any) -> Fixed:
    fmt = term.format
    value = partial(number, k, fmt)
    fixed = [(k.is_nan(a), value(NAN))]
    fixed += [(k.compare(side, a, value(end)), value(NAN)) for side, end in zip("<>", domain, strict=True)
              if math.isfinite(end)]
    for point, result in values.items():
        if symmetry == ODD and point == result == 0:
            fixed.append((k.compare("=", a, value(0.0)), a))
            continue
        fixed.append((k.compare("=", a, value(point)), value(result)))
        if symmetry and point:
            fixed.append((k.compare("=", a, value(-point)), value(-result if symmetry == ODD else result)))
        elif symmetry == ODD:
            fixed[-1] = fixed[-1][0], k.select(k.is_negative(a, fmt), value(-result), value(result))
    return fixed


def _unary(name: str, values: Mapping[float, float], symmetry: tuple[Symmetry, ...] = (),
           domain: tuple[float, float] = ANYWHERE, bounds: tuple[float, float] = ANYWHERE,
           negative: Callable[..., Any] | None = None, real: Callable[..., Any] | None = None,
           array: Callable[..., Any] | str | None = None) -> KnownFunction:
    """`real` and `array` are needed only where mpmath and numpy have no function of this name."""
    if not callable(array):
        array = partial(_by_name, array or name)
    return KnownFunction(name, partial(_library_value, real or partial(_by_name, name)), array, symmetry,
                    partial(_of_one_operand, domain, values, symmetry), bounds, negative, domain)


def _by_name(name: str, module: Any, *args: Any) -> Any:
    return getattr(module, name)(*args)


def _both(k: Kernel[Any], p: Any, q: Any) -> Any:
    return k.integer("and", BOOL, BOOL, p, q)


def _either(k: Kernel[Any], p: Any, q: Any) -> Any:
    return k.integer("or", BOOL, BOOL, p, q)


def _power_is_negative(k: Kernel[Any], term: Term, x: Any, y: Any) -> Any:
    fmt, exponent = term.format, term.args[1].type
    if isinstance(exponent, Format):
        half = k.round(k.mul(y, number(k, fmt, 0.5)), fmt, None)
        odd = _both(k, k.compare("=", k.integral(y, Rounding.TOWARD_ZERO), y),
                    k.compare("<>", k.integral(half, Rounding.TOWARD_ZERO), half))
    else:
        word = Word(k, exponent)
        odd = word.test("ne", word.field(y, 0, 1), word.number(0))
    return _both(k, odd, k.is_negative(x, fmt))


def _fixed_power(k: Kernel[Any], term: Term, x: Any, y: Any) -> Fixed:
    fmt = term.format
    zero, one, infinity, nan = (number(k, fmt, value) for value in (0.0, 1.0, INF, NAN))
    size = k.abs(x)
    grows = k.integer("xor", BOOL, BOOL, k.compare("<", size, one), k.compare(">", y, zero))
    limit = k.select(grows, infinity, zero)
    negative = _power_is_negative(k, term, x, y)
    fractional = k.compare("<>", k.integral(y, Rounding.TOWARD_ZERO), y)
    return [
        (_either(k, k.compare("=", y, zero), k.compare("=", x, one)), one),
        (k.compare("?", x, y), nan),
        (k.is_infinite(y), k.select(k.compare("=", size, one), one, limit)),
        (_either(k, k.compare("=", x, zero), k.is_infinite(x)), k.select(negative, k.neg(limit), limit)),
        (_both(k, k.compare("<", x, zero), fractional), nan),
        (k.compare("=", size, one), k.select(negative, k.neg(one), one)),
        (k.compare("=", y, one), x),
    ]


def _fixed_integer_power(k: Kernel[Any], term: Term, x: Any, n: Any) -> Fixed:
    """LLVM leaves open the order of the multiplications, so only what every order gives is fixed."""
    fmt, word = term.format, Word(k, term.args[1].type)
    zero, one, infinity = (number(k, fmt, value) for value in (0.0, 1.0, INF))
    negative = _power_is_negative(k, term, x, n)
    limit = k.select(k.integer("xor", BOOL, BOOL, k.is_infinite(x), word.is_negative(n)), infinity, zero)
    return [
        (word.test("eq", n, word.number(0)), one),
        (_either(k, word.test("eq", n, word.number(1)), k.is_nan(x)), x),
        (word.test("eq", n, word.number(2)), k.round(k.mul(x, x), fmt, None)),
        (word.test("eq", n, word.number(-1)), k.round(k.div(one, x), fmt, None)),
        (k.compare("=", k.abs(x), one), k.select(negative, k.neg(one), one)),
        (_either(k, k.compare("=", x, zero), k.is_infinite(x)), k.select(negative, k.neg(limit), limit)),
    ]


def _fixed_angle(k: Kernel[Any], term: Term, y: Any, x: Any) -> Fixed:
    fmt = term.format
    zero, infinity = number(k, fmt, 0.0), number(k, fmt, INF)
    signed_zero = k.select(k.is_negative(y, fmt), k.neg(zero), zero)
    rightwards = k.integer("xor", BOOL, BOOL, k.is_negative(x, fmt), k.constant(BOOL, 1))
    return [
        (k.compare("?", x, y), number(k, fmt, NAN)),
        (_both(k, k.compare("=", y, zero), rightwards), signed_zero),
        (_both(k, k.compare("=", x, infinity), k.compare("<", k.abs(y), infinity)), signed_zero),
    ]


def _angle(k: ExactKernel, term: Term, y: Number, x: Number) -> Number:
    """mpmath has no negative zero, and takes no two infinities."""
    if x.is_infinite and y.is_infinite:
        x, y = Number(x.negative, 1), Number(y.negative, 1)
    elif y.is_zero:
        x = Number(True, 1)
    return _library_value(lambda mp, a, b: -mp.atan2(abs(a), b) if y.negative else mp.atan2(a, b), k, term, y, x)


def _fixed_hypotenuse(k: Kernel[Any], term: Term, x: Any, y: Any) -> Fixed:
    zero, infinity, nan = (number(k, term.format, value) for value in (0.0, INF, NAN))
    return [(_either(k, k.is_infinite(x), k.is_infinite(y)), infinity), (k.compare("?", x, y), nan),
            (k.compare("=", x, zero), k.abs(y)), (k.compare("=", y, zero), k.abs(x))]


def _clamped(mp: Any, x: Any) -> Any:
    """Beyond this, every exponential has left every format, and mpmath is slow."""
    return max(min(x, mp.mpf(1 << 24)), mp.mpf(-1 << 24))


def _power(mp: Any, x: Any, y: Any) -> Any:
    scale = y * mp.log(abs(x))
    if scale == _clamped(mp, scale):
        return mp.power(x, y)
    return mp.exp(_clamped(mp, scale)) * (-1 if x < 0 and mp.fmod(y, 2) else 1)


def _exponential(name: str, real: Callable[..., Any], array: Callable[..., Any] | None = None) -> KnownFunction:
    return _unary(name, {0.0: 1.0, INF: INF, -INF: 0.0}, bounds=POSITIVE,
                  real=lambda mp, x: real(mp, _clamped(mp, x)), array=array)


def _logarithm(name: str, real: Callable[..., Any] | None = None) -> KnownFunction:
    return _unary(name, {0.0: -INF, 1.0: 0.0, INF: INF}, domain=POSITIVE, real=real,
                  negative=lambda k, term, a: k.compare("<", a, number(k, term.format, 1.0)))


def _fixed_near_zero(function: KnownFunction) -> KnownFunction:
    """For a function that is not odd, yet keeps the sign of a zero."""
    def fixed(k: Kernel[Any], term: Term, a: Any) -> Fixed:
        return [(k.compare("=", a, number(k, term.format, 0.0)), a), *function.fixed(k, term, a)]

    return function._replace(fixed=fixed)


def _fixed_reciprocal_root(k: Kernel[Any], term: Term, a: Any) -> Fixed:
    infinity = number(k, term.format, INF)
    at_zero = k.select(k.is_negative(a, term.format), k.neg(infinity), infinity)
    return [(k.compare("=", a, number(k, term.format, 0.0)), at_zero),
            *_of_one_operand(POSITIVE, {INF: 0.0}, (), k, term, a)]


FUNCTIONS = {function.name: function for function in (
    _exponential("exp", lambda mp, x: mp.exp(x)),
    _exponential("exp2", lambda mp, x: mp.power(2, x)),
    _exponential("exp10", lambda mp, x: mp.power(10, x), lambda np, x: np.power(10.0, x)),
    _fixed_near_zero(_unary("expm1", {INF: INF, -INF: -1.0}, bounds=(-1.0, INF), negative=first_is_negative,
                            real=lambda mp, x: mp.expm1(_clamped(mp, x)))),
    _logarithm("log"),
    _logarithm("log2", lambda mp, x: mp.log(x, 2)),
    _logarithm("log10"),
    _fixed_near_zero(_unary("log1p", {-1.0: -INF, INF: INF}, domain=(-1.0, INF), negative=first_is_negative)),
    _unary("sin", {0.0: 0.0, INF: NAN}, ODD, bounds=UNIT),
    _unary("cos", {0.0: 1.0, INF: NAN}, EVEN, bounds=UNIT),
    _unary("tan", {0.0: 0.0, INF: NAN}, ODD),
    _unary("asin", {0.0: 0.0}, ODD, UNIT, (-2.0, 2.0), negative=first_is_negative, array="arcsin"),
    _unary("acos", {1.0: 0.0}, (), UNIT, (0.0, 3.5), array="arccos"),
    _unary("atan", {0.0: 0.0}, ODD, bounds=(-2.0, 2.0), negative=first_is_negative, array="arctan"),
    _unary("sinh", {0.0: 0.0, INF: INF}, ODD, negative=first_is_negative,
           real=lambda mp, x: mp.sinh(_clamped(mp, x))),
    _unary("cosh", {0.0: 1.0, INF: INF}, EVEN, bounds=(1.0, INF), real=lambda mp, x: mp.cosh(_clamped(mp, x))),
    _unary("tanh", {0.0: 0.0, INF: 1.0}, ODD, bounds=UNIT, negative=first_is_negative),
    _unary("asinh", {0.0: 0.0, INF: INF}, ODD, negative=first_is_negative, array="arcsinh"),
    _unary("acosh", {1.0: 0.0, INF: INF}, domain=(1.0, INF), bounds=POSITIVE, array="arccosh"),
    _unary("atanh", {0.0: 0.0, 1.0: INF}, ODD, UNIT, negative=first_is_negative, array="arctanh"),
    _unary("cbrt", {0.0: 0.0, INF: INF}, ODD, negative=first_is_negative,
           real=lambda mp, x: mp.sign(x) * mp.cbrt(abs(x))),
    _unary("erf", {0.0: 0.0, INF: 1.0}, ODD, bounds=UNIT, negative=first_is_negative,
           real=lambda mp, x: mp.erf(_clamped(mp, x)), array=lambda np, x: np.vectorize(math.erf, [float])(x)),
    KnownFunction("rsqrt", partial(_library_value, lambda mp, x: 1 / mp.sqrt(x)),
                  lambda np, x: 1 / np.sqrt(x), (), _fixed_reciprocal_root, POSITIVE, domain=POSITIVE),
    KnownFunction("pow", partial(_library_value, _power), partial(_by_name, "power"), (Symmetry.SIGN_ONLY,),
                  _fixed_power, negative=_power_is_negative, domain=POSITIVE),
    KnownFunction("powi", _integer_power, partial(_by_name, "power"), (Symmetry.SIGN_ONLY,),
                  _fixed_integer_power, negative=_power_is_negative),
    KnownFunction("atan2", _angle, partial(_by_name, "arctan2"), (Symmetry.ODD, Symmetry.NONE), _fixed_angle,
                  (-3.5, 3.5), negative=first_is_negative),
    KnownFunction("hypot", partial(_library_value, partial(_by_name, "hypot")), partial(_by_name, "hypot"),
                  (Symmetry.EVEN, Symmetry.EVEN), _fixed_hypotenuse, POSITIVE),
)}
