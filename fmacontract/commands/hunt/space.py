"""The order of the search: shapes, over types, flags and modes, in batches.

Families that are small and ordinary come first, so any budget is spent where code is simplest and most common.
"""

import random
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import product

from fmacontract.commands.hunt.enumeration import (
    AGAIN,
    INPUT,
    MAX_OPERATIONS,
    Conversions,
    ExpressionTree,
    Twist,
    conversion_counts,
    is_narrow,
    shapes,
)
from fmacontract.equivalence.compiled.expressions import Computation
from fmacontract.ir.modes import Mode
from fmacontract.targets.cpus import Target
from semantics.environment import FLUSH, IEEE, Environment
from semantics.flags import NO_FLAGS, Flags
from semantics.formats import DOUBLE, FLOAT, HALF, Format
from semantics.literals import parse_number
from semantics.terms import Term, constant, variable

BATCH_SIZE = 200
MAX_EXPRESSIONS = 2_000_000  # Hours of work; queueing more would only cost time.
MIXED = None  # In place of flags: each operation draws its own.

# Each choice with its rarity, by which a family's size is multiplied to give its place in the order.
_FLAGS: dict[Flags | None, int] = {
    NO_FLAGS: 1, frozenset({"contract"}): 1, MIXED: 64, frozenset({"contract", "reassoc"}): 128,
    **{frozenset({flag, *more}): 4 for flag in ("nsz", "ninf", "nnan") for more in ((), ("contract",))}}
_CONVERTED_INPUT_RARITY = 4
_DRAWN = ("contract", "nsz", "ninf", "nnan")
# The wide format, the narrow one, and the number of lanes.
_TYPES: dict[tuple[Format, Format | None, int | None], int] = {
    (FLOAT, None, None): 1, (FLOAT, HALF, None): 1, (DOUBLE, None, None): 48, (HALF, None, None): 48,
    (DOUBLE, FLOAT, None): 48, (FLOAT, None, 4): 192, (HALF, None, 2): 192, (FLOAT, HALF, 2): 192}
_ENVIRONMENTS = {Environment(): 1, Environment(IEEE, FLUSH): 1, Environment(FLUSH): 8}


@dataclass(frozen=True)
class FamilySlice:
    """A slice of one family, small enough to send to a worker, which makes the expressions."""

    mode: Mode
    operations: int
    conversions: Conversions
    twist: Twist
    flags: Flags | None
    wide: Format
    narrow: Format | None
    lanes: int | None
    seed: int
    start: int = 0
    stop: int = 0

    def __len__(self) -> int:
        return self.stop - self.start

    def shapes(self) -> Sequence[ExpressionTree]:
        return _shuffled(self.operations, self.conversions, self.twist, self.seed)

    def expressions(self) -> list[Computation]:
        draws = random.Random(f"{self.seed} {self.start} {self.operations} {self.twist}")
        return [Computation(self._term(shape, draws), self.mode, self.lanes).renamed()
                for shape in self.shapes()[self.start:self.stop]]

    def _term(self, whole: ExpressionTree, draws: random.Random) -> Term:
        made: Counter[Format] = Counter()

        def build(shape: ExpressionTree, narrow: bool) -> Term:
            fmt = self.narrow if narrow and self.narrow else self.wide
            if shape == AGAIN:
                return variable(f"{fmt} 1", fmt)
            if shape == INPUT:
                made[fmt] += 1
                return variable(f"{fmt} {made[fmt]}", fmt)
            if not shape.args:
                return constant(fmt, parse_number(fmt, shape.op))
            args = tuple(build(arg, narrow != (shape.op in ("fpext", "fptrunc"))) for arg in shape.args)
            drawn = (flag for flag in _DRAWN if draws.random() < 0.5)
            return Term(shape.op, fmt, args, frozenset(drawn) if self.flags is MIXED else self.flags)

        return build(whole, is_narrow(whole))


@lru_cache(maxsize=64)
def _shuffled(operations: int, conversions: Conversions, twist: Twist, seed: int) -> list[ExpressionTree]:
    family = shapes(operations, conversions, twist)
    return random.Random(seed).sample(family, len(family))


def plan(modes: Sequence[Mode], vary_denormals: bool, seed: int, limit: int | None) -> list[FamilySlice]:
    """The batches in order, as far as `limit` expressions. Every target gets each family in turn."""
    families = []
    environments = _ENVIRONMENTS if vary_denormals else {modes[0].environment: 1}
    for (operations, conversions, twist), flags, types, environment in product(_kinds(), _FLAGS, _TYPES, environments):
        if any(conversions) == bool(types[1]) and (not vary_denormals or _tells_apart(environment, types[:2])):
            size = len(shapes(operations, conversions, twist))
            rarity = _FLAGS[flags] * _TYPES[types] * environments[environment]
            rarity *= _CONVERTED_INPUT_RARITY ** conversions[2]
            unusual = rarity > 1 or twist is not Twist.PLAIN
            weight = size * rarity * (max(operations, 2) ** 3 / 8 if unusual else 1)  # Try those on small shapes first.
            family = FamilySlice(modes[0], operations, conversions, twist, flags, *types, seed)
            families.append((weight, size, environment, family))
    batches: list[FamilySlice] = []
    left = MAX_EXPRESSIONS if limit is None else limit
    for _, size, environment, family in sorted(families, key=lambda entry: entry[0]):
        for start, mode in product(range(0, size, BATCH_SIZE), modes):
            if left <= 0:
                return batches
            stop = min(start + BATCH_SIZE, size, start + left)
            batches.append(replace(family, mode=replace(mode, environment=environment), start=start, stop=stop))
            left -= stop - start
    return batches


def bundled(batches: Sequence[FamilySlice]) -> list[list[FamilySlice]]:
    """Small batches for one target travel together, since each call of a compiler has a cost of its own."""
    bundles: list[list[FamilySlice]] = []
    latest: dict[Target, list[FamilySlice]] = {}
    for batch in batches:
        bundle = latest.get(batch.mode.target)
        if bundle is None or sum(map(len, bundle)) + len(batch) > BATCH_SIZE:
            bundle = latest[batch.mode.target] = []
            bundles.append(bundle)
        bundle.append(batch)
    return bundles


def _kinds() -> list[tuple[int, Conversions, Twist]]:
    """The largest shapes come only plain: there are too many of them to twist."""
    return [(operations, conversions, twist) for operations in range(1, MAX_OPERATIONS + 1)
            for conversions in conversion_counts(operations) for twist in Twist
            if operations < MAX_OPERATIONS or twist is Twist.PLAIN]


def _tells_apart(environment: Environment, formats: tuple[Format, Format | None]) -> bool:
    """Whether these formats see this environment as new, and not as one that comes before it."""
    if environment.denormal != IEEE:
        return any(fmt not in (FLOAT, None) for fmt in formats)
    return environment.denormal_f32 is None or FLOAT in formats
