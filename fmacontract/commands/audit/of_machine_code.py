"""Rates the fused instructions of finished code."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from fmacontract.analysis.harms import Harm
from fmacontract.analysis.kinds import HARMLESS, KINDS, gravity, kind_of
from fmacontract.analysis.screening import may_harm
from fmacontract.analysis.sites import fused_sites, licensed_sites
from fmacontract.commands.audit.reporter import Ratings, Reporter, SiteLabel
from fmacontract.frontends.c.sources import Sources, path_of
from fmacontract.frontends.c.written import WrittenFmas
from fmacontract.ir.model import Instruction
from fmacontract.ir.modes import Modes
from fmacontract.ir.places import Place
from fmacontract.machine.frame.functions import MachineOrigin
from fmacontract.machine.lifters import lift_listing, sketch_listing
from fmacontract.machine.listings import Line, Listing
from fmacontract.machine.objects.code import MachineCode
from fmacontract.machine.objects.reading import read_machine_code
from fmacontract.report.text import counted
from fmacontract.support.collector import collected_at_end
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
        for listing in code.values() if others else code.fusing():
            with collected_at_end():
                # The names in an assumption are looked for in the lifted code.
                if others or self.reporter.unknown_names or not self._clear_by_sketch(code, listing):
                    self._examine(code, listing, others)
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

    def _clear_by_sketch(self, code: MachineCode, listing: Listing) -> bool:
        """Rates every site `low`, if the function's sketch shows that examining it would."""
        sketch = sketch_listing(code, listing)
        if sketch is None or may_harm(sketch.values):
            return False
        cpus = {AS_COMPILED: KINDS[HARMLESS].severity}
        for line in self._contracted(listing, sorted(sketch.fused_lines, key=_position)):
            self._add_low(code, listing, line, cpus)
        return True

    def _examine(self, code: MachineCode, listing: Listing, others: list[Target]) -> None:
        function = lift_listing(code, listing)
        origin = function.module.origin
        assert isinstance(origin, MachineOrigin)
        environment = self.modes.of(function).environment
        fused = fused_sites(function)
        contracted = set(self._contracted(listing, list(dict.fromkeys(filter(None, map(origin.code, fused))))))
        own = {site: sides for site, sides in fused.items() if origin.code(site) in contracted}
        own |= licensed_sites(function, NO_FLAGS)
        pairs = licensed_sites(function, CONTRACT) if others else {}
        fusers = {site: [target for target in others
                         if isinstance(fmt := site.type.element, Format) and target.fast_fma(fmt, environment)]
                  for site in own | pairs}
        choices = {site: sides for site, sides in (pairs | own).items() if site in own or fusers[site]}
        ratings = self.reporter.rate(function, choices, environment)
        for line, site, harm in self._worst_lanes(origin, ratings):
            severity = KINDS[kind_of(harm)].severity
            cpus = {AS_COMPILED: severity if site in own else "unfused"}
            cpus |= {str(target): severity if target in fusers[site] else "unfused" for target in others}
            if harm is None:
                self._add_low(code, listing, line, cpus)
            else:
                place = listing.place_of(line) or _place_before(listing, line)
                self.reporter.add_harm(_label(code, listing, line), place, cpus, site, harm)

    def _worst_lanes(self, origin: MachineOrigin, ratings: Ratings) -> Iterator[tuple[Line, Instruction, Harm | None]]:
        """A packed instruction is lifted lane by lane, and is one site."""
        lanes: dict[Line, list[tuple[Instruction, Harm | None]]] = defaultdict(list)
        for site, harm in ratings.items():
            line = origin.code(site)
            assert line is not None
            is_meant = harm and harm.needs_fma and not self._has_source(site.place)  # An error term wants fusing.
            lanes[line].append((site, None if is_meant else harm))
        for line in sorted(lanes, key=_position):
            yield line, *max(lanes[line], key=lambda lane: gravity(lane[1]))

    def _add_low(self, code: MachineCode, listing: Listing, line: Line, cpus: dict[str, str]) -> None:
        if self.reporter.lists_low:
            self.reporter.add_low(_label(code, listing, line), listing.place_of(line), cpus)
        else:
            self.reporter.unlisted += 1

    def _contracted(self, listing: Listing, fused: list[Line]) -> list[Line]:
        """Those that the source does not ask for. Their lines are looked up only if it may ask for some."""
        files = listing.source_files()
        if files and not any(map(self._written.may_ask, files)):
            return fused
        found = []
        for line in fused:
            place = listing.place_of(line)
            if place and self._written.reason(place):
                self._written_count += 1
            else:
                self._sourceless_count += not self._has_source(place or _place_before(listing, line))
                found.append(line)
        return found

    def _has_source(self, place: Place | None) -> bool:
        if place is None:
            return False
        key = place.location.file, place.directory
        if key not in self._readable:
            self._readable[key] = self._sources.text(path_of(place.location, place.directory)) is not None
        return self._readable[key]


def _position(line: Line) -> tuple[int, int]:
    return line.number, line.address or 0


def _label(code: MachineCode, listing: Listing, line: Line) -> SiteLabel:
    return SiteLabel(listing.title or listing.name, line.text, code.name, line.number, line.address, is_value=False)


def _place_before(listing: Listing, line: Line) -> Place | None:
    """A compiler that merges the ends of two statements gives the result no line. What comes before it is from one."""
    end = bisect_left(listing.lines, _position(line), key=_position)
    return next(filter(None, map(listing.place_of, reversed(listing.lines[max(0, end - MAX_LOOK_BACK):end]))), None)
