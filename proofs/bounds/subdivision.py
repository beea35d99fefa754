"""Tightens a bound by splitting, again and again, the boxes where it is largest."""

import math
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from proofs.bounds.enclosure import NO_FAULT, Enclosure, FaultKind, enclose, fault_kind
from proofs.bounds.grid import Boxes, Ranges
from proofs.bounds.tape import Step, Tape, record
from semantics.environment import Environment
from semantics.error_free import Floats
from semantics.terms import Term

ROUNDS = 60
BATCH = 256  # Boxes split in one round.
TOLERANCE = 1.002  # Stop this near to the bound at a single point, which no splitting can beat.
MAX_STEP_ROUNDS = 12_000  # Large terms get fewer rounds.
WIDE = 64.0  # A range whose ends differ by more than this factor is split by exponent.


@dataclass(frozen=True)
class Fault:
    """Something that the analysis could not rule out, at the term called `label`."""

    kind: FaultKind
    label: str


@dataclass(frozen=True)
class ErrorBound:
    """How far the computed value can be from the real one: infinite where no bound was found."""

    absolute: float
    relative: float
    low: float  # These two enclose both values.
    high: float
    faults: tuple[Fault, ...]
    peaks: Floats = field(repr=False, compare=False)  # Points where the bound is largest, one per column.


def bound_error(root: Term, ranges: Ranges, environment: Environment, rounds: int = ROUNDS) -> ErrorBound:
    """Bound the error of `root` as written, over all finite inputs in `ranges`, which must name each input."""
    tape = record(root, environment)
    whole = Boxes.of(tape.inputs, ranges)
    rounds = min(rounds, MAX_STEP_ROUNDS // len(tape.steps))
    with np.errstate(all="ignore"):
        boxes, peaks = _refine(tape, whole, rounds, "absolute")
        found = enclose(tape, boxes)
        # Splitting stops at the first single point that fails; the boxes left over would add false alarms.
        steps = _failing(tape, enclose(tape, whole.with_ends(peaks, peaks))) or _failing(tape, found)
        relative = math.inf
        if not steps:
            for_relative = enclose(tape, _refine(tape, whole, rounds, "relative")[0])
            relative = min(found.relative.max(), for_relative.relative.max())
    return ErrorBound(float(found.absolute.max()), float(relative), float(found.value.low.min()),
                      float(found.value.high.max()),
                      tuple(dict.fromkeys(Fault(fault_kind(step), step.label) for step in steps)), peaks)


def _failing(tape: Tape, found: Enclosure) -> list[Step]:
    return [tape.steps[index] for index in np.unique(found.fault) if index != NO_FAULT]


def _refine(tape: Tape, whole: Boxes, rounds: int, measure: str) -> tuple[Boxes, Floats]:
    """Boxes that cover `whole`, and the points with the largest bounds."""

    def bounds(low: Floats, high: Floats) -> Floats:
        found: Floats = getattr(enclose(tape, whole.with_ends(low, high)), measure)
        return found

    low, high = whole.low, whole.high
    depth = np.zeros(low.shape, dtype=np.int64)
    bound = bounds(low, high)
    peaks, at_peaks = whole.at(np.array(0.5)), np.zeros(1)
    for _ in range(rounds):
        unsettled = np.flatnonzero((bound > at_peaks[0] * TOLERANCE) & (low < high).any(axis=0))
        if not unsettled.size:
            break
        chosen = unsettled[np.argsort(-bound[unsettled], kind="stable")[:BATCH]]
        parts, parts_depth = _split(whole.with_ends(low[:, chosen], high[:, chosen]), depth[:, chosen],
                                    np.isinf(bound[chosen]))
        centres = parts.at(np.array(0.5))
        parts_bound, at_centres = np.split(bounds(np.hstack([parts.low, centres]), np.hstack([parts.high, centres])), 2)

        low = np.hstack([np.delete(low, chosen, axis=1), parts.low])
        high = np.hstack([np.delete(high, chosen, axis=1), parts.high])
        depth = np.hstack([np.delete(depth, chosen, axis=1), parts_depth])
        bound = np.concatenate([np.delete(bound, chosen), parts_bound])
        at_peaks = np.concatenate([at_peaks, at_centres])
        best = np.argsort(-at_peaks, kind="stable")[:BATCH]
        peaks, at_peaks = np.hstack([peaks, centres])[:, best], at_peaks[best]
    return whole.with_ends(low, high), peaks


def _split(boxes: Boxes, depth: NDArray[np.int64], unbounded: NDArray[np.bool_]) -> tuple[Boxes, NDArray[np.int64]]:
    """Halve each box across the input that has been split least."""
    low, high = boxes.low, boxes.high
    row = np.where(low < high, depth, np.iinfo(np.int64).max).argmin(axis=0)
    across = np.arange(len(boxes.names))[:, None] == row

    near, far = np.minimum(abs(low), abs(high)), np.maximum(abs(low), abs(high))
    # Where there is no bound yet, the cause may sit at zero itself, which halving would never isolate.
    near = np.where(unbounded, np.maximum(near, 5e-324), near)
    by_exponent = np.sign(low + high) * np.sqrt(near) * np.sqrt(far)
    middle = np.where((near > 0) & (far > WIDE * near), by_exponent, low / 2 + high / 2)
    middle = np.where((low < 0) & (high > 0), 0.0, middle)
    end = boxes.snapped(np.minimum(middle, np.nextafter(high, -np.inf)), np.floor)
    start = boxes.snapped(np.nextafter(end, np.inf), np.ceil)
    halves = boxes.with_ends(np.hstack([low, np.where(across, start, low)]),
                             np.hstack([np.where(across, end, high), high]))
    return halves, np.tile(depth + across, 2)
