"""The array evaluator. Floating-point values are float64, whatever their format; integers are uint64."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from semantics import integers
from semantics.array_rounding import (
    Words,
    double_fma,
    float_sum,
    integral,
    is_narrow,
    odd_sum,
    to_precision,
    with_preferred_nans,
)
from semantics.array_rounding import from_bits as from_bits
from semantics.array_rounding import round_array as round_array
from semantics.array_rounding import to_bits as to_bits
from semantics.environment import Environment, Rounding, Tininess
from semantics.error_free import Floats
from semantics.exact import ExactKernel, decode, encode
from semantics.expansion import expand
from semantics.formats import DOUBLE, FLOAT, Format, Integer, Type
from semantics.fused import FusingKernel, NoInstruction, Pending, rounded_only
from semantics.interpreter import Interpreter
from semantics.kernel import KnownFunction, Zero
from semantics.terms import Term, ordered

BLOCK = 32_000  # An operation's temporaries then stay in the cache, and numpy's cost for each call is small.
_FAR_SCALE = 2200  # A larger power of two takes every double out of range.

_NATIVE: dict[str, Callable[..., Any]] = {"add": np.add, "mul": np.multiply, "div": np.divide, "sqrt": np.sqrt,
                                          "fma": double_fma}


def fits_arrays(type_: Type) -> bool:
    return DOUBLE.holds(type_) if isinstance(type_, Format) else type_.width <= 64


def evaluate_arrays(roots: Sequence[Term], inputs: Mapping[str, Any], environment: Environment) -> list[Any]:
    """The results as written, ignoring poison. Inputs broadcast, and must be values of their formats."""
    arrays = np.broadcast_arrays(*inputs.values())
    shape = arrays[0].shape if arrays else ()
    flat = {name: array.reshape(-1) for name, array in zip(inputs, arrays, strict=True)}
    expanded = expand(roots, reciprocals=False)
    if too_wide := [term.type for term in ordered(expanded) if not fits_arrays(term.type)]:
        raise ValueError(f"arrays cannot hold {too_wide[0]}: the widest types are double and i64")
    with np.errstate(all="ignore"):
        states = Interpreter(ArrayKernel(environment, flat), environment).run(expanded)
    count = math.prod(shape)
    return [(state.value if len(state.value) == count else np.repeat(state.value, count)).reshape(shape)
            for state in states]


class ArrayKernel(FusingKernel):
    """Works on one-dimensional arrays, under `np.errstate(all="ignore")`."""

    holds_wide_integers = False

    def __init__(self, environment: Environment, inputs: Mapping[str, Any]) -> None:
        self.environment = environment
        self.inputs = inputs
        self.direction = environment.rounding

    def toward(self, direction: Rounding) -> "ArrayKernel":
        return ArrayKernel(replace(self.environment, rounding=direction), self.inputs)

    def function(self, function: KnownFunction, term: Term, *args: Any) -> Any:
        """A maths library's function is numpy's, which need not round correctly."""
        rounded_only(*args)
        if function.array is None:
            k = ExactKernel(self.environment)
            rows = zip(*(to_bits(DOUBLE, x).tolist() for x in np.broadcast_arrays(*args)), strict=True)
            return np.array([float(k.function(function, term, *(decode(DOUBLE, x) for x in row))) for row in rows])
        numbers = [_signed(x, arg.type).astype(np.float64) if isinstance(arg.type, Integer) else x
                   for arg, x in zip(term.args, args, strict=True)]
        values = function.array(np, *numbers)
        if isinstance(term.type, Integer):
            return values.astype(np.uint64) & np.uint64((1 << term.type.width) - 1)
        return self.convert(values, term.type, None)

    def scale(self, term: Term, a: Floats, exponent: Words) -> Pending:
        power = _signed(exponent, Integer(term.args[1].type.width))
        return Pending("scale", (a, np.clip(power, -_FAR_SCALE, _FAR_SCALE).astype(np.int32)))

    def input(self, name: str, type_: Type) -> Any:
        return np.asarray(self.inputs[name], dtype=np.float64 if isinstance(type_, Format) else np.uint64)

    def constant(self, type_: Type, bits: int) -> Any:
        if isinstance(type_, Format):
            return from_bits(type_, [bits]) if type_.is_nan(bits) else np.array([float(decode(type_, bits))])
        return np.array([bits], dtype=np.uint64)

    def round(self, a: Any, fmt: Format, zero: Zero | None) -> Floats:
        result: Floats = super().round(a, fmt, zero)
        return result if isinstance(a, Pending) else with_preferred_nans(result)

    def instruction(self, pending: Pending, fmt: Format, zero: Zero | None) -> Floats:
        """Any NaN in the result is the preferred one."""
        op, operands = pending
        if op == "integer":
            return self._from_integer(operands[0], operands[1], operands[2], fmt, zero)
        if op == "scale":
            return self._scaled(operands[0], operands[1], fmt, zero)
        count = max(map(len, operands))
        result = np.empty(count)
        for start in range(0, count, BLOCK):
            part = slice(start, start + BLOCK)
            block = self._block(op, [x if len(x) == 1 else x[part] for x in operands], fmt, zero)
            block[np.isnan(block).nonzero()] = np.nan
            result[part] = block
        return result

    def _scaled(self, a: Floats, exponent: Any, fmt: Format, zero: Zero | None) -> Floats:
        """As the product of two doubles, so that it rounds once."""
        fraction, own = np.frexp(a)
        total = np.clip(own + exponent, fmt.quantum - 4, fmt.max_exponent + 4)
        factors = np.ldexp(fraction, total // 2), np.ldexp(1.0, total - total // 2)
        return self.instruction(Pending("mul", factors), fmt, zero)

    def _block(self, op: str, operands: Sequence[Floats], fmt: Format, zero: Zero | None) -> Any:
        """A new array, of float64 or float32."""
        if is_narrow(fmt):
            if op == "fma":
                op, operands = "add", (operands[0] * operands[1], operands[2])
            if op == "add" and fmt == FLOAT and zero is None and self.direction is Rounding.NEAREST_EVEN:
                return float_sum(*operands)
            # A quotient or root of narrow values is never so near a boundary that float64's rounding crosses it.
            return self.convert(self._sum(*operands) if op == "add" else _NATIVE[op](*operands), fmt, zero)
        if fmt != DOUBLE or self.environment.rounding is not Rounding.NEAREST_EVEN:
            return self._one_by_one(op, np.broadcast_arrays(*operands), fmt, zero)
        result: Floats = _NATIVE[op](*operands)
        if zero is None:
            return result
        if op == "add":
            return self.flush(result, fmt, zero)  # A tiny sum is exact.
        smallest = 2.0 ** fmt.min_exponent
        borderline = np.abs(result) == smallest
        if zero is not Zero.SAME_SIGN:
            # A zero that came from underflow takes the flushed sign; an exact one keeps its own.
            underflowed = (result == 0) & (operands[0] != 0) & np.isfinite(operands[-1 if op == "sqrt" else 1])
            borderline |= underflowed & (operands[-1 if op == "sqrt" else 1] != 0)
        result = self.flush(result, fmt, zero)
        if borderline.any():
            result[borderline] = self._one_by_one(op, [x[borderline] for x in np.broadcast_arrays(*operands)],
                                                  fmt, zero)
        return result

    def convert(self, a: Floats, fmt: Format, zero: Zero | None) -> Floats:
        rounding, tininess = self.environment.rounding, self.environment.tininess
        result = round_array(fmt, a, rounding)
        if zero is None:
            return result
        tested = a if tininess is Tininess.BEFORE_ROUNDING else result
        if tininess is Tininess.AFTER_ROUNDING:
            tested = to_precision(a, fmt.precision, DOUBLE.quantum, rounding)
        return np.where((np.abs(tested) < 2.0 ** fmt.min_exponent) & (a != 0), _zeros(a, zero), result)

    def negate(self, a: Floats) -> Floats:
        return -a

    def abs(self, a: Any) -> Any:
        return Pending("abs", (a,)) if isinstance(a, Pending) else np.abs(a)

    def copysign(self, a: Floats, b: Floats) -> Any:
        rounded_only(a, b)
        return np.copysign(a, b)

    def minimum(self, a: Floats, b: Floats, skip_nan: bool) -> Floats:
        rounded_only(a, b)
        first = (a < b) | ((a == b) & np.signbit(a)) | np.isnan(b if skip_nan else a)
        return np.where(first, a, b)

    def integral(self, a: Floats, direction: Rounding) -> Floats:
        rounded_only(a)
        return integral(a, direction)

    def flush(self, a: Floats, fmt: Format, zero: Zero) -> Floats:
        return np.where((np.abs(a) < 2.0 ** fmt.min_exponent) & (a != 0), _zeros(a, zero), a)

    def flip_zero(self, a: Any) -> Any:
        rounded_only(a)
        return np.where(a == 0, -a, a)

    def compare(self, outcomes: str, a: Floats, b: Floats) -> Words:
        rounded_only(a, b)
        holds = np.zeros(np.broadcast_shapes(a.shape, b.shape), dtype=np.uint64)
        for outcome in outcomes:
            holds |= a < b if outcome == "<" else a == b if outcome == "=" else a > b if outcome == ">" else (
                np.isnan(a) | np.isnan(b))
        return holds

    def is_nan(self, a: Any) -> Any:
        return np.isnan(_special(a)).astype(np.uint64)

    def is_infinite(self, a: Any) -> Any:
        return np.isinf(_special(a)).astype(np.uint64)

    def select(self, condition: Words, a: Any, b: Any) -> Any:
        rounded_only(a, b)
        return np.where(condition != 0, a, b)

    def integer(self, op: str, result: Integer, operand: Integer, *args: Words) -> Words:
        a, b = args[0], args[1] if len(args) > 1 else np.zeros(1, dtype=np.uint64)
        distance = np.minimum(b, np.uint64(63))
        value: Any
        if op in integers.WRAPPING:
            value = integers.WRAPPING[op](a, b)
        elif op == "udiv":
            value = np.where(b == 0, ~np.uint64(0), a // b)
        elif op == "urem":
            value = np.where(b == 0, a, a % b)
        elif op in ("shl", "lshr", "zext", "trunc"):
            value = np.where(b == distance, a << distance if op == "shl" else a >> distance, np.uint64(0))
        elif op in ("ashr", "sext"):
            value = _signed(a, operand) >> distance.astype(np.int64)
        elif op[0] == "s":
            value = integers.ORDERS[op[1:]](_signed(a, operand), _signed(b, operand))
        else:
            value = integers.ORDERS[op[-2:]](a, b)
        masked: Words = value.astype(np.uint64) & np.uint64((1 << result.width) - 1)
        return masked

    def to_integer(self, a: Floats, type_: Integer, signed: bool) -> Words:
        whole = np.where(self.unconvertible(a, type_, signed) != 0, 0.0, np.trunc(a))
        return whole.astype(np.int64 if signed else np.uint64).astype(np.uint64) & np.uint64((1 << type_.width) - 1)

    def unconvertible(self, a: Floats, type_: Integer, signed: bool) -> Words:
        rounded_only(a)
        limits, whole = integers.integer_range(type_.width, signed), np.trunc(a)
        outside: Words = (~((whole >= float(limits.start)) & (whole < float(limits.stop)))).astype(np.uint64)
        return outside

    def to_bits(self, a: Floats, fmt: Format) -> Words:
        return to_bits(fmt, a)

    def from_bits(self, a: Words, fmt: Format) -> Floats:
        return from_bits(fmt, a)

    def _sum(self, a: Floats, b: Floats) -> Floats:
        # Only rounding down makes an exact zero sum negative.
        return -odd_sum(-a, -b) if self.environment.rounding is Rounding.DOWN else odd_sum(a, b)

    def _from_integer(self, a: Words, type_: Integer, signed: bool, fmt: Format, zero: Zero | None) -> Floats:
        whole: Any = _signed(a, type_) if signed else a
        high, low = (whole >> 32).astype(np.float64) * 2.0 ** 32, (whole & 0xFFFFFFFF).astype(np.float64)
        return np.where(a == 0, 0.0, self.instruction(Pending("add", (high, low)), fmt, zero))

    def _one_by_one(self, op: str, operands: Sequence[Floats], fmt: Format, zero: Zero | None) -> Floats:
        k = ExactKernel(self.environment)
        exact: Any = (lambda a, b, c: k.add(k.mul(a, b), c)) if op == "fma" else getattr(k, op)
        rows = zip(*(to_bits(DOUBLE, x).tolist() for x in operands), strict=True)
        return from_bits(fmt, [encode(fmt, k.round(exact(*(decode(DOUBLE, x) for x in row)), fmt, zero))
                               for row in rows])


def _zeros(a: Floats, zero: Zero) -> Any:
    return np.copysign(0.0, a) if zero is Zero.SAME_SIGN else 0.0 * int(zero)


def _signed(a: Words, type_: Integer) -> Any:
    spare = 64 - type_.width
    return (a << np.uint64(spare)).view(np.int64) >> spare


def _special(a: Any) -> Floats:
    """Values that are NaN or infinite exactly where `a` is."""
    if not isinstance(a, Pending):
        values: Floats = a
        return values
    if a.op not in ("mul", "reciprocal"):
        raise NoInstruction("no instruction reads this unrounded value")
    rounded_only(*a.operands)
    x, y = (np.frexp(operand)[0] for operand in a.operands)
    scaled: Floats = x * y if a.op == "mul" else x / y
    return scaled
