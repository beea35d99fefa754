"""Real values at many points at once, to about twice a double's precision. They guide searches, and prove nothing."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from proofs.bounds.functions import host_value
from proofs.bounds.grid import spacing_exponent
from proofs.bounds.tape import Tape, TapeStep
from semantics.array_rounding import integral
from semantics.arrays import evaluate_arrays
from semantics.error_free import Floats, dekker_product, two_sum
from semantics.formats import Format


@dataclass(frozen=True)
class Estimate:
    """An estimate of a real value, as the sum of two doubles."""

    high: Floats
    low: Floats

    def distance(self, computed: Floats) -> Floats:
        return np.abs((computed - self.high) - self.low)

    def ulps(self, fmt: Format, computed: Floats) -> Floats:
        # Just below a power of two, the ulp is that of the binade below.
        inward = np.where(self.low * np.sign(self.high) < 0, np.nextafter(self.high, 0.0), self.high)
        return np.ldexp(self.distance(computed), -spacing_exponent(fmt, inward).astype(np.int32))

    def __neg__(self) -> "Estimate":
        return Estimate(-self.high, -self.low)

    def __add__(self, other: "Estimate") -> "Estimate":
        total, loss = two_sum(self.high, other.high)
        return _normalised(total, loss + self.low + other.low)

    def __mul__(self, other: "Estimate") -> "Estimate":
        product, loss = dekker_product(self.high, other.high)
        return _normalised(product, loss + self.high * other.low + self.low * other.high)


def _single(value: Floats) -> Estimate:
    return Estimate(value, np.zeros_like(value))


def _normalised(high: Floats, low: Floats) -> Estimate:
    return Estimate(*two_sum(high, np.where(np.isfinite(low), low, 0.0)))


def _choose(condition: NDArray[np.bool_], a: Estimate, b: Estimate) -> Estimate:
    return Estimate(np.where(condition, a.high, b.high), np.where(condition, a.low, b.low))


def estimate(tape: Tape, inputs: Mapping[str, Floats], count: int) -> Estimate:
    """The result of a tape over the reals. Library functions have only the precision of the host's long double."""
    given = evaluate_arrays([given.term for given in tape.given.values()], inputs, tape.environment)
    leaves = {**inputs, **dict(zip(tape.given, given, strict=True))}
    values: list[Estimate] = []
    with np.errstate(all="ignore"):
        for step in tape.steps:
            if step.args:
                values.append(_real_step(step, [values[arg] for arg in step.args]))
            elif step.op == "constant":
                values.append(_single(np.array([step.detail])))
            else:
                values.append(_single(leaves[step.detail if step.op == "given" else step.detail[0]] * 1.0))
    result = values[tape.result]
    return Estimate(np.broadcast_to(result.high, count), np.broadcast_to(result.low, count))


def _real_step(step: TapeStep, args: list[Estimate]) -> Estimate:
    a, b = args[0], args[-1]
    match step.op:
        case "add":
            return a + b
        case "mul" | "square":
            return a * b
        case "neg":
            return -a
        case "div":
            quotient = _single(a.high / b.high)
            return _normalised(quotient.high, (a + -(quotient * b)).high / b.high)
        case "sqrt":
            root = _single(np.sqrt(a.high))
            return _normalised(root.high, (a + -(root * root)).high / (2 * root.high))
        case "library":
            wide = host_value(step.detail, a.high.astype(np.longdouble) + a.low)
            high = wide.astype(np.float64)
            return _normalised(high, (wide - high).astype(np.float64))
    return _piecewise_step(step, args)


def _piecewise_step(step: TapeStep, args: list[Estimate]) -> Estimate:
    a, b = args[0], args[-1]
    match step.op:
        case "abs":
            return _choose(a.high < 0, -a, a)
        case "minimum":
            return _choose((a + -b).high < 0, a, b)
        case "integral":
            # Nudged toward the low part, which decides where the high part is itself a boundary.
            nudged = np.where(a.low == 0, a.high, np.nextafter(a.high, a.low * np.inf))
            return _single(integral(nudged, step.detail))
        case "compare":
            gap = (a + -b).high
            less, equal, greater = (float(relation in step.detail) for relation in "<=>")
            return _single(np.where(gap < 0, less, np.where(gap > 0, greater, equal)))
        case "negative":
            return _single(np.where(a.high < 0, 1.0, 0.0))
    assert step.op == "select"
    return _choose(a.high == 1, args[1], b)
