"""SMT-LIB text: shared subexpressions, truth values, and the integer operations, where i1 is Bool."""

import re
from collections.abc import Sequence
from decimal import Decimal
from fractions import Fraction
from functools import lru_cache

from semantics.formats import Integer

TRUE, FALSE = "true", "false"

_NEGATED_NAME = re.compile(r"\(not \w+\)")
_BINARY = {"add": "bvadd", "sub": "bvsub", "mul": "bvmul", "and": "bvand", "or": "bvor", "xor": "bvxor",
           "shl": "bvshl", "lshr": "bvlshr", "ashr": "bvashr", "udiv": "bvudiv", "urem": "bvurem"}


def negation(p: str) -> str:
    return FALSE if p == TRUE else TRUE if p == FALSE else p[5:-1] if p.startswith("(not ") else f"(not {p})"


def _joined(op: str, parts: Sequence[str], neutral: str, decisive: str) -> str:
    if decisive in parts:
        return decisive
    kept = dict.fromkeys(parts)
    kept.pop(neutral, None)
    return f"({op} {' '.join(kept)})" if len(kept) > 1 else next(iter(kept), neutral)


def all_of(*parts: str) -> str:
    return _joined("and", parts, TRUE, FALSE)


def any_of(*parts: str) -> str:
    return _joined("or", parts, FALSE, TRUE)


def equal(a: str, b: str) -> str:
    return TRUE if a == b else f"(= {a} {b})"


def differ(p: str, q: str) -> str:
    if FALSE in (p, q):
        return q if p == FALSE else p
    if TRUE in (p, q):
        return negation(q if p == TRUE else p)
    return f"(xor {p} {q})"


def ite(condition: str, a: str, b: str) -> str:
    return a if condition == TRUE or a == b else b if condition == FALSE else f"(ite {condition} {a} {b})"


@lru_cache(256)
def real(value: Fraction) -> str:
    top, bottom = (f"{Decimal(part):f}.0" for part in (abs(value.numerator), value.denominator))
    size = top if value.denominator == 1 else f"(/ {top} {bottom})"
    return f"(- {size})" if value < 0 else size


def sort_of(type_: Integer) -> str:
    return "Bool" if type_.width == 1 else f"(_ BitVec {type_.width})"


def as_vector(a: str, type_: Integer) -> str:
    return ite(a, "#b1", "#b0") if type_.width == 1 else a


def as_integer(vector: str, type_: Integer) -> str:
    return f"(= {vector} #b1)" if type_.width == 1 else vector


def top_bit(a: str, type_: Integer) -> str:
    return a if type_.width == 1 else f"(= ((_ extract {type_.width - 1} {type_.width - 1}) {a}) #b1)"


class Script:
    def __init__(self) -> None:
        self.lines: list[str] = []
        self.inputs: dict[str, str] = {}  # Each input's symbol. Users' names never reach the text.
        self._names: dict[str, str] = {}
        self._stated: set[str] = set()
        self._sorts: dict[str, str] = {}

    def state(self, line: str) -> None:
        if line not in self._stated:
            self._stated.add(line)
            self.lines.append(line)

    def assume(self, fact: str) -> None:
        if fact != TRUE:
            self.state(f"(assert {fact})")

    def declare(self, name: str, sort: str, *domain: str) -> str:
        self.state(f"(declare-fun {name} ({' '.join(domain)}) {sort})")
        self._sorts[name] = sort
        return name

    def applied(self, name: str, sort: str, arguments: Sequence[tuple[str, str]]) -> str:
        """An uninterpreted function of expressions, each given after its sort."""
        self.declare(name, sort, *(own for own, _ in arguments))
        return self.define(sort, f"({name} {' '.join(text for _, text in arguments)})")

    def input_symbol(self, name: str) -> str:
        return self.inputs.setdefault(name, f"x{len(self.inputs)}")

    def unknown(self, sort: str, key: str) -> str:
        """An unconstrained value, the same for the same key."""
        return self.declare(self._names.setdefault(f"?{key}", f"u{len(self._names)}"), sort)

    def define(self, sort: str, expression: str) -> str:
        if not expression.startswith("("):
            return expression
        if expression not in self._names:
            if _NEGATED_NAME.fullmatch(expression):
                return expression
            name = self._names[expression] = f"t{len(self._names)}"
            self._sorts[name] = sort
            self.lines.append(f"(define-fun {name} () {sort} {expression})")
        return self._names[expression]

    def truth(self, expression: str) -> str:
        return self.define("Bool", expression)

    def literal(self, type_: Integer, bits: int) -> str:
        if type_.width == 1:
            return TRUE if bits else FALSE
        return self.define(sort_of(type_), f"(_ bv{bits} {type_.width})")

    def type_of(self, integer: str) -> Integer:
        width = re.search(r"BitVec (\d+)", self._sorts.get(integer, "Bool"))
        return Integer(int(width[1]) if width else 1)

    def select(self, condition: str, a: str, b: str) -> str:
        """Between two integers. Every one but a truth value has a name."""
        return self.define(self._sorts.get(a, "Bool"), ite(condition, a, b))

    def integer(self, op: str, result: Integer, operand: Integer, *args: str) -> str:
        if operand.width == 1 and op in ("and", "or", "xor"):
            return self.truth(all_of(*args) if op == "and" else any_of(*args) if op == "or" else differ(*args))
        operands = " ".join(as_vector(arg, operand) for arg in args)
        if op in _BINARY:
            function = _BINARY[op]
        elif op == "trunc":
            function = f"(_ extract {result.width - 1} 0)"
        elif op in ("zext", "sext"):
            function = f"(_ {'zero' if op == 'zext' else 'sign'}_extend {result.width - operand.width})"
        else:
            return self.truth(f"({ {'eq': '=', 'ne': 'distinct'}.get(op, 'bv' + op)} {operands})")
        return self.define(sort_of(result), as_integer(f"({function} {operands})", result))

    def text(self, *facts: str) -> str:
        return "\n".join([*self.lines, *(f"(assert {fact})" for fact in facts), "(check-sat)\n"])
