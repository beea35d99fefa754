"""The axioms that must never be added."""


import pytest

from proofs.cases import cases_of
from proofs.prover import judge
from proofs.smt.abstraction import AbstractKernel
from proofs.smt.solving import AbstractQueries, proved_abstractly
from proofs.widths import Width
from semantics.formats import BFLOAT, HALF
from tests.proofs.expressions import claim, decision, soon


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
