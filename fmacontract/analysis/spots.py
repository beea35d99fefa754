"""Addresses as sums, so that two spellings of one address are equal."""

from collections import Counter
from collections.abc import Mapping
from typing import NamedTuple

from fmacontract.ir.instructions import Address, Rearrangement
from fmacontract.ir.model import Constant, GlobalAddress, Instruction, Parameter, Value
from semantics.integers import as_signed

MAX_STEPS = 24

Base = frozenset[tuple[Value | str, int]]  # Values and globals' names, each with its multiplier.


class Spot(NamedTuple):
    base: Base
    offset: int

    def plus(self, distance: int) -> "Spot":
        return Spot(self.base, self.offset + distance)


def spot_at(address: Value, same: Mapping[Value, Value]) -> Spot:
    """`same` has the earlier value that a load is known to repeat."""
    if isinstance(address, Parameter):
        return Spot(frozenset({(address, 1)}), 0)
    base: Counter[Value | str] = Counter()
    offset = 0
    pending = [(address, 1)]
    for value, scale in pending:
        value = same.get(value, value)
        if isinstance(value, GlobalAddress):
            base[value.symbol] += scale
            offset += value.offset * scale
        elif (number := _number(value)) is not None:
            offset += number * scale
        elif len(pending) < MAX_STEPS and isinstance(value, Instruction) and (parts := _parts(value)):
            pending += [(part, scale * multiplier) for part, multiplier in parts]
        else:
            base[value] += scale
    return Spot(frozenset(item for item in base.items() if item[1]), offset)


def _number(value: Value) -> int | None:
    if not isinstance(value, Constant) or value.splat is None:
        return None
    return as_signed(value.splat, value.type.element.width) if value.type.is_number else value.splat


def _parts(instruction: Instruction) -> list[tuple[Value, int]]:
    """The instruction as a sum of multiples of its operands; nothing, if it is no such sum."""
    operands = instruction.operands
    if isinstance(instruction, Address):
        return [(instruction.base, 1), *zip(instruction.indices, instruction.strides, strict=True)]
    if isinstance(instruction, Rearrangement) and len(operands) == 1 and not operands[0].type.is_aggregate:
        return [(operands[0], 1)]
    if not instruction.is_arithmetic or instruction.type.is_vector:
        return []
    factor = _number(operands[-1])
    match instruction.op:
        case "add":
            return [(operands[0], 1), (operands[1], 1)]
        case "or" if "disjoint" in instruction.flags:
            return [(operands[0], 1), (operands[1], 1)]
        case "sub":
            return [(operands[0], 1), (operands[1], -1)]
        case "mul" if factor is not None:
            return [(operands[0], factor)]
        case "shl" if factor is not None and 0 <= factor < 64:
            return [(operands[0], 1 << factor)]
        case "sext" | "zext":
            return [(operands[0], 1)]
    return []
