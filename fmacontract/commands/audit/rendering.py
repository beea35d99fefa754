"""An audit as text and as SARIF."""

from functools import lru_cache
from typing import Literal

from fmacontract.analysis.harms import Witness
from fmacontract.commands.audit.command import Audit
from fmacontract.commands.audit.findings import KINDS, REGION_CAVEAT, Finding, shown
from fmacontract.report.judgement import Value
from fmacontract.report.sarif import Alert, sarif_text
from fmacontract.report.text import coloured

_COLOURS = {"high": "red", "medium": "yellow", "low": "green"}
_LEVELS: dict[str, Literal["error", "warning", "note"]] = {"high": "error", "medium": "warning", "low": "note"}


def audit_text(report: Audit, show_all: bool = False) -> str:
    listed = report.listed(show_all)
    lines = [line for finding in listed for line in _lines(finding)]
    return "\n".join([*lines, report.summary() + " (--all lists every site)" * (len(listed) < len(report)), ""])


def _lines(finding: Finding) -> list[str]:
    severity = coloured(finding.severity, _COLOURS[finding.severity])
    head = (f"{finding.place}: {severity}: {finding.kind} in @{finding.function}"
            + " (in the baseline)" * finding.in_baseline)
    cpus = ", ".join(f"{cpu} {rating}" for cpu, rating in finding.cpus.items()) * (len(finding.cpus) > 1)
    if finding.witness is None:
        return [f"{head} at %{finding.site}" + f" ({cpus})" * bool(cpus)]
    witness = finding.witness
    lines = [head, f"  {finding.message}", *[f"  CPUs:    {cpus}"] * bool(cpus)]
    for i, (name, value) in enumerate(witness.inputs.items()):
        lines.append(f"  {'' if i else 'input:':9}{witness.spelled(name)} = {_value_text(value)}")
    if not witness.reachable:
        lines.append(f"{'':11}({REGION_CAVEAT})")
    gives = "returns" if witness.of is None else f"{witness.spelled(witness.of)} ="
    return [*lines, f"  unfused: {gives} {_value_text(witness.unfused)}",
            f"  fused:   {gives} {_value_text(witness.fused)}", f"  remedy:  {finding.remedy}", ""]


@lru_cache(maxsize=4096)
def _value_text(value: Value) -> str:
    """Finding the shortest decimal is slow, and witnesses reuse a few numbers."""
    return str(value)


def _example(witness: Witness) -> str:
    inputs = ", ".join(f"{witness.spelled(name)} = {shown(value)}" for name, value in witness.inputs.items())
    return f"For example at {inputs}{'' if witness.reachable else f' ({REGION_CAVEAT})'}."


def audit_sarif(report: Audit, show_all: bool = False) -> str:
    alerts = []
    for finding in report.listed(show_all):
        file, line, column = finding.source or (finding.file, finding.line, None)
        sentences = finding.message, _example(finding.witness) if finding.witness else None, finding.remedy
        properties = {key: value for key, value in finding.to_json().items() if key in ("function", "witness", "cpus")}
        alerts.append(Alert(finding.kind, _LEVELS[finding.severity], " ".join(filter(None, sentences)), file, line,
                            column, finding.fingerprint or "", properties))
    return sarif_text(alerts, {kind: description for kind, (_, description) in KINDS.items()})
