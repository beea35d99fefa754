"""The arithmetic around a site, cut out as flat data and rebuilt in both forms."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise

from fmacontract.analysis.flow import Flow
from fmacontract.analysis.neighbours import operation_of
from semantics.arrays import fits_arrays
from semantics.flags import NO_FLAGS
from semantics.multiply_adds import fused
from semantics.terms import Row, Term, unflatten

WHOLE_REGION = 96  # Up to this many terms, a region reaches all the way back to parameters and loads.
NEAR_REGION = 16  # A larger one is cut down to about this many, and what it reads becomes free.
MAX_TEST_TERMS = 24

# In place of its flags, a site's row says which operand's product is fused.
_FUSES = (frozenset({"<fuses left>"}), frozenset({"<fuses right>"}))


@dataclass(frozen=True)
class Region:
    """`rows` name nothing, so equal code in two places shares one search. An input's detail is `input_name`'s."""

    rows: tuple[Row, ...]
    index: dict[Term, int]
    inputs: list[Term]  # The function's term for each input; a computed one where the region was cut.


def input_name(number: int) -> str:
    return f"x{number}"


class Extent:
    """The terms that a region will compute. A phi on `path` takes the value before it.

    A shuffle gives this thread's own value, as it does where all threads hold the same data.
    """

    def __init__(self, flow: Flow, path: Sequence[Term], free: Collection[Term] = (),
                 first_iteration: bool = False) -> None:
        self.flow, self.free, self.first_iteration = flow, free, first_iteration
        self.taken = {phi: before for before, phi in pairwise(path) if phi.op == "input"}
        self.roots = list(path)
        self.inside: set[Term] = set()
        self._known: set[Term] = set()  # Those, and what they read.
        self._operands: dict[Term, tuple[Term, ...]] = {}
        reached = self._nearest(path, WHOLE_REGION)
        if len(reached) >= WHOLE_REGION:
            reached = self._nearest(path, NEAR_REGION + len(path))
        self._include(reached)

    def add(self, root: Term, limit: int = WHOLE_REGION) -> None:
        self.roots.append(root)
        self._include(self._nearest([root], limit))

    def is_related(self, test: Term) -> bool:
        """Whether a short test reads something that the region does."""
        reached = self._nearest([test], MAX_TEST_TERMS)
        return any(term in self._known and term.op != "constant"
                   for near in reached for term in (near, *self.operands(near)))

    def operands(self, term: Term) -> tuple[Term, ...]:
        if term not in self._operands:
            self._operands[term] = self._find_operands(term)
        return self._operands[term]

    def _find_operands(self, term: Term) -> tuple[Term, ...]:
        """Integers that no float went into, such as indices and counts, are left free."""
        if source := self.taken.get(term) or self.flow.shuffles.get(term):
            return (source,)
        if self.first_iteration and term in self.flow.carried:
            return tuple(self.flow.incoming[term][:1])
        is_index = operation_of(term).is_on_integers and term not in self.flow.origin
        if is_index or term in self.free or not all(fits_arrays(arg.type) for arg in term.args):
            return ()
        return term.args

    def _include(self, terms: Collection[Term]) -> None:
        self.inside.update(terms)
        self._known.update(terms, *map(self.operands, terms))

    def _nearest(self, roots: Sequence[Term], limit: int) -> set[Term]:
        queue = list(dict.fromkeys(roots))
        found = set(queue)
        for term in queue:
            for operand in self.operands(term):
                if operand not in found and operand not in self._known:
                    if len(found) >= limit:
                        return found
                    found.add(operand)
                    queue.append(operand)
        return found


def cut_out(extent: Extent, fusing: Mapping[Term, int]) -> Region:
    index: dict[Term, int] = {}
    inputs: list[Term] = []
    rows: list[Row] = []
    entered: set[Term] = set()
    stack = extent.roots[::-1]
    while stack:
        term = stack[-1]
        operands = extent.operands(term) if term in extent.inside else ()
        if term not in entered:
            entered.add(term)
            stack += [operand for operand in reversed(operands) if operand not in entered]
            continue
        stack.pop()
        if term in index:
            continue
        places = tuple([index[operand] for operand in operands if operand in index])
        if term.op == "input" and places:
            index[term] = places[0]
            continue
        index[term] = len(rows)
        if term.op == "constant" or (operands and len(places) == len(operands)):
            mark = _FUSES[fusing[term]] if term in fusing else NO_FLAGS
            rows.append((term.op, term.type, places, mark, term.detail, term.rounding, ""))
        else:
            rows.append(("input", term.type, (), NO_FLAGS, input_name(len(inputs)), None, ""))
            inputs.append(term)
    return Region(tuple(rows), index, inputs)


def fused_side(term: Term) -> int | None:
    """For a term of a region as written, the operand whose product is fused in the other form."""
    return _FUSES.index(term.flags) if term.flags in _FUSES else None


def both_forms(rows: tuple[Row, ...], only: int | None = None) -> tuple[Sequence[Term], Sequence[Term]]:
    """Each row's term as written, and with every site fused, or `only` one. Without licences, nothing is poison."""
    written = unflatten((rows, tuple(range(len(rows)))))
    changed: dict[Term, Term] = {}
    for term in written:
        operands = [changed[arg] for arg in term.args]
        rebuilt = term if tuple(operands) == term.args else term.rebuilt(operands)
        side = fused_side(term) if only is None or term is written[only] else None
        changed[term] = rebuilt if side is None else fused(rebuilt, side)
    return written, list(changed.values())
