"""Patterns over the typed program, for the sequences with which compilers divide, take roots and scale a range.

A pattern is a graph: a node that is used twice must match one value twice. Signs may sit on either factor of a
product, and a select may test the opposite condition.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from fmacontract.ir.model import Constant, Instruction, Value
from semantics.exact import decode
from semantics.formats import Format

_PRODUCTS = ("fmul", "fma", "mad")


class Unwrapped(NamedTuple):
    """A value seen through fneg and fabs, or a condition through `not`. A float constant is its magnitude."""

    base: Value | float
    negated: bool = False
    absolute: bool = False

    def __neg__(self) -> "Unwrapped":
        return Unwrapped(self.base, not self.negated, self.absolute)


@dataclass(frozen=True, eq=False)
class Motif:
    """Without an `op`, it matches any value that passes `test`."""

    op: str = ""
    operands: tuple["Motif | float", ...] = ()
    test: Callable[[Value | float], bool] | None = None

    def __neg__(self) -> "Motif":
        return Motif("fneg", (self,))


Bindings = Mapping[Motif, Unwrapped]


def node(op: str) -> Callable[..., Motif]:
    return lambda *operands: Motif(op, operands)


fadd, fsub, fmul, fma, fdiv, sqrt, select = map(node, ("fadd", "fsub", "fmul", "fma", "fdiv", "sqrt", "select"))


def signed(value: Value) -> Unwrapped:
    negated = absolute = False
    while isinstance(value, Instruction) and (value.op in ("fneg", "fabs") or _is_not(value)):
        if value.op == "fabs":
            absolute = True
        elif not absolute:
            negated = not negated
        value = value.operands[0]
    if not isinstance(value, Constant) or value.splat is None:
        return Unwrapped(value, negated, absolute)
    fmt = value.type.scalar
    if not isinstance(fmt, Format):
        return Unwrapped(float(value.splat), negated)
    if fmt.is_nan(value.splat):
        return Unwrapped(value, negated, absolute)
    is_negative = bool(value.splat & fmt.sign_bit) and not absolute
    return Unwrapped(float(decode(fmt, value.splat & ~fmt.sign_bit)), negated != is_negative)


def _is_not(instruction: Instruction) -> bool:
    if instruction.op != "xor" or instruction.type.element.width != 1:
        return False
    mask = instruction.operands[1]
    return isinstance(mask, Constant) and mask.splat == 1


def matches(pattern: Motif, value: Value) -> Iterator[Bindings]:
    return _matches(pattern, Unwrapped(value), {})


def _matches(pattern: Motif | float, seen: Unwrapped, bound: Bindings) -> Iterator[Bindings]:
    """Recursion is as deep as the pattern, not as the program."""
    if not isinstance(pattern, Motif):
        if seen.base == abs(pattern) and (seen.negated == (pattern < 0) or pattern == 0):
            yield bound
    elif pattern.op == "fneg":
        yield from _matches(pattern.operands[0], -seen, bound)
    elif pattern in bound:
        if bound[pattern] == seen:
            yield bound
    elif pattern.test is not None and not pattern.test(seen.base):
        return
    elif not pattern.op:
        yield {**bound, pattern: seen}
    elif isinstance(seen.base, Instruction) and seen.base.op == pattern.op and not (seen.negated or seen.absolute):
        for operands in _arrangements(seen.base):
            yield from _all_match(pattern.operands, operands, {**bound, pattern: seen})


def _all_match(patterns: Sequence[Motif | float], values: Sequence[Unwrapped], bound: Bindings) -> Iterator[Bindings]:
    if not patterns:
        yield bound
        return
    for extended in _matches(patterns[0], values[0], bound):
        yield from _all_match(patterns[1:], values[1:], extended)


def _arrangements(instruction: Instruction) -> list[list[Unwrapped]]:
    operands = [signed(operand) for operand in instruction.operands]
    if instruction.op in _PRODUCTS:
        a, b, *rest = operands
        return [[a, b, *rest], [b, a, *rest], [-a, -b, *rest], [-b, -a, *rest]]
    if instruction.op == "fadd":
        return [operands, operands[::-1]]
    if instruction.op == "select":
        condition, if_true, if_false = operands
        return [operands, [-condition, if_false, if_true]]
    return [operands]
