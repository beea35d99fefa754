"""A bound on how far a program's real arithmetic is from the function that it approximates.

With one input, the range is cut into pieces on which every branch and integer is fixed, and the difference is
expanded on each as a Taylor series. Its first coefficients cancel far below a double's precision, so mpmath
computes them; intervals enclose the others and the remainder.
"""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from fractions import Fraction
from functools import partial
from typing import Any

import numpy as np

from proofs.bounds import functions
from proofs.bounds.enclosure import NO_FAULT, step_values
from proofs.bounds.grid import Boxes
from proofs.bounds.intervals import Interval, add_up, div_up, mul_up, point
from proofs.bounds.separation import Separated, separate
from proofs.bounds.series import Series, applied
from proofs.bounds.subdivision import analysis, refine, split
from proofs.bounds.tape import Tape, record_real
from proofs.bounds.truths import truth_at
from semantics.array_rounding import to_bits
from semantics.environment import Environment
from semantics.error_free import Floats
from semantics.reals import measuring_context
from semantics.terms import Term, apply

ORDER = 9  # Of the remainder.
PRECISE = 4  # Coefficients from mpmath.
MAX_UNDECIDED = 2048
MAX_PIECES = 1024
_BOXES_AT_ONCE = 512
_ROUNDS_OF_PLAIN_INTERVALS = 12
_MEASURING_SLACK = 2.0**-150  # Relative. Covers mpmath's roundings, and the reference's constants.
_CONSTANT_WHERE_DECIDED = ("given", "compare", "negative", "integral")
_IN_MPMATH: dict[str, Callable[[Any, Any], Any]] = {
    "square": lambda mp, x: x * x, "exp2": lambda mp, x: 2**x, "exp10": lambda mp, x: 10**x,
    "log2": lambda mp, x: mp.log(x, 2), "cbrt": lambda mp, x: mp.sign(x) * mp.cbrt(abs(x)),
    "rsqrt": lambda mp, x: 1 / mp.sqrt(x),
}


@dataclass(frozen=True)
class _Pieces:
    """One column each. `choices` has a row for each step: NaN where it is not used, else what it has settled on."""

    boxes: Boxes
    choices: Floats


def approximation_error(root: Term, reference: Term, whole: Boxes, environment: Environment,
                        precondition: Term | None, deadline: float) -> tuple[float, float]:
    """The absolute bound, and that relative to the reference. They are infinite where none is found."""
    real = separate(root, scales_inputs=True)
    difference = Separated(apply("fsub", real.arithmetic, reference), real.given)
    tape = record_real(difference, environment)
    if tape.steps[tape.result].op != "add":  # The two have the same steps.
        return 0.0, 0.0
    with np.errstate(all="ignore"):
        if len(whole.names) == 1 and precondition is None and (found := _cut(tape, whole, deadline)):
            pieces, points = found
            bounds = [_on_pieces(tape, pieces, root.format.precision, deadline),
                      *(_at_point(difference, reference, whole, x, environment) for x in points)]
            if math.isfinite(absolute := max(absolute for absolute, _ in bounds)):
                return absolute, max(relative for _, relative in bounds)
        enclosed, _ = refine(analysis(tape, precondition), whole, lambda found: found.value.largest,
                             _ROUNDS_OF_PLAIN_INTERVALS, deadline)
    return float(enclosed.value.largest.max()) if (enclosed.fault == NO_FAULT).all() else math.inf, math.inf


def _at_point(difference: Separated, reference: Term, whole: Boxes, x: float,
              environment: Environment) -> tuple[float, float]:
    inputs = {whole.names[0]: int(to_bits(whole.formats[0], np.array([x]))[0])}
    gap, true = (truth_at(real, inputs, environment) for real in (difference, Separated(reference, {})))
    if gap is None or true is None:
        return math.inf, math.inf
    size = abs(gap.fraction()) + abs(true.fraction()) * Fraction(_MEASURING_SLACK)
    absolute = math.nextafter(float(min(size, Fraction(2) ** 1023)), math.inf) if size else 0.0
    relative = div_up(np.array(absolute), np.array(math.nextafter(abs(float(true)), 0.0)))
    return absolute if absolute < 2.0**1023 else math.inf, float(relative)


def _choices(tape: Tape, boxes: Boxes) -> Floats:
    """As in `_Pieces`, but infinite where a step that is used has not settled."""
    values = step_values(tape, boxes)
    is_used = np.zeros((len(tape.steps), boxes.count), dtype=bool)
    is_used[tape.result] = True
    choices = np.full(is_used.shape, np.nan)
    for index in range(tape.result, -1, -1):
        step, choice = tape.steps[index], np.zeros(boxes.count)
        used_args = [is_used[index]] * len(step.args)
        if step.op in _CONSTANT_WHERE_DECIDED or step.op == "select":
            value = values[step.args[0] if step.op == "select" else index]
            choice = np.where(value.low == value.high, value.low, np.inf)
            used_args = [is_used[index] & (choice == taken) for taken in (np.nan, 1, 0)] if step.op == "select" else []
        elif step.op in ("abs", "minimum"):
            gap = -values[step.args[0]] if step.op == "abs" else values[step.args[0]] - values[step.args[1]]
            choice = np.where(gap.high <= 0, 1.0, np.where(gap.low >= 0, 0.0, np.inf))
        choices[index] = np.where(is_used[index], choice, np.nan)
        for arg, where in zip(step.args, used_args, strict=False):
            is_used[arg] |= where
    return choices


def _cut(tape: Tape, whole: Boxes, deadline: float) -> tuple[_Pieces, list[float]] | None:
    """The pieces, and the single inputs that intervals do not settle. None if there are too many."""
    boxes, settled = whole, []
    points: list[float] = []
    while boxes.count:
        if boxes.count > MAX_UNDECIDED or len(points) > MAX_PIECES or time.monotonic() > deadline:
            return None
        boxes = _split_up(boxes)
        choices = _choices(tape, boxes)
        is_open, is_point = np.isinf(choices).any(axis=0), boxes.low[0] == boxes.high[0]
        settled.append(np.vstack([boxes.low, boxes.high, choices])[:, ~is_open])
        points += boxes.low[0, is_open & is_point].tolist()
        boxes = boxes.with_ends(boxes.low[:, is_open & ~is_point], boxes.high[:, is_open & ~is_point])
    table = np.hstack(settled)
    table = table[:, np.lexsort((table[1], table[0]))]
    choices = np.nan_to_num(table[2:], nan=np.inf)
    differs = (choices[:, 1:] != choices[:, :-1]).any(axis=0)
    starts, ends = (np.flatnonzero(edges)[:table.shape[1]] for edges in (np.r_[True, differs], np.r_[differs, True]))
    if not 0 < len(starts) <= 4 * MAX_PIECES:
        return None
    return _Pieces(whole.with_ends(table[:1, starts], table[1:2, ends]), table[2:, starts]), points


def _split_up(boxes: Boxes) -> Boxes:
    # Odd depths split by exponent, which reaches zero soon.
    depth = np.ones(boxes.low.shape, dtype=np.int64)
    while True:
        boxes, depth = split(boxes, depth, isolates_zero=True)
        if 2 * boxes.count > _BOXES_AT_ONCE or (boxes.low == boxes.high).all():
            return boxes


def _on_pieces(tape: Tape, pieces: _Pieces, precision: int, deadline: float) -> tuple[float, float]:
    low, high, choices = pieces.boxes.low[0], pieces.boxes.high[0], pieces.choices
    finished: list[Floats] = []
    while low.size:
        centre = np.clip(low / 2 + high / 2, low, high)
        radius = (Interval(low, high) - point(centre)).largest
        tail, doubt, size = _tail(tape, Interval(low, high), centre, radius, choices)
        is_last = sum(part.shape[1] for part in finished) + 4 * low.size > MAX_PIECES or time.monotonic() > deadline
        is_done = is_last | (doubt <= size.largest * 2.0 ** -(precision + 6)) | (centre == low) | (centre == high)
        finished.append(np.vstack([centre, radius, tail, size.smallest, size.largest, choices])[:, is_done])
        low, centre, high = low[~is_done], centre[~is_done], high[~is_done]
        cuts = [low, np.maximum(low / 2 + centre / 2, low), centre, np.minimum(centre / 2 + high / 2, high), high]
        low, high, choices = np.concatenate(cuts[:-1]), np.concatenate(cuts[1:]), np.tile(choices[:, ~is_done], 4)
    table = np.hstack(finished)
    if not np.isfinite(table[:5]).all():
        return math.inf, math.inf
    heads = [_head(tape, column[0], column[1], column[5:]) if time.monotonic() < deadline else math.inf
             for column in table.T]
    bounds = add_up(add_up(np.array(heads), table[2]), mul_up(table[4], np.array(_MEASURING_SLACK)))
    return float(bounds.max()), float(div_up(bounds, table[3]).max())


def _tail(tape: Tape, box: Interval, centre: Floats, radius: Floats,
          choices: Floats) -> tuple[Floats, Floats, Interval]:
    """A bound on the terms that mpmath leaves, the part of it that smaller pieces would shed, and the reference."""
    count = len(centre)
    x = Interval(np.concatenate([centre, box.low]), np.concatenate([centre, box.high]))

    def number(value: Any) -> Interval:
        return point(np.broadcast_to(value, 2 * count) * 1.0)

    def choose(is_first: Any, a: Series, b: Series) -> Series:
        pairs = zip(a.coefficients, b.coefficients, strict=True)
        return Series(tuple(None if p is None and q is None else (q or number(0)).unless(is_first, p or number(0))
                            for p, q in pairs), number, functions.over)

    variable = Series((x, number(1), *[None] * (ORDER - 1)), number, functions.over)
    series = _expanded(tape, variable, np.tile(choices, 2), choose)
    reference = series[tape.steps[tape.result].args[1]].coefficients[0]
    tail, doubt, power = np.zeros(count), np.zeros(count), np.ones(count)
    for order, coefficient in enumerate(series[tape.result].coefficients):
        if order >= PRECISE and coefficient is not None:
            half = slice(count, None) if order == ORDER else slice(count)
            tail = add_up(tail, mul_up(coefficient.largest[half], power))
            doubt += power * (coefficient.largest if order == ORDER else coefficient.high - coefficient.low)[half]
        power = mul_up(power, radius)
    # The function itself must be finite over the piece, or its series says nothing.
    tail = np.where(np.isfinite(series[tape.result].coefficients[0].largest[count:]), tail, np.inf)
    return tail, np.where(np.isfinite(tail), doubt, np.nan), Interval(reference.low[count:], reference.high[count:])


def _head(tape: Tape, centre: float, radius: float, choices: Floats) -> float:
    mp = measuring_context()

    def function(name: str, x: Any) -> Any:
        return (partial(_IN_MPMATH[name], mp) if name in _IN_MPMATH else getattr(mp, name))(x)

    higher = [mp.mpf(1), *[None] * (PRECISE - 2)] if radius else []
    series = _expanded(tape, Series((mp.mpf(centre), *higher), mp.mpf, function), choices,
                       lambda is_first, a, b: a if is_first else b)
    total = sum(abs(coefficient) * mp.mpf(radius) ** order
                for order, coefficient in enumerate(series[tape.result].coefficients) if coefficient is not None)
    return math.nextafter(float(total), math.inf) if total else 0.0


def _expanded(tape: Tape, x: Series, choices: Floats, choose: Callable[[Any, Series, Series], Series]) -> list[Series]:
    unused = x.constant(x.number(1))
    series: list[Series] = []
    for step, choice in zip(tape.steps, choices, strict=True):
        args = [series[arg] for arg in step.args]
        if np.isnan(choice).all():
            series.append(unused)
        elif step.op in ("constant", *_CONSTANT_WHERE_DECIDED):
            series.append(x.constant(x.number(step.detail if step.op == "constant" else choice)))
        elif step.op in ("select", "minimum", "abs"):
            series.append(choose(choice == 1, args[-2] if args[1:] else args[0], args[-1] if args[1:] else -args[0]))
        else:
            series.append(_smooth_step(step.detail if step.op == "library" else step.op, args) if args else x)
    return series


def _smooth_step(op: str, args: list[Series]) -> Series:
    match op:
        case "add":
            return args[0] + args[1]
        case "mul":
            return args[0] * args[1]
        case "div":
            return args[0] / args[1]
        case "neg":
            return -args[0]
    return applied(op, args[0])
