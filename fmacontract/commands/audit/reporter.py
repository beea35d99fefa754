"""Turns rated sites into findings, and collects what else the user should know."""

import os
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache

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


class Reporter:
    def __init__(self, premises: Sequence[Premise], needs_aliases: bool) -> None:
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

    def add(self, site: Instruction, place: Place | None, harm: Harm | None, cpus: Mapping[str, str],
            address: int | None = None) -> None:
        shown = place and self._shown(place)
        finding = Finding(on_one_line(site.function.name), site.name, site.function.module.name, site.line,
                          shown and shown.location, cpus=dict(cpus), inlined_at=shown.inlined_at if shown else (),
                          address=address, own_place=place and self._shown(own_part(place)))
        if harm is not None:
            kind, spelled = kind_of(harm), harm.witness.spelled
            others = [other for other in KINDS if other not in (kind, HARMLESS) and self._needs_aliases]
            inputs = tuple((spelled(term.label), bits) for term, bits in harm.given.items())
            finding = replace(
                finding, kind=kind, message=sentence(site, harm), remedy=remedy(site, finding.own_place, harm),
                witness=harm.witness, fingerprint=fingerprint(site, kind),
                aliases=tuple(fingerprint(site, other) for other in others),
                evidence=Evidence(harm.inquiry, inputs, consumer_noun(harm)))
        self.findings.append(finding)

    def _shown(self, place: Place) -> Place:
        """With paths that work from the current folder."""

        def shown(location: Location) -> Location:
            return Location(self._shown_file(location.file, place.directory), location.line, location.column)

        return Place(shown(place.location), tuple(map(shown, place.inlined_at)))


def _shown_file(file: str, directory: str) -> str:
    path = path_of(Location(file, 0, 0), directory)
    return on_one_line(shown_path(path) if os.path.exists(path) else file)
