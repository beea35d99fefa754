"""Splits a problem into cases until, in each, Z3 proves the skeleton and the prover the arithmetic."""

from dataclasses import replace

from fmacontract.equivalence.skeleton.circuit import Circuit
from fmacontract.equivalence.skeleton.encoding import Strategy, is_undef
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


def prove(problem: Problem, effort: Effort, budget: Budget) -> Verdict:
    """`exact`, `allowed` or `unknown`; it looks for no input."""
    prover = _Prover(problem, effort, budget)
    strategies = [Strategy({})]
    ours, theirs = (sum(map(is_undef, homes)) for homes in (problem.source_homes, problem.target_homes))
    if ours:
        strategies.insert(ours <= theirs, Strategy({}, follows_undef=False))
    try:
        for strategy in strategies:
            if verdict := prover.attempt(strategy):
                return prover.with_licences(verdict, strategy)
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
        self._judged: dict[object, Verdict] = {}

    def attempt(self, strategy: Strategy) -> Verdict | None:
        verdicts: list[Verdict] = []
        pinned: dict[Term, Term | None] = {}
        cases: list[dict[Term, bool]] = [{}]
        while cases:
            facts = cases.pop()
            sweep = Sweep(self.problem, self.circuit, strategy._replace(facts=facts), self.budget)
            self._source_flags |= sweep.encoder.source_flags
            faults = sweep.faults()
            if faults and not self._is_impossible(facts, self.circuit.any_of(faults)):
                self.reason = "the branches, addresses or integers were not shown to agree"
            elif (verdict := self._arithmetic(sweep, pinned)).proved:
                verdicts += [verdict, Exact(SKELETON)] if faults or facts else [verdict]
                continue
            else:
                self.reason = f"the arithmetic was not shown to agree: {verdict.reason or 'it differs on some input'}"
            if (condition := sweep.condition_to_split()) is None:
                return None
            cases += [case for holds in (False, True)
                      if not self._is_impossible(case := facts | {condition: holds}, self.circuit.true)]
        return _together(verdicts)

    def with_licences(self, verdict: Verdict, strategy: Strategy) -> Verdict:
        """Names nnan and ninf on the skeleton, unless the two sides agree as written."""
        flags = self._source_flags - set(verdict.licences)
        if not flags:
            return verdict
        try:
            if self.attempt(strategy._replace(ignored_flags=POISONING)):
                return verdict
        except OutOfTime:
            pass
        return _together([verdict, Allowed(SKELETON, tuple(map(Licence, flags)))])

    def _is_impossible(self, facts: dict[Term, bool], goal: Term) -> bool:
        circuit = self.circuit
        literals = [condition if holds else circuit.negation(condition) for condition, holds in facts.items()]
        conjunction = circuit.all_of([*literals, goal])
        if 1 in circuit.samples(conjunction):
            return False
        answer = ask_z3(circuit.query([conjunction]), self.budget, "skeleton")
        if answer == "unknown" and self.budget.left <= 0.01:
            raise OutOfTime
        return answer == "unsat"

    def _arithmetic(self, sweep: Sweep, pinned: dict[Term, Term | None]) -> Verdict:
        pairs = [(view, twin.view) for view, twin in sweep.pairs.values()]
        if self.problem.has_loops:
            pairs = list(dict.fromkeys(pairs + ties(sweep, pinned)))
        if not pairs:
            return Exact(STRUCTURAL)
        source, target = zip(*pairs, strict=True)
        claim = replace(self.problem.claim, source=source, target=copied(target), poisonable=frozenset())
        key = claim.key()
        if key not in self._judged:
            self._judged[key] = judge(claim, replace(self.effort, timeout=self.budget.left, shrink=False,
                                                     brute_force=False, witnesses=False))
        return self._judged[key]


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
