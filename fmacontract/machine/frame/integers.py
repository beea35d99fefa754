"""Integer arithmetic on the contents of registers. Constants fold, and a sum keeps its constant outermost."""

from fmacontract.ir.bits import BitRun, Bits
from semantics.formats import BOOL, Integer
from semantics.integers import compute
from semantics.terms import Term, apply, comparison, constant

TRUE, FALSE = constant(BOOL, 1), constant(BOOL, 0)
_CASE_OPERATIONS = ("add", "shl", "zext", "select")
_MAX_CASE_TERMS = 16


def term_of(bits: Bits) -> Term:
    return bits.read(Integer(bits.width))


def base_and_offset(bits: Bits) -> tuple[Term | None, int]:
    """The value as a term plus an unsigned constant."""
    if bits.value is not None:
        return None, bits.value
    term = term_of(bits)
    if term.op == "add" and term.args[1].op == "constant":
        return term.args[0], term.args[1].detail
    return term, 0


def _sum(base: Term | None, offset: int, width: int) -> Bits:
    if base is None:
        return Bits.number(offset, width)
    offset &= (1 << width) - 1
    return Bits.of(apply("add", base, constant(base.type, offset)) if offset else base)


def offset_by(bits: Bits, offset: int) -> Bits:
    if not offset:
        return bits
    base, old = base_and_offset(bits)
    return _sum(base, old + offset, bits.width)


def add(left: Bits, right: Bits) -> Bits:
    (a, first), (b, second) = base_and_offset(left), base_and_offset(right)
    return _sum(apply("add", a, b) if a and b else a or b, first + second, left.width)


def subtract(left: Bits, right: Bits) -> Bits:
    (a, first), (b, second) = base_and_offset(left), base_and_offset(right)
    if b is None or a is b:
        return _sum(None if b else a, first - second, left.width)
    return Bits.of(apply("sub", term_of(left), term_of(right)))


def negate(bits: Bits) -> Bits:
    if bits.width > 1 and bits.value is None and bits.cut(1, bits.width - 1).value == 0:
        return Bits.mask(bits.read(BOOL), bits.width)
    return subtract(Bits.number(0, bits.width), bits)


def multiply(left: Bits, right: Bits) -> Bits:
    if left.value is not None:
        left, right = right, left
    if right.value is not None and right.value.bit_count() == 1:
        return left.shifted(right.value.bit_length() - 1)
    return _computed("mul", left, right)


def shift(op: str, bits: Bits, count: Bits) -> Bits:
    """`shl`, `lshr` or `ashr`. The count must be below the width: mask it first, as the machine does."""
    if count.value is None:
        return _computed(op, bits, count.resized(bits.width))
    if op != "ashr":
        return bits.shifted(count.value if op == "shl" else -count.value)
    kept = max(bits.width - count.value, 1)
    return sign_extended(bits.cut(bits.width - kept, kept), bits.width)


def sign_extended(bits: Bits, width: int) -> Bits:
    if width <= bits.width:
        return bits.cut(0, width)
    top = sign_of(bits).value
    if top is not None:
        return Bits.join([bits, Bits.number(-top, width - bits.width)])
    if bits.width == 1:
        return Bits.mask(bits.read(BOOL), width)
    return Bits([BitRun(apply("sext", term_of(bits), to=Integer(width)), 0, width)])


def sign_of(bits: Bits) -> Bits:
    return bits.cut(bits.width - 1, 1)


def _computed(op: str, left: Bits, right: Bits) -> Bits:
    if left.value is not None and right.value is not None:
        return Bits.number(compute(op, left.width, left.width, left.value, right.value), left.width)
    return Bits.of(apply(op, term_of(left), term_of(right)))


def compare(predicate: str, left: Bits, right: Bits) -> Term:
    """With icmp's predicates."""
    if left.value is not None and right.value is not None:
        return TRUE if compute(predicate, 1, left.width, left.value, right.value) else FALSE
    if left.runs == right.runs:
        return TRUE if compute(predicate, 1, 1, 0, 0) else FALSE
    if predicate in ("eq", "ne") and right.value == 0 and (bit := _only_bit(left)):
        return bit if predicate == "ne" else negation(bit)
    return comparison("icmp", predicate, term_of(left), term_of(right))


def _only_bit(bits: Bits) -> Term | None:
    """The condition that a value is not zero, where it is a mask, or one bit among zeros."""
    runs = [run for run in bits.runs if run.term is not None or run.start]
    if len(runs) != 1 or runs[0].term is None:
        return None
    run, term = runs[0], runs[0].term
    is_mask = term.op == "select" and {arm.detail if arm.op == "constant" else None for arm in term.args[1:]} == {
        0, (1 << term.type.width) - 1}
    return Bits([run.cut(0, 1)]).read(BOOL) if run.width == 1 or is_mask else None


def negation(condition: Term) -> Term:
    if condition.op == "constant":
        return FALSE if condition.detail else TRUE
    return apply("xor", condition, TRUE)


def both(first: Term, second: Term) -> Term:
    return (Bits.of(first) & Bits.of(second)).read(BOOL)


def either(first: Term, second: Term) -> Term:
    return (Bits.of(first) | Bits.of(second)).read(BOOL)


def two_cases(term: Term) -> tuple[Term, Term, Term] | None:
    """For an address that depends on one condition and on nothing else: that, and its value in each case."""
    order, conditions = [term], set()
    for inner in order:
        if len(order) > _MAX_CASE_TERMS:
            return None
        if inner.type == BOOL and inner.op != "constant":
            conditions.add(inner)
        elif inner.op in _CASE_OPERATIONS:
            order += inner.args
        elif inner.op != "constant" and not (inner.op == "ptrtoint" and inner.args[0].op == "symbol"):
            return None
    if len(conditions) != 1:
        return None
    condition = conditions.pop()
    cases = []
    for truth in (1, 0):
        values = {condition: Bits.number(truth, 1)}
        for inner in reversed(order):
            if inner not in values:
                is_leaf = inner.op not in _CASE_OPERATIONS
                values[inner] = Bits.of(inner) if is_leaf else _folded(inner, [values[arg] for arg in inner.args])
        cases.append(term_of(values[term]))
    return condition, cases[0], cases[1]


def _folded(term: Term, args: list[Bits]) -> Bits:
    if term.op == "select":
        return args[1] if args[0].value else args[2]
    if term.op == "zext":
        return args[0].resized(term.type.width)
    return add(*args) if term.op == "add" else shift("shl", *args)


def origin_of_bit(bit: Term) -> BitRun:
    """Undoes `Bits.read` for one bit."""
    start = 0
    if bit.op == "trunc":
        bit = bit.args[0]
        if bit.op == "lshr" and bit.args[1].op == "constant":
            bit, start = bit.args[0], bit.args[1].detail
    return Bits.of(bit).cut(start, 1).runs[0]
