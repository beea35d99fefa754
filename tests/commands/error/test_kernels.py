import json
import math
from concurrent.futures import ThreadPoolExecutor

import mpmath
import numpy as np
import pytest

import fmacontract
from fmacontract import function
from proofs.sweep import ulps
from tests.harness import EXAMPLES, invoke, needs

EXP2 = EXAMPLES / "exp2.c"
CLANG = "clang-22 -O2 -march=haswell --target=x86_64-linux-gnu"
CUBIC = function(lambda x: x + x * x * x * -0.16666667)


def of_c(tmp_path, source, ranges, level="-O2", **options):
    (tmp_path / "k.c").write_text(source)
    return fmacontract.error(tmp_path / "k.c", ranges, samples=10, compiler=f"{CLANG} {level}", **options)


def test_bounds_hold_against_mpfr():
    pytest.importorskip("gmpy2")
    from tests.campaign.bounds import trial

    assert [trial(seed, draws=20) for seed in range(6)].count("bounded") >= 3


@pytest.mark.parametrize("is_compiled", [True, False])
def test_a_sweep_finds_the_largest_error(is_compiled, monkeypatch):
    if not is_compiled:
        monkeypatch.setattr(ulps, "find_spec", lambda name: None)
    result, = fmacontract.error(CUBIC, (-0.0635, -0.062), reference="sin(x)", samples=10)
    first, last = np.float32(result.ranges["x"]).view(np.uint32)
    x = np.arange(last, first + 1, dtype=np.uint32).view(np.float32)
    true = np.sin(x.astype(np.float64))
    for form, fused in (result.as_written, False), (result.fused, True):
        errors = abs(CUBIC(x, fused=fused) - true)
        in_ulps = np.ldexp(errors, 24 - np.frexp(true)[1])
        assert form.max_ulps == pytest.approx(in_ulps.max(), abs=1e-6)
        assert form.worst.inputs["x"].lanes == (x.view(np.uint32)[in_ulps.argmax()],)
        assert errors.max() <= form.bound <= errors.max() * 1.001


def test_a_reference_that_cancels_gives_no_maximum():
    series = function(lambda x: x + x * x * 0.5)
    report = fmacontract.error(series, (1e-12, 1.001e-12), reference="exp(x) - 1", samples=5)
    assert report[0].as_written.max_ulps is None and report[0].as_written.worst.ulps < 1
    assert any("cancellation" in note for note in report.notes)


def test_a_sweep_that_runs_out_of_time_gives_no_maximum():
    report = fmacontract.error(CUBIC, (-1, 1), reference="sin(x)", samples=5, timeout=0.01)
    assert report[0].as_written.max_ulps is None and any("not every input" in note for note in report.notes)


def test_a_double_gets_a_lower_and_an_upper_bound():
    text = "(FPCore (x) :pre (<= 1/64 x 1/32) :spec (sin x)\n (+ x (* (* x (* x x)) (+ -1/6 (* (* x x) 1/120)))))"
    done = invoke("error", "-", "--samples=10", "--format=json", stdin=text)
    form = json.loads(done.stdout)["results"][0]["fused"]
    assert form["max_ulps"] is None and form["worst"]["error"] == pytest.approx(2.0**-35 / 5040, rel=0.01)
    assert form["rounding_bound"] < 1e-17 and form["worst"]["error"] <= form["bound"] < 1.1 * form["worst"]["error"]
    assert "lower bound" in invoke("error", "-", "--samples=10", stdin=text).stdout


@pytest.mark.parametrize(("reference", "cause"), [
    ("sine(x)", "no function 'sine'"), ("sin(y)", "'y' is not defined; the inputs are x"),
    ("sin(x", "expected numbers"), ("pow(x)", "takes 2 operands"),
    ("x < 1", "expected numbers"), ("", "expected numbers")])
def test_a_bad_reference_says_why(reference, cause):
    done = invoke("error", "-", "--range=0:1", f"--reference={reference}", stdin=CUBIC)
    assert done.exit_code == 2 and cause in done.stderr


def test_a_test_that_rounding_may_flip_adds_its_jump():
    text = "(FPCore a (x) (if (< (* x 0.1) 0.15) 1 5))\n(FPCore b (x) (if (< x 1.5) 1 5))"
    assert [result.as_written.bound for result in fmacontract.error(text, (1, 2), samples=5)] == pytest.approx([4, 0])


def test_a_library_call_errs_as_much_as_it_is_said_to():
    bounds = [fmacontract.error(function(lambda x: np.exp(x)), (0.1, 0.6), samples=5, libm_ulps=n)[0].as_written.bound
              for n in (0.5, 3)]
    assert bounds == pytest.approx([2.0**-24, 3 * 2.0**-23])


def test_a_precondition_may_relate_inputs():
    text = "(FPCore (a b) :pre (and (<= 1 a 2) (<= 1 b 2) (> a (+ b 1e-9))) (sqrt (- a b)))\n(FPCore (a) a)"
    related, unranged = fmacontract.error(text, samples=20)
    assert related.as_written.bound < 1e-15 and (related.samples["a"] > related.samples["b"]).all()
    assert "no range for a" in unranged.reason


def test_threads_agree_and_mpmath_keeps_its_precision():
    def figures(_):
        return fmacontract.error("(FPCore (x)\n(log1p (expm1 x)))", (1, 2), samples=30).to_json()

    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(figures, range(2))) == [figures(0)] * 2
    assert mpmath.mp.prec == 53


@needs("clang-22")
def test_a_kernel_with_a_table_and_a_shift_is_bounded():
    result, = fmacontract.error(EXP2, (1, 1.9), samples=10, compiler=CLANG)
    assert 0.5 < result.as_written.attained <= 1 and result.as_written.bound < 2.0**-22


@needs("clang-22")
@pytest.mark.parametrize("level", ["-O0", "-O1"])
def test_helpers_and_fixed_loops_are_followed(tmp_path, level):
    source = """static const double c[] = {0.1, 0.2, 0.3};
    __attribute__((noinline)) static double step(double sum, double t, int i) { return sum * t + c[i]; }
    double f(double x, int n) { double sum = 0; for (int i = 0; i < n; i++) sum = step(sum, x, i); return sum; }"""
    looped, = of_c(tmp_path, source, ["x=1:2", "n=3:3"], level, function="f")
    plain, = fmacontract.error("(FPCore (x)\n(+ (* (+ (* 0.1 x) 0.2) x) 0.3))", (1, 2), samples=10)
    assert looped.as_written.bound == pytest.approx(plain.as_written.bound, rel=0.01, abs=0)
    assert "--range n=" in of_c(tmp_path, source, ["x=1:2"], level, function="f")[0].reason


@needs("clang-22")
def test_only_the_branches_within_the_range_count(tmp_path):
    source = "double slow(double); double f(double x) { return __builtin_fabs(x) > 8 ? slow(x) : x * x + 1; }"
    assert of_c(tmp_path, source, (-8, 8))[0].as_written.bound < 2e-14
    assert "call to slow" in of_c(tmp_path, source, (-9, 8))[0].reason


@needs("clang-22")
def test_a_read_outside_a_table_leaves_no_bound(tmp_path):
    source = "static const double t[] = {1, 2, 4}; double f(double x) { return t[(int)x] * x; }"
    assert of_c(tmp_path, source, (0, 2.9))[0].as_written.bound < 1e-15
    outside = of_c(tmp_path, source, (0, 3))[0].as_written
    assert outside.bound == math.inf and "outside a table" in outside.faults[0]


@needs("clang-22")
def test_an_array_is_named_by_its_pointer_and_frexp_keeps_the_error(tmp_path):
    source = """double frexp(double, int *);
    double f(const double *a) { int e; double m = frexp(a[0] * a[1], &e); return m * e; }"""
    result, = of_c(tmp_path, source, ["a=1.1:1.2", "a[1]=2.1:2.2"])
    assert sorted(result.ranges.values()) == [(1.1, 1.2), (2.1, 2.2)]
    assert result.as_written.bound == pytest.approx(2.0**-53, rel=1e-6, abs=0)
