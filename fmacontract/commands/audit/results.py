"""The result of `audit`: every site, and the source lines that a reader should see."""

from collections import Counter
from collections.abc import Iterable
from typing import Any, NamedTuple

from fmacontract.analysis.kinds import SEVERITIES
from fmacontract.commands.audit.findings import Finding
from fmacontract.report.results import Report, Status
from fmacontract.report.text import counted


class LineEntry(NamedTuple):
    """Unrolling and inlining copy a source line. `shown` is the copy that makes the best case."""

    shown: Finding
    copies: list[Finding]


class Audit(Report[Finding]):
    """Every site, in the order of the files. A notebook shows those above `low`.

    `gaps` says why finding nothing would not mean that nothing is wrong. `unlisted` counts the `low` sites that were
    left out on request.
    """

    def __init__(self, findings: Iterable[Finding], notes: Iterable[str] = (), gaps: Iterable[str] = (),
                 gaps_fail: bool = True, unlisted: int = 0) -> None:
        self.unlisted = unlisted
        self.gaps = tuple(dict.fromkeys(gaps))
        self._gaps_fail = gaps_fail
        super().__init__(findings, [*notes, *self.gaps])

    @property
    def status(self) -> Status:
        status = super().status
        return Status.UNDECIDED if status is Status.OK and self.gaps and self._gaps_fail else status

    def to_json(self) -> dict[str, Any]:
        return super().to_json() | {"complete": not self.gaps}

    def _repr_html_(self) -> str:
        from fmacontract.report.html import table

        return table([finding.to_display() for finding in self.listed()], (self.summary(), *self.notes))

    def entries(self, show_all: bool = False) -> list[LineEntry]:
        if show_all:
            return [LineEntry(finding, [finding]) for finding in self]
        by_line: dict[object, list[Finding]] = {}
        for number, finding in enumerate(self):
            if finding.fails or (finding.severity != "low" and not finding.in_baseline):
                by_line.setdefault(finding.own_place.location[:2] if finding.own_place else number, []).append(finding)
        return [LineEntry(max(copies, key=_persuasiveness), copies) for copies in by_line.values()]

    def listed(self, show_all: bool = False) -> list[Finding]:
        """One finding for each source line."""
        return [entry.shown for entry in self.entries(show_all)]

    def summary(self) -> str:
        counts = Counter(finding.severity for finding in self)
        counts["low"] += self.unlisted
        by_severity = ", ".join(f"{counts[name]} {name}" for name in reversed(SEVERITIES))
        summary = f"{counted(counts.total(), 'site')}: {by_severity}"
        if accepted := sum(finding.in_baseline for finding in self):
            summary += f"; {accepted} in the baseline"
        return summary


def _persuasiveness(finding: Finding) -> tuple[int, bool, int]:
    witness = finding.witness
    return (SEVERITIES.index(finding.severity), bool(witness and witness.reachable),
            -len(witness.inputs) if witness else 0)
