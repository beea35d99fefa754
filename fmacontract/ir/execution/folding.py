"""Builds terms, folding constants and sharing those that involve no choice. No fold adds or removes poison."""

from collections.abc import Iterable, Sequence
from typing import Any

from semantics import poison
from semantics.environment import Environment
from semantics.evaluation import evaluate
from semantics.exact import ExactKernel
from semantics.flags import NO_FLAGS
from semantics.formats import BOOL, Format, Integer, Type
from semantics.integers import WRAPPING, compute
from semantics.operations import OPERATIONS
from semantics.terms import Term, constant

Lanes = tuple[Term, ...]  # A vector's lanes, or an aggregate's scalars in order. A pointer is an integer.

_INTEGERS = ExactKernel(Environment())
_ZERO_IS_NEUTRAL = ("add", "sub", "or", "xor", "shl", "lshr", "ashr")


def is_constant(term: Term) -> bool:
    return term.op == "constant"


def is_always_poison(term: Term) -> bool:
    return term.op == "poison_if" and is_constant(term.args[0])


def _quick(type_: Type) -> Type | int:
    """A key that hashes faster."""
    return type_.width if isinstance(type_, Integer) else type_


def _kept_bits(term: Term) -> tuple[Term, int]:
    """The term as a mask on another. Machine code cuts an address into halves, and joins them again."""
    every = (1 << term.type.width) - 1
    if term.op == "and" and is_constant(term.args[1]):
        return term.args[0], term.args[1].detail
    shift = term.args[1] if term.op == "shl" and is_constant(term.args[1]) else None
    inner, mask = term.args[0] if shift else term, every
    if inner.op == "zext" and inner.args[0].op == "trunc" and inner.args[0].args[0].type == term.type:
        inner, mask = inner.args[0].args[0], (1 << inner.args[0].type.width) - 1
    if shift is None:
        return inner, mask
    is_shifted_back = inner.op == "lshr" and inner.args[1] is shift and shift.detail < term.type.width
    return (inner.args[0], mask << shift.detail & every) if is_shifted_back else (term, every)


class Folder:
    """With an `environment`, floating-point operations on constants are computed too, as written."""

    def __init__(self, environment: Environment | None = None) -> None:
        self.environment = environment
        self.never_poison: set[Term] = set()
        self._shared: dict[tuple[Any, ...], Term] = {}
        self.true, self.false = self.constant(BOOL, 1), self.constant(BOOL, 0)

    def constant(self, type_: Type, value: int) -> Term:
        bits = value % (1 << type_.width)
        key = _quick(type_), bits
        term = self._shared.get(key)
        if term is None:
            term = self._shared[key] = constant(type_, bits)
            self.never_poison.add(term)
        return term

    def poison(self, type_: Type) -> Term:
        return self._share("poison_if", type_, (self.true, self.constant(type_, 0)), label="poison")

    def computed(self, term: Term) -> Term:
        """A floating-point operation. It is never shared: each makes its own choices."""
        if self.environment is None or not all(is_constant(arg) or is_always_poison(arg) for arg in term.args):
            return term
        (bits,) = evaluate([term], {}, self.environment)
        return self.poison(term.type) if bits is None else self.constant(term.type, bits)

    def integer(self, op: str, *args: Term, to: Type | None = None, detail: Any = None, label: str = "") -> Term:
        """Wraps, whatever its operands are."""
        type_ = to or args[0].type
        if all(map(is_constant, args)):
            if len(args) == 2 and (op in WRAPPING or op == "icmp"):
                return self.constant(type_, compute(detail or op, type_.width, args[0].type.width, args[0].detail,
                                                    args[1].detail))
            term = Term(op, type_, args, detail=detail)
            return self.constant(type_, OPERATIONS[op].meaning(_INTEGERS, term, *(arg.detail for arg in args)))
        if any(map(is_always_poison, args)):
            return self.poison(type_)
        if OPERATIONS[op].commutative and is_constant(args[0]):
            args = args[::-1]
        return self._simplified(op, type_, args) or self._share(op, type_, args, detail, label)

    def _simplified(self, op: str, type_: Type, args: Sequence[Term]) -> Term | None:
        first, last = args[0], args[-1]
        if op == "trunc" and first.op in ("zext", "sext") and first.args[0].type == type_:
            return first.args[0]
        if op in ("or", "add"):
            (whole, low), (other, high) = map(_kept_bits, args)
            if whole is other and not low & high:
                return self.offset("and", whole, low | high)
        if len(args) != 2 or not is_constant(last):
            return None
        neutral = 0 if op in _ZERO_IS_NEUTRAL else {"mul": 1, "and": (1 << type_.width) - 1}.get(op)
        if last.detail == neutral:
            return first
        return first.args[0] if op == first.op == "xor" and first.args[1] is last else None

    def test(self, predicate: str, left: Term, right: Term | int) -> Term:
        other = self.constant(left.type, right) if isinstance(right, int) else right
        return self.integer("icmp", left, other, to=BOOL, detail=predicate)

    def offset(self, op: str, left: Term, right: int) -> Term:
        """An integer operation whose second operand is a number."""
        return self.integer(op, left, self.constant(left.type, right))

    def resized(self, term: Term, width: int, signed: bool = False) -> Term:
        if term.type.width == width:
            return term
        widening = "sext" if signed else "zext"
        return self.integer("trunc" if width < term.type.width else widening, term, to=Integer(width))

    def recast(self, term: Term, type_: Type, label: str = "") -> Term:
        if term.type == type_:
            return term
        if is_constant(term):
            return self.constant(type_, term.detail)
        if is_always_poison(term):
            return self.poison(type_)
        if term.op == "bitcast" and term.args[0].type == type_:
            return self.barrier(term.args[0])
        return self._share("bitcast", type_, (term,), label=label)

    def barrier(self, term: Term) -> Term:
        """The same value, but not one that contraction can look through."""
        if not isinstance(term.type, Format) or not term.args or term.op in ("select", "bitcast"):
            return term
        return self._share("select", term.type, (self.true, term, term), label=term.label)

    def bits(self, term: Term) -> Term:
        return self.recast(term, Integer(term.type.width))

    def field(self, term: Term, start: int, width: int) -> Term:
        return self.resized(self.offset("lshr", self.bits(term), start), width)

    def joined(self, pieces: Sequence[Term]) -> Term:
        """One integer, from its least significant piece on."""
        width, start = sum(piece.type.width for piece in pieces), 0
        whole = self.constant(Integer(width), 0)
        for piece in pieces:
            whole = self.integer("or", whole, self.offset("shl", self.resized(self.bits(piece), width), start))
            start += piece.type.width
        return whole

    def select(self, condition: Term, a: Term, b: Term, label: str = "") -> Term:
        if is_constant(condition):
            return a if condition.detail else b
        if is_always_poison(condition):
            return self.poison(a.type)
        if condition.op == "xor" and condition.args[1] is self.true:
            condition, a, b = condition.args[0], b, a
        if a is self.true and b is self.false:
            return condition
        if a is self.false and b is self.true:
            return self.negation(condition)
        return self._share("select", a.type, (condition, a, b), label=label)

    def merged(self, condition: Term, a: Term, b: Term, label: str = "") -> Term:
        """A select on a condition that was branched on, and so is not poison wherever the result matters."""
        if condition.op == "xor" and condition.args[1] is self.true:
            condition, a, b = condition.args[0], b, a
        if a.op == "select" and a.args[0] is condition and not a.flags:
            a = a.args[1]
        if b.op == "select" and b.args[0] is condition and not b.flags:
            b = b.args[2]
        return a if a is b else self.select(condition, a, b, label)

    def negation(self, condition: Term) -> Term:
        return self.integer("xor", condition, self.true)

    def both(self, first: Term, second: Term) -> Term:
        """The second counts, and may be poison, only where the first holds."""
        return self.merged(first, second, self.false)

    def either(self, first: Term, second: Term) -> Term:
        return self.merged(first, self.true, second)

    def any_of(self, conditions: Iterable[Term]) -> Term:
        result = self.false
        for condition in dict.fromkeys(conditions):
            result = self.either(result, condition)
        return result

    def poison_if(self, condition: Term, value: Term, label: str = "") -> Term:
        if condition is self.false:
            return value
        if condition is self.true or is_always_poison(condition) or is_always_poison(value):
            return self.poison(value.type)
        return self._share("poison_if", value.type, (condition, value), label=label or value.label)

    def is_poison(self, value: Term) -> Term:
        if value in self.never_poison:
            return self.false
        return self.true if is_always_poison(value) else self._share("is_poison", BOOL, (value,))

    def freeze(self, value: Term, label: str = "") -> Term:
        if value in self.never_poison:
            return value
        frozen = poison.freeze(value, label)
        self.never_poison.add(frozen)
        return frozen

    def _share(self, op: str, type_: Type, args: Sequence[Term], detail: Any = None, label: str = "") -> Term:
        key = op, _quick(type_), detail, *args
        term = self._shared.get(key)
        if term is None:
            term = self._shared[key] = Term(op, type_, tuple(args), NO_FLAGS, detail, label)
            if op == "is_poison" or (op != "poison_if" and self.never_poison.issuperset(args)):
                self.never_poison.add(term)
        return term
