"""What `reassoc` proves with quotients, roots and cancellation, and what `arcp` proves."""

from collections.abc import Callable, Hashable, Iterator, Mapping
from fractions import Fraction
from functools import cached_property
from itertools import islice, product
from operator import add, mul, sub, truediv
from typing import Any

from proofs.normal import radicals
from proofs.normal.groups import Group, NoMatch, Walk, bridge_of, have_one_mode
from proofs.normal.matching import Attempt, Bridge, Matcher
from proofs.normal.radicals import Domain, OutOfReach, PowerSum, Reckoning
from proofs.normal.reassociation import regroupable
from semantics.environment import IEEE, Denormal
from semantics.exact import from_fraction, rounded
from semantics.expansion import FUSABLE, is_unit
from semantics.flags import Licence
from semantics.terms import Term

_LIMITS = 200, 32
_DEPTHS = 0, 1, 200
_MAX_FOLDED_CONSTANTS = 5
_MAX_READINGS = 64
_FOLDS: tuple[Callable[[Fraction, Fraction], Fraction], ...] = add, sub, mul, truediv, lambda a, b: b / a
_ALGEBRAIC = ("fadd", "fsub", "fmul", "fma", "fdiv", "sqrt")


def algebraic_bridge(matcher: Matcher, attempt: Attempt, term: Term) -> Bridge | None:
    if "reassoc" not in term.flags or term.op not in _ALGEBRAIC or not have_one_mode(matcher):
        return None
    return bridge_of(_AlgebraicGroup, matcher, attempt, term, _LIMITS, _DEPTHS)


def reciprocal_bridge(matcher: Matcher, attempt: Attempt, term: Term) -> Bridge | None:
    if "arcp" not in term.flags or term.op not in ("fmul", "fdiv") or not have_one_mode(matcher):
        return None
    return bridge_of(_ReciprocalGroup, matcher, attempt, term, _LIMITS, _DEPTHS)


class _AlgebraicGroup(Group):
    signs = ("fneg", "fabs")

    def __init__(self, matcher: Matcher, attempt: Attempt, root: Term, through: int, limit: int) -> None:
        super().__init__(matcher, attempt, root, through, limit)
        self._unknowns: dict[Hashable, int] = {}
        self._reading, self._expression = self._read(self.walk, attempt.states, {})
        if not regroupable([term for term, operands in self.walk if operands]):
            raise NoMatch

    def admits(self, term: Term) -> bool:
        return "reassoc" in term.flags and term.op in _ALGEBRAIC and term.rounding is None

    def target_operands(self, term: Term) -> tuple[Term, ...]:
        if term.op not in _ALGEBRAIC:
            raise NoMatch
        return term.args

    def bridge_to(self, twin: Term, negated: bool) -> Bridge | None:
        """Fingerprints do not show the sign of a squared root."""
        bridge = super().bridge_to(twin, negated)
        return super().bridge_to(twin, not negated) if bridge is None and self._reading.radicands else bridge

    def licences_for(self, walk: Walk, negated: bool) -> set[Licence] | None:
        domain = Domain(self._reading)
        for meanings in self._meanings_of_constants(walk):
            reading, expression = self._read(walk, self.matcher.states, meanings)
            if domain.are_equal(self._expression, radicals.negated(expression) if negated else expression):
                needed = self._needed(walk, reading, negated)
                is_safe = domain.implies(reading.radicands) and self._adds_no_danger(walk, reading)
                return needed if is_safe and needed <= self.flags else None
        return None

    def _needed(self, walk: Walk, theirs: Reckoning, negated: bool) -> set[Licence]:
        ours, needed = self._reading, {Licence.REASSOC}
        # Without its root, a negative radicand no longer gives NaN, and -0 may change its sign.
        if not Domain(theirs).implies(ours.radicands):
            needed.add(Licence.NNAN)
        loses_roots = bool(ours.radicands) and not theirs.radicands
        loses_roots |= _has_signed_radicand(ours) and not _has_signed_radicand(theirs)
        # Cancelling a divisor gives 0/0 a value.
        if ours.cancels_factors and not ours.divisors <= theirs.divisors:
            needed.add(Licence.NNAN if "nnan" in self.flags else Licence.NSZ)
        # Moving a negation across a sum changes the sign of an exact zero.
        moves_signs = (ours.adds or theirs.adds) and (negated or ours.negates or theirs.negates)
        if moves_signs or ours.cancels_summands or loses_roots:
            needed.add(Licence.NSZ)
        if any(operands and (term.op == "fma" or FUSABLE in term.flags) for term, operands in walk):
            needed.add(Licence.CONTRACT)
        return needed

    def _adds_no_danger(self, walk: Walk, theirs: Reckoning) -> bool:
        """An identity may not bring in a divisor, or values that overflow only to cancel again."""
        ours = self._reading
        cancels = theirs.cancels_summands or theirs.cancels_factors
        is_larger = sum(bool(operands) for _, operands in walk) > sum(bool(operands) for _, operands in self.walk)
        if cancels and (is_larger or not (ours.cancels_summands or ours.cancels_factors)):
            return False
        fresh = {abs(value) for value in self._constants(walk, self.matcher.states)}
        fresh -= {*self.leaves, self.form.one, self.form.zero}
        return theirs.divisors <= ours.divisors and len(fresh) <= max(len(self._expression), 1)

    def _read(self, walk: Walk, states: Mapping[Term, Any],
              meanings: Mapping[int, Fraction]) -> tuple[Reckoning, PowerSum]:
        reading = Reckoning(self._unknowns)
        values: dict[Term, PowerSum] = {}
        try:
            for term, operands in walk:
                if operands:
                    values[term] = reading.combined(term.op, [values[arg] for arg in operands])
                    continue
                value = states[term].value
                size = (radicals.number(meanings.get(abs(value)) or self._fraction(abs(value)))
                        if self.is_number(value) else reading.unknown(abs(value)))
                reading.negates |= not size  # Adding a zero, too, decides the sign of one.
                values[term] = size if value > 0 else reading.combined("fneg", [size])
        except OutOfReach:
            raise NoMatch from None
        return reading, values[walk[-1][0]]

    def _fraction(self, value: int) -> Fraction:
        size, fmt = self.form.node(value)[2], self.root.format
        is_subnormal = size.numerator and size.denominator and size.binade() < fmt.min_exponent
        if not size.denominator or (is_subnormal and self.matcher.case.environment.mode(fmt) != IEEE):
            raise NoMatch
        fraction: Fraction = size.fraction()
        return fraction

    def _constants(self, walk: Walk, states: Mapping[Term, Any]) -> list[int]:
        values = (states[term].value for term, operands in walk if not operands)
        return list(dict.fromkeys(abs(value) for value in values if self.is_number(value)))

    def _meanings_of_constants(self, walk: Walk) -> Iterator[dict[int, Fraction]]:
        """Each of the target's constants stands for itself, or for what it was rounded from."""
        yield {}
        constants = self._constants(walk, self.matcher.states)
        options = [[own, *self._folds.get(own, ())] for own in map(self._fraction, constants)]
        for meanings in islice(product(*options), 1, _MAX_READINGS):
            yield dict(zip(constants, meanings, strict=True))

    @cached_property
    def _folds(self) -> dict[Fraction, set[Fraction]]:
        """The sizes that one or two rounded operations on the source's constants give, with their true sizes."""
        own = set(map(self._fraction, self._constants(self.walk, self.attempt.states)[:_MAX_FOLDED_CONSTANTS]))
        first = {(size, size) for size in own - {0} | {Fraction(1)}}
        folds: dict[Fraction, set[Fraction]] = {}
        layer = first
        for _ in range(2):
            results = {(self._nearest(fold(a, b)), abs(fold(p, q)))
                       for (a, p), (b, q) in product(layer, first) for fold in _FOLDS}
            layer = {(near, true) for near, true in results if near and true}
            for near, true in layer:
                if near != true:
                    folds.setdefault(near, set()).add(true)
        return folds

    def _nearest(self, value: Fraction) -> Fraction:
        """The size of the nearest value, or zero if that is not finite."""
        near = rounded(from_fraction(abs(value)), self.root.format)
        return near.fraction() if near.denominator else Fraction(0)


def _has_signed_radicand(side: Reckoning) -> bool:
    return any(radicand.signs for radicand in side.radicands)


_Tree = tuple[Any, ...]  # ("leaf", value), ("inverse", tree) or ("product", tree, tree).


class _ReciprocalGroup(Group):
    """Two nests of products and quotients are alike if they become one tree when each x/y is x*(1/y)."""

    def admits(self, term: Term) -> bool:
        return "arcp" in term.flags and _is_product_or_reciprocal(term) and term.rounding is None

    def target_operands(self, term: Term) -> tuple[Term, ...]:
        if term.op not in ("fmul", "fdiv"):
            raise NoMatch
        return term.args

    def licences_for(self, walk: Walk, negated: bool) -> set[Licence] | None:
        mode = self.matcher.case.environment.mode(self.root.format)
        if Denormal.POSITIVE_ZERO in (mode.input, mode.output):
            return None  # Flushing then loses a sign, so negations do not move through a product.
        our_sign, ours = self._tree(self.walk, self.attempt.states)
        their_sign, theirs = self._tree(walk, self.matcher.states)
        has_quotient = any(operands and term.op == "fdiv" for term, operands in self.walk)
        return {Licence.ARCP} if has_quotient and ours == theirs and (our_sign != their_sign) == negated else None

    def _tree(self, walk: Walk, states: Mapping[Term, Any]) -> tuple[bool, _Tree]:
        """With whether it is negated."""
        one = ("leaf", self.form.one)
        trees: dict[Term, tuple[bool, _Tree]] = {}
        for term, operands in walk:
            if not operands:
                trees[term] = states[term].value < 0, ("leaf", abs(states[term].value))
            elif term.op == "fneg":
                trees[term] = not trees[operands[0]][0], trees[operands[0]][1]
            else:
                (first_sign, a), (second_sign, b) = (trees[arg] for arg in operands)
                b = _inverse(b) if term.op == "fdiv" else b
                trees[term] = first_sign != second_sign, b if a == one and term.op == "fdiv" else _product(a, b)
        return trees[walk[-1][0]]


def _is_product_or_reciprocal(term: Term) -> bool:
    return term.op == "fmul" or (term.op == "fdiv" and is_unit(term.args[0]))


def _product(a: _Tree, b: _Tree) -> _Tree:
    return ("product", *sorted((a, b)))


def _inverse(tree: _Tree) -> _Tree:
    if tree[0] == "inverse":
        return tuple(tree[1])
    if tree[0] == "product" and tree[1][0] == "inverse":
        return _product(tree[1][1], _inverse(tree[2]))
    return ("inverse", tree)
