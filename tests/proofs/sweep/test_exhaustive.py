"""The compiled sweep against the exact evaluator."""

import random
from dataclasses import replace

import pytest

from proofs.cases import cases_of
from proofs.claims import Claim, Effort
from proofs.decision import Refutation, Stages
from proofs.sweep.exhaustive import failing_block
from semantics.environment import DYNAMIC, Environment, Tininess
from semantics.evaluation import evaluate
from semantics.flags import CONTRACT
from semantics.formats import DOUBLE, FLOAT, HALF, Format, Integer
from semantics.terms import apply, comparison, constant, transform, variable
from tests.campaign.double_rounding import proved_by_force
from tests.proofs.expressions import claim, decision, soon
from tests.semantics.samples import every_operation, from_primitives, rows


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
        if term.op == "freeze" or (term.op == "bitcast" and term.args[0].type == FLOAT):
            continue  # A frozen value, or the bits of a NaN, would be one more input: too many to sweep.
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


def test_no_contraction_reads_a_clamped_power_of_two():
    pytest.importorskip("llvmlite")

    def scaled(*powers):
        value = variable("a", HALF)
        for power in powers:
            value = apply("ldexp", value, constant(Integer(32), power % 2 ** 32), to=HALF, flags=CONTRACT)
        return value

    (case,) = cases_of(Claim((scaled(-900, 900),), (scaled(-800, 900),)))
    assert Stages(case, Effort(), soon()).sweep() is None
