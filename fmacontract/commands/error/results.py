"""The result of `error`."""

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from fmacontract.commands.error.ranges import Range
from fmacontract.commands.error.subjects import Measurand
from fmacontract.report.judgement import ReportedValue
from fmacontract.report.results import Result, Status
from semantics.error_free import Floats

ULP_BINS = (0.5, 1.0, 2.0, 4.0, 16.0, 256.0)  # Upper ends; one more bin takes the rest.


def _number(value: float) -> float | None:
    return value if math.isfinite(value) else None


@dataclass(frozen=True)
class WorstInput:
    """Replayed in the exact evaluator. `error` is infinite where the result or the true value is not finite."""

    inputs: dict[str, ReportedValue]
    value: ReportedValue
    error: float
    ulps: float

    def to_json(self) -> dict[str, Any]:
        return {"inputs": {name: value.to_json() for name, value in self.inputs.items()},
                "value": self.value.to_json(), "error": _number(self.error), "ulps": _number(self.ulps)}


@dataclass(frozen=True)
class FormError:
    """One form's error. A bound is infinite where none holds, and `faults` may say why. `ulps` is per sample."""

    bound: float
    relative_bound: float
    faults: tuple[str, ...]
    worst: WorstInput
    ulps: Floats = field(repr=False, compare=False)
    rounding_bound: float  # The same as `bound`, unless that is against a reference.
    max_ulps: float | None = None  # Where every input was tried.

    @property
    def attained(self) -> float | None:
        """The share of the bound that the worst input reaches."""
        if not math.isfinite(self.bound):
            return None
        return self.worst.error / self.bound if self.bound else 1.0

    def statistics(self) -> dict[str, float | None]:
        """Over the samples with a finite error."""
        finite = self.ulps[np.isfinite(self.ulps)]
        if not finite.size:
            return dict.fromkeys(("median", "mean", "p99", "max"))
        return {"median": float(np.median(finite)), "mean": float((finite / finite.size).sum()),
                "p99": float(np.quantile(finite, 0.99)), "max": float(finite.max())}

    def histogram(self) -> list[int]:
        counts: list[int] = np.bincount(np.searchsorted(ULP_BINS, self.ulps), minlength=len(ULP_BINS) + 1).tolist()
        return counts

    def to_json(self) -> dict[str, Any]:
        histogram = [{"up_to": end, "count": count}
                     for end, count in zip((*ULP_BINS, None), self.histogram(), strict=True)]
        return {"bound": _number(self.bound), "relative_bound": _number(self.relative_bound),
                "rounding_bound": _number(self.rounding_bound),
                "max_ulps": None if self.max_ulps is None else _number(self.max_ulps),
                "faults": list(self.faults), "worst": self.worst.to_json(), "attained": self.attained,
                "ulps": {**self.statistics(), "histogram": histogram}}


@dataclass(frozen=True)
class Accuracy(Result):
    """The error of one output. Without the two forms, `reason` says what stood in the way."""

    subject: Measurand = field(repr=False)
    ranges: dict[str, Range] = field(default_factory=dict)
    as_written: FormError | None = None
    fused: FormError | None = None
    samples: dict[str, Floats] = field(default_factory=dict, repr=False, compare=False)
    reason: str = ""
    notes: tuple[str, ...] = ()

    @property
    def name(self) -> str:
        return self.subject.name

    @property
    def forms(self) -> dict[str, FormError]:
        return {"as written": self.as_written, "fused": self.fused} if self.as_written and self.fused else {}

    @property
    def changes(self) -> dict[str, int]:
        """On how many samples the fused form is nearer to the true value, further from it, or as near."""
        if not self.as_written or not self.fused:
            return {}
        before, after = self.as_written.ulps, self.fused.ulps
        return {"better": int((after < before).sum()), "worse": int((after > before).sum()),
                "same": int((after == before).sum())}

    @property
    def status(self) -> Status:
        """An input whose result is not finite is a finding; any other missing bound is undecided."""
        if any(math.isinf(form.worst.error) for form in self.forms.values()):
            return Status.FAULT
        bounded = self.forms and all(math.isfinite(form.bound) or form.max_ulps is not None
                                     for form in self.forms.values())
        return Status.OK if bounded else Status.UNDECIDED

    def to_json(self) -> dict[str, Any]:
        return {"name": self.name, "file": self.subject.file, "line": self.subject.line,
                "ranges": {name: list(ends) for name, ends in self.ranges.items()}, "sites": self.subject.sites,
                "as_written": self.as_written and self.as_written.to_json(),
                "fused": self.fused and self.fused.to_json(), "samples": self.changes or None,
                "reference": self.subject.reference_text or None, "reason": self.reason or None}
