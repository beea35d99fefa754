"""The kinds of harm, and a harm in words."""

from functools import lru_cache
from typing import NamedTuple

from fmacontract.analysis.cancellation import Cancellation
from fmacontract.analysis.consumers import Symptom
from fmacontract.analysis.harms import Harm
from fmacontract.analysis.neighbours import operation_of
from fmacontract.ir.model import Instruction
from fmacontract.report.judgement import ReportedValue
from semantics.exact import decode
from semantics.formats import BOOL, Format
from semantics.literals import decimal


class HarmKind(NamedTuple):
    severity: str
    description: str


SEVERITIES = ("low", "medium", "high")
HARMLESS = "last-bits"
KINDS = {
    "domain-error": HarmKind("high", "Fusing can push an argument out of a function's domain."),
    "overflow": HarmKind("high", "Fusing can leave a rounding error that an exponential blows up."),
    "division": HarmKind("high", "Fusing can decide whether a divisor is zero."),
    "comparison": HarmKind("high", "Fusing can flip a comparison."),
    "integer-step": HarmKind("high", "Fusing can move a value across an integer before it is rounded to one."),
    "error-free-transformation": HarmKind("high", "Fusing breaks code that tracks its own rounding errors."),
    "error-term": HarmKind("high", "An error term written with fmuladd vanishes where the target does not fuse."),
    "unsplit-halves": HarmKind("medium", "A product's error term rests on a broken split, and is right only by luck."),
    "lost-zero": HarmKind("medium", "Fusing loses an exact zero."),
    "lost-sign": HarmKind("medium", "Fusing changes the sign of a result."),
    "lost-symmetry": HarmKind("medium", "Fusing makes a result depend on the order of its operands."),
    HARMLESS: HarmKind("low", "Fusing moves only the last bits."),
}
_KIND_OF = {
    Symptom.DOMAIN: "domain-error", Symptom.UNIT_DOMAIN: "domain-error", Symptom.EXPONENTIAL: "overflow",
    Symptom.DIVISION: "division", Symptom.SIGN_TEST: "comparison", Symptom.COMPARISON: "comparison",
    Symptom.STEP: "integer-step", Symptom.DRIFT: "error-free-transformation",
    Symptom.CHANGE: "error-free-transformation",
}
_OF_ANY_VALUE = (Symptom.RESIDUE, Symptom.DRIFT, Symptom.CHANGE)


def kind_of(harm: Harm | None) -> str:
    if harm is None:
        return HARMLESS
    if harm.cancellation is Cancellation.ERROR_TERM and harm.symptom is Symptom.CHANGE:
        return "error-term"
    if harm.cancellation is Cancellation.HALVES:
        return "unsplit-halves"
    if harm.symptom is not Symptom.RESIDUE:
        return _KIND_OF[harm.symptom]
    if harm.cancellation is Cancellation.MIRROR:
        return "lost-symmetry"
    type_, (bits,) = harm.unfused.type, harm.unfused.lanes
    return "lost-zero" if isinstance(type_, Format) and decode(type_, bits or 0).is_zero else "lost-sign"


def gravity(harm: Harm | None) -> int:
    return SEVERITIES.index(KINDS[kind_of(harm)].severity)


def sentence(site: Instruction, harm: Harm) -> str:
    unfused, fused = shown(harm.unfused), shown(harm.fused)
    here, there = site.place, harm.consumer.place

    def called(value: Instruction, otherwise: str) -> str:
        if name := harm.witness.names.get(value.name):
            return f"`{name}`"
        return otherwise if here or site.function.is_machine_code else value.spelling

    culprit = f"{called(site, 'this operation')} {harm.cancellation.value}"
    if kind_of(harm) == "error-term":
        return (f"{culprit[0].upper()}{culprit[1:]}, so it gives the rounding error ({fused}) only where the target "
                f"fuses, and {unfused} elsewhere.")
    if harm.consumer is site:
        subject = "it"
    elif harm.symptom in _OF_ANY_VALUE:
        subject = called(harm.consumer, "a result")
    else:
        subject = consumer_noun(harm)
    if here and there and here.location[:2] != there.location[:2]:
        file, line, _ = there.location
        subject += f" on line {line}" if file == here.location.file else f" at {file}:{line}"
    return f"Fused, {culprit}, so {subject} can give {fused} instead of {unfused}."


def consumer_noun(harm: Harm) -> str:
    if harm.symptom in _OF_ANY_VALUE:
        return "it"
    if harm.symptom.is_decision:
        return "the comparison"
    if harm.symptom is Symptom.DIVISION:
        return "the division"
    if not isinstance(harm.observed.type, Format):
        return "the conversion to an integer"
    return operation_of(harm.observed).c[0] if operation_of(harm.observed).c else harm.observed.op


@lru_cache(maxsize=4096)
def shown(value: ReportedValue) -> str:
    def lane(bits: int | None) -> str:
        if bits is None:
            return "poison"
        return ("false", "true")[bits] if value.type == BOOL else decimal(value.type, bits)

    lanes = list(map(lane, value.lanes))
    return f"<{', '.join(lanes)}>" if value.vector else lanes[0]
