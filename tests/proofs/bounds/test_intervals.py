import operator
import random
from fractions import Fraction

import numpy as np
import pytest

from proofs.bounds.intervals import Interval, point


def awkward_doubles(count, seed):
    rng = random.Random(seed)
    exponents = [0, 0, 0, 1, -30, 500, -500, -537, 1000, -1000, -1022, -1070]
    return np.array([rng.choice([-1, 1]) * rng.choice([1, 1.5, rng.uniform(1, 2)]) * 2.0 ** rng.choice(exponents)
                     for _ in range(count)])


@pytest.mark.parametrize("operation", [operator.add, operator.sub, operator.mul, operator.truediv])
def test_holds_the_exact_result(operation):
    a, b = awkward_doubles(1500, 1), awkward_doubles(1500, 2)
    with np.errstate(all="ignore"):
        result = operation(point(a), point(b))
    for x, y, low, high in zip(a.tolist(), b.tolist(), result.low.tolist(), result.high.tolist(), strict=True):
        assert low <= operation(Fraction(x), Fraction(y)) <= high


def test_root_holds_the_exact_result():
    values = abs(awkward_doubles(500, 3))
    root = point(values).sqrt()
    assert all(Fraction(low) ** 2 <= x <= Fraction(high) ** 2
               for x, low, high in zip(values.tolist(), root.low, root.high, strict=True))


def test_exact_ends_do_not_move():
    x = Interval(np.array([1.0]), np.array([2.0]))
    assert [(y.low[0], y.high[0]) for y in (x * x, x + x, x / x, (x * x).sqrt())] == [(1, 4), (2, 4), (0.5, 2), (1, 2)]
