"""The operations beyond basic arithmetic, against the host's maths library and MPFR."""

import ctypes
import ctypes.util
import math
import operator
import random
from itertools import product

import gmpy2
import numpy as np
import pytest

from semantics.arrays import evaluate_arrays, from_bits, to_bits
from semantics.environment import FLUSH, SETTABLE_ROUNDINGS, Environment, Rounding
from semantics.evaluation import Undecidable, evaluate, permitted
from semantics.exact import ExactKernel, decode
from semantics.exceptions import raises_nothing
from semantics.formats import BOOL, DOUBLE, FLOAT, FP128, HALF, X86_FP80, Integer, from_stored, hex_bits, to_stored
from semantics.literals import parse_number
from semantics.operations import OPERATIONS
from semantics.terms import Term, apply, constant, variable
from tests.semantics.samples import samples_of

SIZES = (0.0, 1e-45, 0.5, 1.0, 2.0, 2.5, 3.0, 100.25, 3e38, math.inf)
VALUES = [*SIZES, *(-size for size in SIZES), math.nan]
INT = Integer(32)


def bits(value, fmt=FLOAT):
    return parse_number(fmt, repr(value))


def written(term, **inputs):
    (result,) = evaluate([term], inputs, Environment())
    return result


def is_fixed(term, inputs):
    try:
        return len(permitted([term], inputs, Environment(nan_bits=False))) == 1
    except Undecidable:
        return False


def host_function(name, result, *operands):
    library = ctypes.util.find_library("m")
    function = getattr(ctypes.CDLL(library), name, None) if library else None
    if function is None:
        pytest.skip(f"the host's maths library has no {name}")
    function.restype, function.argtypes = result, operands
    return function


@pytest.mark.parametrize("op", [op for op, row in OPERATIONS.items() if row.c and row.arity < 3])
def test_what_is_fixed_is_what_the_host_s_library_gives(op):
    (term,) = samples_of(op, FLOAT, word=INT)
    in_c = {FLOAT: ctypes.c_float, INT: ctypes.c_int}
    function = host_function(OPERATIONS[op].c[0] + "f", in_c[term.type], *(in_c[arg.type] for arg in term.args))
    fixed = 0
    for row in product(*(VALUES if arg.type == FLOAT else (0, 1, -1, -150, 200, -2 ** 31) for arg in term.args)):
        inputs = {arg.detail: bits(x) if arg.type == FLOAT else x % 2 ** 32
                  for arg, x in zip(term.args, row, strict=True)}
        ours, theirs = written(term, **inputs), function(*row)
        if OPERATIONS[op].selects and not any(row):
            continue  # C leaves the order of zeros open.
        if term.type == INT:
            assert ours == theirs % 2 ** 32 or not is_fixed(term, inputs), row
        elif math.isnan(theirs):
            assert FLOAT.is_nan(ours) and is_fixed(term, inputs), row
        else:
            fixed += is_fixed(term, inputs)
            assert abs(ours - bits(theirs)) <= (0 if is_fixed(term, inputs) else 2), row
    assert fixed or term.type == INT


@pytest.mark.parametrize("op", [op for op, row in OPERATIONS.items() if row.library])
def test_numpy_keeps_what_provers_assume_of_a_library_function(op):
    (term,), function = samples_of(op, DOUBLE, word=INT), OPERATIONS[op].library
    rows = list(product(*(VALUES if arg.type == DOUBLE else (0, 2, 3, 2 ** 32 - 3) for arg in term.args)))
    columns = {arg.detail: np.array(column) for arg, column in zip(term.args, zip(*rows, strict=True), strict=True)}
    (results,) = evaluate_arrays([term], columns, Environment())
    for row, result in zip(rows, results.tolist(), strict=True):
        inputs = {arg.detail: bits(x, DOUBLE) if arg.type == DOUBLE else x
                  for arg, x in zip(term.args, row, strict=True)}
        if is_fixed(term, inputs):
            assert repr(float(decode(DOUBLE, written(term, **inputs)))) == repr(result), row
        else:
            assert function.bounds[0] <= result <= function.bounds[1], row
            kernel = ExactKernel(Environment(), inputs)
            args = [kernel.input(arg.detail, arg.type) for arg in term.args]
            assert not function.negative or function.negative(kernel, term, *args) == np.signbit(result), row


def test_no_result_rests_on_an_ordinary_library_value():
    (term,) = samples_of("exp", FLOAT)
    assert written(term, a=bits(1.0)) == bits(math.e)
    assert is_fixed(term, {"a": 0}) and not is_fixed(term, {"a": bits(1.0)})


def test_classes_partition_every_half():
    every = np.arange(1 << 16, dtype=np.uint64)
    masks = [Term("is_fpclass", BOOL, (variable("a", HALF),), detail=1 << place) for place in range(2, 10)]
    values = every.astype(np.uint16).view(np.float16)
    with np.errstate(invalid="ignore"):
        size = np.abs(values)
        kinds = [size == 0, (size > 0) & (size < 2.0 ** -14), (size >= 2.0 ** -14) & np.isfinite(size), np.isinf(size)]
    expected = [kind & np.signbit(values) for kind in kinds[::-1]] + [kind & ~np.signbit(values) for kind in kinds]
    for got, wanted in zip(evaluate_arrays(masks, {"a": from_bits(HALF, every)}, Environment()), expected, strict=True):
        assert np.array_equal(got != 0, wanted)
    signalling = Term("is_fpclass", BOOL, (variable("a", HALF),), detail=1)
    assert [written(signalling, a=nan) for nan in (0x7C01, 0xFD00, 0x7E00, 0x7C00)] == [1, 1, 0, 0]


def test_saturating_conversions_and_frexp():
    a = variable("a", FLOAT)
    for value in VALUES:
        whole = 0 if math.isnan(value) else int(max(min(value, 1e9), -1e9))
        assert written(apply("fptosi_sat", a, to=Integer(7)), a=bits(value)) == max(min(whole, 63), -64) % 128
        assert written(apply("fptoui_sat", a, to=Integer(6)), a=bits(value)) == max(min(whole, 63), 0)
        if math.isfinite(value):
            fraction, exponent = math.frexp(np.float32(value))
            assert written(apply("frexp", a), a=bits(value)) == bits(fraction)
            assert written(apply("frexp_exponent", a, to=INT), a=bits(value)) == exponent % 2 ** 32


@pytest.mark.parametrize("fmt", [FP128, X86_FP80], ids=str)
def test_directed_rounding_in_wide_formats_agrees_with_mpfr(fmt):
    rng = random.Random(5)
    in_mpfr = {Rounding.NEAREST_EVEN: gmpy2.RoundToNearest, Rounding.TOWARD_ZERO: gmpy2.RoundToZero,
               Rounding.DOWN: gmpy2.RoundDown, Rounding.UP: gmpy2.RoundUp}
    operations = {"fsub": operator.sub, "fmul": operator.mul, "fdiv": operator.truediv, "frem": gmpy2.fmod}

    def real(value):
        number = decode(fmt, value)
        size = number.numerator * gmpy2.exp2(number.exponent) if number.denominator else gmpy2.inf()
        return -size if number.negative else size

    for (op, function), rounding in product(operations.items(), SETTABLE_ROUNDINGS):
        term = apply(op, variable("a", fmt), variable("b", fmt), rounding=rounding)
        near_one = [fmt.one_bits + rng.getrandbits(fmt.precision + 1) for _ in range(2)]
        for a, b in product([*near_one, fmt.sign_bit + 3, fmt.infinity_bits - 1], repeat=2):
            with gmpy2.context(precision=128):
                x, y, got = real(a), real(b), real(written(term, a=a, b=b))
            with gmpy2.context(precision=fmt.precision, emax=fmt.max_exponent + 1, emin=fmt.quantum + 1,
                               subnormalize=True, round=in_mpfr[rounding]):
                expected = function(x, y)
            assert (got, gmpy2.is_signed(got)) == (expected, gmpy2.is_signed(expected)), (op, rounding, a, b)


def test_x86_fp80_is_stored_with_its_leading_bit():
    assert hex_bits(X86_FP80, bits(-1.5, X86_FP80)) == "0xbfffc000000000000000"
    assert hex_bits(X86_FP80, X86_FP80.infinity_bits) == "0x7fff8000000000000000"
    assert all(from_stored(X86_FP80, to_stored(X86_FP80, x)) == x for x in (0, 1, X86_FP80.nan_bits, 1 << 63))
    assert from_stored(X86_FP80, 0x3FFF4000000000000000) is None


def test_an_operation_s_own_rounding_wins_in_arrays():
    a, b = variable("a", FLOAT), variable("b", FLOAT)
    terms = [apply("fadd", a, b, rounding=rounding) for rounding in (Rounding.UP, Rounding.NEAREST_EVEN, None)]
    results = evaluate_arrays(terms, {"a": np.array([1.0, 1.0]), "b": np.array([1e-30, -1.0])},
                              Environment(rounding=Rounding.DOWN))
    assert [to_bits(FLOAT, x).tolist() for x in results] == [[0x3F800001, 0], [0x3F800000, 0], [0x3F800000, 1 << 31]]


def test_a_power_is_certain_only_if_every_order_of_products_is_exact():
    (term,) = samples_of("powi", FLOAT, word=INT)
    assert [is_fixed(term, {"a": bits(3.0), "i": n}) for n in (3, 15, 16, 2 ** 32 - 2)] == [True, True, False, False]


@pytest.mark.parametrize(("op", "a", "b", "quiet"), [
    ("fadd", 1.0, 2.0, True), ("fsub", 1.0, 1.0, True), ("fdiv", 1.0, 3.0, False), ("fdiv", 1.0, 0.0, False),
    ("fmul", 3e38, 2.0, False), ("fmul", 1e-30, 1e-30, False), ("fmul", -1e-30, 1e-30, False),
    ("fdiv", 0.0, 0.0, False),
])
def test_only_exact_arithmetic_on_constants_raises_nothing(op, a, b, quiet):
    assert raises_nothing(apply(op, constant(FLOAT, bits(a)), constant(FLOAT, bits(b)))) == quiet


def test_adding_minus_zero_is_no_identity_when_rounding_down():
    total = apply("fadd", variable("a", FLOAT), constant(FLOAT, bits(-0.0)), rounding=Rounding.DOWN)
    assert permitted([total], {"a": 0}, Environment(FLUSH)) == {(bits(-0.0),)}
