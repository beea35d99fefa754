"""The one table of operations. Flushing, rounding and flags are applied around these by `semantics.interpreter`."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any

from semantics.environment import Rounding
from semantics.formats import Format, Integer
from semantics.integers import INTEGER_OPERATIONS
from semantics.kernel import Kernel, Zero
from semantics.terms import Term

PREDICATES = {
    "false": "", "oeq": "=", "ogt": ">", "oge": "=>", "olt": "<", "ole": "<=", "one": "<>", "ord": "<=>",
    "true": "<=>?", "ueq": "=?", "ugt": ">?", "uge": "=>?", "ult": "<?", "ule": "<=?", "une": "<>?", "uno": "?",
}


class Kind(Enum):
    ARITHMETIC = auto()  # Flushes its operands, then rounds and flushes its result.
    SIGN = auto()  # Changes only the sign bit; contraction looks through it.
    BITS = auto()  # Moves bits: never rounds or flushes.
    READER = auto()  # Flushes its operands and gives an integer.


@dataclass(frozen=True)
class Operation:
    """`meaning(kernel, term, *operands)` is the result before rounding."""

    kind: Kind
    arity: int
    meaning: Callable[..., Any]
    commutative: bool = False  # In its first two operands.
    always_flushes: bool = False
    sign_operand: int | None = None  # An operand whose zero's sign can reach a result that is not zero.
    undefined: Callable[..., Any] | None = None  # When the result is poison whatever the flags.


def _integer_type(term: Term) -> Integer:
    assert isinstance(term.type, Integer)
    return term.type


def _mad(k: Kernel[Any], term: Term, a: Any, b: Any, c: Any) -> Any:
    return k.add(k.round(k.mul(a, b), term.format, Zero.SAME_SIGN), c)


def _bitcast(k: Kernel[Any], term: Term, a: Any) -> Any:
    source = term.args[0].type
    bits = k.to_bits(a, source) if isinstance(source, Format) else a
    return k.from_bits(bits, term.type) if isinstance(term.type, Format) else bits


def _minimum(skip_nan: bool) -> Operation:
    return Operation(Kind.ARITHMETIC, 2, lambda k, t, a, b: k.minimum(a, b, skip_nan), commutative=True)


def _maximum(skip_nan: bool) -> Operation:
    return Operation(Kind.ARITHMETIC, 2, lambda k, t, a, b: k.neg(k.minimum(k.neg(a), k.neg(b), skip_nan)),
                     commutative=True)


def _integral(direction: Rounding) -> Operation:
    return Operation(Kind.ARITHMETIC, 1, lambda k, t, a: k.integral(a, direction))


def _from_integer(signed: bool) -> Operation:
    return Operation(Kind.ARITHMETIC, 1, lambda k, t, a: k.from_integer(a, t.args[0].type, signed))


def _to_integer(signed: bool) -> Operation:
    return Operation(Kind.READER, 1, lambda k, t, a: k.to_integer(a, t.type, signed),
                     undefined=lambda k, t, a: k.unconvertible(a, t.type, signed))


def _on_integers(k: Kernel[Any], term: Term, *args: Any) -> Any:
    op = term.detail if term.op == "icmp" else term.op
    return k.integer(op, _integer_type(term), _integer_type(term.args[0]), *args)


def _compare(k: Kernel[Any], term: Term, a: Any, b: Any) -> Any:
    return k.compare(PREDICATES[term.detail], a, b)


_CONVERSION = Operation(Kind.ARITHMETIC, 1, lambda k, t, a: a)
_FMA = Operation(Kind.ARITHMETIC, 3, lambda k, t, a, b, c: k.add(k.mul(a, b), c), commutative=True)

OPERATIONS: dict[str, Operation] = {
    "fadd": Operation(Kind.ARITHMETIC, 2, lambda k, t, a, b: k.add(a, b), commutative=True),
    "fsub": Operation(Kind.ARITHMETIC, 2, lambda k, t, a, b: k.add(a, k.neg(b))),
    "fmul": Operation(Kind.ARITHMETIC, 2, lambda k, t, a, b: k.mul(a, b), commutative=True),
    "fdiv": Operation(Kind.ARITHMETIC, 2, lambda k, t, a, b: k.div(a, b), sign_operand=1),
    "sqrt": Operation(Kind.ARITHMETIC, 1, lambda k, t, a: k.sqrt(a)),
    "fma": _FMA,
    "fmuladd": _FMA,  # Over the reals. `semantics.expansion` splits it before anything is rounded.
    "mad": Operation(Kind.ARITHMETIC, 3, _mad, commutative=True, always_flushes=True),
    "minnum": _minimum(skip_nan=True),
    "maxnum": _maximum(skip_nan=True),
    "minimum": _minimum(skip_nan=False),
    "maximum": _maximum(skip_nan=False),
    "floor": _integral(Rounding.DOWN),
    "ceil": _integral(Rounding.UP),
    "ftrunc": _integral(Rounding.TOWARD_ZERO),
    "round": _integral(Rounding.NEAREST_AWAY),
    "roundeven": _integral(Rounding.NEAREST_EVEN),
    "fpext": _CONVERSION,
    "fptrunc": _CONVERSION,
    "canonicalize": _CONVERSION,
    "sitofp": _from_integer(signed=True),
    "uitofp": _from_integer(signed=False),
    "fneg": Operation(Kind.SIGN, 1, lambda k, t, a: k.neg(a)),
    "fabs": Operation(Kind.SIGN, 1, lambda k, t, a: k.abs(a)),
    "copysign": Operation(Kind.BITS, 2, lambda k, t, a, b: k.copysign(a, b), sign_operand=1),
    "select": Operation(Kind.BITS, 3, lambda k, t, c, a, b: k.select(c, a, b)),
    "bitcast": Operation(Kind.BITS, 1, _bitcast),
    "fcmp": Operation(Kind.READER, 2, _compare),
    "compare": Operation(Kind.BITS, 2, _compare),  # An fcmp that never flushes, for preconditions.
    "is_power_of_two": Operation(Kind.BITS, 1, lambda k, t, a: k.is_power_of_two(a, t.args[0].format)),
    "fptosi": _to_integer(signed=True),
    "fptoui": _to_integer(signed=False),
    "icmp": Operation(Kind.BITS, 2, _on_integers),
    **{name: Operation(Kind.BITS, arity, _on_integers) for name, arity in INTEGER_OPERATIONS.items()},
}
