"""Instructions that compute on numbers. The operation table says how each is spelled and which types it takes."""

import re
from collections.abc import Sequence
from functools import cache
from typing import Any

from fmacontract.frontends.llvm.constants import parse_constant
from fmacontract.frontends.llvm.headers import Typed
from fmacontract.frontends.llvm.syntax import WORD_END, Malformed
from fmacontract.ir.model import OPAQUE, POISON
from fmacontract.ir.types import ValueType, value_type, with_element
from fmacontract.report.text import counted
from semantics.flags import FAST, FLAG_NAMES, Flags
from semantics.formats import Integer
from semantics.operations import OPERATIONS, Detail

# The intrinsic of each operation that is written as a call.
INTRINSICS = {op: row.intrinsics[0] for op, row in OPERATIONS.items() if row.intrinsics and not row.instruction}
FLAGS = rf"(?>\s*(?:{'|'.join(FLAG_NAMES)}|fast){WORD_END})*+"
OTHER_FLAGS = frozenset({"inbounds", "nusw"}).union(*(row.integer_flags for row in OPERATIONS.values()))

_EVERY_FLAG = re.compile(rf"(?>\s*(?:{'|'.join([*FLAG_NAMES, *sorted(OTHER_FLAGS)])}|fast){WORD_END})*+")


@cache
def parse_flags(text: str) -> Flags:
    words = frozenset(text.split())
    return FAST | words - {"fast"} if "fast" in words else words


def leading_flags(body: str) -> tuple[Flags, str]:
    """The flags that follow an opcode, and the rest."""
    match = _EVERY_FLAG.match(body)
    assert match is not None
    return parse_flags(match[0]), body[match.end():].lstrip()


def expect_count(name: str, given: Sequence[Any], count: int) -> None:
    if len(given) != count:
        raise Malformed(f"'{name}' takes {counted(count, 'operand')}, not {len(given)}")


def expect(holds: bool, name: str, types: Sequence[ValueType]) -> None:
    if not holds:
        raise Malformed(f"'{name}' cannot take {' and '.join(dict.fromkeys(type_.text for type_ in types))}")


def fits(op: str, operands: Sequence[ValueType], result: ValueType) -> bool:
    """Whether the operation takes these numbers, lane by lane. A scalar integer may stand for every lane."""
    for operand in operands:
        if with_element(operand, result.element) is not result and (operand.is_vector or operand.is_float):
            return False
    has_lanes = not result.is_vector or any(operand.is_vector for operand in operands)
    return has_lanes and OPERATIONS[op].signature.admits([operand.element for operand in operands], result.element)


def is_lanewise_bitcast(source: ValueType, result: ValueType) -> bool:
    """Whether terms can say it: one lane must be a whole number of the other's, with no bit that a value lacks."""
    if source.lanes * source.element.stored_width != result.lanes * result.element.stored_width:
        raise Malformed(f"'bitcast' cannot convert {source} to {result}")
    if any(type_.element.width != type_.element.stored_width for type_ in (source, result)):
        return False
    narrow, wide = sorted((source.element.width, result.element.width))
    return source.lanes == result.lanes or not (source.scalable or wide % narrow)


def without_immediate(op: str, arguments: list[Typed]) -> tuple[list[Typed], int | None]:
    """An intrinsic's operands, and the last argument where that is the operation's `detail`."""
    row = OPERATIONS[op]
    if row.detail not in (Detail.CLASS_MASK, Detail.POISON_SWITCH):
        return arguments, None
    expect_count(row.intrinsics[0], arguments, row.arity + 1)
    immediate = constant_integer(arguments[-1])
    if immediate is None:
        raise Malformed(f"the last argument of '{row.intrinsics[0]}' must be a constant")
    return arguments[:-1], immediate


def constant_integer(operand: Typed) -> int | None:
    if not isinstance(operand.type.scalar, Integer) or operand.text.startswith("%"):
        return None
    return parse_constant(operand.type, operand.text).splat


def shuffle_mask(operands: list[Typed]) -> tuple[ValueType, tuple[int | str, ...]]:
    """The result's type, and the lane that each of its lanes takes."""
    first, second, mask_type = types = [operand.type for operand in operands]
    expect(first is second and first.is_vector and mask_type.is_vector and mask_type.element == Integer(32),
           "shufflevector", types)
    lanes = parse_constant(mask_type, operands[2].text).bits
    if any(lane == OPAQUE or (isinstance(lane, int) and lane >= 2 * first.lanes) for lane in lanes):
        raise Malformed(f"a mask of 'shufflevector' must hold lane numbers below {2 * first.lanes}")
    return value_type(first.element, len(lanes)), tuple(lane if isinstance(lane, int) else POISON for lane in lanes)
