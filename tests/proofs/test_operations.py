"""The provers on the operations that are not built from sums and products."""

import pytest

from proofs.cases import cases_of
from proofs.claims import Claim, Effort
from proofs.decision import Stages
from proofs.identities import built
from proofs.prover import judge
from proofs.smt.bit_blasting import BitKernel
from proofs.smt.solvers import ask_in_child
from proofs.smt.text import equal
from semantics.environment import STATIC_ROUNDINGS, Environment
from semantics.evaluation import evaluate
from semantics.formats import BFLOAT, FLOAT, HALF, Integer
from semantics.interpreter import Interpreter
from semantics.terms import Term, apply, constant, inputs_of, variable
from tests.campaign.operations import accepted
from tests.proofs.expressions import soon
from tests.semantics.samples import rows, samples_of


def test_no_stage_proves_a_false_claim():
    assert [seed for seed in range(60) if accepted(seed, (Stages.normal_form, Stages.abstraction), 0.3)] == []


@pytest.mark.parametrize(("solver", "fmt"), [("bitwuzla", HALF), ("z3", BFLOAT)])
def test_solvers_round_in_every_direction_as_the_evaluator_does(solver, fmt):
    pytest.importorskip(solver)
    kernel, goals = BitKernel(), []
    for op in ("fsub", "fmul", "fma", "rint", "ldexp", "sitofp"):
        (sample,) = samples_of(op, fmt, word=Integer(16))
        for number, row in enumerate(rows([sample], 96)[1][::6]):
            args = tuple(variable(f"{op}{number}{arg.detail}", arg.type) for arg in sample.args)
            term = Term(op, fmt, args, rounding=STATIC_ROUNDINGS[number % len(STATIC_ROUNDINGS)])
            inputs = {new.detail: row[old.detail] for new, old in zip(args, sample.args, strict=True)}
            (state,) = Interpreter(kernel, Environment()).run([term])
            for name, type_ in inputs_of([term]).items():
                bits = kernel.constant(Integer(type_.width), inputs[name])
                kernel.script.assume(equal(kernel.script.inputs[name], bits))
            goals.append(kernel.same(state.value, kernel.constant(fmt, *evaluate([term], inputs, Environment()))))
    assert ask_in_child(solver, kernel.script.text(f"(not (and {' '.join(goals)}))"), [], soon(120))[0] == "unsat"


@pytest.mark.parametrize(("source", "target", "verdict"), [
    (("exp", "a"), ("exp2", "a"), "wrong"), (("pow", "a", 2.0), ("fmul", "a", "a"), "unknown"),
    (("exp", 1.0), 2.7182822, "unknown"), (("exp", 1.0), 2.7183, "wrong"),
])
def test_a_witness_holds_for_every_library_that_is_good_to_four_ulps(source, target, verdict):
    source, target = (built(side, {"a": variable("a", FLOAT)}, FLOAT) for side in (source, target))
    assert judge(Claim((source,), (target,)), Effort(timeout=5, brute_force=False, abstraction=False)).kind == verdict


@pytest.mark.parametrize("op", ["add", "sub", "mul"])
@pytest.mark.parametrize(("largest", "holds"), [(15, True), (255, False)])
def test_converted_integers_add_and_multiply_as_their_values_until_they_wrap(op, largest, holds):
    word = Integer(9 if holds else 8)
    x, y = (apply("or", apply("and", variable(name, word), constant(word, largest)), constant(word, 1))
            for name in "xy")
    source = apply(f"f{op}", apply("sitofp", x, to=FLOAT), apply("sitofp", y, to=FLOAT))
    (case,) = cases_of(Claim((source,), (apply("sitofp", apply(op, x, y), to=FLOAT),)))
    assert bool(Stages(case, Effort(), soon()).abstraction()) == holds


@pytest.mark.parametrize(("width", "total", "verdict"), [(32, "add", "wrong"), (8, "sadd_sat", "unknown")])
def test_merged_exponents_that_wrap_are_beyond_reassoc(width, total, verdict):
    flags = frozenset({"reassoc"})
    x, a, b = variable("x", FLOAT), variable("a", Integer(width)), variable("b", Integer(width))
    source = apply("ldexp", apply("ldexp", x, a, to=FLOAT, flags=flags), b, to=FLOAT, flags=flags)
    target = apply("ldexp", x, apply(total, a, b), to=FLOAT, flags=flags)
    assert judge(Claim((source,), (target,)), Effort(timeout=5, brute_force=False, abstraction=False)).kind == verdict
