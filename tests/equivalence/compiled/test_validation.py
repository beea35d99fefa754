import ctypes
import json
import math
import random
import re
import shlex
import stat
import struct
import sys
from dataclasses import replace

import pytest

import fmacontract
from fmacontract.equivalence.compiled.compilers import Compiler
from fmacontract.equivalence.compiled.faults import SEARCH
from fmacontract.equivalence.compiled.judging import check_listing
from fmacontract.machine.listings import Line
from tests.harness import EXAMPLES, ROOT, invoke, needs, run
from tests.machine.functions import random_function, subjects_in
from tests.machine.native import host_has

AXPY, DISTRIBUTE = EXAMPLES / "compiler/axpy.ll", EXAMPLES / "compiler/distribute.ll"
MANUAL = (ROOT / "docs/compiler.md").read_text()
UNFLAGGED = ("define float @f(float %a, float %b, float %c) {\n"
             "%p = fmul float %a, %b\n%r = fadd float %p, %c\nret float %r\n}\n")
TARGETS = [{"mcpu": "haswell"}, {"mcpu": "bdver2"}, {"mtriple": "x86_64-pc-windows-msvc", "mcpu": "haswell"},
           {"mtriple": "x86_64-apple-macos"}, {"mtriple": "aarch64"}, {"mtriple": "arm64-apple-macos"},
           {"mcpu": "sifive-u74"}, {"mcpu": "sm_90"}, {"mcpu": "gfx900"}]


def verdicts(source, **options):
    return [result.verdict for result in fmacontract.check(source, llc=True, **options)]


def against(assembly, tmp_path, source=UNFLAGGED, **options):
    (tmp_path / "out.s").write_text(assembly)
    (result,) = fmacontract.check(source, tmp_path / "out.s", **options)
    return result


@pytest.mark.parametrize("target", [*TARGETS, {"mtriple": "i686", "mcpu": "haswell"}], ids=str)
def test_arguments_on_the_stack_and_constants(target):
    parameters = ", ".join(f"{'double' if i % 3 else 'float'} %a{i}" for i in range(36))
    text = (f"define double @f({parameters}) {{\n%w = fpext float %a33 to double\n%p = fmul double %w, 1234.567\n"
            "%q = fsub double %a35, %p\n%r = fmul double %q, %a10\nret double %r\n}\n")
    assert verdicts(text, **target) == ["exact"]


@pytest.mark.parametrize("target", [{"mcpu": "x86-64"}, {"mcpu": "skylake-avx512"}, {"mtriple": "aarch64"},
                                    {"mtriple": "arm64-apple-macos"}, {"mcpu": "sm_90"}], ids=str)
def test_sound_code_is_proved(target):
    generator = random.Random(3)
    shapes = [("float", None), ("double", None), ("float", 4), ("double", 2)]
    subjects = subjects_in("".join(random_function(generator, f"g{i}", shapes) for i in range(25)), **target)
    checks = [check_listing(subject, code, SEARCH) for subject, code in Compiler().compile(subjects)]
    assert "wrong" not in [checked.verdict for checked in checks]
    assert sum(checked.is_proved for checked in checks) >= 21


def test_fusing_needs_a_licence(tmp_path):
    fused = "f:\n\tvfmadd213ss %xmm2, %xmm1, %xmm0 # a comment\n\tretq\n"
    result = against(fused, tmp_path, mcpu="haswell")
    assert (result.verdict, result.report.instructions[0]) == ("wrong", "vfmadd213ss %xmm2, %xmm1, %xmm0")
    assert against(fused, tmp_path, mcpu="haswell", fp_contract="fast").verdict == "allowed"


PTX = """.target sm_90
.visible .func (.param .b32 out) f(.param .b32 a, .param .b32 b, .param .b32 c)
{{
  .reg .b32 %r<6>;
  ld.param.b32 %r1, [a]; ld.param.b32 %r2, [b]; ld.param.b32 %r3, [c];
  mul{}.f32 %r4, %r1, %r2;
  add{}.f32 %r5, %r4, %r3;
  st.param.b32 [out], %r5;
  ret;
}}
"""


@pytest.mark.parametrize(("mul", "add", "options", "verdict"), [
    (".rn", ".rn", {}, "exact"), ("", ".rn", {}, "exact"), ("", "", {}, "wrong"),
    ("", "", {"fp_contract": "fast"}, "exact"), (".rn.ftz", ".rn.ftz", {}, "wrong"),
    (".rn.ftz", ".rn.ftz", {"denormal_fp_math_f32": "preserve-sign"}, "exact"),
    (".rn", ".rn", {"denormal_fp_math_f32": "preserve-sign"}, "wrong"), (".rz", ".rn", {}, "wrong"),
])
def test_ptx_takes_its_licence_and_its_mode_from_each_instruction(tmp_path, mul, add, options, verdict):
    assert against(PTX.format(mul, add), tmp_path, **options).verdict == verdict


def test_a_mode_that_the_hardware_lacks_is_no_fault():
    (result,) = fmacontract.check(UNFLAGGED.replace("float", "double"), llc=True, mcpu="sm_90",
                                  denormal_fp_math="preserve-sign")
    assert result.verdict == "exact" and "nearest that this hardware has" in result.caveats[0]


def test_nofpclass_is_a_promise(tmp_path):
    source = "define float @f(float nofpclass(nzero) %a) {\n%r = fadd float %a, 0.0\nret float %r\n}\n"
    assert against("f:\n retq\n", tmp_path, source, mcpu="haswell").verdict == "exact"
    assert against("f:\n retq\n", tmp_path, source.replace("nzero", "pzero"), mcpu="haswell").verdict == "wrong"


@pytest.mark.parametrize(("code", "cause"), [
    ("vrcpss %xmm1, %xmm1, %xmm0", "'vrcpss %xmm1, %xmm1, %xmm0' (assembly line 2)"),
    ("vaddss %xmm9, %xmm1, %xmm0", "undefined contents of xmm9"),
    ("jne .L1", "does not call"), (".byte 0x90", "no model"),
])
def test_what_has_no_model_is_named(tmp_path, code, cause):
    result = against(f"f:\n{code}\nretq\n", tmp_path, mcpu="haswell")
    assert result.verdict == "unsupported" and cause in result.reason


@pytest.mark.parametrize("target", [{"mcpu": "skylake-avx512"}, {"mtriple": "aarch64"}, {"mcpu": "sm_90"}], ids=str)
def test_mutated_assembly_never_crashes(target):
    generator = random.Random(5)
    subjects = subjects_in("".join(random_function(generator, f"g{i}") for i in range(12)), **target)
    listings, effort = dict(Compiler().compile(subjects)), replace(SEARCH, timeout=0.0)
    words = [word for listing in listings.values() for line in listing.lines for word in line.text.split()]
    kinds = set()
    for subject, listing in [*listings.items()] * 5:
        lines, index = list(listing.lines), generator.randrange(len(listing.lines))
        parts = lines[index].text.split()
        at = generator.randrange(len(parts))
        parts[at:at + generator.randrange(3)] = [generator.choice(words)]
        lines[index] = Line(index, " ".join(parts))
        kinds.add(check_listing(subject, replace(listing, lines=tuple(lines)), effort).verdict)
    assert "unsupported" in kinds


def test_a_function_with_a_loop_is_said_to_be_checked_in_regions():
    _, whole, looping = fmacontract.check(AXPY, llc=True, mcpu="gfx1100")
    assert (whole.verdict, whole.regions) == ("allowed", 0)
    assert (looping.verdict, looping.regions) == ("allowed", 1) and "not the function in place" in looping.scope
    assert invoke("check", AXPY, "--llc", "--mcpu=haswell").stdout.endswith("3 allowed; 1 checked in regions only\n")


def test_shrinking_keeps_to_the_time_limit(monkeypatch):
    """The clock is made to pass the limit as soon as the fault is found."""
    compilations = []
    monkeypatch.setattr("fmacontract.equivalence.compiled.faults.monotonic", lambda: math.inf)
    monkeypatch.setattr("fmacontract.equivalence.compiled.faults.subjects_of", compilations.append)
    (result,) = fmacontract.check(DISTRIBUTE, llc=True, mcpu="haswell")
    assert result.verdict == "wrong" and result.report.instructions and not compilations


@pytest.mark.parametrize(("file", "cpu"), [("dot2.ll", "gfx906"), ("truncate-flush.ll", "gfx900")])
def test_a_verdict_that_depends_on_unknown_hardware_is_unknown(file, cpu):
    assert verdicts(EXAMPLES / "compiler/faults" / file, mcpu=cpu) == ["unknown"]


def test_a_fault_in_a_loop_is_found_and_shrunk():
    text = """define void @f(ptr %p, <4 x float> %k) {
entry:
  br label %loop
loop:
  %0 = load <4 x float>, ptr %p
  %1 = fmul nnan <4 x float> %0, %0
  %2 = fadd nnan ninf <4 x float> %1, splat (float 1.0)
  %3 = fmul contract <4 x float> %2, %k
  %4 = fsub <4 x float> %3, %0
  store <4 x float> %4, ptr %p
  br label %loop
}
"""
    (result,) = fmacontract.check(text, llc=True, mcpu="haswell")
    assert (result.verdict, result.line, set(result.witness.inputs)) == ("wrong", 9, {"v.0", "k"})
    assert result.report.ir.splitlines()[1:3] == ["  %t0 = fadd ninf float %a, 1.000000e+00",
                                                  "  %t1 = fmul contract float %t0, %b"]


def test_fp_contract_is_applied_to_the_ir():
    fmuladd = "define float @f(float %a) {\n%r = call float @llvm.fmuladd.f32(float %a, float %a, float %a)\n" \
              "ret float %r\n}\n"
    assert verdicts(UNFLAGGED, mcpu="haswell") + verdicts(fmuladd, mcpu="haswell", fp_contract="off") == ["exact"] * 2
    assert verdicts(UNFLAGGED, mcpu="haswell", fp_contract="fast") == verdicts(fmuladd, mcpu="haswell") == ["allowed"]


def test_an_abort_costs_one_result():
    mad = ("define float @mad(float %a) {\n%r = call float @llvm.amdgcn.fmad.ftz.f32(float %a, float %a, float %a)\n"
           "ret float %r\n}\n")
    aborted, fine = fmacontract.check(mad + UNFLAGGED, llc=True, mcpu="gfx1100")
    assert (aborted.verdict, fine.verdict) == ("unknown", "exact")
    assert "Cannot select" in aborted.reason


def test_a_hung_llc_costs_one_result(tmp_path):
    llc = tmp_path / "llc"
    llc.write_text("#!/bin/sh\nexec sleep 60\n")
    llc.chmod(stat.S_IRWXU)
    (result,) = fmacontract.check(UNFLAGGED, llc_path=str(llc), mcpu="haswell", timeout=0.2)
    assert result.verdict == "unknown" and "stopped after" in result.reason


@needs("llc-22")
def test_the_report_s_command_reproduces_the_fault(tmp_path):
    done = invoke("check", DISTRIBUTE, "--llc-path=llc-22", "--mcpu=gfx900", "--denormal-fp-math-f32=preserve-sign",
                  "--format=json")
    report = json.loads(done.stdout)["results"][0]["report"]
    (tmp_path / "fault.ll").write_text(report["ir"])
    assembly = run(*shlex.split(report["command"]), cwd=tmp_path)
    assert done.exit_code == 1
    assert all(instruction in " ".join(assembly.split()) for instruction in report["instructions"])
    assert against(assembly, tmp_path, report["ir"]).verdict == "wrong"


@needs("clang-22")
@host_has("avx2", "fma")
def test_a_reported_fault_happens_on_the_cpu(tmp_path):
    (result,) = fmacontract.check(DISTRIBUTE, llc=True, mcpu="haswell")
    witness, library = result.report.witness, tmp_path / "fault.so"
    run("clang-22", "-shared", "-x", "assembler", "-", "-o", library,
        stdin="\n".join([".globl f", "f:", *result.report.instructions, ""]))
    routine = ctypes.CDLL(str(library)).f
    routine.restype = ctypes.c_float
    found = routine(*(ctypes.c_float.from_buffer(ctypes.c_uint32(value.lanes[0])) for value in witness.inputs.values()))
    (ours,), (theirs,) = struct.unpack("I", struct.pack("f", found)), witness.target.lanes
    assert ours == theirs or (math.isnan(found) and witness.target.type.is_nan(theirs))
    assert witness.source != witness.target


def test_assembly_as_people_save_it(tmp_path):
    (subject,) = subjects_in(UNFLAGGED, mtriple="aarch64")
    text = Compiler().assembly(UNFLAGGED.replace("@f", '@"é f"'), subject.mode).rstrip().replace("\n", "\r\n")
    source = UNFLAGGED.replace("@f", '@"é f"')
    assert against("\ufeff" + text + " // \0", tmp_path, source, mtriple="aarch64").verdict == "exact"


def test_a_target_is_needed():
    done = invoke("check", AXPY, "--llc")
    assert done.exit_code == 2 and "--mcpu" in done.stderr


@pytest.mark.parametrize(("file", "cpu"), re.findall(r"^\| `(\S+\.ll)` \| (\S+) \|",
                                                     MANUAL.partition("suspected")[0], re.MULTILINE))
def test_each_fault_that_the_manual_lists_is_found(file, cpu):
    ((subject, listing),) = Compiler().compile(subjects_in((EXAMPLES / "compiler" / file).read_text(), mcpu=cpu))
    assert check_listing(subject, listing, replace(SEARCH, timeout=30)).verdict == "wrong"


def test_an_example_of_plain_fusion_is_found_without_numpy():
    pytest.importorskip("llvmlite")
    script = ("import sys, fmacontract; (result,) = fmacontract.check(sys.argv[1], llc=True, mcpu='haswell'); "
              "print(result.verdict, bool(result.witness), 'numpy' in sys.modules)")
    assert run(sys.executable, "-c", script, UNFLAGGED.replace("float %a, %b", "contract float %a, %b").replace(
        "fadd", "fadd contract")) == "allowed True False\n"
