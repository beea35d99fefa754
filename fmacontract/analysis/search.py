"""Looks for inputs on which fusing a region has a probe's effect. What it finds is replayed before it is shown."""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from fmacontract.analysis import candidates
from fmacontract.analysis.consumers import Effect
from fmacontract.analysis.regions import Row, both_forms, input_name
from fmacontract.ir.libm import evaluate_columns
from proofs.bounds.grid import spacing_exponent
from semantics.arrays import round_array, to_bits
from semantics.environment import Environment
from semantics.error_free import Floats
from semantics.expansion import expand
from semantics.formats import Format, Type
from semantics.multiply_adds import fused
from semantics.terms import Term, apply, inputs_of, ordered

SECANT_STEPS = 5
KEPT = 6
DRIFT_ULPS = 4
DRIFT_SHARE = 0.2  # Of generic inputs. An ordinary sum cancels this far only now and then.
BLOW_UP = 256.0


class Query(NamedTuple):
    """The numbers index `rows`. `must_cancel` accepts only inputs on which the site itself loses its zero or sign."""

    rows: tuple[Row, ...]
    site: int
    observed: int
    aim: int | None
    effect: Effect
    must_cancel: bool
    environment: Environment


def harm(effect: Effect, type_: Type, written: Any, changed: Any) -> Any:
    """Grades each pair of observed values: 0 for no harm, 1 for harm, 2 for the kind that shows it best."""
    if not isinstance(type_, Format):
        return (written != changed) * 1
    finite, stays_finite = np.isfinite(written), np.isfinite(changed)
    differs = finite & (written != changed)
    with np.errstate(all="ignore"):
        match effect:
            case Effect.DOMAIN | Effect.UNIT_DOMAIN | Effect.DIVISION:
                other_kind = (finite != stays_finite) | (np.isnan(written) != np.isnan(changed))
                return other_kind * (1 + (finite | np.isnan(changed)))
            case Effect.EXPONENTIAL:
                size = np.abs(written)
                blown = (size < BLOW_UP) & (np.abs(changed) > BLOW_UP * np.maximum(size, 1))
                vanished = (size > 1 / BLOW_UP) & (size < BLOW_UP) & (changed == 0)
                return (blown | vanished) * (1 + ~stays_finite)
            case Effect.DRIFT:
                return (differs & (np.abs(written - changed) > DRIFT_ULPS * 2 ** spacing_exponent(type_, written))) * 1
            case Effect.RESIDUE:
                lost = stays_finite & differs & (np.sign(written) != np.sign(changed)) & (changed != 0)
                return lost * (1 + ((written == 0) & (changed < 0)))
    return (differs & stays_finite) * 1


@lru_cache(maxsize=8192)
def suspects(query: Query) -> list[tuple[int, ...]]:
    """The bits of each input, for the most telling attempts."""
    search = _Search(query)
    for table in search.tables():
        grades = search.grades(table)
        enough = DRIFT_SHARE * table.shape[1] if query.effect is Effect.DRIFT else 1
        if np.count_nonzero(grades) >= enough:
            best = np.argsort(-grades, kind="stable")[:min(KEPT, np.count_nonzero(grades))]
            bits = [to_bits(type_, row) if isinstance(type_, Format) else row.astype(np.uint64)
                    for type_, row in zip(search.types, table[:, best], strict=True)]
            return list(zip(*(row.tolist() for row in bits), strict=True))
    return []


class _Search:
    def __init__(self, query: Query) -> None:
        self.query = query
        self.types = [row.type for row in query.rows if row.op == "input"]
        written, changed = both_forms(query.rows)
        site = written[query.site]
        self.format = site.format
        aim = site if query.aim is None else written[query.aim]
        if aim.op == "fcmp":
            aim = apply("fsub", *aim.args)
        *self.roots, self.aim = expand([written[query.observed], changed[query.observed], site,
                                        fused(site, query.rows[query.site].fuses or 0), aim], reciprocals=False)
        self.order = ordered(self.roots)

    def tables(self) -> Iterator[Floats]:
        count, effect = len(self.types), self.query.effect
        if not count:
            return
        if effect in (Effect.CHANGE, Effect.DRIFT):
            yield self._fitted(candidates.generic(count))
            return
        large = effect is Effect.EXPONENTIAL
        yield self._fitted(candidates.magnified(count, self.format) if large else candidates.coincidences(count))
        if self.query.aim is not None:
            starts = [candidates.magnified(count, self.format)] if large else [candidates.generic(count)] * 2
            if effect is Effect.UNIT_DOMAIN:
                starts = [starts[0] / 10, np.sqrt(starts[0] / 10)]
            yield from self._solved(self._fitted(np.hstack(starts)))

    def grades(self, table: Floats) -> Any:
        values = self._values(self.order, table)
        written, changed, site, site_alone = (values[root] for root in self.roots)
        # The site is to blame only where its own product's rounding matters.
        blamed = np.isfinite(site) & np.isfinite(site_alone) & (site != site_alone)
        if self.query.must_cancel:
            # Any sum keeps a residue if its other operand is zero.
            blamed = blamed & (np.sign(site) != np.sign(site_alone)) & table.all(axis=0)
        return np.broadcast_to(harm(self.query.effect, self.roots[0].type, written, changed) * blamed, table.shape[1:])

    def _values(self, order: Sequence[Term], table: Floats) -> dict[Term, Any]:
        return evaluate_columns(order, {input_name(i): row for i, row in enumerate(table)}, self.query.environment)

    def _fitted(self, table: Floats) -> Floats:
        """Floating-point inputs get the nearest value; the others a small whole number."""
        if len(set(self.types)) == 1 and isinstance(self.types[0], Format):
            return round_array(self.types[0], table)
        return np.array([round_array(type_, row) if isinstance(type_, Format)
                         else np.rint(np.abs(row) * 10) % min(2**type_.width, 100)
                         for type_, row in zip(self.types, table, strict=True)])

    def _solved(self, table: Floats) -> Iterator[Floats]:
        """Move one input in each column, by the secant method, until the aim is critical as written."""
        used, order = inputs_of([self.aim]), ordered([self.aim])
        movable = [i for i, type_ in enumerate(self.types) if isinstance(type_, Format) and input_name(i) in used]
        if not movable:
            return
        columns = np.arange(table.shape[1])
        moved = np.arange(len(table))[:, None] == np.array(movable[::-1])[columns % len(movable)]
        with np.errstate(all="ignore"):
            value = self._values(order, table)[self.aim]
            goal = self._goal(value, columns >= len(columns) // 2)
            last, last_miss, table = table, value - goal, self._fitted(np.where(moved, table * 0.75, table))
            for _ in range(SECANT_STEPS):
                miss = self._values(order, table)[self.aim] - goal
                following = self._fitted(table - (table - last) * (miss / (miss - last_miss)))
                last, last_miss, table = table, miss, np.where(np.isfinite(following), following, table)
            precision = np.array([[type_.precision if isinstance(type_, Format) else 0] for type_ in self.types])
            ulp = moved * np.ldexp(1.0, np.frexp(table)[1] - precision)
            near = self._fitted(np.hstack([table, table + ulp, table - ulp]))
        yield near

    def _goal(self, value: Floats, second_half: Any) -> Any:
        if self.query.effect is Effect.STEP:
            return np.where(second_half, np.rint(value), 0.0)
        if self.query.effect is Effect.UNIT_DOMAIN:
            return -1.0 if self.query.rows[self.query.observed].detail == "log1p" else 1.0
        return 0.0
