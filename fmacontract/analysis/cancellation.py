"""Why a site's two operands may cancel: the structure that sets a harmful site apart from any other a*b+c."""

import math
from collections.abc import Callable, Iterable
from enum import Enum

from fmacontract.analysis.flow import Flow
from semantics.exact import decode
from semantics.expansion import literal_bits
from semantics.multiply_adds import MULTIPLY_ADDS, SUMS, MultiplyAdd, Signed, factors_of, parts_of, stripped
from semantics.terms import Term

MAX_NEIGHBOURS = 32  # Terms looked at by any one walk.
TO_INTEGER = ("floor", "ceil", "ftrunc", "fptosi", "fptoui")
_KEEP_SIZE = (*TO_INTEGER, "round", "roundeven", "sitofp", "uitofp", "fpext", "fptrunc", "fneg", "select", "minnum",
              "maxnum", "minimum", "maximum")


class Shape(Enum):
    """Each value completes the sentence "The site ..."."""

    ERROR_TERM = "subtracts a rounded product from the same product"
    SHARED = "reads a product unrounded that other operations read rounded"
    TWINS = "rounds only one of two products that can cancel"
    MIRROR = "rounds only one of two products whose order should not matter"
    INVERSE = "multiplies back, unrounded, what a division or root has rounded"
    FRACTION = "subtracts from the unrounded product a value made from the rounded one"
    DIFFERENCE = "reads its product unrounded in a difference that can cancel"
    SUM = "reads its product unrounded in a sum that can cancel"


def shape_of(flow: Flow, site: Term, parts: MultiplyAdd) -> Shape | None:
    """None for a step of a polynomial or a running sum, where only the last bits are at stake."""
    addend = parts.addend.term
    if addend.op == "fmul":
        if site.op == "fmuladd" and _same_factors(site, addend) and parts.subtracts:
            return Shape.ERROR_TERM
        if parts.subtracts or _has_conjugate(flow, parts):
            return Shape.TWINS
        if _meets_its_mirror(flow, site):
            return Shape.MIRROR
    elif parts.subtracts:
        if _undoes_an_inverse(parts):
            return Shape.INVERSE
        if any(term.op == "fmul" and _same_factors(term, parts.product.term) for term in _sources(addend)):
            return Shape.FRACTION
    if _is_polynomial(flow, site, parts) or _is_running_sum(flow, site, addend):
        return None
    return Shape.DIFFERENCE if parts.subtracts else Shape.SUM


def has_error_term(flow: Flow, product: Term) -> bool:
    """Whether the code computes this product's rounding error, which assumes that the product is rounded."""
    return product.op == "fmul" and any(
        user.op in ("fma", "fmuladd") and stripped(user.args[2]).term is product and _same_factors(user, product)
        for user in _users_past_negation(flow, product))


def cancellations(flow: Flow, site: Term, parts: MultiplyAdd) -> list[Term]:
    """Where the product, having passed through the site, is subtracted from itself; then the ends of those sums."""
    if site not in flow.users and not _summands(parts.addend.term):
        return []
    copies = _copies(flow, parts.product.term)
    if len(copies) == 1 and (copies[0] is site or _use_count(flow, copies[0]) == 1):
        return []
    sums = _walk([site, *copies], lambda term: [user for user in flow.users.get(term, ())[:MAX_NEIGHBOURS]
                                                if any(arg is term for arg, _ in _summands(user))])
    # For each term, how the product enters it: (negated, through the site).
    entries: dict[Term, set[tuple[bool, bool]]] = {}
    spoilt: list[Term] = []
    for term in sorted(sums, key=lambda term: flow.position.get(term, -1)):
        sides = [{(sign != negated, through or (term is site and stripped(arg).term is parts.product.term))
                  for sign, through in entries.get(arg, ())} for arg, negated in _summands(term)]
        if term in copies:
            sides.append({(stripped(term.args[0]).negated != stripped(term.args[1]).negated, term is site)})
        entries[term] = set().union(*sides)
        meets = len(sides) == 2 and any(a != b and (first or second) for a, first in sides[0] for b, second in sides[1])
        if meets or any(arg in spoilt for arg in term.args):
            spoilt.append(term)
    ends = [term for term in spoilt if not any(user in spoilt for user in flow.users.get(term, ()))]
    return list(dict.fromkeys(ends[:2] + spoilt[:1]))


def is_square(term: Term) -> bool:
    return term.op in ("fmul", *MULTIPLY_ADDS) and len(set(factors_of(term))) == 1


def magnitude(term: Term) -> float | None:
    bits = literal_bits(term)
    return None if bits is None else abs(float(decode(term.format, bits)))


def same_value(a: Term, b: Term) -> bool:
    """Up to sign, for constants."""
    return a is b or (a.op == b.op == "constant" and a.type == b.type
                      and (a.detail ^ b.detail) & ~(1 << a.type.width - 1) == 0)


def _walk(starts: Iterable[Term], following: Callable[[Term], Iterable[Term]]) -> list[Term]:
    """The nearest terms, breadth first."""
    found = list(dict.fromkeys(starts))
    for term in found:
        if len(found) >= MAX_NEIGHBOURS:
            break
        found += [other for other in dict.fromkeys(following(term)) if other not in found]
    return found


def _summands(term: Term) -> list[Signed]:
    """The operands that a term only adds, subtracts or converts."""
    if term.op in ("fneg", "fpext", "fptrunc"):
        return [Signed(term.args[0], term.op == "fneg")]
    operands = [Signed(term.args[0], False), Signed(term.args[1], term.op == "fsub")] if term.op in SUMS else (
        [Signed(term.args[2], False)] if term.op in MULTIPLY_ADDS else [])
    # Adding a huge constant is the usual way of rounding to an integer; what comes out is a new value.
    rounds = any(arg.op == "constant" and (magnitude(arg) or 0) >= 2.0 ** (arg.format.precision - 1)
                 for arg, _ in operands)
    return [] if rounds else operands


def _sources(term: Term) -> list[Term]:
    """The values that `term` is, or is a rounding of."""
    return _walk([term], lambda t: (t.args[1:] if t.op == "select" else t.args) if t.op in _KEEP_SIZE else ())


def _use_count(flow: Flow, term: Term) -> int:
    users = flow.users.get(term, ())
    return _use_count(flow, users[0]) if len(users) == 1 and users[0].op == "fneg" and term.op != "fneg" else len(users)


def _same_factors(a: Term, b: Term) -> bool:
    (w, x), (y, z) = factors_of(a), factors_of(b)
    return (same_value(w, y) and same_value(x, z)) or (same_value(w, z) and same_value(x, y))


def _users_past_negation(flow: Flow, term: Term) -> list[Term]:
    users = flow.users.get(term, [])[:MAX_NEIGHBOURS]
    return users + [last for user in users if user.op == "fneg" for last in flow.users.get(user, ())[:MAX_NEIGHBOURS]]


def _products_of(flow: Flow, factor: Term) -> list[Term]:
    return [user for user in _users_past_negation(flow, factor)
            if user.op in ("fmul", *MULTIPLY_ADDS) and factor in factors_of(user)]


def _copies(flow: Flow, product: Term) -> list[Term]:
    """The product, and every other instruction that multiplies the same factors."""
    rarer = min(factors_of(product), key=lambda factor: (factor.op == "constant", len(flow.users.get(factor, ()))))
    return list(dict.fromkeys([product, *(other for other in _products_of(flow, rarer)
                                          if _same_factors(other, product))]))


def _has_conjugate(flow: Flow, parts: MultiplyAdd) -> bool:
    """Whether a*d + b*c has a*c - b*d beside it, as in a complex product."""
    (a, d), (b, c) = parts.factors, factors_of(parts.addend.term)
    if len({a, b, c, d}) < 4:
        return False
    for product in _products_of(flow, a):
        for crossed in ({a, c}, {b, d}), ({a, b}, {c, d}):
            if set(factors_of(product)) != crossed[0]:
                continue
            for sibling in _walk([product], lambda t: flow.users.get(t, ())[:4] if t.op in ("fmul", "fneg") else ()):
                other = parts_of(sibling)
                if other and other.subtracts and other.addend.term.op == "fmul" and crossed[1] in (
                        set(other.factors), set(factors_of(other.addend.term))):
                    return True
    return False


def _meets_its_mirror(flow: Flow, site: Term) -> bool:
    """Whether a sum of two products is compared with, or subtracted from, another."""
    for user in flow.users.get(site, ())[:MAX_NEIGHBOURS]:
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
            if factor.op in TO_INTEGER and parts.addend.term in quotients and any(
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
    return any(_horner_pair(site, outer) for product in _products_of(flow, site)
               for outer in (product, *flow.users.get(product, ())[:4]))


def _is_running_sum(flow: Flow, site: Term, addend: Term) -> bool:
    def summed(term: Term) -> list[Term]:
        return _walk([term], lambda t: [arg for arg, _ in _summands(t)])

    return bool(flow.carried) and any(site in summed(last) for term in summed(addend)
                                      for last in flow.carried.get(term, ()))
