"""An audit as text and as SARIF."""

import textwrap
from functools import lru_cache
from typing import Literal

from fmacontract.analysis.frequency import Frequency
from fmacontract.analysis.kinds import KINDS, shown
from fmacontract.analysis.witnesses import HarmWitness
from fmacontract.commands.audit.findings import REGION_CAVEAT, Finding
from fmacontract.commands.audit.results import Audit, LineEntry
from fmacontract.report.judgement import ReportedValue
from fmacontract.report.sarif import Alert, sarif_text
from fmacontract.report.text import coloured, counted
from semantics.formats import BOOL

WIDTH = 120
_INDENT = 12
_COLOURS = {"high": "red", "medium": "yellow", "low": "green"}
_ADVICE = {"high": "Keep the product rounded on this line: `fmacontract audit --patch` writes the change.",
           "medium": "If callers rely on the exact result, keep the product rounded: see `fmacontract audit --patch`.",
           "low": "Nothing needs doing unless the results must be the same bit for bit."}
_LEVELS: dict[str, Literal["error", "warning", "note"]] = {"high": "error", "medium": "warning", "low": "note"}


def audit_text(report: Audit, show_all: bool = False) -> str:
    entries = report.entries(show_all)
    summary = report.summary()
    if any(len(entry.copies) > 1 for entry in entries):
        summary += f"; {counted(len(entries), 'line')} listed"
    if len(entries) < len(report) + report.unlisted:
        summary += " (--all lists every site)"
    if report.gaps:
        summary += "\nThis audit is incomplete; the notes say why."
    return "\n".join([*(line for entry in entries for line in _lines(entry)), summary, ""])


def _lines(entry: LineEntry) -> list[str]:
    finding = entry.shown
    severity = coloured(finding.severity, _COLOURS[finding.severity])
    head = f"{finding.place}: {severity}: {finding.kind} in @{finding.function}"
    if finding.in_baseline:
        head += " (in the baseline)"
    cpus = ", ".join(f"{cpu} {rating}" for cpu, rating in finding.cpus.items()) if len(finding.cpus) > 1 else ""
    if finding.witness is None or finding.evidence is None:
        head += f" at %{finding.site}" if finding.is_value else f" at `{finding.site}`"
        return [f"{head} ({cpus})" if cpus else head]
    everyday = finding.everyday
    fields = {"callers": _callers(entry), "CPUs": [cpus] if cpus else [],
              **_witness_fields(finding.witness, finding.evidence.consumer),
              "everyday": [_frequency_text(everyday)] if everyday and everyday.tried else [],
              "remedy": [finding.remedy or ""]}
    body = [(f"  {label}:" if number == 0 else "").ljust(_INDENT) + text
            for label, texts in fields.items() for number, text in enumerate(texts)]
    return [head, f"  {finding.message}", *body, ""]


def _callers(entry: LineEntry) -> list[str]:
    """Each chain of calls through which the line is harmed, innermost first. That of the witness leads."""
    places = [finding.own_place for finding in (entry.shown, *entry.copies) if finding.own_place]
    chains = dict.fromkeys("<".join(f"{caller.file}:{caller.line}" for caller in place.inlined_at)
                           for place in places if place.inlined_at)
    lines = textwrap.wrap(", ".join(chains), WIDTH - _INDENT, break_long_words=False, break_on_hyphens=False)
    return [line.replace("<", " < ") for line in lines]


def _witness_fields(witness: HarmWitness, consumer: str) -> dict[str, list[str]]:
    inputs = [", ".join(filter(None, [f"{witness.spelled(name)} = {_value_text(value)}", witness.origins.get(name)]))
              for name, value in witness.inputs.items()]
    if not inputs:
        inputs.append("none is needed: the code's own constants show it")
    elif not witness.reachable:
        inputs.append(f"({REGION_CAVEAT})")
    gives = "returns" if witness.of is None else f"{consumer} gives"
    return {"input": inputs, "unfused": [f"{gives} {_value_text(witness.unfused)}"],
            "fused": [f"{gives} {_value_text(witness.fused)}"]}


def _frequency_text(frequency: Frequency) -> str:
    tried, unfused, fused = frequency
    if not unfused and not fused:
        return f"none of {tried} inputs goes wrong, so it takes large or special ones"
    text = f"of {tried} inputs, {unfused} go wrong unfused and {fused} fused"
    return f"{text}, so the unfused result is luck" if 2 * unfused >= fused else text


@lru_cache(maxsize=4096)
def _value_text(value: ReportedValue) -> str:
    """Finding the shortest decimal is slow, and witnesses reuse a few numbers."""
    return shown(value) if value.type == BOOL else str(value)


def _example(witness: HarmWitness) -> str:
    inputs = ", ".join(f"{witness.spelled(name)} = {shown(value)}" for name, value in witness.inputs.items())
    return f"For example at {inputs}." if witness.reachable else f"For example at {inputs} ({REGION_CAVEAT})."


def audit_sarif(report: Audit, show_all: bool = False) -> str:
    alerts = [_alert(finding) for finding in report.listed(show_all)]
    return sarif_text(alerts, {name: f"{kind.description} {_ADVICE[kind.severity]}" for name, kind in KINDS.items()})


def _alert(finding: Finding) -> Alert:
    file, line, column = finding.own_place.location if finding.own_place else (finding.file, finding.line, None)
    sentences = finding.message, _example(finding.witness) if finding.witness else None, finding.remedy
    properties = {key: value for key, value in finding.to_json().items()
                  if key in ("function", "witness", "cpus", "everyday", "inlined_at")}
    return Alert(finding.kind, _LEVELS[finding.severity], " ".join(filter(None, sentences)), file, line, column,
                 finding.fingerprint or "", properties)
