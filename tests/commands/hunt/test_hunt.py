import json
import re
from dataclasses import replace

import pytest

import fmacontract
from fmacontract.commands.hunt import causes
from fmacontract.commands.hunt.enumeration import Twist
from fmacontract.commands.hunt.space import plan
from fmacontract.equivalence.compiled.compilers import Compiler
from fmacontract.ir.modes import Modes
from semantics.environment import FLUSH, IEEE
from semantics.formats import FLOAT, HALF
from semantics.terms import ordered
from tests.harness import invoke

MODE = Modes(mcpu="gfx900").default()


@pytest.fixture(scope="module")
def first_batches():
    return plan([MODE], True, 0, 45_000)


def texts(seed):
    return [expression.key for batch in plan([MODE], True, seed, 300) for expression in batch.expressions()]


def test_the_search_is_seeded_and_bounded():
    assert texts(1) == texts(1) != texts(2)
    assert len(texts(1)) == 300


# The families are searched whole by `hunt`; here only the expressions with the named operations are, to save time.
@pytest.mark.parametrize(("target", "mode", "flags", "twist", "operations", "cause"), [
    ("gfx900", FLUSH, "", Twist.PLAIN, "fmul fpext fadd", "mad(fpext(_), fpext(_), _) without contract"),
    ("gfx900", FLUSH, "", Twist.PLAIN, "fmul fpext fma fadd", "mad(_, _, mad(fpext(_), fpext(_), _))"),
    ("gfx900", FLUSH, "ninf", Twist.CONSTANT, "fadd fmul", "mad(_, x, x) without reassoc"),
    ("haswell", IEEE, "contract ninf", Twist.CONSTANT, "fadd fmul", "fma(_, x, x) without"),
    ("gfx906", IEEE, "", Twist.PLAIN, "fmul fptrunc", "fptrunc(fma(_, _, K)) without nsz"),
    ("gfx906", FLUSH, "contract", Twist.PLAIN, "fmul fneg fpext fsub", "fma(fpext(_), fpext(_), _) without nsz"),
    ("cortex-a57", IEEE, "", Twist.PLAIN, "fma fneg", "fma(_, _, _) without nsz"),
])
def test_llvm_22_s_faults_lie_early_in_the_search(first_batches, target, mode, flags, twist, operations, cause):
    wanted = operations.split()
    family = len(wanted), twist, frozenset(flags.split()), FLOAT, None, mode
    batches = [replace(b, mode=replace(Modes(mcpu=target).default(), environment=b.mode.environment))
               for b in first_batches if b.narrow in (None, HALF)
               and (b.operations, b.twist, b.flags, b.wide, b.lanes, b.mode.environment.mode(FLOAT)) == family
               and b.conversions == (wanted.count("fpext"), wanted.count("fptrunc"), 0)]
    expressions = [expression for batch in batches for expression in batch.expressions()
                   if [term.op for term in ordered([expression.root]) if term.args] == wanted]
    assert any(name.startswith(cause) for name in causes.sort_out(expressions, Compiler()).causes)


def test_the_command_reports_a_fault_ready_to_file():
    done = invoke("hunt", "--mtriple=aarch64", "--denormal-fp-math=ieee", "--limit=400", "--jobs=1", "--format=json")
    report = json.loads(done.stdout)
    (fault,) = report["results"]
    assert done.exit_code == 1 and "tried 400 expressions" in report["notes"][-1]
    assert fault["report"]["instructions"][0].startswith("fnm") and fault["report"]["ir"].count(" = ") == 2


def test_the_function_hunts_on_risc_v():
    report = fmacontract.hunt("sifive-u74", denormal_fp_math="ieee", limit=60)
    assert not report and re.fullmatch(r"tried 60 expressions: \d+ exact(, \d+ allowed)?", report.notes[-1])


@pytest.mark.parametrize(("options", "cause"), [([], "needs a target"), (["--mcpu=gfx900", "--budget=0"], "positive")])
def test_bad_usage(options, cause):
    done = invoke("hunt", *options)
    assert done.exit_code == 2 and cause in done.stderr
