"""The lemmas cover the normal form, line by line, and Z3 proves them."""

import ast
import inspect
import sys
import time

import pytest

from proofs.normal import form, poison
from proofs.normal.form import NormalForm
from proofs.normal.lemmas import IDENTITIES
from proofs.smt.lemmas import lemma_queries, prove_lemmas, query_for
from proofs.smt.solvers import Budget, ask_z3


def statements(module):
    """The first line of each statement inside a function."""
    functions = [node for node in ast.walk(ast.parse(inspect.getsource(module))) if isinstance(node, ast.FunctionDef)]
    return {(module.__file__, node.lineno) for function in functions
            for top in function.body[1 if ast.get_docstring(function) else 0:]
            for node in ast.walk(top) if isinstance(node, ast.stmt)}


def test_no_identity_of_the_normal_form_lacks_a_lemma():
    unreached = statements(form) | statements(poison)

    def note(frame, event, argument):
        unreached.discard((frame.f_code.co_filename, frame.f_lineno))
        return note if frame.f_code.co_filename in (form.__file__, poison.__file__) else None

    before = sys.gettrace()
    sys.settrace(note)
    try:
        list(lemma_queries())
    finally:
        sys.settrace(before)
    assert sorted(unreached) == [], "add an expression that reaches each to proofs/normal/lemmas.py"


def test_z3_proves_every_lemma():
    assert [name for name, verdict in prove_lemmas() if not verdict.proved] == []


def sign_leaves_sum(self, a, b, add=NormalForm.add):
    return -add(self, -a, -b) if b < 0 and b != -self.zero else add(self, a, b)


@pytest.mark.parametrize(("method", "false_identity", "lemma"), [
    ("add", sign_leaves_sum, "exact-constants-fold"),
    ("flush", lambda self, a, fmt, zero: a, "sign-leaves-flush"),
    ("is_infinite", lambda self, a: self._make("is_infinite", (self.origin(a, True),), None),
     "rounding-makes-no-nan-and-keeps-infinity"),
])
def test_z3_refuses_a_false_identity(monkeypatch, method, false_identity, lemma):
    monkeypatch.setattr(NormalForm, method, false_identity)
    assert ask_z3(query_for(IDENTITIES[lemma]), Budget(time.monotonic() + 20), "lemma") == "sat"
