"""May one function replace another? Either may be IR; the target may be lifted machine code."""

import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

from fmacontract.equivalence.doubts import objection, scope_of, why_open
from fmacontract.equivalence.evidence import told
from fmacontract.equivalence.headers import Mismatch, compare_promises, compare_types
from fmacontract.equivalence.questions import Pair, Question
from fmacontract.equivalence.skeleton.proving import STRUCTURAL, copied, prove
from fmacontract.equivalence.undef_choices import with_undef_chosen
from fmacontract.equivalence.witnesses import UNROLLINGS, Scenario, arrangements
from fmacontract.ir.execution.events import EventKind
from fmacontract.ir.execution.loops import Unexecutable
from fmacontract.ir.execution.memory import TooEntangled
from fmacontract.ir.execution.state import Options, TooLong
from fmacontract.ir.execution.world import World
from fmacontract.ir.model import Function
from fmacontract.ir.modes import Mode
from fmacontract.report.judgement import Judgement
from proofs.claims import Claim, Effort
from proofs.graphs import without_flags
from proofs.prover import judge
from proofs.smt.solvers import Budget
from proofs.verdicts import Allowed, Exact, Unknown, Verdict, Wrong
from semantics.expansion import expand
from semantics.formats import Format
from semantics.terms import ordered, paused_gc

_ALIASING_ALLOWANCE = 400  # How many stores all loads may look through, beyond one for each instruction.
_MAX_TERMS_FOR_AN_EXAMPLE = 2000
_UNVOUCHED = "the target may touch memory, point into an object or call a function where the source does not"
_SMALL = 12  # Floating-point operations.
_SECONDS_FOR_AN_EXAMPLE = 0.5


def judge_functions(source: Function, target: Function, source_mode: Mode, target_mode: Mode,
                    effort: Effort, diagnose: bool = True) -> Judgement:
    """Within `effort.timeout` in all. Without `diagnose`, a witness comes with no trace and no remedy."""
    return judge_pair(Pair(source, target, source_mode, target_mode, diagnose), effort)


def judge_pair(pair: Pair, effort: Effort) -> Judgement:
    name, file = pair.source.name, pair.source.module.name
    try:
        with paused_gc():
            compare_types(pair.source, pair.target)
            return _Checker(pair, effort).judgement()
    except (Mismatch, Unexecutable) as error:
        return Judgement(name, "unsupported", reason=str(error), file=file, line=error.line or pair.source.line)
    except (TooLong, TooEntangled) as error:
        return Judgement(
            name, "unknown", reason=f"could not run both functions: {error}", file=file, line=pair.source.line
        )


class _Checker:
    def __init__(self, pair: Pair, effort: Effort) -> None:
        self.pair, self.effort = pair, effort
        self.budget = Budget(time.monotonic() + effort.timeout, effort.emit_smt2)
        self.question = self._posed()

    def _posed(self) -> Question:
        size = len(self.pair.source.instructions()) + len(self.pair.target.instructions())
        options = Options(deadline=self.budget.deadline, memory_allowance=_ALIASING_ALLOWANCE + size // 2)
        has_poison = not self.pair.target.is_machine_code  # Bits are one of the things that poison may become.
        try:
            return Question(self.pair, World(has_poison=has_poison), options)
        except TooEntangled:
            return Question(self.pair, World(has_poison=has_poison),
                            replace(options, stores_are_events=True, memory_allowance=None))

    def judgement(self) -> Judgement:
        question = self.question
        is_pure = not question.target.needs and all(event.kind is EventKind.RETURN for event in question.target.events)
        compare_promises(self.pair.source, self.pair.target, is_pure)
        claim = question.claim(question.excuse)
        verdict: Verdict = Unknown()
        if not question.is_realistic or _has_skeleton(claim):
            # The prover can take a small claim whole. A large one has only the skeleton, and needs time for a witness.
            share = 0.4 if question.is_realistic and len(question.source.homes) < _SMALL else 0.8
            verdict = prove(question.problem(), self.effort, self.budget.share(share * self.budget.left))
        if verdict.proved:
            return self._proved(verdict)
        if question.is_realistic:
            verdict = self._with_undef_chosen(claim) or self._judged(
                replace(claim, target=copied(claim.target)), self.effort
            )
            return self._proved(verdict) if verdict.proved else told(question, verdict)
        if refuted := self._refuted(thorough=False):
            return refuted
        if question.unvouched and not prove(question.problem(only_accesses=True), self.effort, self.budget).proved:
            verdict = Unknown(reason=_UNVOUCHED) if self.budget.left > 0 else verdict
        elif proved := self._whole(claim):
            return proved
        return self._refuted(thorough=True) or told(question, Unknown(reason=why_open(question, verdict.reason)))

    def _judged(self, claim: Claim, effort: Effort, share: float = 1.0) -> Verdict:
        if not claim.source:
            return Exact(STRUCTURAL)
        return judge(claim, replace(effort, timeout=max(share * self.budget.left, 0.0)))

    def _with_undef_chosen(self, claim: Claim) -> Verdict | None:
        quick = replace(self.effort, witnesses=False, brute_force=False)
        for chosen in with_undef_chosen(claim, self.question.source.undefs.uses):
            if (verdict := self._judged(replace(chosen, target=copied(claim.target)), quick, 0.15)).proved:
                return verdict
        return None

    def _whole(self, claim: Claim) -> Judgement | None:
        """The prover on all of the claim, for where the skeleton leans on what arithmetic can give."""
        if self.question.has_loops or self.budget.left <= 0:
            return None
        verdict = self._with_undef_chosen(claim) or self._judged(replace(claim, target=copied(claim.target)),
                                                                 replace(self.effort, shrink=False), 0.6)
        return self._proved(replace(verdict, witness=None)) if verdict.proved else None

    def _proved(self, verdict: Verdict) -> Judgement:
        question = self.question
        if caveat := objection(question):
            return told(question, Unknown(verdict.method, reason=f"the two sides agree, but {caveat}"))
        scope = scope_of(question)
        if isinstance(verdict, Allowed) and verdict.witness is None and self.effort.witnesses:
            with suppress(TooLong, TooEntangled, Unexecutable):
                return self._with_example(verdict, scope) or told(question, verdict, scope=scope)
        return told(question, verdict, scope=scope)

    def _with_example(self, verdict: Verdict, scope: str) -> Judgement | None:
        """An input on which the written results differ."""
        if len(self.question.source.homes) > _MAX_TERMS_FOR_AN_EXAMPLE:
            return None
        budget = self.budget.share(_SECONDS_FOR_AN_EXAMPLE)
        scenario = Scenario(self.pair, {}, UNROLLINGS[0], budget.deadline)
        source, target = (
            without_flags(expand(side, reciprocals=False)) for side in (scenario.claim.source, scenario.claim.target)
        )
        sampling = replace(self.effort, timeout=budget.left, abstraction=False, brute_force=False, solver=False)
        found = judge(replace(scenario.claim, source=source, target=target), sampling) if source else Unknown()
        if not isinstance(found, Wrong) or not found.witness or not scenario.can_show(found.witness.output):
            return None
        return told(scenario.question, replace(verdict, witness=found.witness), scenario, scope)

    def _scenarios(self, thorough: bool) -> Iterator[Scenario]:
        for aliases in arrangements(self.pair.source)[:1 if thorough else None]:
            for unroll in UNROLLINGS[:1 if thorough or aliases else None]:
                try:
                    scenario = Scenario(self.pair, aliases, unroll, self.budget.deadline)
                except (TooLong, TooEntangled):
                    return
                yield scenario
                if not scenario.is_cut_short:
                    break

    def _refuted(self, thorough: bool) -> Judgement | None:
        effort = replace(self.effort, abstraction=False, brute_force=thorough and self.effort.brute_force)
        for scenario in self._scenarios(thorough) if self.effort.witnesses else ():
            verdict = self._judged(scenario.claim, effort, 1.0 if thorough else 0.5)
            if isinstance(verdict, Wrong) and verdict.witness and scenario.can_show(verdict.witness.output):
                return told(scenario.question, verdict, scenario)
        return None


def _has_skeleton(claim: Claim) -> bool:
    return any(not isinstance(term.type, Format) for term in ordered(claim.source + claim.target))
