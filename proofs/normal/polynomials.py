"""Sums of signed products in which nothing cancels, so that equal ones differ only by regrouping and distributing."""

from collections import Counter
from collections.abc import Sequence
from itertools import product

Polynomial = Counter[tuple[bool, tuple[int, ...]]]  # (negative, sorted symbols) -> how often.

MAX_MONOMIALS = 5000


class TooLarge(Exception):
    pass


def negated(p: Polynomial) -> Polynomial:
    return Counter({(not negative, symbols): count for (negative, symbols), count in p.items()})


def times(p: Polynomial, q: Polynomial) -> Polynomial:
    if len(p) * len(q) > MAX_MONOMIALS or sum(len(symbols) for _, symbols in (*p, *q)) > 4 * MAX_MONOMIALS:
        raise TooLarge
    result: Polynomial = Counter()
    for ((a, left), m), ((b, right), n) in product(p.items(), q.items()):
        result[a != b, tuple(sorted(left + right))] += m * n
    return result


def plus(p: Polynomial, q: Polynomial) -> Polynomial:
    total = Counter(p if len(p) > len(q) else q)
    total.update(q if len(p) > len(q) else p)
    return total


def combined(op: str, x: Sequence[Polynomial]) -> Polynomial:
    if op in ("fneg", "fpext"):
        return negated(x[0]) if op == "fneg" else x[0]
    if op in ("fadd", "fsub"):
        return plus(x[0], x[1] if op == "fadd" else negated(x[1]))
    return times(x[0], x[1]) if op == "fmul" else plus(times(x[0], x[1]), x[2])


def cancels_to(p: Polynomial, q: Polynomial, zero: int) -> bool:
    """Whether q is p less some opposite pairs and some multiples of the symbol `zero`."""
    q = Counter({term: count for term, count in q.items() if term[1] != (zero,)})
    dropped = Counter({term: count for term, count in (p - q).items() if zero not in term[1]})
    return q <= p and dropped == negated(dropped)
