"""The search for the input with the largest absolute error."""

from dataclasses import dataclass

import numpy as np

from proofs.bounds.enclosure import to_integral
from proofs.bounds.grid import Boxes, Ranges
from proofs.bounds.tape import Step, Tape, record
from semantics.arrays import evaluate_arrays, to_bits
from semantics.environment import Environment
from semantics.error_free import Floats, two_product, two_sum
from semantics.terms import Term

GENERATIONS = 14
POPULATION = 8192
SURVIVORS = 96
MAX_EVALUATIONS = 40_000_000  # Steps times inputs tried: large terms get a smaller population.


def worst_inputs(root: Term, ranges: Ranges, environment: Environment, starts: Floats, seed: int = 0,
                 count: int = 8) -> list[dict[str, int]]:
    """The inputs whose error seems largest, worst first, as bits. The caller replays them.

    `starts` are promising points, one per column. Moving one input at a time keeps the roundings that the others
    have already made large.
    """
    tape = record(root, environment)
    if not tape.inputs:
        return [{}]
    box = Boxes.of(tape.inputs, ranges)
    random = np.random.default_rng(seed)
    size = max(SURVIVORS, min(POPULATION, MAX_EVALUATIONS // (GENERATIONS * len(tape.steps))))
    shape = (len(box.names), size)
    best, best_errors = starts[:, :0], np.zeros(0)
    with np.errstate(all="ignore"):
        special = box.snapped(random.choice([-np.inf, 0.0, 1.0, np.inf], shape) * np.ones(shape))
        points = np.hstack([starts, box.at(random.random(shape)), special[:, :size // 8],
                            _mutants(box, starts, size, random)])
        for _ in range(GENERATIONS):
            computed, = evaluate_arrays([root], dict(zip(box.names, points, strict=True)), environment)
            points = np.hstack([best, points])
            errors = np.concatenate([best_errors, _errors(tape, points[:, best.shape[1]:], computed)])
            distinct = np.unique(-errors, return_index=True)[1][:SURVIVORS]
            best, best_errors = points[:, distinct], errors[distinct]
            points = _mutants(box, np.hstack([best, best, starts[:, :SURVIVORS]]), size, random)
    bits = {name: to_bits(fmt, row) for name, fmt, row in zip(box.names, box.formats, best[:, :count], strict=True)}
    return [{name: int(row[i]) for name, row in bits.items()} for i in range(min(count, best.shape[1]))]


def _mutants(box: Boxes, parents: Floats, size: int, random: np.random.Generator) -> Floats:
    inputs = len(box.names)
    points = parents[:, random.integers(parents.shape[1], size=size)]
    moved = (np.arange(inputs)[:, None] == random.integers(inputs, size=size)) | (
        random.random(points.shape) < random.random(size) ** 4)
    # From a few units in the last place to a quarter of the range.
    precision = np.array([[fmt.precision] for fmt in box.formats])
    reach = (box.high / 2 - box.low / 2) * 2.0 ** -(1 + random.random(points.shape) ** 2 * (precision - 1))
    shifted = points + moved * reach * random.uniform(-1, 1, points.shape)
    # Reflected, since at the ends themselves the arithmetic is often exact.
    inside = np.clip(shifted, box.low, box.high)
    return box.snapped(inside - (shifted - inside))


def _errors(tape: Tape, points: Floats, computed: Floats) -> Floats:
    inputs = dict(zip(tape.inputs, points, strict=True))
    values: list[_Pair] = []
    for step in tape.steps:
        args = [values[arg] for arg in step.args]
        if step.op in ("input", "constant"):
            value = inputs[step.detail[0]] if step.op == "input" else np.full(points.shape[1], step.detail)
            values.append(_single(value))
        else:
            values.append(_real_step(step, args))
    real = values[tape.result]
    error = np.abs((computed - real.high) - real.low)
    return np.where(np.isfinite(computed), np.nan_to_num(error, nan=0.0, posinf=0.0), np.inf)


@dataclass(frozen=True)
class _Pair:
    """An estimate of a real value, as the sum of two doubles."""

    high: Floats
    low: Floats

    def __neg__(self) -> "_Pair":
        return _Pair(-self.high, -self.low)

    def __add__(self, other: "_Pair") -> "_Pair":
        total, loss = two_sum(self.high, other.high)
        return _normalised(total, loss + self.low + other.low)

    def __mul__(self, other: "_Pair") -> "_Pair":
        product, loss = two_product(self.high, other.high)
        return _normalised(product, loss + self.high * other.low + self.low * other.high)


def _single(value: Floats) -> _Pair:
    return _Pair(value, np.zeros_like(value))


def _normalised(high: Floats, low: Floats) -> _Pair:
    return _Pair(*two_sum(high, np.where(np.isfinite(low), low, 0.0)))


def _choose(condition: "np.typing.NDArray[np.bool_]", a: _Pair, b: _Pair) -> _Pair:
    return _Pair(np.where(condition, a.high, b.high), np.where(condition, a.low, b.low))


def _real_step(step: Step, args: list[_Pair]) -> _Pair:
    a, b = args[0], args[-1]
    match step.op:
        case "add":
            return a + b
        case "mul" | "square":
            return a * b
        case "neg":
            return -a
        case "abs":
            return _choose(a.high < 0, -a, a)
        case "div":
            quotient = _single(a.high / b.high)
            return _normalised(quotient.high, (a + -(quotient * b)).high / b.high)
        case "sqrt":
            root = _single(np.sqrt(a.high))
            return _normalised(root.high, (a + -(root * root)).high / (2 * root.high))
        case "minimum":
            return _choose((a + -b).high < 0, a, b)
        case "integral":
            # Nudged toward the low part, which decides where the high part is itself a boundary.
            nudged = np.where(a.low == 0, a.high, np.nextafter(a.high, a.low * np.inf))
            return _single(to_integral(nudged, step.detail))
        case "compare":
            gap = (a + -b).high
            less, equal, greater = (float(relation in step.detail) for relation in "<=>")
            return _single(np.where(gap < 0, less, np.where(gap > 0, greater, equal)))
        case "negative":
            return _single(np.where(a.high < 0, 1.0, 0.0))
        case "select":
            return _choose(a.high == 1, args[1], b)
    assert step.op in ("round", "flush")
    return a
