"""False claims about directed rounding, conversions, ldexp, remainders and libm, which no prover may accept.

A random expression is evaluated on every input of a small format. The claim is then that one class of value that it
gives, or one relation in which it stands to a near twin, never occurs: the rarest, since that is the easiest to miss.
"""

import random
import time

import numpy as np

from proofs.cases import cases_of
from proofs.claims import Claim, Effort
from proofs.decision import Proof, Stages
from proofs.smt.solvers import Budget
from semantics.arrays import evaluate_arrays, from_bits
from semantics.environment import DYNAMIC, IEEE, STATIC_ROUNDINGS, Environment
from semantics.formats import BOOL, Format, Integer
from semantics.literals import parse_number
from semantics.operations import OPERATIONS, Kind
from semantics.signatures import TypeSlot
from semantics.terms import Term, apply, constant, inputs_of, variable
from tests.campaign.findings import Findings

SMALL, EXPONENT = Format(4, 4), Integer(6)
BASIC = ["fadd", "fsub", "fmul", "fdiv", "sqrt", "fneg", "fabs", "rint"]
OTHERS = [op for op, row in OPERATIONS.items() if row.library] + ["ldexp", "frem", "frexp", "fdim"] * 4


def whole_number(rng, depth):
    leaves = [variable("n", EXPONENT), variable("n", EXPONENT), constant(EXPONENT, rng.randrange(64))]
    if depth == 0:
        return rng.choice(leaves)
    return apply(rng.choice(["add", "sub", "mul"]), whole_number(rng, rng.randrange(depth)), rng.choice(leaves))


def expression(rng, depth, leaves):
    if depth == 0:
        return rng.choice([*leaves, *leaves, constant(SMALL, parse_number(SMALL, rng.choice(["0", "-0", "1", "-2"])))])
    if len(leaves) == 1 and rng.random() < 0.25:
        return apply(rng.choice(["sitofp", "uitofp"]), whole_number(rng, depth), to=SMALL)
    op = rng.choice(rng.choice([BASIC, OTHERS]))
    row = OPERATIONS[op]
    exponents = [variable("n", EXPONENT), constant(EXPONENT, rng.randrange(64))][len(leaves) - 1:]
    args = [rng.choice(exponents) if slot is TypeSlot.INTEGER else expression(rng, rng.randrange(depth), leaves)
            for slot in row.signature.operands]
    rounds = row.kind is Kind.ARITHMETIC and not row.library
    return apply(op, *args, to=SMALL, rounding=rng.choice([None, *STATIC_ROUNDINGS]) if rounds else None)


def twin(rng, term):
    args = [apply("fneg", arg) if arg.type == SMALL and rng.random() < 0.4 else arg for arg in term.args]
    changed = Term(term.op, SMALL, tuple(args), rounding=term.rounding and rng.choice(STATIC_ROUNDINGS))
    return rng.choice([changed, apply("fneg", changed), *(arg for arg in term.args[:1] if arg.type == SMALL)])


def false_claim(rng):
    term = expression(rng, 2, [variable(name, SMALL) for name in rng.choice(["a", "ab"])])
    other, environment = twin(rng, term), Environment(rng.choice([IEEE, rng.choice(DYNAMIC.cases())]), nan_bits=False)
    tests = rng.choice([
        [Term("is_fpclass", BOOL, (term,), detail=mask) for mask in (3, *(1 << place for place in range(2, 10)))],
        [Term("compare", BOOL, (term, other), detail=predicate) for predicate in ("olt", "oeq", "ogt", "uno")]])
    types = inputs_of(tests)
    grid = np.meshgrid(*(np.arange(1 << type_.width, dtype=np.uint64) for type_ in types.values()))
    inputs = {name: from_bits(SMALL, bits) if types[name] == SMALL else bits
              for name, bits in zip(types, grid, strict=True)}
    counts = [int(np.sum(result)) for result in evaluate_arrays(tests, inputs, environment)]
    _, rarest = min((count, index) for index, count in enumerate(counts) if count)
    return Claim((tests[rarest],), (constant(BOOL, 0),), environment)


def accepted(seed, stages=(Stages.normal_form, Stages.abstraction, Stages.bit_blasting), seconds=2.0):
    """The names of the stages that prove this seed's false claim."""
    case = cases_of(false_claim(random.Random(seed)))[0].as_written()
    return [stage.__name__ for stage in stages
            if isinstance(stage(Stages(case, Effort(), Budget(time.monotonic() + seconds))), Proof)]


def findings(seeds):
    found = Findings()
    for seed in seeds:
        stages = accepted(seed)
        found.note("proved" if stages else "refused", stages and f"seed {seed}, by {stages}")
    return found
