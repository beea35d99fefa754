import json
import random

import pytest

import fmacontract
from fmacontract.commands.audit.baseline import read_baseline
from tests.harness import ROOT, invoke

FIXTURES = ROOT / "tests" / "fixtures"
MODULE = (FIXTURES / "audited.ll").read_text()
BASELINE = FIXTURES / "baseline-1.json"


def test_low_sites_are_hidden_unless_asked_for():
    done = invoke("audit", "-", stdin=MODULE)
    assert done.exit_code == 1
    assert "<stdin>:4: high: domain-error in @height" in done.stdout and "@axpy" not in done.stdout
    assert "4 sites: 2 high, 1 medium, 1 low" in done.stdout
    assert "low: last-bits in @axpy" in invoke("audit", "-", "--all", stdin=MODULE).stdout


def test_json_has_one_result_per_site():
    results = json.loads(invoke("audit", "-", "--format=json", stdin=MODULE).stdout)["results"]
    assert [(r["function"], r["severity"], bool(r["witness"]), bool(r["remedy"])) for r in results] == [
        ("height", "high", True, True), ("cross", "medium", True, True), ("axpy", "low", False, False),
        ("renormalise", "high", True, True)]


@pytest.mark.parametrize(("name", "statuses"), [("height", (1, 1, 1, 0)), ("cross", (0, 1, 1, 0)),
                                                ("axpy", (0, 0, 1, 0))])
def test_fail_on(name, statuses):
    text = next("define" + part for part in MODULE.split("define") if f"@{name}(" in part)
    assert tuple(invoke("audit", "-", f"--fail-on={level}", stdin=text).exit_code
                 for level in ("high", "medium", "low", "never")) == statuses


def test_several_cpus_show_where_targets_differ():
    text = MODULE.replace(") {", ') "target-cpu"="x86-64" {')
    report = fmacontract.audit(text, mcpu=["haswell", "gfx906"])
    assert report[-1].cpus == {"x86-64": "unfused", "haswell": "unfused", "gfx906": "high"}
    alone = fmacontract.audit(text)
    assert len(alone) == 0 and any("--any-cpu" in note for note in alone.notes)
    assert len(fmacontract.audit(text, any_cpu=True)) == 4


def test_unflagged_code_is_rated_only_under_fast_contraction():
    text = MODULE.replace("contract ", "")
    assert "--fp-contract=fast" in " ".join(fmacontract.audit(text).notes)
    assert len(fmacontract.audit(text, fp_contract="fast")) == 4


def test_sarif_has_places_and_fingerprints():
    run, = json.loads(invoke("audit", FIXTURES / "audited.ll", "--format=sarif").stdout)["runs"]
    assert [(r["level"], r["locations"][0]["physicalLocation"]["region"]["startLine"]) for r in run["results"]] == [
        ("error", 4), ("warning", 12), ("error", 26)]
    assert {r["ruleId"] for r in run["results"]} <= {rule["id"] for rule in run["tool"]["driver"]["rules"]}
    assert all(r["partialFingerprints"] for r in run["results"])


def test_the_first_baseline_version_survives_moved_lines_and_renamed_values():
    moved = "; new\n\n" + MODULE.replace("%d", "%renamed").replace("  %rr =", "  %u = fneg double %r\n  %rr =")
    done = invoke("audit", "-", "--baseline", BASELINE, stdin=moved)
    assert done.exit_code == 0 and "3 in the baseline" in done.stdout and "@height" not in done.stdout


def test_a_second_finding_like_an_accepted_one_fails():
    doubled = MODULE.replace("  ret float %z", "  %again = fsub contract float %q, %p\n"
                             "  store float %again, ptr null\n  ret float %z")
    report = fmacontract.audit(doubled, baseline=BASELINE)
    assert [finding.function for finding in report if finding.fails] == ["cross"]


def test_a_written_baseline_accepts_the_findings_and_notices_when_they_go(tmp_path):
    path = tmp_path / "baseline.json"
    assert invoke("audit", "-", "--write-baseline", path, stdin=MODULE).exit_code == 0
    path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n"))
    assert read_baseline(path) == read_baseline(BASELINE)
    done = invoke("audit", "-", "--baseline", path, stdin=MODULE.replace("fsub contract", "fsub"))
    assert done.exit_code == 0 and "not found this time: 2 findings" in done.stderr


@pytest.mark.parametrize(("text", "cause"), [
    ("{\n", "not a baseline"), ("[]\n", "--write-baseline"), ("[" * 100_000 + "\n", "nests too deeply"),
    ('{"fmacontract-baseline": 2, "findings": []}\n', "version 2"),
    ('{"fmacontract-baseline": 1, "findings": [{}]}\n', "finding 1"),
], ids=range(5))
def test_a_bad_baseline_names_the_cause(text, cause):
    with pytest.raises(fmacontract.InputError, match=cause):
        read_baseline(text)


def test_a_mutated_baseline_is_read_or_refused():
    rng, text, refused = random.Random(0), BASELINE.read_text(), 0
    for _ in range(500):
        at = rng.randrange(len(text))
        noise = rng.choice(["", "[", "null", "-", '"', "1e999", "{}"])
        try:
            read_baseline(text[:at] + noise + text[at + rng.randrange(9):] + "\n")
        except fmacontract.InputError:
            refused += 1
    assert 0 < refused < 500


def test_a_baseline_accepts_a_site_that_is_now_rated_as_another_kind():
    divided = MODULE.replace("  ret float %z", "  %r = fdiv float 1.0, %z\n  ret float %r")
    report = fmacontract.audit(divided, baseline=BASELINE)
    assert (report[1].kind, report.status) == ("division", 0)


def test_a_baseline_does_not_take_an_inputs_place(tmp_path):
    first, second = tmp_path / "a.ll", tmp_path / "b.ll"
    for path in first, second:
        path.write_text(MODULE)
    assert invoke("audit", "--write-baseline", first, second).exit_code == 2
    assert first.read_text() == MODULE


def test_a_named_cpu_is_rated_beside_the_files_own():
    text = 'target triple = "x86_64-linux-gnu"\n' + MODULE.replace(") {", ') "target-cpu"="x86-64" {')
    assert fmacontract.audit(text, mcpu="apple-m1")[0].cpus == {"x86-64": "unfused", "apple-m1": "high"}


def test_ir_that_licenses_nothing_is_not_a_clean_result():
    text = MODULE.replace("contract ", "")
    done = invoke("audit", "-", stdin=text)
    assert done.exit_code == 3 and "incomplete" in done.stdout
    assert invoke("audit", "-", "--fp-contract=on", stdin=text).exit_code == 0


def test_nvptx_fuses_without_flags():
    text = 'target triple = "nvptx64-nvidia-cuda"\n' + MODULE.replace("contract ", "")
    assert len(fmacontract.audit(text)) == 4 and len(fmacontract.audit(text, fp_contract="on")) == 0
