"""What `blame` found, as text."""

from collections.abc import Iterator

from fmacontract.commands.blame.results import Blame, BlamedLine, Conclusion
from fmacontract.report.text import coloured

_CALLERS_SHOWN = 5
_UNTRIED_SHOWN = 20


def blame_text(report: Blame) -> str:
    untried = [line for line in report if not line.needed]
    shown = [*(line for line in report if line.needed), *untried[:_UNTRIED_SHOWN]]
    lines = [text for line in shown for text in _entry(line, report.conclusion is Conclusion.PARTIAL)]
    if len(untried) > _UNTRIED_SHOWN:
        lines.append(f"{len(untried) - _UNTRIED_SHOWN} more are not yet ruled out (--format json lists them).")
    return "\n".join([*lines, report.summary, ""])


def _entry(line: BlamedLine, is_partial: bool) -> Iterator[str]:
    head = coloured(str(line.location or ", ".join(line.binaries)), "red" if line.needed else "yellow")
    state = ""
    if is_partial:
        state = " (needed so far)" if line.needed else " (not yet ruled out)"
    yield f"{head}: in {line.function}{state}"
    if line.text:
        yield f"    {line.text}"
    elif line.location is None:
        yield "    (code that the compiler gave no line)"
    for chain in line.callers[:_CALLERS_SHOWN]:
        yield "  inlined at " + ", at ".join(f"{caller.file}:{caller.line}" for caller in chain)
    if len(line.callers) > _CALLERS_SHOWN:
        yield f"  and in {len(line.callers) - _CALLERS_SHOWN} more places"
    if line.reason:
        yield f"  audit: {line.reason}"
    yield ""
