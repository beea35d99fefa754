"""The text report of `check`, with wrong verdicts grouped by cause."""

from fmacontract.commands.check.results import DESCRIPTIONS, CauseOfFault, PassJudgement
from fmacontract.report.judgement import Judgement
from fmacontract.report.judgement_formats import entry_lines, tally_line
from fmacontract.report.results import Report, Status

MAX_NAMES = 8


def check_text(report: Report[Judgement]) -> str:
    """For a run of passes, only what needs a look: the undecided, then one example of each cause, rarest last."""
    groups: dict[str, list[Judgement]] = {}
    for result in report:
        if result.cause and not result.in_baseline:
            groups.setdefault(result.cause, []).append(result)
    ranked = sorted(groups.items(), key=lambda group: -len(group[1]))
    shown = [result for result in report if not result.in_baseline]
    is_of_passes = any(isinstance(result, PassJudgement) for result in report)
    if is_of_passes:
        shown = [result for result in shown if result.status is not Status.OK and not result.cause]
        for cause, members in ranked:
            shown += members[:1] if cause == CauseOfFault.OUTER_FLAG else members
    lines = [line for result in shown for line in [*entry_lines(result), *_versions(result)]]
    if sum(map(len, groups.values())) > 1:
        lines += ["wrong, by cause:", *(_group_line(cause, members) for cause, members in ranked)]
    if len(report) > 1 or len(shown) < len(report):
        lines.append(tally_line(report))
    return "".join(f"{line}\n" for line in lines)


def _versions(result: Judgement) -> list[str]:
    if not (isinstance(result, PassJudgement) and result.before and result.after):
        return []
    return [line for heading, text in (("before", result.before), ("after", result.after))
            for line in [f"  {heading} {result.by}:", *(f"    {line}".rstrip() for line in text.splitlines())]]


def _group_line(cause: str, members: list[Judgement]) -> str:
    names = [member.name for member in members[:MAX_NAMES]]
    if len(members) > MAX_NAMES:
        names.append("...")
    return f"{len(members):5} {cause} ({DESCRIPTIONS[CauseOfFault(cause)]}): {', '.join(names)}"
