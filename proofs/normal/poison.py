"""Whether one poison condition in normal form implies another."""

from collections.abc import Iterable

from proofs.normal.form import NormalForm
from semantics.formats import BOOL, Format

_CARRIES_NAN = ("sum", "product", "reciprocal", "sqrt")
_MAX_SELECT_DEPTH = 150
_MAX_SPLITS = 200  # On a select's condition, with everything else that is known. Nested, these are exponential.


class Implications:
    def __init__(self, form: NormalForm) -> None:
        self.form = form
        self._pairs: dict[tuple[int, int], bool] = {}
        self._splits = 0

    def holds(self, premise: int | None, conclusion: int | None) -> bool:
        """True only if `conclusion` holds wherever `premise` does. None never holds."""
        if premise is None or premise == conclusion:
            return True
        self._splits = 0
        return self._covered(premise, [] if conclusion is None else [conclusion], 0)

    def _covered(self, premise: int, conclusions: list[int], depth: int) -> bool:
        form, known = self.form, _Sufficient(self.form, conclusions)
        if form.constant(BOOL, 1) in known.causes:
            return True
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
                covered = (any(self._arm_by_arm(cause, twin, depth) for twin in twins)
                           or self._split(cause, twins, known, depth))
            else:
                covered = kind == "integer" and not detail
            if not covered:
                return False
        return True

    def _arm_by_arm(self, cause: int, twin: int, depth: int) -> bool:
        if (cause, twin) not in self._pairs:
            arms = zip(self.form.node(cause)[1][1:], self.form.node(twin)[1][1:], strict=True)
            self._pairs[cause, twin] = all(self._covered(ours, [theirs], depth + 1) for ours, theirs in arms)
        return self._pairs[cause, twin]

    def _split(self, cause: int, twins: list[int], known: "_Sufficient", depth: int) -> bool:
        self._splits += 1
        always = list(known.causes.difference(twins))
        return self._splits <= _MAX_SPLITS and all(
            self._covered(self.form.node(cause)[1][arm], always + [self.form.node(twin)[1][arm] for twin in twins],
                          depth + 1) for arm in (1, 2))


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
        self.selects: dict[int, list[int]] = {}  # By condition.
        self.nan: set[int] = set()
        self.infinite: set[int] = set()
        self.overflows: dict[int, list[Format]] = {}  # Unrounded values, and the formats that they must not leave.
        stack = []
        for cause in self.causes:
            kind, operands, _ = form.node(cause)
            if kind == "is_nan":
                stack.append(operands[0])
            elif kind == "is_infinite":
                self.infinite.add(operands[0])
                inner, below, detail = form.node(operands[0])
                if inner == "round":
                    self.infinite.add(form.origin(below[0], through_rounding=False))
                    self.overflows.setdefault(below[0], []).append(detail[0])
            elif kind == "select":
                self.selects.setdefault(operands[0], []).append(cause)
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
