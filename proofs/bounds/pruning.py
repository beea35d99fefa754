"""Drops the branches that no input of a range takes."""

import numpy as np

from proofs.bounds.computed import computed_ranges
from proofs.bounds.grid import Boxes
from proofs.bounds.subdivision import split
from semantics.environment import Environment
from semantics.formats import BOOL, Format
from semantics.kernel import NoInstruction
from semantics.terms import Term, ordered, transform

BOXES = 256
_WITHOUT_ROUNDING = ("input", "constant", "fneg", "fabs", "select")


def pruned(root: Term, whole: Boxes, environment: Environment, libm_ulps: float) -> Term:
    """Only a test that no rounding can flip is settled here. An input that is not in `whole` may be anything."""
    order = ordered([root])
    is_exact: dict[Term, bool] = {}
    for term in order:
        if isinstance(term.type, Format):
            is_exact[term] = term.op in _WITHOUT_ROUNDING and all(is_exact[arg] for arg in term.args)
        else:  # Integers are taken as computed.
            is_exact[term] = term.type != BOOL or all(is_exact[arg] for arg in term.args)
    tests = list(dict.fromkeys(term.args[0] for term in order if term.op == "select" and is_exact[term.args[0]]))
    if not tests:
        return root
    boxes, depth = whole, np.zeros(whole.low.shape, dtype=np.int64)
    with np.errstate(all="ignore"):
        while boxes.count < BOXES and (boxes.low < boxes.high).any():
            boxes, depth = split(boxes, depth, isolates_zero=False)
    try:
        truths = dict(zip(tests, computed_ranges(tests, boxes, environment, libm_ulps), strict=True))
    except NoInstruction:
        return root

    needed, only_arm = {root: np.ones(boxes.count, dtype=bool)}, {}
    for term in reversed(order):
        where = dict.fromkeys(range(len(term.args)), needed[term]) if term in needed else {}
        if where and term.op == "select" and (truth := truths.get(term.args[0])):
            where[1], where[2] = where[1] & (truth.high == 1), where[2] & (truth.low == 0)
            if not (where[1].any() and where[2].any()):
                only_arm[term] = arm = 1 if where[1].any() else 2
                where = {arm: where[arm]}
        for position, boxes_using in where.items():
            needed[term.args[position]] = needed.get(term.args[position], False) | boxes_using

    def without_dead_arms(term: Term, args: tuple[Term, ...]) -> Term:
        if term in only_arm:
            return args[only_arm[term]]
        return term if args == term.args else term.rebuilt(args)

    return transform([root], without_dead_arms)[0]
