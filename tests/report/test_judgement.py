from xml.etree import ElementTree

from fmacontract.report.judgement import Judgement, judgement_of
from fmacontract.report.judgement_formats import as_junit
from fmacontract.report.results import Report, Status
from proofs.claims import Claim
from proofs.prover import judge
from semantics.formats import DOUBLE, HALF
from semantics.terms import apply, variable


def test_a_witness_has_every_parameter_with_vectors_regrouped():
    lanes = variable("v[0]", HALF), variable("v[1]", HALF)
    claim = Claim(lanes, (lanes[0], apply("fabs", lanes[1], flags=frozenset({"ninf"}))))
    parameters = {"v": lanes, "unused": variable("unused", DOUBLE)}
    witness = judgement_of("f", claim, judge(claim), parameters=parameters, vector=True).to_json()["witness"]
    assert witness["inputs"] == {"v": witness["source"], "unused": "0x0000000000000000"}
    assert witness["source"][0] == witness["target"][0] and witness["source"][1] != witness["target"][1]


def test_poison_is_spelled_out():
    x = variable("x", HALF)
    claim = Claim((apply("fneg", x),), (apply("fneg", x, flags=frozenset({"nnan"})),))
    result = judgement_of("f", claim, judge(claim))
    assert (result.status, result.to_json()["witness"]["target"]) == (Status.FAULT, "poison")
    assert "drop `nnan` from the target" in result.describe()


def test_junit_survives_any_name_and_never_passes_the_undecided():
    report = Report([Judgement("a\x01<b>]]>", "unknown", reason="&")])
    (case,) = ElementTree.fromstring(as_junit(report)).iter("testcase")
    assert case.get("name") == "a\ufffd<b>]]>"
    assert case.find("error").text.endswith("&")
