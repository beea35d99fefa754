"""One instruction's text to its operation, types and operands, or the finding that it is opaque."""

import re
from functools import cache
from typing import Any, NamedTuple

from fmacontract.frontends.llvm.constants import parse_constant
from fmacontract.frontends.llvm.syntax import NAME, STRING, WORD_END, Malformed, excerpt, group_end, split_commas
from fmacontract.frontends.llvm.types import TYPE, parse_type
from fmacontract.ir.model import OPAQUE, POISON
from fmacontract.ir.names import plain_name
from fmacontract.ir.types import OTHER, ValueType, value_type, with_element
from semantics.flags import FAST, FLAG_NAMES, Flags
from semantics.formats import BOOL, Format, Integer
from semantics.operations import OPERATIONS, PREDICATES

# The intrinsic of each operation that is written as a call.
INTRINSICS = {"mad": "llvm.amdgcn.fmad.ftz", "ftrunc": "llvm.trunc"} | {op: f"llvm.{op}" for op in (
    "fma", "fmuladd", "sqrt", "fabs", "copysign", "minnum", "maxnum", "minimum", "maximum", "floor", "ceil", "round",
    "roundeven", "canonicalize")}
ROUNDING_BY_MODE = ("llvm.rint", "llvm.nearbyint")  # `roundeven`, in the default rounding mode.
FLAGS = rf"(?>\s*(?:{'|'.join(FLAG_NAMES)}|fast){WORD_END})*+"

_OPERATION_OF = {name: op for op, name in INTRINSICS.items()} | dict.fromkeys(ROUNDING_BY_MODE, "roundeven")
_INTRINSIC = re.compile(r"(llvm\.[a-z.]+?)(?:\.(?:(?:nx)?v\d+)?b?f\d+)?")
_FLAGS = re.compile(FLAGS)
_ATTRIBUTES = r"(?>(?:noundef|immarg|inreg|returned|nofpclass\s*\([^)]*\))\s*)*+"
_TYPED = re.compile(rf"({TYPE})\s*{_ATTRIBUTES}(.*)", re.DOTALL)
_CAST = re.compile(rf"(.*\S)\s*\bto\s*({TYPE})", re.DOTALL)
_PREDICATE = re.compile(r"([a-z]+)\b\s*(.*)", re.DOTALL)
_CALLEE = re.compile(rf"(@{NAME})\s*\(|%{NAME}\(|\basm\s|{STRING}", re.ASCII)
_RETURNS = re.compile(rf"(?<![\w.%])({TYPE})\s*(?:\([^()]*\)\s*)?$")
_RETURNS_VOID = re.compile(r'[^@%"{]*?\bvoid\b(?!\s*\([^@]*?\)\s*\*[^@]*@)')
_LEADING_TYPE = re.compile(rf"\s*(?:(?:atomic|volatile)\s*)*({TYPE})(?!\s*\()")
_INTEGER_PREDICATES = {"eq", "ne", "ugt", "uge", "ult", "ule", "sgt", "sge", "slt", "sle"}
# What each conversion takes and gives, and whether it widens (1) or narrows (-1).
_CONVERSIONS = {"fpext": (Format, Format, 1), "fptrunc": (Format, Format, -1), "sitofp": (Integer, Format, 0),
                "uitofp": (Integer, Format, 0), "fptosi": (Format, Integer, 0), "fptoui": (Format, Integer, 0),
                "zext": (Integer, Integer, 1), "sext": (Integer, Integer, 1), "trunc": (Integer, Integer, -1)}
_OTHER_TYPE = re.compile(r"[<\[{%]|(?:x86_fp80|fp128|ppc_fp128|i\d+|nuw|nsw|exact|disjoint)\b")

Operand = tuple[ValueType, str]


class Parsed(NamedTuple):
    op: str
    type: ValueType
    operands: list[Operand]
    detail: Any = None


@cache
def parse_flags(text: str) -> Flags:
    words = frozenset(text.split())
    return FAST if "fast" in words else words


def leading_flags(body: str) -> tuple[Flags, str]:
    """The fast-math flags that follow an opcode, and the rest."""
    match = _FLAGS.match(body)
    assert match is not None
    return parse_flags(match[0]), body[match.end():]


def parse_modelled(opcode: str, body: str) -> Parsed | None:
    """`body` follows the opcode and its flags, and has no comments. None: the instruction is opaque."""
    if opcode == "call":
        return _call(body)
    reader = _READERS.get(opcode)
    if reader is None:
        return None
    parts = [part for part in split_commas(body) if not part.startswith("!")]
    if not parts:
        raise Malformed(f"'{opcode}' has no operands")
    return reader(opcode, parts)


def describe_call(body: str) -> tuple[str | None, ValueType | None]:
    """An opaque call's callee, where it is named, and its type, which is None for void."""
    callee = _CALLEE.search(body)
    name = plain_name(callee[1]) if callee and callee[1] else None
    if _RETURNS_VOID.match(body):
        return name, None
    returns = callee and _RETURNS.search(body, 0, callee.start())
    return name, parse_type(returns[1]) if returns else OTHER


def leading_type(body: str) -> ValueType:
    """The result type of a load, a phi or a freeze."""
    match = _LEADING_TYPE.match(body)
    return parse_type(match[1]) if match else OTHER


def _typed(part: str) -> Operand | None:
    match = _TYPED.fullmatch(part)
    return (parse_type(match[1]), match[2]) if match else None


def _all_typed(opcode: str, parts: list[str], count: int) -> list[Operand] | None:
    operands = [operand for operand in map(_typed, parts) if operand]
    if len(operands) < len(parts):
        return None
    _expect_count(opcode, parts, count)
    return operands


def _expect_count(opcode: str, parts: list[str], count: int) -> None:
    if len(parts) != count:
        raise Malformed(f"'{opcode}' takes {count} operand{'s' * (count > 1)}, not {len(parts)}")


def _expect(holds: bool, opcode: str, operands: list[Operand]) -> None:
    if not holds:
        raise Malformed(f"'{opcode}' cannot take {' and '.join(dict.fromkeys(type_.text for type_, _ in operands))}")


def _of_one_type(opcode: str, parts: list[str]) -> list[Operand] | None:
    """Operands written as `float %a, %b`."""
    first = _typed(parts[0])
    if first is None:
        if opcode != "icmp" and not _OTHER_TYPE.match(parts[0]):
            raise Malformed(f"expected a flag or a type after '{opcode}', found {excerpt(parts[0])}")
        return None
    _expect_count(opcode, parts, OPERATIONS[opcode].arity)
    _expect(first[0].is_float == opcode.startswith("f"), opcode, [first])
    return [first, *((first[0], part) for part in parts[1:])]


def _arithmetic(opcode: str, parts: list[str]) -> Parsed | None:
    operands = _of_one_type(opcode, parts)
    return Parsed(opcode, operands[0][0], operands) if operands else None


def _shift(opcode: str, parts: list[str]) -> Parsed | None:
    """A shift that may reach the width may be poison, which terms cannot say."""
    parsed = _arithmetic(opcode, parts)
    if parsed is None or parts[1].startswith("%"):
        return None
    amounts = parse_constant(*parsed.operands[1]).bits
    return parsed if all(isinstance(bits, int) and bits < parsed.type.element.width for bits in amounts) else None


def _comparison(opcode: str, parts: list[str]) -> Parsed | None:
    match = _PREDICATE.fullmatch(parts[0])
    if match and match[1] == "samesign":
        return None
    if not match or match[1] not in (PREDICATES if opcode == "fcmp" else _INTEGER_PREDICATES):
        raise Malformed(f"expected a predicate after '{opcode}', found {excerpt(parts[0])}")
    operands = _of_one_type(opcode, [match[2], *parts[1:]])
    return Parsed(opcode, with_element(operands[0][0], BOOL), operands, match[1]) if operands else None


def _cast(opcode: str, parts: list[str]) -> Parsed | None:
    match = _CAST.fullmatch(parts[0])
    operand = match and _typed(match[1])
    if not match or not operand:
        return None
    _expect_count(opcode, parts, 1)
    source, result = operand[0], parse_type(match[2])
    growth = result.element.width - source.element.width
    if opcode == "bitcast":
        valid = source.lanes * source.element.width == result.lanes * result.element.width
    else:
        takes, gives, direction = _CONVERSIONS[opcode]
        valid = (isinstance(source.element, takes) and isinstance(result.element, gives)
                 and with_element(source, result.element) is result and (not direction or growth * direction > 0))
    if not valid:
        raise Malformed(f"'{opcode}' cannot convert {source} to {result}")
    widths = sorted((source.element.width, result.element.width))
    if source.lanes != result.lanes and (source.scalable or widths[1] % widths[0]):
        return None
    return Parsed(opcode, result, [operand])


def _select(opcode: str, parts: list[str]) -> Parsed | None:
    operands = _all_typed(opcode, parts, 3)
    if operands is None:
        return None
    condition, first, second = (type_ for type_, _ in operands)
    _expect(first is second and condition in (value_type(BOOL), with_element(first, BOOL)), opcode, operands)
    return Parsed(opcode, first, operands)


def _lane_access(opcode: str, parts: list[str]) -> Parsed | None:
    operands = _all_typed(opcode, parts, 2 if opcode == "extractelement" else 3)
    if operands is None or operands[0][0].scalable or operands[-1][1].startswith("%"):
        return None
    vector, index_type = operands[0][0], operands[-1][0]
    element = value_type(vector.element)
    _expect(vector.is_vector and not index_type.is_vector and not index_type.is_float
            and all(type_ is element for type_, _ in operands[1:-1]), opcode, operands)
    index = parse_constant(*operands[-1]).splat
    if index is None or index >= vector.lanes:
        return None
    return Parsed(opcode, element if opcode == "extractelement" else vector, operands[:-1], index)


def _shuffle(opcode: str, parts: list[str]) -> Parsed | None:
    operands = _all_typed(opcode, parts, 3)
    if operands is None or operands[0][0].scalable:
        return None
    first, second, mask_type = (type_ for type_, _ in operands)
    _expect(first is second and first.is_vector and mask_type.is_vector and mask_type.element == Integer(32),
            opcode, operands)
    lanes = parse_constant(*operands[2]).bits
    if any(lane == OPAQUE or (isinstance(lane, int) and lane >= 2 * first.lanes) for lane in lanes):
        raise Malformed(f"a mask of 'shufflevector' must hold lane numbers below {2 * first.lanes}")
    mask = tuple(lane if isinstance(lane, int) else POISON for lane in lanes)
    return Parsed(opcode, value_type(first.element, len(mask)), operands[:2], mask)


def _return(opcode: str, parts: list[str]) -> Parsed | None:
    operands = _all_typed(opcode, parts, 1)
    return Parsed(opcode, OTHER, operands) if operands and not operands[0][1].startswith("(") else None


def _call(body: str) -> Parsed | None:
    callee = _CALLEE.search(body)
    intrinsic = callee and callee[1] and _INTRINSIC.fullmatch(plain_name(callee[1]))
    if not callee or not intrinsic or intrinsic[1] not in _OPERATION_OF:
        return None
    op, end = _OPERATION_OF[intrinsic[1]], group_end(body, callee.end() - 1)
    returns = _RETURNS.search(body, 0, callee.start())
    if not returns or "[" in body[end:]:  # An operand bundle may change what the call means.
        return None
    type_ = parse_type(returns[1])
    operands = _all_typed(intrinsic[1], split_commas(body[callee.end():end - 1]), OPERATIONS[op].arity)
    if operands is None:
        return None
    _expect(type_.is_float and all(given is type_ for given, _ in operands), intrinsic[1], [(type_, ""), *operands])
    return Parsed(op, type_, operands)


_READERS = {
    **dict.fromkeys(("fadd", "fsub", "fmul", "fdiv", "fneg", "add", "sub", "mul", "and", "or", "xor"), _arithmetic),
    **dict.fromkeys(("shl", "lshr", "ashr"), _shift), **dict.fromkeys((*_CONVERSIONS, "bitcast"), _cast),
    "fcmp": _comparison, "icmp": _comparison, "select": _select, "extractelement": _lane_access,
    "insertelement": _lane_access, "shufflevector": _shuffle, "ret": _return,
}
