import json
from xml.etree import ElementTree

import pytest

from fmacontract import InputError, check
from tests.equivalence.pairs import function
from tests.harness import invoke

SPLIT = "%p = fmul T %a, %b; %r = fadd T %p, %c"
LICENSED = SPLIT.replace(" T", " contract T")
FUSED = "%r = fma(%a, %b, %c)"
GOOD = function("src_good", LICENSED) + function("tgt_good", FUSED)
BAD = function("src_bad", SPLIT) + function("tgt_bad", FUSED)


def verdicts(report):
    return [(result.name, result.verdict) for result in report]


def test_pairs_within_a_file():
    assert verdicts(check(BAD + function("helper", SPLIT) + GOOD)) == [("src_bad", "wrong"), ("src_good", "allowed")]


@pytest.mark.parametrize(
    ("text", "cause"),
    [(function("f", SPLIT), "nothing to check"), (GOOD + function("tgt", SPLIT), "@tgt has no partner: define @src")],
)
def test_nothing_is_passed_over_in_silence(text, cause):
    with pytest.raises(InputError, match=cause):
        check(text)


def test_two_files_pair_by_name():
    report = check(function("f", LICENSED) + function("g", SPLIT), function("h", SPLIT) + function("f", FUSED))
    assert verdicts(report) == [("f", "allowed"), ("g", "unsupported")]
    assert report.status == 3 and report.notes[0].endswith(": h")
    assert verdicts(check(function("f", LICENSED), function("g", FUSED))) == [("f", "allowed")]


def test_snippets_pair_their_inputs_and_results_by_name():
    source = "%n = fneg float %c\n%r = fsub float %a, %b\n"
    assert check(source, "%m = fneg float %b\n%n = fneg float %c\n%s = fadd float %m, %a\n")[0].verdict == "exact"
    assert check(source, "%n = fneg float %c\n%r = fsub float %b, %a\n")[0].verdict == "wrong"
    assert check(source, "%n = fneg float %a\n%r = fsub float %a, %b\n")[0].verdict == "wrong"
    assert check(source, "%r = fsub float %a, %b\n")[0].verdict == "unsupported"


def test_folders_and_several_files(tmp_path):
    for name, text in {
        "old/x.ll": function("f", LICENSED),
        "new/x.ll": function("f", FUSED),
        "all/good.ll": GOOD,
        "all/bad.ll": BAD,
    }.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    assert invoke("check", tmp_path / "old", tmp_path / "new").stdout.startswith("f: allowed under contract")
    assert invoke("check", "-j1", tmp_path / "all").stdout.endswith("1 allowed, 1 wrong\n")
    assert invoke("check", "-j1", "--each", tmp_path / "all/good.ll", tmp_path / "all/bad.ll").exit_code == 1
    assert invoke("check", tmp_path / "old", tmp_path / "all").exit_code == 2


def test_workers_give_the_same_report():
    assert check(GOOD + BAD, jobs=2).to_json() == check(GOOD + BAD).to_json()


def test_formats_and_exit_statuses():
    def output(name):
        result = invoke("check", "-", "-j1", "--format", name, stdin=GOOD + BAD)
        assert result.exit_code == 1
        return result.stdout

    assert [result["verdict"] for result in json.loads(output("json"))["results"]] == ["allowed", "wrong"]
    assert len(ElementTree.fromstring(output("junit")).findall(".//failure")) == 1
    assert len(json.loads(output("sarif"))["runs"][0]["results"]) == 1
    assert "src_bad: wrong" in output("text")
    assert invoke("check", "-", stdin=GOOD).exit_code == 0
    assert invoke("check", "-", "--timeout=0", stdin=GOOD).exit_code == 2


def test_queries_are_written_also_where_the_normal_form_decides(tmp_path):
    assert check(GOOD, emit_smt2=tmp_path / "queries")[0].verdict == "allowed"
    assert "(check-sat)" in next((tmp_path / "queries").iterdir()).read_text()
