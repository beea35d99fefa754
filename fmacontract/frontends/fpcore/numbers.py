"""FPCore's literals and named constants, as the real numbers that they spell."""

import math
import re
from collections.abc import Callable
from fractions import Fraction
from typing import Any

from fmacontract.frontends.fpcore.sexpressions import Sexpr
from semantics.environment import Rounding
from semantics.exact import decode, encode, from_fraction, rounded
from semantics.formats import DOUBLE, Format
from semantics.literals import parse_number
from semantics.reals import measuring_context
from semantics.terms import Term, apply, constant

Literal = Fraction | float  # A float is an infinity, a NaN or -0.

_CONSTANTS: dict[str, Callable[[Any], Any]] = {
    "PI": lambda mp: +mp.pi, "PI_2": lambda mp: mp.pi / 2, "PI_4": lambda mp: mp.pi / 4,
    "M_1_PI": lambda mp: 1 / mp.pi, "M_2_PI": lambda mp: 2 / mp.pi, "M_2_SQRTPI": lambda mp: 2 / mp.sqrt(mp.pi),
    "E": lambda mp: +mp.e, "LN2": lambda mp: mp.log(2), "LN10": lambda mp: mp.log(10),
    "LOG2E": lambda mp: 1 / mp.log(2), "LOG10E": lambda mp: 1 / mp.log(10),
    "SQRT2": lambda mp: mp.sqrt(2), "SQRT1_2": lambda mp: mp.sqrt(0.5),
}
_NOT_FINITE = {"INFINITY": math.inf, "NAN": math.nan}
_RATIONAL = re.compile(r"([+-]?[0-9]{1,400})/(0*[1-9][0-9]{0,400})")
_HEXADECIMAL = re.compile(r"([+-]?)0x([0-9a-f]*)\.?([0-9a-f]*)p([+-]?[0-9]+)")


def is_constant_name(name: str) -> bool:
    return name in _CONSTANTS


def literal(node: Sexpr) -> Literal | None:
    """None if the atom is no number."""
    if node.text in _NOT_FINITE:
        return _NOT_FINITE[node.text]
    if node.text in _CONSTANTS:
        value = _CONSTANTS[node.text](measuring_context())
        return Fraction(int(value.man)) * Fraction(2) ** int(value.exp)
    if ratio := _RATIONAL.fullmatch(node.text):
        return Fraction(int(ratio[1]), int(ratio[2]))
    if not re.match(r"[+-]?\.?[0-9]", node.text):
        return None
    text = node.text.lower()
    if "x" in text and "p" not in text:
        text += "p0"
    try:
        parse_number(DOUBLE, text)  # For its checks of the spelling and the size.
    except ValueError as error:
        raise node.error(str(error)) from None
    if parts := _HEXADECIMAL.fullmatch(text):
        number = int(parts[1] + parts[2] + parts[3], 16) * Fraction(2) ** (int(parts[4]) - 4 * len(parts[3]))
    else:
        number = Fraction(text)
    return -0.0 if number == 0 and text.startswith("-") else number


def rounded_bits(number: Literal, fmt: Format, rounding: Rounding) -> int:
    if isinstance(number, float):
        return parse_number(fmt, repr(number))
    return encode(fmt, rounded(from_fraction(number), fmt, rounding))


def as_real_term(number: Literal) -> Term:
    """A sum of up to three doubles: over the reals, 159 bits of the number."""
    bits = rounded_bits(number, DOUBLE, Rounding.NEAREST_EVEN)
    parts = [constant(DOUBLE, bits)]
    while isinstance(number, Fraction) and len(parts) < 3 and decode(DOUBLE, bits).denominator:
        number -= decode(DOUBLE, bits).fraction()
        bits = rounded_bits(number, DOUBLE, Rounding.NEAREST_EVEN)
        if decode(DOUBLE, bits).is_zero:
            break
        parts.append(constant(DOUBLE, bits))
    total = parts.pop()
    while parts:
        total = apply("fadd", parts.pop(), total)
    return total
