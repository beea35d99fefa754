"""NaN bits, poison and frozen values: each verdict, and that no stage proves a false claim without a sample's help."""

from dataclasses import replace

import pytest

from proofs.claims import Claim, Effort
from proofs.diagnosis import remedies
from proofs.prover import judge
from semantics.flags import fpmath
from semantics.formats import DOUBLE, FLOAT, Integer
from semantics.terms import apply, variable
from tests.proofs.expressions import claim, terms

QUICK = Effort(brute_force=False)
MACHINE = {"target_is_machine": True}
POISONABLE = {"poisonable": frozenset("abc")}
THERE_AND_BACK = "ext(trunc(a, to=f32), to=f64)"

PROVED = [
    ("mul(a, 1)", "a", {}),
    ("add(a, bits(0x7FA00000))", "bits(0xFFE00000)", {}),
    ("bitcast(mul(a, 1), to=i32)", "bitcast(a, to=i32)", {}),
    ("copysign(c, neg(mul(a, b)))", "copysign(c, mul(neg(b), a))", {}),
    ("select(olt(a, b), add(a, c), b)", "select(olt(a, b), add(c, a), b)", {}),
    ("canonicalize(neg(add(a, b)))", "neg(add(a, b))", {}),
    ("select(olt(copysign(1, p := mul(a, b)), 0), neg(p), p)", "abs(mul(a, b))", {}),
    ("(p := add(a, b)), copysign(c, p)", "(p := add(b, a)), copysign(c, p)", {}),
    ("select(olt(copysign(1, p := mul(a, b)), 0), p, p)", "mul(b, a)", {}),
    ("minnum(minnum(a, 1), 2)", "minnum(a, 1)", {}),
    ("minnum(add(mul(a, b), c), d)", "minnum(d, fma(a, b, c))", {"flags": "contract"}),
    ("minnum(a, b)", "minimumnum(a, b)", {}),
    ("minnum(a, b)", "minnum(a, b)", MACHINE),
    ("minimumnum(a, b)", "minnum(canonicalize(a), canonicalize(b))", MACHINE),
    ("minimumnum(mul(a, b), 1)", "minnum(mul(a, b), 1)", MACHINE),
    ("freeze(a)", "a", {}),
    ("freeze(a)", "freeze(a)", POISONABLE),
    ("freeze(add(a, 1, 'nnan'))", "add(a, 1)", {}),
    ("add(a, freeze(poison))", "bits(0x7FC00000)", {}),
    ("poison", "mul(a, b)", {}),
    ("add(a, b)", "add(freeze(a), b)", POISONABLE),
]
WRONG = [
    ("a", "mul(a, 1)", {}),
    ("a", "canonicalize(a)", MACHINE),
    ("canonicalize(a)", "a", {}),
    ("add(a, 1)", "select(uno(a, a), bits(0x7FC00001), add(a, 1))", {}),
    ("select(uno(a, a), add(a, 1), add(b, 1))", "add(select(uno(a, a), add(a, b), b), 1)", {}),
    ("select(uno(a, a), add(a, 1), a)", f"select(uno(a, a), {THERE_AND_BACK}, a)", {"fmt": DOUBLE}),
    ("copysign(1, abs(mul(a, b)))", "copysign(1, mul(abs(a), abs(b)))", {}),
    ("select(olt(copysign(1, p := mul(a, b)), 0), neg(p), p)", "mul(abs(a), abs(b))", {}),
    ("minimumnum(a, b)", "minnum(a, b)", {}),
    ("minimumnum(a, b)", "minnum(a, b)", MACHINE),
    ("minimumnum(mul(a, b), 1)", "minnum(mul(a, b), 1)", {}),
    ("select(olt(a, 0), b, k(1))", "select(olt(a, 0), b, select(uno(b, b), k(1), 1))", POISONABLE),
    ("is_poison(a)", "is_poison(b)", POISONABLE),
    ("k(0)", "freeze(poison)", {}),
]
# False, or not to be told without the processor; a witness would depend on what is not modelled.
OPEN = [
    ("freeze(a)", "a", POISONABLE),
    ("abs(mul(a, b))", "mul(abs(a), abs(b))", MACHINE),
    ("sub(f := freeze(poison), f)", "sub(freeze(poison), freeze(poison))", {}),
]


@pytest.mark.parametrize(("source", "target", "options"), PROVED)
def test_proved(source, target, options):
    assert judge(claim(source, target, **options), QUICK).proved


@pytest.mark.parametrize(("source", "target", "options"), WRONG)
def test_wrong(source, target, options):
    assert judge(claim(source, target, **options), QUICK).kind == "wrong"


@pytest.mark.parametrize(("source", "target", "options"), WRONG + OPEN)
def test_not_proved_even_without_samples(source, target, options):
    assert not judge(claim(source, target, **options), Effort(witnesses=False, brute_force=False)).proved


def test_no_witness_depends_on_which_nan_a_machine_gives():
    assert judge(claim(*OPEN[1][:2], **MACHINE), QUICK).kind == "unknown"


def test_a_witness_names_its_poison_and_the_remedy():
    question = claim(*WRONG[11][:2], **POISONABLE)
    witness = judge(question, QUICK).witness
    assert (witness.poisoned, witness.target) == ({"b"}, (None,))
    assert remedies(question, witness) == ["rule out poison in b, as `noundef` does"]


def test_no_remedy_puts_a_flag_where_llvm_22_takes_none():
    converted, c = apply("uitofp", variable("i", Integer(32)), to=FLOAT), variable("c", FLOAT)
    wide = apply("fadd", apply("uitofp", converted.args[0], to=DOUBLE), apply("fpext", c, to=DOUBLE))
    question = Claim((apply("fadd", converted, c),), (apply("fptrunc", wide, to=FLOAT),))
    assert remedies(question, judge(question, QUICK).witness) == []


@pytest.mark.parametrize(("ulps", "divisor", "proved"), [(2.5, 3, True), (1.0, 3, False), (2.5, 0.3, False)])
def test_fpmath_permits_a_reciprocal_only_within_its_accuracy(ulps, divisor, proved):
    (quotient,) = terms(f"div(a, {divisor})")
    source = quotient.rebuilt(quotient.args, frozenset({fpmath(ulps)}))
    question = Claim((source,), terms(f"mul(a, 1 / {divisor})"))
    assert judge(question, QUICK).kind == ("allowed" if proved else "unknown")
    assert not judge(replace(question, source=(quotient,), target=(source,)), QUICK).proved
