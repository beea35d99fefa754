"""Reports on several files, and those that carry a changed copy of their input."""

from collections.abc import Iterable, Mapping
from typing import Any

from fmacontract.report.results import R, Report


class PatchedReport(Report[R]):
    """`text` is the input with the changes made, and all else as it was."""

    def __init__(self, results: Iterable[R], notes: Iterable[str], text: str | None) -> None:
        super().__init__(results, notes)
        self.text = text

    def to_json(self) -> dict[str, Any]:
        return super().to_json() | ({} if self.text is None else {"text": self.text})


def joined(reports: Mapping[Any, Report[R]]) -> Report[R]:
    """One report from those of several files. A note that does not hold for all of them names its file."""
    shared = set.intersection(*(set(report.notes) for report in reports.values()))
    return Report((result for report in reports.values() for result in report),
                  (note if note in shared or str(file) in note else f"{file}: {note}"
                   for file, report in reports.items() for note in report.notes))


def byte_order_mark(data: bytes) -> str:
    """What reading the text dropped, so that a rewrite can put it back."""
    return "\ufeff" if data.startswith(b"\xef\xbb\xbf") else ""
