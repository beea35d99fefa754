"""What linear conditions on the inputs, such as a + b > c, say about the steps that are linear in them too.

Boxes cannot follow a slanted edge, so without this a triangle's s - c could be zero in every box along it.
"""

import math
from collections.abc import Iterator
from fractions import Fraction

from proofs.bounds.tape import Tape, TapeStep, record_real
from semantics.terms import Term, apply

Linear = dict[str | None, Fraction]  # The factor of each input, and the constant under None.
Limits = dict[int, tuple[float, float]]

_LARGEST = 2**1000


def real_limits(tape: Tape, precondition: Term) -> Limits:
    """Ends for the real values of some steps."""
    margins = [margin for margin in map(_linear_margin, _comparisons(precondition)) if margin]
    limits: Limits = {}
    for index, form in enumerate(_linear_forms(tape)):
        for margin in margins:
            ratio = form and _ratio(form, margin)
            if not (form and ratio):
                continue
            end = form.get(None, 0) - ratio * margin.get(None, 0)
            low, high = limits.get(index, (-math.inf, math.inf))
            if abs(end) < _LARGEST and ratio > 0:
                limits[index] = max(low, math.nextafter(float(end), -math.inf)), high
            elif abs(end) < _LARGEST:
                limits[index] = low, min(high, math.nextafter(float(end), math.inf))
    return limits


def _comparisons(condition: Term) -> Iterator[Term]:
    waiting = [condition]
    while waiting:
        term = waiting.pop()
        if term.op == "and":
            waiting += term.args
        elif term.op == "fcmp" and term.detail in ("olt", "ole", "ogt", "oge"):
            yield term


def _linear_margin(test: Term) -> Linear | None:
    """What the test says is not negative."""
    greater, lesser = test.args if test.detail in ("ogt", "oge") else test.args[::-1]
    tape = record_real(apply("fsub", greater, lesser))
    return _linear_forms(tape)[tape.result]


def _ratio(form: Linear, margin: Linear) -> Fraction | None:
    """The factor by which they differ, constants aside."""
    names = form.keys() - {None}
    ratios = {form[name] / margin[name] for name in names} if names == margin.keys() - {None} else set()
    return ratios.pop() if len(ratios) == 1 else None


def _linear_forms(tape: Tape) -> list[Linear | None]:
    forms: list[Linear | None] = []
    for step in tape.steps:
        args = [form for arg in step.args if (form := forms[arg]) is not None]
        form = _linear_form(step, args) if len(args) == len(step.args) else None
        forms.append(None if form is None else {name: factor for name, factor in form.items() if factor})
    return forms


def _linear_form(step: TapeStep, args: list[Linear]) -> Linear | None:
    match step.op, args:
        case "input", _:
            return {step.detail[0]: Fraction(1)}
        case "constant", _ if math.isfinite(step.detail):
            return {None: Fraction(step.detail)}
        case "round" | "flush", [a]:
            return a
        case "neg", [a]:
            return {name: -factor for name, factor in a.items()}
        case "add", [a, b]:
            return {name: a.get(name, Fraction()) + b.get(name, Fraction()) for name in a | b}
        case "mul", [a, b] if {None} in (a.keys(), b.keys()):
            scale, other = (a[None], b) if a.keys() == {None} else (b[None], a)
            return {name: factor * scale for name, factor in other.items()}
        case "div", [a, b] if b.keys() == {None}:
            return {name: factor / b[None] for name, factor in a.items()}
    return None
