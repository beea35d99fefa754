import random

import numpy as np
import pytest

from proofs.bounds import functions
from proofs.bounds.computed import computed_ranges
from proofs.bounds.grid import Boxes
from proofs.bounds.intervals import Interval, point
from proofs.bounds.words import WordRange, word_operation
from semantics.arrays import ArrayKernel, evaluate_arrays
from semantics.environment import FLUSH, IEEE, Environment
from semantics.formats import FLOAT, Integer
from semantics.literals import parse_number
from semantics.operations import INTEGER_PREDICATES
from semantics.terms import apply, comparison, constant, variable

WORD = Integer(32)


@pytest.mark.parametrize("width", [4, 64])
def test_a_word_range_holds_every_result(width):
    rng, mask, count = np.random.default_rng(width), np.uint64(2**width - 1), 4000

    def of_any_size():
        return rng.integers(0, mask, count, np.uint64, endpoint=True) >> rng.integers(0, width + 1, count, np.uint64)

    def draw():
        low, length = of_any_size() ^ rng.choice(np.array([0, mask], np.uint64), count), of_any_size()
        inside = (low + rng.integers(0, length, None, np.uint64, endpoint=True)) & mask
        return WordRange(low, (low + length) & mask, width), inside

    widths = dict.fromkeys(["add", "sub", "mul", "udiv", "urem", "and", "or", "xor", "shl", "lshr", "ashr"], width)
    widths |= dict.fromkeys(INTEGER_PREDICATES, 1) | {"trunc": width // 2} | dict.fromkeys(["zext", "sext"], 64)
    for op, result in widths.items():
        ranges, values = zip(*(draw() for _ in range(1 if op in ("trunc", "zext", "sext") else 2)), strict=True)
        with np.errstate(all="ignore"):
            found = word_operation(op, result, *ranges)
            exact = ArrayKernel(Environment(), {}).integer(op, Integer(result), Integer(width), *values)
        assert ((exact - found.low) & found.mask <= found.length).all(), op
        assert (found.length < found.mask).any(), op


def random_float(rng, depth):
    if depth == 0:
        number = constant(FLOAT, parse_number(FLOAT, rng.choice(["0", "-0", "1", "-2.5", "1e-38", "12582912"])))
        return rng.choice([variable("x", FLOAT), variable("x", FLOAT), number])
    a, b, c = (random_float(rng, rng.randrange(depth)) for _ in range(3))
    op = rng.choice(["fadd", "fmul", "fdiv", "minnum", "copysign"])
    mask = constant(WORD, rng.choice([1 << 23, 1 << 31, 0x7FFFFF, 0xFFFF0000]))
    bits = apply(rng.choice(["and", "or", "xor", "add"]), apply("bitcast", a, to=WORD), mask)
    return rng.choice([
        apply(op, a, b), apply("fma", a, b, c), apply(rng.choice(["sqrt", "fabs", "floor", "frexp", "sin"]), a),
        apply("bitcast", bits, to=FLOAT), apply("sitofp", bits, to=FLOAT),
        apply("ldexp", b, apply("fptosi", a, to=WORD), to=FLOAT),
        apply("select", comparison("fcmp", rng.choice(["olt", "une", "uno"]), a, b), b, c)])


def test_a_computed_range_holds_every_value():
    rng, known = random.Random(0), 0
    ends = np.sort(np.float32([rng.sample([-7, -1, -1e-39, 0, 1e-40, 2e-38, 0.4, 1, 1.9, 300], 2) for _ in range(40)]))
    boxes = Boxes(("x",), (FLOAT,), *ends.T[:, None, :].astype(np.float64))
    for _ in range(300):
        root, environment = random_float(rng, 3), Environment(rng.choice([IEEE, FLUSH]))
        (found,) = computed_ranges([root], boxes, environment, 0.5)
        points = np.vstack([boxes.at(np.array(share)) for share in (0, 0.01, 0.3, 0.5, 1)])
        (values,) = evaluate_arrays([root], {"x": points}, environment)
        assert (np.isnan(found.low) | ((found.low <= values) & (values <= found.high))).all()
        known += np.isfinite(found.low).sum()
    assert known > 300 * 40 / 2


@pytest.mark.parametrize("name", functions.DERIVATIVES)
def test_a_function_and_its_slope_are_enclosed(name):
    gmpy2, rng = pytest.importorskip("gmpy2"), np.random.default_rng(0)
    true = getattr(gmpy2, {"rsqrt": "rec_sqrt"}.get(name, name))
    low = np.concatenate([rng.uniform(-8, 8, 30), rng.uniform(0, 1, 10)])
    box = Interval(low, low + rng.random(40) ** 4 * 4)
    inside = box.low + (box.high - box.low) * rng.random(40)
    with np.errstate(all="ignore"), gmpy2.context(precision=600):
        for x in box, point(inside):
            value, slope = functions.over(name, x), functions.slope_over(name, x)
            checked = np.flatnonzero(np.isfinite(value.largest) & np.isfinite(slope.largest))
            assert len(checked) > 3
            for index in checked:
                at, step = gmpy2.mpfr(inside[index]), gmpy2.mpfr(2) ** -120
                assert value.low[index] <= true(at) <= value.high[index]
                assert slope.low[index] <= (true(at + step) - true(at)) / step <= slope.high[index]
