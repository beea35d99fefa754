"""Inputs worth trying, as tables with one row per input and one column per attempt."""

import math
from functools import lru_cache
from itertools import islice, permutations

import numpy as np

from semantics.error_free import Floats
from semantics.formats import Format

EVERYDAY = (0.3, 0.7, 0.1, 1.1, 0.9, 3.2, 1.7, 0.6, 2.3, 8.8, 0.2, 5.3)
UNIT_VECTORS = ((0.6, 0.8), (0.28, 0.96), (0.352, 0.936), (0.5376, 0.8432), (5 / 13, 12 / 13), (8 / 17, 15 / 17))
GENERIC_COLUMNS = 192


@lru_cache(maxsize=256)
def coincidences(inputs: int) -> Floats:
    """Drawing every input from two or three numbers makes arguments equal, vectors parallel and points coincide."""
    random = np.random.default_rng(inputs)
    pairs = [*islice(permutations(EVERYDAY[:6], 2), 18), *zip(EVERYDAY[6:], EVERYDAY, strict=False), *UNIT_VECTORS]
    # Each pool of numbers, and how many columns are drawn from it.
    pools: list[tuple[tuple[float, ...], int]] = [(pair, 4) for pair in pairs]
    pools += [((u,), 1) for u in EVERYDAY]
    pools += [((u, 2 * u), 4) for u in EVERYDAY] + [((u, v, -u, -v), 4) for u, v in pairs]
    pools += [((u, v, 0.0), 2) for u, v in pairs]
    return np.hstack([random.choice(pool, (inputs, columns)) for pool, columns in pools])


@lru_cache(maxsize=256)
def generic(inputs: int) -> Floats:
    """Everyday numbers with nothing in common."""
    random = np.random.default_rng(inputs)
    table = np.round(random.uniform(0.1, 9.9, (inputs, GENERIC_COLUMNS)), 1)
    table[:, 0] = np.resize(EVERYDAY, inputs)
    return table


@lru_cache(maxsize=64)
def equal_or_zero(inputs: int) -> Floats:
    """Each input is one number or zero, as in a multiple of the identity, or no angle at all."""
    random = np.random.default_rng(inputs)
    columns = 12 * GENERIC_COLUMNS
    table: Floats = random.integers(1, 1000, columns) / 100 * (random.random((inputs, columns)) < 0.7)
    return table


@lru_cache(maxsize=64)
def varied(inputs: int) -> Floats:
    """Many everyday numbers, of which half are fractions."""
    random = np.random.default_rng(inputs)
    shape = inputs, 8 * GENERIC_COLUMNS
    table: Floats = random.integers(1, 100, shape) / random.choice((10, 100), shape)
    return table


@lru_cache(maxsize=256)
def magnified(inputs: int, fmt: Format) -> Floats:
    """Coincidences so large that a product's rounding error is in the hundreds, or as large as the format allows."""
    random = np.random.default_rng(inputs)
    large = min(10.0 ** math.ceil((fmt.precision + 12) * math.log10(2)), 1.5 * 2.0**fmt.max_exponent)
    pools = [(u, v * scale) for scale in (large, large / 1000) for u, v in permutations(EVERYDAY[:5], 2)]
    table = np.hstack([random.choice(pool, (inputs, 5)) for pool in pools])
    return table[:, np.argsort((table > max(EVERYDAY)).sum(axis=0), kind="stable")]


@lru_cache(maxsize=256)
def coin_tosses(row: int, columns: int) -> Floats:
    """For an input that is a truth value, such as a branch on something else."""
    return np.random.default_rng(row).integers(0, 2, columns).astype(np.float64)
