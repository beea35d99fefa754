"""Numbers as people write them."""

import re
from fractions import Fraction

from semantics.exact import Number, decode, encode, from_fraction, rounded
from semantics.formats import Format, Type
from semantics.integers import as_signed

MAX_LITERAL_EXPONENT = 200_000
MAX_LITERAL_LENGTH = 4000

_DECIMAL = re.compile(r"(?=\.?\d)(\d*)\.?(\d*)(?:e([+-]?\d+))?", re.ASCII)
_HEXADECIMAL = re.compile(r"0x(?=\.?[\da-f])([\da-f]*)\.?([\da-f]*)p([+-]?\d+)", re.ASCII)


def round_fraction(fmt: Format, value: Fraction) -> int:
    return encode(fmt, rounded(from_fraction(value), fmt))


def parse_number(fmt: Format, text: str) -> int:
    """The bits nearest to a decimal, a hexadecimal float such as 0x1.8p3, `inf` or `nan`. Rounds once."""
    body = text.strip().lower()
    sign = fmt.sign_bit if body.startswith("-") else 0
    body = body[body.startswith(("+", "-")):]
    if body in ("inf", "infinity", "nan"):
        return sign | (fmt.nan_bits if body == "nan" else fmt.infinity_bits)
    if len(body) > MAX_LITERAL_LENGTH:
        raise ValueError(f"a number of more than {MAX_LITERAL_LENGTH} characters")
    match = _DECIMAL.fullmatch(body) or _HEXADECIMAL.fullmatch(body)
    if not match:
        raise ValueError(f"'{text}' is not a number")
    whole, fraction, exponent = match[1], match[2], int(match[3] or 0)
    if abs(exponent) > MAX_LITERAL_EXPONENT:
        raise ValueError(f"the exponent of '{text}' is beyond the limit of {MAX_LITERAL_EXPONENT}")
    if match.re is _HEXADECIMAL:
        size = Number(False, int(whole + fraction, 16), exponent - 4 * len(fraction))
    else:
        power = exponent - len(fraction)
        size = Number(False, int(whole + fraction) * 10 ** max(power, 0), 0, 10 ** max(-power, 0))
    return sign | encode(fmt, rounded(size, fmt))


def decimal(type_: Type, bits: int) -> str:
    """The shortest decimal that reads back as these bits."""
    if not isinstance(type_, Format):
        return str(bits if type_.width == 1 else as_signed(bits, type_.width))
    number = decode(type_, bits)
    if not (number.numerator and number.denominator):
        return str(float(number))
    size = abs(number.fraction())
    sign = "-" if number.negative else ""
    if size.denominator == 1 and size < 10 ** 6:
        return f"{sign}{size}.0"  # 65504.0 reads better than 65500.0.
    power = number.binade() * 30103 // 100000 + 2
    while True:
        unit = Fraction(10) ** power
        digits = round(size / unit)
        if round_fraction(type_, digits * unit) == bits & ~type_.sign_bit:
            return sign + _spelled(str(digits), power)
        power -= 1


def _spelled(digits: str, power: int) -> str:
    point = len(digits) + power
    if not -4 < point <= 16:
        return f"{digits[0]}.{digits[1:]}".rstrip(".") + f"e{point - 1:+03d}"
    if point <= 0:
        return "0." + "0" * -point + digits
    return f"{digits[:point].ljust(point, '0')}.{digits[point:] or 0}"
