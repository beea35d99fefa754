import math
import operator
import random
from fractions import Fraction
from itertools import product

import gmpy2
import mpmath
import numpy as np
import pytest

from proofs.search.sampling import directed_inputs
from semantics.array_rounding import float_sum, odd_sum, with_preferred_nans
from semantics.arrays import BLOCK, evaluate_arrays, from_bits, to_bits
from semantics.environment import DYNAMIC, FLUSH, STATIC_ROUNDINGS, DenormalMode, Environment, Rounding, Tininess
from semantics.evaluation import Undecidable, evaluate, permitted
from semantics.exact import decode, flush_threshold, from_fraction, rounded
from semantics.formats import BFLOAT, DOUBLE, FLOAT, HALF, Format, Integer
from semantics.kernel import Zero
from semantics.literals import decimal, parse_number
from semantics.reals import round_real, true_value, ulp_error
from semantics.terms import apply, variable
from tests.proofs.expressions import terms
from tests.semantics.samples import every_operation, rows

FORMATS = [HALF, BFLOAT, FLOAT, DOUBLE, Format(3, 3), Format(10, 40)]
MPFR_ROUNDING = {Rounding.NEAREST_EVEN: gmpy2.RoundToNearest, Rounding.TOWARD_ZERO: gmpy2.RoundToZero,
                 Rounding.DOWN: gmpy2.RoundDown, Rounding.UP: gmpy2.RoundUp}
MPFR = {"fadd": operator.add, "fsub": operator.sub, "fmul": operator.mul, "fdiv": operator.truediv, "sqrt": gmpy2.sqrt,
        "fma": gmpy2.fma, "fmuladd": lambda a, b, c: a * b + c, "floor": gmpy2.rint_floor, "ceil": gmpy2.rint_ceil,
        "round": gmpy2.rint_round, "ftrunc": gmpy2.rint_trunc, "minnum": gmpy2.minnum, "maxnum": gmpy2.maxnum,
        "fptrunc": operator.pos}


@pytest.mark.parametrize("rounding", MPFR_ROUNDING)
@pytest.mark.parametrize("fmt", FORMATS, ids=str)
def test_both_evaluators_agree_with_mpfr(fmt, rounding):
    context = gmpy2.context(precision=fmt.precision, emax=fmt.max_exponent + 1, emin=fmt.quantum + 1, subnormalize=True,
                            round=MPFR_ROUNDING[rounding])
    environment = Environment(rounding=rounding)
    for term in every_operation(fmt, DOUBLE):
        if term.op not in MPFR:
            continue
        arrays, inputs = rows([term], 480 if term.op == "fma" else 96)
        operands = zip(*([gmpy2.mpfr(x, 53) for x in arrays[arg.detail].tolist()] for arg in term.args), strict=True)
        with gmpy2.context(context):
            expected = to_bits(fmt, with_preferred_nans(np.array([float(MPFR[term.op](*row)) for row in operands])))
            expected = expected.tolist()
        assert [evaluate([term], row, environment)[0] for row in inputs] == expected, term.op
        assert to_bits(fmt, evaluate_arrays([term], arrays, environment)[0]).tolist() == expected, term.op


@pytest.mark.parametrize("fmt", FORMATS[:5], ids=str)
def test_arrays_agree_with_the_exact_evaluator_on_every_operation_and_mode(fmt):
    rng = random.Random(1)
    for term, mode in product(every_operation(fmt, DOUBLE, Integer(60 if fmt == DOUBLE else 8)), DYNAMIC.cases()[:4]):
        environment = Environment(mode, None, rng.choice([Rounding.NEAREST_EVEN] * 3 + list(STATIC_ROUNDINGS)),
                                  rng.choice(list(Tininess)))
        arrays, inputs = rows([term], 48, rng.randrange(100))
        if term.op == "copysign":
            arrays["b"] = from_bits(fmt, [row["b"] for row in inputs])
        (values,) = evaluate_arrays([term], arrays, environment)
        for row, got in zip(inputs, (to_bits(term.type, values) if values.dtype.kind == "f" else values).tolist(),
                            strict=True):
            assert evaluate([term], row, environment)[0] in (got, None), (term.op, environment, row)


def test_fma_in_float_does_not_round_twice():
    a = np.array([1 + 2.0 ** -12])
    (result,) = evaluate_arrays(terms("fma(a, a, c)"), {"a": a, "c": 2.0 ** -60}, Environment())
    assert to_bits(FLOAT, result).tolist() == [0x3F801001]


def test_the_quick_sum_in_float_is_that_of_rounding_to_odd():
    a, b, c = directed_inputs(terms("fma(a, b, c)"), 1 << 16).values()
    with np.errstate(all="ignore"):
        expected, rounded_twice = (with_preferred_nans(x.astype(np.float32)) for x in (odd_sum(a * b, c), a * b + c))
        assert with_preferred_nans(float_sum(a * b, c)).tobytes() == expected.tobytes() != rounded_twice.tobytes()


@pytest.mark.parametrize(("a", "b", "c", "bits"), [
    (2.0 ** -100, 2.0 ** -27, 2.0 ** -126, 0x00800000), (2.0 ** -127, 4, 0, 0), (1.5, 2.0 ** -126, -2.0 ** -126, 0),
    (1 + 2.0 ** -12, 1 + 2.0 ** -12, -1, 0x3A000000), (1 - 2.0 ** -24, 2.0 ** -126, 0, 0x00800000)])
def test_mad_gives_what_llvm_folds_it_to(a, b, c, bits):
    assert evaluate(terms(f"mad(k({a}), {b}, {c})"), {}, Environment(tininess=Tininess.IN_FORMAT)) == (bits,)


@pytest.mark.parametrize("model", Tininess)
def test_each_tininess_model_is_one_threshold(model):
    threshold = flush_threshold(FLOAT, model)
    at, below = (rounded(from_fraction(x), FLOAT, zero=Zero.SAME_SIGN, tininess=model)
                 for x in (threshold, threshold * (1 - Fraction(1, 1 << 60))))
    assert (float(at), float(below)) == (2.0 ** -126, 0)


def results(text, flags="", mode="ieee", **values):
    inputs = {name: parse_number(FLOAT, repr(value)) for name, value in values.items()}
    found = permitted(terms(text, flags=flags), inputs, Environment(DenormalMode.parse(mode)))
    return {"poison" if bits is None else repr(float(decode(FLOAT, bits))) for (bits,) in found}


def test_what_each_licence_permits():
    near = {"a": 1 + 2.0 ** -12, "c": -1 - 2.0 ** -11}
    both = {"0.0", repr(2.0 ** -24)}
    assert results("add(mul(a, a), c)", **near) == {"0.0"}
    assert results("add(mul(a, a, 'contract'), c)", **near) == {"0.0"}
    assert results("add(mul(a, a), c)", "contract", **near) == results("fmuladd(a, a, c)", **near) == both
    assert results("sub(f := fmuladd(a, a, c), f)", **near) == {"0.0"}
    assert results("sub(a, a)", "nsz", a=1.0) == {"0.0", "-0.0"}
    assert results("mul(a, 0)", "ninf", a=math.inf) == {"poison"}
    assert results("select(olt(a, 0), mul(a, 0, 'nnan'), a)", a=math.inf) == {"inf"}
    assert len(results("div(a, b)", "arcp", a=5.0, b=3.0)) == 2
    assert results("mul(a, 0.5)", mode="preserve-sign", a=-2.0 ** -126) == {"-0.0", repr(-2.0 ** -127)}
    assert results("add(a, a)", mode="ieee,positive-zero", a=-2.0 ** -140) == {"0.0"}
    assert results("mul(a, 1)", mode="preserve-sign", a=2.0 ** -140) == {"0.0", repr(2.0 ** -140)}
    assert results("mul(a, b)", mode="preserve-sign", a=2.0 ** -140, b=1.0) == {"0.0"}


def test_results_that_cannot_be_settled_are_not_guessed():
    with pytest.raises(Undecidable):
        results("sub(mul(r := sqrt(a), r), a)", "contract", a=2.0)
    with pytest.raises(Undecidable):
        permitted(terms("copysign(1, div(a, a))"), {"a": 0}, Environment(nan_bits=False))


def test_the_float_mode_overrides_the_general_one():
    environment = Environment(denormal_f32=FLUSH)
    doubled = [apply("fadd", x, x) for x in (variable("a", FLOAT), variable("b", DOUBLE))]
    assert evaluate(doubled, {"a": 1, "b": 1}, environment) == (0, 2)


def test_decimals_round_once_and_print_back():
    assert parse_number(FLOAT, "1.00000005960464477539062500000000000001") == 0x3F800001
    assert parse_number(HALF, "-0x1.8p1") == 0xC200
    rng = random.Random(2)
    for bits in [1, *(rng.getrandbits(63) for _ in range(40))]:
        assert decimal(DOUBLE, bits) == repr(float(decode(DOUBLE, bits)))
    assert all(parse_number(HALF, decimal(HALF, bits)) == bits for bits in range(0, 0x7C01, 97))
    for bad in ("", "1e", "1,5", "1e99999999", "0x1"):
        with pytest.raises(ValueError, match=r"number|limit"):
            parse_number(FLOAT, bad)


def test_true_values_and_ulps():
    (root,) = terms("div(a, 3)")
    true = true_value(root, {"a": 0x3F800000})
    assert round_real(FLOAT, true) == 0x3EAAAAAB
    assert ulp_error(FLOAT, 0x3EAAAAAB, true) == pytest.approx(1 / 3)
    assert true_value(root, {"a": 0x7F800000}) is None
    assert round_real(HALF, mpmath.mpf("-1e-400")) == 0x8000


@pytest.mark.parametrize("fmt", [FLOAT, DOUBLE])
def test_a_long_array_gives_what_its_pieces_give(fmt):
    roots, environment = terms("fma(a, 3, mul(b, c))", fmt), Environment(FLUSH)
    inputs = directed_inputs(roots, 2 * BLOCK + 500)
    pieces = [evaluate_arrays(roots, {name: x[start:start + 1000] for name, x in inputs.items()}, environment)[0]
              for start in range(0, len(inputs["a"]), 1000)]
    (whole,) = evaluate_arrays(roots, inputs, environment)
    assert len(whole) > 2 * BLOCK and np.array_equal(to_bits(fmt, whole), to_bits(fmt, np.concatenate(pieces)))
