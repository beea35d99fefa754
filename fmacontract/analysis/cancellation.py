"""Why a site's two operands may cancel: the structure that sets a harmful site apart from any other a*b+c."""

import math
from collections.abc import Mapping
from enum import Enum

from fmacontract.analysis.flow import Flow
from fmacontract.analysis.forwarding import may_write
from fmacontract.analysis.neighbours import (
    is_from_integer,
    is_whole,
    magnitude,
    operation_of,
    products_of,
    same_factors,
    same_value,
    summands,
    users_of,
    walk,
)
from fmacontract.analysis.reductions import extreme_in, is_variance
from fmacontract.ir.instructions import Load, Phi, Unreachable
from fmacontract.ir.model import Instruction
from semantics.multiply_adds import MultiplyAdd, factors_of, parts_of, stripped
from semantics.terms import Term


class Cancellation(Enum):
    """Each value completes the sentence "The site ..."."""

    ERROR_TERM = "subtracts a rounded product from the same product"
    SHARED = "reads a product unrounded that other operations read rounded"
    SPLIT = "reads unrounded the product whose rounding splits a number in two"
    HALVES = "multiplies halves that another fusion has left unsplit"
    TWINS = "rounds only one of two products that can cancel"
    COMPLEX = "rounds only one of the two products in a half of a complex product"
    MIRROR = "rounds only one of two products whose order should not matter"
    VARIANCE = "rounds only one of a mean square and a squared mean, which cancel on constant data"
    EXTREME = "subtracts a maximum of rounded values from an unrounded product"
    INVERSE = "multiplies back, unrounded, what a division or root has rounded"
    FRACTION = "subtracts from the unrounded product a value made from the rounded one"
    INTERPOLATION = "interpolates between whole numbers with an unrounded product"
    DIFFERENCE = "reads its product unrounded in a difference that can cancel"
    SUM = "reads its product unrounded in a sum that can cancel"

    @property
    def is_structural(self) -> bool:
        """Whether natural inputs make the operands cancel. Any other site cancels only by chance."""
        return self not in (Cancellation.EXTREME, Cancellation.INTERPOLATION, Cancellation.DIFFERENCE, Cancellation.SUM)


def cancellation_of(flow: Flow, site: Term, parts: MultiplyAdd) -> Cancellation | None:
    """None where only the last bits are at stake: in a polynomial, in a running sum, or with no consumer about."""
    addend = parts.addend.term
    subtracts = parts.subtracts
    if subtracts and (found := _of_difference(flow, site, parts)):
        return found
    if is_complex_half(flow, parts):
        return Cancellation.COMPLEX
    if addend.op == "fmul" and _meets_its_mirror(flow, site):
        return Cancellation.MIRROR
    if flow.only_sums_products:
        return None
    if _is_polynomial(flow, site, parts) or _is_running_sum(flow, site, addend):
        return None
    if is_from_integer(addend) and any(map(is_whole, parts.factors)):
        return Cancellation.INTERPOLATION
    return Cancellation.DIFFERENCE if subtracts else Cancellation.SUM


def _of_difference(flow: Flow, site: Term, parts: MultiplyAdd) -> Cancellation | None:
    addend = parts.addend.term
    if addend.op == "fmul" and site.op == "fmuladd" and same_factors(site, addend):
        return Cancellation.ERROR_TERM
    if is_variance(flow, parts):
        return Cancellation.VARIANCE
    if addend.op == "fmul":
        return Cancellation.COMPLEX if is_complex_half(flow, parts) else Cancellation.TWINS
    if flow.only_sums_products:
        return None
    if _undoes_an_inverse(parts):
        return Cancellation.INVERSE
    sources = _sources(addend)
    if any(term.op == "fmul" and same_factors(term, parts.product.term) for term in sources) and any(
            operation_of(term).to_whole for term in sources):
        return Cancellation.FRACTION
    return Cancellation.EXTREME if extreme_in(flow, addend) else None


def _sources(term: Term) -> list[Term]:
    """The values that `term` is, or is a rounding of."""

    def rounded(term: Term) -> tuple[Term, ...]:
        operation = operation_of(term)
        if term.op == "select":
            return term.args[1:]
        keeps_size = operation.to_whole or operation.changes_format or operation.selects or is_from_integer(term)
        return term.args if keeps_size or term.op in ("fneg", "sext", "trunc") else ()

    return walk([term], rounded)


def is_complex_half(flow: Flow, parts: MultiplyAdd) -> bool:
    """Whether a*d + b*c has a*c - b*d beside it, or the other way round."""
    if parts.addend.term.op != "fmul":
        return False
    (a, d), (b, c) = parts.factors, factors_of(parts.addend.term)
    if len({a, b, c, d}) < 4:
        return False
    for product in products_of(flow, a):
        if product is parts.product.term:
            continue
        for own, crossed in ({a, c}, {b, d}), ({a, b}, {c, d}):
            if set(factors_of(product)) == own and _is_summed_with(flow, product, crossed, not parts.subtracts):
                return True
    return False


def rotates(flow: Flow, sites: Mapping[Term, int]) -> bool:
    """Whether the function has complex products in the midst of other work.

    Those are mostly rotations, where a residue in one half is a rounding error beside the other half. Of a function
    that only multiplies the numbers it is given, a caller may expect that z times its conjugate is real.
    """
    readings = [parts for site, side in sites.items() if (parts := parts_of(site, side))]
    halves = [parts for parts in readings if is_complex_half(flow, parts)]
    calls_others = any(_is_other_work(flow, instruction) for instruction in flow.function.instructions())
    computes_factors = any(factor.args for parts in halves for factor in parts.factors)
    keeps_one_fixed = any(len({_varies(flow, factor) for factor in parts.factors}) > 1 for parts in halves)
    return bool(halves) and (calls_others or computes_factors or keeps_one_fixed or len(halves) < len(readings))


def _is_other_work(flow: Flow, instruction: Instruction) -> bool:
    """A call, but not one that ends the program, or that finishes a product of C's complex types."""
    if not may_write(instruction) or isinstance(instruction.block.instructions[-1], Unreachable):
        return False
    return not flow.has_terms(instruction) and instruction.callee not in ("__mulsc3", "__muldc3")


def _varies(flow: Flow, factor: Term) -> bool:
    """Whether it is loaded from an address that a loop moves."""
    load = flow.value_of(factor)
    spot = flow.memory.spots.get(load) if isinstance(load, Load) else None
    return spot is not None and any(isinstance(part, Phi) for part, _ in spot.base)


def _is_summed_with(flow: Flow, product: Term, factors: set[Term], subtracts: bool) -> bool:
    for sibling in walk([product], lambda term: users_of(flow, term)[:4] if term.op in ("fmul", "fneg") else ()):
        other = parts_of(sibling)
        is_pair = other is not None and other.subtracts == subtracts and other.addend.term.op == "fmul"
        if other and is_pair and factors in (set(other.factors), set(factors_of(other.addend.term))):
            return True
    return False


def _meets_its_mirror(flow: Flow, site: Term) -> bool:
    """Whether a sum of two products is compared with, or subtracted from, another."""
    for user in users_of(flow, site):
        if user.op in ("fcmp", "fsub"):
            other = parts_of(user.args[user.args[0] is site])
            if other and other.addend.term.op == "fmul":
                return True
    return False


def _undoes_an_inverse(parts: MultiplyAdd) -> bool:
    """(a/b) * b, floor(a/b) * b, floor(a * 0.1) * 10, sqrt(x) * sqrt(x), or 1 - x * (1/y), where x may be y."""
    a, b = parts.factors
    if a is b and a.op == "sqrt":
        return True
    for factor, other in (a, b), (b, a):
        if factor.op == "fdiv" and magnitude(factor.args[0]) == magnitude(parts.addend.term) == 1:
            return True
        for source in _sources(factor):
            quotients = factors_of(source) if source.op == "fmul" else (source,)
            if any(q.op == "fdiv" and same_value(stripped(q.args[1]).term, other) for q in quotients):
                return True
            if operation_of(factor).to_whole and parts.addend.term in quotients and any(
                    math.isclose((magnitude(q) or 0) * (magnitude(other) or 0), 1, rel_tol=0.01) for q in quotients):
                return True
    return False


def _horner_pair(inner: Term, outer: Term) -> bool:
    first, second = parts_of(inner), parts_of(outer)
    if not first or not second or inner not in second.factors:
        return False
    constant_terms = first.addend.term.op == "constant" and any(
        term.op == "constant" for term in (second.addend.term, *first.factors))
    return constant_terms or any(factor in second.factors for factor in first.factors)


def _is_polynomial(flow: Flow, site: Term, parts: MultiplyAdd) -> bool:
    for factor in parts.factors:
        inner = parts_of(factor)
        if inner and (_horner_pair(factor, site) or any(_horner_pair(deeper, factor) for deeper in inner.factors)):
            return True
    return any(_horner_pair(site, outer) for product in products_of(flow, site)
               for outer in (product, *users_of(flow, product)[:4]))


def _is_running_sum(flow: Flow, site: Term, addend: Term) -> bool:
    def summed(total: Term) -> list[Term]:
        return walk([total], lambda term: term.args[1:] if term.op == "select" else [arg for arg, _ in summands(term)])

    return bool(flow.carried) and any(site in summed(last) for term in summed(addend)
                                      for last in flow.carried.get(term, ()))
