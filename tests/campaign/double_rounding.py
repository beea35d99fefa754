"""Proves the harmless double roundings again, without the normal form that relies on them."""

import time

from proofs.cases import cases_of
from proofs.claims import Claim, Effort
from proofs.decision import Proof, Stages
from proofs.smt.solvers import Budget
from semantics.formats import BFLOAT, DOUBLE, FLOAT, HALF
from semantics.operations import OPERATIONS
from semantics.terms import apply, variable
from tests.campaign.findings import Findings

# A sweep computes narrow quotients and roots in double, so it cannot test those against double.
ENTRIES = [*((op, narrow, FLOAT) for narrow in (HALF, BFLOAT) for op in ("fadd", "fmul", "fdiv", "sqrt")),
           ("fadd", BFLOAT, DOUBLE), ("fadd", FLOAT, DOUBLE), ("fma", HALF, DOUBLE)]


def proved_by_force(op, narrow, wide):
    inputs = [variable(name, narrow) for name in "abc"[:OPERATIONS[op].arity]]
    widened = apply("fptrunc", apply(op, *(apply("fpext", x, to=wide) for x in inputs)), to=narrow)
    (case,) = cases_of(Claim((apply(op, *inputs),), (widened,)))
    return isinstance(Stages(case, Effort(), Budget(time.monotonic() + 900)).by_force(), Proof)


def findings(seeds):
    found = Findings()
    for entry in (ENTRIES[seed % len(ENTRIES)] for seed in seeds):
        found.note("harmless", not proved_by_force(*entry) and f"not proved: {entry}")
    return found
