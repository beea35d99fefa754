"""What became of each site of a module, and why: the common ground of `explain` and its matrix."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from fmacontract.combine.combiner import STRICTFP, Combiner
from fmacontract.combine.formulas import rewrite_formulas, site_formula
from fmacontract.combine.reasons import site_matches, why_rewritten, why_split, why_unfused
from fmacontract.combine.rewriter import AppliedRule, Rewriter
from fmacontract.combine.situation import FUSED_OPERATIONS
from fmacontract.ir.instructions import Constrained
from fmacontract.ir.model import Function, Instruction, Value
from fmacontract.ir.modes import Mode
from fmacontract.ir.places import Location
from fmacontract.report.results import Result
from semantics.formats import FORMATS

UNFUSED = "mul+add"
SIMPLIFIED = "simplified"
_CONSTRAINED = "llvm.experimental.constrained."


@dataclass(frozen=True)
class SiteDecision:
    """`outcome` is fma, mad, UNFUSED or SIMPLIFIED."""

    site: Instruction
    formula: str
    outcome: str
    reason: str
    steps: tuple[AppliedRule, ...] = ()


@dataclass(frozen=True)
class SiteResult(Result):
    """`line` is in the IR, and `location` in the source that it was compiled from. `site` is a short formula."""

    file: str
    function: str
    line: int
    location: Location | None
    value: str
    site: str

    def to_json(self) -> dict[str, Any]:
        return {"file": self.file, "function": self.function, "line": self.line,
                "location": self.location and self.location._asdict(), "value": self.value, "site": self.site}


def place_of(decision: SiteDecision) -> tuple[str, str, int, Location | None, str, str]:
    """The fields of a SiteResult."""
    site = decision.site
    return site.function.module.name, site.function.name, site.line, site.location, site.name, decision.formula


def decide_function(combiner: Combiner, function: Function, mode: Mode, notes: list[str]) -> list[SiteDecision]:
    written = function.instructions()
    rewriter = combiner.combine(function, mode)
    notes += rewriter.notes
    steps: dict[int, list[AppliedRule]] = {}  # New instructions stand where the one that they came from does.
    for step in rewriter.applied:
        steps.setdefault(step.root.start, []).append(step)
    decisions = []
    for site in written:
        if site.start in steps:
            decisions.append(_rewritten(rewriter, site, steps[site.start]))
        elif not combiner.editor.is_removed(site):
            decisions += _left_alone(rewriter, site)
    return decisions


def _rewritten(rewriter: Rewriter, site: Instruction, steps: list[AppliedRule]) -> SiteDecision:
    formula = rewrite_formulas(steps[0].key, steps[0].values)[0]
    reasons = [why_rewritten(rewriter.situation, step) for step in steps]
    last = [step for step in steps if step.root is site][-1]
    outcome = last.operation
    if outcome == "fptrunc" and last.rule.fused:
        outcome = last.rule.fused
    elif last.rule.family == "fmuladd-split":
        outcome, reasons = UNFUSED, why_split(rewriter, site)
    elif outcome not in FUSED_OPERATIONS:
        outcome = SIMPLIFIED
    return SiteDecision(site, formula, outcome, "; ".join(dict.fromkeys(reasons)), tuple(steps))


def _left_alone(rewriter: Rewriter, site: Instruction) -> Iterator[SiteDecision]:
    if not site.is_arithmetic or site.type.scalar not in FORMATS.values():
        if reason := _opaque_site(site):
            yield SiteDecision(site, _opaque_formula(site), UNFUSED, reason)
    elif site.block in rewriter.blocks:
        matches = site_matches(rewriter, site)
        if matches or site.op == "fmuladd":
            formula = site_formula(site, [inner for match in matches for inner in match.inner])
            if "strictfp" in rewriter.function.attributes:
                reasons = [STRICTFP]
            else:
                reasons = why_unfused(rewriter, matches) if matches else [rewriter.refusals[site]]
            yield SiteDecision(site, formula, UNFUSED, "; ".join(reasons))


def _opaque_operation(value: Value) -> str:
    """`fmul` for a constrained multiply, or for one of a type that is not modelled."""
    if not isinstance(value, Instruction):
        return ""
    name = (value.callee or value.op).removeprefix(_CONSTRAINED).removeprefix("llvm.")
    return name.partition(".")[0]


def _opaque_site(site: Instruction) -> str:
    """Why a multiply-add that the combiner cannot read is left alone; empty for any other instruction."""
    op = _opaque_operation(site)
    if op == "fmuladd" or (op in ("fadd", "fsub") and "fmul" in map(_opaque_operation, site.operands)):
        if isinstance(site, Constrained) or (site.callee or "").startswith(_CONSTRAINED):
            return "a constrained intrinsic: its rounding mode and exceptions are observable"
        return "only half, bfloat, float, double and their vectors are fused"
    return ""


def _opaque_formula(site: Instruction) -> str:
    return f"{_opaque_operation(site)}({', '.join(operand.spelling for operand in site.operands)})"
