"""Short kernels against what ptxas makes of them, or of a near twin."""

import pytest

from tests.campaign import kernels
from tests.harness import needs
from tests.machine.gpu.test_lifting import needs_nvdisasm

pytestmark = [needs("ptxas"), needs_nvdisasm]


def judged(source, target):
    return kernels.judged([(source, target)], 90)[0]


@pytest.mark.parametrize("body", [
    "neg.f32 %f4, %f1; selp.f32 %f0, %f4, %f2, %p1",
    "neg.f64 %d4, %d1; neg.f64 %d0, %d4",
    "cvt.f32.f32 %f0, %f1",
    "cvt.s64.s32 %l4, %r1; shl.b64 %l5, %l4, 2; sub.s64 %l0, %l2, %l5"])
def test_what_ptxas_folds_is_not_wrong(body):
    assert judged(body, body).verdict in ("exact", "unknown")


@pytest.mark.parametrize("form", ["neg{}.f32 %f0, %f1", "abs{}.f16 %h0, %h1", "cvt.rpi{}.s32.f32 %r0, %f1"])
@pytest.mark.parametrize("modifiers", [("", ".ftz"), (".ftz", "")])
def test_flushing_on_one_side_is_wrong(form, modifiers):
    assert judged(*map(form.format, modifiers)).verdict == "wrong"


def test_rounding_up_to_half_does_not_borrow_its_neighbours_flushing():
    source = "cvt.rp.f16.f32 %h0, %f1"
    assert judged(source, "cvt.ftz.f32.f32 %f4, %f1; cvt.rp.f16.f32 %h0, %f4").verdict == "unsupported"


def test_a_flushed_bfloat_is_not_read_whole():
    form = "cvt{}.f32.bf16 %f4, %b1; mul.rn.f32 %f0, %f4, %f2"
    assert judged(form.format(".ftz"), form.format("")).verdict == "unsupported"


def test_a_conversion_on_which_ptxas_and_its_manual_differ_is_refused():
    result = judged(*["cvt.rp.ftz.f16.f32 %h0, %f1"] * 2)
    assert result.verdict == "unsupported" and "manual" in result.reason


def test_a_verdict_says_that_an_approximation_may_flush():
    result = judged("ex2.approx.f32 %f0, %f1", "ex2.approx.ftz.f32 %f0, %f1")
    assert any("flushes subnormals" in caveat for caveat in result.caveats)
