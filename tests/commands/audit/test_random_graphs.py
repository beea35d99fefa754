"""Whatever the code, a witness is a permitted result, and the safe policy leaves nothing to report."""

import random

import fmacontract
from semantics.environment import Environment
from semantics.evaluation import evaluate, permitted
from semantics.flags import CONTRACT
from semantics.formats import FORMATS
from semantics.operations import OPERATIONS
from semantics.terms import apply, comparison, constant, variable
from tests.frontends.llvm.printing import print_function

OPS = ["fmul"] * 5 + ["fsub"] * 4 + ["fadd"] * 2 + ["fmuladd", "fma", "fneg", "fabs", "fdiv", "sqrt", "floor", "maxnum"]


def random_root(rng):
    fmt = rng.choice(list(FORMATS.values()))
    terms = [variable(name, fmt) for name in "abcd"] + [constant(fmt, fmt.one_bits + rng.choice([0, 77]))]
    for _ in range(rng.randint(4, 9)):
        op = rng.choice(OPS)
        pool = terms if op == "fmul" else terms[-3:]
        terms.append(apply(op, *rng.choices(pool, k=OPERATIONS[op].arity), flags=CONTRACT))
    return comparison("fcmp", "olt", terms[-1], constant(fmt, 0)) if rng.random() < 0.2 else terms[-1]


def check_graph(seed):
    """How many witnesses of the whole function were checked."""
    root = random_root(random.Random(seed))
    text = print_function("f", [root])
    whole = [f.witness for f in fmacontract.audit(text) if f.witness and f.witness.of is None]
    for witness in whole:
        inputs = {name: value.lanes[0] for name, value in witness.inputs.items()}
        assert evaluate([root], inputs, Environment()) == witness.unfused.lanes != witness.fused.lanes
        assert witness.fused.lanes in permitted([root], inputs, Environment())
    if whole:
        assert fmacontract.audit(fmacontract.optimize(text, policy="safe", mcpu="sm_90").text).status == 0
    return len(whole)


def test_random_graphs():
    assert sum(map(check_graph, range(300))) > 10
