"""Claims that two written results are at most so many values of their format apart."""

import math
from collections.abc import Sequence
from dataclasses import replace
from fractions import Fraction

from proofs.bounds.subdivision import bound_error
from proofs.bounds.tape import Unbounded
from proofs.cases import Case
from proofs.graphs import without_flags
from proofs.smt.solvers import Budget
from proofs.smt.solving import equal_over_reals
from semantics.exact import decode
from semantics.expansion import literal_bits
from semantics.flags import POISONING
from semantics.formats import BOOL, DOUBLE, Format, Integer
from semantics.terms import Term, apply, comparison, constant, inputs_of


def as_predicate(case: Case, ulps: int) -> Case:
    """An ordinary case: the source says true, unless it is poison, and the target says whether the sides are near.

    It is explicit as it stands, since `_near` reads no NaN's bits.
    """
    true, case = constant(BOOL, 1), case.explicit
    source, target = [], []
    for ours, plain, theirs in zip(case.source, without_flags(case.source), case.target, strict=True):
        is_float = isinstance(ours.type, Format)
        source.append(apply("or", comparison("compare", "true", ours, ours), true) if is_float else ours)
        target.append(_near(plain, theirs, ulps) if is_float else theirs)
    return replace(case, source=tuple(source), target=tuple(target), licensed=False,
                   subjects=tuple(range(len(source))))


def _near(a: Term, b: Term, ulps: int) -> Term:
    """Zeros of either sign are one value, infinity follows the largest one, and a NaN is near only to a NaN."""
    fmt = a.format
    word = Integer(fmt.width)
    nan_a, nan_b = (comparison("compare", "uno", x, x) for x in (a, b))
    size_a, size_b = (apply("bitcast", apply("fabs", apply("select", nan, constant(fmt, 0), x)), to=word)
                      for nan, x in ((nan_a, a), (nan_b, b)))
    opposite = apply("xor", *(comparison("compare", "olt", x, constant(fmt, 0)) for x in (a, b)))
    difference = apply("select", comparison("icmp", "ult", size_a, size_b), apply("sub", size_b, size_a),
                       apply("sub", size_a, size_b))
    distance = apply("select", opposite, apply("add", size_a, size_b), difference)
    close = comparison("icmp", "ule", distance, constant(word, min(ulps, (1 << fmt.width) - 1)))
    return apply("select", apply("or", nan_a, nan_b), apply("and", nan_a, nan_b), close)


def bounded(case: Case, ulps: int, budget: Budget) -> bool:
    """Whether both sides are one real function, with relative errors too small to put them further apart."""
    ranges = _ranges(case.assumptions)
    if not ranges.keys() >= inputs_of(case.source + case.target).keys() or not equal_over_reals(case, budget):
        return False
    if any(term.flags & POISONING for term in case.target_order):
        return False
    for ours, theirs in zip(case.source, case.target, strict=True):
        try:
            errors = [bound_error(root, ranges, environment).relative
                      for root, environment in ((ours, case.environment), (theirs, case.target_environment))]
        except Unbounded:
            return False
        if max(errors) >= 0.5:
            return False
        # Neighbouring values are more than 2^-precision of their size apart.
        first, second = map(Fraction, errors)
        if (first + second) / (1 - max(first, second)) * 2 ** ours.format.precision >= ulps + 1:
            return False
    return True


def _ranges(assumptions: Sequence[Term]) -> dict[str, tuple[float, float]]:
    """The finite range of each input that the assumptions compare with constants on both sides."""
    lows: dict[str, float] = {}
    highs: dict[str, float] = {}
    stack = list(assumptions)
    while stack:
        term = stack.pop()
        if term.op == "and":
            stack += term.args
        elif term.op == "compare" and term.args[0].op == "input" and DOUBLE.holds(term.args[0].format):
            bits = literal_bits(term.args[1])
            if bits is not None and math.isfinite(limit := float(decode(term.args[0].format, bits))):
                if term.detail in ("oge", "ogt", "oeq"):
                    lows[term.args[0].detail] = limit
                if term.detail in ("ole", "olt", "oeq"):
                    highs[term.args[0].detail] = limit
    return {name: (lows[name], highs[name]) for name in lows.keys() & highs.keys() if lows[name] <= highs[name]}
