import json
import sys

import pytest

import fmacontract
from tests.harness import ROOT, invoke, needs, run

SOUND = """define float @doubled(float %x) {
  %a = fmul float %x, 1.0
  %r = fadd float %a, -0.0
  ret float %r
}
define float @untouched(float %x) {
  ret float %x
}
"""
# LLVM 22 drops the fabs, although under nsz the root of a zero may be -0.
FAULTY = """define float @root(float %x) {
  %slot = alloca float
  store float %x, ptr %slot
  %y = load float, ptr %slot
  %s = call nnan nsz float @llvm.sqrt.f32(float %y)
  %r = call float @llvm.fabs.f32(float %s)
  ret float %r
}
"""
OUTER_FLAG = """define float @{0}(float %x) {{
  %a = fmul float %x, 3.0
  %r = fadd contract float %a, 15.0
  ret float %r
}}
"""
FUSED = """define float @{0}(float %x) {{
  %r = call float @llvm.fma.f32(float %x, float 3.0, float 15.0)
  ret float %r
}}
"""


def test_only_changed_functions_are_judged():
    report = fmacontract.check(SOUND, passes="instcombine")
    assert [(result.name, result.verdict, result.line) for result in report] == [("doubled", "exact", 1)]
    assert "changed 1 of 2 functions" in report.notes[-1]


def test_the_optimiser_is_told_the_mode():
    text = "define i1 @f() {\n %r = fcmp oeq float 0x36A0000000000000, 0.0\n ret i1 %r\n}\n"
    assert fmacontract.check(text, passes="instcombine", denormal_fp_math="preserve-sign").status == 0


@pytest.mark.parametrize("opt_path", [None, pytest.param("opt-22", marks=needs("opt-22"))])
def test_bisecting_names_the_pass_and_shows_the_function(opt_path):
    (result,) = fmacontract.check(FAULTY, passes="sroa,instcombine", bisect=True, opt_path=opt_path)
    assert (result.verdict, result.cause, result.to_json()["pass"]) == ("wrong", "zero-sign", "InstCombinePass")
    assert "fabs" in result.before and "alloca" not in result.before and "fabs" not in result.after


@needs("opt-22")
@pytest.mark.parametrize("options", ["-print-changed", "-print-after-all", "-print-changed -print-module-scope"])
def test_a_dump_is_judged_pass_by_pass(options):
    dump = run("sh", "-c", f"opt-22 -S -passes=sroa,instcombine {options} 2>&1", stdin=SOUND + FAULTY)
    results = json.loads(invoke("check", "-", "-j1", "--format=json", stdin=dump).stdout)["results"]
    assert {(result["name"], result["verdict"], result["pass"]) for result in results} == {
        ("doubled", "exact", None), ("root", "wrong", "InstCombinePass")}


@needs("opt-22")
def test_a_dump_without_its_metadata_accuses_no_pass():
    text = """define i1 @f(ptr %p) {
  %v = load i8, ptr %p, !range !0
  %r = icmp ult i8 %v, 2
  ret i1 %r
}
!0 = !{i8 0, i8 2}
"""
    dump = run("sh", "-c", "opt-22 -disable-output -passes=instcombine -print-changed 2>&1", stdin=text)
    (result,) = fmacontract.check(dump)
    assert result.verdict in ("unknown", "exact")


def test_what_a_pass_knows_of_callers_is_no_fault():
    text = """define internal float @half(float %x) noinline {
  %r = fmul float %x, 0.5
  ret float %r
}
define float @f() {
  %r = call float @half(float 3.0)
  ret float %r
}
"""
    assert {result.verdict for result in fmacontract.check(text, passes="ipsccp")} <= {"unknown", "unsupported"}


@pytest.fixture
def faults(tmp_path):
    names = ["first", "second"]
    (tmp_path / "old.ll").write_text("".join(map(OUTER_FLAG.format, names)) + FAULTY)
    without_fabs = FAULTY.replace("ret float %r", "ret float %s")
    (tmp_path / "new.ll").write_text("".join(map(FUSED.format, names)) + without_fabs)
    return tmp_path / "old.ll", tmp_path / "new.ll", "-j1"


def test_wrong_verdicts_are_grouped_by_cause(faults):
    shown = invoke("check", *faults).stdout
    assert "2 outer-flag" in shown and "first, second" in shown and "1 zero-sign" in shown


def test_a_baseline_accepts_what_it_lists_and_no_more(faults, tmp_path):
    baseline, stored = tmp_path / "accepted.json", ROOT / "tests/fixtures/verdicts-1.json"
    assert invoke("check", *faults, "--write-baseline", baseline).exit_code == 0
    assert json.loads(baseline.read_text()) == json.loads(stored.read_text())
    assert invoke("check", *faults, "--baseline", stored).stdout == "3 wrong; 3 in the baseline\n"
    faults[1].write_text(faults[1].read_text().replace("15.0", "16.0", 1))  # Still wrong, but for another cause.
    result = invoke("check", *faults, "--baseline", stored)
    assert result.exit_code == 1 and "first: wrong" in result.stdout and "second" not in result.stdout
    assert invoke("check", *faults, "--write-baseline", faults[0]).exit_code == 2


def test_a_pass_that_the_embedded_llvm_lacks_needs_an_opt(monkeypatch):
    monkeypatch.setenv("PATH", "")
    with pytest.raises(fmacontract.InputError, match="cannot run 'gvn'; name an opt"):
        fmacontract.check(SOUND, passes="gvn")
    with pytest.raises(fmacontract.InputError, match="opt failed"):
        fmacontract.check(SOUND, passes="gvn", opt_path=sys.executable)
