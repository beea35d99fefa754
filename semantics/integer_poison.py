"""Where LLVM makes an integer operation poison or undefined, as i1 terms. The operations themselves are total."""

from collections.abc import Callable, Iterator
from functools import reduce

from semantics.formats import BOOL
from semantics.operations import OPERATIONS, Detail
from semantics.terms import Term, apply, comparison, constant

INTEGER_FLAGS = ("nuw", "nsw", "exact", "disjoint", "nneg", "samesign")  # In the order in which LLVM prints them.


def poison_condition(term: Term) -> Term | None:
    """Where a flag, a wide shift or an intrinsic's switch makes the result poison, given operands that are not."""
    conditions = list(_conditions(term))
    return reduce(lambda p, q: apply("or", p, q), conditions) if conditions else None


def undefined_condition(term: Term) -> Term | None:
    """Where a division is undefined behaviour."""
    divides = OPERATIONS[term.op].divides if term.args else ""
    if not divides:
        return None
    a, b = term.args
    if divides == "unsigned":
        return _is("eq", b, 0)
    # A select, since a poison dividend is harmless unless the divisor is -1.
    return apply("select", _is("eq", b, -1), _is("eq", a, _sign_bit(a)), _is("eq", b, 0))


def with_poison(term: Term) -> Term:
    """The term without its integer flags, and poison where they or its operands' values make it so."""
    condition = poison_condition(term)
    if condition is None:
        return term
    plain = term.rebuilt(term.args, term.flags.difference(INTEGER_FLAGS))
    return apply("poison_if", condition, plain, label=term.label)


def _conditions(term: Term) -> Iterator[Term]:
    if not term.args:
        return
    operation, first = OPERATIONS[term.op], term.args[0]
    if operation.shifts:
        amount = term.args[1]
        if amount.op != "constant" or amount.detail >= first.type.width:
            yield _is("ugt", amount, first.type.width - 1)
    if operation.detail is Detail.POISON_SWITCH and term.detail:
        yield _is("eq", first, _sign_bit(first) if term.op == "abs" else 0)
    for flag in operation.integer_flags:
        if flag in term.flags:
            yield _VIOLATIONS[flag](term)


def _is(predicate: str, term: Term, value: int) -> Term:
    return comparison("icmp", predicate, term, constant(term.type, value % (1 << term.type.width)))


def _sign_bit(term: Term) -> int:
    return 1 << term.type.width - 1


def _wraps(term: Term, signed: bool) -> Term:
    first, result = term.args[0], apply(term.op, *term.args, to=term.type)
    if term.op == "trunc":
        return comparison("icmp", "ne", apply("sext" if signed else "zext", result, to=first.type), first)
    if term.op == "shl":
        return comparison("icmp", "ne", apply("ashr" if signed else "lshr", result, term.args[1]), first)
    return apply(f"{'s' if signed else 'u'}{term.op}_overflows", *term.args, to=BOOL)


def _loses_bits(term: Term) -> Term:
    if OPERATIONS[term.op].divides:
        return _is("ne", apply(term.op.replace("div", "rem"), *term.args), 0)
    return comparison("icmp", "ne", apply("shl", apply(term.op, *term.args), term.args[1]), term.args[0])


_VIOLATIONS: dict[str, Callable[[Term], Term]] = {
    "nuw": lambda term: _wraps(term, signed=False),
    "nsw": lambda term: _wraps(term, signed=True),
    "exact": _loses_bits,
    "disjoint": lambda term: _is("ne", apply("and", *term.args), 0),
    "nneg": lambda term: _is("slt", term.args[0], 0),
    "samesign": lambda term: _is("slt", apply("xor", *term.args), 0),
}
