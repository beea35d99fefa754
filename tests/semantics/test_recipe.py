"""Follows the recipe of docs/architecture.md for adding an operation: one row, and nothing else."""

import json
import sys

from tests.harness import ROOT, run

PROGRAM = '''
import json

from semantics.operations import OPERATIONS, Kind, Operation
from semantics.signatures import on_floats


def larger_magnitude(k, term, a, b):
    return k.select(k.compare(">", k.abs(a), k.abs(b)), a, b)


def clamped_difference(k, term, a, b):
    """It selects an unrounded value, for which arrays, the sweep and bit-blasting have no instruction."""
    return k.select(k.compare("<=", a, b), k.constant(term.type, 0), k.add(a, k.neg(b)))


OPERATIONS["maxmag"] = Operation(Kind.ARITHMETIC, on_floats(2), larger_magnitude, intrinsics=("llvm.maxmag",))
OPERATIONS["clamped"] = Operation(Kind.ARITHMETIC, on_floats(2), clamped_difference, c=("clamped",))

import fmacontract
from fmacontract.commands.prove.soundness import prove_rule
from fmacontract.rules.coverage import Coverage
from fmacontract.rules.reader import load
from proofs.claims import Effort
from semantics.environment import IEEE
from semantics.formats import FLOAT

RULES = """version 2
rule odd
  maxmag (fneg x), (fneg y)  =>  fneg (maxmag x, y)
rule commutes
  maxmag x, y  =>  maxmag y, x
rule never-negative
  fcmp olt (clamped x, y), 0.0  =>  false
rule is-a-difference
  clamped x, y  =>  fsub x, y
"""
PAIR = """define float @src(float %x, float %y) {
  %r = call float @llvm.maxmag.f32(float %x, float %y)
  ret float %r
}
define float @tgt(float %x, float %y) {
  ret float %x
}
declare float @llvm.maxmag.f32(float, float)
"""
coverage, effort = Coverage((FLOAT,), float_modes=(IEEE,)), Effort(timeout=20)
results = [*(prove_rule(rule, coverage, effort) for rule in load(RULES)), *fmacontract.check(PAIR, jobs=1)]
print(json.dumps([result.verdict for result in results]))
'''


def test_a_new_row_is_read_evaluated_and_proved_and_a_stage_that_lacks_it_is_skipped():
    *verdicts, false_difference, pair = json.loads(run(sys.executable, "-c", PROGRAM, cwd=ROOT))
    assert (verdicts, pair) == (["exact", "wrong", "exact"], "wrong")
    assert false_difference in ("wrong", "unknown")
