"""Tells from a sketch that no site of a function is worth examining, as in much of a linear algebra library.

Each question here is a coarser form of one that the examination asks before it tries any input.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from itertools import combinations, product

from fmacontract.ir.sketch import Derivation, SketchValue

MAX_ALIKE = 16  # Values that a factor may be, or products with the same factors. With more, the function is examined.

_COPY, _SUM, _PRODUCT = Derivation.COPY, Derivation.SUM, Derivation.PRODUCT
_FUSED, _OTHER = Derivation.FUSED, Derivation.OTHER
_PASSING = (Derivation.COPY, Derivation.MERGE)


def may_harm(sketch: Sequence[SketchValue]) -> bool:
    screen = _Screen(sketch)
    if screen.reaches_a_consumer():
        return True
    # Without a consumer, harm needs a cancellation that the code spells with a minus.
    if not any(map(screen.subtracts, screen.sites + screen.made_by[_SUM])):
        return False
    return any(map(screen.has_structure, screen.sites)) or screen.sums_a_product_twice()


class _Screen:
    def __init__(self, sketch: Sequence[SketchValue]) -> None:
        self.sketch = sketch
        self.made_by: dict[Derivation, list[SketchValue]] = defaultdict(list)
        self.users: dict[SketchValue, list[SketchValue]] = defaultdict(list)
        for value in sketch:
            self.made_by[value.derivation].append(value)
            for operand in value.operands:
                self.users[operand].append(value)
        self.sites = self.made_by[_FUSED]

    def reaches_a_consumer(self) -> bool:
        return any(value.derivation is _FUSED for value in _reached(self.made_by[_OTHER], lambda each: each.operands))

    def subtracts(self, total: SketchValue) -> bool:
        return total.negates or not self._signed.isdisjoint(total.operands)

    def has_structure(self, site: SketchValue) -> bool:
        """Two products meet, a quotient or a root is multiplied back, or a square is scaled, as in a variance."""
        *factors, addend = site.operands
        if addend in self._rounded:
            return True
        if self._rounded.isdisjoint(factors) or not self.subtracts(site):
            return False
        return not self._inverse.isdisjoint(factors) or _may_repeat_a_factor(site)

    def sums_a_product_twice(self) -> bool:
        """As code does that tracks its rounding errors."""
        by_factors: dict[frozenset[SketchValue], list[SketchValue]] = defaultdict(list)
        for value in self.sites + self.made_by[_PRODUCT]:
            left, right = map(_originals, value.operands[:2])
            if max(len(left), len(right)) > MAX_ALIKE:
                return True
            for factors in set(map(frozenset, product(left, right))):
                by_factors[factors].append(value)
        return any(self._some_meet(alike) for alike in by_factors.values() if len(alike) > 1)

    def _some_meet(self, alike: list[SketchValue]) -> bool:
        """Whether two of these products, not both unfused, are parts of one sum. No sum is followed through a merge."""

        def sums_with(summand: SketchValue) -> Iterator[SketchValue]:
            return (user for user in self.users[summand] if user.derivation in (_COPY, _SUM)
                    or (user.derivation is _FUSED and user.operands[2] is summand))

        if len(alike) > MAX_ALIKE:
            return True
        sums = {value: set(_reached([value], sums_with)) for value in alike}
        return any(_FUSED in (first.derivation, second.derivation) and not sums[first].isdisjoint(sums[second])
                   for first, second in combinations(alike, 2))

    @cached_property
    def _signed(self) -> set[SketchValue]:
        """What may look negative where every variable is positive."""
        negations = (value for value in self.sketch if value.negates and value.derivation not in (_SUM, _FUSED))
        return self._spread(negations, (*_PASSING, _PRODUCT, _OTHER))

    @cached_property
    def _rounded(self) -> set[SketchValue]:
        """What may be a product, a quotient, a root or a conversion."""
        return self._spread(self.made_by[_PRODUCT] + self.made_by[_OTHER], _PASSING)

    @cached_property
    def _inverse(self) -> set[SketchValue]:
        return self._spread(self.made_by[_OTHER], (*_PASSING, _PRODUCT))

    def _spread(self, starts: Iterable[SketchValue], through: tuple[Derivation, ...]) -> set[SketchValue]:
        return set(_reached(starts, lambda value: [user for user in self.users[value] if user.derivation in through]))


def _originals(factor: SketchValue) -> list[SketchValue]:
    if factor.derivation is not _COPY or not factor.operands:
        return [factor]
    return list(_reached([factor], lambda value: value.operands if value.derivation is _COPY else ()))


def _may_repeat_a_factor(site: SketchValue) -> bool:
    factors = site.operands[:2]
    seen: set[SketchValue] = set()
    for factor in factors:
        originals = _originals(factor)
        if not seen.isdisjoint(originals):
            return True
        seen.update(originals)
        factors += [inner for value in originals if value.derivation is _PRODUCT for inner in value.operands]
    return False


def _reached(starts: Iterable[SketchValue],
             following: Callable[[SketchValue], Iterable[SketchValue]]) -> Iterator[SketchValue]:
    seen = set(starts)
    waiting = list(seen)
    while waiting:
        value = waiting.pop()
        yield value
        for other in following(value):
            if other not in seen:
                seen.add(other)
                waiting.append(other)
