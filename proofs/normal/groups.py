"""A group of the source's flagged operations, and the cones of the target that might replace it."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator

from proofs.normal.matching import Attempt, Bridge, Matcher
from proofs.normal.reassociation import is_flagged, meaningful_flags, underneath
from semantics.expansion import literal_bits
from semantics.flags import FAST, Licence
from semantics.interpreter import RESULT
from semantics.terms import Term

Walk = list[tuple[Term, tuple[Term, ...]]]  # Terms, operands first, each with those operands that the walk entered.


class NoMatch(Exception):
    pass


def have_one_mode(matcher: Matcher) -> bool:
    case = matcher.case
    return all(case.environment.mode(fmt) == case.target_environment.mode(fmt) for fmt in case.formats)


def _walk(root: Term, enter: Callable[[Term], tuple[Term, ...]], limit: int) -> Walk:
    entered: dict[Term, tuple[Term, ...]] = {}
    walk: Walk = []
    stack = [(root, False)]
    while stack:
        term, ready = stack.pop()
        if ready:
            walk.append((term, entered[term]))
        elif term not in entered:
            if len(entered) > limit:
                raise NoMatch
            entered[term] = enter(term)
            stack += [(term, True), *((arg, False) for arg in entered[term])]
    return walk


class Group(ABC):
    """Operations of the source under one root, over values that the target shares. Raises NoMatch."""

    signs: tuple[str, ...] = ("fneg",)  # Operations that belong to any group, whatever their flags.

    def __init__(self, matcher: Matcher, attempt: Attempt, root: Term, through: int, limit: int) -> None:
        """The group reaches `through` so many levels of values that the target also has."""
        self.matcher, self.attempt, self.root, self.form, self.limit = matcher, attempt, root, matcher.form, limit
        self.flags = FAST  # Those that all of its operations have.
        self.leaves: dict[int, set[int]] = {}  # Each value, and what a contracting reader may see instead.
        self.unrounded: dict[int, int] = {}
        self.stopped_early = False  # With more `through`, it would be larger.
        self._closed: set[int] = set()  # Leaves into which no regrouping reaches.
        self._credit = {root: through}
        self.walk = _walk(root, self._enter_source, limit)
        for term, operands in self.walk:
            if not operands:
                self._note_leaf(term)
            elif term.op not in (*self.signs, "fpext"):
                self.flags &= term.flags

    @abstractmethod
    def admits(self, term: Term) -> bool:
        """Whether an operation of the source may belong to the group."""

    @abstractmethod
    def target_operands(self, term: Term) -> tuple[Term, ...]:
        """Those to follow from an operation of the target that is no leaf. Raises NoMatch."""

    @abstractmethod
    def licences_for(self, walk: Walk, negated: bool) -> set[Licence] | None:
        """Those under which the group may become the target's cone, or its negation. May raise NoMatch."""

    def bridge_to(self, twin: Term, negated: bool) -> Bridge | None:
        if twin.type != self.root.type:
            return None
        try:
            walk = _walk(twin, self._enter_target, self.limit)
            cone = [term for term, operands in walk if operands]
            if any(not meaningful_flags(term) <= self.flags for term in cone) or self._opens_a_leaf(walk, cone):
                return None
            licences = self.licences_for(walk, negated)
        except NoMatch:
            return None
        return None if licences is None else Bridge(twin, negated, cone, frozenset(licences), "contract" in self.flags)

    def nearby_twins(self) -> Iterator[tuple[Term, bool]]:
        """A folded constant is rounded, so the twin is another real function: look among readers of the leaves."""
        found: list[Term] = []
        values = [value for value in self.leaves if not self.is_number(value)]
        for _ in range(3):
            readers = [reader for value in values for reader in self.matcher.readers.get(value, ())[:8]][:16]
            found += readers
            values = [abs(self.matcher.states[reader].value) for reader in readers]
        return ((term, False) for term in dict.fromkeys(found))

    def is_number(self, value: int) -> bool:
        return self.form.node(value)[0] == "number"

    def _opens_a_leaf(self, walk: Walk, cone: list[Term]) -> bool:
        """Whether the target could regroup across a leaf where the source cannot."""
        if cone and not any(map(is_flagged, cone)):
            return False
        flagged_leaves = (term for term, operands in walk if not operands and is_flagged(underneath(term)))
        return any(abs(self.matcher.states[term].value) in self._closed for term in flagged_leaves)

    def _enter_source(self, term: Term) -> tuple[Term, ...]:
        credit = self._credit[term]
        if literal_bits(term) is not None or not (term.op in self.signs or self.admits(term)):
            return ()
        if term is not self.root and term.op != "fneg" and self._is_shared(term):
            self.stopped_early |= credit == 0
            if (credit := credit - 1) < 0:
                return ()
        self._credit.update(dict.fromkeys(term.args, credit))
        return term.args

    def _enter_target(self, term: Term) -> tuple[Term, ...]:
        value, exact = self.matcher.states[term][:2]
        if self.is_number(value) and exact in (None, value):
            return ()
        if abs(value) in self.leaves and (exact is None or (exact if value > 0 else -exact) in self.leaves[abs(value)]):
            return ()
        if term.rounding is not None:
            raise NoMatch
        return term.args if term.op in self.signs else self.target_operands(term)

    def _is_shared(self, term: Term) -> bool:
        value = abs(self.attempt.states[term].value)
        return any(abs(self.matcher.states[twin].value) == value for twin, _ in self.matcher.correspondence.twins(term))

    def _note_leaf(self, term: Term) -> None:
        value, exact = self.attempt.states[term][:2]
        self.leaves.setdefault(abs(value), {abs(value)})
        if not is_flagged(underneath(term)):
            self._closed.add(abs(value))
        if exact is not None:
            self.leaves[abs(value)].add(exact if value > 0 else -exact)
            self.unrounded[exact], self.unrounded[-exact] = value, -value


def bridge_of(kind: type[Group], matcher: Matcher, attempt: Attempt, term: Term, limits: tuple[int, int],
              depths: tuple[int, ...] = (0, 1, 2)) -> Bridge | None:
    """`limits` are on the size of a group that has a likely twin, and of one whose constants may have been folded."""
    # A negation with flags makes choices of its own, which the source can follow only across the bridge.
    twins = sorted(matcher.correspondence.twins(term), key=lambda twin: not (twin[0].op == "fneg" and twin[0].flags))
    may_fold = any(literal_bits(x) is not None for arg in term.args for x in (arg, *arg.args))
    ends = [(twin, negated) for (twin, _), negated in matcher.correspondence.outputs((term, RESULT))]
    if not (twins or may_fold or ends):
        return None
    # A value that the target also has may still be distributed over, so each try looks further below such values.
    for through in depths:
        try:
            group = kind(matcher, attempt, term, through, limits[0] if twins else limits[1])
        except NoMatch:
            continue
        for twin, negated in twins or [*ends, *group.nearby_twins()]:
            if bridge := group.bridge_to(twin, negated):
                return bridge
        if not group.stopped_early:
            break
    return None
