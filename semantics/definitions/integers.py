"""The integer operations that are built from the primitive ones. Like those, they are total."""

from functools import reduce
from typing import Any

from semantics.formats import BOOL, Integer
from semantics.kernel import Kernel
from semantics.terms import Term


class Word:
    """A kernel's primitives on integers of one width. Python's integers stand for constants only through `number`."""

    def __init__(self, kernel: Kernel[Any], type_: Any) -> None:
        assert isinstance(type_, Integer)
        self.kernel, self.type, self.width = kernel, type_, type_.width

    def number(self, value: int) -> Any:
        return self.kernel.constant(self.type, value % (1 << self.width))

    def op(self, name: str, a: Any, b: Any) -> Any:
        return self.kernel.integer(name, self.type, self.type, a, b)

    def test(self, predicate: str, a: Any, b: Any) -> Any:
        return self.kernel.integer(predicate, BOOL, self.type, a, b)

    def is_negative(self, a: Any) -> Any:
        return self.test("slt", a, self.number(0))

    def negated_if(self, condition: Any, a: Any) -> Any:
        return self.kernel.select(condition, self.op("sub", self.number(0), a), a)

    def magnitude(self, a: Any) -> Any:
        return self.negated_if(self.is_negative(a), a)

    def field(self, a: Any, start: int, size: int) -> Any:
        return self.op("and", self.op("lshr", a, self.number(start)), self.number((1 << size) - 1))

    def limit(self, negative: Any) -> Any:
        """The least signed value if `negative`, else the greatest."""
        least = 1 << self.width - 1
        return self.kernel.select(negative, self.number(least), self.number(least - 1))


def primitive(k: Kernel[Any], term: Term, *args: Any) -> Any:
    op = term.detail if term.op == "icmp" else term.op
    result, operand = term.type, term.args[0].type
    assert isinstance(result, Integer) and isinstance(operand, Integer)
    return k.integer(op, result, operand, *args)


def signed_quotient(k: Kernel[Any], term: Term, a: Any, b: Any) -> Any:
    w = Word(k, term.type)
    return w.negated_if(w.is_negative(w.op("xor", a, b)), w.op("udiv", w.magnitude(a), w.magnitude(b)))


def signed_remainder(k: Kernel[Any], term: Term, a: Any, b: Any) -> Any:
    w = Word(k, term.type)
    return w.negated_if(w.is_negative(a), w.op("urem", w.magnitude(a), w.magnitude(b)))


def first_if(predicate: str, k: Kernel[Any], term: Term, a: Any, b: Any) -> Any:
    return k.select(Word(k, term.type).test(predicate, a, b), a, b)


def magnitude(k: Kernel[Any], term: Term, a: Any) -> Any:
    return Word(k, term.type).magnitude(a)


def three_way(less: str, k: Kernel[Any], term: Term, a: Any, b: Any) -> Any:
    w, result = Word(k, term.args[0].type), Word(k, term.type)
    ordered = k.select(w.test(less, a, b), result.number(-1), result.number(1))
    return k.select(w.test("eq", a, b), result.number(0), ordered)


def population(k: Kernel[Any], term: Term, a: Any) -> Any:
    w = Word(k, term.type)
    return reduce(lambda x, y: w.op("add", x, y), (w.field(a, place, 1) for place in range(w.width)))


def zeros(leading: bool, k: Kernel[Any], term: Term, a: Any) -> Any:
    w = Word(k, term.type)
    count = w.number(w.width)
    for distance in reversed(range(w.width)):
        bit = w.number(1 << (w.width - 1 - distance if leading else distance))
        count = k.select(w.test("ne", w.op("and", a, bit), w.number(0)), w.number(distance), count)
    return count


def reversed_fields(size: int, k: Kernel[Any], term: Term, a: Any) -> Any:
    w = Word(k, term.type)
    moved = (w.op("shl", w.field(a, start, size), w.number(w.width - size - start))
             for start in range(0, w.width, size))
    return reduce(lambda x, y: w.op("or", x, y), moved)


def funnel_shift(left: bool, k: Kernel[Any], term: Term, high: Any, low: Any, amount: Any) -> Any:
    w = Word(k, term.type)
    if w.width == 1:
        return high if left else low
    distance = w.op("urem", amount, w.number(w.width))
    rest = w.op("sub", w.number(w.width), distance)
    up, down = (distance, rest) if left else (rest, distance)
    return w.op("or", w.op("shl", high, up), w.op("lshr", low, down))


def overflows(op: str, signed: bool, k: Kernel[Any], term: Term, a: Any, b: Any) -> Any:
    return wraps(Word(k, term.args[0].type), op, signed, a, b)


def wraps(w: Word, op: str, signed: bool, a: Any, b: Any) -> Any:
    """For `add`, `sub` or `mul`."""
    result = w.op(op, a, b)
    if op == "mul":
        return _product_overflows(w, signed, a, b, result)
    if not signed:
        return w.test("ult", result, a) if op == "add" else w.test("ult", a, b)
    other = w.op("xor", result, b) if op == "add" else w.op("xor", a, b)
    return w.is_negative(w.op("and", w.op("xor", result, a), other))


def _product_overflows(w: Word, signed: bool, a: Any, b: Any, product: Any) -> Any:
    k = w.kernel
    if w.width <= 32 or k.holds_wide_integers:
        wide = Word(k, Integer(2 * w.width))
        a, b, product = (k.integer("sext" if signed else "zext", wide.type, w.type, x) for x in (a, b, product))
        return wide.test("ne", wide.op("mul", a, b), product)
    largest = w.number(-1)
    if signed:
        largest = w.limit(w.is_negative(w.op("xor", a, b)))
        a, b = w.magnitude(a), w.magnitude(b)
    return w.test("ugt", b, w.op("udiv", largest, a))


def saturating(op: str, signed: bool, k: Kernel[Any], term: Term, a: Any, b: Any) -> Any:
    w = Word(k, term.type)
    limit = w.limit(w.is_negative(a)) if signed else w.number(-1 if op == "add" else 0)
    return k.select(overflows(op, signed, k, term, a, b), limit, w.op(op, a, b))
