"""Turns rated sites into findings, and collects what else the user should know."""

import os
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache
from typing import Any, NamedTuple

from fmacontract.analysis.harms import Examination, Harm
from fmacontract.analysis.kinds import HARMLESS, KINDS, consumer_noun, kind_of, sentence
from fmacontract.analysis.preconditions import Premise
from fmacontract.analysis.sites import Choices
from fmacontract.analysis.whole_runs import Allowance, witness_by_running
from fmacontract.commands.audit.findings import Evidence, Finding
from fmacontract.commands.audit.fingerprints import fingerprint
from fmacontract.commands.audit.remedies import remedy
from fmacontract.frontends.c.sources import own_part, path_of
from fmacontract.ir.model import Function, Instruction
from fmacontract.ir.names import on_one_line
from fmacontract.ir.places import Location, Place
from fmacontract.report.text import counted
from fmacontract.support.files import shown_path
from semantics.environment import Environment

RUN_STEPS = 60_000  # For all the runs that look for witnesses.
RUNS_PER_LINE = 3

Ratings = dict[Instruction, Harm | None]


class SiteLabel(NamedTuple):
    """In the file that was read. `site` is the name of a value, or else the text of a machine instruction."""

    function: str
    site: str
    file: str
    line: int
    address: int | None = None
    is_value: bool = True


class Reporter:
    """Unless it `lists_low` sites, those are only counted, which spares looking up their source lines."""

    def __init__(self, premises: Sequence[Premise], needs_aliases: bool, lists_low: bool) -> None:
        self.lists_low = lists_low
        self.unlisted = 0
        self.findings: list[Finding] = []
        self.notes: list[str] = []
        self.gaps: list[str] = []
        self.spared = 0  # Licensed sites that the targets do not fuse.
        self.unknown_names = {name for premise in premises for name in premise.names}
        self._premises, self._needs_aliases = premises, needs_aliases
        self._allowance = Allowance(RUN_STEPS)
        self._runs: Counter[object] = Counter()
        self._shown_file = cache(_shown_file)

    def all_notes(self) -> list[str]:
        notes = list(self.notes)
        if self.spared:
            notes.append(f"not fused on this target: {counted(self.spared, 'licensed site')}; name another CPU with "
                         "--mcpu, or rate them all with --any-cpu")
        if self.unknown_names:
            notes.append(f"--assume: no function with a site has a float named {', '.join(sorted(self.unknown_names))}"
                         "; names come from debug information, and those of fields only from clang")
        return notes

    def rate(self, function: Function, choices: Choices, environment: Environment,
             split: Sequence[Instruction] = ()) -> Ratings:
        if not choices and not split:
            return {}
        examination = Examination(function, choices, environment, self._premises)
        if self.unknown_names:
            self.unknown_names -= examination.named.keys()
        harms = {site: self._reached(examination, site, harm) for site, harm in examination.harms(split).items()}
        return {**dict.fromkeys(choices), **harms}

    def _reached(self, examination: Examination, site: Instruction, harm: Harm) -> Harm:
        """Running is slow, and a few copies of a source line say it all."""
        if harm.witness.reachable:
            return harm
        line = (place.location[:2] if (place := site.place) else site.function.name), kind_of(harm)
        self._runs[line] += 1
        witness = witness_by_running(examination, harm, self._allowance) if self._runs[line] <= RUNS_PER_LINE else None
        return replace(harm, witness=witness, unfused=witness.unfused, fused=witness.fused) if witness else harm

    def add_low(self, label: SiteLabel, place: Place | None, cpus: Mapping[str, str]) -> None:
        self.findings.append(self._finding(label, place, cpus))

    def add_harm(self, label: SiteLabel, place: Place | None, cpus: Mapping[str, str], site: Instruction,
                 harm: Harm) -> None:
        kind = kind_of(harm)
        others = [other for other in KINDS if other not in (kind, HARMLESS) and self._needs_aliases]
        inputs = tuple((harm.witness.spelled(term.label), bits) for term, bits in harm.given.items())
        self.findings.append(self._finding(
            label, place, cpus, kind=kind, message=sentence(site, harm),
            remedy=remedy(site, place and own_part(place), harm),
            witness=harm.witness, fingerprint=fingerprint(site, kind),
            aliases=tuple(fingerprint(site, other) for other in others),
            evidence=Evidence(harm.inquiry, inputs, consumer_noun(harm))))

    def _finding(self, label: SiteLabel, place: Place | None, cpus: Mapping[str, str], **rating: Any) -> Finding:
        shown = place and self._shown(place)
        return Finding(on_one_line(label.function), label.site, label.file, label.line, shown and shown.location,
                       cpus=dict(cpus), inlined_at=shown.inlined_at if shown else (), address=label.address,
                       own_place=place and self._shown(own_part(place)), is_value=label.is_value, **rating)

    def _shown(self, place: Place) -> Place:
        """With paths that work from the current folder."""

        def shown(location: Location) -> Location:
            return Location(self._shown_file(location.file, place.directory), location.line, location.column)

        return Place(shown(place.location), tuple(map(shown, place.inlined_at)))


def _shown_file(file: str, directory: str) -> str:
    path = path_of(Location(file, 0, 0), directory)
    return on_one_line(shown_path(path) if os.path.exists(path) else file)
