import pytest

from fmacontract.commands.prove.inference import infer
from fmacontract.commands.prove.soundness import prove_rule
from fmacontract.report.results import Status
from fmacontract.rules.builtin import builtin_rules
from fmacontract.rules.coverage import Coverage
from fmacontract.rules.reader import load
from fmacontract.support.errors import InputError
from proofs.claims import Effort
from semantics.environment import FLUSH, IEEE
from semantics.formats import FLOAT, HALF

TWO_MODES = Coverage(formats=(FLOAT,), float_modes=(IEEE, FLUSH))
FUSE = "fadd contract (fmul contract a, b), c => fma a, b, c"


def rule(*lines):
    return load("\n".join(["rule r", *lines, ""]))[0]


def test_a_proof_covers_every_format_and_mode_and_goes_to_z3():
    result = prove_rule(rule("claim exact", "fmul x, 2.0 => fadd x, x"))
    assert (result.verdict, result.status) == ("exact", Status.OK)
    assert "z3" in result.method
    assert result.scope == "float, double, half, bfloat in every mode; every tininess model"


def test_a_fault_in_one_mode_is_found():
    result = prove_rule(rule("requires not ieee", "fadd (fmul a, b), c => mad a, b, c"))
    assert (result.verdict, result.status) == ("wrong", Status.FAULT)
    assert result.witness.mode not in ("ieee", "preserve-sign")


def test_a_fault_in_one_format_is_found():
    text = "requires ieee(wide), ieee(narrow)", "fadd (fmul (x = fpext a), (y = fpext b)), c => fma x, y, c"
    assert prove_rule(rule(*text)).scope == "bfloat to float in ieee"


@pytest.mark.parametrize(("lines", "verdict", "outcome", "status"), [
    (("claim exact", FUSE), "allowed", "refuted", Status.FAULT),
    (("claim exact", "expect refuted", FUSE), "allowed", "refuted", Status.OK),
    (("claim contraction", FUSE), "allowed", "proved", Status.OK),
    (("claim contraction", "fadd nsz x, 0.0 => x"), "allowed", "refuted", Status.FAULT),
    (("expect refuted", FUSE), "allowed", "proved", Status.FAULT),
    (("expect refuted", "fadd x, 0.0 => x"), "wrong", "refuted", Status.OK),
    (("claim 1 ulps", "fadd (fmul a, b), c => fma a, b, c"), "wrong", "refuted", Status.FAULT),
    (("claim exact", "requires ieee, not negative_zero(x)", "fadd x, 0.0 => x"), "exact", "proved", Status.OK),
])
def test_the_claim_and_the_expectation_decide_the_status(lines, verdict, outcome, status):
    result = prove_rule(rule(*lines), TWO_MODES)
    assert (result.verdict, result.outcome, result.status) == (verdict, outcome, status)


def test_a_wrong_rule_is_explained():
    result = prove_rule(rule("fneg (d = fsub a, b) => fsub b, a"), TWO_MODES).to_json()
    assert result["witness"]["inputs"]["a"] == result["witness"]["inputs"]["b"]
    assert (result["witness"]["source"], result["witness"]["target"]) == ("0x80000000", "0x00000000")
    assert result["trace"]["source"][0] == {"name": "d", "operation": "fsub", "value": "0x00000000"}
    assert "nsz" in result["remedies"][0]


def test_running_out_of_time_is_neither_a_proof_nor_a_refutation():
    result = prove_rule(rule("expect refuted", "fadd x, 0.0 => x"), TWO_MODES, Effort(timeout=1e-9))
    assert (result.verdict, result.status) == ("unknown", Status.UNDECIDED)


@pytest.mark.parametrize("guards", ["flushes, ieee", "x > 2.0, x < 1.0", "is_nan(x), finite(x)"])
def test_an_impossible_precondition_is_an_error(guards):
    with pytest.raises(InputError, match="can never fire") as caught:
        prove_rule(rule(f"requires {guards}", "fadd x, 1.0 => x"), TWO_MODES)
    assert caught.value.line == 1


def test_a_precondition_need_not_be_possible_in_every_format():
    huge = rule("requires finite(x), x > 65504.0", "fabs x => x")
    assert prove_rule(huge, Coverage(formats=(HALF,), modes=(IEEE,))).status is Status.OK


def test_llvm_s_unlicensed_rewrites_are_refuted():
    expected = [one for one in builtin_rules() if one.expect_refuted]
    assert len(expected) >= 7
    assert {prove_rule(one).verdict for one in expected} == {"wrong"}


def test_inference_finds_the_weakest_flags_and_modes():
    def found(*lines):
        return [(one.source, one.modes, one.verdict, one.weakest) for one in infer(rule(*lines), TWO_MODES, Effort())]

    both = ("ieee", "preserve-sign")
    assert found("fmul fast x, 0.0 => 0.0") == [("fmul nnan nsz x, 0.0", both, "allowed", True)]
    assert found("fsub fast (fmul fast a, b), c => fma a, b, (fneg c)") == [
        ("fsub contract (fmul contract a, b), c", both, "allowed", True)]
    assert found("requires ieee", "fadd (fmul a, b), c => mad a, b, c")[-1] == (
        "fadd (fmul a, b), c", ("preserve-sign",), "exact", True)
    assert found("fadd a, b => fsub a, b")[0][2] == "wrong"
