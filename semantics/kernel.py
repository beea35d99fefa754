"""The primitives from which every operation is defined. Each evaluator and each prover implements them once."""

from abc import ABC, abstractmethod
from enum import IntEnum
from typing import Generic, TypeVar

from semantics.environment import Rounding
from semantics.formats import BOOL, Format, Integer, Type

V = TypeVar("V")


class Zero(IntEnum):
    """The sign of the zero that replaces a subnormal. Negating the value negates the member."""

    SAME_SIGN = 0
    POSITIVE = 1
    NEGATIVE = -1


class Kernel(ABC, Generic[V]):
    """Arithmetic here is exact, on the reals with signed zeros, infinities and one NaN. Only `round` rounds."""

    @abstractmethod
    def input(self, name: str, type_: Type) -> V: ...

    @abstractmethod
    def constant(self, type_: Type, bits: int) -> V: ...

    @abstractmethod
    def add(self, a: V, b: V) -> V: ...

    @abstractmethod
    def mul(self, a: V, b: V) -> V: ...

    @abstractmethod
    def div(self, a: V, b: V) -> V: ...

    def reciprocal(self, one: V, a: V) -> V:
        """A quotient that a product will read. Kernels without exact arithmetic turn the pair into one division."""
        return self.div(one, a)

    @abstractmethod
    def sqrt(self, a: V) -> V: ...

    @abstractmethod
    def neg(self, a: V) -> V: ...

    @abstractmethod
    def abs(self, a: V) -> V: ...

    @abstractmethod
    def copysign(self, a: V, b: V) -> V: ...

    @abstractmethod
    def minimum(self, a: V, b: V, skip_nan: bool) -> V:
        """The smaller value, with -0 below +0. A NaN operand wins unless `skip_nan`."""

    @abstractmethod
    def integral(self, a: V, direction: Rounding) -> V: ...

    @abstractmethod
    def round(self, a: V, fmt: Format, zero: Zero | None) -> V:
        """Round into `fmt`; with `zero`, a tiny result is flushed."""

    def round_unflushed(self, a: V, fmt: Format) -> V:
        """The result of a flushing operation that skips its flush.

        Only a subnormal is kept that way. Whether a tiny value becomes the smallest normal is for tininess to decide.
        """
        plain = self.round(a, fmt, None)
        subnormal = self.compare("<", self.abs(plain), self.constant(fmt, fmt.min_normal_bits))
        return self.select(subnormal, plain, self.round(a, fmt, Zero.SAME_SIGN))

    @abstractmethod
    def flush(self, a: V, fmt: Format, zero: Zero) -> V:
        """Replace a subnormal value of `fmt` by zero."""

    @abstractmethod
    def flip_zero(self, a: V) -> V:
        """Negate a zero and leave any other value alone."""

    def with_unspecified_nan(self, a: V) -> V:
        """The same value, but if it is a NaN, one whose sign and payload no proof may rely on."""
        return a

    @abstractmethod
    def compare(self, outcomes: str, a: V, b: V) -> V:
        """Whether the relation of a to b is among `outcomes`: `<`, `=`, `>` and `?` for unordered."""

    @abstractmethod
    def is_nan(self, a: V) -> V: ...

    @abstractmethod
    def is_infinite(self, a: V) -> V: ...

    def is_power_of_two(self, a: V, fmt: Format) -> V:
        """Whether a value of `fmt` is normal and plus or minus a power of two."""
        word, size = Integer(fmt.width), self.abs(a)
        smallest = self.constant(fmt, fmt.min_normal_bits)
        normal = self.integer("and", BOOL, BOOL, self.compare("=>", size, smallest),
                              self.compare("<", size, self.constant(fmt, fmt.infinity_bits)))
        fraction = self.integer("and", word, word, self.to_bits(self.select(normal, size, smallest), fmt),
                                self.constant(word, fmt.min_normal_bits - 1))
        return self.integer("and", BOOL, BOOL, normal, self.integer("eq", BOOL, word, fraction, self.constant(word, 0)))

    @abstractmethod
    def select(self, condition: V, a: V, b: V) -> V: ...

    @abstractmethod
    def integer(self, op: str, result: Integer, operand: Integer, *args: V) -> V:
        """An operation of `semantics.integers`."""

    @abstractmethod
    def from_integer(self, a: V, type_: Integer, signed: bool) -> V: ...

    @abstractmethod
    def to_integer(self, a: V, type_: Integer, signed: bool) -> V:
        """Truncate toward zero; 0 where `unconvertible`."""

    @abstractmethod
    def unconvertible(self, a: V, type_: Integer, signed: bool) -> V: ...

    @abstractmethod
    def to_bits(self, a: V, fmt: Format) -> V: ...

    @abstractmethod
    def from_bits(self, a: V, fmt: Format) -> V: ...
