"""The provers on the operations that are not built from sums and products."""

import pytest

from proofs.decision import Decision
from proofs.smt.bit_blasting import BitKernel
from proofs.smt.solvers import ask_in_child
from proofs.smt.text import equal
from semantics.environment import STATIC_ROUNDINGS, Environment
from semantics.evaluation import evaluate
from semantics.formats import BFLOAT, HALF, Integer
from semantics.interpreter import Interpreter
from semantics.terms import Term, inputs_of, variable
from tests.campaign.operations import accepted
from tests.proofs.test_stages import soon
from tests.semantics.samples import rows, samples_of


def test_no_stage_proves_a_false_claim():
    assert [seed for seed in range(60) if accepted(seed, (Decision.normal_form, Decision.abstraction), 0.3)] == []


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
