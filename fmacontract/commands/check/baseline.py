"""A file of accepted verdicts, so that CI fails only on new ones."""

import json
import os
from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

from fmacontract.report.judgement import Judgement
from fmacontract.report.results import Report, Status
from fmacontract.report.text import counted
from fmacontract.support import files
from fmacontract.support.baselines import read_entries
from fmacontract.support.errors import InputError
from fmacontract.support.overwriting import FileKind

VERSION = 1
_KEY = "fmacontract-verdicts"
VERDICTS = FileKind("baseline of `check`", rb'\{\s*"fmacontract-verdicts"\s*:')
_UNDECIDED = "undecided"


class Accepted(NamedTuple):
    """Free of folders, lines and witnesses, so that it changes only when the verdicts do."""

    file: str
    name: str
    cause: str

    @classmethod
    def of(cls, judgement: Judgement) -> "Accepted":
        cause = (judgement.cause or "wrong") if judgement.verdict == "wrong" else _UNDECIDED
        return cls(os.path.basename(judgement.file or ""), judgement.name, cause)


def write_baseline(path: files.Source, judgements: Iterable[Judgement]) -> set[Accepted]:
    accepted = {Accepted.of(judgement) for judgement in judgements if judgement.status is not Status.OK}
    entries = [entry._asdict() for entry in sorted(accepted)]
    files.write(path, json.dumps({_KEY: VERSION, "verdicts": entries}, indent=1) + "\n")
    return accepted


def read_baseline(source: files.Source) -> set[Accepted]:
    document = files.read(source)
    accepted = set()
    for number, entry in enumerate(read_entries(document, _KEY, VERSION, "verdicts", "check"), 1):
        fields = [entry.get(name) for name in Accepted._fields]
        if not all(isinstance(field, str) for field in fields):
            raise InputError(f'verdict {number} needs a "file", a "name" and a "cause"', document.name)
        accepted.add(Accepted(*map(str, fields)))
    return accepted


def accepting(report: Report[Judgement], accepted: set[Accepted]) -> Report[Judgement]:
    """A function that is known to be wrong may also come out undecided, as on a slower machine."""
    tolerated = accepted | {entry._replace(cause=_UNDECIDED) for entry in accepted}
    results = [replace(judgement, in_baseline=True)
               if judgement.status is not Status.OK and Accepted.of(judgement) in tolerated else judgement
               for judgement in report]
    proved = {Accepted.of(judgement)[:2] for judgement in report if judgement.status is Status.OK}
    notes = list(report.notes)
    if mended := sum(entry[:2] in proved for entry in accepted):
        notes.append(f"{counted(mended, 'function')} of the baseline can now be proved; --write-baseline drops them")
    return Report(results, notes)
