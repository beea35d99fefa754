"""`error`: reads IR, C or FPCore, settles the ranges, and measures each output."""

import os
from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from typing import Unpack

from fmacontract.commands.error.display import Accuracies, DisplayedAccuracy
from fmacontract.commands.error.measuring import measure
from fmacontract.commands.error.ranges import GivenRanges, Range, RangeSpec, given_ranges
from fmacontract.commands.error.settings import DEFAULT_TIMEOUT, ErrorSettings
from fmacontract.commands.error.subjects import Measurand, of_core
from fmacontract.frontends.fpcore import reader as fpcore
from fmacontract.frontends.llvm.reader import IR_SUFFIXES, module_of
from fmacontract.ir.modes import ModeOptions, Modes
from fmacontract.ir.names import on_one_line
from fmacontract.report.text import counted
from fmacontract.support import files, overwriting
from fmacontract.support.errors import InputError
from fmacontract.support.progress import status_line
from fmacontract.toolchain import builds
from semantics.terms import flatten, inputs_of, variable

_PICTURE = overwriting.FileKind("picture", rb"\x89PNG|%PDF|<\?xml|<svg")


def error(sources: files.Source | Iterable[files.Source], ranges: RangeSpec = None, *, function: str | None = None,
          samples: int | None = None, seed: int = 0, plot: str | os.PathLike[str] | None = None,
          reference: str | None = None, libm_ulps: float = 0.5, compiler: str | None = None,
          timeout: float = DEFAULT_TIMEOUT, progress: bool = False, **options: Unpack[ModeOptions]) -> Accuracies:
    """Bound and sample the error of each function, as written and fused.

    `ranges` is `(lo, hi)` for every input, `{"x": (lo, hi), "y": 2.0}`, or texts such as `["0:1", "x=1:2"]`.
    `reference` is the function to measure against, such as `"exp(x)"`; without it, only rounding counts.
    """
    settings = ErrorSettings(samples, seed, libm_ulps, timeout)
    reading = _Reading(given_ranges(ranges), Modes(**options), settings, function, reference)
    listed = [sources] if isinstance(sources, str | os.PathLike) else list(sources)
    if plot is not None:
        from fmacontract.commands.error.plots import picture_format

        picture_format(plot)
        overwriting.expect_replaceable(plot, _PICTURE, listed)
    subjects = [subject for source in listed for document in reading.documents(source, compiler)
                for subject in reading.outputs(document)]
    distinct = reading.distinct(subjects)
    results = []
    with status_line(progress) as show:
        for number, (subject, ends) in enumerate(distinct, 1):
            title = f"{on_one_line(subject.name)} ({number} of {len(distinct)})"
            results.append(measure(subject, ends, settings, partial(_show_stage, show, title)))
    notes = [*reading.notes, *(note for result in results for note in result.notes), *reading.modes.notes]
    report = Accuracies([DisplayedAccuracy(**vars(result)) for result in results], list(dict.fromkeys(notes)))
    if plot is not None:
        from fmacontract.commands.error.plots import figure, save

        save(figure(report), plot)
    return report


def _show_stage(show: Callable[[str], None], title: str, stage: str) -> None:
    show(f"{title}: {stage}")


class _Reading:
    def __init__(self, given: GivenRanges, modes: Modes, settings: ErrorSettings, function: str | None,
                 reference: str | None) -> None:
        self.given, self.modes, self.settings = given, modes, settings
        self.function, self.reference = function, reference
        self.notes: list[str] = []

    def documents(self, source: files.Source, compiler: str | None) -> Iterator[files.Document]:
        if not builds.is_build(source):
            yield from map(files.read, files.expand(source, *IR_SUFFIXES, fpcore.SUFFIX))
            return
        from fmacontract.toolchain.compilers import compile_ir

        for compilation in builds.compilations(source, compiler, needs_clang=True):
            if compilation.assumed:
                self.notes.append(f"compiling with `{' '.join(compilation.command)}`; "
                                  "give your command with --compiler")
            made = compile_ir(compilation)
            yield files.Document(f"{made.name} (as IR)", made.data)

    def outputs(self, document: files.Document) -> list[Measurand]:
        is_fpcore = document.name.endswith(fpcore.SUFFIX) or fpcore.looks_like_fpcore(document.data)
        return self._of_fpcore(document) if is_fpcore else self._of_ir(document)

    def _of_ir(self, document: files.Document) -> list[Measurand]:
        from fmacontract.commands.error.of_ir import ModuleReading

        module = module_of(document)
        self.notes += module.notes
        reading = ModuleReading(module, self.modes, self.given, self.settings, self.notes)
        if self.function is not None or not module.functions:
            return [self._with_reference(output) for output in reading.outputs(module.function(self.function))]
        helpers = {call.callee for caller in module.functions for call in caller.instructions()
                   if call.callee != caller.name}
        found: list[Measurand] = []
        for function in module.functions:
            outputs = reading.outputs(function)
            if function.name in helpers and (self.reference or any(map(self._missing_ranges, outputs))):
                self.notes.append(f"{function.name} is measured only as a part of its callers")
            else:
                found += map(self._with_reference, outputs)
        return found

    def _of_fpcore(self, document: files.Document) -> list[Measurand]:
        environment = Modes(needs_cpu=False, **self.modes.options).default().environment
        cores = fpcore.read_fpcore(document.text(), document.name)
        chosen = [core for core in cores if self.function in (None, core.name)]
        if not chosen:
            names = ", ".join(core.name for core in cores[:20])
            raise InputError(f"no FPCore is named '{self.function}'; this file defines {names}", document.name)
        self.notes += [note for core in chosen for note in core.notes]
        subjects = [self._with_reference(of_core(core, document.name, environment)) for core in chosen]
        if len(subjects) == 1:
            return subjects
        return [replace(subject, forms=None, obstacle=f"it has {missing}")
                if (missing := self._missing_ranges(subject)) else subject for subject in subjects]

    def _with_reference(self, subject: Measurand) -> Measurand:
        if self.reference is None or subject.forms is None:
            return subject
        from fmacontract.frontends.fpcore.infix import read_infix

        inputs = {name: variable(name, fmt) for name, fmt in subject.inputs.items()}
        scope = {subject.spelled(name): term for name, term in inputs.items()}
        if len(inputs) == 1:
            scope.setdefault("x", *inputs.values())
        return replace(subject, reference=read_infix(self.reference, scope | inputs, "--reference"),
                       reference_text=self.reference)

    def distinct(self, subjects: list[Measurand]) -> list[tuple[Measurand, dict[str, Range]]]:
        """Each with its ranges, leaving out repeats."""
        self.given.expect_known(name for subject in subjects for name in _names(subject))
        distinct: dict[Hashable, tuple[Measurand, dict[str, Range]]] = {}
        for subject in subjects:
            if missing := self._missing_ranges(subject):
                raise InputError(f"{subject.name} has {missing}", subject.file, subject.line)
            ranges = {name: self._range(subject, name) or (0.0, 0.0) for name in subject.inputs}
            distinct.setdefault(_likeness(subject, ranges), (subject, ranges))
        if repeats := len(subjects) - len(distinct):
            self.notes.append(f"left out: {counted(repeats, 'output')} with the same arithmetic and ranges as an "
                              "earlier one")
        return list(distinct.values())

    def _range(self, subject: Measurand, name: str) -> Range | None:
        return self.given.of(name, subject.spelled(name), subject.ranges.get(name))

    def _missing_ranges(self, subject: Measurand) -> str:
        used = inputs_of(subject.terms)
        missing = [subject.spelled(name) for name in subject.inputs if name in used and not self._range(subject, name)]
        if not missing:
            return ""
        return (f"no range for {', '.join(missing[:20])}: give --range {missing[0]}=LO:HI, "
                "or --range LO:HI for every input")


def _names(subject: Measurand) -> list[str]:
    parameters = subject.function.parameters if subject.function else ()
    return [*subject.source_names.values(), *subject.inputs, *(value.name for value in parameters
                                                                if value.type.is_number)]


def _likeness(subject: Measurand, ranges: dict[str, Range]) -> Hashable:
    """Equal for the lanes and the unrolled copies of one computation."""
    rows, roots = flatten(subject.terms)
    shape = tuple((op, type_, args, ranges.get(detail) if op == "input" else detail)
                  for op, type_, args, _, detail, _, _ in rows)
    return subject.function or id(subject), subject.obstacle, shape, roots
