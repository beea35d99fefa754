"""Proves one rule in every case in which it can fire, within one time limit."""

import time
from collections.abc import Hashable
from dataclasses import replace
from itertools import chain
from typing import NamedTuple

from fmacontract.commands.prove.results import RuleJudgement, RuleOutcome, judgement_for
from fmacontract.report.judgement import judgement_of
from fmacontract.rules.coverage import Coverage, Instance, describe, describe_setting
from fmacontract.rules.instances import DIVISION_OUTPUT
from fmacontract.rules.model import Promise, Rule, Setting
from fmacontract.support.errors import InputError
from proofs.assumptions import satisfiable
from proofs.cases import RelatedClaims
from proofs.claims import Claim, Effort
from proofs.prover import judge
from proofs.verdicts import Allowed, Exact, Method, Unknown, Verdict, Wrong
from semantics.flags import CONTRACT, Licence
from semantics.terms import reflagged

DEFAULT_TIMEOUT = 60.0
FIRST_TRY_SHARE = 0.1  # Of the time left, so that one hard case cannot hide a later one that is plainly wrong.
_CONTRACTION = {Licence.CONTRACT, Licence.FMULADD, Licence.FLUSH}


class _Decided(NamedTuple):
    setting: Setting
    claim: Claim
    verdict: Verdict
    outcome: RuleOutcome


class Clock:
    """Hands out what is left of one time limit."""

    def __init__(self, effort: Effort) -> None:
        self._effort = effort
        self.confirms = True  # Whether Z3 is also asked what the normal form has proved, if the effort says so.
        self.claims = RelatedClaims()
        self._deadline = time.monotonic() + effort.timeout

    def effort(self, share: float = 1.0) -> Effort:
        return replace(self._effort, timeout=self._seconds(share))

    def _seconds(self, share: float) -> float:
        return max(self._deadline - time.monotonic(), 0.0) * share

    def judge(self, claim: Claim, share: float = 1.0, *, witnesses: bool = True, brute_force: bool = True) -> Verdict:
        seconds = self._seconds(share)
        if not seconds:
            return Unknown(reason=f"not tried: the limit of {self._effort.timeout:g} s was spent")
        effort = replace(self._effort, timeout=seconds, witnesses=witnesses,
                         brute_force=brute_force and self._effort.brute_force,
                         solver=self.confirms and self._effort.solver)
        verdict = judge(claim, effort, self.claims)
        if isinstance(verdict, Allowed) and (verdict.witness or self._effort.granted):
            # The rule's report names these whatever its other cases need.
            self._effort = replace(self._effort, granted=self._effort.granted.union(verdict.licences))
        return verdict


def prove_rule(rule: Rule, coverage: Coverage | None = None, effort: Effort | None = None) -> RuleJudgement:
    """`effort.timeout` is for the whole rule. Raises InputError for a rule that can never fire."""
    coverage = coverage or Coverage()
    clock = Clock(effort or Effort(timeout=DEFAULT_TIMEOUT, solver=True))
    cases = list(coverage.cases(rule))
    require_possible(rule, coverage, clock)
    decided: list[_Decided] = []
    proofs: dict[Hashable, _Decided] = {}
    has_example = False
    for case in cases:
        setting, claim = case
        if alike := proofs.get(key := clock.claims.essence(claim)):
            decided.append(alike._replace(setting=setting))
            continue
        # Z3 has proved the normal form's lemmas. It confirms the rule too in the first formats, in each single mode.
        first = cases[0][0]
        has_first_formats = (setting.wide, setting.narrow) == (first.wide, first.narrow)
        clock.confirms = has_first_formats and setting.environment.denormal_f32 in (
            None, first.environment.denormal_f32)
        # One example of differing bits is enough, and searching for one costs more than most proofs.
        search = rule.expect_refuted or not has_example
        decided.append(_decide(rule, case, clock, search=search, last_try=False))
        has_example |= decided[-1].verdict.witness is not None
        if decided[-1].outcome is RuleOutcome.REFUTED:
            return _report_case(rule, decided[-1])
        if decided[-1].outcome is RuleOutcome.PROVED:
            proofs[key] = decided[-1]
    undecided = [i for i, one in enumerate(decided) if one.outcome is RuleOutcome.UNDECIDED]
    for i in undecided:
        again = _decide(rule, cases[i], clock, search=True, last_try=True)
        if again.outcome is RuleOutcome.REFUTED:
            return _report_case(rule, again)
        if again.verdict.method != Method.NONE or again.outcome is RuleOutcome.PROVED or i == undecided[0]:
            decided[i] = again
    left = [one for one in decided if one.outcome is RuleOutcome.UNDECIDED]
    if left:
        return _report_case(rule, left[0], f"; {len(left)} of {len(decided)} cases are undecided")
    return _report_proof(rule, decided, coverage)


def require_possible(rule: Rule, coverage: Coverage, clock: Clock) -> None:
    """A rule that can never fire would be proved whatever it said."""
    for _, claim in chain(coverage.cases(rule), Coverage(langrefs=(22, 23)).cases(rule)):
        if not claim.assumptions:
            return
        if satisfiable(claim.assumptions, claim.environment, clock.effort(FIRST_TRY_SHARE)) is not False:
            return
    guards = ", ".join(map(str, rule.requires))
    cause = f"nothing satisfies 'requires {guards}'" if guards else "no choice of types fits it"
    raise InputError(f"rule '{rule.name}' can never fire: {cause}", rule.file, rule.line)


def _decide(rule: Rule, case: Instance, clock: Clock, *, search: bool, last_try: bool) -> _Decided:
    setting, claim = case
    share = 1.0 if last_try else FIRST_TRY_SHARE
    verdict = clock.judge(claim, share, witnesses=search, brute_force=last_try)
    outcome = _outcome(rule, verdict)
    if outcome is RuleOutcome.UNDECIDED and not search:
        return _decide(rule, case, clock, search=True, last_try=last_try)
    if outcome is RuleOutcome.UNDECIDED and verdict.proved and rule.claim is Promise.CONTRACTION:
        # That the proof used another licence does not show that it needed one.
        bare = replace(claim, source=reflagged(claim.source, keep=CONTRACT),
                       target=reflagged(claim.target, keep=CONTRACT))
        outcome = _outcome(rule, clock.judge(bare, share, brute_force=last_try))
    return _Decided(setting, claim, verdict, outcome)


def _outcome(rule: Rule, verdict: Verdict) -> RuleOutcome:
    if isinstance(verdict, Wrong):
        return RuleOutcome.REFUTED
    if isinstance(verdict, Allowed) and rule.claim is Promise.EXACT:
        return RuleOutcome.REFUTED if verdict.witness else RuleOutcome.UNDECIDED
    if isinstance(verdict, Allowed) and rule.claim is Promise.CONTRACTION and set(verdict.licences) - _CONTRACTION:
        return RuleOutcome.UNDECIDED
    return RuleOutcome.PROVED if verdict.proved else RuleOutcome.UNDECIDED


def _report_case(rule: Rule, one: _Decided, remark: str = "") -> RuleJudgement:
    if one.verdict.witness and one.verdict.witness.output == DIVISION_OUTPUT:
        remark = "; a division of the target is undefined where none of the source is (shown as 1 and 0)"
    scope = describe_setting(rule, one.setting) + remark
    return judgement_for(rule, judgement_of(rule.name, one.claim, one.verdict, scope=scope), one.outcome)


def _report_proof(rule: Rule, decided: list[_Decided], coverage: Coverage) -> RuleJudgement:
    verdicts = [one.verdict for one in decided]
    example = next((one for one in decided if one.verdict.witness), decided[0])
    kind = Exact if all(isinstance(verdict, Exact) for verdict in verdicts) else Allowed
    methods = dict.fromkeys(method for verdict in verdicts for method in verdict.method.split("+"))
    licences = {licence for verdict in verdicts for licence in verdict.licences}
    bounds = {verdict.bound for verdict in verdicts if isinstance(verdict, Allowed)}
    overall = kind("+".join(methods), tuple(licence for licence in Licence if licence in licences),
                   example.verdict.witness, bounds.pop() if len(bounds) == 1 else "")
    scope = describe(rule, [one.setting for one in decided], coverage)
    return judgement_for(rule, judgement_of(rule.name, example.claim, overall, scope=scope), RuleOutcome.PROVED)
