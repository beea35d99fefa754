"""`error`: reads IR or FPCore, settles the ranges, and measures each output."""

import os
from collections.abc import Hashable, Iterable
from typing import Unpack

from fmacontract.commands.error.measuring import measure
from fmacontract.commands.error.ranges import GivenRanges, Range, RangeSpec, given_ranges
from fmacontract.commands.error.results import Accuracies
from fmacontract.commands.error.subjects import Subject, subject_of_core, subjects_of
from fmacontract.frontends.fpcore import reader as fpcore
from fmacontract.frontends.llvm.reader import IR_SUFFIXES, module_of
from fmacontract.ir.modes import ModeOptions, Modes
from fmacontract.report.text import counted
from fmacontract.support import files
from fmacontract.support.errors import InputError
from semantics.terms import flatten, inputs_of

MAX_SAMPLES = 1_000_000


def error(sources: files.Source | Iterable[files.Source], ranges: RangeSpec = None, *, function: str | None = None,
          samples: int | None = None, seed: int = 0, plot: str | os.PathLike[str] | None = None,
          **options: Unpack[ModeOptions]) -> Accuracies:
    """Bound and sample the rounding error of each function, as written and fused.

    `ranges` is `(lo, hi)` for every input, `{"x": (lo, hi), "y": 2.0}`, or texts such as `["0:1", "x=1:2"]`.
    """
    if (samples is not None and not 1 <= samples <= MAX_SAMPLES) or seed < 0:
        raise InputError(f"--samples must be from 1 to {MAX_SAMPLES}, and --seed must not be negative")
    given, modes = given_ranges(ranges), Modes(**options)
    if plot is not None:
        from fmacontract.commands.error.plots import picture_format

        picture_format(plot)
    notes: list[str] = []
    subjects = [subject for source in files.expand(sources, *IR_SUFFIXES, fpcore.SUFFIX)
                for subject in _read(source, modes, function, notes)]
    given.expect_known(name for subject in subjects for name in [*subject.source_names.values(), *subject.inputs])
    distinct: dict[Hashable, tuple[Subject, dict[str, Range]]] = {}
    for subject in subjects:
        settled = _ranges_of(subject, given)
        distinct.setdefault(_likeness(subject, settled), (subject, settled))
    if repeats := len(subjects) - len(distinct):
        notes.append(f"left out: {counted(repeats, 'output')} with the same arithmetic and ranges as an earlier one")
    report = Accuracies([measure(*pair, samples, seed) for pair in distinct.values()], [*notes, *modes.notes])
    if plot is not None:
        from fmacontract.commands.error.plots import figure, save

        save(figure(report), plot)
    return report


def _read(source: files.Source, modes: Modes, function: str | None, notes: list[str]) -> list[Subject]:
    document = files.read(source)
    if not (document.name.endswith(fpcore.SUFFIX) or fpcore.looks_like_fpcore(document.data)):
        module = module_of(document, whole=True)
        notes += module.notes
        return list(subjects_of(module, modes, function, notes))
    environment = Modes(needs_cpu=False, **modes.options).default().environment
    cores = fpcore.read_fpcore(document.text(), document.name)
    notes += [note for core in cores for note in core.notes]
    subjects = [subject_of_core(core, document.name, environment) for core in cores]
    chosen = [subject for subject in subjects if function in (None, subject.name)]
    if not chosen:
        names = ", ".join(subject.name for subject in subjects[:20])
        raise InputError(f"no FPCore is named '{function}'; this file defines {names}", document.name)
    return chosen


def _likeness(subject: Subject, ranges: dict[str, Range]) -> Hashable:
    """Equal for the lanes and the unrolled copies of one computation."""
    rows, roots = flatten(subject.forms or ())
    shape = tuple((op, type_, args, ranges.get(detail) if op == "input" else detail)
                  for op, type_, args, _, detail, _, _ in rows)
    return subject.function or id(subject), subject.obstacle, shape, roots


def _ranges_of(subject: Subject, given: GivenRanges) -> dict[str, Range]:
    used = inputs_of(subject.forms or ())
    ranges = {name: given.of(name, subject.spelled(name), subject.ranges.get(name)) for name in subject.inputs}
    if missing := [subject.spelled(name) for name, ends in ranges.items() if ends is None and name in used]:
        raise InputError(f"{subject.name} has no range for {', '.join(missing[:20])}: give --range {missing[0]}=LO:HI, "
                         "or --range LO:HI for every input", subject.file, subject.line)
    return {name: ends or (0.0, 0.0) for name, ends in ranges.items()}
