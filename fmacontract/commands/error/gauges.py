"""The error of one form at given inputs: estimated at many, and exact at a few."""

import math
import time
from collections.abc import Sequence
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from fmacontract.commands.error.results import WorstInput
from fmacontract.report.judgement import ReportedValue
from proofs.bounds.estimates import Estimate, estimate
from proofs.bounds.grid import Boxes
from proofs.bounds.separation import Separated, separate
from proofs.bounds.tape import Unbounded, record_real
from proofs.bounds.truths import truth_at
from proofs.bounds.worst import GENERATIONS, population_for, worst_points
from semantics.arrays import evaluate_arrays, to_bits
from semantics.environment import Environment
from semantics.error_free import Floats
from semantics.evaluation import evaluate
from semantics.exact import Undecidable, decode, encode, rounded
from semantics.formats import FLOAT
from semantics.operations import OPERATIONS
from semantics.reals import real_values, ulp_error
from semantics.terms import Term, constant, ordered, transform

REPLAYED = 3
QUICK_GENERATIONS = 2
DRAWS = 64  # Of as many samples as are wanted, while too few meet the precondition.
# An estimate errs about 2^-53 times as much as a double does. Beyond this it is not trusted.
TRUSTED_ULPS = 2.0**20
_TRUSTED_SIZES = 2.0**-900, 2.0**900


class InputBox:
    """The inputs that count: those of a box that meet the precondition. Points are the columns of an array."""

    def __init__(self, box: Boxes, precondition: Term | None) -> None:
        self.box, self.precondition = box, precondition
        self._tape = record_real(precondition) if precondition else None
        self._varies = box.low[:, 0] < box.high[:, 0]

    @cached_property
    def varying(self) -> Boxes:
        box, rows = self.box, np.flatnonzero(self._varies)
        return Boxes(tuple(box.names[row] for row in rows), tuple(box.formats[row] for row in rows), box.low[rows],
                     box.high[rows])

    def fixed(self, roots: Sequence[Term]) -> tuple[Term, ...]:
        """With a constant for each input that does not vary."""
        bits = self.bits(self.box.low[:, 0])

        def change(term: Term, args: tuple[Term, ...]) -> Term:
            is_fixed = term.op == "input" and term.detail not in self.varying.names
            return constant(term.type, bits[term.detail]) if is_fixed else term.rebuilt(args)

        return transform(roots, change)

    def completed(self, varying: Floats) -> Floats:
        points = np.repeat(self.box.low, varying.shape[1], axis=1)
        points[self._varies] = varying
        return points

    def named(self, points: Floats) -> dict[str, Floats]:
        return dict(zip(self.box.names, points, strict=True))

    def bits(self, point: Floats) -> dict[str, int]:
        return {name: int(to_bits(fmt, point[row:row + 1])[0])
                for row, (name, fmt) in enumerate(zip(self.box.names, self.box.formats, strict=True))}

    def seems_to_hold(self, points: Floats) -> NDArray[np.bool_]:
        if self._tape is None:
            return np.ones(points.shape[1], dtype=bool)
        holds: NDArray[np.bool_] = estimate(self._tape, self.named(points), points.shape[1]).high == 1
        return holds

    def holds(self, point: Floats) -> bool:
        try:
            return not self.precondition or real_values([self.precondition], self.bits(point))[self.precondition] == 1
        except Undecidable:
            return False

    def samples(self, count: int, seed: int) -> Floats:
        random, points = np.random.default_rng(seed), self.box.low[:, :0]
        for _ in range(DRAWS):
            drawn = self.box.at(random.random((len(self.box.names), count)))
            points = np.hstack([points, drawn[:, self.seems_to_hold(drawn)]])
            if points.shape[1] >= count:
                break
        return points[:, :count]


class Gauge:
    """Against the reference the worst input is that with the most ulps; without one, that with the largest error."""

    def __init__(self, form: Term, reference: Term | None, region: InputBox, environment: Environment) -> None:
        self.form, self.region, self.environment = form, region, environment
        self.real = separate(form)
        self._ranks_by_ulps = reference is not None
        self._truth = Separated(reference, {}) if reference else self.real
        self._tape = record_real(self._truth, environment)

    def is_determined(self, environment: Environment, libm_ulps: float) -> bool:
        """Whether each input has but one result."""
        calls_library = any(term.args and OPERATIONS[term.op].library for term in ordered([self.form]))
        return environment.denormal == self.environment.denormal and (
            environment.denormal_f32 == self.environment.denormal_f32) and not (calls_library and libm_ulps > 0.5)

    def _estimated(self, points: Floats) -> tuple[Floats, Estimate]:
        inputs, count = self.region.named(points), points.shape[1]
        (computed,) = evaluate_arrays([self.form], inputs, self.environment)
        return np.broadcast_to(computed, count), estimate(self._tape, inputs, count)

    def sampled_ulps(self, points: Floats, deadline: float) -> Floats:
        """NaN where there is no true value, or no time to find it."""
        fmt = self.form.format
        with np.errstate(all="ignore"):
            computed, true = self._estimated(points)
            ulps, size = true.ulps(fmt, computed), np.abs(true.high)
        is_trusted = (ulps < TRUSTED_ULPS) & (size > _TRUSTED_SIZES[0]) & (size < _TRUSTED_SIZES[1])
        if fmt.precision > FLOAT.precision and any(step.op == "library" for step in self._tape.steps):
            is_trusted[:] = False
        results = to_bits(fmt, computed.copy()).tolist()
        for column in np.flatnonzero(~is_trusted):
            ulps[column] = np.nan
            if time.monotonic() < deadline and (
                    truth := truth_at(self._truth, self.region.bits(points[:, column]), self.environment)):
                error = ulp_error(fmt, results[column], truth)
                ulps[column] = math.inf if math.isnan(error) else error
        return ulps

    def _ranks(self, points: Floats) -> Floats:
        computed, true = self._estimated(points)
        errors = true.ulps(self.form.format, computed) if self._ranks_by_ulps else true.distance(computed)
        errors = np.where(np.isfinite(computed), np.nan_to_num(errors, nan=0.0, posinf=0.0), np.inf)
        if self._ranks_by_ulps:  # An infinity or a NaN may be the right answer.
            largest = 2.0**self.form.format.max_exponent * (2 - 2.0**-self.form.format.precision)
            errors = np.where(np.isfinite(computed) | (np.abs(true.high) < largest), errors, 0.0)
        return np.where(self.region.seems_to_hold(points), errors, -1.0)

    def worst(self, starts: Floats, seed: int, deadline: float) -> WorstInput:
        # Against a reference the search is the answer. Otherwise a single input has few roundings to line up.
        is_quick = len(self.region.varying.names) == 1 and not self._ranks_by_ulps
        size = population_for(len(self._tape.steps)) * (2 if self._ranks_by_ulps else 1)
        generations = QUICK_GENERATIONS if is_quick else GENERATIONS
        points = worst_points(self._ranks, self.region.box, starts, size, seed, deadline, generations)
        inside = (point for point in points.T if self.region.holds(point))
        replayed = [self.at(point) for point, _ in zip(inside, range(REPLAYED), strict=False)]
        if not replayed:
            raise Unbounded("no input was found that meets :pre")
        return max(replayed, key=lambda worst: worst.ulps if self._ranks_by_ulps else worst.error)

    def settled(self, points: Floats, most_ulps: Floats) -> WorstInput:
        """The worst of points whose errors are at most `most_ulps`, the highest first."""
        worst = self.at(points[:, 0])
        for point, most in zip(points.T[1:], most_ulps[1:], strict=True):
            if most <= worst.ulps:
                break
            worst = max(worst, self.at(point), key=lambda replayed: replayed.ulps)
        return worst

    def at(self, point: Floats) -> WorstInput:
        """In the exact evaluator."""
        box, fmt, inputs = self.region.box, self.form.format, self.region.bits(point)
        result = evaluate([self.form], inputs, self.environment)
        bits = fmt.nan_bits if result[0] is None else result[0]
        computed, truth = decode(fmt, bits), truth_at(self._truth, inputs, self.environment)
        error = ulps = math.inf
        if truth is not None and computed.denominator:
            distance = abs(computed.fraction() - truth.fraction())
            error, ulps = float(distance) if distance < 2**1023 else math.inf, ulp_error(fmt, bits, truth)
        elif self._ranks_by_ulps and not computed.denominator and result[0] is not None:
            is_right = encode(fmt, rounded(truth, fmt)) == bits if truth else self._is_as_reference(inputs, bits)
            error = ulps = 0.0 if is_right else math.inf
        named = {name: ReportedValue(type_, (inputs[name],))
                 for name, type_ in zip(box.names, box.formats, strict=True)}
        return WorstInput(named, ReportedValue(fmt, result), error, ulps)

    def _is_as_reference(self, inputs: dict[str, int], bits: int) -> bool:
        """For a result that is not finite, where the reference has no real value."""
        reference, computed = self._truth.arithmetic, decode(self.form.format, bits)
        try:
            true = real_values([reference], inputs)[reference]
        except Undecidable:
            return False
        return bool(true.is_nan == computed.is_nan and (true.is_nan or true.negative == computed.negative))
