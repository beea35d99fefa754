"""What `prove` returns."""

from dataclasses import dataclass, replace
from enum import StrEnum
from typing import Any

from fmacontract.report.judgement import Judgement
from fmacontract.report.results import Result, Status
from fmacontract.rules.model import Promise, Rule
from fmacontract.support.errors import InputError


class RuleOutcome(StrEnum):
    """The fate of a rule's claim. A rule that claims `exact` and is only `allowed` is refuted."""

    PROVED = "proved"
    REFUTED = "refuted"
    UNDECIDED = "undecided"


@dataclass(frozen=True)
class Inference:
    """One weakest choice of flags under which a rule holds, with the modes in which it is one."""

    formats: str
    source: str  # The rule's source, with just those flags.
    flags: tuple[str, ...]
    modes: tuple[str, ...]
    verdict: str
    weakest: bool  # False where a weaker choice was neither proved nor refuted.
    every_mode: bool = False

    def to_json(self) -> dict[str, Any]:
        return {"formats": self.formats, "source": self.source, "flags": list(self.flags), "modes": list(self.modes),
                "verdict": self.verdict, "weakest": self.weakest}

    def describe(self) -> str:
        modes = "every mode" if self.every_mode else " | ".join(self.modes)
        if self.verdict in ("wrong", "unknown"):
            return f"in {modes}: " + ("no flags make it legal" if self.verdict == "wrong" else "undecided")
        doubt = "" if self.weakest else " (fewer flags are undecided)"
        return f"in {modes}: {self.verdict} " + (f"for {self.source}" if self.flags else "with no flags") + doubt


@dataclass(frozen=True)
class RuleJudgement(Judgement):
    """It passes when the `outcome` is the one `expected`, so an expected refutation passes."""

    claim: str = Promise.EXACT.value
    expected: RuleOutcome = RuleOutcome.PROVED
    outcome: RuleOutcome = RuleOutcome.UNDECIDED
    inferred: tuple[Inference, ...] = ()

    @property
    def status(self) -> Status:
        if self.outcome is RuleOutcome.UNDECIDED:
            return Status.UNDECIDED
        return Status.OK if self.outcome is self.expected else Status.FAULT

    def to_json(self) -> dict[str, Any]:
        return super().to_json() | {"claim": self.claim, "expected": str(self.expected), "outcome": str(self.outcome),
                                    "inferred": [inference.to_json() for inference in self.inferred]}

    def headline(self) -> str:
        if self.expected is RuleOutcome.REFUTED:
            remark = ", refuted as expected" if self.outcome is RuleOutcome.REFUTED else ", but expected to be refuted"
            return super().headline() + remark
        if self.verdict == "allowed" and self.status is not Status.OK:
            return f"{super().headline()}, but claims {self.claim}"
        return super().headline()

    def details(self) -> list[str]:
        by_formats: dict[str, list[str]] = {}
        for inference in self.inferred:
            by_formats.setdefault(inference.formats, []).append(inference.describe())
        alike: dict[tuple[str, ...], list[str]] = {}
        for formats, findings in by_formats.items():
            alike.setdefault(tuple(findings), []).append(formats)
        # A proof that went as claimed needs no example in the text.
        lines = [self.scope] if self.outcome is self.expected is RuleOutcome.PROVED else super().details()
        for found, names in alike.items():
            lines += [f"weakest conditions for {', '.join(names)}:", *(f"  {line}" for line in found)]
        return lines


@dataclass(frozen=True)
class RuleError(RuleJudgement):
    """A file or a rule that is bad input, among others that are not."""

    @classmethod
    def of(cls, error: InputError, name: str | None = None) -> "RuleError":
        return cls(name or error.file or "", "unsupported", reason=str(error), file=error.file, line=error.line)

    @property
    def status(self) -> Status:
        return Status.BAD_INPUT

    def headline(self) -> str:
        return "error"


@dataclass(frozen=True)
class ListedRule(Result):
    rule: Rule

    def to_json(self) -> dict[str, Any]:
        rule = self.rule
        return {"name": rule.name, "file": rule.file, "line": rule.line, "claim": claim_text(rule),
                "expected": str(expected_of(rule)), "rewrite": str(rule), "requires": list(map(str, rule.requires))}

    def describe(self) -> str:
        guards = f"  requires {', '.join(map(str, self.rule.requires))}" if self.rule.requires else ""
        return f"{self.rule.name}: {self.rule}{guards}"


def claim_text(rule: Rule) -> str:
    return f"{rule.ulps} ulps" if rule.claim is Promise.ULPS else str(rule.claim)


def expected_of(rule: Rule) -> RuleOutcome:
    return RuleOutcome.REFUTED if rule.expect_refuted else RuleOutcome.PROVED


def judgement_for(rule: Rule, judgement: Judgement, outcome: RuleOutcome) -> RuleJudgement:
    placed = replace(judgement, file=rule.file, line=rule.line)
    return RuleJudgement(**vars(placed), claim=claim_text(rule), expected=expected_of(rule), outcome=outcome)
