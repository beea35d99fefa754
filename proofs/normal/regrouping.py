"""What `reassoc` proves: two groups of operations that expand to the same polynomial over shared values."""

from collections import Counter
from collections.abc import Iterator
from functools import cached_property
from itertools import islice, product

from proofs.correspondence import PRODUCT
from proofs.normal import polynomials
from proofs.normal.groups import Group, NoMatch, Walk, bridge_of, have_one_mode
from proofs.normal.matching import Attempt, Bridge, Matcher
from proofs.normal.polynomials import Polynomial
from proofs.normal.reassociation import RING, regroupable, underneath
from semantics.environment import FLUSH, IEEE
from semantics.expansion import FUSABLE, is_unit
from semantics.flags import Licence
from semantics.kernel import Zero
from semantics.terms import Term

MAX_GROUP = 20_000
_MAX_FOLDING_GROUP = 16
_MAX_FOLDED_CONSTANTS = 5
_MAX_READINGS = 64


def regrouping_bridge(matcher: Matcher, attempt: Attempt, term: Term) -> Bridge | None:
    if "reassoc" not in term.flags or term.op not in RING or not have_one_mode(matcher):
        return None
    try:
        return bridge_of(_RingGroup, matcher, attempt, term, (MAX_GROUP, _MAX_FOLDING_GROUP))
    except polynomials.TooLarge:
        return None


class _RingGroup(Group):
    def __init__(self, matcher: Matcher, attempt: Attempt, root: Term, through: int, limit: int) -> None:
        super().__init__(matcher, attempt, root, through, limit)
        self.fused: list[Polynomial] = []
        self.widens = any(operands and term.op == "fpext" for term, operands in self.walk)
        values: dict[Term, Polynomial] = {}
        for term, operands in self.walk:
            x = [values[arg] for arg in operands]
            values[term] = polynomials.combined(term.op, x) if x else self._symbol(attempt.states[term].value)
            if x and (term.op == "fma" or FUSABLE in term.flags):
                self.fused.append(polynomials.times(x[0], x[1]))
        self.polynomial = values[root]
        is_free = regroupable([term for term, operands in self.walk if operands])
        if not is_free or (self.widens and "contract" not in self.flags):
            raise NoMatch

    def admits(self, term: Term) -> bool:
        if term.op == "fpext":
            return "contract" in term.flags and {"contract", "reassoc"} <= underneath(term).flags
        return "reassoc" in term.flags and self._is_ring(term)

    def target_operands(self, term: Term) -> tuple[Term, ...]:
        if term.op == "fpext" and self.widens:
            return term.args
        if not self._is_ring(term) or term.type != self.root.type:
            raise NoMatch
        return term.args if self._product_leaf(term) is None else term.args[2:]

    def licences_for(self, walk: Walk, negated: bool) -> set[Licence] | None:
        twin, cone = walk[-1][0], [term for term, operands in walk if operands]
        # Negating a finished sum changes the sign of an exact zero, which is no regrouping.
        negates = bool(cone) and (negated or twin.op == "fneg") and twin.op != "fmul"
        if "nsz" not in self.flags and (negates or any(x.op == "fmul" and any(map(is_unit, x.args)) for x in cone)):
            return None
        for theirs, licences in self._readings(walk):
            theirs = polynomials.negated(theirs) if negated else theirs
            if theirs == self.polynomial:
                return {Licence.REASSOC, *licences}
            if "nsz" in self.flags and polynomials.cancels_to(self.polynomial, theirs, self.form.zero):
                return {Licence.REASSOC, Licence.NSZ, *licences}
        return None

    def _is_ring(self, term: Term) -> bool:
        flushes = term.op != "mad" or self.matcher.case.environment.mode(term.format) == FLUSH
        return term.op in RING and flushes and term.rounding is None

    def _symbol(self, value: int) -> Polynomial:
        return Counter({(value < 0, () if abs(value) == self.form.one else (abs(value),)): 1})

    def _product_leaf(self, term: Term) -> int | None:
        """The leaf that the product of an fma or mad is, where the source contracts it and does not regroup it."""
        if term.op not in ("fma", "mad"):
            return None
        value = self.matcher.value_at((term, PRODUCT)) or 0
        if term.op == "mad" and abs(value) in self.leaves:
            return value
        return self.unrounded.get(value) if "contract" in self.flags else None

    def _readings(self, walk: Walk) -> Iterator[tuple[Polynomial, set[Licence]]]:
        """The target's polynomial, for each way to see its constants as folds of the source's."""
        leaves = {term: self.matcher.states[term].value for term, operands in walk if not operands}
        options = [[self._symbol(value), *(self._folds.get(value, ()) if self.is_number(value) else ())]
                   for value in leaves.values()]
        for reading in islice(product(*options), _MAX_READINGS):
            values, licences = dict(zip(leaves, reading, strict=True)), set()
            for term, operands in walk:
                x = [values[arg] for arg in operands]
                if len(x) == 1 and (leaf := self._product_leaf(term)):
                    values[term] = polynomials.plus(self._symbol(leaf), x[0])
                    licences |= set() if leaf == self.matcher.value_at((term, PRODUCT)) else {Licence.CONTRACT}
                elif x:
                    values[term] = polynomials.combined(term.op, x)
                    if term.op == "fma" or FUSABLE in term.flags:
                        fused = polynomials.times(x[0], x[1])
                        if fused not in self.fused and polynomials.negated(fused) not in self.fused:
                            licences.add(Licence.CONTRACT)
            if not licences or "contract" in self.flags:
                yield values[walk[-1][0]], licences

    @cached_property
    def _folds(self) -> dict[int, list[Polynomial]]:
        """Each constant that one or two rounded sums or products of the source's constants give."""
        form, fmt = self.form, self.root.format
        flushes = self.matcher.case.environment.mode(fmt) != IEEE
        constants = [value for value in dict.fromkeys([*self.leaves, form.one]) if self.is_number(value)
                     and not (flushes and form.flush(value, fmt, Zero.SAME_SIGN) != value)]
        signed = [(value, self._symbol(value)) for size in constants[:_MAX_FOLDED_CONSTANTS] for value in (size, -size)]
        folds: dict[int, list[Polynomial]] = {}
        layer = signed
        for _ in range(2):
            results = [(form.round(exact(a, b), fmt, None), symbolic(p, q)) for (a, p), (b, q) in product(layer, signed)
                       for exact, symbolic in ((form.add, polynomials.plus), (form.mul, polynomials.times))]
            layer = []
            for value, fold in results:
                if fold != self._symbol(value) and fold not in folds.setdefault(value, []):
                    folds[value].append(fold)
                    layer.append((value, fold))
        return folds
