"""Asks `audit` why fusing does harm on the lines that were blamed."""

from collections.abc import Iterator, Sequence

from fmacontract.analysis.kinds import HARMLESS
from fmacontract.commands.audit.of_machine_code import MachineCodeAuditor
from fmacontract.commands.audit.reporter import Reporter
from fmacontract.commands.blame.suspects import FusedSite, Suspects
from fmacontract.machine.listings import Listing
from fmacontract.machine.objects.binary import Binary
from fmacontract.machine.objects.code import BinaryCode

# An inline function may have been copied into hundreds of others, and the smallest show its harm as well as any.
_FUNCTIONS_PER_LINE = 3


class _ChosenCode(BinaryCode):
    def __init__(self, binary: Binary, symbols: set[str]) -> None:
        super().__init__(binary)
        self._symbols = symbols

    def fusing(self) -> Iterator[Listing]:
        return (self.listing(routine) for routine in self.binary.routines if routine.name in self._symbols)


def audit_reasons(lines: Sequence[Sequence[FusedSite]], suspects: Suspects) -> list[str | None]:
    """For each line, what `audit` says of one of its instructions, if that is more than that last bits move."""
    reasons: dict[tuple[str, int | None], str] = {}
    for path, binary in suspects.binaries.items():
        sizes = {routine.name: (routine.size, routine.name) for routine in binary.routines}
        symbols: set[str] = set()
        for sites in lines:
            holders = {site.symbol for site in sites if site.path == path}
            symbols.update(sorted(holders, key=sizes.__getitem__)[:_FUNCTIONS_PER_LINE])
        reporter = Reporter((), needs_aliases=False, lists_low=False)
        MachineCodeAuditor(reporter, (), any_cpu=False, options={}).audit_code(_ChosenCode(binary, symbols))
        reasons |= {(str(path), finding.address): f"{finding.kind}: {finding.message}"
                    for finding in reporter.findings if finding.kind != HARMLESS}
    return [next(filter(None, (reasons.get((str(site.path), site.address)) for site in sites)), None)
            for sites in lines]
