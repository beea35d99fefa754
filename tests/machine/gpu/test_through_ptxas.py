"""Short kernels against what ptxas makes of them, or of a near twin."""

import pytest

import fmacontract
from tests.harness import needs, run
from tests.machine.gpu import programs
from tests.machine.gpu.test_lifting import needs_nvdisasm

pytestmark = [needs("ptxas"), needs_nvdisasm]


def judged(folder, source, target):
    for name, body in ("source", source), ("target", target):
        (folder / f"{name}.ptx").write_text(programs.module({"k": body}, 90))
    run("ptxas", "-arch=sm_90", folder / "target.ptx", "-o", folder / "target.cubin")
    (result,) = fmacontract.check(folder / "source.ptx", folder / "target.cubin", timeout=3)
    return result


@pytest.mark.parametrize("body", [
    "neg.f32 %f4, %f1; selp.f32 %f0, %f4, %f2, %p1",
    "neg.f64 %d4, %d1; neg.f64 %d0, %d4",
    "cvt.f32.f32 %f0, %f1",
    "cvt.s64.s32 %l4, %r1; shl.b64 %l5, %l4, 2; sub.s64 %l0, %l2, %l5"])
def test_what_ptxas_folds_is_not_wrong(tmp_path, body):
    assert judged(tmp_path, body, body).verdict in ("exact", "unknown")


@pytest.mark.parametrize("form", ["neg{}.f32 %f0, %f1", "abs{}.f16 %h0, %h1", "cvt.rpi{}.s32.f32 %r0, %f1"])
@pytest.mark.parametrize("modifiers", [("", ".ftz"), (".ftz", "")])
def test_flushing_on_one_side_is_wrong(tmp_path, form, modifiers):
    assert judged(tmp_path, *map(form.format, modifiers)).verdict == "wrong"


def test_rounding_up_to_half_does_not_borrow_its_neighbours_flushing(tmp_path):
    source = "cvt.rp.f16.f32 %h0, %f1"
    assert judged(tmp_path, source, "cvt.ftz.f32.f32 %f4, %f1; cvt.rp.f16.f32 %h0, %f4").verdict == "unsupported"


def test_a_conversion_on_which_ptxas_and_its_manual_differ_is_refused(tmp_path):
    result = judged(tmp_path, *["cvt.rp.ftz.f16.f32 %h0, %f1"] * 2)
    assert result.verdict == "unsupported" and "manual" in result.reason


def test_a_verdict_says_that_an_approximation_may_flush(tmp_path):
    result = judged(tmp_path, "ex2.approx.f32 %f0, %f1", "ex2.approx.ftz.f32 %f0, %f1")
    assert any("flushes subnormals" in caveat for caveat in result.caveats)
