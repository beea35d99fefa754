"""The report of one applied rewrite, with an input that shows its effect where that is asked for."""

from dataclasses import dataclass, replace
from functools import lru_cache
from typing import TYPE_CHECKING, Any

from fmacontract.combine.formulas import rewrite_formulas
from fmacontract.combine.referee import TIMEOUT
from fmacontract.combine.rewrite_keys import RewriteKey, input_name
from fmacontract.combine.rewriter import AppliedRule
from fmacontract.ir.model import Constant
from fmacontract.ir.modes import Mode
from fmacontract.ir.places import Location
from fmacontract.report.results import Result
from proofs.claims import Effort
from proofs.verdicts import Allowed, Witness

if TYPE_CHECKING:
    from fmacontract.report.judgement import Example, Trace


@dataclass(frozen=True, slots=True)
class Rewrite(Result):
    """`line` is in the IR, and `location` in the source that it was compiled from. `verdict` is exact or allowed."""

    file: str
    function: str
    line: int
    location: Location | None
    value: str
    rule: str
    operation: str  # What now computes the value: fma, mad, fadd...
    before: str
    after: str
    verdict: str
    licences: tuple[str, ...]
    method: str
    bound: str = ""  # How far a contraction can move the result.
    witness: "Example | None" = None  # For a vector, the values of any one lane.
    trace: "Trace | None" = None

    def to_json(self) -> dict[str, Any]:
        trace = self.trace and self.trace.to_json()
        return {"file": self.file, "function": self.function, "line": self.line,
                "location": self.location and self.location._asdict(),
                "value": self.value, "rule": self.rule, "operation": self.operation, "before": self.before,
                "after": self.after, "verdict": self.verdict, "licences": list(self.licences), "method": self.method,
                "bound": self.bound or None, "witness": self.witness and self.witness.to_json(), "trace": trace}


def rewrite_of(step: AppliedRule) -> Rewrite:
    root, verdict = step.root, step.verdict
    return Rewrite(root.function.module.name, root.function.name, root.line, root.location, root.name, step.rule.name,
                   step.operation, *rewrite_formulas(step.key, step.values), verdict.kind,
                   tuple(map(str, verdict.licences)), str(verdict.method), verdict.bound)


def witnessed_rewrite(step: AppliedRule, mode: Mode, traced: bool) -> Rewrite:
    """`traced` adds each intermediate value, the true value and the errors in ulps."""
    from fmacontract.report.judgement import judgement_of

    rewrite = rewrite_of(step)
    if not isinstance(step.verdict, Allowed):
        return rewrite
    key = step.key._replace(source=step.key.source[:1], target=step.key.target[:1])
    constants = tuple(value.splat if isinstance(value, Constant) else None for value in step.values)
    witness = _search(key, mode, constants)
    if witness is None:
        return rewrite
    names = [f"constant{row}" if isinstance(value, Constant) else value.name
             for row, value in enumerate(step.values)]
    inputs = {name: witness.inputs[input_name(row)] for row, name in enumerate(names)
              if input_name(row) in witness.inputs}
    verdict = replace(step.verdict, witness=replace(witness, inputs=inputs))
    judgement = judgement_of(rewrite.rule, key.claim(mode, names, constants), verdict, diagnose=traced)
    return replace(rewrite, witness=judgement.witness, trace=judgement.trace)


@lru_cache(maxsize=4096)
def _search(key: RewriteKey, mode: Mode, constants: tuple[int | None, ...]) -> Witness | None:
    """With the code's own constants, which the proof did without."""
    from proofs.prover import judge

    return judge(key.claim(mode, constants=constants), Effort(timeout=TIMEOUT, brute_force=False)).witness
