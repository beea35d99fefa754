"""PTX against IR, and a cubin against PTX."""

import json
import re

import pytest

import fmacontract
from fmacontract.equivalence.kernels import judge_kernel
from fmacontract.ir.modes import Modes
from proofs.claims import Effort
from tests.harness import invoke
from tests.machine.gpu.kernels import DATA, FUSED_PTX, SASS, UNFUSED_PTX, cubin, device_function, ptx
from tests.machine.gpu.test_lifting import needs_nvdisasm

PROVED = ("exact", "allowed")


def judged(kernel, source=FUSED_PTX, target=SASS):
    return judge_kernel(ptx(source)[kernel], cubin(target)[kernel], Modes(mcpu="sm_90"), Effort(timeout=20))


@pytest.mark.parametrize(("kernel", "verdict"), [
    ("scale_add", "exact"), ("discriminant_root", "allowed"), ("warp_softmax", "allowed"), ("ratio", "exact"),
    ("mirror", "exact")])
def test_what_ptxas_did_is_proved_with_its_caveats(kernel, verdict):
    judgement = judged(kernel)
    assert judgement.verdict == verdict
    assert "publishes no meanings" in judgement.caveats[0]
    assert any("round correctly" in caveat for caveat in judgement.caveats) == (
        kernel not in ("scale_add", "warp_softmax"))


@pytest.mark.parametrize("kernel", ["scale_add", "discriminant_root", "mirror"])
def test_a_fusion_that_the_ptx_forbids_is_wrong(kernel):
    judgement = judged(kernel, UNFUSED_PTX)
    assert judgement.verdict == "wrong" and judgement.witness


def test_a_loop_is_unsupported():
    assert "loop" in judged("running_sum").reason


def test_a_trap_is_not_taken_for_undefined_behaviour():
    assert "trap" in judged("scale_add", FUSED_PTX.replace("ret;", "trap;")).reason


def test_a_verdict_says_that_waiting_within_a_warp_is_not_compared():
    assert any("bar.warp.sync" in caveat for caveat in judged("warp_softmax").caveats)


@pytest.mark.parametrize(("alignment", "is_proved"), [(8, True), (4, False)])
def test_an_access_must_be_aligned_to_its_size(tmp_path, alignment, is_proved):
    source = f"define double @f(ptr %p) {{\n%r = load double, ptr %p, align {alignment}\nret double %r\n}}\n"
    (tmp_path / "f.ptx").write_text(
        ".version 8.0\n.target sm_90\n.address_size 64\n.visible .func (.param .b64 r) f(.param .b64 p)\n{\n"
        ".reg .b64 %rd<2>;\nld.param.b64 %rd0, [p];\nld.b64 %rd1, [%rd0];\nst.param.b64 [r], %rd1;\nret;\n}\n")
    assert (fmacontract.check(source, tmp_path / "f.ptx", timeout=2)[0].verdict in PROVED) == is_proved


def changed(kernel, pattern, replacement):
    start = SASS.index(f"\n{kernel}:")
    rest, count = re.subn(pattern, replacement, SASS[start:], count=1)
    assert count
    return SASS[:start] + rest


@pytest.mark.parametrize(("kernel", "pattern", "replacement"), [
    ("scale_add", r"ISETP\.GE", "ISETP.GT"),
    ("scale_add", r"ISETP\.GE", "ISETP.GE.U32"),
    ("scale_add", r"FFMA (R\d+), ", r"FFMA \1, -"),
    ("scale_add", "FFMA", "FFMA.RZ"),
    ("scale_add", "FFMA", "FFMA.FTZ"),
    ("scale_add", r"IMAD\.WIDE (.*)0x4", r"IMAD.WIDE \g<1>0x8"),
    ("scale_add", r"STG\.E", "@PT NOP //"),
    ("discriminant_root", r"\+0x4\]", "+0x8]"),
    ("discriminant_root", r", 0\.5 ;", ", 0.25 ;"),
    ("warp_softmax", r", !PT ;", ", PT ;"),
    ("warp_softmax", r"0x2, 0x1f", "0x4, 0x1f"),
    ("ratio", r"DSETP\.MAX", "DSETP.MIN"),
    ("ratio", r"ISETP\.GE\.U32\.AND\.EX", "ISETP.GE.AND.EX"),
    ("mirror", r"BAR\.SYNC\.DEFER_BLOCKING 0x0", "NOP")])
def test_changed_sass_is_not_proved(kernel, pattern, replacement):
    target = changed(kernel, pattern, replacement)
    judgement = judge_kernel(ptx(FUSED_PTX)[kernel], cubin(target)[kernel], Modes(mcpu="sm_90"), Effort(timeout=1))
    assert judgement.verdict not in PROVED


def test_a_difference_that_ptxas_is_free_to_make_is_not_wrong():
    assert judged("mirror", target=changed("mirror", "0x400", "0x500")).verdict == "unknown"


@needs_nvdisasm
def test_the_command_judges_each_kernel():
    result = invoke("check", DATA / "fused.ptx", DATA / "fused.cubin", "--format=json", "-j1")
    verdicts = {each["name"]: each["verdict"] for each in json.loads(result.stdout)["results"]}
    assert result.exit_code == 3
    assert verdicts.pop("running_sum") == "unsupported" and set(verdicts.values()) == set(PROVED)


@needs_nvdisasm
def test_the_files_in_the_wrong_order_are_refused():
    result = invoke("check", DATA / "fused.cubin", DATA / "fused.ptx")
    assert result.exit_code == 2 and "comes first" in result.stderr


def test_ptx_alone_is_refused():
    result = invoke("check", DATA / "fused.ptx")
    assert result.exit_code == 2 and "as a pair" in result.stderr


@pytest.mark.parametrize(("ir", "body", "types", "verdict"), [
    ("fadd float %a, 1.0", "add.rn.f32 %r, %a, 0d3FF0000000000000;", "f32 f32", "exact"),
    ("fadd float %a, 0.0", "add.rn.f32 %r, %a, 0d3FF0000000000000;", "f32 f32", "wrong"),
    ("fmul float %a, 0.5", "mul.rn.f32 %r, %a, 0.5;", "f32 f32", "exact"),
    ("fneg float %a", "neg.f32 %r, %a;", "f32 f32", "wrong"),
    ("fmul float %a, -1.0", "neg.f32 %r, %a;", "f32 f32", "exact"),
    ("call float @llvm.fabs(float %a)", "abs.f32 %r, %a;", "f32 f32", "wrong"),
    ("call float @llvm.minimumnum(float %a, float 1.0)", "min.f32 %r, %a, 0f3F800000;", "f32 f32", "exact"),
    ("call i32 @llvm.fptosi.sat.i32.f32(float %a)", "cvt.rzi.s32.f32 %r, %a;", "f32 b32", "exact"),
    ("call i64 @llvm.fptosi.sat.i64.f32(float %a)", "cvt.rzi.s64.f32 %r, %a;", "f32 b64", "wrong")])
def test_the_edges_of_ptx(tmp_path, ir, body, types, verdict):
    result_type = {"f32": "float", "b32": "i32", "b64": "i64"}[types.split()[-1]]
    function = f"define {result_type} @f(float noundef %a) {{\n%r = {ir}\nret {result_type} %r\n}}\n"
    (tmp_path / "f.ll").write_text(function)
    (tmp_path / "f.ptx").write_text(device_function(body, *types.split()))
    (judgement,) = fmacontract.check(tmp_path / "f.ll", tmp_path / "f.ptx", mcpu="sm_90")
    assert judgement.verdict == verdict


@pytest.mark.parametrize(("modifier", "verdict"), [(".ftz", "exact"), ("", "wrong")])
def test_a_sign_change_does_not_borrow_the_sources_flushing(tmp_path, modifier, verdict):
    source = ('define float @f(float noundef %a) "denormal-fp-math-f32"="preserve-sign" {\n%n = fneg float %a\n'
              "%r = call float @llvm.canonicalize(float %n)\nret float %r\n}\n")
    (tmp_path / "f.ptx").write_text(device_function(f"neg{modifier}.f32 %r, %a;", "f32", "f32"))
    (judgement,) = fmacontract.check(source, tmp_path / "f.ptx", mcpu="sm_90", nan_bits="ignore")
    assert judgement.verdict == verdict
