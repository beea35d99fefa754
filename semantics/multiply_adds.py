"""A multiply-add as its parts, and as an fma."""

from collections import Counter
from collections.abc import Mapping, Sequence
from functools import partial
from typing import NamedTuple

from semantics.operations import operations_where
from semantics.terms import Term, apply, ordered, transform

SUMS = ("fadd", "fsub")
MULTIPLY_ADDS = operations_where(lambda row: row.is_multiply_add)
SEEN_THROUGH = ("fneg", "fpext")
MAX_FACTORS = 12  # Looked at for a product's sign.


class Signed(NamedTuple):
    term: Term
    negated: bool


_signed = partial(tuple.__new__, Signed)  # Several times faster than its own constructor.


class MultiplyAdd(NamedTuple):
    """`product` is a fmul, or the multiply-add itself. Its first two operands are the factors."""

    product: Signed
    addend: Signed

    @property
    def factors(self) -> tuple[Term, Term]:
        return factors_of(self.product.term)

    @property
    def subtracts(self) -> bool:
        return looks_negative(self.product, as_product=True) != looks_negative(self.addend)


def stripped(term: Term, negated: bool = False) -> Signed:
    """The value under any negations and widenings."""
    while term.op in SEEN_THROUGH:
        term, negated = term.args[0], negated != (term.op == "fneg")
    return _signed((term, negated))


def factors_of(product: Term) -> tuple[Term, Term]:
    """Under any negations and widenings."""
    left, right = product.args[:2]
    while left.op in SEEN_THROUGH:
        left = left.args[0]
    while right.op in SEEN_THROUGH:
        right = right.args[0]
    return left, right


def looks_negative(value: Signed, as_product: bool = False) -> bool:
    """The sign that the value has where every variable is positive."""
    term, negative = value
    factors = list(term.args[:2]) if as_product else [term]
    for factor in factors:
        part, negated = stripped(factor)
        negative ^= negated
        if part.op == "constant":
            negative ^= part.detail >= part.format.sign_bit
        elif part.op in ("fmul", "fdiv") and len(factors) < MAX_FACTORS:
            factors += part.args
        elif part.op == "select" and len(factors) < MAX_FACTORS:
            factors.append(part.args[1])
    return negative


def parts_of(term: Term, operand: int | None = None) -> MultiplyAdd | None:
    """Read a term as a product plus an addend; `operand` says which side of a sum must be the product."""
    if term.op in MULTIPLY_ADDS:
        return MultiplyAdd(Signed(term, False), stripped(term.args[2]))
    if term.op in SUMS:
        sides = stripped(term.args[0]), stripped(term.args[1], term.op == "fsub")
        for side in (0, 1) if operand is None else (operand,):
            if sides[side].term.op == "fmul":
                return MultiplyAdd(sides[side], sides[1 - side])
    return None


def fused(term: Term, operand: int) -> Term:
    """The site as an fma; itself, if that operand is no product."""
    if term.op == "fmuladd":
        return apply("fma", *term.args, label=term.label)
    parts = parts_of(term, operand)
    if parts is None:
        return term
    a, b = parts.product.term.args
    return apply("fma", _as_operand(Signed(a, parts.product.negated), term), _as_operand(Signed(b, False), term),
                 _as_operand(parts.addend, term), label=term.label)


def with_fused(roots: Sequence[Term], fusing: Mapping[Term, int]) -> tuple[Term, ...]:
    """The graph with each site of `fusing` fused on the given side."""

    def change(term: Term, args: tuple[Term, ...]) -> Term:
        rebuilt = term if args == term.args else term.rebuilt(args)
        return fused(rebuilt, fusing[term]) if term in fusing else rebuilt

    return transform(roots, change)


def every_site(roots: Sequence[Term]) -> dict[Term, int]:
    """Each fmuladd and each sum with a product, whatever its flags, and the side whose product has fewer uses."""
    order = ordered(roots)
    uses = Counter(arg for term in order for arg in term.args)
    sites = {}
    for term in order:
        products = {side: uses[parts.product.term] for side in (0, 1)
                    if term.op in (*SUMS, "fmuladd") and (parts := parts_of(term, side))}
        if products:
            sites[term] = min(products, key=products.__getitem__)
    return sites


def _as_operand(value: Signed, user: Term) -> Term:
    term = value.term if value.term.type == user.type else apply("fpext", value.term, to=user.type)
    return apply("fneg", term) if value.negated else term
