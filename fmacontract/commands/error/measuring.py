"""Bounds, worst inputs and sampled errors of one output."""

import math
import time
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from fmacontract.commands.error.gauges import Gauge, InputBox
from fmacontract.commands.error.ranges import Range, whole_box
from fmacontract.commands.error.results import Accuracy, FormError, WorstInput
from fmacontract.commands.error.settings import ErrorSettings
from fmacontract.commands.error.subjects import Measurand
from fmacontract.support.errors import InputError
from proofs.bounds.subdivision import ErrorBound, bound_tape
from proofs.bounds.tape import Unbounded, record
from semantics.arrays import fits_arrays, from_bits
from semantics.error_free import Floats
from semantics.formats import DOUBLE, Format
from semantics.kernel import NoInstruction
from semantics.terms import ordered, variable

MAX_TERMS = 5000
SAMPLES = 2000
SAMPLED_TERMS = 200_000  # True values can be slow, so a large function gets fewer samples by default.
MAX_SWEPT_BITS = 32
SETTLED_ULPS = 1e-6  # How near to the largest error the one reported by a sweep is.


class _Swept(NamedTuple):
    worst: WorstInput
    absolute: float
    is_settled: bool


def measure(subject: Measurand, ranges: dict[str, Range], settings: ErrorSettings,
            show: Callable[[str], None]) -> Accuracy:
    """`ranges` covers every input of the subject, and `show` is told what is under way."""
    if obstacle := _obstacle(subject):
        return Accuracy(subject, reason=obstacle)
    try:
        box = whole_box(subject.inputs, ranges, subject.name, subject.file, subject.line)
    except InputError as error:
        if ranges != {name: subject.ranges.get(name, (0.0, 0.0)) for name in ranges}:
            raise
        return Accuracy(subject, reason=error.message)  # The file's own ranges fail for this entry alone.
    ranges = {name: (float(box.low[row, 0]), float(box.high[row, 0])) for row, name in enumerate(box.names)}
    try:
        return _Measurement(subject, InputBox(box, subject.precondition), settings, show).result(ranges)
    except (Unbounded, NoInstruction) as error:
        return Accuracy(subject, ranges, reason=str(error))


def _obstacle(subject: Measurand) -> str:
    if subject.forms is None:
        return subject.obstacle
    order = ordered(subject.forms[:1])
    if len(order) > MAX_TERMS:
        return f"it has {len(order)} operations and inputs, more than the limit of {MAX_TERMS}"
    types = [*subject.inputs.values(), *(term.type for term in order)]
    if wide := [type_ for type_ in types if not fits_arrays(type_)]:
        return f"error bounds cover formats up to double, not {wide[0]}"
    return ""


class _Measurement:
    def __init__(self, subject: Measurand, region: InputBox, settings: ErrorSettings,
                 show: Callable[[str], None]) -> None:
        assert subject.forms
        self.subject, self.region, self.settings, self.show = subject, region, settings, show
        self.deadline = settings.deadline()
        self.forms = subject.forms if subject.sites else subject.forms[:1]
        self.notes: list[str] = []

    def result(self, ranges: dict[str, Range]) -> Accuracy:
        subject, settings = self.subject, self.settings
        if not isinstance(self.forms[0].type, Format):
            raise Unbounded(f"a result of type {self.forms[0].type} has no rounding error")
        gauges = [Gauge(form, subject.reference, self.region, subject.environment.first_case()) for form in self.forms]
        self.show("bounding")
        # Half of the time is kept for the stages that follow.
        halfway = self.deadline - settings.timeout / 2
        bounds = [bound_tape(record(gauge.real, subject.environment, settings.libm_ulps), self.region.box,
                             subject.precondition, halfway) for gauge in gauges]
        is_hurried = time.monotonic() > halfway
        self.show("sampling")
        count = settings.samples or min(SAMPLES, SAMPLED_TERMS // len(ordered(self.forms[:1])))
        points = self.region.samples(count, settings.seed)
        ulps = np.array([gauge.sampled_ulps(points, self.deadline) for gauge in gauges])
        has_truth = ~np.isnan(ulps).any(axis=0)
        points, ulps = points[:, has_truth], ulps[:, has_truth]
        swept = self._swept(gauges) or [None] * len(gauges)
        errors = [self._error(*arguments, points) for arguments in zip(gauges, bounds, swept, ulps, strict=True)]
        if gauges[0].real.given and not subject.reference:
            self.notes.append(f"{subject.name} uses integers or bits, which count as computed: "
                              "--reference measures their effect too")
        if time.monotonic() > self.deadline or is_hurried:
            self.notes.append(f"{subject.name} met the --timeout: its bounds hold, but may be loose")
        samples = dict(zip(self.region.box.names, points, strict=True))
        return Accuracy(subject, ranges, errors[0], errors[-1], samples, notes=tuple(self.notes))

    def _error(self, gauge: Gauge, rounding: ErrorBound, swept: _Swept | None, ulps: Floats,
               points: Floats) -> FormError:
        faults = tuple(_fault_text(fault.kind, fault.label) for fault in rounding.faults)
        if swept and swept.is_settled:
            worst = swept.worst
        else:
            self.show("searching")
            starts = np.hstack([rounding.peaks, points[:, np.argsort(-ulps)[:16]]])
            worst = gauge.worst(starts, self.settings.seed, self.deadline)
            if swept and swept.worst.ulps > worst.ulps:
                worst = swept.worst
        error = FormError(rounding.absolute, rounding.relative, faults, worst, ulps, rounding.absolute)
        if self.subject.reference is None:
            return error
        if swept and swept.is_settled and gauge.is_determined(self.subject.environment, self.settings.libm_ulps):
            return replace(error, bound=swept.absolute, relative_bound=math.inf, max_ulps=worst.ulps)
        absolute, relative = self._against_reference(gauge, rounding)
        return replace(error, bound=absolute, relative_bound=relative,
                       max_ulps=worst.ulps if swept and swept.is_settled else None)

    def _against_reference(self, gauge: Gauge, rounding: ErrorBound) -> tuple[float, float]:
        from proofs.bounds.approximation import approximation_error

        subject = self.subject
        assert subject.reference
        # With these, a given value may be one of several at a single input.
        is_open = gauge.real.given and not gauge.is_determined(subject.environment, self.settings.libm_ulps)
        if math.isinf(rounding.absolute) or is_open:
            return math.inf, math.inf
        self.show("bounding the approximation")
        form, reference = self.region.fixed([gauge.form, subject.reference])
        precondition = subject.precondition and self.region.fixed([subject.precondition])[0]
        absolute, relative = approximation_error(form, reference, self.region.varying, gauge.environment,
                                                 precondition, self.deadline)
        both = _sum_up(rounding.relative, relative, math.nextafter(rounding.relative * relative, math.inf))
        return _sum_up(rounding.absolute, absolute), both

    def _swept(self, gauges: list[Gauge]) -> list[_Swept | None] | None:
        subject, box = self.subject, self.region.varying
        if not subject.reference or subject.precondition or len(box.names) != 1 or (
                box.formats[0].width > MAX_SWEPT_BITS):
            return None
        if self.forms[0].format.precision > DOUBLE.precision - 21:
            return None  # A double cannot tell the errors of such results apart.
        from proofs.sweep.ulps import KEPT, sweep_ulps

        *forms, reference = self.region.fixed([*self.forms, subject.reference])
        tallies = sweep_ulps(forms, reference, variable(box.names[0], box.formats[0]), (box.low[0, 0], box.high[0, 0]),
                             gauges[0].environment, self.deadline, lambda done: self.show(f"sweeping, {done:.0%}"))
        if tallies is None:
            self.notes.append(f"not every input of {subject.name} was tried: raise --timeout, or narrow the range")
            return None
        results: list[_Swept | None] = []
        for gauge, tally in zip(gauges, tallies, strict=True):
            order = np.lexsort((tally.bits, -tally.ulps))
            points = self.region.completed(from_bits(box.formats[0], tally.bits[order].astype(np.uint64))[None, :])
            worst = gauge.settled(points, tally.ulps[order])
            is_settled = len(order) < KEPT or tally.ulps.min() <= worst.ulps + SETTLED_ULPS * max(worst.ulps, 1)
            if not is_settled:
                self.notes.append(f"a double evaluates the reference of {subject.name} too poorly to settle the "
                                  "maximum; spell it without cancellation, as expm1(x) for exp(x) - 1")
            results.append(_Swept(worst, math.nextafter(tally.absolute, math.inf), is_settled))
        return results


def _sum_up(*parts: float) -> float:
    return math.nextafter(math.fsum(parts), math.inf) if all(part < 2.0**1020 for part in parts) else math.inf


def _fault_text(kind: str, label: str) -> str:
    if label.startswith("(undefined behaviour)"):
        return f"possible read outside a table{label.removeprefix('(undefined behaviour)')}"
    return f"possible {kind} at {label if label.startswith('(') else f'%{label}'}"
