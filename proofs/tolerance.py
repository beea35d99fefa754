"""Claims that two written results are at most so many values of their format apart."""

from dataclasses import replace

from proofs.cases import Case, without_flags
from semantics.formats import BOOL, Format, Integer
from semantics.terms import Term, apply, comparison, constant


def as_predicate(case: Case, ulps: int) -> Case:
    """An ordinary case: the source says true, unless it is poison, and the target says whether the sides are near."""
    true = constant(BOOL, 1)
    source, target = [], []
    for ours, plain, theirs in zip(case.source, without_flags(case.source), case.target, strict=True):
        is_float = isinstance(ours.type, Format)
        source.append(apply("or", comparison("compare", "true", ours, ours), true) if is_float else ours)
        target.append(_near(plain, theirs, ulps) if is_float else theirs)
    return replace(case, source=tuple(source), target=tuple(target), licensed=False)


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


def bounded(case: Case, ulps: int) -> bool:
    return False
