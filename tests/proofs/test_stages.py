"""Each stage alone against exhaustive evaluation, and the axioms that must never be added."""

import random
import time
from dataclasses import replace

import pytest
import z3

from proofs.cases import cases_of
from proofs.claims import Claim, Effort
from proofs.decision import Decision, Proof, Refutation
from proofs.prover import judge
from proofs.smt import bit_blasting, solvers
from proofs.smt.abstraction import AbstractKernel
from proofs.smt.bit_blasting import BitKernel, solver_for
from proofs.smt.solvers import Budget, ask_in_child
from proofs.smt.solving import AbstractQueries, proved_abstractly, refuted_by_z3
from proofs.smt.text import equal
from proofs.sweep.exhaustive import failing_block
from proofs.verdicts import Method
from proofs.widths import Width
from semantics.environment import DYNAMIC, Environment, Tininess
from semantics.evaluation import evaluate
from semantics.expansion import expand
from semantics.formats import BFLOAT, BOOL, DOUBLE, FLOAT, HALF, Format, Integer
from semantics.interpreter import Interpreter
from semantics.terms import apply, comparison, constant, inputs_of, transform, variable
from tests.campaign.double_rounding import proved_by_force
from tests.campaign.trial import Trial
from tests.proofs.expressions import claim, terms
from tests.semantics.samples import every_operation, from_primitives, rows


def soon(seconds=20):
    return Budget(time.monotonic() + seconds)


def decision(question, seconds=20):
    return Decision(cases_of(question)[0], Effort(), soon(seconds))


def test_a_slice_of_the_campaign_has_no_false_verdict():
    judged = [(trial, trial.verdict(timeout=1)) for trial in map(Trial, range(1000, 1080))]
    assert [str(trial) for trial, verdict in judged if trial.is_false(verdict)] == []
    assert {"exact", "allowed", "wrong"} <= {verdict.kind for _, verdict in judged}


def test_the_oracle_catches_each_kind_of_false_verdict():
    by_kind = {}
    for trial in map(Trial, range(40)):
        verdict = judge(trial.claim, Effort(timeout=0.3, brute_force=False))
        by_kind.setdefault(verdict.kind if verdict.witness or verdict.kind == "exact" else None, (trial, verdict))
    assert by_kind["wrong"][0].is_false(by_kind["allowed"][1])
    assert by_kind["allowed"][0].is_false(by_kind["exact"][1])
    assert not by_kind["allowed"][0].fails_at(by_kind["allowed"][1].witness)


@pytest.mark.parametrize("stage", [Decision.normal_form, Decision.abstraction, Decision.sweep])
def test_a_stage_alone_proves_only_what_holds(stage):
    if stage is Decision.sweep:
        pytest.importorskip("llvmlite")
    trials = [trial for trial in map(Trial, range(2000, 2030)) if len(trial.mode.cases()) == 1]
    proved = [trial for trial in trials if trial.proved_by(stage)]
    assert len(trials) // 3 < len(proved) < len(trials)
    assert [str(trial) for trial in proved if not trial.holds()] == []


def test_a_query_leaves_z3_as_it_was():
    before = z3.get_param("timeout"), z3.get_param("ctrl_c")
    assert solvers.run_z3("(declare-fun x () Real)(assert (< x x))(check-sat)", 7) == "unsat"
    assert (z3.get_param("timeout"), z3.get_param("ctrl_c")) == before


class DoublingCommutesWithRounding(AbstractKernel):
    def exactness_axioms(self, fmt, a, rounded):
        yield from super().exactness_axioms(fmt, a, rounded)
        yield f"(= ({self.limit('R', fmt)} (* 2.0 {a.size})) (* 2.0 {rounded}))"


class HalvesAreRepresentable(AbstractKernel):
    def exactness_axioms(self, fmt, a, rounded):
        yield from super().exactness_axioms(fmt, a._replace(width=a.width._replace(quantum=0)), rounded)


@pytest.mark.parametrize(("kernel", "source", "target", "assume"), [
    (DoublingCommutesWithRounding, "mul(mul(a, b), 2)", "mul(add(a, a), b)", "within(a, -1, 1)"),
    (HalvesAreRepresentable, "add(mul(a, 0.5), b)", "fma(a, 0.5, b)", "()")])
def test_an_unsound_axiom_is_caught(kernel, source, target, assume):
    question = claim(source, target, assume=assume)
    (case,) = cases_of(question)
    assert judge(question).kind == "wrong"
    assert not proved_abstractly(case, soon())
    assert AbstractQueries(case, kernel=kernel()).with_every_axiom(soon())


def test_checking_only_the_precision_of_a_product_is_caught(monkeypatch):
    wide = "ext(a, to=f32), ext(b, to=f32)"
    question = claim(f"add(mul({wide}), ext(c, to=f32))", f"fma({wide}, ext(c, to=f32))", fmt=BFLOAT)
    assert judge(question).kind == "wrong"
    assert not decision(question).normal_form() and not decision(question).abstraction()
    monkeypatch.setattr(Width, "fits", lambda width, fmt: width.precision <= fmt.precision)
    assert decision(question).normal_form() and decision(question).abstraction()


def test_a_model_of_the_abstraction_refutes_nothing():
    question = claim("fma(a, b, c)", "trunc(fma(ext(a, to=f64), ext(b, to=f64), ext(c, to=f64)), to=half)", fmt=HALF)
    assert decision(question).abstraction() is None
    assert judge(question).kind == "exact"


def environments(rng):
    return Environment(rng.choice(DYNAMIC.cases()), tininess=rng.choice(list(Tininess)))


@pytest.mark.parametrize(("fmt", "other"), [(HALF, FLOAT), (FLOAT, DOUBLE), (Format(3, 3), Format(4, 5))], ids=str)
def test_the_compiled_sweep_agrees_with_the_exact_evaluator(fmt, other):
    """A counter selects one of several inputs, and the sweep compares each result with the evaluator's."""
    pytest.importorskip("llvmlite")
    rng, index = random.Random(3), variable("index", Integer(4))

    def table(type_, values):
        chosen = constant(type_, values[0])
        for i, bits in enumerate(values[1:], 1):
            chosen = apply(
                "select", comparison("icmp", "eq", index, constant(index.type, i)), constant(type_, bits), chosen
            )
        return chosen

    for term in from_primitives(every_operation(fmt, other)):
        if term.op == "freeze":
            continue  # Its value would be one more input.
        environment = environments(rng) if other != DOUBLE or term.op != "fpext" else Environment()
        results = [(row, evaluate([term], row, environment)[0]) for row in rng.sample(rows([term], 96)[1], 16)]
        results = [(row, bits) for row, bits in results if bits is not None] * 16
        fed = transform([term], lambda t, args, results=results: t.rebuilt(args) if args else table(
            t.type, [row[t.detail] for row, _ in results[:16]]))
        expected = [bits for _, bits in results[:16]]
        environment = replace(environment, nan_bits=False)
        (case,) = cases_of(Claim((table(term.type, expected),), fed, environment))
        assert failing_block(case.as_written(), environment.tininess, soon()) is None, (term.op, environment)


def test_a_sweep_finds_the_one_input_that_fails():
    pytest.importorskip("llvmlite")
    outcome = decision(claim("select(oeq(mul(h, 3), 3003), i, h)", "h")).sweep()
    assert isinstance(outcome, Refutation)
    assert outcome.fault.inputs["h"] == 0x63D2


def test_a_sweep_proves_a_double_rounding_harmless_or_not():
    pytest.importorskip("llvmlite")
    assert proved_by_force("fadd", Format(4, 4), Format(5, 9))
    assert not proved_by_force("fadd", Format(4, 4), Format(5, 8))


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


def test_a_hung_solver_is_killed_and_a_crashed_one_reported(monkeypatch, tmp_path):
    for body, answer in (("import time; time.sleep(600)", "timed out"), ("import os; os._exit(9)", "crashed")):
        (tmp_path / "worker.py").write_text(body)
        monkeypatch.setattr(solvers, "_WORKER", tmp_path / "worker.py")
        assert ask_in_child("z3", "(check-sat)", [], soon(0.3 if "sleep" in body else 60))[0] == answer


def test_emitted_queries_can_be_rechecked_and_hold_no_name_of_the_user(tmp_path):
    x = variable("|) (assert false", FLOAT)
    judge(
        Claim((apply("select", comparison("fcmp", "uno", x, x), x, x),), (x,)), Effort(solver=True, emit_smt2=tmp_path)
    )
    judge(Claim((constant(BOOL, 0),), (comparison("fcmp", "olt", x, x),)), Effort(emit_smt2=tmp_path))
    queries = [path.read_text() for path in tmp_path.iterdir()]
    assert queries and not any("|" in query for query in queries)
    for query in queries:
        solver = z3.Solver()
        solver.from_string(query)
        assert f"(set-info :status {solver.check()})" in query
