"""Looks for inputs on which fusing a region shows a probe's symptom. What it finds is replayed before it is shown."""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from fmacontract.analysis import candidates
from fmacontract.analysis.consumers import Symptom
from fmacontract.analysis.neighbours import operation_of
from fmacontract.analysis.regions import both_forms, fused_side, input_name
from fmacontract.analysis.symptoms import grade, jumps
from semantics.arrays import ArrayKernel, round_array, to_bits
from semantics.environment import Environment
from semantics.error_free import Floats
from semantics.expansion import expand
from semantics.formats import BOOL, Format, Type
from semantics.interpreter import Interpreter
from semantics.kernel import NoInstruction
from semantics.multiply_adds import fused
from semantics.terms import Row, Term, apply, inputs_of, ordered

FEWEST_STEPS, MOST_STEPS = 4, 16  # Of the secant method.
SOLVED_SHARE = 0.3  # Of the columns. Once so many have settled, the rest are not waited for.
KEPT = 6
DRIFT_SHARE = 0.2  # Of generic inputs. An ordinary sum cancels this far only now and then.
LARGEST_COUNT = 100


class Inquiry(NamedTuple):
    """What to search for. The numbers index `rows`."""

    rows: tuple[Row, ...]
    site: int
    observed: int
    aim: int | None
    symptom: Symptom
    environment: Environment
    must_cancel: bool = False  # Only inputs on which the site itself loses its zero or sign count.
    preconditions: tuple[tuple[int, bool], ...] = ()  # Tests, and their values in both forms.
    consequences: tuple[int, ...] | None = None  # If known: a flipped comparison counts only if one of these jumps.
    splitter: int | None = None  # An input that holds the constant for splitting a number in two.


@lru_cache(maxsize=8192)
def suspects(inquiry: Inquiry) -> list[tuple[int, ...]]:
    """The bits of each input, for the most telling attempts."""
    if not any(op == "input" for op, *_ in inquiry.rows):
        return [()]
    try:
        search = Trials(inquiry)
        for table in search.tables():
            grades = search.grades(table)
            if inquiry.symptom.is_decision and grades.any():
                # Where several fusions meet in a comparison, this one must be enough to flip it.
                grades = grades * (Trials(inquiry, alone=True).grades(table) > 0)
            enough = DRIFT_SHARE * table.shape[1] if inquiry.symptom is Symptom.DRIFT else 1
            if np.count_nonzero(grades) >= enough:
                # Sizes, weights and counts are positive, so an input without negative numbers convinces more.
                merit = np.where(grades > 0, grades + 2 * (table >= 0).all(axis=0), 0)
                best = np.argsort(-merit, kind="stable")[:min(KEPT, np.count_nonzero(grades))]
                return search.bits(table[:, best])
    except NoInstruction:
        pass
    return []


class Trials:
    """Runs a region on tables, which have a row for each input and a column for each attempt."""

    def __init__(self, inquiry: Inquiry, alone: bool = False) -> None:
        self.inquiry = inquiry
        written, changed = both_forms(inquiry.rows, inquiry.site if alone else None)
        self.inputs = [term for term in written if term.op == "input"]
        whole_numbers = [term.args[0] for term in written if term.op == "sitofp" and inquiry.symptom is Symptom.STEP]
        self.signed = set(ordered(whole_numbers))
        self.splitter = None if inquiry.splitter is None else written[inquiry.splitter]
        site = written[inquiry.site]
        self.format = site.format
        aim = site if inquiry.aim is None else written[inquiry.aim]
        if aim.op == "fcmp":
            aim = apply("fsub", *aim.args)
        count = len(written)
        *forms, self.site_alone, self.aim = expand([*written, *changed, fused(site, fused_side(site) or 0), aim],
                                                   reciprocals=False)
        self.written, self.changed = forms[:count], forms[count:]
        self.order = ordered([*forms, self.site_alone])

    def tables(self) -> Iterator[Floats]:
        count, symptom = len(self.inputs), self.inquiry.symptom
        if symptom in (Symptom.CHANGE, Symptom.DRIFT):
            yield self.fitted(candidates.generic(count))
            return
        if symptom is Symptom.EXPONENTIAL:
            first = starts = candidates.magnified(count, self.format)
        else:
            first, starts = candidates.coincidences(count), candidates.generic(count)
        yield self.fitted(first)
        if symptom is Symptom.UNIT_DOMAIN:
            starts = np.hstack([starts[:, ::2] / 10, np.sqrt(starts[:, 1::2] / 10)])
        if self.inquiry.aim is not None:
            is_restricted = self.inquiry.preconditions and symptom not in (Symptom.EXPONENTIAL, Symptom.UNIT_DOMAIN)
            yield from self._solved(self._admitted_starts() if is_restricted else self.fitted(starts))
        if symptom in (Symptom.DOMAIN, Symptom.UNIT_DOMAIN):
            yield self.fitted(candidates.equal_or_zero(count))

    def _admitted_starts(self) -> Floats:
        """Earlier branches may turn most inputs away, so many are drawn and those that pass come first."""
        table = self.fitted(candidates.varied(len(self.inputs)))
        tests = [form[row] for row, _ in self.inquiry.preconditions for form in (self.written, self.changed)]
        admitted = np.broadcast_to(self.admitted(self.values(ordered(tests), table)), table.shape[1:])
        return table[:, np.argsort(~admitted, kind="stable")[:candidates.GENERIC_COLUMNS]]

    def grades(self, table: Floats) -> Any:
        inquiry, values = self.inquiry, self.values(self.order, table)
        site, site_alone = values[self.written[inquiry.site]], values[self.site_alone]
        # The site is to blame only where its own product's rounding matters.
        counts = np.isfinite(site) & np.isfinite(site_alone) & (site != site_alone) & self.admitted(values)
        if inquiry.must_cancel:
            # Any sum keeps a residue if its other operand is zero.
            is_number = [isinstance(term.type, Format) for term in self.inputs]
            counts = counts & (np.sign(site) != np.sign(site_alone)) & table[is_number].all(axis=0)
        if inquiry.consequences is not None:
            counts = counts & sum((jumps(self.written[row].type, *self.pair(values, row))
                                   for row in inquiry.consequences), np.zeros(1, dtype=bool))
        observed = self.written[inquiry.observed]
        grades = grade(inquiry.symptom, observed.type, *self.pair(values, inquiry.observed))
        return np.broadcast_to(grades * counts, table.shape[1:])

    def pair(self, values: dict[Term, Any], row: int) -> tuple[Any, Any]:
        return values[self.written[row]], values[self.changed[row]]

    def admitted(self, values: dict[Term, Any]) -> Any:
        admitted = np.ones(1, dtype=bool)
        for row, holds in self.inquiry.preconditions:
            for test in self.pair(values, row):
                admitted = admitted & ((test != 0) == holds)
        return admitted

    def values(self, order: Sequence[Term], table: Floats, interpreter: type[Interpreter] = Interpreter,
               ) -> dict[Term, Any]:
        environment = self.inquiry.environment
        inputs = {term.detail: row if isinstance(term.type, Format) else _words(term.type, row)
                  for term, row in zip(self.inputs, table, strict=True)}
        with np.errstate(all="ignore"):
            states = interpreter(ArrayKernel(environment, inputs), environment).states(order)
        return {term: state.value for term, state in states.items()}

    def bits(self, table: Floats) -> list[tuple[int, ...]]:
        rows = [to_bits(term.type, row) if isinstance(term.type, Format) else _words(term.type, row)
                for term, row in zip(self.inputs, table, strict=True)]
        return list(zip(*(row.tolist() for row in rows), strict=True))

    def fitted(self, table: Floats, rounds: bool = True) -> Floats:
        """Floating-point inputs get the nearest value; the others a small whole number."""
        rows = []
        for number, (term, row) in enumerate(zip(self.inputs, table, strict=True)):
            if term is self.splitter:
                rows.append(np.full(len(row), 2.0 ** ((term.format.precision + 1) // 2) + 1))
            elif isinstance(term.type, Format):
                rows.append(row)
            elif term.type == BOOL:
                rows.append(candidates.coin_tosses(number, len(row)))
            else:
                is_negative = candidates.coin_tosses(number, len(row)) * (term in self.signed)
                rows.append(_counts(row) * (1 - 2 * is_negative))
        return self._rounded(np.array(rows)) if rounds else np.array(rows)

    def _rounded(self, table: Floats) -> Floats:
        types = {term.type for term in self.inputs}
        if len(types) == 1 and isinstance(fmt := types.pop(), Format):
            return round_array(fmt, table)
        return np.array([round_array(term.type, row) if isinstance(term.type, Format) else row
                         for term, row in zip(self.inputs, table, strict=True)])

    def _solved(self, table: Floats) -> Iterator[Floats]:
        """Move one input in each column, by the secant method, until the aim is critical as written."""
        used, order = inputs_of([self.aim]), ordered([self.aim])
        movable = [i for i, term in enumerate(self.inputs) if isinstance(term.type, Format) and input_name(i) in used]
        if not movable:
            return
        columns = np.arange(table.shape[1])
        moved = np.arange(len(table))[:, None] == np.array(movable[::-1])[columns % len(movable)]
        with np.errstate(all="ignore"):
            value = self.values(order, table)[self.aim]
            goal = self._goal(value, columns // len(movable) % 3)
            last, last_miss, table = table, value - goal, self._rounded(np.where(moved, table * 0.75, table))
            for step in range(MOST_STEPS):
                miss = self.values(order, table)[self.aim] - goal
                is_settled = np.abs(miss) <= np.abs(value) * 2.0 ** (2 - self.format.precision)
                if step >= FEWEST_STEPS and np.mean(is_settled) >= SOLVED_SHARE:
                    break
                following = self._rounded(table - (table - last) * (miss / (miss - last_miss)))
                last, last_miss, table = table, miss, np.where(np.isfinite(following), following, table)
            precision = np.array([[term.format.precision if i in movable else 0] for i, term in enumerate(self.inputs)])
            ulp = moved * np.ldexp(1.0, np.frexp(table)[1] - precision)
            near = self._rounded(np.hstack([table, table + ulp, table - ulp]))
        yield near

    def _goal(self, value: Floats, choice: Any) -> Any:
        if self.inquiry.symptom is Symptom.STEP:
            return np.choose(choice, [0.0, np.rint(value), 1.0])
        if self.inquiry.symptom is Symptom.UNIT_DOMAIN:
            low, high = operation_of(self.written[self.inquiry.observed]).domain
            return high if np.isfinite(high) else low
        return 0.0


def _counts(row: Floats) -> Floats:
    """Every other one is below ten, as an offset often is."""
    limits = np.where(np.arange(len(row)) % 2, 7, LARGEST_COUNT)
    counts: Floats = np.rint(np.minimum(np.abs(row), 1e9) * 10) % limits
    return counts


def _words(type_: Type, row: Floats) -> Any:
    return row.astype(np.int64).astype(np.uint64) & np.uint64((1 << type_.width) - 1)
