"""The ranges of computed values over boxes of inputs, bits and integers included. Real values play no part here."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import reduce
from typing import Any

import numpy as np

from proofs.bounds import functions
from proofs.bounds.grid import Boxes, spacing_exponent
from proofs.bounds.intervals import Interval, point
from proofs.bounds.words import WordRange, any_word, truth, word_operation
from semantics.array_rounding import from_bits, integral, round_array, to_bits
from semantics.arrays import ArrayKernel
from semantics.environment import FLUSH, IEEE, Environment, Rounding
from semantics.error_free import Floats
from semantics.expansion import expand
from semantics.formats import DOUBLE, FLOAT, Format, Integer, Type
from semantics.fused import FusingKernel, Pending, rounded_only
from semantics.interpreter import Interpreter
from semantics.kernel import KnownFunction, Zero
from semantics.terms import Term

_ANYTHING = point(np.array([np.nan]))


def computed_ranges(roots: Sequence[Term], boxes: Boxes, environment: Environment,
                    libm_ulps: float) -> list[Interval]:
    """For floats and truth values. -0 lies below +0, and ends that are NaN stand for any value, NaN too.

    An input that is not in `boxes` may be anything. Raises NoInstruction.
    """
    modes = [IEEE if environment.mode(fmt) == IEEE else FLUSH for fmt in (DOUBLE, FLOAT)]
    environment = replace(environment, denormal=modes[0], denormal_f32=modes[1])
    inputs = {name: Interval(low, high) for name, low, high in zip(boxes.names, boxes.low, boxes.high, strict=True)}
    with np.errstate(all="ignore"):
        kernel = _RangeKernel(environment.rounding, inputs, libm_ulps)
        states = Interpreter(kernel, environment).run(expand(roots, reciprocals=False))
    values = [state.value.unsigned() if isinstance(state.value, WordRange) else state.value for state in states]
    ones = np.ones(boxes.count)
    return [Interval(value.low * ones, value.high * ones) for value in values]


def _spanning(ends: Sequence[Floats], is_unknown: Any = False) -> Interval:
    values = np.stack(np.broadcast_arrays(*ends))
    low, high, is_negative = values.min(axis=0), values.max(axis=0), np.signbit(values)
    low = np.where(low == 0, np.where(is_negative.any(axis=0), -0.0, 0.0), low)
    high = np.where(high == 0, np.where(is_negative.all(axis=0), -0.0, 0.0), high)
    return Interval(low, high).unless(is_unknown, _ANYTHING)


def _may_be_negative(a: Interval) -> WordRange:
    is_unknown = np.isnan(a.low)
    return truth(np.signbit(a.high) & ~is_unknown, np.signbit(a.low) | is_unknown)


class _RangeKernel(FusingKernel):
    """Every rounded operation is monotone in each operand, so its extremes are at the corners."""

    holds_wide_integers = False

    def __init__(self, direction: Rounding, inputs: Mapping[str, Interval], libm_ulps: float) -> None:
        self.direction, self.inputs, self.libm_ulps = direction, inputs, libm_ulps
        self.exact = ArrayKernel(Environment(rounding=direction), {})

    def toward(self, direction: Rounding) -> "_RangeKernel":
        return _RangeKernel(direction, self.inputs, self.libm_ulps)

    def input(self, name: str, type_: Type) -> Any:
        return self.inputs.get(name, _ANYTHING) if isinstance(type_, Format) else any_word(type_.width)

    def constant(self, type_: Type, bits: int) -> Any:
        value = self.exact.constant(type_, bits)
        return point(value) if isinstance(type_, Format) else WordRange(value, value, type_.width)

    def instruction(self, pending: Pending, fmt: Format, zero: Zero | None) -> Interval:
        op, operands = pending
        if op == "integer":
            word, type_, signed = operands
            word = word.signed() if signed else word.unsigned()
            return _spanning([self.exact.instruction(Pending(op, (end, type_, signed)), fmt, None) for end in word[:2]])
        a, b = operands[0], operands[min(1, len(operands) - 1)]
        if op in ("add", "sqrt"):
            corners = [[x.low for x in operands], [x.high for x in operands]]
        else:
            addends = [[end] for c in operands[2:] for end in (c.low, c.high)] or [[]]
            corners = [[x, y, *c] for x in (a.low, a.high) for y in (b.low, b.high) for c in addends]
        count = max(len(end) for x in operands for end in (x.low, x.high))
        columns = tuple(np.concatenate([np.broadcast_to(end, count) for end in ends])
                        for ends in zip(*corners, strict=True))
        results = self.exact.instruction(Pending(op, columns), fmt, None).reshape(len(corners), count)
        is_unknown = reduce(np.logical_or, [~np.isfinite(x.largest) for x in operands])
        if op == "div":
            is_unknown = is_unknown | (b.smallest == 0)
        result = _spanning(list(results), is_unknown)
        return result if zero is None else self.flush(result, fmt, zero)

    def scale(self, term: Term, a: Interval, exponent: WordRange) -> Interval:
        rounded_only(a)
        return _spanning([self.exact.round(self.exact.scale(term, *np.broadcast_arrays(x, n)), term.format, None)
                          for x in (a.low, a.high) for n in exponent.signed()[:2]])

    def function(self, function: KnownFunction, term: Term, *args: Any) -> Any:
        rounded_only(*args)
        a = args[0]
        if term.op == "frexp_exponent":
            ends = [np.frexp(size)[1].astype(np.uint64) for size in (a.smallest, a.largest)]
            is_known = np.isfinite(a.largest) & ((a.smallest > 0) | (a.largest == 0)) & (term.type.width > 12)
            return WordRange(ends[0], ends[1], term.type.width).unless(~is_known)
        if term.op == "frexp":
            (first, first_exponent), (last, last_exponent) = np.frexp(a.low), np.frexp(a.high)
            anywhere = Interval(np.where(a.low > 0, 0.5, -1.0), np.where(a.high < 0, -0.5, 1.0))
            is_one_binade = (first_exponent == last_exponent) & (a.smallest > 0)
            return anywhere.unless(is_one_binade, Interval(first, last)).unless(~np.isfinite(a.largest), _ANYTHING)
        if term.op not in functions.DERIVATIVES:
            return _ANYTHING
        true, fmt = functions.over(term.op, a), term.format
        margin = np.ldexp(self.libm_ulps + 1, spacing_exponent(fmt, true.largest).astype(np.int32))
        ends = [round_array(fmt, true.low - margin, Rounding.DOWN), round_array(fmt, true.high + margin, Rounding.UP)]
        return _spanning(ends, ~np.isfinite(a.largest))

    def convert(self, a: Interval, fmt: Format, zero: Zero | None) -> Interval:
        result = Interval(round_array(fmt, a.low, self.direction), round_array(fmt, a.high, self.direction))
        return result if zero is None else self.flush(result, fmt, zero)

    def flush(self, a: Interval, fmt: Format, zero: Zero) -> Interval:
        """Covers every mode and tininess model, flushing or not."""
        normal = 2.0**fmt.min_exponent
        return Interval(np.where((a.low > 0) & (a.low <= normal), 0.0, a.low),
                        np.where((a.low < 0) & (a.high <= 0) & (a.high >= -normal), 0.0, a.high))

    def negate(self, a: Interval) -> Interval:
        return -a

    def abs(self, a: Any) -> Any:
        rounded_only(a)
        return Interval(np.abs(a.smallest), np.abs(a.largest))

    def copysign(self, a: Interval, b: Interval) -> Any:
        return self.select(_may_be_negative(b), -self.abs(a), self.abs(a))

    def minimum(self, a: Interval, b: Interval, skip_nan: bool) -> Interval:
        return _spanning([self.exact.minimum(a.low, b.low, False), self.exact.minimum(a.high, b.high, False)])

    def integral(self, a: Interval, direction: Rounding) -> Interval:
        rounded_only(a)
        return Interval(integral(a.low, direction), integral(a.high, direction))

    def flip_zero(self, a: Interval) -> Interval:
        return _spanning([a.low, a.high, self.exact.flip_zero(a.low), self.exact.flip_zero(a.high)])

    def compare(self, outcomes: str, a: Interval, b: Interval) -> WordRange:
        rounded_only(a, b)
        may_hold, may_fail = a.may_relate(outcomes, b)
        is_unknown = np.isnan(a.low) | np.isnan(b.low)
        return truth(~(may_fail | is_unknown), may_hold | is_unknown)

    def is_nan(self, a: Interval) -> WordRange:
        return self.compare("?", a, a)

    def is_infinite(self, a: Interval) -> WordRange:
        return self.compare("=", self.abs(a), point(np.array([np.inf])))

    def select(self, condition: WordRange, a: Any, b: Any) -> Any:
        rounded_only(a, b)
        condition = condition.unsigned()
        surely, never = condition.low == 1, condition.high == 0
        if isinstance(a, WordRange):
            return a.where(surely, b.where(never, a.hull(b)))
        return _spanning([a.low, a.high, b.low, b.high]).unless(surely, a).unless(never, b)

    def integer(self, op: str, result: Integer, operand: Integer, *args: WordRange) -> WordRange:
        return word_operation(op, result.width, *args)

    def to_integer(self, a: Interval, type_: Integer, signed: bool) -> WordRange:
        low, high = (self.exact.to_integer(end, type_, signed) for end in (a.low, a.high))
        return WordRange(low, high, type_.width).unless(self.unconvertible(a, type_, signed).high == 1)

    def unconvertible(self, a: Interval, type_: Integer, signed: bool) -> WordRange:
        rounded_only(a)
        possibly = self.exact.unconvertible(a.low, type_, signed) | self.exact.unconvertible(a.high, type_, signed)
        return truth(np.zeros_like(possibly), possibly)

    def to_bits(self, a: Interval, fmt: Format) -> WordRange:
        first, last, is_negative = to_bits(fmt, a.low), to_bits(fmt, a.high), _may_be_negative(a)
        return WordRange(np.minimum(first, last), np.maximum(first, last), fmt.width).unless(is_negative.length != 0)

    def from_bits(self, a: WordRange, fmt: Format) -> Interval:
        a = a.unsigned()
        return _spanning([from_bits(fmt, a.low), from_bits(fmt, a.high)], (a.low ^ a.high) >= a.sign)
