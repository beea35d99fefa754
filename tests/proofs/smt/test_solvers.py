"""Running the solvers."""


import z3

from proofs.claims import Claim, Effort
from proofs.prover import judge
from proofs.smt import solvers
from proofs.smt.solvers import ask_in_child
from semantics.formats import BOOL, FLOAT
from semantics.terms import apply, comparison, constant, variable
from tests.proofs.expressions import soon


def test_a_query_leaves_z3_as_it_was():
    before = z3.get_param("timeout"), z3.get_param("ctrl_c")
    assert solvers.run_z3("(declare-fun x () Real)(assert (< x x))(check-sat)", 7) == "unsat"
    assert (z3.get_param("timeout"), z3.get_param("ctrl_c")) == before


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
