"""What a result depends on besides its operands: rounding, denormal modes, and the reading of LLVM."""

from dataclasses import dataclass, replace
from enum import StrEnum
from functools import cache
from itertools import product

from semantics.formats import FLOAT, Format


class Rounding(StrEnum):
    NEAREST_EVEN = "rn"
    NEAREST_AWAY = "ra"
    TOWARD_ZERO = "rz"
    DOWN = "rm"
    UP = "rp"
    DYNAMIC = "dynamic"  # Only for a term: the mode in force when it runs.


# The modes that a program can set, in the order of C's FLT_ROUNDS.
SETTABLE_ROUNDINGS = (Rounding.TOWARD_ZERO, Rounding.NEAREST_EVEN, Rounding.UP, Rounding.DOWN)
STATIC_ROUNDINGS = tuple(rounding for rounding in Rounding if rounding is not Rounding.DYNAMIC)


class Denormal(StrEnum):
    IEEE = "ieee"
    PRESERVE_SIGN = "preserve-sign"
    POSITIVE_ZERO = "positive-zero"
    DYNAMIC = "dynamic"

    def cases(self) -> tuple["Denormal", ...]:
        if self is Denormal.DYNAMIC:
            return Denormal.IEEE, Denormal.PRESERVE_SIGN, Denormal.POSITIVE_ZERO
        return (self,)


class Tininess(StrEnum):
    """Which value is compared with the smallest normal to decide that a result is flushed."""

    BEFORE_ROUNDING = "before-rounding"
    AFTER_ROUNDING = "after-rounding"  # Full precision, unbounded exponent: recorded on x86 and NVIDIA.
    IN_FORMAT = "in-format"  # LLVM's constant folder.


@dataclass(frozen=True)
class DenormalMode:
    output: Denormal = Denormal.IEEE
    input: Denormal = Denormal.IEEE

    @classmethod
    def parse(cls, text: str) -> "DenormalMode":
        """Read LLVM's `OUT,IN`; a single value sets both halves."""
        halves = [half.strip() for half in text.split(",")]
        if len(halves) > 2 or not set(halves) <= set(Denormal):
            raise ValueError(f"unknown denormal mode '{text}': expected OUT or OUT,IN, each one of "
                             + ", ".join(Denormal))
        return cls(Denormal(halves[0]), Denormal(halves[-1]))

    def __str__(self) -> str:
        return str(self.output) if self.output is self.input else f"{self.output},{self.input}"

    def cases(self) -> list["DenormalMode"]:
        """The modes that this one may turn out to be, those with equal halves first."""
        modes = [DenormalMode(*halves) for halves in product(self.output.cases(), self.input.cases())]
        return sorted(modes, key=lambda mode: mode.output is not mode.input)

    def resolved(self, actual: "DenormalMode") -> "DenormalMode":
        """With each dynamic half taken from `actual`."""
        return DenormalMode(actual.output if self.output is Denormal.DYNAMIC else self.output,
                            actual.input if self.input is Denormal.DYNAMIC else self.input)


IEEE = DenormalMode()
FLUSH = DenormalMode(Denormal.PRESERVE_SIGN, Denormal.PRESERVE_SIGN)
DYNAMIC = DenormalMode(Denormal.DYNAMIC, Denormal.DYNAMIC)


@dataclass(frozen=True)
class Environment:
    """`denormal` covers every format; `denormal_f32`, where given, overrides it for float.

    The last three fields say how the language reference is read. A claim reads both of its sides as its source.
    """

    denormal: DenormalMode = IEEE
    denormal_f32: DenormalMode | None = None
    rounding: Rounding = Rounding.NEAREST_EVEN
    tininess: Tininess = Tininess.AFTER_ROUNDING
    optional_flush: bool = True  # LLVM permits skipping some flushes. A processor has no such choice.
    is_machine: bool = False  # Its computed NaNs are quiet, and its `minnum` of a signalling NaN is NaN.
    nan_bits: bool = True  # False makes all NaNs equal, and none signalling.
    # As rule files of version 1 are read: `afn` permits nothing, `fcmp` contracts, and under positive-zero a flushed
    # value may have either sign.
    is_version_1: bool = False
    langref: int = 22  # From 23 on, `nsz` frees the sign of a zero operand, but not of a zero result.

    def first_case(self) -> "Environment":
        """A mode that can be evaluated: IEEE wherever this one is dynamic."""
        return _first_case(self)

    def mode(self, fmt: Format) -> DenormalMode:
        return self.denormal_f32 if self.denormal_f32 is not None and fmt == FLOAT else self.denormal

    def __str__(self) -> str:
        if self.denormal_f32 in (None, self.denormal):
            return str(self.denormal)
        return f"{self.denormal} (float: {self.denormal_f32})"


@cache
def _first_case(environment: Environment) -> Environment:
    single = environment.denormal_f32
    return replace(environment, denormal=environment.denormal.cases()[0], denormal_f32=single and single.cases()[0])
