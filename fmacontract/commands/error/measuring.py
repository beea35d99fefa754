"""Bounds, worst inputs and sampled errors of one subject."""

import math

import numpy as np

from fmacontract.commands.error.ranges import Range
from fmacontract.commands.error.results import Accuracy, FormError, WorstInput
from fmacontract.commands.error.subjects import Subject
from fmacontract.report.judgement import Value
from fmacontract.support.errors import InputError
from proofs.bounds.grid import Boxes
from proofs.bounds.subdivision import ErrorBound, bound_error
from proofs.bounds.tape import Unbounded
from proofs.bounds.worst import worst_inputs
from semantics.arrays import evaluate_arrays, round_array, to_bits
from semantics.environment import Environment
from semantics.error_free import Floats
from semantics.evaluation import evaluate
from semantics.exact import Undecidable, decode
from semantics.flags import NO_FLAGS
from semantics.formats import DOUBLE
from semantics.reals import real_values, true_value, ulp_error
from semantics.terms import Term, ordered, transform

MAX_TERMS = 5000
SAMPLES = 2000
SAMPLED_TERMS = 200_000  # True values are slow, so a large function gets fewer samples by default.


def measure(subject: Subject, ranges: dict[str, Range], samples: int | None, seed: int) -> Accuracy:
    """`ranges` covers every input of the subject."""
    if subject.forms is None:
        return Accuracy(subject, reason=subject.obstacle)
    size = len(ordered(subject.forms[:1]))
    if size > MAX_TERMS:
        return Accuracy(subject, reason=f"it has {size} operations and inputs, more than the limit of {MAX_TERMS}")
    samples = samples or min(SAMPLES, SAMPLED_TERMS // size)
    if wide := [fmt for fmt in subject.inputs.values() if not DOUBLE.holds(fmt)]:
        return Accuracy(subject, reason=f"error bounds cover formats up to double, not {wide[0]}")
    for name, (low, high) in ranges.items():
        if low == high:  # A single number means the nearest value, as in source code.
            nearest = float(round_array(subject.inputs[name], [low])[0])
            ranges = ranges | {name: (nearest, nearest)}
    try:
        box = Boxes.of(subject.inputs, ranges)
    except ValueError as error:
        raise InputError(f"{subject.name}: {error}, so it is empty", subject.file, subject.line) from None
    ranges = {name: (float(box.low[row, 0]), float(box.high[row, 0])) for row, name in enumerate(box.names)}
    # Without flags an overflow is an infinity to report, not poison.
    forms = transform(subject.forms, lambda term, args: term.rebuilt(args, NO_FLAGS))[:2 if subject.sites else 1]
    try:
        bounds = [bound_error(form, ranges, subject.environment) for form in forms]
    except Unbounded as error:
        return Accuracy(subject, ranges, reason=str(error))

    environment = subject.environment.first_case()
    points = box.at(np.random.default_rng(seed).random((len(box.names), samples)))
    points, ulps = _sampled(forms, box, points, environment)
    errors = [FormError(bound.absolute, bound.relative, _faults(bound),
                        _worst(form, box, ranges, bound, environment, seed), row)
              for form, bound, row in zip(forms, bounds, ulps, strict=True)]
    return Accuracy(subject, ranges, errors[0], errors[-1], dict(zip(box.names, points, strict=True)))


def _faults(bound: ErrorBound) -> tuple[str, ...]:
    return tuple(f"possible {fault.kind} at {'%' * (not fault.label.startswith('('))}{fault.label}"
                 for fault in bound.faults)


def _bits(box: Boxes, points: Floats) -> list[dict[str, int]]:
    rows = {name: to_bits(fmt, row).tolist() for name, fmt, row in zip(box.names, box.formats, points, strict=True)}
    return [{name: row[i] for name, row in rows.items()} for i in range(points.shape[1])]


def _sampled(forms: tuple[Term, ...], box: Boxes, points: Floats, environment: Environment) -> tuple[Floats, Floats]:
    """The points that have a true value, and each form's error there in ulps."""
    fmt = forms[0].format
    truths = [true_value(forms[0], inputs) for inputs in _bits(box, points)]
    kept = [i for i, truth in enumerate(truths) if truth is not None]
    ulps = []
    for values in evaluate_arrays(forms, dict(zip(box.names, points, strict=True)), environment):
        results = to_bits(fmt, np.broadcast_to(values, len(truths)).copy()).tolist()
        ulps.append([ulp_error(fmt, results[i], truths[i]) for i in kept])
    return points[:, kept], np.nan_to_num(np.array(ulps), nan=np.inf, posinf=np.inf)


def _worst(form: Term, box: Boxes, ranges: dict[str, Range], bound: ErrorBound, environment: Environment,
           seed: int) -> WorstInput:
    unused = _bits(box, box.low)[0]
    replayed = []
    for found in worst_inputs(form, ranges, environment, bound.peaks, seed):
        inputs = unused | found
        result = evaluate([form], inputs, environment)
        named = {name: Value(fmt, (inputs[name],)) for name, fmt in zip(box.names, box.formats, strict=True)}
        replayed.append(WorstInput(named, Value(form.type, result), _distance(form, inputs, result[0])))
    return max(replayed, key=lambda worst: worst.error)


def _distance(form: Term, inputs: dict[str, int], bits: int | None) -> float:
    try:
        real = real_values([form], inputs)[form]
    except Undecidable:
        return math.inf
    computed = decode(form.format, form.format.nan_bits if bits is None else bits)
    if not (real.denominator and computed.denominator):
        return math.inf
    distance = abs(computed.fraction() - real.fraction())
    return float(distance) if distance < 2**1023 else math.inf
