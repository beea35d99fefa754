"""Splits a problem into cases until, in each, Z3 proves the skeleton and the prover the arithmetic."""

from collections.abc import Mapping
from dataclasses import replace

from fmacontract.equivalence.skeleton.circuit import Circuit
from fmacontract.equivalence.skeleton.encoding import Approach, is_undef
from fmacontract.equivalence.skeleton.loops import ChoiceInLoop, ties
from fmacontract.equivalence.skeleton.problem import Problem
from fmacontract.equivalence.skeleton.sweep import Sweep
from proofs.claims import Effort
from proofs.prover import judge
from proofs.smt.solvers import Budget, OutOfTime, ask_z3
from proofs.verdicts import Allowed, Exact, Unknown, Verdict
from semantics.flags import POISONING, Licence
from semantics.terms import Term, transform

STRUCTURAL = "structural"  # The method where the two sides become one.
SKELETON = "z3-skeleton"
_MAX_PAIRS_TRIED_APART = 64


def prove(problem: Problem, effort: Effort, budget: Budget) -> Verdict:
    """`exact`, `allowed` or `unknown`; it looks for no input."""
    prover = _Prover(problem, effort, budget)
    approaches = [Approach({})]
    ours, theirs = (sum(map(is_undef, homes)) for homes in (problem.source_homes, problem.target_homes))
    if ours:
        approaches.insert(ours <= theirs, Approach({}, follows_undef=False))
    try:
        for approach in approaches:
            if verdict := prover.attempt(approach):
                return prover.with_licences(verdict, approach)
    except OutOfTime:
        prover.reason = "out of time"
    except ChoiceInLoop as error:
        prover.reason = (
            f"the source chooses the result of %{error} once, before a loop in which the target may choose anew"
        )
    return Unknown(reason=prover.reason)


class _Prover:
    def __init__(self, problem: Problem, effort: Effort, budget: Budget) -> None:
        self.problem, self.effort, self.budget = problem, effort, budget
        self.circuit = Circuit()
        self.reason = ""
        self._source_flags: set[str] = set()

    def attempt(self, approach: Approach) -> Verdict | None:
        verdicts: list[Verdict] = []
        pinned: dict[Term, Term | None] = {}
        cases: list[dict[Term, bool]] = [{}]
        while cases:
            facts = cases.pop()
            sweep, verdict = self._case(approach._replace(facts=facts), pinned)
            if verdict:
                verdicts += [verdict, Exact(SKELETON)] if facts else [verdict]
            elif condition := sweep.condition_to_split():
                cases += [case for holds in (False, True)
                          if not self._is_impossible(case := facts | {condition: holds}, self.circuit.true)]
            else:
                return None
        return _together(verdicts)

    def _case(self, approach: Approach, pinned: dict[Term, Term | None]) -> tuple[Sweep, Verdict | None]:
        sweep, facts = Sweep(self.problem, self.circuit, approach, self.budget), approach.facts
        self._source_flags |= sweep.encoder.source_flags
        faults = sweep.faults()
        if not all(self._is_impossible(facts, goal) for goal in (sweep.without_twin, self.circuit.any_of(faults))):
            self.reason = "the branches, addresses or integers were not shown to agree"
            return sweep, None
        pairs = [(view, twin.view) for view, twin in sweep.pairs.values()]
        if self.problem.has_loops:
            pairs = list(dict.fromkeys(pairs + ties(sweep, pinned)))
        verdict = self._arithmetic(pairs, is_quick=not self.effort.solver)
        if not verdict.proved and not approach.unpaired and (dead := self._dead_and_unproved(sweep, facts)):
            return self._case(approach._replace(unpaired=dead), pinned)
        if not verdict.proved:
            verdict = self._arithmetic(pairs, is_quick=False)
        if not verdict.proved:
            self.reason = f"the arithmetic was not shown to agree: {verdict.reason}"
            return sweep, None
        return sweep, _together([verdict, Exact(SKELETON)]) if faults else verdict

    def _dead_and_unproved(self, sweep: Sweep, facts: Mapping[Term, bool]) -> frozenset[Term]:
        """Arithmetic that the target has dropped may have been paired with a stranger."""
        if len(sweep.pairs) > _MAX_PAIRS_TRIED_APART:
            return frozenset()
        return frozenset(term for term, (view, twin) in sweep.pairs.items()
                         if not self._arithmetic([(view, twin.view)], is_quick=True).proved
                         and self._is_impossible(facts, sweep.where_needed([term])))

    def with_licences(self, verdict: Verdict, approach: Approach) -> Verdict:
        """Names nnan and ninf on the skeleton, unless the two sides agree as written."""
        flags = self._source_flags - set(verdict.licences)
        if not flags:
            return verdict
        try:
            if self.attempt(approach._replace(ignored_flags=POISONING)):
                return verdict
        except OutOfTime:
            pass
        return _together([verdict, Allowed(SKELETON, tuple(map(Licence, flags)))])

    def _is_impossible(self, facts: Mapping[Term, bool], goal: Term) -> bool:
        circuit = self.circuit
        literals = [condition if holds else circuit.negation(condition) for condition, holds in facts.items()]
        conjunction = circuit.all_of([*literals, goal])
        if conjunction is circuit.false:
            return True
        if 1 in circuit.samples(conjunction):
            return False
        for query in dict.fromkeys(circuit.query([conjunction], is_rough) for is_rough in (True, False)):
            if ask_z3(query, self.budget, "skeleton") == "unsat":
                return True
        if self.budget.left <= 0.01:
            raise OutOfTime
        return False

    def _arithmetic(self, pairs: list[tuple[Term, Term]], is_quick: bool) -> Verdict:
        if not pairs:
            return Exact(STRUCTURAL)
        source, target = zip(*pairs, strict=True)
        claim = replace(self.problem.claim, source=source, target=copied(target), poisonable=frozenset())
        return judge(claim, replace(self.effort, timeout=self.budget.left * (1 if is_quick else 0.7), witnesses=False,
                                    brute_force=False, abstraction=self.effort.abstraction and not is_quick))


def copied(roots: tuple[Term, ...]) -> tuple[Term, ...]:
    """The prover tells a claim's two sides apart by their terms."""
    return transform(roots, lambda term, args: term.rebuilt(args))


def _together(verdicts: list[Verdict]) -> Verdict:
    methods = dict.fromkeys(method for verdict in verdicts for method in verdict.method.split("+"))
    method = "+".join(sorted(method for method in methods if method != STRUCTURAL)) or STRUCTURAL
    used = {licence for verdict in verdicts for licence in verdict.licences}
    if not used:
        return Exact(method)
    bounds = {verdict.bound for verdict in verdicts if verdict.licences}
    return Allowed(method, tuple(licence for licence in Licence if licence in used),
                   bound=bounds.pop() if len(bounds) == 1 else "",
                   proviso=next(filter(None, (verdict.proviso for verdict in verdicts)), ""))
