"""Truncated Taylor series over any numbers that have the four operations: intervals, or mpmath's."""

import operator
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any

from proofs.bounds.functions import DERIVATIVES


@dataclass(frozen=True)
class Series:
    """A coefficient of None is zero. `number` makes a coefficient, and `function` applies one to it by name."""

    coefficients: tuple[Any, ...]
    number: Callable[[float], Any]
    function: Callable[[str, Any], Any]

    def constant(self, value: Any) -> "Series":
        return self._with([value, *(None for _ in self.coefficients[1:])])

    def __neg__(self) -> "Series":
        return self._with([None if a is None else -a for a in self.coefficients])

    def __add__(self, other: "Series") -> "Series":
        return self._with([_total(pair) for pair in zip(self.coefficients, other.coefficients, strict=True)])

    def __sub__(self, other: "Series") -> "Series":
        return self + -other

    def __mul__(self, other: "Series") -> "Series":
        return self._with([_convolved(self.coefficients, other.coefficients, order)
                           for order in range(len(self.coefficients))])

    def __truediv__(self, other: "Series") -> "Series":
        quotient: list[Any] = []
        for order, dividend in enumerate(self.coefficients):
            taken = _convolved([*quotient, None], other.coefficients, order)
            rest = _total([dividend, None if taken is None else -taken])
            quotient.append(None if rest is None else rest / other.coefficients[0])
        return self._with(quotient)

    def _with(self, coefficients: list[Any]) -> "Series":
        return replace(self, coefficients=tuple(coefficients))


def applied(name: str, x: Series) -> Series:
    """A function of a series, as the integral of its derivative times the series' own."""
    first, *others = x.coefficients
    if all(coefficient is None for coefficient in others):
        return x.constant(x.function(name, first))
    shorter = replace(x, coefficients=x.coefficients[:-1])

    def number(value: float) -> Series:
        return shorter.constant(x.number(value))

    if name == "square":
        return replace(x, coefficients=(x.function(name, first), *(x * x).coefficients[1:]))
    outer = number(0.5) / applied(name, shorter) if name == "sqrt" else DERIVATIVES[name](applied, number, shorter)
    inner = tuple(None if a is None else a * x.number(order) for order, a in enumerate(others, 1))
    slope = outer * replace(x, coefficients=inner)
    integrated = [None if a is None else a / x.number(order) for order, a in enumerate(slope.coefficients, 1)]
    return replace(x, coefficients=(x.function(name, first), *integrated))


def _total(values: Any) -> Any:
    present = [value for value in values if value is not None]
    return reduce(operator.add, present) if present else None


def _convolved(first: Any, second: Any, order: int) -> Any:
    pairs = zip(first[:order + 1], second[order::-1], strict=True)
    return _total([a * b for a, b in pairs if a is not None and b is not None])
