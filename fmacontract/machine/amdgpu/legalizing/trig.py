"""How cos and sin are lowered, and the error that this adds even with a perfect instruction."""

from dataclasses import dataclass
from typing import Any

from fmacontract.machine.amdgpu.cpus import Cpu
from fmacontract.machine.amdgpu.float_meanings import fraction_of
from fmacontract.support.errors import InputError
from semantics.definitions.libm import private_context
from semantics.environment import Environment
from semantics.evaluation import evaluate
from semantics.exact import decode
from semantics.formats import BFLOAT, DOUBLE, FLOAT, HALF, Format, hex_bits
from semantics.literals import decimal, parse_number
from semantics.reals import MEASURING_BITS
from semantics.terms import Term, apply, constant, variable

RECIPROCAL_OF_TWO_PI = "0.15915494309189533576888376337251436"
MAX_SWEPT_INPUTS = 1 << 18  # A range with more values is sampled.
_SAMPLED_DOUBLES = 1500  # numpy cannot rank the errors of doubles, so mpmath measures every sample.
_MEASURED_LEADERS = 16


@dataclass(frozen=True)
class TrigLowering:
    """The hardware takes turns: x times 1/(2 pi) in the `working` format, through fract where the range is limited."""

    function: str
    format: Format
    working: Format
    fract: bool

    @classmethod
    def on(cls, cpu: Cpu, function: str, fmt: Format) -> "TrigLowering":
        promoted = fmt == BFLOAT or (fmt == HALF and cpu.generation < 8)
        return cls(function, fmt, FLOAT if promoted else fmt, cpu.generation < 9)

    @property
    def scale(self) -> int:
        return parse_number(self.working, RECIPROCAL_OF_TWO_PI)

    @property
    def steps(self) -> tuple[str, ...]:
        inner = ("fmul", "fract", self.function) if self.fract else ("fmul", self.function)
        return inner if self.working == self.format else ("fpext", *inner, "fptrunc")

    def turns(self) -> Term:
        x = variable("x", self.format)
        wide = x if self.working == self.format else apply("fpext", x, to=self.working)
        product = apply("fmul", wide, constant(self.working, self.scale))
        return fraction_of(product) if self.fract else product


@dataclass(frozen=True)
class TrigError:
    """Absolute errors. `bound` holds over the whole range; `worst` is the largest found, at `input`."""

    format: Format
    input: int
    true: float
    lowered: float
    worst: float
    bound: float
    exhaustive: bool

    def to_json(self) -> dict[str, Any]:
        return {"bound": self.bound, "exhaustive": self.exhaustive,
                "worst": {"input": hex_bits(self.format, self.input), "error": self.worst, "true": self.true,
                          "lowered": self.lowered}}

    def describe(self) -> str:
        search = "the worst of all inputs" if self.exhaustive else f"the worst found; at most {self.bound:.3g}"
        return (f"adds an error of {self.worst:.3g} at x = {decimal(self.format, self.input)} "
                f"({hex_bits(self.format, self.input)}): {self.lowered:.9g} for {self.true:.9g} ({search})")


def parse_range(bounds: str | tuple[float, float]) -> tuple[float, float]:
    parts = bounds.split(":") if isinstance(bounds, str) else [repr(float(bound)) for bound in bounds]
    try:
        low, high = (float(decode(DOUBLE, parse_number(DOUBLE, part))) for part in parts)
    except ValueError:
        raise InputError(f"--range: expected LO:HI, two numbers, not '{bounds}'") from None
    if not low <= high:
        raise InputError(f"--range: {low} is not below or equal to {high}")
    return low, high


def _rank(fmt: Format, value: float) -> int:
    """The nearest finite number's place among all of them, with zero at 0."""
    bits = parse_number(fmt, value.hex())
    size = min(bits & ~fmt.sign_bit, fmt.infinity_bits - 1)
    return -size if bits & fmt.sign_bit else size


def _bits_at(fmt: Format, rank: int) -> int:
    return rank if rank >= 0 else fmt.sign_bit | -rank


def lowering_error(lowering: TrigLowering, low: float, high: float) -> TrigError | None:
    """With subnormals kept. None where the format has no finite value in the range."""
    fmt = lowering.format
    largest = float(decode(fmt, fmt.infinity_bits - 1))
    if low > largest or high < -largest:
        return None
    first, last = _rank(fmt, low), _rank(fmt, high)
    candidates, exhaustive = _candidates(lowering, first, last)
    worst, bits, true, lowered = max(_measured(lowering, bits) for bits in candidates)
    bound = _bound(lowering, private_context(MEASURING_BITS).mpf(float(decode(fmt, max(abs(first), abs(last))))))
    return TrigError(fmt, bits, true, lowered, worst, worst if exhaustive else bound, exhaustive)


def _measured(lowering: TrigLowering, bits: int) -> tuple[float, int, float, float]:
    context = private_context(MEASURING_BITS)
    (turns,) = evaluate([lowering.turns()], {"x": bits}, Environment())
    assert turns is not None
    x, angle = context.mpf(float(decode(lowering.format, bits))), context.mpf(float(decode(lowering.working, turns)))
    true, lowered = getattr(context, lowering.function)(x), getattr(context, f"{lowering.function}pi")(2 * angle)
    return float(abs(lowered - true)), bits, float(true), float(lowered)


def _bound(lowering: TrigLowering, size: Any) -> float:
    """Neither function has a slope above 1, so the error is at most that of the angle."""
    context = private_context(MEASURING_BITS)
    working = lowering.working
    scale = context.mpf(float(decode(working, lowering.scale)))
    half_ulp = context.ldexp(1, max(context.frexp(size * scale)[1] - working.precision, working.quantum) - 1)
    fract = context.ldexp(1, -working.precision) if lowering.fract else 0  # 1 - t rounds for a small negative t.
    angle = size * abs(2 * context.pi * scale - 1) + 2 * context.pi * (half_ulp + fract)
    return min(float(angle * (1 + context.ldexp(1, -40))), 2.0)


def _candidates(lowering: TrigLowering, first: int, last: int) -> tuple[list[int], bool]:
    """The inputs most likely to be the worst, and whether every input was considered."""
    import random

    import numpy as np

    from semantics.arrays import evaluate_arrays, from_bits

    fmt = lowering.format
    budget = _SAMPLED_DOUBLES if fmt == DOUBLE else MAX_SWEPT_INPUTS
    exhaustive = last - first < budget
    ranks = list(range(first, last + 1)) if exhaustive else [first, last]
    if not exhaustive:
        # The error grows with the input, so most samples come from the top two binades at either end.
        generator, near = random.Random(0), min(2 * fmt.min_normal_bits, last - first)
        for start, stop in ((first, last), (first, first + near), (last - near, last)):
            ranks += [generator.randint(start, stop) for _ in range(budget // 3)]
    inputs = [_bits_at(fmt, rank) for rank in ranks]
    if fmt == DOUBLE:
        return inputs, exhaustive
    x = from_bits(fmt, np.array(inputs, dtype=np.uint64))
    (turns,) = evaluate_arrays([lowering.turns()], {"x": x}, Environment())
    function = getattr(np, lowering.function)
    errors = abs(function(2 * np.pi * (turns - np.rint(turns))) - function(x))
    return [inputs[index] for index in np.argsort(errors)[-_MEASURED_LEADERS:]], exhaustive
