import json
import math
from fractions import Fraction

import numpy as np
import pytest

import fmacontract
from fmacontract import function
from fmacontract.commands.error.measuring import MAX_TERMS
from fmacontract.commands.error.rendering import bound_text
from semantics.exact import decode
from tests.harness import invoke

AXPY = function(lambda a, x, y: a * x + y)


def test_both_forms_are_bounded_and_the_worst_input_replays():
    result, = fmacontract.error(AXPY, (1, 2), samples=300)
    # Half an ulp of a product up to 4, and of a sum up to 6.
    assert result.as_written.bound == pytest.approx(2.0**-23 + 2.0**-22)
    assert result.fused.bound == pytest.approx(2.0**-22)
    for form, fused in (result.as_written, False), (result.fused, True):
        a, x, y = (float(decode(value.type, value.lanes[0])) for value in form.worst.inputs.values())
        error = abs(Fraction(AXPY(a, x, y, fused=fused)) - Fraction(a) * Fraction(x) - Fraction(y))
        assert form.worst.error == error and 0.9 < form.attained <= 1
        assert sum(form.histogram()) == 300
    assert result.fused.statistics()["max"] <= 0.5 < result.as_written.statistics()["max"]
    assert result.changes["worse"] == 0 < result.changes["better"]


def test_named_ranges_beat_the_default_and_unused_inputs_need_none():
    subject = function(lambda a, unused, b: a * b + 1)
    done = invoke("error", "-", "--range=a=0.1:0.3", "--range=%b=2:2", "--samples=10", "--format=json", stdin=subject)
    result, = json.loads(done.stdout)["results"]
    assert done.exit_code == 0 and list(result["as_written"]["worst"]["inputs"]) == ["a", "unused", "b"]
    assert result["ranges"]["b"] == [2, 2] and 0.1 <= result["ranges"]["a"][0] < result["ranges"]["a"][1] <= 0.3


@pytest.mark.parametrize(("ranges", "cause"), [
    (["2:1"], "reversed"), (["0.1:0.100000001"], "holds no finite float value"),
    (["1e39:inf"], "empty"), ([":"], "LO:HI"),
    (["0:1", "xx=0:1"], "did you mean 'x'"), (["0:nan"], "NaN"), (["one:2"], "not a number"), ([], "no range for a"),
    (["0:1", "x=0:1", "x=1:2"], "x has a range already"), (["a=0:1"], "no range for x, y"),
])
def test_a_bad_range_says_why(ranges, cause):
    done = invoke("error", "-", *(f"--range={text}" for text in ranges), stdin=AXPY)
    assert done.exit_code == 2 and cause in done.stderr


@pytest.mark.parametrize(("body", "ends", "fault"), [
    (lambda x: x * x + 1, "0:1e30", "possible overflow"),
    (lambda x: 1 / (x - 0.75), "0:1", "possible division by zero"),
    (lambda x: np.sqrt(x * x - 2), "1:2", "possible square root of a negative number"),
])
def test_a_fault_is_reported_with_its_input_and_no_bound(body, ends, fault):
    done = invoke("error", "-", f"--range={ends}", "--samples=20", "--format=json", stdin=function(body))
    form = json.loads(done.stdout)["results"][0]["as_written"]
    assert done.exit_code == 1
    assert form["bound"] is form["relative_bound"] is form["worst"]["error"] is None
    assert any(fault in text for text in form["faults"])


def test_an_overflow_that_fusing_removes():
    result, = fmacontract.error(AXPY, {"a": 2, "x": (2e38, 2.1e38), "y": -3e38}, samples=10)
    assert result.as_written.bound == math.inf and result.fused.bound < 1e32


def test_the_denormal_mode_counts():
    ranges = {"a": (1e-20, 1e-19), "x": (1e-20, 1e-19), "y": 0}
    ieee, flushed = (fmacontract.error(AXPY, ranges, samples=10, denormal_fp_math=mode)[0].as_written
                     for mode in ("ieee", "preserve-sign"))
    assert ieee.bound < 1e-44 and 1e-39 < flushed.worst.error <= flushed.bound


def test_a_call_is_unsupported_rather_than_taken_as_exact():
    done = invoke("error", "-", "--range=0:1", stdin=function(lambda x: np.exp(x) * x + 1).replace("expf", "mine"))
    assert done.exit_code == 3 and "the call to mine on line 2 has no error model" in done.stdout


def test_stores_and_lanes_are_outputs():
    text = """define void @f(ptr %in, ptr %out, <2 x float> %s) {
  %v = load <2 x float>, ptr %in
  %r = call <2 x float> @llvm.fmuladd.v2f32(<2 x float> %v, <2 x float> %s, <2 x float> %v)
  store <2 x float> %r, ptr %out
  ret void
}
"""
    assert [result.name for result in fmacontract.error(text, (1, 2), samples=5)] == ["f:r[0]"]
    first, second = fmacontract.error(text, ["v=1:2", "s=1:2", "s[1]=100:200"], samples=5)
    assert second.name == "f:r[1]" and second.fused.bound > 10 * first.fused.bound


def test_printed_bounds_round_up():
    assert [bound_text(x) for x in (1.0001e-7, 9.9999, 0.0, math.inf)] == ["1.001e-07", "1.000e+01", "0", "none"]


def test_a_function_past_the_limit_is_refused():
    chain = "".join(f"%v{i + 1} = fadd float %v{i}, %x\n" for i in range(MAX_TERMS))
    assert f"limit of {MAX_TERMS}" in fmacontract.error(chain, (0, 1))[0].reason
