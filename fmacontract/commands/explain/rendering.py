"""`explain`'s report as text."""

from collections.abc import Iterator
from itertools import groupby

from fmacontract.commands.explain.command import Explanation
from fmacontract.commands.explain.matrix_rendering import DECISION_COLOURS, NO_SITES
from fmacontract.commands.opt.rewrites import Rewrite
from fmacontract.report.results import Report
from fmacontract.report.text import coloured, counted


def explanation_text(report: Report[Explanation]) -> str:
    if not report:
        return NO_SITES
    lines = []
    for (file, function), sites in groupby(report, key=lambda site: (site.file, site.function)):
        lines.append(f"@{function} in {file}")
        for site in sites:
            lines += _site_lines(site)
        lines.append("")
    outcomes = [f"{count} {decision}" for decision in DECISION_COLOURS
                if (count := sum(site.decision == decision for site in report))]
    disagreements = sum(site.disagrees for site in report)
    summary = f"{counted(len(report), 'site')}: {', '.join(outcomes)}"
    return "\n".join([*lines, summary + (f"; llc differs at {disagreements}" if disagreements else ""), ""])


def _site_lines(site: Explanation) -> Iterator[str]:
    yield f"  line {site.line}{f' ({site.location})' if site.location else ''}: %{site.value} = {site.site}"
    yield f"    {coloured(site.decision, DECISION_COLOURS[site.decision])}: {site.reason}"
    if site.llc:
        yield f"    llc: {site.llc}" + (coloured(", which is not what we predict", "red") if site.disagrees else "")
    for rewrite in site.rewrites:
        yield from (f"    {line}" for line in _rewrite_lines(rewrite))


def _rewrite_lines(rewrite: Rewrite) -> Iterator[str]:
    licences = f" under {', '.join(rewrite.licences)}" if rewrite.licences else ""
    yield f"{rewrite.after} by {rewrite.rule}: {rewrite.verdict}{licences} ({rewrite.method})"
    if rewrite.bound:
        yield f"  {rewrite.bound}"
    example = rewrite.witness
    if example is None or not example.as_written:
        return
    rows = [(f"%{name}", str(value)) for name, value in example.inputs.items()]
    trace = rewrite.trace
    for side, result, ulps in (("before", example.source, trace and trace.source_ulps),
                               ("after", example.target, trace and trace.target_ulps)):
        rows.append((side, str(result) + (f", error {ulps:.3g} ulps" if ulps is not None else "")))
    if trace and trace.true_value is not None:
        rows.append(("true", trace.true_value))
    width = max(len(name) for name, _ in rows)
    yield "  the bits differ at:"
    yield from (f"    {name:<{width}} = {text}" for name, text in rows)
