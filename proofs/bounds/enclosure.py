"""A bound on a tape's error over each of many boxes.

The error of a step is exactly its own error plus each operand's error times a slope. A slope is a difference
quotient between the real and the computed operands, so it lies in an interval computed from enclosures of both.
Multiplying the slopes back from the result gives each rounding its weight: these are the first-order error terms,
with the remainder inside the intervals.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from enum import StrEnum

import numpy as np
from numpy.typing import NDArray

from proofs.bounds import functions
from proofs.bounds.computed import computed_ranges
from proofs.bounds.grid import Boxes, largest_finite, snap, spacing_exponent
from proofs.bounds.intervals import Interval, add_up, div_up, mul_up, point
from proofs.bounds.relations import Limits
from proofs.bounds.tape import Tape, TapeStep
from semantics.array_rounding import integral
from semantics.environment import Rounding
from semantics.error_free import Floats
from semantics.formats import Format

NO_FAULT = -1
_SMALLEST_DOUBLE = 5e-324
_ZERO_QUANTUM = 2.0**20  # Zero is a multiple of everything.
_NEAREST = (Rounding.NEAREST_EVEN, Rounding.NEAREST_AWAY)


class FaultKind(StrEnum):
    OVERFLOW = "overflow"
    DIVISION_BY_ZERO = "division by zero"
    NEGATIVE_ROOT = "square root of a negative number"
    NOT_FINITE = "infinite or NaN constant"
    BAD_BITS = "infinity or NaN from bits"
    OUTSIDE_DOMAIN = "pole, domain error or overflow"


@dataclass(frozen=True)
class Enclosure:
    """One entry per box. `fault` is the first step that may leave the finite numbers; the bounds are then infinite."""

    value: Interval
    absolute: Floats
    relative: Floats
    fault: NDArray[np.int64]


def fault_kind(step: TapeStep) -> FaultKind:
    kinds = {"div": FaultKind.DIVISION_BY_ZERO, "sqrt": FaultKind.NEGATIVE_ROOT, "constant": FaultKind.NOT_FINITE,
             "given": FaultKind.BAD_BITS, "library": FaultKind.OUTSIDE_DOMAIN}
    return kinds.get(step.op, FaultKind.OVERFLOW)


def step_values(tape: Tape, boxes: Boxes) -> list[Interval]:
    """Of every step; NaN where it may fail."""
    with np.errstate(all="ignore"):
        forward = _Forward(tape, boxes, {})
    return [known.value.unless(known.fault != NO_FAULT, point(forward.zero + np.nan)) for known in forward.known]


def enclose(tape: Tape, boxes: Boxes, limits: Limits | None = None) -> Enclosure:
    with np.errstate(all="ignore"):
        forward = _Forward(tape, boxes, limits or {})
        result = forward.known[tape.result]
        absolute = np.fmin(result.absolute, _weighted_errors(tape, forward))
        relative = np.fmin(result.relative, div_up(absolute, result.value.smallest))
    failed = result.fault != NO_FAULT
    unlimited = np.full(boxes.count, np.inf)
    return Enclosure(result.value.unless(failed, Interval(-unlimited, unlimited)), np.where(failed, np.inf, absolute),
                     np.where(failed, np.inf, relative), result.fault)


@dataclass(frozen=True)
class _Local:
    """What one step does, given what is known of its operands."""

    value: Interval  # Holds the real and the computed value.
    slopes: tuple[Interval | int, ...] = ()  # One per operand.
    error: Floats | None = None  # The most that the step adds itself.
    relative: Floats | None = None  # A bound on the whole relative error, where a rule gives one directly.
    quantum: Floats | float = -math.inf  # The computed value is a multiple of 2 ** quantum,
    digits: float = math.inf  # and has at most this many significant bits.
    fails: NDArray[np.bool_] | None = None


@dataclass(frozen=True)
class _Known:
    value: Interval
    absolute: Floats
    relative: Floats
    quantum: Floats | float
    digits: float
    fault: NDArray[np.int64]


def _weighted_errors(tape: Tape, forward: "_Forward") -> Floats:
    total = forward.zero
    weights = {tape.result: point(forward.one)}
    for index in range(tape.result, -1, -1):
        if index not in weights:
            continue
        weight, local = weights.pop(index), forward.locals[index]
        if local.error is not None:
            total = add_up(total, mul_up(weight.largest, local.error))
        for arg, slope in zip(tape.steps[index].args, local.slopes, strict=False):
            if slope == 0 or not forward.known[arg].absolute.any():
                continue
            signed = -weight if slope == -1 else weight
            share = signed * slope if isinstance(slope, Interval) else signed
            weights[arg] = weights[arg] + share if arg in weights else share
    return total


def _compounded(a: Floats, b: Floats) -> Floats:
    return add_up(add_up(a, b), mul_up(a, b))


def _truth(surely: NDArray[np.bool_], possibly: NDArray[np.bool_]) -> Interval:
    return Interval(surely.astype(np.float64), possibly.astype(np.float64))


def _minus(total: float, x: Floats) -> Floats:
    return np.nextafter(total - x, -np.inf)


def _limited(value: Interval, real_ends: tuple[float, float], error: Floats) -> Interval:
    """An end that would pass the other shows that no input of the box counts, and stops there."""
    low, high = _minus(real_ends[0], error), -_minus(-real_ends[1], error)
    return Interval(np.fmin(np.fmax(value.low, low), value.high), np.fmax(np.fmin(value.high, high), value.low))


def _lowest_bit(values: Floats) -> Floats:
    fraction, exponent = np.frexp(values)
    digits = np.ldexp(fraction, 53).astype(np.int64)
    return np.where(values == 0, _ZERO_QUANTUM, np.frexp(digits & -digits)[1] + exponent - 54.0)


class _Forward:
    """One pass over the tape. Each method named after a step is its rule."""

    def __init__(self, tape: Tape, boxes: Boxes, limits: Limits) -> None:
        self.tape, self.boxes, self.limits = tape, boxes, limits
        terms = [given.term for given in tape.given.values()]
        ranges = computed_ranges(terms, boxes, tape.environment, tape.libm_ulps) if terms else []
        self.given_ranges = dict(zip(tape.given, ranges, strict=True))
        self.rows = {name: row for row, name in enumerate(boxes.names)}
        self.zero, self.one = np.zeros(boxes.count), np.ones(boxes.count)
        self.known: list[_Known] = []
        self.locals: list[_Local] = []
        for step in tape.steps:
            args = [self.known[arg] for arg in step.args]
            rule: Callable[..., _Local] = getattr(self, step.op)
            self._append(step, args, rule(step, *args))

    def _append(self, step: TapeStep, args: list[_Known], local: _Local) -> None:
        fault = np.full(self.boxes.count, NO_FAULT)
        if local.fails is not None:
            fault[local.fails] = len(self.known)
        overflows = ~np.isfinite(local.value.largest) & (fault == NO_FAULT)
        fault[overflows] = self._blamed_for_overflow(step)
        for position, arg in enumerate(args):
            inherited = arg.fault != NO_FAULT
            if step.op == "select" and position:
                inherited &= args[0].value.high == 1 if position == 1 else args[0].value.low == 0
            fault = np.where(inherited, arg.fault, fault)

        absolute = self.zero if local.error is None else local.error
        for arg, slope in zip(args, local.slopes, strict=False):
            steepest = slope.largest if isinstance(slope, Interval) else None
            if slope != 0:
                absolute = add_up(absolute, arg.absolute if steepest is None else mul_up(steepest, arg.absolute))
        relative = div_up(absolute, local.value.smallest)
        if local.relative is not None:
            relative = np.fmin(relative, local.relative)
            absolute = np.fmin(absolute, mul_up(relative, local.value.largest))

        if len(self.known) in self.limits:
            local = replace(local, value=_limited(local.value, self.limits[len(self.known)], absolute))

        failed = fault != NO_FAULT
        if failed.any():
            # A select may yet discard this value, so it must not spread NaNs.
            slopes = [s.unless(failed, point(self.zero)) if isinstance(s, Interval) else s for s in local.slopes]
            error = None if local.error is None else np.where(failed, 0.0, local.error)
            local = replace(local, value=local.value.unless(failed, point(self.one)), slopes=tuple(slopes), error=error)
            absolute, relative = np.where(failed, 0.0, absolute), np.where(failed, 0.0, relative)
        self.locals.append(local)
        self.known.append(_Known(local.value, absolute, relative, local.quantum, local.digits, fault))

    def _blamed_for_overflow(self, step: TapeStep) -> int:
        """A quotient's own fault is a zero divisor, so its overflow goes to the rounding that follows it."""
        is_rounded_next = step.op == "div" and len(self.known) + 1 < len(self.tape.steps)
        return len(self.known) + 1 if is_rounded_next else len(self.known)

    def input(self, step: TapeStep) -> _Local:
        name, fmt = step.detail
        value = Interval(self.boxes.low[self.rows[name]], self.boxes.high[self.rows[name]])
        return _Local(value, quantum=spacing_exponent(fmt, value.smallest), digits=fmt.precision)

    def given(self, step: TapeStep) -> _Local:
        given, value = self.tape.given[step.detail], self.given_ranges[step.detail]
        fmt = given.term.type
        if not isinstance(fmt, Format):
            return _Local(value)
        quantum = spacing_exponent(fmt, value.smallest)
        if given.is_whole:
            quantum = np.maximum(quantum, 0.0)
        if given.is_power_of_two:
            quantum = np.where(value.smallest > 0, np.frexp(value.smallest)[1] - 1.0, quantum)
        return _Local(value, quantum=np.where(value.low == value.high, _lowest_bit(value.low), quantum),
                      digits=1 if given.is_power_of_two else fmt.precision)

    def library(self, step: TapeStep, a: _Known) -> _Local:
        slope = functions.slope_over(step.detail, a.value) if a.absolute.any() else point(self.zero)
        is_steep = ~np.isfinite(slope.largest)
        value = functions.over(step.detail, a.value)
        # Without a slope, the two values are still no further apart than the ends.
        spread = np.where(is_steep & (a.absolute > 0), (value - value).high, 0.0)
        return _Local(value, (slope.unless(is_steep, point(self.zero)),), spread)

    def stray(self, step: TapeStep, a: _Known) -> _Local:
        """A library's result: a value of the format, up to so many ulps from the true one."""
        fmt, ulps = step.detail
        unit = np.ldexp(1.0, spacing_exponent(fmt, a.value.largest).astype(np.int32))
        error = mul_up(unit, self.one * ulps)
        value = a.value + Interval(-error, error)
        return _Local(value, (1,), error, quantum=spacing_exponent(fmt, value.smallest), digits=fmt.precision)

    def constant(self, step: TapeStep) -> _Local:
        value = point(self.one * step.detail)
        if step.detail == 0 or not math.isfinite(step.detail):
            return _Local(value, quantum=_ZERO_QUANTUM, digits=1)
        numerator, denominator = abs(step.detail).as_integer_ratio()
        zeros = (numerator & -numerator).bit_length() - 1
        return _Local(value, quantum=zeros - denominator.bit_length() + 1, digits=numerator.bit_length() - zeros)

    def neg(self, step: TapeStep, a: _Known) -> _Local:
        return _Local(-a.value, (-1,), None, a.relative, a.quantum, a.digits)

    def abs(self, step: TapeStep, a: _Known) -> _Local:
        slope = Interval(np.where(a.value.low >= 0, 1.0, -1.0), np.where(a.value.high < 0, -1.0, 1.0))
        return _Local(abs(a.value), (slope,), None, a.relative, a.quantum, a.digits)

    def add(self, step: TapeStep, a: _Known, b: _Known) -> _Local:
        alike = ((a.value.low >= 0) & (b.value.low >= 0)) | ((a.value.high <= 0) & (b.value.high <= 0))
        relative = np.where(alike, np.maximum(a.relative, b.relative), np.inf)
        return _Local(a.value + b.value, (1, 1), None, relative, np.minimum(a.quantum, b.quantum))

    def mul(self, step: TapeStep, a: _Known, b: _Known) -> _Local:
        digits = max(a.digits, b.digits) if 1 in (a.digits, b.digits) else a.digits + b.digits
        return _Local(a.value * b.value, (b.value, a.value), None, _compounded(a.relative, b.relative),
                      a.quantum + b.quantum, digits)

    def square(self, step: TapeStep, a: _Known) -> _Local:
        return _Local(abs(a.value) * abs(a.value), (a.value + a.value,), None, _compounded(a.relative, a.relative),
                      2 * a.quantum, 2 * a.digits)

    def div(self, step: TapeStep, a: _Known, b: _Known) -> _Local:
        value = a.value / b.value
        relative = div_up(add_up(a.relative, b.relative), _minus(1.0, b.relative))
        local = _Local(value, (point(self.one) / b.value, -value / b.value), None, relative,
                       fails=b.value.smallest == 0)
        if b.digits == 1:  # A power of two only moves the point.
            return replace(local, quantum=a.quantum - (np.frexp(b.value.largest)[1] - 1), digits=a.digits)
        return local

    def sqrt(self, step: TapeStep, a: _Known) -> _Local:
        value = a.value.sqrt()
        slope = point(self.one) / (value + value)
        # Near zero the slope has no bound, but the root of the operand's error still bounds the error.
        root_of_error = point(a.absolute).sqrt().high
        steep = (value.low <= 0) | ~(mul_up(slope.high, a.absolute) <= root_of_error)
        relative = np.where(a.relative <= 1, div_up(a.relative, _minus(2.0, a.relative)), np.inf)
        return _Local(value, (slope.unless(steep, point(self.zero)),), np.where(steep, root_of_error, 0.0), relative,
                      fails=a.value.low < 0)

    def minimum(self, step: TapeStep, a: _Known, b: _Known) -> _Local:
        value = Interval(np.minimum(a.value.low, b.value.low), np.minimum(a.value.high, b.value.high))
        takes_a = _truth(a.value.high < b.value.low, a.value.low <= b.value.high)
        return _Local(value, (takes_a, point(self.one) - takes_a), None, None, np.minimum(a.quantum, b.quantum),
                      max(a.digits, b.digits))

    def integral(self, step: TapeStep, a: _Known) -> _Local:
        value = Interval(integral(a.value.low, step.detail), integral(a.value.high, step.detail))
        steps = add_up(np.ceil(a.absolute), self.one) if step.detail in _NEAREST else np.ceil(a.absolute)
        jump = np.minimum((value - value).high, steps)
        return _Local(value, (0,), np.where(a.absolute > 0, jump, 0.0), None, 0.0, a.digits)

    def compare(self, step: TapeStep, a: _Known, b: _Known) -> _Local:
        may_hold, may_fail = a.value.may_relate(step.detail, b.value)
        diverges = may_hold & may_fail & ((a.absolute > 0) | (b.absolute > 0))
        return _Local(_truth(~may_fail, may_hold), (0, 0), np.where(diverges, 1.0, 0.0))

    def negative(self, step: TapeStep, a: _Known) -> _Local:
        """The sign bit. The reals have no -0, so it may diverge wherever zero is possible."""
        value = _truth(a.value.high < 0, a.value.low <= 0)
        return _Local(value, (0,), value.high - value.low)

    def select(self, step: TapeStep, condition: _Known, a: _Known, b: _Known) -> _Local:
        takes_a = condition.value
        value = a.value.hull(b.value).unless(takes_a.low == 1, a.value).unless(takes_a.high == 0, b.value)
        diverges = (condition.absolute > 0) & (takes_a.low < takes_a.high)
        jump = np.where(diverges, (a.value - b.value).largest, 0.0)
        quantum = np.minimum(np.where(takes_a.high == 1, a.quantum, np.inf),
                             np.where(takes_a.low == 0, b.quantum, np.inf))
        relative = np.maximum(np.where(takes_a.high == 1, a.relative, 0.0), np.where(takes_a.low == 0, b.relative, 0.0))
        return _Local(value, (0, takes_a, point(self.one) - takes_a), jump, np.where(diverges, np.inf, relative),
                      quantum, max(a.digits, b.digits))

    def round(self, step: TapeStep, a: _Known) -> _Local:
        (fmt, rounding), size = step.detail, a.value.largest
        nearest = rounding in _NEAREST
        # A power of two is exact, so the error there is that of the binade below.
        spacing = spacing_exponent(fmt, np.nextafter(size, 0.0))
        fits = (spacing <= a.quantum) | (a.digits <= fmt.precision)
        underflows = (a.quantum < fmt.quantum) & (a.value.smallest < 2.0**fmt.min_exponent)
        exponent = np.where(fits, fmt.quantum, spacing).astype(np.int32)
        error = np.maximum(np.ldexp(1.0, exponent - nearest), _SMALLEST_DOUBLE)
        error = np.where((fits & ~underflows) | (size == 0), 0.0, np.minimum(error, size) if nearest else error)
        roundoff = np.where(underflows, 1.0 if nearest else np.inf, 2.0 ** (1 - nearest - fmt.precision))
        relative = _compounded(a.relative, np.minimum(roundoff, div_up(error, a.value.smallest)))

        down, up = (np.rint, np.rint) if rounding is Rounding.NEAREST_EVEN else (np.floor, np.ceil)
        value = a.value.hull(Interval(snap(fmt, a.value.low, down), snap(fmt, a.value.high, up)))
        return _Local(value, (1,), error, relative, np.maximum(a.quantum, spacing_exponent(fmt, value.smallest)),
                      min(a.digits, fmt.precision), fails=value.largest > largest_finite(fmt))

    def flush(self, step: TapeStep, a: _Known) -> _Local:
        """After a rounding this covers every tininess model: some flush a value that rounds up to a normal one."""
        fmt, after_rounding = step.detail
        normal, smallest = 2.0**fmt.min_exponent, a.value.smallest
        tiny = (smallest < normal) & (after_rounding | (a.quantum < fmt.min_exponent))
        value = a.value.unless(tiny, a.value.hull(point(self.zero)))
        relative = np.where(tiny, np.maximum(a.relative, 1.0), a.relative)
        return _Local(value, (1,), np.where(tiny, np.minimum(a.value.largest, normal), 0.0), relative, a.quantum,
                      a.digits)
