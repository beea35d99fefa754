"""The scalar types: binary floating-point formats of any size, and integers."""

from dataclasses import astuple, dataclass
from functools import cached_property
from operator import index
from typing import Any

MAX_EXPONENT_BITS = 20
MAX_PRECISION = 256

_MADE: dict[tuple[type, tuple[int, ...]], Any] = {}


class _MadeOnce(type):
    """Equal types are one object. They are compared and hashed everywhere, and by identity that takes no call."""

    def __call__(cls, *sizes: int) -> Any:
        key = cls, sizes
        return _MADE.get(key) or _MADE.setdefault(key, super().__call__(*map(index, sizes)))


class _Scalar(metaclass=_MadeOnce):
    def __reduce__(self: Any) -> tuple[type, tuple[int, ...]]:
        return type(self), astuple(self)


@dataclass(frozen=True, eq=False)
class Format(_Scalar):
    """An IEEE 754 binary format. `precision` counts the hidden bit."""

    exponent_bits: int
    precision: int

    def __post_init__(self) -> None:
        if not (2 <= self.exponent_bits <= MAX_EXPONENT_BITS and 2 <= self.precision <= MAX_PRECISION):
            raise ValueError(f"a format needs 2 to {MAX_EXPONENT_BITS} exponent bits and a precision of 2 to "
                             f"{MAX_PRECISION}, not ({self.exponent_bits}, {self.precision})")

    def __str__(self) -> str:
        return next((name for name, fmt in LLVM_FORMATS.items() if fmt == self),
                    f"e{self.exponent_bits}p{self.precision}")

    @cached_property
    def width(self) -> int:
        return self.exponent_bits + self.precision

    @cached_property
    def stored_width(self) -> int:
        """x86_fp80 stores its leading bit. Terms leave it out, as in every other format: see `to_stored`."""
        return self.width + (self == X86_FP80)

    @cached_property
    def max_exponent(self) -> int:
        """The exponent of the largest finite value, which is also the bias."""
        return (1 << self.exponent_bits - 1) - 1

    @cached_property
    def min_exponent(self) -> int:
        """The exponent of the smallest normal value."""
        return 1 - self.max_exponent

    @cached_property
    def quantum(self) -> int:
        """The exponent of the smallest subnormal value."""
        return self.min_exponent - self.precision + 1

    @cached_property
    def sign_bit(self) -> int:
        return 1 << self.width - 1

    @cached_property
    def min_normal_bits(self) -> int:
        return 1 << self.precision - 1

    @cached_property
    def one_bits(self) -> int:
        return self.max_exponent << self.precision - 1

    @cached_property
    def infinity_bits(self) -> int:
        return self.sign_bit - self.min_normal_bits

    @cached_property
    def quiet_bit(self) -> int:
        return self.min_normal_bits >> 1

    @cached_property
    def nan_bits(self) -> int:
        """The preferred NaN."""
        return self.infinity_bits | self.quiet_bit

    def is_nan(self, bits: int) -> bool:
        return bits & ~self.sign_bit > self.infinity_bits

    def holds(self, other: "Format") -> bool:
        """Whether every value of `other` is a value of this format."""
        return self.exponent_bits >= other.exponent_bits and self.precision >= other.precision


@dataclass(frozen=True, eq=False)
class Integer(_Scalar):
    width: int

    def __str__(self) -> str:
        return f"i{self.width}"

    @property
    def stored_width(self) -> int:
        return self.width


Type = Format | Integer

HALF = Format(5, 11)
BFLOAT = Format(8, 8)
FLOAT = Format(8, 24)
DOUBLE = Format(11, 53)
FP128 = Format(15, 113)
X86_FP80 = Format(15, 64)
BOOL = Integer(1)
FORMATS = {"half": HALF, "bfloat": BFLOAT, "float": FLOAT, "double": DOUBLE}
LLVM_FORMATS = FORMATS | {"fp128": FP128, "x86_fp80": X86_FP80}


def to_stored(type_: Type, bits: int) -> int:
    """A value's bits as memory holds them."""
    if type_ != X86_FP80:
        return bits
    high, fraction = divmod(bits, X86_FP80.min_normal_bits)
    leading = bool(bits & X86_FP80.infinity_bits)
    return high << 64 | leading << 63 | fraction


def from_stored(type_: Type, stored: int) -> int | None:
    """None for an x86_fp80 whose leading bit contradicts its exponent."""
    if type_ != X86_FP80:
        return stored
    bits = stored >> 64 << 63 | stored % X86_FP80.min_normal_bits
    return bits if to_stored(type_, bits) == stored else None


def hex_bits(type_: Type, bits: int) -> str:
    return f"0x{to_stored(type_, bits):0{(type_.width + 3) // 4}x}"
