"""Seeded slices of the soundness campaign."""


import pytest

from proofs.claims import Effort
from proofs.decision import Stages
from proofs.prover import judge
from tests.campaign.native.batch import findings
from tests.campaign.trial import Trial


def test_a_slice_of_the_campaign_has_no_false_verdict():
    tried = [(trial, trial.verdict(timeout=1)) for trial in map(Trial, range(1000, 1080))]
    assert [str(trial) for trial, verdict in tried if trial.is_false(verdict)] == []
    assert {"exact", "allowed", "wrong"} <= {verdict.kind for _, verdict in tried}


def test_the_oracle_catches_each_kind_of_false_verdict():
    by_kind = {}
    for trial in map(Trial, range(40)):
        verdict = judge(trial.claim, Effort(timeout=0.3, brute_force=False))
        by_kind.setdefault(verdict.kind if verdict.witness or verdict.kind == "exact" else None, (trial, verdict))
    assert by_kind["wrong"][0].is_false(by_kind["allowed"][1])
    assert by_kind["allowed"][0].is_false(by_kind["exact"][1])
    assert not by_kind["allowed"][0].fails_at(by_kind["allowed"][1].witness)


@pytest.mark.parametrize("stage", [Stages.normal_form, Stages.abstraction, Stages.sweep])
def test_a_stage_alone_proves_only_what_holds(stage):
    if stage is Stages.sweep:
        pytest.importorskip("llvmlite")
    trials = [trial for trial in map(Trial, range(2000, 2030)) if len(trial.mode.cases()) == 1]
    proved = [trial for trial in trials if trial.proved_by(stage)]
    assert len(trials) // 3 < len(proved) < len(trials)
    assert [str(trial) for trial in proved if not trial.holds()] == []


def test_a_slice_against_native_execution_has_no_false_verdict():
    pytest.importorskip("llvmlite")
    found = findings(range(80))
    assert found.false == []
    assert found.outcomes["exact"] > 40 and found.outcomes["wrong"] > 5
