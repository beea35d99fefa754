import pytest

from proofs.claims import Claim, Effort
from proofs.identities import built
from proofs.prover import judge
from semantics.flags import FAST
from semantics.formats import FLOAT
from semantics.terms import variable

NAMES = {name: variable(name, FLOAT) for name in "xy"}
SQUARE_TIMES_Y = "sqrt", ("fmul", ("fmul", "x", "x"), "y")
TWO_ROOTS = "fadd", ("sqrt", ("fmul", "x", "y")), ("sqrt", "x")


def is_proved(before, after, flags):
    flags = FAST if flags == "fast" else frozenset(flags.split())
    source, target = (built(side, NAMES, FLOAT, flags) for side in (before, after))
    effort = Effort(timeout=5, brute_force=False, witnesses=False, abstraction=False)
    return judge(Claim((source,), (target,)), effort).proved


@pytest.mark.parametrize("constant", [2.0, 3.0, 5.0, 6.0])
def test_a_constant_under_a_root_is_no_operand(constant):
    assert not is_proved(("sqrt", ("fmul", "x", constant)), ("fabs", "x"), "fast")


@pytest.mark.parametrize(("before", "after"), [
    (("fadd", SQUARE_TIMES_Y, "y"), ("fadd", SQUARE_TIMES_Y, ("fabs", "y"))),
    (("fadd", TWO_ROOTS, "y"), ("fadd", TWO_ROOTS, ("fabs", "y"))),
    (SQUARE_TIMES_Y, ("fmul", ("fabs", "x"), ("sqrt", "y"))),
])
def test_a_radicand_that_is_zero_says_nothing_of_its_other_factors(before, after):
    assert not is_proved(before, after, "fast")


@pytest.mark.parametrize(("before", "after", "too_few", "enough"), [
    (("fdiv", "y", ("sqrt", "x")), ("fdiv", "y", ("sqrt", ("fabs", "x"))), "reassoc nnan", "reassoc nnan nsz"),
    (("fdiv", ("fmul", "x", "y"), "y"), "x", "reassoc", "reassoc nnan"),
    (("fdiv", "x", ("fmul", "x", "y")), ("fdiv", 1.0, "y"), "reassoc", "reassoc nsz"),
    (("fmul", ("sqrt", "x"), ("sqrt", "y")), ("sqrt", ("fmul", "x", "y")), "reassoc", "reassoc nnan"),
    (("fmul", ("sqrt", "x"), ("sqrt", "x")), "x", "reassoc nnan", "reassoc nnan nsz"),
])
def test_an_identity_needs_flags_for_the_special_values_that_it_changes(before, after, too_few, enough):
    assert not is_proved(before, after, too_few)
    assert is_proved(before, after, enough)
