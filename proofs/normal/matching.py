"""Proves a case by making the source's choices follow the target's until both have one normal form.

Guesses only order the search. What is trusted is `_permits`, which admits a value for a choice, each bridge, and the
final comparison.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from itertools import combinations, product
from typing import Any

from proofs.cases import Case
from proofs.correspondence import PRODUCT, Correspondence
from proofs.normal.form import NormalForm
from proofs.normal.poison import Implications
from proofs.smt.solvers import Budget
from semantics.flags import POISONING, Licence
from semantics.formats import BOOL
from semantics.interpreter import ON_NAN, RESULT, Interpreter, Option, Site, State
from semantics.kernel import Zero
from semantics.terms import Term

_BLAME_DEPTH = 3
_REWRITING = (Licence.REASSOC, Licence.ARCP)


@dataclass
class Attempt:
    """One run of the source."""

    states: dict[Term, State] = field(default_factory=dict)
    values: dict[Site, int] = field(default_factory=dict)
    licences: set[Licence] = field(default_factory=set)  # Those that the target's written result needs.
    alternatives: dict[Term, list[tuple[Site, int]]] = field(default_factory=dict)  # Open sites, and how many ways.
    strays: list[Term] = field(default_factory=list)  # Where the source first leaves the target.
    crossed: dict[Term, "Bridge"] = field(default_factory=dict)
    unwritten: set[Site] = field(default_factory=set)  # Where the choice may be another than the written one.
    unrounded_readers: set[Term] = field(default_factory=set)
    simple_contractions: bool = True  # Every unrounded value read is a product, and the only one in its sum.
    keeps_poisoning_flags: bool = False  # New operations of a regrouping have the old ones' `nnan` or `ninf`.
    proved: bool = False


@dataclass(frozen=True)
class Bridge:
    """A proof that a term of the source permits whatever `twin` does, given equal values below `cone`."""

    twin: Term
    negated: bool
    cone: list[Term]  # The target's terms between those values and `twin`, operands first.
    licences: frozenset[Licence]
    keeps_exact: bool


BridgeBuilder = Callable[["Matcher", Attempt, Term], Bridge | None]


class Matcher:
    def __init__(self, case: Case, budget: Budget) -> None:
        """This and `attempt` raise OutOfTime."""
        self.case = case = case.explicit
        self.budget = budget
        self.form = NormalForm()
        self.values: dict[Site, int] = {}
        # The chooser is no method, since a cycle would keep the whole form until the collector finds it.
        chooser = partial(_left_open, self.form, self.values) if case.licensed else None
        self._target = Interpreter(self.form, case.target_environment, chooser)
        self.states = self._target.states(budget.timed(case.target_order))
        self._implications = Implications(self.form)
        self._target_nodes = len(self.form.nodes)
        self._revised_correspondence: Correspondence | None = None  # Once a bridge has been crossed.
        self._overrides: dict[Site, int] = {}
        self._revisions: dict[Term, Iterator[dict[Site, int]]] = {}

    @property
    def correspondence(self) -> Correspondence:
        return self._revised_correspondence or self.case.graphs.correspondence

    @cached_property
    def readers(self) -> dict[int, list[Term]]:
        """The target's terms that read each value."""
        readers: dict[int, list[Term]] = {}
        for term in self.case.target_order:
            for arg in term.args:
                readers.setdefault(abs(self.states[arg].value), []).append(term)
        return readers

    @cached_property
    def _loose_values(self) -> set[int]:
        return {abs(self.form.loose(index)) for index in range(1, self._target_nodes)}

    def attempt(self, builders: Sequence[BridgeBuilder] = ()) -> Attempt:
        attempt = Attempt()
        chooser = partial(self._follow, attempt) if self.case.licensed else None
        interpreter = Interpreter(self.form, self.case.environment, chooser)
        states = attempt.states
        astray: set[Term] = set()
        for term in self.budget.timed(self.case.source_order):
            if attempt.crossed:
                self.correspondence.refresh(term)
            states[term] = interpreter.step(term, [states[arg] for arg in term.args])
            if not (builders or attempt.alternatives) or not term.args or self.in_target(states[term]):
                continue
            if bridge := next(filter(None, (build(self, attempt, term) for build in builders)), None):
                self._cross(attempt, term, bridge)
            elif not astray.isdisjoint(term.args):
                astray.add(term)
            elif self.correspondence.twins(term) and abs(self.form.loose(states[term].value)) not in self._loose_values:
                astray.add(term)
                attempt.strays.append(term)
        missed = [ours for ours, theirs in self.budget.timed(zip(self.case.source, self.case.target, strict=True))
                  if not self._refines(states[ours], self.states[theirs])]
        attempt.strays += [root for root in missed if root not in astray]
        attempt.proved = not missed
        if attempt.proved and any(states[ours].value != self.states[theirs].value
                                  for ours, theirs in zip(self.case.source, self.case.target, strict=True)):
            # Such an output is proved only by being poison always, which a flag may have made it.
            attempt.licences.update(Licence(flag) for term in self.case.source_order for flag in term.flags & POISONING)
        return attempt

    def revise(self, attempt: Attempt) -> bool:
        """Move on to other choices near each stray. False once none is left."""
        moved = False
        for stray in attempt.strays:
            if stray not in self._revisions:
                self._revisions[stray] = _revisions(attempt, stray, dict(self._overrides))
            if changes := next(self._revisions[stray], None):
                self._overrides.update(changes)
                moved = True
        return moved

    def restart(self) -> None:
        self._overrides.clear()

    def in_target(self, state: State) -> bool:
        return abs(state.value) < self._target_nodes or (state.exact is not None
                                                         and abs(state.exact) < self._target_nodes)

    def value_at(self, site: Site) -> int | None:
        term, index = site
        if index != PRODUCT:
            return self.states[term].value if index == RESULT else self.values.get(site)
        exact = self.form.mul(self.values[term, 0], self.values[term, 1])
        return self.form.round(exact, term.format, Zero.SAME_SIGN) if term.op == "mad" else exact

    def _refines(self, ours: State, theirs: State) -> bool:
        if ours.value != theirs.value:
            return self._implications.holds(self.form.constant(BOOL, 1), ours.poison)
        return self._implications.holds(theirs.poison, ours.poison)

    def _follow(self, attempt: Attempt, site: Site, options: Sequence[Option], either_zero: bool) -> int:
        pick: int = options[0][1]
        if either_zero or len(options) > 1:
            values = [value for _, value in options]
            guesses = [-value if negated else value for other, negated in self.correspondence.sites(site)
                       if (value := self.value_at(other)) is not None]
            picks = list(dict.fromkeys([*(g for g in guesses if self._permits(site, values, either_zero, g)), *values]))
            if len(picks) > 1:
                attempt.alternatives.setdefault(site[0], []).append((site, len(picks)))
            pick = picks[self._overrides.get(site, 0) % len(picks)]
            if pick != values[0]:
                attempt.unwritten.add(site)
            needs_none = site[1] == ON_NAN or site[0].op == "arbitrary"
            licences = [] if needs_none else self._licences(options, pick)
            attempt.licences.update(licences)
            if Licence.CONTRACT in licences or Licence.FMULADD in licences:
                self._note_contraction(attempt, *site)
        attempt.values[site] = pick
        return pick

    def _note_contraction(self, attempt: Attempt, reader: Term, index: int) -> None:
        producer = reader.args[index]
        while producer.op in ("fneg", "fabs", "fpext", "poison_if"):
            producer = producer.args[-1]
        if reader.op != "fpext":
            attempt.simple_contractions &= (reader.op in ("fadd", "fsub") and producer.op == "fmul"
                                            and reader not in attempt.unrounded_readers)
        attempt.unrounded_readers.add(reader)

    def _permits(self, site: Site, options: Sequence[int], either_zero: bool, value: int) -> bool:
        if site[1] == ON_NAN:
            kind, alternatives, _ = self.form.node(value)
            return self._implications.holds(alternatives[-1] if kind == "choice" else value, options[-1])
        return site[0].op == "arbitrary" or self._covers(options, either_zero, value)

    def _covers(self, options: Sequence[int], either_zero: bool, value: int) -> bool:
        """Whether `value` is one of `options`, however the target's choices in it fall."""
        if value in options:
            return True
        if either_zero:
            options, value = [self.form.loose(option) for option in options], self.form.loose(value)
        stack, seen = [value], set()
        while stack:
            value = stack.pop()
            if value in options or value in seen or (either_zero and self.form.loose(value) in options):
                continue
            seen.add(value)
            kind, alternatives, _ = self.form.node(value)
            if kind != "choice":
                return False
            stack += [x if value > 0 else -x for x in alternatives]
        return True

    def _licences(self, options: Sequence[Option], pick: int) -> list[Licence]:
        """What lets the source give the value that `pick` has when the target runs as written."""
        written = [pick]
        while (node := self.form.node(written[-1]))[0] == "choice" and all(written[-1] != x for _, x in options):
            written.append(node[1][0] if written[-1] > 0 else -node[1][0])
        for licence, value in options:
            if value == written[-1]:
                return [licence] if licence else []
        loose = {self.form.loose(value) for value in written}
        other = next((licence for licence, value in options if self.form.loose(value) in loose), None)
        return [Licence.NSZ, other] if other else [Licence.NSZ]

    def _cross(self, attempt: Attempt, term: Term, bridge: Bridge) -> None:
        local: dict[Term, State] = {}
        for inner in bridge.cone:
            local[inner] = self._target.step(inner, [local.get(arg) or self.states[arg]._replace(poison=None)
                                                     for arg in inner.args])
        # The source may be poison wherever the cone itself is. Poison from below is compared at the outputs.
        own: Any = local[bridge.twin].poison if local else None
        before = attempt.states[term].poison
        joint = self.form.integer("or", BOOL, BOOL, before, own) if before and own else before or own
        value, exact = self.states[bridge.twin][:2]
        sign = -1 if bridge.negated else 1
        attempt.states[term] = State(sign * value, sign * exact if exact and bridge.keeps_exact else None, joint)
        attempt.licences |= bridge.licences
        attempt.keeps_poisoning_flags |= own is not None and not bridge.licences.isdisjoint(_REWRITING)
        attempt.crossed[term] = bridge
        attempt.simple_contractions &= bridge.licences.isdisjoint((Licence.CONTRACT, Licence.FMULADD))
        self._revised_correspondence = self._revised_correspondence or self.correspondence.own_copy()
        self.correspondence.identify(term, bridge.twin, bridge.negated)


def _left_open(form: NormalForm, values: dict[Site, int], site: Site, options: Sequence[Option],
               either_zero: bool) -> int:
    """A choice of the target, noted in `values`."""
    value: int = options[0][1]
    if len(options) > 1:
        value = form.choice(site, [option for _, option in options])
    if either_zero:
        value = form.choice((site, "zero"), [value, form.flip_zero(value)])
    values[site] = value
    return value


def _revisions(attempt: Attempt, stray: Term, current: dict[Site, int]) -> Iterator[dict[Site, int]]:
    """Settings for the open sites near a stray: one site changed, then two, then three."""
    nearby: dict[Site, int] = {}
    layer = [stray]
    for _ in range(_BLAME_DEPTH + 1):
        nearby.update(dial for term in layer for dial in attempt.alternatives.get(term, ()))
        layer = list(dict.fromkeys(arg for term in layer for arg in term.args))
    start = {site: current.get(site, 0) for site in nearby}
    for size in (1, 2, 3):
        for sites in combinations(nearby, size):
            for steps in product(*(range(1, nearby[site]) for site in sites)):
                yield start | {site: start[site] + step for site, step in zip(sites, steps, strict=True)}
