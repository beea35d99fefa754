"""Code that tracks its own rounding errors, and so needs a product to be rounded the same for each of its users."""

from fmacontract.analysis.flow import Flow
from fmacontract.analysis.neighbours import (
    products_of,
    same_factors,
    summands,
    users_of,
    users_past_negation,
    walk,
)
from semantics.multiply_adds import MULTIPLY_ADDS, MultiplyAdd, factors_of, parts_of, stripped
from semantics.terms import Term


def has_error_term(flow: Flow, copies: list[Term]) -> bool:
    """Whether the code computes a product's rounding error, which assumes that the product is rounded."""
    return any(user.op in MULTIPLY_ADDS and stripped(user.args[2]).term is copy and same_factors(user, copy)
               for copy in copies if copy.op == "fmul" for user in users_past_negation(flow, copy))


def is_shared(flow: Flow, site: Term, copies: list[Term]) -> bool:
    """Whether anything but the site has its product."""
    return len(copies) > 1 or (copies[0] is not site and _use_count(flow, copies[0]) != 1)


def self_subtractions(flow: Flow, site: Term, parts: MultiplyAdd, copies: list[Term]) -> list[Term]:
    """Where the product, having passed through the site, is subtracted from itself; then the ends of those sums."""
    if site not in flow.users and not summands(parts.addend.term):
        return []
    sums = walk([site, *copies], lambda term: [user for user in users_of(flow, term)
                                               if any(arg is term for arg, _ in summands(user))])
    # For each term, how the product enters it: (negated, through the site).
    entries: dict[Term, set[tuple[bool, bool]]] = {}
    spoilt: list[Term] = []
    for term in sorted(sums, key=lambda term: flow.position.get(term, -1)):
        sides = [{(sign != negated, through or (term is site and stripped(arg).term is parts.product.term))
                  for sign, through in entries.get(arg, ())} for arg, negated in summands(term)]
        if term in copies:
            sides.append({(_has_negated_factor(term), term is site)})
        entries[term] = set().union(*sides)
        meets = len(sides) == 2 and any(a != b and (first or second) for a, first in sides[0] for b, second in sides[1])
        if meets or any(arg in spoilt for arg in term.args):
            spoilt.append(term)
    ends = [term for term in spoilt if not any(user in spoilt for user in flow.users.get(term, ()))]
    return list(dict.fromkeys(ends[:2] + spoilt[:1]))


def splitter_of(flow: Flow, parts: MultiplyAdd) -> Term | None:
    """The factor k, if the code computes k*a - (k*a - a), which is the upper half of a where k is 2^n + 1."""
    readings = [reading for copy in copies_of(flow, parts.product.term)
                for user in (users_past_negation(flow, copy) if copy.op == "fmul" else [copy])
                if (reading := _with_product(user, copy))]
    for first, first_parts in readings:
        number = first_parts.addend.term
        if number in first_parts.factors and any(other.addend.term is first for _, other in readings):
            return first_parts.factors[first_parts.factors[0] is number]
    return None


def subtracts_its_halves(flow: Flow, parts: MultiplyAdd) -> bool:
    """Whether a*b meets the product of the upper halves of a and b, as where Dekker's method finds its error."""
    halves = factors_of(parts.addend.term) if parts.addend.term.op == "fmul" else ()
    may_be_halves = bool(halves) and all(half.args for half in halves)
    return may_be_halves and {whole_of(flow, half) for half in halves} == set(parts.factors)


def whole_of(flow: Flow, half: Term) -> Term | None:
    """The number whose upper half this is."""
    for parts in filter(None, (parts_of(half, side) for side in (0, 1))):
        if splitter := splitter_of(flow, parts):
            return parts.factors[parts.factors[0] is splitter]
    return None


def _with_product(user: Term, product: Term) -> tuple[Term, MultiplyAdd] | None:
    readings = (parts_of(user, side) for side in (0, 1))
    return next(((user, parts) for parts in readings if parts and parts.product.term is product), None)


def _has_negated_factor(product: Term) -> bool:
    factors = [stripped(arg) for arg in product.args[:2]]
    signs = [negated != (term.op == "constant" and term.detail >= term.format.sign_bit) for term, negated in factors]
    return signs[0] != signs[1]


def _use_count(flow: Flow, term: Term) -> int:
    users = flow.users.get(term, ())
    if len(users) == 1 and users[0].op == "fneg":
        return len(flow.users.get(users[0], ()))
    return len(users)


def copies_of(flow: Flow, product: Term) -> list[Term]:
    """The product, and every other instruction that multiplies the same factors."""
    a, b = factors_of(product)
    of_a, of_b = products_of(flow, a), products_of(flow, b)
    if a.op == "constant" or b.op == "constant":  # Each use of a constant is a term of its own.
        others = [other for other in (of_b if a.op == "constant" else of_a) if same_factors(other, product)]
    else:
        others = [other for other in min(of_a, of_b, key=len) if factors_of(other) in ((a, b), (b, a))]
    return [product, *(other for other in others if other is not product)]
