"""What `reassoc` proves: two groups of operations that expand to the same polynomial over shared values."""

from collections import Counter
from collections.abc import Callable, Iterator
from functools import cached_property
from itertools import islice, product

from proofs.correspondence import PRODUCT
from proofs.normal import polynomials
from proofs.normal.matching import Attempt, Bridge, Matcher
from proofs.normal.polynomials import Polynomial
from proofs.normal.reassociation import HARMLESS_FLAGS, RING, is_flagged, regroupable, underneath
from semantics.environment import FLUSH, IEEE
from semantics.expansion import FUSABLE, is_unit, literal_bits
from semantics.flags import FAST, Licence
from semantics.kernel import Zero
from semantics.terms import Term

MAX_GROUP = 20_000
_MAX_FOLDING_GROUP = 16
_MAX_FOLDED_CONSTANTS = 5
_MAX_READINGS = 64
_CANCELLING = frozenset({Licence.NNAN, Licence.NINF, Licence.NSZ})

Walk = list[tuple[Term, tuple[Term, ...]]]  # Terms, operands first, each with those operands that the walk entered.


class _NoMatch(Exception):
    pass


def regrouping_bridge(matcher: Matcher, attempt: Attempt, term: Term) -> Bridge | None:
    case = matcher.case
    if "reassoc" not in term.flags or term.op not in RING or any(
            case.environment.mode(fmt) != case.target_environment.mode(fmt) for fmt in case.formats):
        return None
    twins = matcher.correspondence.twins(term)
    if not twins and all(literal_bits(x) is None for arg in term.args for x in (arg, *arg.args)):
        return None
    # A value that the target also has may still be distributed over, so each try looks further below such values.
    for through in range(3):
        try:
            group = _Group(matcher, attempt, term, through, MAX_GROUP if twins else _MAX_FOLDING_GROUP)
        except _NoMatch:
            continue
        except polynomials.TooLarge:
            return None
        for twin, negated in twins or group.nearby_twins():
            if bridge := group.bridge_to(twin, negated):
                return bridge
    return None


def _walk(root: Term, enter: Callable[[Term], tuple[Term, ...]], limit: int) -> Walk:
    entered: dict[Term, tuple[Term, ...]] = {}
    walk: Walk = []
    stack = [(root, False)]
    while stack:
        term, ready = stack.pop()
        if ready:
            walk.append((term, entered[term]))
        elif term not in entered:
            if len(entered) > limit:
                raise _NoMatch
            entered[term] = enter(term)
            stack += [(term, True), *((arg, False) for arg in entered[term])]
    return walk


class _Group:
    """Flagged operations of the source under one root, over values that the target shares."""

    def __init__(self, matcher: Matcher, attempt: Attempt, root: Term, through: int, limit: int) -> None:
        self.matcher, self.attempt, self.root, self.form, self.limit = matcher, attempt, root, matcher.form, limit
        self.flags = FAST
        self.leaves: dict[int, set[int]] = {}  # Each value, and what a contracting reader may see instead.
        self.closed: set[int] = set()  # Leaves into which no regrouping reaches.
        self.unrounded: dict[int, int] = {}
        self.fused: list[Polynomial] = []
        self.widens = False
        self._credit = {root: through}
        values: dict[Term, Polynomial] = {}
        walk = _walk(root, self._enter_source, limit)
        for term, operands in walk:
            x = [values[arg] for arg in operands]
            values[term] = polynomials.combined(term.op, x) if x else self._leaf(term)
            if x:
                self.widens |= term.op == "fpext"
                self.flags &= term.flags if term.op in RING else FAST
                if term.op == "fma" or FUSABLE in term.flags:
                    self.fused.append(polynomials.times(x[0], x[1]))
        self.polynomial = values[root]
        if not regroupable([term for term, operands in walk if operands]) or (
            self.widens and "contract" not in self.flags
        ):
            raise _NoMatch

    def nearby_twins(self) -> list[tuple[Term, bool]]:
        """A folded constant is rounded, so the twin is another real function: look among readers of the leaves."""
        found: list[Term] = []
        values = [value for value in self.leaves if not self._is_number(value)]
        for _ in range(3):
            readers = [reader for value in values for reader in self.matcher.readers.get(value, ())[:8]][:16]
            found += readers
            values = [abs(self.matcher.states[reader].value) for reader in readers]
        return [(term, False) for term in dict.fromkeys(found)]

    def bridge_to(self, twin: Term, negated: bool) -> Bridge | None:
        if twin.type != self.root.type:
            return None
        try:
            walk = _walk(twin, self._enter_target, self.limit)
            cone = [term for term, operands in walk if operands]
            # Negating a finished sum changes the sign of an exact zero, which is no regrouping.
            negates = bool(cone) and (negated or twin.op == "fneg") and twin.op != "fmul"
            if "nsz" not in self.flags and (negates or any(x.op == "fmul" and any(map(is_unit, x.args)) for x in cone)):
                return None
            if any(not term.flags - HARMLESS_FLAGS <= self.flags for term in cone):
                return None
            if any(not operands and is_flagged(underneath(term)) and abs(self.matcher.states[term].value) in self.closed
                   for term, operands in walk) and (not cone or any(map(is_flagged, cone))):
                return None
            for theirs, licences in self._readings(walk):
                theirs = polynomials.negated(theirs) if negated else theirs
                if theirs != self.polynomial:
                    if not (self.flags >= _CANCELLING and polynomials.cancels_to(self.polynomial, theirs,
                                                                                 self.form.zero)):
                        continue
                    licences |= _CANCELLING
                return Bridge(twin, negated, cone, frozenset({Licence.REASSOC, *licences}), "contract" in self.flags)
        except (_NoMatch, polynomials.TooLarge):
            pass
        return None

    def _enter_source(self, term: Term) -> tuple[Term, ...]:
        credit = self._credit[term]
        if term.op == "fpext":
            inside = "contract" in term.flags and {"contract", "reassoc"} <= underneath(term).flags
        else:
            inside = term.op == "fneg" or ("reassoc" in term.flags and self._is_ring(term))
        if inside and term is not self.root and term.op != "fneg" and self._is_shared(term):
            inside, credit = credit > 0, credit - 1
        if not inside or literal_bits(term) is not None:
            return ()
        self._credit.update(dict.fromkeys(term.args, credit))
        return term.args

    def _enter_target(self, term: Term) -> tuple[Term, ...]:
        value, exact = self.matcher.states[term][:2]
        if self._is_number(value) and exact in (None, value):
            return ()
        if abs(value) in self.leaves and (exact is None or (exact if value > 0 else -exact) in self.leaves[abs(value)]):
            return ()
        if term.op == "fneg" or (term.op == "fpext" and self.widens):
            return term.args
        if not self._is_ring(term) or term.type != self.root.type:
            raise _NoMatch
        return term.args if self._product_leaf(term) is None else term.args[2:]

    def _is_shared(self, term: Term) -> bool:
        value = abs(self.attempt.states[term].value)
        return any(abs(self.matcher.states[twin].value) == value for twin, _ in self.matcher.correspondence.twins(term))

    def _is_ring(self, term: Term) -> bool:
        return term.op in RING and (term.op != "mad" or self.matcher.case.environment.mode(term.format) == FLUSH)

    def _is_number(self, value: int) -> bool:
        return self.form.node(value)[0] == "number"

    def _leaf(self, term: Term) -> Polynomial:
        value, exact = self.attempt.states[term][:2]
        sign = 1 if value > 0 else -1
        self.leaves.setdefault(abs(value), {abs(value)})
        if not is_flagged(underneath(term)):
            self.closed.add(abs(value))
        if exact is not None:
            self.leaves[abs(value)].add(sign * exact)
            self.unrounded[exact], self.unrounded[-exact] = value, -value
        return self._symbol(value)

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
        options = [[self._symbol(value), *(self._folds.get(value, ()) if self._is_number(value) else ())]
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
        constants = [value for value in dict.fromkeys([*self.leaves, form.one]) if self._is_number(value)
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
