"""Rewrites and sites written as short formulas: `%a*%b + %c`, `fma(%a, %b, -%c)`."""

from collections.abc import Sequence
from functools import cache

from fmacontract.combine.rewrite_keys import RewriteKey
from fmacontract.ir.model import Constant, Instruction, Value
from semantics.formats import Type
from semantics.literals import decimal
from semantics.terms import Row

_SUM, _PRODUCT, _ATOM = range(3)
_INFIX = {"fadd": (" + ", _SUM), "fsub": (" - ", _SUM), "fmul": ("*", _PRODUCT), "fdiv": ("/", _PRODUCT)}
_SHORT = {"fpext": "ext", "fptrunc": "trunc", "fabs": "abs"}

Piece = tuple[str, int]  # Text, and how tightly it binds.


def operand_formula(value: Value) -> str:
    if not isinstance(value, Constant):
        return value.spelling
    return "<constant>" if value.splat is None else _number(value.type.element, value.splat)


def rewrite_formulas(key: RewriteKey, values: Sequence[Value]) -> tuple[str, str]:
    """The rewritten value before and after."""
    before, after, inputs = _templates(key)
    names = [operand_formula(values[row]) for row in inputs]
    return before.format(*names), after.format(*names)


def site_formula(root: Instruction, inner: Sequence[Instruction]) -> str:
    """The root, with the operations in `inner` written out."""

    def piece(value: Value) -> Piece:
        if isinstance(value, Instruction) and (value is root or value in inner):
            return _operation(value.op, [piece(operand) for operand in value.operands])
        return operand_formula(value), _ATOM

    return piece(root)[0]


@cache
def _number(type_: Type, bits: int) -> str:
    return decimal(type_, bits)


@cache
def _templates(key: RewriteKey) -> tuple[str, str, tuple[int, ...]]:
    inputs = tuple(index for index, row in enumerate(key.rows) if row[0] == "input")
    pieces: list[Piece] = []
    for index, row in enumerate(key.rows):
        pieces.append((f"{{{inputs.index(index)}}}", _ATOM) if index in inputs else _row(row, pieces))
    return pieces[key.source[0]][0], pieces[key.target[0]][0], inputs


def _row(row: Row, pieces: Sequence[Piece]) -> Piece:
    op, type_, operands, _, detail, *_ = row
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
