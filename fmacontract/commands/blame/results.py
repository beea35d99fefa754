"""What `blame` found."""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum
from typing import Any

from fmacontract.ir.places import Location
from fmacontract.report.results import Report, Result, Status


class Conclusion(StrEnum):
    CONFIRMED = "confirmed"
    PARTIAL = "partial"  # Fusion is the cause, but the search was cut short.
    NOT_FUSION = "not-fusion"
    NOT_REPEATABLE = "not-repeatable"
    UNFINISHED = "unfinished"  # Cut short before anything was known.


@dataclass(frozen=True)
class BlamedLine(Result):
    """Without debug information it is a whole function, and has no `location`."""

    function: str
    location: Location | None
    callers: tuple[tuple[Location, ...], ...]  # For each place where it was inlined, innermost first.
    text: str | None
    binaries: tuple[str, ...]
    instructions: int
    needed: bool  # False for a line that a search which was cut short had not yet tried alone.
    reason: str | None = None  # What `audit` says of the line.

    @property
    def inlined_at(self) -> tuple[Location, ...]:
        return self.callers[0] if self.callers else ()

    @property
    def status(self) -> Status:
        return Status.FAULT

    def to_json(self) -> dict[str, Any]:
        return {"function": self.function, "location": self.location and self.location._asdict(),
                "inlined_at": [caller._asdict() for caller in self.inlined_at],
                "callers": [[caller._asdict() for caller in chain] for chain in self.callers], "text": self.text,
                "binaries": list(self.binaries), "instructions": self.instructions, "needed": self.needed,
                "reason": self.reason}


class Blame(Report[BlamedLine]):
    """`patch` is the diff, if one was asked for."""

    def __init__(self, results: Iterable[BlamedLine], notes: Iterable[str], *, conclusion: Conclusion, summary: str,
                 runs: int, suspects: int, interrupted: bool = False, patch: str | None = None) -> None:
        super().__init__(results, notes)
        self.conclusion, self.summary, self.runs, self.suspects = conclusion, summary, runs, suspects
        self.interrupted, self.patch = interrupted, patch

    @property
    def status(self) -> Status:
        is_open = self.conclusion in (Conclusion.NOT_REPEATABLE, Conclusion.UNFINISHED)
        return Status.UNDECIDED if is_open else super().status

    def to_json(self) -> dict[str, Any]:
        return super().to_json() | {"conclusion": self.conclusion.value, "summary": self.summary, "runs": self.runs,
                                    "suspects": self.suspects}
