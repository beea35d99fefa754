import json
import subprocess
import sys
from xml.etree import ElementTree

import pytest

import fmacontract
from fmacontract.commands.prove import command as api
from fmacontract.report.judgement_formats import as_junit, as_sarif, as_text
from fmacontract.support.parallel.worker import Lost
from tests.harness import ROOT, invoke

FIXTURES = ROOT / "tests/fixtures"
RULES = """
rule good
  fadd nsz x, 0.0 => x
rule bad
  fadd x, 0.0 => x
rule known-bad
  expect refuted
  fmul x, 0.0 => 0.0
"""


@pytest.fixture
def in_this_process(monkeypatch):
    monkeypatch.setattr(api, "run_all", lambda function, tasks, *_: [function(task) for task in tasks])


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    path = tmp_path_factory.mktemp("rules") / "a&b <c>.rules"
    path.write_text(RULES)
    return fmacontract.prove(path, types="float", denormal_fp_math="ieee")


def test_text(report):
    lines = as_text(report).splitlines()
    assert report.status == 1
    assert lines[0].startswith("good: allowed under nsz (")
    assert lines[2].endswith("a&b <c>.rules:4: bad: wrong (sampling)")
    assert "    x = 0x80000000 (-0.0)" in lines
    assert lines[-1] == "1 allowed, 2 wrong"


def test_junit(report):
    root = ElementTree.fromstring(as_junit(report))
    assert (root.get("tests"), root.get("failures"), root.get("errors")) == ("3", "1", "0")
    (failed,) = root.findall(".//testcase[failure]")
    assert (failed.get("name"), failed.get("line")) == ("bad", "4")
    assert failed.get("file").endswith("a&b <c>.rules")


def test_sarif(report):
    (result,) = json.loads(as_sarif(report))["runs"][0]["results"]
    place = result["locations"][0]["physicalLocation"]
    assert (result["level"], place["region"]["startLine"]) == ("error", 4)
    assert place["artifactLocation"]["uri"].endswith("a%26b%20%3Cc%3E.rules")


def keeps(old, new):
    """Whether everything in an old report is still there; a later version may add fields."""
    if isinstance(old, dict):
        return isinstance(new, dict) and all(key in new and keeps(value, new[key]) for key, value in old.items())
    return old is None or type(old) is type(new)


def test_the_first_version_s_rules_and_report_still_hold(in_this_process):
    old = json.loads((FIXTURES / "v1-prove.json").read_text())
    done = invoke("prove", FIXTURES / "v1.rules", "--format=json", "--types=half,float", "--only=[!b]*")
    new = {result["name"]: result for result in json.loads(done.stdout)["results"]}
    assert (done.exit_code, json.loads(done.stdout)["schema"]) == (0, old["schema"])
    for result in old["results"]:
        assert keeps(result, new[result["name"]])
        assert all(result[key] == new[result["name"]][key] for key in ("verdict", "licences", "outcome", "line"))


def test_options_narrow_what_is_covered(in_this_process):
    text = "rule r\n fadd (fmul a, b), c => mad a, b, c\nrule s\n requires ieee\n fneg (fneg a) => a\n"
    report = fmacontract.prove(text, mcpu="haswell", types=["half", "e4p4"], denormal_fp_math="preserve-sign")
    assert [result.scope for result in report] == ["half, e4p4 in preserve-sign; tininess after-rounding"]
    assert report.notes == ("s is left out: it cannot fire in the chosen formats and modes",)
    fused = "rule r\n fadd (fmul a, b), c => fma a, b, c\n"
    assert fmacontract.prove(fused, types="float", denormal_fp_math="ieee", fp_contract="fast")[0].verdict == "allowed"


def test_shards_cover_every_rule_once_and_the_lemmas_too(monkeypatch):
    monkeypatch.setattr(api, "run_all", lambda function, tasks, *_: [Lost("skipped")] * len(tasks))
    shards = [[result.name for result in fmacontract.prove(shard=f"{i}/3")] for i in (1, 2, 3)]
    listed = [rule["name"] for rule in json.loads(invoke("prove", "--list", "--format=json").stdout)["results"]]
    assert sorted(name for shard in shards for name in shard) == sorted([*listed, "lemma"])
    assert max(map(len, shards)) - min(map(len, shards)) <= 1


def test_emitted_queries_can_be_rechecked(in_this_process, tmp_path):
    import z3

    fmacontract.prove("rule a.b\n fsub x, y => fadd x, (fneg y)\n", denormal_fp_math="ieee", emit_smt2=tmp_path)
    queries = list((tmp_path / "a.b").glob("*.smt2"))
    assert queries
    for query in queries:
        solver = z3.Solver()
        solver.from_file(str(query))
        assert solver.check() == z3.unsat


@pytest.mark.parametrize(("option", "cause"), [
    ("--shard=3/2", "I from 1 to N"), ("--types=quad", "unknown type"), ("--types=e99p2", "exponent bits"),
    ("--tininess=soon", "unknown tininess"), ("--only=nothing", "no rule is named"), ("--timeout=nan", "positive"),
    ("missing.rules", "cannot read"),
])
def test_bad_usage(option, cause):
    done = invoke("prove", option)
    assert (done.exit_code, done.stdout) == (2, "")
    assert cause in done.stderr


def test_a_bad_file_does_not_stop_its_folder(in_this_process, tmp_path):
    (tmp_path / "a.rules").write_text("rule typo\n  fad x, y => x\n")
    (tmp_path / "b.rules").write_text("rule good\n  fneg (fneg x) => x\n")
    (tmp_path / "c.rules").write_text("rule never\n  requires ieee, flushes\n  fneg x => x\n")
    done = invoke("prove", tmp_path, "--format=json", "--types=float")
    bad, good, never = json.loads(done.stdout)["results"]
    assert (done.exit_code, good["verdict"], bad["line"]) == (2, "exact", 2)
    assert "did you mean 'fadd'" in bad["reason"] and "can never fire" in never["reason"]
    assert invoke("prove", tmp_path / "c.rules").stdout == ""


def test_the_pytest_plugin_in_a_project_with_its_own_proofs(tmp_path):
    (tmp_path / "proofs").mkdir()
    (tmp_path / "proofs/__init__.py").write_text("MINE = True\n")
    (tmp_path / "my.rules").write_text(RULES)
    (tmp_path / "70-usb.rules").write_text('# A rule for udev\nSUBSYSTEM=="usb", MODE="0666"\n')
    (tmp_path / "pytest.ini").write_text("[pytest]\nfmacontract_options = --types=float --denormal-fp-math=ieee\n")
    (tmp_path / "test_own.py").write_text(
        "import sys, proofs\n"
        "def test_own():\n"
        "    assert proofs.MINE and not {'semantics', 'z3', 'lark', 'fmacontract.support'} & set(sys.modules)\n")
    done = subprocess.run([sys.executable, "-m", "pytest", "-v", "-p", "fmacontract.pytest_plugin", "-k", "not known"],
                          cwd=tmp_path, capture_output=True, text=True,
                          env={"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "PYTHONPATH": f"{tmp_path}:{ROOT}"})
    for expected in ("my.rules::good PASSED", "my.rules::bad FAILED", "test_own PASSED", "x = 0x80000000",
                     "1 failed, 2 passed, 1 deselected"):
        assert expected in done.stdout


def test_the_second_version_s_rules_hold(in_this_process):
    report = fmacontract.prove(FIXTURES / "v2.rules")
    assert [result.name for result in report if result.status] == []
    assert len(report) == 17


@pytest.mark.parametrize("rewrite", [
    "fneg x => fmul x, -1.0",
    "select (fcmp true x, x), x, y => select (fcmp true x, y), x, y",
])
def test_a_version_says_whether_nan_bits_and_poison_count(in_this_process, rewrite):
    outcomes = [fmacontract.prove(f"version {version}\nrule r\n {rewrite}\n", types="float", denormal_fp_math="ieee")
                for version in (1, 2)]
    assert [report.status for report in outcomes] == [0, 1]
