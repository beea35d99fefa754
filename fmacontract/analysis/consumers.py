"""Follows a site's value to the operations that can turn a last bit into another kind of result."""

import math
from collections import deque
from collections.abc import Iterator
from enum import Enum, auto
from itertools import groupby, islice
from typing import NamedTuple

from fmacontract.analysis.cancellation import Cancellation
from fmacontract.analysis.consequences import is_answer, is_errno_check
from fmacontract.analysis.flow import Flow
from fmacontract.analysis.neighbours import (
    MAX_NEIGHBOURS,
    alternatives,
    is_from_integer,
    is_huge,
    is_square,
    is_whole,
    magnitude,
    multiplies,
    operation_of,
    same_value,
    unconverted,
    users_of,
    walk,
)
from fmacontract.analysis.reductions import extreme_in
from semantics.environment import Rounding
from semantics.formats import Format
from semantics.multiply_adds import MULTIPLY_ADDS, SUMS, MultiplyAdd, factors_of, looks_negative, parts_of
from semantics.operations import PREDICATES
from semantics.terms import Term

MAX_PATH = 10
PROBES_PER_SYMPTOM = 2
_DIRECTED = (Rounding.DOWN, Rounding.UP, Rounding.TOWARD_ZERO)


class Symptom(Enum):
    """What to look for in the observed value, in the order of looking."""

    DOMAIN = auto()  # sqrt or log, whose domain ends at zero.
    UNIT_DOMAIN = auto()  # acos and its kin, whose domain ends at one.
    EXPONENTIAL = auto()
    DIVISION = auto()
    SIGN_TEST = auto()  # A comparison with zero.
    COMPARISON = auto()
    STEP = auto()  # floor, ceil or a conversion to an integer.
    CHANGE = auto()  # Any difference at all.
    DRIFT = auto()  # A difference of many ulps, on inputs that are nothing special.
    RESIDUE = auto()  # An exact zero or a sign that is lost.

    @property
    def is_decision(self) -> bool:
        return self in (Symptom.SIGN_TEST, Symptom.COMPARISON)


class Probe(NamedTuple):
    """`path` leads from the site to the observed term. A search may solve for the input that makes `aim` critical.

    `free` are computed values that the search may choose as if they were inputs.
    """

    symptom: Symptom
    path: tuple[Term, ...]
    aim: Term | None = None
    free: tuple[Term, ...] = ()
    first_iteration: bool = False  # Whether loops' variables hold what they start with.


class _Trail(NamedTuple):
    path: tuple[Term, ...]
    last_sum: Term
    scaled: bool = False  # Multiplied since the site.
    mixed: bool = False  # Added to something else since the site.
    remote: bool = False  # Both, so that an input which makes a later value cancel says little about this site.
    absorbed: bool = False  # Added to something that is no product, and so does not vanish when the site does.


def probes(flow: Flow, site: Term, parts: MultiplyAdd, cancellation: Cancellation) -> list[Probe]:
    """What to try for this site, the gravest first."""
    policy = _Policy(flow, site, parts, cancellation)
    found = [probe for symptom, trail, path in _consumers(flow, site) for probe in policy.probes(symptom, trail, path)]
    block = flow.origin[site].block

    def urgency(probe: Probe) -> tuple[int, bool]:
        consumer = flow.origin.get(probe.path[-1])
        return probe.symptom.value, consumer is None or consumer.block is not block

    by_symptom = groupby(sorted(dict.fromkeys(found), key=urgency), key=lambda probe: probe.symptom)
    return [probe for _, alike in by_symptom for probe in islice(alike, PROBES_PER_SYMPTOM)]


def _consumers(flow: Flow, site: Term) -> Iterator[tuple[Symptom, _Trail, tuple[Term, ...]]]:
    seen, trails = {site}, deque([_Trail((site,), site)])
    while trails:
        trail = trails.popleft()
        term = trail.path[-1]
        if term in flow.escapes:
            yield Symptom.RESIDUE, trail, trail.path
        for user in users_of(flow, term) + flow.merges.get(term, []):
            symptom = _symptom(flow, user, term)
            if symptom:
                yield symptom, trail, (*trail.path, user)
            ends = symptom not in (None, Symptom.DOMAIN) or operation_of(user).to_whole
            has_room = len(seen) < 2 * MAX_NEIGHBOURS and sum(step.op != "select" for step in trail.path) < MAX_PATH
            if not ends and isinstance(user.type, Format) and user not in seen and has_room:
                seen.add(user)
                trails.append(_extended(trail, user))


def _extended(trail: _Trail, user: Term) -> _Trail:
    term = trail.path[-1]
    adds = user.op in SUMS or user.op in MULTIPLY_ADDS
    is_factor = multiplies(user) and term in user.args[:2]
    scales = is_factor or user.op in ("fdiv", "sqrt") or operation_of(user).library is not None
    others = user.args[2:] if is_factor else user.args if user.op in SUMS else ()
    absorbs = any(other is not term and not _is_made_of_products(other) for other in others)
    return _Trail((*trail.path, user), user if adds else trail.last_sum, trail.scaled or scales, trail.mixed or adds,
                  trail.remote or (adds and (trail.scaled or scales)), trail.absorbed or absorbs)


def _is_made_of_products(term: Term) -> bool:
    def added(part: Term) -> list[Term]:
        operands = part.args if part.op in SUMS else part.args[2:] if part.op in MULTIPLY_ADDS else ()
        return [unconverted(operand) for operand in operands]

    return all(part.op in SUMS or multiplies(part) for part in walk([unconverted(term)], added))


def _symptom(flow: Flow, user: Term, operand: Term) -> Symptom | None:
    operation = operation_of(user)
    if user.op == "fcmp":
        return _decision(flow, user, user.args[user.args[0] is operand])
    if user.op == "fdiv":
        return Symptom.DIVISION if user.args[1] is operand else None
    if not user.args or user.args[0] is not operand:
        return None
    if operation.exponential:
        return Symptom.EXPONENTIAL
    if operation.domain[0] > -math.inf:
        return Symptom.DOMAIN if operation.domain[0] == 0 else Symptom.UNIT_DOMAIN
    return Symptom.STEP if operation.to_whole in _DIRECTED else None


def _decision(flow: Flow, comparison: Term, other: Term) -> Symptom | None:
    tests_order = PREDICATES[comparison.detail].rstrip("?") not in ("", "<=>") and len(set(comparison.args)) == 2
    if not tests_order or is_huge(other) or _only_picks(flow, comparison) or is_errno_check(flow, comparison):
        return None
    return Symptom.SIGN_TEST if magnitude(other) == 0 else Symptom.COMPARISON


def _only_picks(flow: Flow, comparison: Term) -> bool:
    """Whether it does no more than choose the larger or the smaller of its operands."""
    users = users_of(flow, comparison)
    is_seen_elsewhere = comparison in flow.branches or comparison in flow.escapes
    return not is_seen_elsewhere and bool(users) and all(
        user.op == "select" and _values(user.args[1:]) == _values(comparison.args) for user in users)


def _values(terms: tuple[Term, ...]) -> set[Term | int]:
    return {term.detail if term.op == "constant" else term for term in terms}


class _Policy:
    """Any lone a*b+c can be made to cancel, so the less structure a site has, the fewer consumers count."""

    def __init__(self, flow: Flow, site: Term, parts: MultiplyAdd, cancellation: Cancellation) -> None:
        self.flow, self.site, self.parts, self.cancellation = flow, site, parts, cancellation

    def probes(self, symptom: Symptom, trail: _Trail, path: tuple[Term, ...]) -> list[Probe]:
        if symptom is Symptom.EXPONENTIAL:
            return self._exponential(trail, path)
        if self.cancellation is Cancellation.COMPLEX and trail.mixed:
            return []
        is_predicate = symptom is Symptom.SIGN_TEST and not trail.remote and is_answer(self.flow, path[-1])
        if trail.absorbed and symptom is not Symptom.UNIT_DOMAIN and not is_predicate:
            return []
        counts, aim = {
            Symptom.DOMAIN: self._domain, Symptom.UNIT_DOMAIN: self._unit_domain, Symptom.DIVISION: self._division,
            Symptom.SIGN_TEST: self._sign_test, Symptom.COMPARISON: self._comparison, Symptom.STEP: self._step,
            Symptom.RESIDUE: self._residue,
        }[symptom](trail, path[-1])
        return self._variants(Probe(symptom, path, aim)) if counts else []

    def _variants(self, probe: Probe) -> list[Probe]:
        if self.cancellation is Cancellation.VARIANCE:
            if probe.symptom is Symptom.RESIDUE:  # A test for zero often follows, and hides the unfused value.
                probe = probe._replace(path=(self.site,))
            addend = self.parts.addend.term
            moments = *self.parts.factors, *(factors_of(addend) if addend.op == "fmul" else [addend])
            return [probe, probe._replace(free=tuple(term for term in moments if term.op != "constant"))]
        fractions = [factor for factor in self.parts.factors if factor.args and not is_whole(factor)]
        if self.cancellation is Cancellation.INTERPOLATION and fractions:
            return [probe, probe._replace(free=(fractions[0],))]
        meets_a_loop = any(arg in self.flow.carried for term in probe.path[1:] for arg in term.args)
        if self.cancellation.is_structural and probe.symptom.is_decision and meets_a_loop:
            return [probe, probe._replace(first_iteration=True)]
        return [probe]

    @property
    def _subtracts(self) -> bool:
        inner = parts_of(self.parts.addend.term)
        # Compilers turn x*x - (a - b*b) into x*x + (b*b - a).
        hides_it = inner is not None and inner.subtracts and is_square(self.parts.product.term)
        return self.cancellation in (Cancellation.DIFFERENCE, Cancellation.EXTREME) or hides_it

    def _exponential(self, trail: _Trail, path: tuple[Term, ...]) -> list[Probe]:
        """Only a shift by the largest argument leaves large products that cancel."""
        addend = self.parts.addend.term
        if not self.parts.subtracts or any(map(is_square, (self.parts.product.term, *trail.path[1:]))):
            return []
        probe = Probe(Symptom.EXPONENTIAL, path, self.site)
        if extreme := extreme_in(self.flow, addend):
            return [probe, probe._replace(free=(extreme,))]
        products = [term for term in walk([addend], lambda term: alternatives(self.flow, term)) if term.op == "fmul"]
        if any(same_value(own, other) for own in self.parts.factors for term in products for other in factors_of(term)):
            return [probe] if addend.op == "fmul" else [probe, probe._replace(free=(addend,))]
        may_be_a_shift = (unconverted(addend).op == "input" and not trail.mixed
                          and not looks_negative(self.parts.product, as_product=True))
        return [probe] if may_be_a_shift else []

    def _domain(self, trail: _Trail, consumer: Term) -> tuple[bool, Term | None]:
        aim = None if trail.remote else trail.last_sum
        return self.cancellation.is_structural or (self._subtracts and not trail.remote), aim

    def _unit_domain(self, trail: _Trail, consumer: Term) -> tuple[bool, Term | None]:
        is_cosine = operation_of(consumer).domain[1] == 1 or operation_of(consumer).domain[0] == 1
        counts = self.cancellation.is_structural or (not trail.remote and (is_cosine or self._subtracts))
        return counts, None if trail.remote else trail.path[-1]

    def _division(self, trail: _Trail, consumer: Term) -> tuple[bool, Term | None]:
        return self.cancellation.is_structural, None if trail.mixed else self.site

    def _sign_test(self, trail: _Trail, consumer: Term) -> tuple[bool, Term | None]:
        aim = None if trail.remote else trail.last_sum
        if self.cancellation.is_structural:
            return True, aim
        if trail.remote or (not self._subtracts and is_square(self.parts.product.term)):
            return False, None
        if self._subtracts or _tests_equality(consumer) or is_answer(self.flow, consumer):
            return True, aim
        # A dot product vanishes on perpendicular vectors, which everyday inputs find.
        return _is_made_of_products(self.site), None

    def _comparison(self, trail: _Trail, consumer: Term) -> tuple[bool, Term | None]:
        if trail.mixed or trail.scaled:
            return False, None
        if self.cancellation is Cancellation.MIRROR:  # Either of two equals will do, unless the caller is told which.
            return _tests_equality(consumer) or is_answer(self.flow, consumer), consumer
        if self.cancellation in (Cancellation.INVERSE, Cancellation.FRACTION):
            return True, consumer
        if self.cancellation.is_structural:
            return True, None
        is_plain = not _is_made_of_products(self.parts.addend.term) and not is_square(self.parts.product.term)
        counts_steps = any(map(is_from_integer, self.parts.factors))
        return len(trail.path) == 1 and is_plain and (counts_steps or _tests_equality(consumer)), consumer

    def _step(self, trail: _Trail, consumer: Term) -> tuple[bool, Term | None]:
        aim = None if trail.mixed else trail.path[-1]
        if self.cancellation.is_structural:
            return True, aim
        sums_squares = not self.parts.subtracts and is_square(self.parts.product.term)
        return not trail.mixed and not sums_squares and not _is_half(self.flow, self.parts.addend.term), aim

    def _residue(self, trail: _Trail, consumer: Term) -> tuple[bool, Term | None]:
        if self.cancellation is Cancellation.MIRROR:
            return trail.mixed and not trail.scaled, None
        if self.cancellation is Cancellation.TWINS and trail.remote:
            # The minors of a determinant vanish together. Added to anything else, a lost zero does not count.
            return not any(map(is_square, trail.path[1:])), None
        needs_solving = self.cancellation in (Cancellation.INVERSE, Cancellation.FRACTION, Cancellation.VARIANCE)
        return self.cancellation.is_structural and not trail.mixed, self.site if needs_solving else None


def _tests_equality(comparison: Term) -> bool:
    return PREDICATES[comparison.detail].rstrip("?") in ("=", "<>")


def _is_half(flow: Flow, addend: Term) -> bool:
    """Adding a half before a floor asks for the nearest integer, and at a tie either neighbour is one."""

    def choices(term: Term) -> list[Term]:
        return list(map(unconverted, term.args[:1] if term.op == "copysign" else alternatives(flow, term)))

    sizes = [magnitude(term) for term in walk([addend], choices) if not choices(term)]
    return all(size is not None and math.isclose(size, 0.5, rel_tol=1e-6) for size in sizes)
