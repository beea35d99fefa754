"""Looks for a fault: arrays pick out suspicious inputs, and `proofs.search.replay` decides each."""

import random
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from proofs.cases import Case
from proofs.explicit.rewriting import NAN_INPUT
from proofs.poison_inputs import is_switch
from proofs.search.one_by_one import any_bits, attempts
from proofs.search.replay import Counterexample, Replay
from proofs.search.sampling import Samples, directed_inputs, drawn_inputs, some_nans
from proofs.smt.solvers import Budget, OutOfTime
from semantics.array_rounding import is_narrow
from semantics.arrays import ArrayKernel, fits_arrays, to_bits
from semantics.environment import Environment
from semantics.expansion import FUSABLE, RECIPROCAL
from semantics.formats import DOUBLE, Format, Type
from semantics.fused import NoInstruction, Pending
from semantics.interpreter import Chooser, Interpreter, Option, Site, State
from semantics.nans import heeds_signalling
from semantics.terms import Term, transform

_MAX_CELLS = 1 << 24  # Rows times terms, which bounds memory.
_REPLAYS_PER_KIND = 3
_BLIND_REPLAYS = 48

Pick = Callable[[Site, int], int]  # Which of so many options to take at a site.


class Refuter:
    def __init__(self, case: Case, seed: int, budget: Budget) -> None:
        self.case, self.seed, self.budget = case.explicit, seed, budget
        self.replay = Replay(case, budget)
        self.tried = 0

    @cached_property
    def _vectorised(self) -> bool:
        return (all(fmt == DOUBLE or is_narrow(fmt) for fmt in self.case.formats)
                and all(term.type.width <= 64 and fits_arrays(term.type) for term in self.case.terms))

    def search(self, count: int, directed: bool) -> Counterexample | None:
        if not self._vectorised or not self.case.inputs:
            return self._search_one_by_one(min(count // 4, 1024) if self.replay.case.inputs else 1)
        samples = self._samples(min(count, max(_MAX_CELLS // len(self.case.terms), 12)), directed)
        self.tried += len(next(iter(samples.values())))
        patience = self.replay.exhausted + (2 if directed else 1)
        with np.errstate(all="ignore"), suppress(OutOfTime):
            for output, row in self.budget.timed(self._suspects(samples, thorough=directed)):
                if self.replay.exhausted >= patience:
                    break
                subject = self.case.subjects[output] if self.case.subjects else output
                if fault := self.replay.fault(self._row(samples, row), subject):
                    return fault
        return None

    def _samples(self, count: int, directed: bool) -> Samples:
        case, original, seed = self.case, self.replay.case, self.seed + self.tried
        samples = drawn_inputs(case.inputs, count, seed)
        if directed:
            samples |= directed_inputs([*original.source, *original.target, *original.assumptions], count, seed)
        special = [name for name in case.inputs if name.startswith(NAN_INPUT) or is_switch(name)]
        if not special:
            return samples
        rng, switch_count = np.random.default_rng(seed), sum(map(is_switch, special))
        for name in special:
            if not is_switch(name):
                samples[name] = some_nans(case.inputs[name], case.terms, rng, len(samples[name]))
            else:
                # Much poison would leave the source no result to compare with.
                samples[name] = (rng.random(len(samples[name])) < 1 / (2 + switch_count)).astype(np.uint64)
        return samples

    def _search_one_by_one(self, count: int) -> Counterexample | None:
        for fault in attempts(self.replay, any_bits, count, self.seed + self.tried):
            self.tried += 1
            if fault:
                return fault
        return None

    def _suspects(self, samples: Samples, thorough: bool) -> Iterator[tuple[int, int]]:
        """Outputs and rows where a run of the target matches none of a few runs of the source."""
        case = self.case
        valid: Any = np.ones(len(next(iter(samples.values()))), dtype=bool)
        for state in Interpreter(ArrayKernel(case.environment, samples), case.environment).run(case.assumptions):
            valid = valid & (state.value != 0)
        ours = list(self._runs(samples, case.source, case.source_order, case.environment, 6 if thorough else 0))
        for theirs in self._runs(
            samples, case.target, case.target_order, case.target_environment, 3 if thorough else 0
        ):
            for output, state in enumerate(theirs):
                suspect = valid
                for run in ours:
                    suspect = suspect & _unmatched(run[output], state)
                for row in _varied(np.flatnonzero(suspect), ours[0][output], state, thorough):
                    yield output, row
        if thorough and case.licensed and any(term.flags for term in case.target_order):
            # Arrays cannot follow every licence of the target, such as a sum read unrounded.
            rows = np.flatnonzero(valid)
            for row in rows[::max(len(rows) // _BLIND_REPLAYS, 1)]:
                yield from ((output, int(row)) for output in range(min(len(case.source), 4)))

    def _runs(self, samples: Samples, roots: Sequence[Term], order: Sequence[Term], environment: Environment,
              random_runs: int) -> Iterator[list[State]]:
        kernel = ArrayKernel(environment, samples)
        picks: list[Pick | None] = [None]
        if self.case.licensed and (self.case.has_modes or any(map(_chooses, order))):
            rng = random.Random(self.seed + self.tried)
            picks.append(lambda site, count: count - 1)
            picks += [lambda site, count: rng.randrange(count) for _ in range(random_runs)]
        for pick in picks:
            try:
                states = Interpreter(kernel, environment, pick and _chooser(kernel, pick)).states(
                    self.budget.timed(order))
            except NoInstruction:
                if pick:
                    continue
                raise
            yield [states[root] for root in roots]

    def _row(self, samples: Samples, row: int) -> dict[str, int]:
        inputs: dict[str, int] = {}
        by_type: dict[Type, list[str]] = {}
        for name, type_ in self.replay.case.inputs.items():
            if name not in samples:
                inputs[name] = 0
                continue
            by_type.setdefault(type_, []).append(name)
        for type_, names in by_type.items():
            values = np.array([samples[name][row] for name in names])
            inputs.update(zip(names, (to_bits(type_, values) if isinstance(type_, Format) else values).tolist(),
                              strict=True))
        return {name: inputs[name] for name in self.replay.case.inputs}


def _chooses(term: Term) -> bool:
    return bool(term.flags) or term.op == "arbitrary" or heeds_signalling(term)


def _chooser(kernel: ArrayKernel, pick: Pick) -> Chooser:
    fused: set[Term] = set()

    def choose(site: Site, options: Sequence[Option], either_zero: bool) -> Any:
        term, index = site
        # Of the unrounded values, an instruction can take one product into a sum.
        takes_product = term.op in ("fadd", "fsub", "fpext", "fptrunc") and term not in fused
        values = [value for _, value in options
                  if index < 0 or not isinstance(value, Pending) or (takes_product and value.op == "mul")]
        if not values:
            raise NoInstruction("no instruction reads this unrounded value")
        value = values[pick(site, len(values))]
        if isinstance(value, Pending):
            fused.add(term)
        elif either_zero and pick(site, 2):
            return kernel.flip_zero(value)
        return value

    return choose


def _unmatched(ours: State, theirs: State) -> Any:
    a, b = ours.value, theirs.value
    differs = a.view(np.uint64) != b.view(np.uint64)
    if a.dtype.kind == "f":
        differs = differs & ((a == a) | (b == b))
    if theirs.poison is not None:
        differs = differs | (theirs.poison != 0)
    return differs if ours.poison is None else differs & (ours.poison == 0)


def _varied(rows: Any, ours: State, theirs: State, thorough: bool) -> Iterator[int]:
    """A few rows of each kind of difference, so that many permitted differences do not hide a rare fault."""
    if not len(rows):
        return
    yield int(rows[0])
    a, b = (np.abs(x[rows] if len(x) > 1 else np.repeat(x, len(rows))).astype(np.float64)
            for x in (ours.value, theirs.value))
    tests = [a == 0, b == 0, np.isnan(a), np.isnan(b), np.isinf(a), np.isinf(b), a == b, np.abs(a - b) > 0.25 * a]
    kinds = sum(test * (1 << bit) for bit, test in enumerate(tests))
    for kind in dict.fromkeys(np.asarray(kinds)[1:].tolist()):
        alike = rows[kinds == kind]
        yield from alike[::-(-len(alike) // _REPLAYS_PER_KIND) if thorough else len(alike)].tolist()


def regrouped_targets(case: Case) -> Iterator[Case]:
    """The case with one of the target's (a + b) + c turned into a + (b + c), where its `reassoc` allows that."""
    def flagged(term: Term, op: str) -> bool:
        hides_a_value = any(not arg.flags.isdisjoint((FUSABLE, RECIPROCAL)) for arg in term.args)
        is_alike = term.op == op or (op == "fadd" and term.op == "fma")
        return "reassoc" in term.flags and not hides_a_value and is_alike and term.rounding is None

    for outer in case.target_order:
        for side, inner in enumerate(outer.args if outer.op in ("fadd", "fmul") else ()):
            if flagged(outer, outer.op) and flagged(inner, outer.op):
                moved = Term(outer.op, outer.type, (inner.args[-1], outer.args[1 - side]))
                regrouped = Term(inner.op, inner.type, (*inner.args[:-1], moved))

                def change(term: Term, args: tuple[Term, ...], old: Term = outer, new: Term = regrouped) -> Term:
                    return new if term is old else term if args == term.args else term.rebuilt(args)

                yield replace(case, target=transform(case.target, change))
