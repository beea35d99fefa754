"""Bit-blasting against the exact evaluator."""

import random

import pytest

from proofs.cases import cases_of
from proofs.decision import Proof
from proofs.smt import bit_blasting
from proofs.smt.bit_blasting import BitKernel, solver_for
from proofs.smt.solvers import ask_in_child
from proofs.smt.solving import refuted_by_z3
from proofs.smt.text import equal
from proofs.verdicts import Method
from semantics.environment import DYNAMIC, Environment, Tininess
from semantics.evaluation import evaluate
from semantics.expansion import expand
from semantics.formats import BFLOAT, FLOAT, HALF, Format, Integer
from semantics.interpreter import Interpreter
from semantics.terms import inputs_of, transform, variable
from tests.proofs.expressions import claim, decision, soon, terms
from tests.semantics.samples import every_operation, from_primitives, rows


def pinned_answer(terms_, count, solver):
    """Pins variables by constraints: a solver's constant folder may be right where its circuits are not."""
    kernel, rng, goals = BitKernel(), random.Random(4), []
    for number, term in enumerate(terms_):
        environment = Environment(rng.choice(DYNAMIC.cases()) if len(terms_) > 1 else DYNAMIC.cases()[0])
        for copy, row in enumerate(rng.sample(rows([term], 192)[1], count)):
            expected = {
                evaluate([term], row, Environment(environment.denormal, tininess=model))[0] for model in Tininess
            }
            if len(expected) > 1 or None in expected:
                continue
            renamed = transform([term], lambda t, args, tag=f"{number}.{copy}": t.rebuilt(args) if args else variable(
                tag + t.detail, t.type))
            (state,) = Interpreter(kernel, environment).run(expand(renamed))
            for name, type_ in inputs_of([term]).items():
                kernel.script.assume(equal(kernel.script.inputs[f"{number}.{copy}{name}"],
                                           kernel.constant(Integer(type_.width), row[name])))
            same = kernel.same if isinstance(term.type, Format) else equal
            goals.append(same(state.value, kernel.constant(term.type, expected.pop())))
    return ask_in_child(solver, kernel.script.text(f"(not (and {' '.join(goals)}))"), [], soon(120))[0]


def test_bitwuzla_computes_every_operation_as_the_evaluator_does():
    pytest.importorskip("bitwuzla")
    assert pinned_answer(from_primitives(every_operation(HALF, FLOAT)), 8, "bitwuzla") == "unsat"


@pytest.mark.parametrize("fmt", sorted(bit_blasting.VALIDATED[Method.Z3], key=str), ids=str)
def test_z3_is_validated_on_the_formats_that_it_gets(fmt):
    assert pinned_answer(terms("fma(a, b, c)", fmt), 48, "z3") == "unsat"


def test_no_solver_gets_a_format_on_which_it_is_not_validated():
    assert solver_for([Format(3, 11)]) is None
    assert solver_for([BFLOAT, FLOAT]) is Method.Z3
    tried = decision(claim("a", "neg(a)", fmt=Format(3, 11)))
    assert tried.bit_blasting() is None
    assert "validated" in tried.tried[0]


@pytest.mark.parametrize(("fmt", "method"), [(HALF, Method.BITWUZLA), (BFLOAT, Method.Z3)], ids=str)
def test_bit_blasting_proves_and_refutes(fmt, method):
    pytest.importorskip(method.partition("-")[0])
    assert decision(claim("add(a, a)", "mul(a, 2)", fmt, "preserve-sign")).bit_blasting() == Proof(method, None)
    assert decision(claim("add(a, 0)", "a", fmt)).bit_blasting().fault.inputs == {"a": fmt.sign_bit}


def test_z3_refutes_only_with_an_input_that_replays(monkeypatch):
    (false,), (true,) = cases_of(claim("add(a, 0)", "a", HALF)), cases_of(claim("add(a, a)", "mul(a, 2)", HALF))
    assert refuted_by_z3(false, soon(60)) and not refuted_by_z3(true, soon(60))
    monkeypatch.setattr("proofs.smt.solving.blasted", lambda *_: ("sat", {"a": 0x3C00}))
    assert not refuted_by_z3(false, soon(60))
