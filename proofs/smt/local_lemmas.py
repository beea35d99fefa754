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
from semantics.formats import Format
from semantics.interpreter import EXACT, RESULT, State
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
        if not isinstance(term.type, Format) or not term.flags.isdisjoint((FUSABLE, RECIPROCAL)):
            return None
        for twin, negated in matcher.correspondence.twins(term)[:2]:
            for through in range(2):
                if twin.type == term.type and (bridge := self._bridge(matcher, attempt, term, twin, negated, through)):
                    return bridge
        return None

    def _bridge(self, matcher: Matcher, attempt: Attempt, term: Term, twin: Term, negated: bool,
                through: int) -> Bridge | None:
        leaves: dict[tuple[object, ...], Term] = {}
        ours: dict[Term, Term] = {}
        theirs: dict[Term, Term] = {}
        cut: set[Term] = set()  # A term is a leaf on every path to it or on none, or its choices would count twice.

        def key(owner: Term, state: State) -> tuple[object, ...]:
            return owner.type, state.value, state.exact

        def hidden(inner: Term) -> bool:
            return not inner.flags.isdisjoint((FUSABLE, RECIPROCAL))

        def copy_source(inner: Term, depth: int) -> Term:
            state = attempt.states[inner]
            if inner.op == "constant":
                return inner
            if inner in ours:
                return ours[inner]
            if inner in cut or not inner.args or (depth > through and state.value in self.shared and not hidden(inner)):
                cut.add(inner)
                return leaves.setdefault(key(inner, state), variable(f"v{len(leaves)}", inner.type))
            if max(len(ours), depth) > MAX_CONE:
                raise _TooLarge
            ours[inner] = inner.rebuilt([copy_source(arg, depth + 1) for arg in inner.args])
            return ours[inner]

        def copy_target(inner: Term, depth: int) -> Term:
            if inner.op == "constant":
                return inner
            if not hidden(inner) and (leaf := leaves.get(key(inner, matcher.states[inner]))):
                return leaf
            if inner not in theirs:
                if max(len(theirs), depth) > MAX_CONE or not inner.args:
                    raise _TooLarge
                theirs[inner] = inner.rebuilt([copy_target(arg, depth + 1) for arg in inner.args])
            return theirs[inner]

        try:
            source, target = copy_source(term, 0), copy_target(twin, 0)
        except _TooLarge:
            return None
        # The lemma makes its own choices inside the cone, except those that something outside it depends on.
        inside = Counter(arg for inner in ours for arg in inner.args)
        escaping = [inner for inner in ours if inner is not term and inside[inner] < self.uses[inner]]
        kept = _within(escaping, ours)
        settled = {(ours[inner], index): (inner, index) not in attempt.unwritten
                   for inner in kept for index in (EXACT, RESULT, *range(len(inner.args)))}
        if any(map(is_flagged, theirs)) or not kept.isdisjoint(attempt.crossed) or any(map(heeds_signalling, kept)):
            return None
        # A leaf would hide whether it is poison, and whether it may be a signalling NaN.
        if any(inner.op in ("is_poison", "arbitrary") for inner in (*ours, *theirs)) or (
                matcher.case.environment.nan_bits and any(map(heeds_signalling, theirs))):
            return None
        target = apply("fneg", target) if negated else target
        unrounded = attempt.states[term].exact is not None and matcher.states[twin].exact is not None
        case = replace(matcher.case, assumptions=(), settled=settled,
                       environment=replace(matcher.case.environment, nan_bits=False),
                       contracted=frozenset(leaf.detail for (_, _, exact), leaf in leaves.items() if exact),
                       source=(source, contracting_user(source, "")) if unrounded else (source,),
                       target=(target, contracting_user(target, "")) if unrounded else (target,))
        budget = self.budget.share(_SECONDS_EACH)
        if not proved_abstractly(case, budget):
            return None
        return Bridge(twin, negated, list(theirs), needed(case, budget) if case.licensed else frozenset(), unrounded)


def _within(roots: list[Term], cone: dict[Term, Term]) -> set[Term]:
    found, stack = set(), list(roots)
    while stack:
        if (term := stack.pop()) in cone and term not in found:
            found.add(term)
            stack += term.args
    return found
