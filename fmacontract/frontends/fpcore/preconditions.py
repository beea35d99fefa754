"""What `:pre` says, over the reals: a range for each argument, and the rest as one condition."""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import reduce
from itertools import pairwise

from fmacontract.frontends.fpcore.expressions import Scope, real_term
from fmacontract.frontends.fpcore.numbers import Literal, literal, rounded_bits
from fmacontract.frontends.fpcore.sexpressions import Sexpr
from semantics.environment import Rounding
from semantics.exact import decode
from semantics.formats import BOOL, DOUBLE
from semantics.terms import Term, apply

Ends = dict[str, tuple[float, float]]


def read_precondition(node: Sexpr, scope: Scope) -> tuple[Ends, list[Sexpr]]:
    """The least and the greatest double that each argument may be, and the parts that say something else."""
    ranges: Ends = {}
    rest = [part for part in _parts(node) if part.text != "TRUE" and not _narrow(ranges, part, scope)]
    return ranges, rest


def condition_of(parts: list[Sexpr], scope: Scope) -> Term | None:
    truths = [real_term(part, scope, BOOL) for part in parts]
    return reduce(lambda a, b: apply("and", a, b), truths) if truths else None


def _parts(node: Sexpr) -> Iterator[Sexpr]:
    """Conditions that all hold. Each comparison has two sides, the lesser first."""
    if node.head == "and":
        for item in node.items[1:]:
            yield from _parts(item)
    elif node.head in ("<", "<=", ">", ">=", "==") and len(node.items) > 2:
        relation = replace(node.items[0], text="<" if node.head in ("<", ">") else "<=")
        for left, right in pairwise(node.items[1:]):
            if node.head[0] in "<=":
                yield replace(node, items=[relation, left, right])
            if node.head[0] in ">=":
                yield replace(node, items=[relation, right, left])
    else:
        yield node


def _narrow(ranges: Ends, part: Sexpr, scope: Scope) -> bool:
    """Add a bound on a single argument. False if the part is none."""
    if part.head not in ("<", "<=") or len(part.items) != 3:
        return False
    _, below, above = part.items
    is_upper = below.text in scope
    argument, limit = (below, above) if is_upper else (above, below)
    number = _number(limit, scope)
    if argument.text not in scope or number is None or number != number:
        return False
    end = float(decode(DOUBLE, rounded_bits(number, DOUBLE, Rounding.DOWN if is_upper else Rounding.UP)))
    if part.head == "<" and end == number:
        end = math.nextafter(end, -math.inf if is_upper else math.inf)
    low, high = ranges.get(argument.text, (-math.inf, math.inf))
    ranges[argument.text] = (low, min(high, end)) if is_upper else (max(low, end), high)
    return True


def _number(node: Sexpr, scope: Scope) -> Literal | None:
    if node.head == "-" and len(node.items) == 2:
        number = _number(node.items[1], scope)
        return None if number is None else -number
    return None if node.text in scope else literal(node)
