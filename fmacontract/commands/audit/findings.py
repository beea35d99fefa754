"""The result of `audit`: one site's rating, in words."""

import hashlib
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

from fmacontract.analysis.cancellation import Shape
from fmacontract.analysis.consumers import Effect
from fmacontract.analysis.harms import Hazard, Witness
from fmacontract.frontends.llvm.debug import location
from fmacontract.ir.model import Instruction
from fmacontract.ir.model import Value as Operand
from fmacontract.ir.places import Location
from fmacontract.report.judgement import Value
from fmacontract.report.results import Result, Status
from semantics.exact import decode
from semantics.formats import BOOL, Format
from semantics.literals import decimal

SEVERITIES = ("low", "medium", "high")
KINDS = {
    "domain-error": ("high", "Fusing can push an argument out of a function's domain."),
    "overflow": ("high", "Fusing can leave a rounding error that an exponential blows up."),
    "division": ("high", "Fusing can decide whether a divisor is zero."),
    "comparison": ("high", "Fusing can flip a comparison."),
    "integer-step": ("high", "Fusing can move a value across an integer before it is rounded to one."),
    "error-free-transformation": ("high", "Fusing breaks code that tracks its own rounding errors."),
    "error-term": ("high", "An error term written with fmuladd vanishes where the target does not fuse."),
    "lost-zero": ("medium", "Fusing loses an exact zero."),
    "lost-sign": ("medium", "Fusing changes the sign of a result."),
    "lost-symmetry": ("medium", "Fusing makes a result depend on the order of its operands."),
    "last-bits": ("low", "Fusing moves only the last bits."),
}
_KIND_OF = {Effect.DOMAIN: "domain-error", Effect.UNIT_DOMAIN: "domain-error", Effect.EXPONENTIAL: "overflow",
            Effect.DIVISION: "division", Effect.SIGN_TEST: "comparison", Effect.COMPARISON: "comparison",
            Effect.STEP: "integer-step", Effect.DRIFT: "error-free-transformation",
            Effect.CHANGE: "error-free-transformation"}
_NOUNS = {"fcmp": "the comparison", "fdiv": "the division", "fptosi": "the conversion to an integer",
          "fptoui": "the conversion to an integer", "ftrunc": "trunc"}
REGION_CAVEAT = "an input to this region, which the program may never reach"
_PRAGMA = "`#pragma STDC FP_CONTRACT OFF`"


@dataclass(frozen=True)
class Finding(Result):
    """`line` is in the IR and `source` in the user's code. `cpus` rates the site on each CPU, or says `unfused`."""

    function: str
    site: str
    file: str
    line: int
    source: Location | None
    kind: str = "last-bits"
    message: str = KINDS["last-bits"][1]
    remedy: str | None = None
    witness: Witness | None = None
    fingerprint: str | None = None
    cpus: dict[str, str] = field(default_factory=dict)
    in_baseline: bool = False
    fails: bool = False

    @property
    def severity(self) -> str:
        return KINDS[self.kind][0]

    @property
    def status(self) -> Status:
        return Status.FAULT if self.fails else Status.OK

    @property
    def place(self) -> str:
        return str(self.source or f"{self.file}:{self.line}")

    def to_json(self) -> dict[str, Any]:
        return {"function": self.function, "site": self.site, "file": self.file, "line": self.line,
                "location": self.source and self.source._asdict(), "severity": self.severity, "kind": self.kind,
                "message": self.message, "remedy": self.remedy, "witness": self.witness and self.witness.to_json(),
                "cpus": self.cpus, "fingerprint": self.fingerprint, "in_baseline": self.in_baseline}

    def to_display(self) -> dict[str, Any]:
        row = {"where": f"{self.place}\n@{self.function}", "severity": self.severity, "finding": self.message}
        if witness := self.witness:
            row |= {"finding.Remedy": self.remedy or "", "finding.Note": "" if witness.reachable else REGION_CAVEAT}
            row |= {f"witness.{witness.spelled(name)}": shown(value) for name, value in witness.inputs.items()}
            row |= {"result.unfused": shown(witness.unfused), "result.fused": shown(witness.fused)}
        return row | {f"CPUs.{cpu}": rating for cpu, rating in self.cpus.items() if len(self.cpus) > 1}

    def _repr_html_(self) -> str:
        from fmacontract.report.html import table

        return table([self.to_display()])


def finding_at(site: Instruction, hazard: Hazard | None, cpus: dict[str, str]) -> Finding:
    place = site.function.name, site.name, site.function.module.name, site.line, location(site)
    if hazard is None:
        return Finding(*place, cpus=cpus)
    kind = kind_of(hazard)
    return Finding(*place, kind, sentence(site, hazard), _remedy(hazard), hazard.witness, _fingerprint(site, kind),
                   cpus)


def kind_of(hazard: Hazard) -> str:
    if hazard.shape is Shape.ERROR_TERM and hazard.effect is Effect.CHANGE:
        return "error-term"
    if hazard.effect is not Effect.RESIDUE:
        return _KIND_OF[hazard.effect]
    if hazard.shape is Shape.MIRROR:
        return "lost-symmetry"
    type_, (bits,) = hazard.unfused.type, hazard.unfused.lanes
    return "lost-zero" if isinstance(type_, Format) and decode(type_, bits or 0).is_zero else "lost-sign"


def sentence(site: Instruction, hazard: Hazard) -> str:
    unfused, fused, kind = shown(hazard.unfused), shown(hazard.fused), kind_of(hazard)
    here, there = location(site), location(hazard.consumer)

    def called(value: Instruction, otherwise: str) -> str:
        name = hazard.witness.names.get(value.name)
        return f"`{name}`" if name else otherwise if here else value.spelling

    culprit = f"{called(site, 'this operation')} {hazard.shape.value}"
    if kind == "error-term":
        return (f"{culprit[0].upper()}{culprit[1:]}, so it gives the rounding error ({fused}) only where the target "
                f"fuses, and {unfused} elsewhere.")
    if hazard.consumer is site:
        subject = "it"
    elif hazard.effect in (Effect.RESIDUE, Effect.DRIFT):
        subject = called(hazard.consumer, "a result")
    else:
        subject = _NOUNS.get(hazard.operation, hazard.operation)
    if here and there and here.file == there.file and here.line != there.line:
        subject += f" on line {there.line}"
    return f"Fused, {culprit}, so {subject} can give {fused} instead of {unfused}."


@lru_cache(maxsize=4096)
def shown(value: Value) -> str:
    lanes = ["poison" if bits is None else ("false", "true")[bits] if value.type == BOOL else decimal(value.type, bits)
             for bits in value.lanes]
    return f"<{', '.join(lanes)}>" if value.vector else lanes[0]


def _remedy(hazard: Hazard) -> str:
    if hazard.needs_fma:
        return "Write `fma(a, b, -p)` explicitly, so that every target fuses it."
    if hazard.shape is Shape.ERROR_TERM:
        return f"Write `fma(a, b, -p)` if the error term is meant; if zero is, put the code under {_PRAGMA}."
    if hazard.shape is Shape.SHARED:
        return f"Put the product and all its users under {_PRAGMA}, and write `fma` only where it is meant."
    if hazard.shape is Shape.TWINS:
        return f"Put it under {_PRAGMA}, or write a*b - c*d as `w = c*d; fma(a, b, -w) - fma(c, d, -w)`."
    return f"Put it under {_PRAGMA}."


def _fingerprint(site: Instruction, kind: str) -> str:
    """Built from the function's name and the nearby operations, since lines and value numbers move."""
    key = "\0".join([site.function.name, kind, str(site.type.element), _outline(site, 2)])
    return hashlib.sha256(key.encode(errors="surrogateescape")).hexdigest()[:16]


def _outline(value: Operand, depth: int) -> str:
    if not isinstance(value, Instruction) or not value.is_arithmetic or not depth:
        return "_"
    return f"{value.op}({','.join(sorted(_outline(operand, depth - 1) for operand in value.operands))})"
