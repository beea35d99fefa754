"""Values that sum or compare many others, in a loop, across a warp or written out: maxima and means."""

from fmacontract.analysis.flow import Flow
from fmacontract.analysis.neighbours import (
    MAX_NEIGHBOURS,
    alternatives,
    is_from_integer,
    is_square,
    multiplies,
    operation_of,
    summands,
    unconverted,
    walk,
)
from semantics.multiply_adds import SUMS, MultiplyAdd, factors_of
from semantics.operations import PREDICATES
from semantics.terms import Term


def extreme_in(flow: Flow, addend: Term) -> Term | None:
    """The addend or its factor, if that is the largest or the smallest of several values."""
    for candidate in (addend, *(factors_of(addend) if addend.op == "fmul" else ())):
        if any(map(_picks_an_extreme, walk([unconverted(candidate)], lambda term: alternatives(flow, term)))):
            return candidate
    return None


def _picks_an_extreme(term: Term) -> bool:
    if operation_of(term).selects:
        return all(arg.op != "constant" for arg in term.args)
    test = term.args[0] if term.op == "select" else term
    is_ordering = test.op == "fcmp" and ("<" in PREDICATES[test.detail]) != (">" in PREDICATES[test.detail])
    return is_ordering and set(test.args) == set(term.args[1:]) and all(arg.op != "constant" for arg in test.args)


def is_variance(flow: Flow, parts: MultiplyAdd) -> bool:
    """Whether the site takes a squared mean from a mean square, however the two are scaled."""
    product, addend = parts.product.term, parts.addend.term
    if not _may_repeat_a_factor(product) and not (addend.op == "fmul" and _may_repeat_a_factor(addend)):
        return False
    squared_product = _is_squared_mean(flow, _scaled(list(parts.factors)), _scaled([addend]))
    return squared_product or (addend.op == "fmul" and _is_squared_mean(
        flow, _scaled(list(factors_of(addend))), _scaled(list(factors_of(product)))))


def _may_repeat_a_factor(product: Term) -> bool:
    a, b = factors_of(product)
    return a is b or bool(a.args or b.args)


def _scaled(factors: list[Term]) -> tuple[list[Term], list[Term]]:
    """A product of these, as everything that it multiplies and everything that it divides by."""
    above, below, pending = [], [], list(factors)
    for factor in pending:
        term = unconverted(factor)
        if term.op == "fmul" and len(pending) < 10:
            pending += term.args
        elif term.op == "fdiv" and len(pending) < 10:
            pending.append(term.args[0])
            below.append(unconverted(term.args[1]))
        else:
            above.append(term)
    return above, below


def _is_squared_mean(flow: Flow, square: tuple[list[Term], list[Term]], other: tuple[list[Term], list[Term]]) -> bool:
    (factors, divisors), (other_factors, other_divisors) = square, other
    totals = [term for term in factors if factors.count(term) > 1 and term.op != "constant"]
    moments = [term for term in other_factors if term not in factors and term.op != "constant"]
    if not totals or not moments:
        return False
    is_scaled = bool(divisors or other_divisors) or len(factors) > 2 or len(other_factors) > 1
    are_sums = any(_is_total(flow, term) for term in totals) and any(_sums_squares(flow, term) for term in moments)
    if is_scaled and are_sums:
        return True
    # The totals may come from memory, and then only the count shows what they are.
    counts = [term for term in (*divisors, *other_factors) if is_from_integer(term)]
    return bool(counts) or not set(divisors).isdisjoint(other_divisors)


def _added_up(flow: Flow, total: Term) -> list[Term]:
    return walk([total], lambda term: [*(operand for operand, _ in summands(term)), *alternatives(flow, term)])


def _is_total(flow: Flow, term: Term) -> bool:
    return any(part.op in SUMS or multiplies(part) for part in _added_up(flow, term))


def _sums_squares(flow: Flow, term: Term) -> bool:
    return any(map(is_square, _added_up(flow, term)))


def is_never_negative(flow: Flow, term: Term) -> bool:
    """Whether this is plainly a size: a root, an absolute value or a sum of squares."""
    parts = walk([term], lambda part: _nonnegative_parts(flow, part) or ())
    return len(parts) < MAX_NEIGHBOURS and all(_nonnegative_parts(flow, part) is not None for part in parts)


def _nonnegative_parts(flow: Flow, term: Term) -> list[Term] | None:
    """What must not be negative for this not to be; None if that is not enough."""
    if term.op == "constant":
        return [] if term.detail < term.format.sign_bit else None
    if operation_of(term).never_negative:
        return []
    if multiplies(term):
        return list(term.args[2:] if term.args[0] is term.args[1] else term.args)
    if term.op in ("fadd", "fdiv") or operation_of(term).changes_format or operation_of(term).selects:
        return list(term.args)
    return alternatives(flow, term) or None
