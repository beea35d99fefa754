"""The result of `check` and `prove`: a verdict on one rewrite, with its evidence."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from fmacontract.report.results import Result, Status
from proofs.claims import Claim
from proofs.verdicts import Method, Verdict, Witness, Wrong
from semantics.formats import Type, hex_bits
from semantics.terms import Term

MAX_TRACED_STEPS = 200  # On each side; a longer trace keeps its end.
_STATUS = {"exact": Status.OK, "allowed": Status.OK, "wrong": Status.FAULT}

Parameters = Mapping[str, Term | Sequence[Term]]  # The input term of each parameter, or those of a vector's lanes.


@dataclass(frozen=True)
class ReportedValue:
    """The bits of a scalar, or of each lane of a vector. None is poison."""

    type: Type
    lanes: tuple[int | None, ...]
    vector: bool = False

    def to_json(self) -> str | list[str]:
        lanes = ["poison" if bits is None else hex_bits(self.type, bits) for bits in self.lanes]
        return lanes if self.vector else lanes[0]

    def __str__(self) -> str:
        from semantics.literals import decimal

        lanes = ["poison" if bits is None else f"{hex_bits(self.type, bits)} ({decimal(self.type, bits)})"
                 for bits in self.lanes]
        return f"<{', '.join(lanes)}>" if self.vector else lanes[0]


@dataclass(frozen=True)
class Example:
    """An input on which the two sides differ, replayed in the exact evaluator."""

    inputs: dict[str, ReportedValue]
    source: ReportedValue
    target: ReportedValue
    mode: str
    tininess: str
    as_written: bool = True  # False where `target` is a result that the target permits, not its written one.

    def to_json(self) -> dict[str, Any]:
        return {"inputs": {name: value.to_json() for name, value in self.inputs.items()},
                "source": self.source.to_json(), "target": self.target.to_json(), "mode": self.mode,
                "tininess": self.tininess, "as_written": self.as_written}


@dataclass(frozen=True)
class TraceLine:
    name: str
    operation: str
    value: ReportedValue

    def to_json(self) -> dict[str, Any]:
        return {"name": self.name, "operation": self.operation, "value": self.value.to_json()}


@dataclass(frozen=True)
class Trace:
    """How each side reaches its result on the example."""

    source: tuple[TraceLine, ...] = ()
    target: tuple[TraceLine, ...] = ()
    true_value: str | None = None  # Of the source, with no rounding anywhere.
    source_ulps: float | None = None  # Each result's distance from the true value.
    target_ulps: float | None = None

    def to_json(self) -> dict[str, Any]:
        errors = {name: ulps if ulps is not None and math.isfinite(ulps) else None
                  for name, ulps in (("source_ulps", self.source_ulps), ("target_ulps", self.target_ulps))}
        return {"source": [step.to_json() for step in self.source], "target": [step.to_json() for step in self.target],
                "true_value": self.true_value, **errors}


@dataclass(frozen=True)
class Judgement(Result):
    """`verdict` is exact, allowed, wrong, unknown or unsupported."""

    name: str
    verdict: str
    licences: tuple[str, ...] = ()
    method: str = Method.NONE.value
    witness: Example | None = None
    bound: str = ""
    reason: str = ""
    trace: Trace | None = None
    remedies: tuple[str, ...] = ()  # Flags or modes that would make a wrong rewrite legal.
    scope: str = ""  # What the verdict covers, where that is not simply the function.
    file: str | None = None
    line: int | None = None
    cause: str = field(default="", kw_only=True)  # Which kind of fault a wrong pair of functions has.
    in_baseline: bool = field(default=False, kw_only=True)

    @property
    def status(self) -> Status:
        return Status.OK if self.in_baseline else _STATUS.get(self.verdict, Status.UNDECIDED)

    @property
    def is_partial(self) -> bool:
        """Whether only regions of the function were checked."""
        return False

    def to_json(self) -> dict[str, Any]:
        return {"name": self.name, "verdict": self.verdict, "licences": list(self.licences), "method": self.method,
                "witness": self.witness and self.witness.to_json(), "bound": self.bound or None,
                "reason": self.reason or None, "trace": self.trace and self.trace.to_json(),
                "remedies": list(self.remedies), "scope": self.scope or None, "file": self.file, "line": self.line,
                "cause": self.cause or None, "in_baseline": self.in_baseline}

    def headline(self) -> str:
        licences = f" under {', '.join(self.licences)}" if self.licences else ""
        method = f" ({self.method})" if self.method != Method.NONE else ""
        return f"{self.verdict}{licences}{method}"

    def details(self) -> list[str]:
        """The lines that follow the headline."""
        lines = [text for text in (self.scope, self.reason, self.bound) if text]
        if self.witness:
            lines += self._example_lines(self.witness)
        return lines + [f"to make it legal: {remedy}" for remedy in self.remedies]

    def describe(self) -> str:
        return "\n  ".join([f"{self.name}: {self.headline()}", *self.details()])

    def _example_lines(self, example: Example) -> list[str]:
        purpose = "the bits differ at" if self.verdict == "allowed" else "input"
        lines = [f"{purpose} (denormals: {example.mode}):"]
        lines += [f"  {name} = {value}" for name, value in example.inputs.items()]
        trace = self.trace or Trace()
        sides = (("source", example.source, trace.source, trace.source_ulps),
                 ("target" if example.as_written else "target permits", example.target, trace.target,
                  trace.target_ulps))
        for side, result, steps, ulps in sides:
            distance = f", {ulps:.3g} ulps from the true value" if ulps and math.isfinite(ulps) else ""
            lines.append(f"{side}: {result}{distance}")
            lines += [f"  {step.name + ': ' if step.name else ''}{step.operation} = {step.value}" for step in steps]
        return lines if trace.true_value is None else [*lines, f"true value: {trace.true_value}"]


def judgement_of(name: str, claim: Claim, verdict: Verdict, *, parameters: Parameters | None = None,
                 vector: bool = False, diagnose: bool = True, scope: str = "", file: str | None = None,
                 line: int | None = None) -> Judgement:
    """`vector` says that the claim's outputs are the lanes of one value; otherwise the first to differ is shown."""
    judgement = Judgement(name, verdict.kind, tuple(map(str, verdict.licences)), str(verdict.method),
                          bound=verdict.bound, reason=verdict.reason or verdict.proviso, scope=scope, file=file,
                          line=line)
    if verdict.witness is None:
        return judgement
    judgement = replace(judgement, witness=_example(claim, verdict.witness, parameters or {}, vector))
    return _diagnosed(judgement, claim, verdict.witness, isinstance(verdict, Wrong)) if diagnose else judgement


def _example(claim: Claim, witness: Witness, parameters: Parameters, vector: bool) -> Example:
    inputs: dict[str, ReportedValue] = {}
    others = claim.inputs()
    given = {name: None if name in witness.poisoned else bits for name, bits in witness.inputs.items()}
    for name, terms in parameters.items():
        lanes = [terms] if isinstance(terms, Term) else terms
        bits = tuple(given.get(lane.detail, 0) for lane in lanes)
        inputs[name] = ReportedValue(lanes[0].type, bits, not isinstance(terms, Term))
        for lane in lanes:
            others.pop(lane.detail, None)
    for name, type_ in others.items():
        inputs.setdefault(name, ReportedValue(type_, (given.get(name, 0),)))
    shown = slice(None) if vector else slice(witness.output, witness.output + 1)
    source, target = (ReportedValue(claim.source[witness.output].type, side[shown], vector)
                      for side in (witness.source, witness.target))
    mode = str(witness.environment)
    if str(witness.target_environment) != mode:
        mode += f" in the source, {witness.target_environment} in the target"
    return Example(inputs, source, target, mode, str(witness.environment.tininess), witness.as_written)


def _diagnosed(judgement: Judgement, claim: Claim, witness: Witness, wrong: bool) -> Judgement:
    from proofs import diagnosis

    found = diagnosis.trace(claim, witness)
    source, target = (tuple(TraceLine(step.label, step.op, ReportedValue(step.type, (step.bits,)))
                            for step in side[-MAX_TRACED_STEPS:]) for side in (found.source, found.target))
    trace = Trace(source, target, found.true_value, found.source_ulps, found.target_ulps)
    return replace(judgement, trace=trace, remedies=tuple(diagnosis.remedies(claim, witness)) if wrong else ())
