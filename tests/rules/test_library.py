"""No shipped rule carries a guard or a flag that it could do without."""

import time
from dataclasses import replace
from functools import partial

import pytest

from fmacontract.rules.builtin import builtin_rules
from fmacontract.rules.coverage import Coverage
from fmacontract.rules.instances import claim_of
from fmacontract.rules.model import nodes_under
from proofs.cases import cases_of
from proofs.claims import Effort
from proofs.decision import Proof, Stages
from proofs.prover import judge
from proofs.smt.solvers import Budget
from semantics.environment import FLUSH, IEEE
from semantics.flags import Licence
from semantics.formats import BFLOAT, FLOAT, HALF

APPLIED = [rule for rule in builtin_rules() if not rule.expect_refuted]
COVERAGE = Coverage(formats=(FLOAT, HALF, BFLOAT), langrefs=(22, 23))
EFFORT = Effort(brute_force=False, shrink=False)


def without_flag(rule, changed, flag):
    copies = {}
    for node in nodes_under([rule.source, rule.target]):
        flags = node.flags - {flag} if node is changed else node.flags
        copies[node] = replace(node, args=tuple(copies[arg] for arg in node.args), flags=flags)
    return replace(rule, source=copies[rule.source], target=copies[rule.target])


def weakenings(rule):
    """Each weaker rule's name, with the claims that it adds to the rule's own."""
    for guard in rule.requires:
        weaker = replace(rule, requires=tuple(other for other in rule.requires if other is not guard))
        added = [claim for setting, claim in COVERAGE.cases(weaker) if claim_of(rule, setting) is None]
        yield str(guard), added or (claim for _, claim in COVERAGE.cases(weaker))
    for node in nodes_under([rule.source]):
        for flag in sorted(node.flags):
            yield f"{flag} on {node}", (claim for _, claim in COVERAGE.cases(without_flag(rule, node, flag)))


def loses_its_proof(claim):
    """Only the normal form reasons about reassoc, and what reassoc permits cannot be listed to refute it."""
    decisions = (Stages(case, EFFORT, Budget(time.monotonic() + EFFORT.timeout)) for case in cases_of(claim))
    return not all(isinstance(decision.quickly(), Proof) for decision in decisions)


def is_refuted(claim, claims_exact):
    verdict = judge(claim, EFFORT)
    return verdict.kind == "wrong" or (claims_exact and verdict.kind == "allowed" and verdict.witness is not None)


@pytest.mark.parametrize("rule", APPLIED, ids=lambda rule: rule.name)
def test_dropping_a_guard_or_a_flag_loses_the_proof(rule):
    regroups = any("reassoc" in node.flags for node in rule.nodes)
    fails = loses_its_proof if regroups else partial(is_refuted, claims_exact=rule.claim == "exact")
    if regroups:
        assert not fails(next(COVERAGE.cases(rule))[1])
    assert [name for name, claims in weakenings(rule) if not any(map(fails, claims))] == []


@pytest.mark.parametrize("rule", [rule for rule in APPLIED if any("nsz" in node.flags for node in rule.nodes)],
                         ids=lambda rule: rule.name)
def test_a_rule_holds_under_llvm_23_s_nsz_unless_it_says_otherwise(rule):
    coverage = Coverage((FLOAT, HALF), (IEEE,), (IEEE, FLUSH), langrefs=(23,))
    verdicts = [judge(claim, replace(EFFORT, witnesses=False, granted=frozenset(Licence)))
                for _, claim in coverage.cases(rule)]
    assert all(verdict.proved for verdict in verdicts)
    assert bool(verdicts) != bool(rule.tests("langref"))
