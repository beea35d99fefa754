"""`opt` and `explain` as users run them."""

import json
import re
import sys

import pytest

from fmacontract import InputError, explain, optimize
from tests.combine.modules import FLUSH, counts, function
from tests.harness import EXAMPLES, invoke, needs, run

KERNEL = EXAMPLES / "kernel.ll"
SNIPPET = "%p = fmul contract float %a, %b\n%r = fadd contract float %p, %c\n"


def test_opt_prints_ir_and_a_summary():
    done = invoke("opt", "-", "--mcpu=gfx900", stdin=SNIPPET)
    assert (done.exit_code, counts(done.stdout)) == (0, (1, 0, 0))
    assert done.stderr == "<stdin>: 1 rewrite in 1 function (1 fma), all proved (1 allowed)\n"


def test_several_files_and_folders_go_into_a_folder_or_none_does(tmp_path):
    (tmp_path / "in/deep").mkdir(parents=True)
    (tmp_path / "in/deep/one.ll").write_text(SNIPPET)
    arguments = "opt", tmp_path / "in", KERNEL, "--mcpu=haswell"
    assert invoke(*arguments).exit_code == 2
    assert "would both be written" in invoke(*arguments, tmp_path / "kernel.bc", "-o", tmp_path / "out").stderr
    assert invoke(*arguments, tmp_path / "missing.ll", "-o", tmp_path / "out").exit_code == 2
    assert not (tmp_path / "out").exists()
    done = invoke(*arguments, "-o", tmp_path / "out", "--format", "json")
    assert {result["file"] for result in json.loads(done.stdout)["results"]} == {
        str(tmp_path / "in/deep/one.ll"), str(KERNEL)}
    assert [counts((tmp_path / "out" / name).read_text())[0] for name in ("deep/one.ll", "kernel.ll")] == [1, 2]


def test_a_constant_with_an_undef_lane_gets_no_second_use():
    text = ("%s = fadd reassoc contract <2 x float> %x, splat (float 1.0)\n"
            "%r = fmul reassoc contract <2 x float> %s, <float 3.0, float LANE>\n")
    rewrites = [len(optimize(text.replace("LANE", lane), mcpu="haswell", policy="fewest")) for lane in ("2.0", "undef")]
    assert rewrites == [1, 0]


def test_untouched_code_stays_byte_for_byte():
    text = "; é\r\n" + function("%p = fmul T %a, %b;  %r = fadd T %p, %c")
    assert optimize(text, mcpu="haswell").text == text


def test_report_has_a_verdict_and_a_witness(tmp_path):
    report, output = tmp_path / "r.json", tmp_path / "out.ll"
    done = invoke("opt", KERNEL, "--mcpu=haswell", "--report", report, "-o", output)
    assert (done.exit_code, done.stdout) == (0, "") and counts(output.read_text())[0] == 2
    first = json.loads(report.read_text())["results"][0]
    assert {key: first[key] for key in ("function", "line", "rule", "verdict", "licences", "method")} == {
        "function": "kernel", "line": 8, "rule": "fuse-subrev/fma", "verdict": "allowed", "licences": ["contract"],
        "method": "normal-form"}
    assert first["witness"]["inputs"].keys() == {"c", "x", "y"}
    assert first["witness"]["source"] != first["witness"]["target"] and "ulp" in first["bound"]


def test_solver_puts_each_rewrite_to_z3():
    assert "z3" in optimize(SNIPPET, solver=True)[0].method


@pytest.mark.parametrize(("text", "options", "message"), [
    ("define float @f() {\n  ret float %q\n}\n", [], "in.ll:2"), (SNIPPET, ["--mcpu=gfx9OO"], "gfx900"),
    (SNIPPET, ["--denormal-fp-math=flush"], "preserve-sign"), (SNIPPET, ["--report", "/"], "cannot write"),
    (SNIPPET, ["--diff", "--format=json"], "standard output")])
def test_bad_input_leaves_the_output_alone(tmp_path, text, options, message):
    (tmp_path / "in.ll").write_text(text)
    (tmp_path / "out.ll").write_text("keep")
    done = invoke("opt", tmp_path / "in.ll", "-o", tmp_path / "out.ll", *options)
    assert (done.exit_code, (tmp_path / "out.ll").read_text()) == (2, "keep") and message in done.stderr


def test_unknown_policy():
    with pytest.raises(InputError, match="llvm, fewest, safe"):
        optimize(SNIPPET, policy="best")


@needs("patch")
@pytest.mark.parametrize("ending", ["\n", ""])
def test_diff_applies(tmp_path, ending):
    path = tmp_path / "in.ll"
    path.write_text(KERNEL.read_text().rstrip() + ending)
    expected = optimize(path, mcpu="gfx906").text
    run("patch", path, stdin=invoke("opt", path, "--mcpu=gfx906", "--diff").stdout)
    assert path.read_text() == expected


def test_opt_imports_no_heavy_module():
    script = ("import sys, fmacontract; fmacontract.optimize(sys.argv[1], mcpu='gfx906', denormal_fp_math="
              "'preserve-sign'); print({'numpy', 'z3', 'mpmath', 'llvmlite'} & sys.modules.keys())")
    assert run(sys.executable, "-c", script, KERNEL) == "set()\n"


def test_pin_leaves_nothing_to_decide_and_warns():
    body = ("%p = fmul fast T %a, %b; %r = fadd fast T %p, %c; %r1 = fdiv contract T %a, %b; "
            "%r2 = call contract T @llvm.fmuladd.f32(T %a, T %b, T %c); %r3 = call contract T @llvm.exp.f32(T %a)")
    pinned = optimize(function(body), mcpu="x86-64", pin=True)
    assert not re.search("contract|fast|fmuladd", pinned.text)
    assert "--pin: 2 operations keep reassoc, so a back end may still regroup them" in pinned.notes
    assert "only an AMD GPU" in optimize(SNIPPET, mcpu="gfx900", pin=True, **FLUSH).notes[0]
    assert not optimize(SNIPPET, mcpu="haswell", pin=True).notes


def test_safe_unfuses_only_the_harmful_site():
    body = ("%p = fmul contract T %a, %a; %q = fmul contract T %b, %b; %d = fsub contract T %p, %q; "
            "%r = call T @llvm.sqrt.f32(T %d); %s = fmul contract T %x, %y; %r1 = fadd contract T %s, %z")
    text = optimize(function(body), mcpu="sm_90", policy="safe").text
    assert "%d = fsub float %p, %q" in text and counts(text)[0] == 1


def test_users_rules_are_applied_once_proved():
    rule = "rule halve\n  claim exact\n  fdiv x, 2.0 => fmul x, 0.5\n"
    text = function("%p = fdiv contract T %a, 2.0; %r = fadd contract T %p, %c")
    assert [rewrite.rule for rewrite in optimize(text, rules=rule)] == ["halve", "fuse-add/fma"]
    with pytest.raises(InputError, match="does not hold"):
        optimize(text, rules="rule add-zero\n  fadd x, 0.0 => x\n")


def test_users_rules_cannot_loop():
    rules = "rule there\n  fsub a, b => fadd a, (fneg b)\nrule back\n  fadd a, (fneg b) => fsub a, b\n"
    assert len(optimize(function("%r = fsub T %a, %b"), rules=rules + "rule swap\n  fadd a, b => fadd b, a\n")) <= 16


@pytest.mark.parametrize(("body", "options", "reason"), [
    ("%p = fmul T %a, %b; %r = fadd contract T %p, %c", {"mcpu": "haswell"}, "%p lacks contract"),
    ("", {"mcpu": "verde"}, "fma is slow on verde; mad would flush denormals"),
    ("", {"mcpu": "x86-64"}, "x86-64 has no float fma"),
    ("", {"mcpu": "haswell", "strict": True}, "fma could change the bits, which --strict forbids"),
    ("%r0 = fmul contract T %a, %b; %r = fadd contract T %r0, %c", {"mcpu": "haswell"}, "%r0 has other users"),
    ("%p = fmul T %a, %b; %r = fadd T %p, %p", {"mcpu": "gfx900", **FLUSH}, "%p is added to itself"),
    ("%r = call T @llvm.fmuladd.f32(T %a, T %b, T %c)", {"mcpu": "haswell", "fp_contract": "off"}, "--fp-contract=off"),
    ("%p = fmul contract half %h, %i; %w = fpext contract half %p to T; %r = fadd contract T %w, %c",
     {"mcpu": "sm_90"}, "sm_90 does not fuse through this fpext in this mode"),
    ("%x = fpext half %h to T; %p = fmul T %x, %x; %r = fadd T %p, %c", {"mcpu": "haswell"},
     "%r lacks contract; %p lacks contract; the product is exact, so --strict and --policy fewest fuse it"),
    ('%r = call T @llvm.experimental.constrained.fmuladd.f32(T %a, T %b, T %c, metadata !"round.dynamic", '
     'metadata !"fpexcept.strict")', {}, "a constrained intrinsic: its rounding mode and exceptions are observable"),
])
def test_explain_says_why_not(body, options, reason):
    (site,) = explain(function(body) if body else SNIPPET, **options)
    assert (site.decision, site.reason) == ("mul+add", reason)


def test_explain_shows_the_witness_in_hex_and_decimal():
    text = invoke("explain", "-", "--mcpu=haswell", stdin=SNIPPET.replace("%b", "3.0")).stdout
    assert "fma(%a, 3.0, %c) by fuse-add/fma: allowed under contract (normal-form)" in text
    assert len(re.findall(r"(?:%a|%c|before|after) += 0x[0-9a-f]{8} \(-?\d", text)) == 4
    assert re.search(r"error \S+ ulps\n +true += ", text) and "ulp(product)" in text


def test_explain_llc_flags_a_disagreement():
    """LLVM distributes here although the flags do not permit it."""
    pytest.importorskip("llvmlite")
    text = function("%s = fadd ninf T %x, 1.0; %r = fmul contract T %s, %y; %p = fmul contract T %a, %b; "
                    "%r1 = fadd contract T %p, %c")
    sites = explain(text, mcpu="haswell", llc=True)
    assert [(site.decision, site.llc, site.disagrees) for site in sites] == [("mul+add", "fma", True),
                                                                             ("fma", "fma", False)]


def test_matrix_across_modes():
    rows = {row.value: "".join(cell.decision[1] for cell in row.cells.values()) for row in explain(KERNEL, matrix=True)}
    assert rows == {"plain": "amaaumuu", "loose": "mmaammuu", "any": "mmaammuu", "shared": "mmaammuu",
                    "twice": "aaaaumuu"}  # m: fma, a: mad, u: mul+add.
    assert max(map(len, invoke("explain", KERNEL, "--matrix").stdout.splitlines())) <= 100


def test_matrix_across_cpus_overrides_the_attribute_and_fits():
    text = function("%r0 = fmul contract T %a, %b; %r = fadd contract T %r0, %c", attributes='"target-cpu"="x86-64"')
    (row,) = explain(text, matrix=True, mcpu=["haswell", "sm_90"])
    assert row.to_row() | {"site": ""} == {"function": "f", "line": 3, "site": "", "haswell": "mul+add", "sm_90": "fma"}
    cpus = [f"gfx{number}" for number in (900, 906, 908, 942, 1010, 1030, 1100, 1101, 1150, 1200, 1201)]
    table = invoke("explain", KERNEL, "--matrix", "--mcpu", ",".join(cpus)).stdout
    assert all(cpu in table for cpu in cpus) and max(map(len, table.splitlines())) <= 100
    assert invoke("explain", KERNEL, "--mcpu=haswell,sm_90").exit_code == 2


def test_dot_shows_both_graphs_and_keeps_names_as_text():
    text = invoke("explain", "-", "--dot", stdin=SNIPPET.replace("%a", '%"a\\22]; evil"')).stdout
    before, after = text.split("cluster_after0")
    assert "fmul contract" in before and "fma contract" in after and "fmul" not in after
    assert "evil" in text and "evil" not in re.sub(r'"(?:[^"\\]|\\.)*"', "", text)


def test_safe_splits_an_fmuladd_of_two_constants():
    text = ("%t = call double @llvm.fmuladd.f64(double 0x3FF000000000004D, double 0x3FF000000000004D, double %d)\n"
            "%r = call double @llvm.floor.f64(double %t)\n")
    assert "%t = fadd double" in optimize(text, mcpu="sm_90", policy="safe").text
    assert "@llvm.fma.f64" in optimize(text, mcpu="sm_90").text
