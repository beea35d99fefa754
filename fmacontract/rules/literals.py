"""A rule's literals in each type."""

from semantics.formats import Format, Integer, Type
from semantics.literals import parse_number

TRUTHS = ("false", "true")
INTEGER_LIMITS = ("int_min", "int_max")


def literal_bits(text: str, type_: Type) -> int:
    """In a format, rounded to nearest; in an integer type, wrapped. Raises ValueError for what is no such number."""
    if not isinstance(type_, Format):
        return _whole_number(text, type_) % (1 << type_.width)
    named = {"min_normal": type_.min_normal_bits, "max_finite": type_.infinity_bits - 1}.get(text.lstrip("+-"))
    if named is None:
        return parse_number(type_, text)
    return named | type_.sign_bit if text.startswith("-") else named


def fits(text: str, type_: Type) -> bool:
    """Whether the type holds the literal, signed or unsigned. Every format does, by rounding it."""
    return isinstance(type_, Format) or -(1 << type_.width - 1) <= _whole_number(text, type_) < 1 << type_.width


def _whole_number(text: str, type_: Integer) -> int:
    if text in TRUTHS:
        return TRUTHS.index(text)
    if text in INTEGER_LIMITS:
        return (1 << type_.width - 1) - INTEGER_LIMITS.index(text)
    try:
        return int(text, 0)
    except ValueError:
        raise ValueError(f"'{text[:80]}' is not an integer") from None
