"""Checks one batch, and sorts what fails by cause.

A cause is the licence that the code lacked together with the instructions that took it, read off the smallest
function that shows the fault, and leaving signs, types and the order of operands aside.
"""

from collections import Counter
from dataclasses import dataclass, field, replace
from functools import cache
from time import monotonic

from fmacontract.commands.hunt.space import FamilySlice
from fmacontract.equivalence.compiled.compilers import Compiler
from fmacontract.equivalence.compiled.expressions import Computation, subjects_of
from fmacontract.equivalence.compiled.faults import SEARCH, Shrinker, fault_report
from fmacontract.equivalence.compiled.judging import Checked, check_listing
from fmacontract.equivalence.compiled.results import CompilerJudgement
from fmacontract.ir.terms import TermBuilder
from semantics.operations import OPERATIONS
from semantics.terms import Term, paused_gc

SHRINKING_SECONDS = 60.0  # For one fault.
MAX_REMEMBERED = 5_000


@dataclass(frozen=True)
class FaultCause:
    name: str
    example: CompilerJudgement
    size: int  # Of the example, to keep the smallest.


@dataclass
class Harvest:
    verdicts: Counter[str] = field(default_factory=Counter)
    causes: dict[str, FaultCause] = field(default_factory=dict)
    hits: Counter[str] = field(default_factory=Counter)  # Expressions, by cause.


@cache
def _shrinker(compiler: Compiler) -> Shrinker:
    return Shrinker(compiler)


def examine(task: tuple[list[FamilySlice], Compiler]) -> Harvest:
    batches, compiler = task
    return sort_out([expression for batch in batches for expression in batch.expressions()], compiler)


@paused_gc()
def sort_out(expressions: list[Computation], compiler: Compiler) -> Harvest:
    shrinker, harvest = _shrinker(compiler), Harvest()
    shrinker.forget_beyond(MAX_REMEMBERED)
    subjects = dict(zip(subjects_of(expressions), expressions, strict=True))
    for subject, listing in compiler.compile(list(subjects)):
        checked = check_listing(subject, listing, SEARCH)
        harvest.verdicts[checked.verdict] += 1
        deadline = monotonic() + SHRINKING_SECONDS
        if checked.verdict == "wrong":
            smallest = shrinker.smallest(checked, [subjects[subject]], deadline)
            name = _name(smallest, shrinker.missing_licence(smallest))
        elif checked.listing is None:
            smallest = replace(checked, subject=subjects_of([subjects[subject]])[0])
            name = checked.judgement.reason.partition(": t")[0][:120]
        else:
            continue
        harvest.hits[name] += 1
        size = len(smallest.subject.text)
        if name not in harvest.causes or size < harvest.causes[name].size:
            harvest.causes[name] = FaultCause(name, _example(name, smallest, compiler, deadline), size)
    return harvest


def _name(checked: Checked, licence: str) -> str:
    result, example = checked.readings[0].code.result, checked.judgement.witness
    code = "code with branches"
    if result is not None and example is not None:
        pairs = zip(TermBuilder().lanes(result), example.source.lanes, example.target.lanes, strict=False)
        differing = [root for root, ours, theirs in pairs if ours != theirs] or TermBuilder().lanes(result)
        code = _outline(differing[0], _inputs_read(differing[0]))
    return f"{code} without {licence}" if licence else f"{code}, which no flag is shown to permit"


def _operands(term: Term) -> tuple[Term, ...]:
    """A select is part of an instruction's model: only its usual value counts."""
    return term.args[-1:] if term.op == "select" else term.args


def _inputs_read(term: Term) -> list[str]:
    return [term.detail] if term.op == "input" else [name for arg in _operands(term) for name in _inputs_read(arg)]


def _outline(term: Term, reads: list[str]) -> str:
    """`K` is a constant, `_` an input, and `x` an input that is read more than once."""
    if not term.args:
        return "K" if term.op == "constant" else "x" if reads.count(term.detail) > 1 else "_"
    op, operands = "fadd" if term.op == "fsub" else term.op, [_outline(arg, reads) for arg in _operands(term)]
    if op in ("fneg", "fabs", "select"):
        return operands[0]
    if OPERATIONS[op].commutative:
        operands[:2] = sorted(operands[:2])
    return f"{op}({', '.join(operands)})"


def _example(name: str, checked: Checked, compiler: Compiler, deadline: float) -> CompilerJudgement:
    subject, judgement = checked.subject, checked.judgement
    if checked.listing is None:
        command, text = compiler.command(subject.mode, "fault.ll"), " ".join(subject.text.split())
        return CompilerJudgement(name, "unknown", reason=judgement.reason, scope=f"{command} on: {text}")
    report = fault_report(checked, compiler, deadline)
    return CompilerJudgement(name, judgement.verdict, method=judgement.method, report=report,
                             witness=report.witness if report else None, caveats=checked.caveats)
