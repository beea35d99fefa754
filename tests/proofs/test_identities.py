from itertools import product

import numpy as np
import pytest

from proofs.claims import Claim, Effort
from proofs.identities import IDENTITIES, built
from proofs.prover import judge
from semantics.arrays import evaluate_arrays
from semantics.environment import Environment
from semantics.flags import NO_FLAGS
from semantics.formats import DOUBLE, Integer
from semantics.terms import constant, variable

NAMES = {name: variable(name, DOUBLE) for name in "abxyz"}
NAMES |= {name: constant(Integer(32), value) for name, value in (("m", 3), ("n", 2 ** 32 - 5))}
REASSOC = frozenset({"reassoc"})
EXPONENTIALS = ("fmul", ("exp", "a"), ("exp", "b")), ("exp", ("fadd", "a", "b"))


def verdict(before, after, flags, target_flags=None):
    sides = built(before, NAMES, DOUBLE, flags), built(after, NAMES, DOUBLE, target_flags or flags)
    return judge(Claim(sides[:1], sides[1:]), Effort(timeout=5, brute_force=False, witnesses=False, abstraction=False))


def test_every_identity_holds_over_the_reals():
    grid = np.array(list(product((-2.0, -0.75, 0.5, 1.25, 3.0), repeat=5))).T
    for identity in IDENTITIES:
        sides = [built(side, NAMES, DOUBLE) for side in (identity.before, identity.after)]
        before, after = evaluate_arrays(sides, dict(zip("abxyz", grid, strict=True)), Environment())
        real = ~np.isnan(before) if "nnan" in identity.needs else np.full(len(before), True)
        assert real.any() and np.allclose(before[real], after[real], equal_nan=True), identity
        assert "nnan" not in identity.needs or np.isnan(before).sum() > np.isnan(after).sum(), identity


@pytest.mark.parametrize(("before", "after", "flags"), [
    (*EXPONENTIALS, "reassoc"),
    (("fmul", ("fmul", ("exp2", "a"), ("exp2", "b")), ("exp2", "x")), ("exp2", ("fadd", ("fadd", "a", "b"), "x")),
     "reassoc"),
    (("fdiv", "z", ("pow", "x", "a")), ("fmul", "z", ("pow", "x", ("fneg", "a"))), "reassoc arcp"),
    (("exp", ("log", "a")), "a", "reassoc nnan"),
])
def test_reassoc_permits_an_identity(before, after, flags):
    assert "reassoc" in verdict(before, after, frozenset(flags.split())).licences


def test_nothing_else_does():
    assert not verdict(*EXPONENTIALS, NO_FLAGS).proved
    assert not verdict(*EXPONENTIALS, REASSOC, REASSOC | {"nnan"}).proved
    assert not verdict(("exp", ("log", "a")), "a", REASSOC).proved
    assert not verdict(EXPONENTIALS[0], ("exp", ("fmul", "a", "b")), REASSOC).proved
