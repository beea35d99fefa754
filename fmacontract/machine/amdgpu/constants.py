"""Constant operands: the inline ones, which have codes of their own, and literals."""

from fractions import Fraction
from functools import cache
from typing import NamedTuple

from fmacontract.machine.amdgpu.cpus import Cpu
from fmacontract.machine.amdgpu.table import OperandKind
from semantics.formats import DOUBLE, FLOAT, HALF, Format
from semantics.integers import as_signed
from semantics.literals import parse_number, round_fraction

LITERAL_CODE = 255
_INTEGERS = {value: 128 + value if value >= 0 else 192 - value for value in range(-16, 65)}
_INTEGER_OF = {code: value for value, code in _INTEGERS.items()}
_FLOATS = dict(enumerate(("0.5", "-0.5", "1.0", "-1.0", "2.0", "-2.0", "4.0", "-4.0", "0.15915494309189532"), 240))
_RECIPROCAL_OF_TWO_PI = 248
# Each format's rounding of the printed value is the constant that the hardware supplies.
_SHORT_RECIPROCAL = "0.15915494"


class GcnConstant(NamedTuple):
    """`bits` is what the instruction sees, in at least 32 bits."""

    code: int
    bits: int

    @property
    def is_literal(self) -> bool:
        return self.code == LITERAL_CODE


def constant_format(kind: OperandKind) -> Format:
    """The format of a floating-point constant given for this kind of operand."""
    return kind.format or (DOUBLE if _storage(kind) == 64 else HALF if kind.name == "b16" else FLOAT)


def _is_half(kind: OperandKind) -> bool:
    return constant_format(kind) == HALF and not kind.packed


def _storage(kind: OperandKind) -> int:
    return 64 if kind.width == 64 and not kind.packed else 32


@cache
def _float_codes(fmt: Format) -> dict[int, int]:
    return {parse_number(fmt, text): code for code, text in _FLOATS.items()}


@cache
def inline_constant(code: int, kind: OperandKind) -> GcnConstant | None:
    if code in _INTEGER_OF:
        return GcnConstant(code, _INTEGER_OF[code] % (1 << _storage(kind)))
    return GcnConstant(code, parse_number(constant_format(kind), _FLOATS[code])) if code in _FLOATS else None


def from_bits(bits: int, kind: OperandKind, cpu: Cpu) -> GcnConstant:
    """The inline constant with these bits, where there is one."""
    width = 16 if _is_half(kind) else _storage(kind)
    code = _INTEGERS.get(as_signed(bits, width if bits < 1 << width else _storage(kind)))
    code = code or _float_codes(constant_format(kind)).get(bits)
    if code is None or kind.literal or (code == _RECIPROCAL_OF_TWO_PI and cpu.generation < 8):
        return GcnConstant(LITERAL_CODE, bits)
    constant = inline_constant(code, kind)
    assert constant is not None
    return constant


def from_number(number: int | float, kind: OperandKind, cpu: Cpu) -> GcnConstant:
    """Read a number as LLVM's assembler does, which cuts a double's literal to its upper word.

    Raises ValueError where the number does not fit the operand.
    """
    if isinstance(number, float):
        if kind.width == 16:
            _rounded(number, HALF)  # A 16-bit integer operand takes a float's bits, but only in half's range.
        constant = from_bits(_rounded(number, constant_format(kind)), kind, cpu)
        if kind.format == DOUBLE and constant.is_literal and "wide-literals" not in cpu.features:
            return GcnConstant(LITERAL_CODE, constant.bits >> 32 << 32)
        return constant
    if kind.format == DOUBLE and number not in _INTEGERS and -(1 << 31) <= number < 1 << 32:
        return GcnConstant(LITERAL_CODE, number % (1 << 32) << 32)  # A 32-bit literal is a double's upper word.
    width = 16 if kind.width == 16 or _is_half(kind) else _storage(kind)
    if number >= 1 << 63:
        number -= 1 << 64
    if not -(1 << width - 1) <= number < 1 << width:
        raise ValueError(f"the constant does not fit in {width} bits")
    keeps_sign = kind.literal or not _is_half(kind)
    return from_bits(number % (1 << (_storage(kind) if keeps_sign else 16)), kind, cpu)


def _rounded(number: float, fmt: Format) -> int:
    exact = Fraction(abs(number))
    bits = round_fraction(fmt, exact)
    inexact_subnormal = bits < fmt.min_normal_bits and exact != bits * Fraction(2) ** fmt.quantum
    if bits == fmt.infinity_bits or inexact_subnormal:
        raise ValueError(f"{number} is outside the range of {fmt}")
    return bits | fmt.sign_bit * str(number).startswith("-")


def literal_word(constant: GcnConstant, kind: OperandKind) -> int:
    """The word that follows the instruction. Raises ValueError where one word cannot hold the constant."""
    if kind.format == DOUBLE:
        if constant.bits % (1 << 32):
            raise ValueError(f"a double's literal has only its upper 32 bits, which cannot hold {constant.bits:#x}")
        return constant.bits >> 32
    if not -(1 << 31) <= as_signed(constant.bits, 64) < 1 << 32:
        raise ValueError("a literal has only 32 bits")
    return constant.bits % (1 << 32)


def spell_constant(constant: GcnConstant, kind: OperandKind) -> str:
    if constant.is_literal:
        return hex(literal_word(constant, kind) % (1 << kind.width))
    if constant.code in _INTEGER_OF:
        return str(_INTEGER_OF[constant.code])
    if constant.code == _RECIPROCAL_OF_TWO_PI and constant_format(kind) != DOUBLE:
        return _SHORT_RECIPROCAL
    return _FLOATS[constant.code]
