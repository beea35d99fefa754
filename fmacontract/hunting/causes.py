"""Checks one batch, and sorts what fails by cause.

A cause is the licence that the code lacked together with the instructions that took it, read off the smallest
function that shows the fault, and leaving signs, types and the order of operands aside.
"""

from collections import Counter
from dataclasses import dataclass, field, replace
from functools import cache

from fmacontract.backends.compilers import Compiler, module_text
from fmacontract.backends.expressions import Expression
from fmacontract.backends.faults import Shrinker, fault_report
from fmacontract.backends.judging import Checked
from fmacontract.backends.validation import CompilerJudgement
from fmacontract.hunting.space import Batch
from fmacontract.judgement import judgement_of
from proofs.verdicts import Wrong
from semantics.operations import OPERATIONS
from semantics.terms import Term

MAX_REMEMBERED = 20_000


@dataclass(frozen=True)
class Cause:
    name: str
    example: CompilerJudgement
    size: int  # Of the example, to keep the smallest.


@dataclass
class Harvest:
    verdicts: Counter[str] = field(default_factory=Counter)
    causes: dict[str, Cause] = field(default_factory=dict)
    hits: Counter[str] = field(default_factory=Counter)  # Expressions, by cause.


@cache
def _shrinker(compiler: Compiler) -> Shrinker:
    return Shrinker(compiler)


def examine(task: tuple[Batch, Compiler]) -> Harvest:
    batch, compiler = task
    return sort_out(batch.expressions(), compiler)


def sort_out(expressions: list[Expression], compiler: Compiler) -> Harvest:
    shrinker, harvest = _shrinker(compiler), Harvest()
    shrinker.forget_beyond(MAX_REMEMBERED)
    for expression, checked in zip(expressions, shrinker.check(expressions), strict=True):
        harvest.verdicts[checked.verdict.kind] += 1
        if isinstance(checked.verdict, Wrong):
            smallest = shrinker.smallest(checked, [expression])
            name = _name(smallest, shrinker.missing_licence(smallest))
        elif checked.listing is None:
            smallest, name = checked, checked.verdict.reason.partition(": t")[0][:120]
        else:
            continue
        harvest.hits[name] += 1
        size = len(smallest.leaf.definition("f"))
        if name not in harvest.causes or size < harvest.causes[name].size:
            harvest.causes[name] = Cause(name, _example(name, smallest, compiler), size)
    return harvest


def _name(checked: Checked, licence: str) -> str:
    assert checked.claim is not None and checked.verdict.witness is not None
    code = _outline(checked.claim.target[checked.verdict.witness.output])
    return f"{code} without {licence}" if licence else f"{code}, which no flag is shown to permit"


def _outline(term: Term) -> str:
    if not term.args:
        return "_" if term.op == "input" else "K"
    if term.op in ("fneg", "fabs", "select"):  # A select here is part of an instruction's model.
        return _outline(term.args[-1])
    op, operands = "fadd" if term.op == "fsub" else term.op, [_outline(arg) for arg in term.args]
    if OPERATIONS[op].commutative:
        operands[:2] = sorted(operands[:2])
    return f"{op}({', '.join(operands)})"


def _example(name: str, checked: Checked, compiler: Compiler) -> CompilerJudgement:
    if checked.claim is None:
        command = compiler.command(checked.leaf.mode, "fault.ll")
        return CompilerJudgement(name, "unknown", reason=checked.verdict.reason,
                                 scope=f"{command} on: {' '.join(module_text([checked.leaf], ['f']).split())}")
    report = fault_report(checked, compiler)
    judgement = judgement_of(name, checked.claim, replace(checked.verdict, witness=None))
    return CompilerJudgement(**vars(replace(judgement, witness=report.witness)), caveats=checked.caveats, report=report)
