"""One site's rating."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

from fmacontract.analysis.frequency import Frequency, everyday_frequency
from fmacontract.analysis.kinds import HARMLESS, KINDS, shown
from fmacontract.analysis.search import Inquiry
from fmacontract.analysis.witnesses import HarmWitness
from fmacontract.ir.places import Location, Place
from fmacontract.report.results import Result, Status

REGION_CAVEAT = "an input to this region, which the program may never reach"


class Evidence(NamedTuple):
    """The arithmetic that shows a harm, with the name and the bits of each of its inputs."""

    inquiry: Inquiry
    inputs: tuple[tuple[str, int], ...]
    consumer: str  # What shows the harm, in words.


@dataclass(frozen=True)
class Finding(Result):
    """`line` is in the file that was read, and `source` in the user's code, inlined at `inlined_at`.

    `cpus` rates the site on each CPU, or says `unfused`. `own_place` leaves out the system's headers.
    """

    function: str
    site: str
    file: str
    line: int
    source: Location | None
    kind: str = HARMLESS
    message: str = KINDS[HARMLESS].description
    remedy: str | None = None
    witness: HarmWitness | None = None
    fingerprint: str | None = None
    cpus: dict[str, str] = field(default_factory=dict)
    in_baseline: bool = False
    fails: bool = False
    inlined_at: tuple[Location, ...] = ()
    address: int | None = None
    own_place: Place | None = field(default=None, repr=False)
    evidence: Evidence | None = field(default=None, repr=False, compare=False)
    aliases: tuple[str, ...] = field(default=(), repr=False)  # Its fingerprints under the other kinds.
    is_value: bool = field(default=True, repr=False)  # Whether `site` names a value of IR, and no machine instruction.

    @property
    def severity(self) -> str:
        return KINDS[self.kind].severity

    @property
    def status(self) -> Status:
        return Status.FAULT if self.fails else Status.OK

    @property
    def place(self) -> str:
        if self.own_place:
            return str(self.own_place.location)
        return f"{self.file}:{self.line}" if self.address is None else f"{self.file}:{self.address:#x}"

    @property
    def everyday(self) -> Frequency | None:
        """How often everyday inputs give the wrong kind of result, unfused and fused."""
        return self.evidence and everyday_frequency(self.evidence.inquiry)

    def to_json(self) -> dict[str, Any]:
        everyday = self.everyday
        return {"function": self.function, "site": self.site, "file": self.file, "line": self.line,
                "address": self.address, "location": self.source and self.source._asdict(),
                "inlined_at": [caller._asdict() for caller in self.inlined_at], "severity": self.severity,
                "kind": self.kind, "message": self.message, "remedy": self.remedy,
                "witness": self.witness and self.witness.to_json(), "everyday": everyday and everyday._asdict(),
                "cpus": self.cpus, "fingerprint": self.fingerprint, "in_baseline": self.in_baseline}

    def to_display(self) -> dict[str, Any]:
        row = {"where": f"{self.place}\n@{self.function}", "severity": self.severity, "finding": self.message}
        if witness := self.witness:
            row |= {"finding.Remedy": self.remedy or "", "finding.Note": "" if witness.reachable else REGION_CAVEAT}
            row |= {f"witness.{witness.spelled(name)}": shown(value) for name, value in witness.inputs.items()}
            row |= {"result.unfused": shown(witness.unfused), "result.fused": shown(witness.fused)}
        return row | {f"CPUs.{cpu}": rating for cpu, rating in self.cpus.items() if len(self.cpus) > 1}

    def _repr_html_(self) -> str:
        from fmacontract.report.html import table

        return table([self.to_display()])
