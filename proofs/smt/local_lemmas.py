"""Where a large graph differs in one small place that the normal form cannot see through, Z3 proves that place."""

from collections import Counter
from dataclasses import replace

from proofs.context import contracting_user
from proofs.normal.matching import Attempt, Bridge, Matcher
from proofs.normal.reassociation import is_flagged
from proofs.smt.licensing import needed
from proofs.smt.solvers import Budget
from proofs.smt.solving import proved_abstractly
from semantics.expansion import FUSABLE, RECIPROCAL
from semantics.formats import Format, Type
from semantics.interpreter import EXACT, RESULT
from semantics.nans import heeds_signalling
from semantics.terms import Term, apply, variable

MAX_CONE = 12
_SECONDS_EACH = 2.0


class _TooLarge(Exception):
    pass


class LocalLemmas:
    """A `BridgeBuilder`."""

    def __init__(self, matcher: Matcher, budget: Budget) -> None:
        self.budget = budget
        self.uses = Counter([*(arg for term in matcher.case.source_order for arg in term.args), *matcher.case.source])
        self.shared = {state.value for state in matcher.states.values()}

    def __call__(self, matcher: Matcher, attempt: Attempt, term: Term) -> Bridge | None:
        if not isinstance(term.type, Format) or _is_hidden(term):
            return None
        for twin, negated in matcher.correspondence.twins(term)[:2]:
            for through in range(2):
                if twin.type == term.type and (bridge := self._bridge(matcher, attempt, term, twin, negated, through)):
                    return bridge
        return None

    def _bridge(self, matcher: Matcher, attempt: Attempt, term: Term, twin: Term, negated: bool,
                through: int) -> Bridge | None:
        cones = _Cones(matcher, attempt, self.shared, through)
        try:
            source, target = cones.copy_source(term), cones.copy_target(twin)
        except _TooLarge:
            return None
        ours, theirs = cones.ours, cones.theirs
        # The lemma makes its own choices inside the cone, except those that something outside it depends on.
        inside = Counter(arg for inner in ours for arg in inner.args)
        escaping = [inner for inner in ours if inner is not term and inside[inner] < self.uses[inner]]
        kept = _within(escaping, ours)
        settled = {(ours[inner], index): (inner, index) not in attempt.unwritten
                   for inner in kept for index in (EXACT, RESULT, *range(len(inner.args)))}
        for inner in kept:
            # Z3 makes at the result the choice of signs that the normal form makes at the operands.
            if "nsz" in inner.flags and not all(settled[ours[inner], index] for index in range(len(inner.args))):
                settled[ours[inner], RESULT] = settled[ours[inner], EXACT] = False
        if any(map(is_flagged, theirs)) or not kept.isdisjoint(attempt.crossed):
            return None
        # A leaf would hide whether it is poison, and whether it may be a signalling NaN.
        if any(inner.op in ("is_poison", "arbitrary") for inner in (*ours, *theirs)) or (
                matcher.case.environment.nan_bits and any(map(heeds_signalling, (*theirs, *kept)))):
            return None
        target = apply("fneg", target) if negated else target
        unrounded = attempt.states[term].exact is not None and matcher.states[twin].exact is not None
        case = replace(matcher.case, assumptions=(), settled=settled,
                       environment=replace(matcher.case.environment, nan_bits=False),
                       contracted=frozenset(leaf.detail for (_, _, exact), leaf in cones.leaves.items() if exact),
                       source=(source, contracting_user(source, "")) if unrounded else (source,),
                       target=(target, contracting_user(target, "")) if unrounded else (target,))
        budget = self.budget.share(_SECONDS_EACH)
        if not proved_abstractly(case, budget):
            return None
        return Bridge(twin, negated, list(theirs), needed(case, budget) if case.licensed else frozenset(), unrounded)


class _Cones:
    """Copies of a term and its twin, with an input for each value that they share. Raises _TooLarge."""

    def __init__(self, matcher: Matcher, attempt: Attempt, shared: set[int], through: int) -> None:
        self._matcher, self._attempt, self._shared, self._through = matcher, attempt, shared, through
        self.leaves: dict[tuple[Type, int, int | None], Term] = {}
        self.ours: dict[Term, Term] = {}
        self.theirs: dict[Term, Term] = {}
        self._cut: set[Term] = set()  # A term is a leaf on every path to it or on none, or its choices count twice.

    def copy_source(self, term: Term, depth: int = 0) -> Term:
        state = self._attempt.states[term]
        if term.op == "constant":
            return term
        if term in self.ours:
            return self.ours[term]
        is_shared = depth > self._through and state.value in self._shared and not _is_hidden(term)
        if term in self._cut or not term.args or is_shared:
            self._cut.add(term)
            leaf = variable(f"v{len(self.leaves)}", term.type)
            return self.leaves.setdefault((term.type, state.value, state.exact), leaf)
        if max(len(self.ours), depth) > MAX_CONE:
            raise _TooLarge
        self.ours[term] = term.rebuilt([self.copy_source(arg, depth + 1) for arg in term.args])
        return self.ours[term]

    def copy_target(self, term: Term, depth: int = 0) -> Term:
        state = self._matcher.states[term]
        if term.op == "constant":
            return term
        if not _is_hidden(term) and (leaf := self.leaves.get((term.type, state.value, state.exact))):
            return leaf
        if term not in self.theirs:
            if max(len(self.theirs), depth) > MAX_CONE or not term.args:
                raise _TooLarge
            self.theirs[term] = term.rebuilt([self.copy_target(arg, depth + 1) for arg in term.args])
        return self.theirs[term]


def _is_hidden(term: Term) -> bool:
    return not term.flags.isdisjoint((FUSABLE, RECIPROCAL))


def _within(roots: list[Term], cone: dict[Term, Term]) -> set[Term]:
    found, stack = set(), list(roots)
    while stack:
        if (term := stack.pop()) in cone and term not in found:
            found.add(term)
            stack += term.args
    return found
