"""The primitives from which every operation is defined. Each evaluator and each prover implements them once."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from enum import Enum, IntEnum, auto
from math import inf
from typing import Any, Generic, NamedTuple, TypeVar

from semantics.environment import Rounding
from semantics.formats import BOOL, Format, Integer, Type
from semantics.terms import Term

V = TypeVar("V")
Fixed = list[tuple[Any, Any]]  # Conditions, each with the result where it is the first to hold.


class NoInstruction(Exception):
    """This kernel cannot compute the graph, so the stage that uses it is skipped."""


class Symmetry(Enum):
    """What negating one operand does to the result."""

    NONE = auto()
    ODD = auto()
    EVEN = auto()
    SIGN_ONLY = auto()  # It changes at most the sign, which `KnownFunction.negative` gives.


class KnownFunction(NamedTuple):
    """A function that the primitives cannot compute, and what provers may know of it. It needs no rounding."""

    name: str
    exact: Callable[..., Any]  # Of an ExactKernel, the term and its operands, wherever `fixed` gives nothing.
    array: Callable[..., Any] | None = None  # Of numpy and the operands, in double.
    symmetry: tuple[Symmetry, ...] = ()  # For each operand. Holds when rounding to nearest.
    fixed: Callable[..., Fixed] = lambda *_: []  # Of a kernel, the term and its operands. Covers every NaN result.
    bounds: tuple[float, float] = (-inf, inf)  # On the other results.
    negative: Callable[..., Any] | None = None  # Of the same as `fixed`: whether one of those is negative.
    domain: tuple[float, float] = (-inf, inf)  # Outside this, the first operand can give NaN.
    facts: Callable[..., list[Any]] = lambda *_: []  # Of a kernel, the term, one of those results and the operands.
    within_operands: bool = False  # The result is exact, and needs no bit that both of its two operands lack.


class Zero(IntEnum):
    """The sign of the zero that replaces a subnormal. Negating the value negates the member."""

    SAME_SIGN = 0
    POSITIVE = 1
    NEGATIVE = -1


class Kernel(ABC, Generic[V]):
    """Arithmetic here is exact, on the reals with signed zeros, infinities and one NaN. Only `round` rounds."""

    direction = Rounding.NEAREST_EVEN  # In which `round` rounds.
    holds_wide_integers = True  # Those of more than 64 bits.
    # Whether to give `nsz` one conditional choice at a result, in place of one at each operand, where that is the same.
    prefers_few_choices = False
    approximates = False  # Whether it has `approximate`.

    def toward(self, direction: Rounding) -> "Kernel[V]":
        """A kernel on the same values that rounds in another direction."""
        if direction is not self.direction:
            raise NoInstruction(f"rounding by '{direction}'")
        return self

    def function(self, function: KnownFunction, term: Term, *args: V) -> V:
        raise NoInstruction(f"no model of {function.name}")

    def scale(self, term: Term, a: V, exponent: V) -> V:
        """Multiply by two to a signed power, for an `ldexp` term."""
        raise NoInstruction("no model of ldexp")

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

    def round_unflushed(self, a: V, fmt: Format, zero: Zero) -> V:
        """The result of a flushing operation that skips its flush.

        Only a subnormal is kept that way. Whether a tiny value becomes the smallest normal is for tininess to decide.
        """
        plain = self.round(a, fmt, None)
        subnormal = self.compare("<", self.abs(plain), self.constant(fmt, fmt.min_normal_bits))
        return self.select(subnormal, plain, self.round(a, fmt, zero))

    @abstractmethod
    def flush(self, a: V, fmt: Format, zero: Zero) -> V:
        """Replace a subnormal value of `fmt` by zero."""

    @abstractmethod
    def flip_zero(self, a: V) -> V:
        """Negate a zero and leave any other value alone."""

    def approximate(self, a: V, fmt: Format, ulps: float) -> V:
        """A value of `fmt` of which nothing is known, but that it is a function of `a` and `ulps` that keeps signs."""
        raise NoInstruction("no model of an approximation")

    @abstractmethod
    def compare(self, outcomes: str, a: V, b: V) -> V:
        """Whether the relation of a to b is among `outcomes`: `<`, `=`, `>` and `?` for unordered."""

    @abstractmethod
    def is_nan(self, a: V) -> V: ...

    @abstractmethod
    def is_infinite(self, a: V) -> V: ...

    def is_signalling(self, a: V, fmt: Format) -> V:
        """For a value that no arithmetic made."""
        return self.has_signalling_bits(a, self.to_bits(a, fmt), fmt)

    def has_signalling_bits(self, a: V, bits: V, fmt: Format) -> V:
        word = Integer(fmt.width)
        quiet = self.integer("and", word, word, bits, self.constant(word, fmt.quiet_bit))
        return self.integer("and", BOOL, BOOL, self.is_nan(a),
                            self.integer("eq", BOOL, word, quiet, self.constant(word, 0)))

    def is_negative(self, a: V, fmt: Format) -> V:
        """Whether a value of `fmt` is below zero or is -0. Nothing is read of a NaN's sign."""
        one = self.constant(fmt, fmt.one_bits)
        return self.compare("<", self.copysign(one, self.select(self.is_nan(a), one, a)), self.constant(fmt, 0))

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
