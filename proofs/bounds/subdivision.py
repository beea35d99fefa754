"""Tightens a bound by splitting, again and again, the boxes where it is largest."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from proofs.bounds.enclosure import NO_FAULT, Enclosure, FaultKind, enclose, fault_kind
from proofs.bounds.grid import Boxes, Ranges
from proofs.bounds.intervals import Interval
from proofs.bounds.relations import real_limits
from proofs.bounds.tape import Tape, Unbounded, record, record_real
from semantics.environment import Environment
from semantics.error_free import Floats
from semantics.formats import Format
from semantics.terms import Term

ROUNDS = 60
BATCH = 256  # Boxes split in one round; if fewer need it, they are split more than once.
TOLERANCE = 1.002  # Stop this near to the bound at a single point, which no splitting can beat.
OUTLYING = 1.25
PATIENCE = 4  # Rounds, for each input that varies, in which the bound may fall by less than that.
MAX_STEP_ROUNDS = 24_000  # Large terms get fewer rounds.
WIDE = 64.0  # A range whose ends differ by more than this factor is split by exponent.


@dataclass(frozen=True)
class PossibleFault:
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
    faults: tuple[PossibleFault, ...]
    peaks: Floats = field(repr=False, compare=False)  # Points where the bound is largest, one per column.


def bound_error(root: Term, ranges: Ranges, environment: Environment, rounds: int = ROUNDS) -> ErrorBound:
    """Bound the error of `root` as written, over all finite inputs in `ranges`, which must name each input.

    Refuses integers and library functions, so that the bound rests on no assumption.
    """
    if not isinstance(root.type, Format):
        raise Unbounded(f"a result of type {root.type} has no rounding error")
    tape = record(root, environment)
    return bound_tape(tape, Boxes.of(tape.inputs, ranges), rounds=rounds)


def bound_tape(tape: Tape, whole: Boxes, precondition: Term | None = None, deadline: float = math.inf,
               rounds: int = ROUNDS) -> ErrorBound:
    """Over the inputs of `whole` that meet the precondition. At the deadline the bound is sound, but may be loose."""
    analyse = analysis(tape, precondition)
    rounds = min(rounds, MAX_STEP_ROUNDS // len(tape.steps))
    with np.errstate(all="ignore"):
        found, peaks = refine(analyse, whole, lambda found: found.absolute, rounds, deadline, insists=True)
        faults, relative = found.fault[found.fault != NO_FAULT], float(found.relative.max())
        is_kept = found.value.low <= found.value.high
        changes_sign = (found.value.low[is_kept] > 0).any() and (found.value.high[is_kept] < 0).any()
        if faults.size:
            # Splitting stops at the first single point that fails; the boxes left over would add false alarms.
            certain = analyse(whole.with_ends(peaks, peaks)).fault
            faults = certain[certain != NO_FAULT] if (certain != NO_FAULT).any() else faults
        elif math.isfinite(relative) or not changes_sign:
            for_relative, _ = refine(analyse, whole, lambda found: found.relative, (rounds + 1) // 2, deadline)
            relative = min(relative, float(for_relative.relative.max()))
    steps = [tape.steps[index] for index in sorted(set(faults.tolist()))]
    return ErrorBound(float(found.absolute.max()), relative, float(found.value.low.min()),
                      float(found.value.high.max()),
                      tuple(dict.fromkeys(PossibleFault(fault_kind(step), step.label) for step in steps)), peaks)


def analysis(tape: Tape, precondition: Term | None) -> Callable[[Boxes], Enclosure]:
    """A box in which the precondition cannot hold gets no error and no values."""
    if precondition is None:
        return lambda boxes: enclose(tape, boxes)
    limits, condition = real_limits(tape, precondition), record_real(precondition)

    def analyse(boxes: Boxes) -> Enclosure:
        found, is_outside = enclose(tape, boxes, limits), enclose(condition, boxes).value.high == 0
        nothing = Interval(np.array(np.inf), np.array(-np.inf))
        return Enclosure(found.value.unless(is_outside, nothing), np.where(is_outside, 0.0, found.absolute),
                         np.where(is_outside, 0.0, found.relative), np.where(is_outside, NO_FAULT, found.fault))

    return analyse


def refine(analyse: Callable[[Boxes], Enclosure], whole: Boxes, measure: Callable[[Enclosure], Floats], rounds: int,
           deadline: float, insists: bool = False) -> tuple[Enclosure, Floats]:
    """What is known of boxes that cover `whole`, and the points with the largest bounds.

    It stops when the bound no longer moves, unless it `insists` and there is none yet, or a branch holds it up.
    """
    low, high = whole.low, whole.high
    depth = np.zeros(low.shape, dtype=np.int64)
    # Analysing one box costs nearly as much as analysing hundreds, so the first round splits without looking.
    is_unseen = rounds > 0 and (low < high).any()
    table = np.full((5, 1), np.finfo(float).max) if is_unseen else _as_table(analyse(whole))
    peaks, at_peaks = whole.at(np.array(0.5)), np.zeros(1)
    varying = int((low < high).sum())
    patience, history = PATIENCE * varying, []
    for _ in range(rounds):
        bound = measure(_as_enclosure(table))
        history.append(bound.max())
        is_stuck = len(history) > patience and history[-1] * TOLERANCE >= history[-1 - patience]
        unsettled = np.flatnonzero((bound > at_peaks[0] * TOLERANCE) & (low < high).any(axis=0))
        # At a branch the bound stays far too high until the boxes are tiny, and then drops at once.
        outliers = unsettled[bound[unsettled] > at_peaks[0] * OUTLYING]
        is_at_branches = insists and varying == 1 and 0 < outliers.size <= BATCH
        is_hopeful = is_at_branches or (insists and np.isinf(history[-1]))
        is_over = not unsettled.size or time.monotonic() > deadline or (is_stuck and not is_hopeful)
        if is_over and not is_unseen:
            break
        is_unseen = False
        if is_at_branches:
            unsettled = outliers
        chosen = unsettled[np.argsort(-bound[unsettled], kind="stable")[:BATCH]]
        parts, parts_depth = whole.with_ends(low[:, chosen], high[:, chosen]), depth[:, chosen]
        is_unbounded = bool(np.isinf(history[-1]))
        while parts.count <= BATCH and (parts.low < parts.high).any():
            parts, parts_depth = split(parts, parts_depth, is_unbounded)
        centres = parts.at(np.array(0.5))[:, ::1 + parts.count // (BATCH // 2)]
        found = analyse(whole.with_ends(np.hstack([parts.low, centres]), np.hstack([parts.high, centres])))

        low = np.hstack([np.delete(low, chosen, axis=1), parts.low])
        high = np.hstack([np.delete(high, chosen, axis=1), parts.high])
        depth = np.hstack([np.delete(depth, chosen, axis=1), parts_depth])
        table = np.hstack([np.delete(table, chosen, axis=1), _as_table(found)[:, :parts.count]])
        is_point = np.concatenate([(parts.low == parts.high).all(axis=0), np.ones(centres.shape[1], dtype=bool)])
        at_peaks = np.concatenate([at_peaks, measure(found)[is_point]])
        best = np.argsort(-at_peaks, kind="stable")[:BATCH]
        peaks, at_peaks = np.hstack([peaks, np.hstack([parts.low, centres])[:, is_point]])[:, best], at_peaks[best]
    return _as_enclosure(table), peaks


def _as_table(found: Enclosure) -> Floats:
    return np.stack([found.value.low, found.value.high, found.absolute, found.relative, found.fault])


def _as_enclosure(table: Floats) -> Enclosure:
    return Enclosure(Interval(table[0], table[1]), table[2], table[3], table[4].astype(np.int64))


def split(boxes: Boxes, depth: NDArray[np.int64], isolates_zero: bool) -> tuple[Boxes, NDArray[np.int64]]:
    """Halve each box across the input that has been split least. A single point stays as it is.

    Where there is no bound yet, the cause may sit at zero itself, which halving would never isolate.
    """
    low, high = boxes.low, boxes.high
    row = np.where(low < high, depth, np.iinfo(np.int64).max).argmin(axis=0)
    across = (np.arange(len(boxes.names))[:, None] == row) & (low < high)

    near, far = np.minimum(abs(low), abs(high)), np.maximum(abs(low), abs(high))
    # Zero is isolated at every other step, so that the large values are split meanwhile too.
    near = np.where(isolates_zero & (depth % 2 == 1), np.maximum(near, 5e-324), near)
    power = np.ldexp(1.0, (np.frexp(near)[1] + np.frexp(far)[1]) // 2 - 1)
    by_exponent = np.where(high > 0, np.nextafter(power, 0.0), -power)
    middle = np.where((near > 0) & (far > WIDE * near), by_exponent, low / 2 + high / 2)
    end = boxes.snapped(np.minimum(middle, np.nextafter(high, -np.inf)), np.floor)
    start = boxes.snapped(np.nextafter(end, np.inf), np.ceil)
    has_both_signs = (low < 0) & ~np.signbit(high)
    end, start = np.where(has_both_signs, -0.0, end), np.where(has_both_signs, 0.0, start)
    is_split = across.any(axis=0)
    halves = boxes.with_ends(np.hstack([low, np.where(across, start, low)[:, is_split]]),
                             np.hstack([np.where(across, end, high), high[:, is_split]]))
    return halves, np.hstack([depth + across, (depth + across)[:, is_split]])
