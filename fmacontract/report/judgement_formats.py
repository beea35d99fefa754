"""The reports of `check` and `prove` as text, JUnit XML and SARIF."""

from collections import Counter
from collections.abc import Callable

from fmacontract.report.judgement import Judgement
from fmacontract.report.results import Report, Status
from fmacontract.report.text import VERDICT_COLOURS, coloured

_COLOURS = {Status.OK: "green", Status.FAULT: "red"}
_ALERTS = {"fault": "A rewrite is wrong, or is not what its rule claims. The message gives an input that shows it.",
           "undecided": "A rewrite was neither proved nor refuted. The message says what was tried; a longer "
                        "--timeout may decide it."}


def as_text(report: Report[Judgement]) -> str:
    lines = [line for result in report for line in entry_lines(result)]
    if len(report) > 1:
        lines.append(tally_line(report))
    return "".join(f"{line}\n" for line in lines)


def entry_lines(result: Judgement) -> list[str]:
    place = ""
    if result.status is not Status.OK and result.line:
        place = f"{result.file}:{result.line}: "
    headline = coloured(result.headline(), _COLOURS.get(result.status, "yellow"))
    return [f"{place}{result.name}: {headline}", *(f"  {line}" if line else "" for line in result.details())]


def tally_line(report: Report[Judgement]) -> str:
    counts = Counter(result.verdict for result in report)
    tally = ", ".join(f"{counts[verdict]} {verdict}" for verdict in VERDICT_COLOURS if counts[verdict])
    if partial := sum(result.is_partial for result in report):
        tally += f"; {partial} checked in regions only"
    accepted = sum(result.in_baseline for result in report)
    return f"{tally}; {accepted} in the baseline" if accepted else tally


def as_junit(report: Report[Judgement]) -> str:
    from fmacontract.report.junit import JunitCase, junit_text

    return junit_text(JunitCase(result.file or "fmacontract", result.name, result.status, result.headline(),
                           result.describe(), result.line) for result in report)


def as_sarif(report: Report[Judgement]) -> str:
    from fmacontract.report.sarif import Alert, sarif_text

    alerts = []
    for result in report:
        if result.status is not Status.OK:
            fault = result.status is Status.FAULT
            alerts.append(Alert("fault" if fault else "undecided", "error" if fault else "warning", result.describe(),
                                result.file, result.line, fingerprint=result.name, properties=result.to_json()))
    return sarif_text(alerts, _ALERTS)


RENDERERS: dict[str, Callable[[Report[Judgement]], str]] = {"text": as_text, "junit": as_junit, "sarif": as_sarif}
