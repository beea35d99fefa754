import math

import numpy as np
import pytest

import fmacontract
from fmacontract import fma, function, mad
from semantics.spellings import approximated_by


@function
def axpy(a, x, y=1.0):
    return a * x + y


def test_arrays_agree_with_numpy_in_its_own_formats():
    def body(x, y):
        return np.where((x < y) & ~(y == 0), np.sqrt(abs(x)) / y, 2 - x**2 * np.floor(y))

    x, y = np.random.default_rng(0).normal(size=(2, 500))
    for name, dtype in ("half", np.float16), ("float", np.float32), ("double", np.float64):
        np.testing.assert_array_equal(function(body)(x, y, format=name), body(x.astype(dtype), y.astype(dtype)))


def test_fusing_rounding_flushing_and_any_format():
    near = 1 + 2.0**-12
    assert (axpy(near, near, -1), axpy(near, near, -1, fused=True)) == (2.0**-11, 2.0**-11 + 2.0**-24)
    assert [axpy(1, 2.0**-30, rounding=mode) for mode in ("rz", "rp")] == [1, 1 + 2.0**-23]
    assert axpy(1e-20, 1e-20, 0) > 0 == axpy(1e-20, 1e-20, 0, denormal_fp_math_f32="preserve-sign")
    assert axpy([[1.125], [100]], [1.125, 3], format=(4, 4)).tolist() == [[2.25, 4.5], [112, math.inf]]
    assert function(lambda a, b: fma(a, b, 0) - mad(a, b, 0))(1e-20, 1e-20) > 0
    assert function(lambda a: a.astype("half").astype("bfloat"))(1.3) == 1.296875


def test_a_function_goes_to_the_other_commands():
    fused = function(lambda a, x, y: fma(a, x, y), name="axpy", flags="")
    assert fmacontract.check(axpy, fused)[0].verdict == "allowed"
    assert fmacontract.check(function(axpy.body, flags=""), fused)[0].verdict == "wrong"
    assert "@llvm.fma.f32" in fmacontract.optimize(axpy).text and len(fmacontract.explain(axpy)) == 1
    assert len(fmacontract.audit(function(lambda t0, é: np.exp(t0 * é + 1), format="bfloat", flags="fast"))) == 1


@pytest.mark.parametrize(("body", "advice"), [
    (lambda x: x if x > 0 else -x, "np.where"), (lambda x: math.sqrt(x), "np.sqrt"), (lambda x: x**3, "products"),
    (lambda x: x + x.astype("double"), "astype"), (lambda x: (x, x), "one value"), (lambda x: np.cbrt(x), "np.cbrt"),
    (lambda x: (x > 0) + (x < 0), "take comparisons"), (lambda *x: x[0], "positional"),
])
def test_what_cannot_be_traced_gets_advice(body, advice):
    with pytest.raises(TypeError, match=advice):
        function(body)


@pytest.mark.parametrize("options", [{"format": "f32"}, {"format": (15, 113)}, {"rounding": "up"},
                                     {"denormal_fp_math": "dynamic"}])
def test_bad_options_are_refused(options):
    with pytest.raises(fmacontract.InputError):
        axpy(1, 2, **options)


def test_library_functions_are_known_by_their_usual_names():
    for callee in ("exp", "expf", "llvm.exp.v4f32", "__nv_fast_expf", "__ocml_exp_f32", "_Z3expDv4_f", "_ZSt3expf",
                   "_Z10native_expf", "__expf_finite", "_ZGVdN8v_expf"):
        assert approximated_by(callee) == "exp"
    assert (approximated_by("llvm.nvvm.ex2.approx.f"), approximated_by("llvm.amdgcn.log.f32")) == ("exp2", "log2")
    assert not any(map(approximated_by, ("export", "logger", "llvm.experimental.constrained.exp.f32")))
