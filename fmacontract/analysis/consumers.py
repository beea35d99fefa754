"""Follows a site's value to the operations that can turn a last bit into another kind of result."""

from collections import deque
from enum import Enum, auto
from typing import NamedTuple

from fmacontract.analysis.cancellation import MAX_NEIGHBOURS, TO_INTEGER, Shape, is_square, magnitude, same_value
from fmacontract.analysis.flow import Flow
from fmacontract.ir.libm import CALL
from semantics.multiply_adds import MULTIPLY_ADDS, SUMS, MultiplyAdd, stripped
from semantics.terms import Term

MAX_PATH = 8
MAX_PROBES = 4


class Effect(Enum):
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


class Probe(NamedTuple):
    """`path` leads from the site to the observed term. A search may solve for the input that makes `aim` critical."""

    effect: Effect
    path: tuple[Term, ...]
    aim: Term | None = None


class _Trail(NamedTuple):
    path: tuple[Term, ...]
    last_sum: Term
    scaled: bool = False  # Multiplied since the site.
    mixed: bool = False  # Added to something else since the site.
    remote: bool = False  # Both, so that an input which makes a later value cancel says little about this site.


_EFFECT_OF_CALL = {**dict.fromkeys(("log", "log2", "log10", "rsqrt", "pow"), Effect.DOMAIN),
                   **dict.fromkeys(("acos", "asin", "acosh", "atanh", "log1p"), Effect.UNIT_DOMAIN),
                   **dict.fromkeys(("exp", "exp2", "exp10", "expm1", "sinh", "cosh"), Effect.EXPONENTIAL)}
_CANCELLING = (Effect.DOMAIN, Effect.UNIT_DOMAIN, Effect.SIGN_TEST)
_DEAD_ENDS = ("round", "roundeven", "bitcast")


def probes(flow: Flow, site: Term, parts: MultiplyAdd, shape: Shape) -> list[Probe]:
    """What to try for a site of this shape, the gravest first."""
    found: list[Probe] = []
    seen, trails = {site}, deque([_Trail((site,), site)])
    while trails:
        trail = trails.popleft()
        term = trail.path[-1]
        if term in flow.escapes or (term in flow.merges and len(trail.path) == MAX_PATH):
            found += _probe(Effect.RESIDUE, trail, trail.path, parts, shape)
        for user in flow.users.get(term, [])[:MAX_NEIGHBOURS] + flow.merges.get(term, []):
            effect = _effect(flow, user, term)
            if effect is Effect.COMPARISON and term is site and (shape is not Shape.SUM or _decides(flow, user, parts)):
                found.append(Probe(effect, (site, user), user))
            elif effect:
                found += _probe(effect, trail, (*trail.path, user), parts, shape)
            ends = effect not in (None, Effect.DOMAIN) or user.op in (*_DEAD_ENDS, "fcmp")
            if not ends and user not in seen and len(seen) < MAX_NEIGHBOURS and len(trail.path) < MAX_PATH:
                seen.add(user)
                trails.append(_extended(trail, user))
    block = flow.origin[site].block

    def urgency(probe: Probe) -> tuple[bool, bool, int]:
        # A consumer in another block may be guarded by a comparison in this one.
        consumer = flow.origin.get(probe.path[-1])
        return probe.effect is Effect.RESIDUE, consumer is None or consumer.block is not block, probe.effect.value

    found = sorted(dict.fromkeys(found), key=urgency)
    residues = [probe for probe in found if probe.effect is Effect.RESIDUE]
    return found[:len(found) - len(residues)][:MAX_PROBES] + residues[:2]


def _extended(trail: _Trail, user: Term) -> _Trail:
    term = trail.path[-1]
    adds = user.op in SUMS or user.op in MULTIPLY_ADDS
    scales = user.op in ("fmul", "fdiv", "sqrt", CALL) or (user.op in MULTIPLY_ADDS and term in user.args[:2])
    return _Trail((*trail.path, user), user if adds else trail.last_sum, trail.scaled or scales, trail.mixed or adds,
                  trail.remote or (adds and (trail.scaled or scales)))


def _effect(flow: Flow, user: Term, operand: Term) -> Effect | None:
    if user.op == "fcmp":
        other = user.args[user.args[0] is operand]
        if user.detail in ("ord", "uno") or _is_continuous(flow, user, operand, other):
            return None
        return Effect.SIGN_TEST if magnitude(other) == 0 else Effect.COMPARISON
    if user.op == CALL:
        return _EFFECT_OF_CALL.get(user.detail) if user.args[0] is operand else None
    if user.op == "fdiv":
        return Effect.DIVISION if user.args[1] is operand else None
    return Effect.DOMAIN if user.op == "sqrt" else Effect.STEP if user.op in TO_INTEGER else None


def _is_continuous(flow: Flow, comparison: Term, value: Term, threshold: Term) -> bool:
    """Whether a comparison only picks between arms that agree where it flips, as in min, abs and ReLU."""

    def is_threshold(arm: Term) -> bool:
        scaled = arm.op == "fmul" and value in arm.args and magnitude(threshold) == 0
        return scaled or same_value(arm, threshold) or arm is value

    users = flow.users.get(comparison, [])
    if not users or len(users) < len(flow.origin[comparison].users):
        return False
    for user in users:
        arms = [stripped(arm).term for arm in user.args[1:]]
        # The value may come back through the other half of a clamp.
        kept = [arm is value or (arm.op in ("select", "minnum", "maxnum") and value in arm.args) for arm in arms]
        if user.op != "select" or not ((kept[0] and is_threshold(arms[1])) or (kept[1] and is_threshold(arms[0]))):
            return False
    return True


def _probe(effect: Effect, trail: _Trail, path: tuple[Term, ...], parts: MultiplyAdd, shape: Shape) -> list[Probe]:
    """Any lone a*b+c can be made to cancel, so the less structure a site has, the fewer consumers count."""
    solvable = not trail.mixed or (not trail.remote and effect in _CANCELLING)
    if effect is Effect.RESIDUE:
        solvable = not trail.mixed and shape in (Shape.INVERSE, Shape.FRACTION)
    if effect is Effect.EXPONENTIAL and any(map(is_square, trail.path[1:])):
        return []
    to_nearest = effect is Effect.STEP and _is_half(parts.addend.term)
    if shape in (Shape.DIFFERENCE, Shape.SUM) and (not solvable or to_nearest):
        return []
    if shape is Shape.SUM and (effect not in (Effect.UNIT_DOMAIN, Effect.SIGN_TEST, Effect.STEP)
                               or (effect is not Effect.UNIT_DOMAIN and is_square(parts.product.term))):
        return []
    aim = trail.path[-1] if effect in (Effect.STEP, Effect.UNIT_DOMAIN) else trail.last_sum
    return [Probe(effect, path, aim if solvable else None)]


def _decides(flow: Flow, comparison: Term, parts: MultiplyAdd) -> bool:
    """Whether a plain a*b + c is likely to meet the value that it is compared with, or is a predicate's answer."""
    if parts.addend.term.op in ("fmul", *SUMS, *MULTIPLY_ADDS) or is_square(parts.product.term):
        return False
    counts_steps = any(factor.op in ("sitofp", "uitofp") for factor in parts.factors)
    answers = [comparison, *(user for user in flow.users.get(comparison, ()) if user.op == "zext")]
    return comparison.detail[1:] in ("eq", "ne") or counts_steps or not flow.escapes.isdisjoint(answers)


def _is_half(term: Term) -> bool:
    """Adding a half before a floor asks for the nearest integer, and at a tie either neighbour is one."""
    choices = term.args[1:] if term.op == "select" else term.args[:1] if term.op == "copysign" else (term,)
    return all(magnitude(choice) == 0.5 for choice in choices)
