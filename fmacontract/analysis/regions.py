"""The arithmetic around a site, cut out as flat data and rebuilt in both forms."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, NamedTuple

from semantics.formats import Type
from semantics.multiply_adds import fused
from semantics.terms import Term

WHOLE_REGION = 96  # Up to this many terms, a region reaches all the way back to parameters and loads.
NEAR_REGION = 16  # A larger one is cut down to about this many, and what it reads becomes free.


class Row(NamedTuple):
    """An input's `detail` is its number. `fuses` is the operand whose product is fused, if any."""

    op: str
    type: Type
    args: tuple[int, ...]
    detail: Any
    fuses: int | None


@dataclass(frozen=True)
class Region:
    """`rows` name nothing, so equal code in two places shares one search."""

    rows: tuple[Row, ...]
    index: dict[Term, int]
    inputs: list[Term]  # The function's term for each input; a computed one where the region was cut.


def input_name(number: int) -> str:
    return f"x{number}"


def cut_out(path: Sequence[Term], fusing: Mapping[Term, int], others: Iterable[Term] = ()) -> Region:
    """The terms under `path` and `others`. A phi on the path takes the value before it."""
    taken = {phi: before for before, phi in pairwise(path) if phi.op == "input"}
    roots = [*path, *others]
    inside = _nearest(roots, WHOLE_REGION)
    if len(inside) >= WHOLE_REGION:
        inside = _nearest(roots, NEAR_REGION + len(roots))
    region = Region((), {}, [])
    rows: list[Row] = []
    entered: set[Term] = set()
    stack = roots[::-1]
    while stack:
        term = stack[-1]
        args = (taken[term],) if term in taken else term.args if term in inside else ()
        if term not in entered:
            entered.add(term)
            stack += [arg for arg in reversed(args) if arg not in entered]
            continue
        stack.pop()
        if term in region.index:
            continue
        places = tuple([region.index[arg] for arg in args if arg in region.index])
        if term in taken and places:
            region.index[term] = places[0]
            continue
        region.index[term] = len(rows)
        if term.op == "constant" or (args and len(places) == len(args)):
            rows.append(Row(term.op, term.type, places, term.detail, fusing.get(term)))
        else:
            rows.append(Row("input", term.type, (), len(region.inputs), None))
            region.inputs.append(term)
    return Region(tuple(rows), region.index, region.inputs)


def _nearest(roots: Sequence[Term], limit: int) -> set[Term]:
    queue = list(dict.fromkeys(roots))
    found = set(queue)
    for term in queue:
        for arg in term.args:
            if arg not in found:
                if len(found) >= limit:
                    return found
                found.add(arg)
                queue.append(arg)
    return found


def both_forms(rows: Sequence[Row]) -> tuple[list[Term], list[Term]]:
    """Each row's term as written, and with every site fused. They carry no flags, so nothing is poison."""
    written: list[Term] = []
    changed: list[Term] = []
    for op, type_, args, detail, fuses in rows:
        term = Term(op, type_, tuple([written[i] for i in args]),
                    detail=input_name(detail) if op == "input" else detail)
        written.append(term)
        if any(changed[i] is not written[i] for i in args):
            term = term.rebuilt([changed[i] for i in args])
        changed.append(term if fuses is None else fused(term, fuses))
    return written, changed
