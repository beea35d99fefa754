"""Looks for a fault one input at a time, in the exact evaluator alone. That is slow, but needs no arrays."""

import random
from collections.abc import Callable, Iterator

from proofs.search.replay import Counterexample, Replay
from semantics.formats import Format, Type

Draw = Callable[[Type, random.Random], int]


def attempts(replay: Replay, draw: Draw, count: int, seed: int) -> Iterator[Counterexample | None]:
    """What each input shows, until the time is up."""
    rng = random.Random(seed)
    for _ in range(count):
        if replay.budget.left <= 0:
            return
        yield replay.first_fault({name: draw(type_, rng) for name, type_ in replay.case.inputs.items()})


def any_bits(type_: Type, rng: random.Random) -> int:
    if not isinstance(type_, Format):
        return rng.getrandbits(rng.randint(1, type_.width))
    bias = type_.max_exponent
    field = rng.choice(
        [bias, bias, bias, bias + 1, bias - 1, 0, 1, bias // 2, bias + bias // 2, 2 * bias, 2 * bias + 1]
    )
    length = rng.choice([0, 1, type_.precision // 2, type_.precision - 1, type_.precision - 1])
    return (rng.getrandbits(1) * type_.sign_bit | field * type_.min_normal_bits
            | rng.getrandbits(length) << type_.precision - 1 - length)


def near_one(type_: Type, rng: random.Random) -> int:
    """Of either sign, and with every bit in use, so that products are inexact and sums often cancel."""
    if not isinstance(type_, Format):
        return any_bits(type_, rng)
    return rng.getrandbits(1) * type_.sign_bit | type_.one_bits | rng.getrandbits(type_.precision - 1)
