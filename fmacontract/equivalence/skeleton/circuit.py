"""Bit-vector formulas without poison. Equal formulas are one node, so what both sides share never reaches Z3."""

import random
from collections.abc import Hashable, Iterable, Sequence
from functools import reduce
from typing import Any

from proofs.smt.text import Script, sort_of
from semantics import integers
from semantics.formats import BOOL, Format, Integer, Type
from semantics.kernel import NoInstruction
from semantics.terms import Term, ordered

SAMPLES = 16

_COMMUTATIVE = ("add", "mul", "and", "or", "xor", "eq")
# Each predicate by `eq`, `ult` or `slt`: which, whether its operands are swapped, and whether it is negated.
_PREDICATES = {"ne": ("eq", False, True), "ugt": ("ult", True, False), "uge": ("ult", False, True),
               "ule": ("ult", True, True), "sgt": ("slt", True, False), "sge": ("slt", False, True),
               "sle": ("slt", True, True)}
_TACTIC = "(check-sat-using (then simplify propagate-values ackermannize_bv simplify bit-blast sat))\n"


class Circuit:
    """A node is a term of integer type. Its `op` is a primitive of the kernels, `constant`, `select` or `unknown`."""

    def __init__(self) -> None:
        self._nodes: dict[tuple[Any, ...], Term] = {}
        self._ranks: dict[Term, int] = {}
        self._samples: dict[Term, list[int]] = {}
        self._outcomes: dict[Hashable, int] = {}
        self._disjunctions: dict[Term, dict[Term, None]] = {}
        self._random = random.Random(0)
        self.true, self.false = self.constant(BOOL, 1), self.constant(BOOL, 0)

    def _node(self, op: str, width: int, args: tuple[Term, ...] = (), detail: Any = None) -> Term:
        key = op, width, detail, *args
        node = self._nodes.get(key)
        if node is None:
            node = self._nodes[key] = Term(op, Integer(width), args, detail=detail)
            self._ranks[node] = -1 if op == "constant" else len(self._ranks)
        return node

    def constant(self, type_: Type, bits: int) -> Term:
        return self._node("constant", type_.width, detail=bits)

    def unknown(self, function: Hashable, width: int, args: Iterable[Term] = ()) -> Term:
        """Any function of the arguments."""
        return self._node("unknown", width, tuple(args), function)

    def integer(self, op: str, result: Type, operand: Type, *args: Term) -> Term:
        if all(arg.op == "constant" for arg in args):
            return self.constant(result, integers.compute(op, result.width, operand.width, *(x.detail for x in args)))
        if op in _PREDICATES:
            op, swapped, negated = _PREDICATES[op]
            test = self.integer(op, result, operand, *(args[::-1] if swapped else args))
            return self.negation(test) if negated else test
        if op in _COMMUTATIVE and self._ranks[args[0]] < self._ranks[args[1]]:
            args = args[::-1]
        if op in ("ult", "slt") and args[0].op == "constant":
            largest = (1 << operand.width - (op == "slt")) - 1
            if args[0].detail == largest:
                return self.false
            following = self.constant(operand, (args[0].detail + 1) % (1 << operand.width))
            return self.negation(self.integer(op, result, operand, args[1], following))
        simpler = self._simplified(op, *args) if len(args) == 2 else None
        return simpler or self._node(op, result.width, args)

    def _simplified(self, op: str, a: Term, b: Term) -> Term | None:
        ones = (1 << a.type.width) - 1
        if a is b:
            return {"and": a, "or": a, "eq": self.true, "ult": self.false, "slt": self.false}.get(op)
        if b.op != "constant":
            return None
        if (op, b.detail) in (("and", 0), ("or", ones), ("mul", 0)):
            return b
        if (op, b.detail) in (("and", ones), ("or", 0), ("xor", 0), ("add", 0)):
            return a
        if op == "mul" and b.detail.bit_count() == 1:
            return self.binary("shl", a, b.detail.bit_length() - 1) if b.detail > 1 else a
        if op == a.op and op in ("xor", "and", "or", "add") and a.args[1].op == "constant":
            return self.binary(op, a.args[0], self.binary(op, a.args[1], b))
        if op == "eq" and ones == 1:
            return a if b.detail else self.negation(a)
        return None

    def binary(self, op: str, a: Term, b: Term | int) -> Term:
        other = self.constant(a.type, b) if isinstance(b, int) else b
        is_test = op in _PREDICATES or op in ("eq", "ult", "slt")
        return self.integer(op, BOOL if is_test else a.type, a.type, a, other)

    def select(self, condition: Term, a: Term, b: Term) -> Term:
        if condition.op == "constant" or a is b:
            return a if condition.detail else b
        if condition.op == "xor" and condition.args[1] is self.true:
            condition, a, b = condition.args[0], b, a
        if a.type.width == 1 and a.op == "constant":
            return self.any_of([condition, b]) if a.detail else self.all_of([self.negation(condition), b])
        if b.type.width == 1 and b.op == "constant":
            return self.any_of([self.negation(condition), a]) if b.detail else self.all_of([condition, a])
        return self._node("select", a.type.width, (condition, a, b))

    def negation(self, condition: Term) -> Term:
        return self.binary("xor", condition, self.true)

    def without_negation(self, condition: Term) -> Term:
        return condition.args[0] if condition.op == "xor" and condition.args[1] is self.true else condition

    def any_of(self, conditions: Iterable[Term]) -> Term:
        return reduce(lambda p, q: self._connected("or", p, q), conditions, self.false)

    def all_of(self, conditions: Iterable[Term]) -> Term:
        return reduce(lambda p, q: self._connected("and", p, q), conditions, self.true)

    def _connected(self, op: str, p: Term, q: Term) -> Term:
        neutral, absorbing = (self.false, self.true) if op == "or" else (self.true, self.false)
        if p is neutral or p is q or (q.op == op and p in q.args):
            return q
        if q is neutral or (p.op == op and q in p.args):
            return p
        if (p.op == "xor" and p.args == (q, self.true)) or (q.op == "xor" and q.args == (p, self.true)):
            return absorbing
        return self.binary(op, p, q)

    def beyond(self, condition: Term, excuses: Sequence[Term]) -> Term:
        """The alternatives of a disjunction that are not plainly among those of the excuses."""
        if condition is self.false or condition in excuses:
            return self.false
        known = [self._alternatives(excuse) for excuse in excuses]
        return self.any_of(cause for cause in self._alternatives(condition) if not any(cause in some for some in known))

    def _alternatives(self, condition: Term) -> dict[Term, None]:
        if condition not in self._disjunctions:
            seen, waiting = dict[Term, None](), [condition]
            while waiting:
                node = waiting.pop()
                if node not in seen:
                    seen[node] = None
                    waiting += node.args if node.op == "or" else ()
            self._disjunctions[condition] = {node: None for node in seen if node.op != "or"}
        return self._disjunctions[condition]

    def samples(self, root: Term) -> list[int]:
        """The node's values on a few fixed inputs, from which to guess what it equals."""
        known, stack = self._samples, [root]
        while stack:
            node = stack[-1]
            missing = [arg for arg in node.args if arg not in known]
            stack += missing
            if not missing and stack.pop() not in known:
                known[node] = [
                    self._sample(node, row, [known[arg][row] for arg in node.args]) for row in range(SAMPLES)
                ]
        return known[root]

    def _sample(self, node: Term, row: int, args: list[int]) -> int:
        width = node.type.width
        if node.op == "constant":
            return int(node.detail)
        if node.op == "select":
            return args[1] if args[0] else args[2]
        if node.op != "unknown":
            return integers.compute(node.op, width, node.args[0].type.width, *args)
        key = node.detail, row, *args
        if key not in self._outcomes:
            self._outcomes[key] = self._drawn(width, row)
        return self._outcomes[key]

    def _drawn(self, width: int, row: int) -> int:
        """Any bits, a small number, or the bits of a moderate float."""
        bits = self._random.getrandbits(width)
        if width < 16 or row % 4 == 0:
            return bits
        if row % 4 == 1:
            return bits % 8
        return bits & ~(0x7f << width - 8) | self._random.choice((0x3f, 0x40)) << width - 8

    def query(self, facts: Sequence[Term], is_rough: bool = False) -> str:
        """SMT-LIB text, satisfiable if all the facts can hold. If rough, products and quotients are unknowns."""
        script, names = Script(), dict[Term, str]()
        functions: dict[Hashable, str] = {}
        for node in ordered(facts):
            args, type_ = [names[arg] for arg in node.args], Integer(node.type.width)
            if node.op == "constant":
                names[node] = script.literal(type_, node.detail)
            elif node.op == "select":
                names[node] = script.define(sort_of(type_), f"(ite {' '.join(args)})")
            elif node.op == "unknown" or (is_rough and _is_costly(node)):
                domain = [sort_of(Integer(arg.type.width)) for arg in node.args]
                name = functions.setdefault((node.op, node.detail, type_, *domain), f"f{len(functions)}")
                script.declare(name, sort_of(type_), *domain)
                names[node] = script.define(sort_of(type_), f"({name} {' '.join(args)})") if args else name
            else:
                names[node] = script.integer(node.op, type_, Integer(node.args[0].type.width), *args)
        return script.text(*(names[fact] for fact in facts)).replace("(check-sat)\n", _TACTIC)


def _is_costly(node: Term) -> bool:
    return node.op in ("mul", "udiv", "urem") and node.args[1].op != "constant"


class BitMover:
    """As much of a kernel as the operations need that do not round. A value of `fmt` is its bits."""

    holds_wide_integers = True

    def __init__(self, circuit: Circuit, fmt: Format | None) -> None:
        self.circuit, self._format = circuit, fmt
        self.constant, self.integer, self.select = circuit.constant, circuit.integer, circuit.select

    @property
    def format(self) -> Format:
        assert self._format
        return self._format

    def to_bits(self, a: Term, fmt: Format) -> Term:
        return a

    def from_bits(self, a: Term, fmt: Format) -> Term:
        return a

    def neg(self, a: Term) -> Term:
        return self.circuit.binary("xor", a, self.format.sign_bit)

    def abs(self, a: Term) -> Term:
        if a.op == "xor" and a.args[1].op == "constant" and a.args[1].detail == self.format.sign_bit:
            a = a.args[0]
        return self.circuit.binary("and", a, self.format.sign_bit - 1)

    def copysign(self, a: Term, b: Term) -> Term:
        return self.circuit.binary("or", self.abs(a), self.circuit.binary("and", b, self.format.sign_bit))

    def is_negative(self, a: Term, fmt: Format) -> Term:
        return self.circuit.binary("slt", a, 0)

    def is_nan(self, a: Term) -> Term:
        return self.circuit.binary("ugt", self.abs(a), self.format.infinity_bits)

    def is_infinite(self, a: Term) -> Term:
        return self.circuit.binary("eq", self.abs(a), self.format.infinity_bits)

    def is_power_of_two(self, a: Term, fmt: Format) -> Term:
        raise NoInstruction("no program tests for a power of two")

    def compare(self, outcomes: str, a: Term, b: Term) -> Term:
        circuit = self.circuit
        if "?" in outcomes:
            return circuit.negation(self.compare("".join(other for other in "<=>" if other not in outcomes), a, b))
        left, right = self._ordinal(a), self._ordinal(b)
        predicate = {"<": "slt", "=": "eq", ">": "sgt", "<=": "sle", "=>": "sge", "<>": "ne"}.get(outcomes)
        holds = circuit.binary(predicate, left, right) if predicate else circuit.constant(BOOL, int(bool(outcomes)))
        return circuit.all_of([circuit.negation(circuit.any_of([self.is_nan(a), self.is_nan(b)])), holds])

    def _ordinal(self, a: Term) -> Term:
        """Signed integers in the order of the numbers; both zeros are 0."""
        size = self.abs(a)
        return self.select(self.is_negative(a, self.format), self.circuit.binary("sub", self.constant(a.type, 0), size),
                           size)
