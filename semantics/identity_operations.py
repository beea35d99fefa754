"""Operations that give one of their operands, which LLVM may drop together with their flushes."""

from semantics.environment import Rounding
from semantics.expansion import is_unit, literal_bits
from semantics.operations import OPERATIONS
from semantics.terms import Term

_FREE_ZERO_PRODUCT = frozenset({"nnan", "ninf", "nsz"})


def passed_through(term: Term) -> list[tuple[int, bool]]:
    """For an identity operation: the operand that it passes on, and whether it negates it."""
    args = term.args
    if term.op == "fmul" or (term.op == "fma" and _is_neutral(term, args[2])):
        return [(1 - i, _is_negative(args[i])) for i in (0, 1) if is_unit(args[i])]
    if term.op == "fma" and _has_zero_factor(term):
        return [(2, False)]
    if OPERATIONS[term.op].selects and _are_one_value(*args):
        return [(0, False)]
    if term.op == "fdiv" and is_unit(args[1]):
        return [(0, _is_negative(args[1]))]
    if term.op in ("fadd", "fsub"):
        subtracts = term.op == "fsub"
        return [(1 - i, subtracts and i == 0) for i in (0, 1) if _is_neutral(term, args[i], subtracts and i == 1)]
    return []


def _are_one_value(a: Term, b: Term) -> bool:
    return a is b or (a.op == b.op == "input" and a.detail == b.detail)


def _is_negative(literal: Term) -> bool:
    return bool((literal_bits(literal) or 0) & literal.format.sign_bit)


def _is_zero(term: Term) -> bool:
    return literal_bits(term) in (0, term.format.sign_bit)


def _has_zero_factor(product: Term) -> bool:
    return product.flags >= _FREE_ZERO_PRODUCT and any(map(_is_zero, product.args[:2]))


def _is_neutral(total: Term, addend: Term, subtracted: bool = False) -> bool:
    if not _is_zero(addend):
        return addend.op == "fmul" and _has_zero_factor(addend)
    if total.rounding is Rounding.DOWN:  # There +0 is the zero that keeps both signs.
        return "nsz" in total.flags or _is_negative(addend) == subtracted
    never_negative = total.op != "fma" and total.args[0].op == "fabs" and addend is total.args[1]
    return "nsz" in total.flags or _is_negative(addend) != subtracted or never_negative
