"""Whether one poison condition in normal form implies another."""

from collections.abc import Iterable

from proofs.normal_form import NormalForm
from semantics.formats import Format

_CARRIES_NAN = ("sum", "product", "reciprocal", "sqrt")
_MAX_SELECT_DEPTH = 50


def implies(form: NormalForm, premise: int | None, conclusion: int | None) -> bool:
    """True only if `conclusion` holds wherever `premise` does. None never holds."""
    if premise is None or premise == conclusion:
        return True
    return _all_covered(form, premise, _Sufficient(form, [] if conclusion is None else [conclusion]), 0)


def _causes(form: NormalForm, conditions: Iterable[int]) -> set[int]:
    seen, stack = set(), list(conditions)
    while stack:
        condition = stack.pop()
        if condition not in seen:
            seen.add(condition)
            kind, operands, _ = form.node(condition)
            stack += operands if kind == "or" else ()
    return {condition for condition in seen if form.node(condition)[0] != "or"}


class _Sufficient:
    """What is enough to make one of the conditions hold."""

    def __init__(self, form: NormalForm, conditions: list[int]) -> None:
        self.form = form
        self.causes = _causes(form, conditions)
        self.selects: dict[int, list[tuple[int, ...]]] = {}
        self.nan: set[int] = set()
        self.infinite: set[int] = set()
        self.overflows: dict[int, list[Format]] = {}  # Unrounded values, and the formats that they must not leave.
        stack = []
        for kind, operands, _ in map(form.node, self.causes):
            if kind == "is_nan":
                stack.append(operands[0])
            elif kind == "is_infinite":
                self.infinite.add(operands[0])
                inner, below, detail = form.node(operands[0])
                if inner == "round":
                    self.infinite.add(form.origin(below[0], through_rounding=False))
                    self.overflows.setdefault(below[0], []).append(detail[0])
            elif kind == "select":
                self.selects.setdefault(operands[0], []).append(operands[1:])
        while stack:
            value = form.origin(stack.pop(), through_rounding=True)
            if value not in self.nan:
                self.nan.add(value)
                kind, operands, _ = form.node(value)
                stack += operands if kind in _CARRIES_NAN else ()

    def covers_infinite(self, value: int) -> bool:
        kind, operands, detail = self.form.node(value)
        return value in self.infinite or (
            kind == "round" and any(map(detail[0].holds, self.overflows.get(operands[0], ()))))


def _all_covered(form: NormalForm, premise: int, known: _Sufficient, depth: int) -> bool:
    for cause in _causes(form, [premise]) - known.causes:
        kind, operands, detail = form.node(cause)
        if kind == "is_nan":
            covered = operands[0] in known.nan
        elif kind == "is_infinite":
            inner, options, _ = form.node(operands[0])
            covered = known.covers_infinite(operands[0]) or (inner == "choice" and all(
                known.covers_infinite(form.origin(option, through_rounding=False)) for option in options))
        elif kind == "select" and depth < _MAX_SELECT_DEPTH:
            twins = known.selects.get(operands[0], [])
            always = [other for other in known.causes if form.node(other)[1][:1] != operands[:1]
                      or form.node(other)[0] != "select"]
            covered = all(_all_covered(form, arm, _Sufficient(form, always + [twin[i] for twin in twins]), depth + 1)
                          for i, arm in enumerate(operands[1:]))
        else:
            covered = kind == "integer" and not detail
        if not covered:
            return False
    return True
