"""Checks one batch, and sorts what fails by cause.

A cause is the licence that the code lacked together with the instructions that took it, read off the smallest
function that shows the fault, and leaving signs, types and the order of operands aside.
"""

from collections import Counter
from dataclasses import dataclass, field, replace
from functools import cache

from fmacontract.commands.hunt.space import Batch
from fmacontract.equivalence.compiled.compilers import Compiler, module_text
from fmacontract.equivalence.compiled.expressions import Expression
from fmacontract.equivalence.compiled.faults import SEARCH, Shrinker, fault_report
from fmacontract.equivalence.compiled.judging import Checked, check_listing
from fmacontract.equivalence.compiled.validation import CompilerJudgement
from fmacontract.report.judgement import judgement_of
from proofs.verdicts import Wrong
from semantics.operations import OPERATIONS
from semantics.terms import Term, paused_gc

MAX_REMEMBERED = 5_000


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


def examine(task: tuple[list[Batch], Compiler]) -> Harvest:
    batches, compiler = task
    return sort_out([expression for batch in batches for expression in batch.expressions()], compiler)


@paused_gc()
def sort_out(expressions: list[Expression], compiler: Compiler) -> Harvest:
    shrinker, harvest = _shrinker(compiler), Harvest()
    shrinker.forget_beyond(MAX_REMEMBERED)
    leaves = {expression.leaf(): expression for expression in expressions}
    for leaf, listing in compiler.compile(list(leaves)):
        checked = check_listing(leaf, listing, SEARCH)
        harvest.verdicts[checked.verdict.kind] += 1
        if isinstance(checked.verdict, Wrong):
            smallest = shrinker.smallest(checked, [leaves[leaf]])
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
    root = checked.claim.target[checked.verdict.witness.output]
    code = _outline(root, _inputs_read(root))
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


def _example(name: str, checked: Checked, compiler: Compiler) -> CompilerJudgement:
    if checked.claim is None:
        command = compiler.command(checked.leaf.mode, "fault.ll")
        return CompilerJudgement(name, "unknown", reason=checked.verdict.reason,
                                 scope=f"{command} on: {' '.join(module_text([checked.leaf], ['f']).split())}")
    report = fault_report(checked, compiler)
    judgement = judgement_of(name, checked.claim, replace(checked.verdict, witness=None))
    return CompilerJudgement(**vars(replace(judgement, witness=report.witness)), caveats=checked.caveats, report=report)
