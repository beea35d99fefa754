import math
import random
from dataclasses import replace
from fractions import Fraction

import pytest

from fmacontract.commands.error.gauges import Gauge, InputBox
from proofs.bounds.enclosure import FaultKind
from proofs.bounds.grid import Boxes
from proofs.bounds.subdivision import PossibleFault, bound_error
from proofs.bounds.tape import Unbounded
from semantics.environment import DYNAMIC, FLUSH, IEEE, STATIC_ROUNDINGS, DenormalMode, Environment, Rounding, Tininess
from semantics.evaluation import evaluate
from semantics.exact import decode
from semantics.formats import BFLOAT, DOUBLE, FLOAT, HALF, Format, Integer
from semantics.literals import round_fraction
from semantics.operations import OPERATIONS, PREDICATES
from semantics.reals import real_values
from semantics.terms import apply, comparison, constant, inputs_of, variable

OPS = ["fadd", "fsub", "fmul"] * 4 + ["fma", "fma", "fmuladd", "mad", "fdiv", "fdiv", "sqrt", "fneg", "fabs", "minnum",
                                      "maximum", "floor", "round", "roundeven", "copysign", "select", "narrowed"]
ENDS = [-40, -2, -1, -0.01, 0, 0, 0.001, 0.5, 1, 1, 1.5, 2, 3, 100]
PLAIN = Environment()


def number(fmt, value):
    return constant(fmt, round_fraction(fmt, Fraction(value)))


def random_term(rng, fmt):
    terms = [variable(name, fmt) for name in "xy"] * 2 + [number(fmt, rng.choice([0.1, 0.5, 1, 3, -2]))]
    for _ in range(rng.randint(1, 6)):
        op, args = rng.choice(OPS), [terms[-1], *rng.choices(terms, k=3)]
        if op == "select":
            terms.append(apply(op, comparison("fcmp", rng.choice(list(PREDICATES)), *args[:2]), *args[2:]))
        elif op == "narrowed":
            terms.append(apply("fpext", apply("fptrunc", args[0], to=Format(4, 4)), to=fmt))
        else:
            terms.append(apply(op, *rng.sample(args[:OPERATIONS[op].arity], OPERATIONS[op].arity)))
    return terms[-1]


def errors_at(root, inputs, environment):
    """The computed value, the real one and their distance, exactly."""
    computed = decode(root.type, evaluate([root], inputs, environment)[0]).fraction()
    real = real_values([root], inputs)[root].fraction()
    return computed, real, abs(computed - real)


def check_random_term(seed):
    """Whether the term had a finite bound."""
    rng = random.Random(seed)
    fmt = rng.choice([Format(4, 4), Format(4, 5), HALF, BFLOAT, FLOAT, DOUBLE])
    root = random_term(rng, fmt)
    mode = rng.choice([IEEE, IEEE, FLUSH, DYNAMIC, DenormalMode.parse("ieee,positive-zero")])
    environment = Environment(mode, None, rng.choice([Rounding.NEAREST_EVEN] * 3 + list(STATIC_ROUNDINGS)))
    scale = rng.choice([1, 1, 1, 2.0**fmt.min_exponent, 2.0 ** (fmt.min_exponent // 2)])
    ranges = {name: tuple(sorted(float(decode(fmt, number(fmt, end * scale).detail)) for end in rng.choices(ENDS, k=2)))
              for name in inputs_of([root])}
    bound = bound_error(root, ranges, environment, rounds=rng.choice([0, 2, 5]))
    assert math.isinf(bound.absolute) or not bound.faults
    if bound.faults:
        return False
    for _ in range(25):
        actual = replace(environment, denormal=rng.choice(mode.cases()), tininess=rng.choice(list(Tininess)))
        inputs = {name: number(fmt, rng.choice([low, high, *[min(high, rng.uniform(low, high))] * 5])).detail
                  for name, (low, high) in ranges.items()}
        computed, real, error = errors_at(root, inputs, actual)
        assert error <= bound.absolute
        assert math.isinf(bound.relative) or error <= Fraction(bound.relative) * abs(real)
        assert bound.low <= computed <= bound.high and bound.low <= real <= bound.high
    return True


def test_no_sampled_error_is_above_the_bound():
    assert sum(map(check_random_term, range(200))) > 120


X, Y = variable("x", DOUBLE), variable("y", DOUBLE)


def test_the_worst_input_nearly_attains_the_bound():
    cube = apply("fmul", apply("fmul", X, X), X)
    root = apply("fsub", apply("fdiv", apply("sqrt", Y), X), apply("fmul", number(DOUBLE, 0.129), cube))
    ranges = {"x": (1, 2), "y": (0.5, 3)}
    bound = bound_error(root, ranges, PLAIN, rounds=25)
    region = InputBox(Boxes.of(inputs_of([root]), ranges), None)
    found = Gauge(root, None, region, PLAIN).worst(bound.peaks, 0, math.inf)
    worst = {name: value.lanes[0] for name, value in found.inputs.items()}
    assert all(low <= float(decode(DOUBLE, worst[name])) <= high for name, (low, high) in ranges.items())
    assert 0.8 < errors_at(root, worst, PLAIN)[2] / bound.absolute <= 1


@pytest.mark.parametrize("root", [apply("fsub", X, Y), apply("fmul", X, number(DOUBLE, 0.5)),
                                  apply("fdiv", X, number(DOUBLE, 4)), apply("floor", X)])
def test_exact_operations_have_no_error(root):
    assert bound_error(root, {"x": (1, 2), "y": (1, 2)}, PLAIN).absolute == 0


def test_a_relative_bound_holds_over_many_binades():
    root = apply("sqrt", apply("fadd", apply("fmul", X, X), apply("fmul", Y, Y)))
    bound = bound_error(root, dict.fromkeys("xy", (1e-100, 1e100)), PLAIN, rounds=0)
    assert bound.relative == pytest.approx(2 * 2.0**-53, rel=1e-9, abs=0)


def test_flushing_is_counted():
    root, ranges = apply("fmul", X, Y), dict.fromkeys("xy", (1e-160, 1e-154))
    assert bound_error(root, ranges, PLAIN).absolute < 1e-322
    assert bound_error(root, ranges, Environment(FLUSH)).absolute >= 1e-308


@pytest.mark.parametrize(("root", "high", "kind"), [
    (apply("fmul", X, X, label="r"), 1e200, FaultKind.OVERFLOW),
    (apply("fdiv", number(DOUBLE, 1), apply("fsub", X, number(DOUBLE, 0.3)), label="r"), 1, FaultKind.DIVISION_BY_ZERO),
    (apply("sqrt", X, label="r"), 1, FaultKind.NEGATIVE_ROOT),
])
def test_a_fault_is_named_and_has_no_bound(root, high, kind):
    bound = bound_error(root, {"x": (-1, high)}, PLAIN)
    assert PossibleFault(kind, "r") in bound.faults
    assert bound.absolute == bound.relative == math.inf


def test_subdivision_clears_false_alarms():
    divisor = apply("fadd", apply("fsub", apply("fmul", X, X), X), number(DOUBLE, 1))
    guarded = apply("select", comparison("fcmp", "ogt", X, number(DOUBLE, 0)), apply("sqrt", X), X)
    for root in apply("fdiv", X, divisor), guarded:
        assert bound_error(root, {"x": (-2, 2)}, PLAIN, rounds=0).faults
        assert bound_error(root, {"x": (-2, 2)}, PLAIN, rounds=12).absolute < 1e-15


def test_refuses_what_it_cannot_model():
    for root in apply("sitofp", variable("x", Integer(32)), to=FLOAT), apply("fneg", variable("x", Format(15, 113))):
        with pytest.raises(Unbounded):
            bound_error(root, {"x": (0, 1)}, PLAIN)
