"""Constants, as LLVM 14 to 23 spell them. They are read to bits, so that -0.0 and NaN payloads survive."""

import re
import struct
from functools import lru_cache

from fmacontract.frontends.llvm.syntax import OPCODES, Malformed, excerpt, split_commas
from fmacontract.frontends.llvm.types import NUMBER_TYPE, parse_type
from fmacontract.ir.model import OPAQUE, POISON, UNDEF, Constant
from fmacontract.ir.types import ValueType
from semantics.exact import decode
from semantics.formats import BFLOAT, BOOL, DOUBLE, FP128, HALF, X86_FP80, Format, Type, from_stored, to_stored
from semantics.integers import as_signed
from semantics.literals import parse_number, round_fraction

_PREFIXES = {HALF: "0xH", BFLOAT: "0xR", X86_FP80: "0xK", FP128: "0xL"}
_ELEMENT = re.compile(rf"({NUMBER_TYPE})\s*(.+)", re.DOTALL)
_SPLAT = re.compile(r"splat\s*\((.*)\)", re.DOTALL)
# How a scalable splat was written before `splat`.
_SHUFFLED_SPLAT = re.compile(
    r"shufflevector\s*\(\s*<[^>]*>\s*insertelement\s*\(\s*<[^>]*>\s*(?:poison|undef)\s*,([^,]*),"
    r"\s*i\d+\s+0\s*\)\s*,\s*<[^>]*>\s*(?:poison|undef)\s*,\s*<[^>]*>\s*zeroinitializer\s*\)")
_EXPRESSION = re.compile(r"(\w+)[\w\s]*\(.*\)", re.DOTALL)
_BITS = re.compile(r"(f0x|0x[HRKL]?)([0-9a-fA-F]{1,32})")
_NAN = re.compile(r"([-+])(?:qnan|(s?)nan\(0x([0-9a-fA-F]{1,16})\))")
_NUMBER = re.compile(r"[-+]?\d+\.\d*(?:[eE][-+]?\d+)?|[-+]?0x[0-9a-fA-F.]+[pP][-+]?\d+|[-+]inf", re.ASCII)
_INTEGER = re.compile(r"-?\d{1,100}|([us])0x([0-9a-fA-F]{1,100})", re.ASCII)


@lru_cache(maxsize=4096)
def parse_constant(type_: ValueType, text: str) -> Constant:
    if not type_.is_vector:
        return Constant(type_, (_lane(type_.element, text),), text)
    if splat := _SPLAT.fullmatch(text) or _SHUFFLED_SPLAT.fullmatch(text):
        return Constant(type_, (_element(type_, splat[1]),) * type_.lanes, text)
    if text.startswith("<") and text.endswith(">") and not type_.scalable:
        bits = tuple(_element(type_, part) for part in split_commas(text[1:-1]))
        if len(bits) != type_.lanes:
            raise Malformed(f"a constant of type {type_} cannot have {len(bits)} lanes")
        return Constant(type_, bits, text)
    whole = _of_any_type(text)
    if whole is None:
        raise Malformed(f"expected a value of type {type_}, found {excerpt(text)}")
    return Constant(type_, (whole,) * type_.lanes, text)


def _element(vector: ValueType, text: str) -> int | str:
    match = _ELEMENT.fullmatch(text.strip())
    if not match or parse_type(match[1]).text != str(vector.element):
        raise Malformed(f"expected a constant of type {vector.element}, found {excerpt(text)}")
    return _lane(vector.element, match[2])


def _of_any_type(text: str) -> int | str | None:
    if text in (UNDEF, POISON):
        return text
    if text == "zeroinitializer":
        return 0
    expression = _EXPRESSION.fullmatch(text)
    return OPAQUE if expression and expression[1] in OPCODES else None


def _lane(scalar: Type, text: str) -> int | str:
    bits = parse_float(scalar, text) if isinstance(scalar, Format) else _integer(scalar.width, text)
    lane = _of_any_type(text) if bits is None else bits
    if lane is None and scalar == X86_FP80 and _BITS.fullmatch(text):
        return OPAQUE  # An encoding that is no number.
    if lane is None:
        hint = f"; write {text}.0" if isinstance(scalar, Format) and _INTEGER.fullmatch(text) else ""
        raise Malformed(f"expected a value of type {scalar}, found {excerpt(text)}{hint}")
    return lane


def _integer(width: int, text: str) -> int | None:
    if text in ("true", "false") and width == 1:
        return int(text == "true")
    match = _INTEGER.fullmatch(text)
    if not match:
        return None
    value = int(match[2], 16) if match[1] else int(text)
    if match[1] == "s" and value:
        value = as_signed(value, value.bit_length())  # LLVM takes the highest set bit for the sign.
    return value & (1 << width) - 1


def parse_float(fmt: Format, text: str) -> int | None:
    """The bits of a literal, or None if it is not one. A decimal is rounded, as LLVM 23 does."""
    if _NUMBER.fullmatch(text):
        try:
            return parse_number(fmt, text)
        except ValueError as error:
            raise Malformed(str(error)) from None
    if nan := _NAN.fullmatch(text):
        payload = int(nan[3] or "0", 16) & (fmt.min_normal_bits >> 1) - 1
        sign = fmt.sign_bit if nan[1] == "-" else 0
        return sign | (fmt.infinity_bits if nan[2] and payload else fmt.nan_bits) | payload
    match = _BITS.fullmatch(text)
    if not match:
        return None
    prefix, bits = match[1], int(match[2], 16)
    if prefix == "0x" and DOUBLE.holds(fmt) and not bits >> DOUBLE.width:
        return _narrowed(fmt, bits, text)
    if prefix not in ("f0x", _PREFIXES.get(fmt)) or bits >> fmt.stored_width:
        raise Malformed(f"{text} is not a constant of type {fmt}")
    return from_stored(fmt, _in_two_parts(prefix, match[2]) if prefix in ("0xK", "0xL") else bits)


def _in_two_parts(prefix: str, digits: str) -> int:
    """LLVM fills the part that it writes first, which for an fp128 is the low half, and the other takes the rest."""
    if prefix == "0xK":
        return int(digits[:4], 16) << 64 | int(digits[4:] or "0", 16)
    if len(digits) < 16:
        return int(digits, 16) << 64
    return int(digits[16:] or "0", 16) << 64 | int(digits[:16], 16)


def _halves_swapped(bits: int) -> int:
    high, low = divmod(bits, 1 << 64)
    return low << 64 | high


def _narrowed(fmt: Format, double: int, text: str) -> int:
    """Plain `0x` gives a double's bits, whatever the type."""
    number = decode(DOUBLE, double)
    sign = fmt.sign_bit * (double >> 63)
    if number.is_nan or number.is_infinite:
        bits = sign | fmt.infinity_bits | (double & DOUBLE.min_normal_bits - 1) >> DOUBLE.precision - fmt.precision
    else:
        bits = sign | round_fraction(fmt, abs(number.fraction()))
    if _widened(fmt, bits) != double:
        raise Malformed(f"{text} is not exactly a {fmt}: a plain 0x constant gives the 64 bits of a double")
    return bits


def _widened(fmt: Format, bits: int) -> int:
    if bits & fmt.infinity_bits != fmt.infinity_bits:
        return int.from_bytes(struct.pack(">d", float(decode(fmt, bits))))
    fraction = (bits & fmt.min_normal_bits - 1) << DOUBLE.precision - fmt.precision
    return (bits >> fmt.width - 1) * DOUBLE.sign_bit | DOUBLE.infinity_bits | fraction


def spell_scalar(scalar: Type, bits: int | str) -> str:
    """As every LLVM from 14 on reads it."""
    if isinstance(bits, str):
        return bits
    if not isinstance(scalar, Format):
        return ("false", "true")[bits] if scalar == BOOL else str(as_signed(bits, scalar.width))
    if scalar in _PREFIXES:
        stored = _halves_swapped(bits) if scalar == FP128 else to_stored(scalar, bits)
        return f"{_PREFIXES[scalar]}{stored:0{scalar.stored_width // 4}X}"
    value = float(decode(scalar, bits))
    decimal = f"{value:.6e}"
    return decimal if decimal[-1].isdigit() and float(decimal) == value else f"0x{_widened(scalar, bits):016X}"


def spell_constant(constant: Constant, has_splat: bool = False) -> str:
    """`has_splat` says that the reader knows `splat (...)`, which came with LLVM 18."""
    type_ = constant.type
    if constant.spelling or not type_.is_vector:
        return constant.spelling or spell_scalar(type_.element, constant.bits[0])
    if constant.splat == 0:
        return "zeroinitializer"
    lanes = [f"{type_.element} {spell_scalar(type_.element, bits)}" for bits in constant.bits]
    if has_splat and constant.splat is not None:
        return f"splat ({lanes[0]})"
    if not type_.scalable:
        return f"<{', '.join(lanes)}>"
    return (f"shufflevector ({type_} insertelement ({type_} poison, {lanes[0]}, i32 0), {type_} poison, "
            f"<vscale x {type_.lanes} x i32> zeroinitializer)")
