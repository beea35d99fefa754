"""Rates the fused instructions of finished code."""

from collections.abc import Sequence
from itertools import takewhile
from typing import Any

from fmacontract.analysis.kinds import KINDS, kind_of
from fmacontract.analysis.sites import Choices, fused_sites, licensed_sites
from fmacontract.commands.audit.reporter import Reporter
from fmacontract.frontends.c.sources import Sources, path_of
from fmacontract.frontends.c.written import WrittenFmas
from fmacontract.ir.model import Function, Instruction
from fmacontract.ir.modes import Modes
from fmacontract.ir.places import Place
from fmacontract.machine.frame.functions import MachineOrigin
from fmacontract.machine.lifters import lifted_functions
from fmacontract.machine.objects.code import MachineCode
from fmacontract.machine.objects.reading import read_machine_code
from fmacontract.report.text import counted
from fmacontract.support.files import Document
from fmacontract.targets.cpus import Target, architecture_of
from semantics.flags import CONTRACT, NO_FLAGS
from semantics.formats import Format

AS_COMPILED = "as compiled"
MAX_LOOK_BACK = 32  # Instructions.


class MachineCodeAuditor:
    """`options` are the mode options, but for the CPU."""

    def __init__(self, reporter: Reporter, cpus: Sequence[str], any_cpu: bool, options: dict[str, Any]) -> None:
        self.reporter = reporter
        self.modes = Modes(needs_cpu=False, **options)
        named = [Modes(mcpu=cpu, **options).default().target for cpu in cpus]
        self.targets = named or ([self.modes.default().target] if any_cpu else [])
        self._sources = Sources()
        self._written = WrittenFmas(self._sources)
        self._readable: dict[tuple[str, str], bool] = {}
        self._fuses = False
        self._written_count = self._sourceless_count = 0

    def audit(self, document: Document) -> None:
        for code in read_machine_code(document):
            self.audit_code(code)

    def audit_code(self, code: MachineCode) -> None:
        """A CPU that the code was not compiled for is rated on every product that is added to something."""
        fuses = next(code.fusing(), None) is not None
        self._fuses |= fuses
        others = [target for target in self.targets if not fuses or target.arch != architecture_of(code.triple)]
        if others:
            self.reporter.notes.append(f"for {', '.join(map(str, others))}, every product in finished code that is "
                                       "added to something is rated, though a compiler may fuse fewer")
        for function in lifted_functions(code, only_fusing=not others):
            self._audit_function(function, others)
        self.reporter.gaps += code.unread
        if fuses or others:
            self.reporter.notes += code.notes

    def notes(self) -> list[str]:
        notes = []
        if not self._fuses and not self.targets:
            notes.append("this code has no fused instruction; to rate it for a CPU that has them, name one with --mcpu")
        if self._written_count:
            notes.append(f"not rated, since the source asks for fma there: "
                         f"{counted(self._written_count, 'fused instruction')}")
        if self._sourceless_count:
            notes.append(f"without the source, an fma that was written cannot be told from one that the compiler made: "
                         f"{counted(self._sourceless_count, 'site')} may be either")
        return notes

    def _audit_function(self, function: Function, others: list[Target]) -> None:
        environment = self.modes.of(function).environment
        own = self._contractions(function) | licensed_sites(function, NO_FLAGS)
        pairs = licensed_sites(function, CONTRACT) if others else {}
        fusers = {site: [target for target in others
                         if isinstance(fmt := site.type.element, Format) and target.fast_fma(fmt, environment)]
                  for site in own | pairs}
        choices = {site: sides for site, sides in (pairs | own).items() if site in own or fusers[site]}
        ratings = self.reporter.rate(function, choices, environment)
        for site in sorted(ratings, key=lambda site: site.start):
            harm = ratings[site]
            if harm and harm.needs_fma and not self._has_source(site.place):
                harm = None  # An error term that is fused does what it was written for.
            severity = KINDS[kind_of(harm)].severity
            cpus = {AS_COMPILED: severity if site in own else "unfused"}
            cpus |= {str(target): severity if target in fusers[site] else "unfused" for target in others}
            place = site.place or (_place_before(site) if harm else None)
            self.reporter.add(site, place, harm, cpus, _address(site))

    def _contractions(self, function: Function) -> Choices:
        found = {}
        for site, sides in fused_sites(function).items():
            place = site.place
            if place and self._written.reason(place):
                self._written_count += 1
            else:
                self._sourceless_count += not self._has_source(place)
                found[site] = sides
        return found

    def _has_source(self, place: Place | None) -> bool:
        if place is None:
            return False
        key = place.location.file, place.directory
        if key not in self._readable:
            self._readable[key] = self._sources.text(path_of(place.location, place.directory)) is not None
        return self._readable[key]


def _place_before(site: Instruction) -> Place | None:
    """A compiler that merges the ends of two statements gives the result no line. What comes before it is from one."""
    origin = site.function.module.origin
    if not isinstance(origin, MachineOrigin) or (code := origin.code(site)) is None:
        return None
    earlier = list(takewhile(lambda line: line is not code, origin.listing.lines))[-MAX_LOOK_BACK:]
    return next(filter(None, map(origin.listing.place_of, reversed(earlier))), None)


def _address(site: Instruction) -> int | None:
    origin = site.function.module.origin
    code = origin.code(site) if isinstance(origin, MachineOrigin) else None
    return code.address if code else None
