"""Path conditions as a tree, so that what two paths have in common is known without a solver."""

import heapq
from collections.abc import Sequence
from itertools import count

from fmacontract.ir.execution.folding import Folder, Lanes
from semantics.terms import Term


class Path:
    """Taken where its parent is and `literal` holds. `condition` says the same from the function's entry."""

    __slots__ = ("condition", "depth", "literal", "parent")

    def __init__(self, parent: "Path | None", literal: Term, condition: Term) -> None:
        self.parent: Path = parent or self
        self.depth: int = parent.depth + 1 if parent else 0
        self.literal, self.condition = literal, condition

    def narrowed(self, fold: Folder, literal: Term) -> "Path":
        return self if literal is fold.true else Path(self, literal, fold.both(self.condition, literal))

    def lies_within(self, other: "Path") -> bool:
        path = self
        while path.depth > other.depth > 0:
            path = path.parent
        return path is other or other.depth == 0


def also_taken(fold: Folder, earlier: Path, current: Path) -> Term:
    """Where a run on the current path took the earlier one too."""
    if earlier.depth == 0:
        return fold.true
    condition, ours, theirs = fold.true, None, None
    while earlier is not current:
        if earlier.depth >= current.depth:
            condition, theirs, earlier = fold.both(earlier.literal, condition), earlier.literal, earlier.parent
        else:
            ours, current = current.literal, current.parent
    return fold.false if ours and theirs and fold.negation(ours) is theirs else condition


def merge(fold: Folder, arrivals: Sequence[tuple[Path, Lanes]], labels: Sequence[str] = ()) -> tuple[Path, Lanes]:
    """Joins paths that exclude each other. The selects between their values nest as their branches did."""
    if len(arrivals) == 1:
        return arrivals[0]
    labels = labels or [""] * len(arrivals[0][1])
    # For each path: the literal that led below it, the whole condition from there, and the values.
    below: dict[Path, list[tuple[Term, Term, Lanes]]] = {}
    for path, values in arrivals:
        below.setdefault(path, []).append((fold.true, fold.true, values))
    numbers = count()
    waiting = [(-path.depth, next(numbers), path) for path in below]
    heapq.heapify(waiting)
    while True:
        path = heapq.heappop(waiting)[2]
        condition, values = _joined(fold, below.pop(path), labels)
        if not waiting:
            return path.narrowed(fold, condition), values
        if path.parent not in below:
            heapq.heappush(waiting, (-path.parent.depth, next(numbers), path.parent))
        below.setdefault(path.parent, []).append((path.literal, condition, values))


def _joined(fold: Folder, ways: list[tuple[Term, Term, Lanes]], labels: Sequence[str]) -> tuple[Term, Lanes]:
    if len(ways) == 2 and fold.negation(ways[0][0]) is ways[1][0]:
        (literal, first, ours), (_, second, theirs) = ways
        return fold.merged(literal, first, second), _selected(fold, literal, ours, theirs, labels)
    literal, rest, values = ways[0]
    condition = fold.both(literal, rest)
    for literal, rest, others in ways[1:]:
        taken = fold.both(literal, rest)
        condition, values = fold.either(taken, condition), _selected(fold, taken, others, values, labels)
    return condition, values


def _selected(fold: Folder, condition: Term, ours: Lanes, theirs: Lanes, labels: Sequence[str]) -> Lanes:
    return tuple(fold.merged(condition, a, b, label) for a, b, label in zip(ours, theirs, labels, strict=True))
