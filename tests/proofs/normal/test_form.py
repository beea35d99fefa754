from proofs.claims import Claim, Effort
from proofs.prover import judge
from proofs.verdicts import Wrong
from semantics.flags import CONTRACT, fpmath
from semantics.formats import FLOAT, Integer
from semantics.terms import Term, apply, constant, variable

X, Y, Z = (variable(name, FLOAT) for name in "xyz")
QUICK = Effort(timeout=1, brute_force=False, abstraction=False)


def scaled(value, *powers):
    for power in powers:
        value = Term("ldexp", FLOAT, (value, constant(Integer(32), power % 2 ** 32)), CONTRACT)
    return value


def verdict(source, target):
    return judge(Claim((source,), (target,)), QUICK)


def test_far_exponents_that_contract_are_not_taken_for_equal():
    assert not isinstance(verdict(scaled(X, 4_000_001, -4_000_000), apply("fadd", X, X)), Wrong)
    assert not verdict(scaled(X, 4_000_000, -4_000_000), scaled(X, 5_000_000, -4_000_000)).proved


def test_the_accuracy_of_fmuladd_is_not_that_of_its_product():
    close = frozenset({fpmath(2.5)})
    source = Term("fmuladd", FLOAT, (X, Y, Z), close)
    assert verdict(source, Term("fadd", FLOAT, (apply("fmul", X, Y), Z), close)).proved
    assert not verdict(source, Term("fadd", FLOAT, (Term("fmul", FLOAT, (X, Y), close), Z), close)).proved
