"""Each way of ruling a harm out, beside the nearest code in which it is not ruled out."""

import numpy as np
import pytest

import fmacontract

BRANCH = """define double @f(double %a, double %b, double %c, ptr %out) {
  %p = fmul contract double %a, %b
  %d = fsub contract double %p, %c
  %old = load double, ptr %out
  %negative = fcmp olt double %d, 0.0
  br i1 %negative, label %then, label %end
then:
  ACTION
  br label %end
end:
  ret double %a
}
declare void @report()
"""


def severities(text, **options):
    return [finding.severity for finding in fmacontract.audit(text, **options)]


@pytest.mark.parametrize(("action", "severity"), [
    ("%new = fadd double %old, %d\n  store double %new, ptr %out", "low"),
    ("%new = fadd double %old, 1.0\n  store double %new, ptr %out", "high"),
    ("store double %d, ptr %out", "high"),
    ("call void @report()", "high"),
])
def test_a_branch_is_harmless_only_where_its_arms_meet(action, severity):
    assert severities(BRANCH.replace("ACTION", action)) == [severity]


GUARDED = """define double @f(double %r, double %x) {
  %size = call double @llvm.fabs.f64(double %x)
  %limit = fmul double %r, LIMIT
  %inside = fcmp ole double %size, %limit
  br i1 %inside, label %root, label %end
root:
  %rr = fmul contract double %r, %r
  %xx = fmul contract double %x, %x
  %d = fsub contract double %rr, %xx
  %h = call double @llvm.sqrt.f64(double %d)
  ret double %h
end:
  ret double 0.0
}
"""


def test_an_earlier_branch_rules_out_only_what_it_turns_away():
    assert severities(GUARDED.replace("LIMIT", "0.5")) == ["low"]
    finding, = fmacontract.audit(GUARDED.replace("LIMIT", "1.0"))
    assert finding.kind == "domain-error" and finding.witness.reachable
    assert severities(GUARDED.replace("LIMIT", "1.0"), assume="0 < x < 1, r > 2") == ["low"]


TABLE = """@offsets = LINKAGE [2 x double] [double 0.5, double SECOND]
define i32 @f(double %x, double %s, i64 %i) {
  %at = getelementptr [2 x double], ptr @offsets, i64 0, i64 %i
  %offset = load double, ptr %at
  %p = fmul contract double %x, %s
  %y = fadd contract double %p, %offset
  %n = fptosi double %y to i32
  ret i32 %n
}
"""


@pytest.mark.parametrize(("linkage", "second", "severity"), [
    ("constant", "-0.5", "low"), ("constant", "-7.0", "high"), ("global", "-0.5", "high")])
def test_only_a_constant_table_is_read(linkage, second, severity):
    assert severities(TABLE.replace("LINKAGE", linkage).replace("SECOND", second)) == [severity]


@pytest.mark.parametrize("text", ["mass", "1 < 2", "mass >=", "mass + 1 > 0", "a = 1"])
def test_an_assumption_that_cannot_be_read_is_refused(text):
    with pytest.raises(fmacontract.InputError, match="--assume"):
        fmacontract.audit(GUARDED.replace("LIMIT", "1.0"), assume=text)


def test_an_assumption_about_no_variable_is_pointed_out():
    report = fmacontract.audit(GUARDED.replace("LIMIT", "1.0"), assume="radius > x")
    assert report.status == 1 and any("named radius" in note for note in report.notes)


def test_an_unfused_result_that_is_luck_is_counted_as_such():
    luck, = fmacontract.audit(fmacontract.function(lambda x, s, o: np.floor(x * s - o), format="double"))
    assert luck.everyday.unfused > 0
    exact, = fmacontract.audit(fmacontract.function(lambda a, b, c, d: a * d - b * c, format="double"))
    assert exact.everyday.unfused == 0 < exact.everyday.fused
