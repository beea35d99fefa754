"""Sums of products of rational powers: the form in which identities with quotients, roots and cancellation show.

Each unknown is split into a sign and a magnitude, so that `sqrt(x*x)` is the magnitude of x and not x.
"""

import math
from collections.abc import Hashable, Iterable, Sequence
from fractions import Fraction
from itertools import product
from typing import NamedTuple

MAX_SUMMANDS = 400

Signs = frozenset[int]  # The product of these unknowns' signs.


class Powers(NamedTuple):
    signs: Signs = frozenset()
    exponents: tuple[tuple[int, Fraction], ...] = ()  # Of magnitudes.


PowerSum = dict[Powers, Fraction]  # Each summand's coefficient, never zero.


class OutOfReach(Exception):
    """The expression is too large, or is no real number."""


def number(value: Fraction) -> PowerSum:
    return {Powers(): value} if value else {}


def negated(p: PowerSum) -> PowerSum:
    return {powers: -coefficient for powers, coefficient in p.items()}


class Reckoning:
    """Builds one side's expressions, and notes what that takes for granted."""

    def __init__(self, unknowns: dict[Hashable, int]) -> None:
        """Both sides share `unknowns`."""
        self._unknowns = unknowns
        self.divisors: set[int] = set()  # Unknowns that must not be zero.
        self.radicands: list[Powers] = []  # Products that must not be negative.
        self.adds = False
        self.negates = False
        self.cancels_summands = False
        self.cancels_factors = False

    def unknown(self, key: Hashable) -> PowerSum:
        index = self._unknowns.setdefault(key, len(self._unknowns))
        return {Powers(frozenset({index}), ((index, Fraction(1)),)): Fraction(1)}

    def combined(self, op: str, x: Sequence[PowerSum]) -> PowerSum:
        self.negates |= op in ("fneg", "fsub", "fabs")
        if op == "fneg":
            return negated(x[0])
        if op == "fabs":
            return {Powers(frozenset(), powers.exponents): abs(c) for powers, c in self._single(x[0]).items()}
        if op in ("fadd", "fsub"):
            self.adds = True
            return self._sum([*x[0].items(), *(x[1] if op == "fadd" else negated(x[1])).items()])
        if op == "fma":
            return self.combined("fadd", [self._times(x[0], x[1]), x[2]])
        if op == "sqrt":
            return self._root(x[0])
        return self._times(x[0], x[1] if op == "fmul" else self._reciprocal(x[1]))

    def _sum(self, summands: Iterable[tuple[Powers, Fraction]]) -> PowerSum:
        total: PowerSum = {}
        for powers, coefficient in summands:
            self.cancels_summands |= total.get(powers, 0) * coefficient < 0
            total[powers] = total.get(powers, 0) + coefficient
        return {powers: coefficient for powers, coefficient in total.items() if coefficient}

    def _times(self, p: PowerSum, q: PowerSum) -> PowerSum:
        if len(p) * len(q) > MAX_SUMMANDS:
            raise OutOfReach
        self.cancels_summands |= not (p and q)
        return self._sum((self._product(a, b), m * n) for (a, m), (b, n) in product(p.items(), q.items()))

    def _product(self, a: Powers, b: Powers) -> Powers:
        exponents = dict(a.exponents)
        for unknown, exponent in b.exponents:
            self.cancels_factors |= exponents.get(unknown, 0) * exponent < 0
            exponents[unknown] = exponents.get(unknown, 0) + exponent
        return Powers(a.signs ^ b.signs, tuple(sorted(item for item in exponents.items() if item[1])))

    def _reciprocal(self, p: PowerSum) -> PowerSum:
        if not p:
            raise OutOfReach
        ((powers, coefficient),) = self._single(p).items()
        self.divisors.update(unknown for unknown, _ in powers.exponents)
        return {Powers(powers.signs, tuple((unknown, -e) for unknown, e in powers.exponents)): 1 / coefficient}

    def _root(self, p: PowerSum) -> PowerSum:
        if not p:
            return p
        ((powers, coefficient),) = self._single(p).items()
        if coefficient < 0:
            ((powers, coefficient),) = self.unknown(frozenset(p.items())).items()
        self.radicands.append(powers)
        size = Fraction(math.isqrt(coefficient.numerator), math.isqrt(coefficient.denominator))
        if size * size != coefficient:
            ((factor, size),) = self.unknown(("constant", coefficient)).items()
            powers = self._product(powers, factor)
        return {Powers(frozenset(), tuple((unknown, e / 2) for unknown, e in powers.exponents)): size}

    def _single(self, p: PowerSum) -> PowerSum:
        """As one summand. A longer sum becomes an unknown of its own."""
        if len(p) <= 1:
            return p
        scale = p[min(p, key=lambda powers: (powers.exponents, sorted(powers.signs)))]
        whole = self.unknown(frozenset((powers, coefficient / scale) for powers, coefficient in p.items()))
        return dict.fromkeys(whole, scale)


class Domain:
    """What is known of the signs where one side's roots are all real."""

    def __init__(self, side: Reckoning) -> None:
        self._side = side

    def implies(self, radicands: Iterable[Powers]) -> bool:
        return not any(map(self._open_signs, radicands))

    def are_equal(self, p: PowerSum, q: PowerSum) -> bool:
        difference: dict[Powers, Fraction] = {}
        for powers, coefficient in (*p.items(), *negated(q).items()):
            key = Powers(self._open_signs(powers), powers.exponents)
            difference[key] = difference.get(key, 0) + coefficient
        return not any(difference.values())

    def _open_signs(self, powers: Powers) -> Signs:
        """Where the product is not zero. A radicand that may be zero there says nothing of its factors' signs."""
        nonzero = self._side.divisors.union(unknown for unknown, _ in powers.exponents)
        basis: list[Signs] = []
        for radicand in self._side.radicands:
            is_nonzero = all(unknown in nonzero for unknown, _ in radicand.exponents)
            if is_nonzero and (positive := _reduced(radicand.signs, basis)):
                basis.append(positive)
        return _reduced(powers.signs, basis)


def _reduced(signs: Signs, basis: Iterable[Signs]) -> Signs:
    for positive in basis:
        if max(positive) in signs:
            signs ^= positive
    return signs
