"""The search for the input with the largest error."""

import math
import time
from collections.abc import Callable

import numpy as np

from proofs.bounds.grid import Boxes
from semantics.error_free import Floats

GENERATIONS = 14
POPULATION = 8192
SURVIVORS = 96
MAX_EVALUATIONS = 40_000_000  # Steps times inputs tried: large terms get a smaller population.


def population_for(steps: int) -> int:
    return max(SURVIVORS, min(POPULATION, MAX_EVALUATIONS // (GENERATIONS * steps)))


def worst_points(errors_at: Callable[[Floats], Floats], box: Boxes, starts: Floats, size: int, seed: int = 0,
                 deadline: float = math.inf, generations: int = GENERATIONS) -> Floats:
    """The points whose error seems largest, one per column and the worst first. The caller replays them.

    A negative error marks a point that does not count. `starts` are promising points. Moving one input at a time keeps
    the roundings that the others have already made large.
    """
    if not box.names:
        return starts[:, :1]
    random = np.random.default_rng(seed)
    shape = (len(box.names), size)
    best, best_errors = starts[:, :0], np.zeros(0)
    with np.errstate(all="ignore"):
        special = box.snapped(random.choice([-np.inf, 0.0, 1.0, np.inf], (len(box.names), size // 8)))
        points = np.hstack([starts, box.at(random.random(shape)), special, _in_every_binade(box, size // 4, random),
                            _mutants(box, starts, size, random)])
        for _ in range(generations):
            errors = np.concatenate([best_errors, errors_at(points)])
            points = np.hstack([best, points])
            distinct = np.unique(-errors, return_index=True)[1][:SURVIVORS]
            best, best_errors = points[:, distinct], errors[distinct]
            if time.monotonic() > deadline:
                break
            points = _mutants(box, np.hstack([best, best, starts[:, :SURVIVORS]]), size, random)
    return best[:, best_errors >= 0]


def _in_every_binade(box: Boxes, size: int, random: np.random.Generator) -> Floats:
    shape = (len(box.names), size)
    largest = np.maximum(-box.low, box.high)
    smallest = np.maximum(np.maximum(box.low, -box.high), largest * 2.0**-64)
    shares = random.random(shape)
    signs = np.where(box.at(random.random(shape)) < 0, -1.0, 1.0)
    return box.snapped(signs * smallest**shares * largest ** (1 - shares))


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
