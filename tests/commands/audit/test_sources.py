"""Audits of source files, builds and binaries."""

import json
import platform
import shutil
import subprocess
from pathlib import Path

import pytest

import fmacontract
from tests.harness import EXAMPLES, invoke, needs, run

HERE = Path(__file__).parent
FUSING = "-O2 -g -ffp-contract=fast"
GCC, CLANG = f"gcc {FUSING} -march=haswell", f"clang-22 {FUSING} --target=x86_64-linux-gnu -march=haswell"
COMPILERS = [pytest.param(command, marks=needs(command.split()[0]), id=command.split()[0])
             for command in (GCC, CLANG, f"aarch64-linux-gnu-gcc {FUSING}")]
CPU_INFO = Path("/proc/cpuinfo")
runs_fma = pytest.mark.skipif(not CPU_INFO.exists() or " avx2" not in CPU_INFO.read_text(), reason="needs a Haswell")
pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="compiles for x86-64")


def flagged_lines(report):
    return {finding.source.line for finding in report if finding.severity != "low"}


@pytest.mark.parametrize("compiler", COMPILERS)
def test_each_harmful_line_that_is_fused_is_named(compiler):
    source = HERE / "harmful.c"
    report = fmacontract.audit(source, compiler=compiler)
    marked = {number for number, line in enumerate(source.read_text().splitlines(), 1) if line.endswith("// harmful")}
    fused = marked & {finding.source.line for finding in report if finding.source}
    assert len(fused) > 15 and fused - flagged_lines(report) == set()


@pytest.mark.parametrize("compiler", COMPILERS)
def test_quiet_code_is_quiet(compiler):
    report = fmacontract.audit(HERE / "quiet.c", compiler=compiler)
    assert len(report) > 40 and flagged_lines(report) == set()


@needs("gcc")
def test_an_object_gives_lines_parameter_names_and_memory(tmp_path):
    run(*GCC.split(), "-c", EXAMPLES / "hazards.c", "-o", tmp_path / "a.o")
    report = fmacontract.audit(tmp_path / "a.o")
    root, _, softmax = report.listed()
    assert (root.kind, root.source.line, root.address is not None) == ("domain-error", 5, True)
    assert sorted(map(root.witness.spelled, root.witness.inputs)) == ["a", "b", "c"]
    assert softmax.witness.reachable and "x[0]" in softmax.witness.inputs
    assert any("the source asks for fma" in note for note in report.notes)


INLINED = """static inline double cross(const double *u, const double *v) {
  return u[0] * v[1] - u[1] * v[0];
}
int left_of(const double *u, const double *v) { return cross(u, v) > 0; }
int parallel(const double *u, const double *v) { return cross(u, v) == 0; }
"""


@pytest.fixture
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("build").mkdir()
    Path("cross.c").write_text(INLINED)
    entry = {"directory": str(tmp_path / "build"), "file": "../cross.c", "command": f"{GCC} -c ../cross.c -o cross.o"}
    Path("build/compile_commands.json").write_text(json.dumps([entry]))
    return entry


@needs("gcc")
def test_the_text_has_one_entry_for_a_line_and_json_one_for_a_site(project):
    text = invoke("audit", "build").stdout
    assert text.count("high: comparison") == 1 and "cross.c:4, cross.c:5" in text
    results = json.loads(invoke("audit", "build", "--format=json").stdout)["results"]
    assert [(r["location"]["line"], r["inlined_at"][0]["line"]) for r in results] == [(2, 4), (2, 5)]
    assert all(r["everyday"]["unfused"] == 0 < r["everyday"]["fused"] for r in results)
    assert [path.name for path in Path("build").iterdir()] == ["compile_commands.json"]


@needs("gcc", "patch")
def test_the_patch_leaves_no_finding(project):
    assert "verified" in invoke("audit", "build", "--patch", "fix.diff").stderr
    assert Path("cross.c").read_text() == INLINED
    run("patch", "-p1", "-i", "fix.diff")
    assert invoke("audit", "build").exit_code == 0


@needs("gcc")
def test_a_file_that_does_not_compile_leaves_the_audit_incomplete(project):
    Path("cross.c").write_text("double f(double a, double b) { return a * b + 1; }\n")
    Path("bad.c").write_text("#include <absent.h>\n")
    bad = project | {"file": "../bad.c", "command": f"{GCC} -c ../bad.c"}
    Path("build/compile_commands.json").write_text(json.dumps([project, bad]))
    done = invoke("audit", "build")
    assert done.exit_code == 3 and "1 site" in done.stdout and "absent.h" in done.stderr
    assert invoke("audit", "bad.c").exit_code == 2


@needs("gcc")
def test_a_binary_without_fma_is_rated_for_a_cpu_that_is_named(project):
    run("gcc", "-O2", "-g", "-march=x86-64", "-c", "cross.c")
    alone = fmacontract.audit("cross.o")
    assert len(alone) == 0 and "--mcpu" in " ".join(alone.notes)
    assert fmacontract.audit("cross.o", mcpu="apple-m1")[0].cpus == {"as compiled": "unfused", "apple-m1": "high"}


@needs("gcc", "clang-22")
@pytest.mark.parametrize("compiler", [GCC, CLANG], ids=["gcc", "clang"])
def test_an_unoptimised_build_does_not_look_clean(project, compiler):
    done = invoke("audit", "cross.c", "--compiler", compiler.replace("-O2", "-O0"), "--fail-on=high")
    assert done.exit_code == 3 and "incomplete" in done.stdout and "-O2" in done.stderr


@needs("clang-22")
@pytest.mark.parametrize(("promise", "assume", "status"), [
    ("", (), 1),
    ("__builtin_assume(b->mass >= 0);", (), 1),
    ("__builtin_assume(b->mass >= 0 && w >= 0 && c >= 0);", (), 0),
    ("", ("mass >= 0", "0 <= w <= 10 && c>=0"), 0),
])
def test_a_promise_rules_inputs_out(tmp_path, promise, assume, status):
    source = tmp_path / "a.c"
    source.write_text("struct body { int id; float mass; };\n"
                      f"int sinks(struct body *b, float w, float c) {{ {promise} return b->mass * w + c > 0.0f; }}\n")
    assert fmacontract.audit(source, compiler=CLANG, assume=assume).status == status


@runs_fma
@needs("gcc")
def test_a_reproducer_shows_the_finding_natively(tmp_path):
    shutil.copy(EXAMPLES / "hazards.c", tmp_path)
    fmacontract.audit(tmp_path / "hazards.c", compiler=GCC, repro=tmp_path / "out")
    programs, printed = sorted((tmp_path / "out").iterdir()), []
    for program in programs:
        run("gcc", "-Wall", "-Werror", "-O2", program, "-lm", "-o", tmp_path / "a")
        done = subprocess.run([tmp_path / "a"], capture_output=True, text=True)
        assert done.returncode == 1
        printed.append([line.split()[-1].lstrip("-") for line in done.stdout.splitlines()[:2]])
    assert printed == [["0", "nan"], ["0", "1"], ["1", "inf"]]
    programs[0].write_text("int mine;\n")
    with pytest.raises(fmacontract.InputError, match="did not write"):
        fmacontract.audit(tmp_path / "hazards.c", compiler=GCC, repro=tmp_path / "out")
