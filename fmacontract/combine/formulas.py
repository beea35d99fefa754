"""Rewrites and sites written as short formulas: `%a*%b + %c`, `fma(%a, %b, -%c)`."""

from collections.abc import Sequence
from functools import cache

from fmacontract.combine.rewrite_keys import Row, Shape
from fmacontract.ir.model import Constant, Instruction, Value
from fmacontract.ir.types import ValueType
from semantics.literals import decimal

_SUM, _PRODUCT, _ATOM = range(3)
_INFIX = {"fadd": (" + ", _SUM), "fsub": (" - ", _SUM), "fmul": ("*", _PRODUCT), "fdiv": ("/", _PRODUCT)}
_SHORT = {"fpext": "ext", "fptrunc": "trunc", "fabs": "abs"}

Piece = tuple[str, int]  # Text, and how tightly it binds.


def spelled(value: Value) -> str:
    if not isinstance(value, Constant):
        return value.spelling
    return "<constant>" if value.splat is None else _number(value.type, value.splat)


def rewrite_formulas(shape: Shape, values: Sequence[Value]) -> tuple[str, str]:
    """The rewritten value before and after."""
    before, after, inputs = _templates(shape)
    names = [spelled(values[row]) for row in inputs]
    return before.format(*names), after.format(*names)


def site_formula(root: Instruction, inner: Sequence[Instruction]) -> str:
    """The root, with the operations in `inner` written out."""

    def piece(value: Value) -> Piece:
        if isinstance(value, Instruction) and (value is root or value in inner):
            return _operation(value.op, [piece(operand) for operand in value.operands])
        return spelled(value), _ATOM

    return piece(root)[0]


@cache
def _number(type_: ValueType, bits: int) -> str:
    return decimal(type_.element, bits)


@cache
def _templates(shape: Shape) -> tuple[str, str, tuple[int, ...]]:
    inputs = tuple(index for index, row in enumerate(shape.rows) if row[0] == "input")
    pieces: list[Piece] = []
    for index, row in enumerate(shape.rows):
        pieces.append((f"{{{inputs.index(index)}}}", _ATOM) if index in inputs else _row(row, pieces))
    return pieces[shape.source[0]][0], pieces[shape.target[0]][0], inputs


def _row(row: Row, pieces: Sequence[Piece]) -> Piece:
    op, type_, operands, _, detail = row
    if op == "constant":
        return _number(type_, detail), _ATOM
    return _operation(f"{op} {detail}" if detail else op, [pieces[operand] for operand in operands])


def _operation(op: str, operands: Sequence[Piece]) -> Piece:
    if op == "fneg":
        return f"-{_within(operands[0], _ATOM)}", _ATOM
    if op in _INFIX:
        sign, strength = _INFIX[op]
        return _within(operands[0], strength) + sign + _within(operands[1], strength + 1), strength
    return f"{_SHORT.get(op, op)}({', '.join(text for text, _ in operands)})", _ATOM


def _within(piece: Piece, strength: int) -> str:
    return piece[0] if piece[1] >= strength else f"({piece[0]})"
