"""Finds the source lines whose fusion makes a command fail, or changes what it prints."""

import math
import os
import re
import shlex
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from fmacontract.commands.blame.investigation import Investigation
from fmacontract.commands.blame.results import Blame, BlamedLine, Conclusion
from fmacontract.commands.blame.runs import CommandRunner, RunSettings
from fmacontract.commands.blame.suspects import FusedSite, Suspects
from fmacontract.frontends.c.sources import Sources, path_of
from fmacontract.ir.names import on_one_line
from fmacontract.ir.places import Location, Place
from fmacontract.remedies.advice import remedy_for
from fmacontract.remedies.patch import make_patch
from fmacontract.remedies.recompiling import include_folders
from fmacontract.remedies.recorded import recorded_compilations
from fmacontract.support import files
from fmacontract.support.errors import InputError
from fmacontract.support.overwriting import PATCH, expect_replaceable
from fmacontract.support.progress import status_line
from fmacontract.toolchain import builds


def blame(command: str | Sequence[files.Source], *, binaries: files.Source | Iterable[files.Source] = (),
          patch: files.Source | None = None, compile_commands: files.Source | None = None,
          ignore: str | Iterable[str] = (), stdin: files.Source | None = None, timeout: float | None = None,
          budget: float | None = None, jobs: int = 1, include_written: bool = False, progress: bool = False) -> Blame:
    """The source lines whose fusion makes `command` fail or, if it passes, changes what it prints.

    The keywords are the command line's options. On KeyboardInterrupt it returns what it knows, with `interrupted` set.
    """
    if not sys.platform.startswith("linux"):
        raise InputError("`blame` runs on Linux only; `audit` reads binaries on any system")
    settings = _settings(command, ignore, stdin, timeout, budget, jobs)
    _require_patch_path(patch)
    named = [binaries] if isinstance(binaries, str | os.PathLike) else list(binaries)
    compilations, notes = _compilations(compile_commands, named or settings.command[:1])
    suspects = Suspects(Sources(include_folders(compilations)), include_written)
    suspects.gather(settings.command[0], named)
    investigation = Investigation(suspects, settings.jobs)
    with status_line(progress) as show:
        conclusion, summary, runs = _conclude(investigation, settings, suspects, show)
        notes += [*suspects.notes, *investigation.notes]
        kept = sorted(investigation.narrowing.kept) if investigation.narrowing else []
        needed = investigation.narrowing.needed if investigation.narrowing else set()
        blamed = [suspects.lines[index] for index in kept]
        lines = [_blamed(suspects.lines[index], index in needed, suspects) for index in kept]
        diff = None
        try:
            # After Ctrl-C or the budget, nobody wants to wait for a compiler or an audit.
            is_whole = conclusion is Conclusion.CONFIRMED
            if patch is not None:
                show("making the patch")
                diff = _write_patch(patch, blamed, suspects, compilations if is_whole else None, notes)
            if is_whole:
                show("asking audit for reasons")
                lines = _with_reasons(lines, blamed, suspects)
        except KeyboardInterrupt:
            investigation.interrupted = True
            notes.append("interrupted after the search, so the patch or audit's reasons are missing")
    if patch is None:
        notes += filter(None, (remedy_for(line.location.file) for line in lines if line.location))
    return Blame(lines, notes, conclusion=conclusion, summary=summary, runs=runs, suspects=len(suspects.lines),
                 interrupted=investigation.interrupted, patch=diff)


def _settings(command: str | Sequence[files.Source], ignore: str | Iterable[str], stdin: files.Source | None,
              timeout: float | None, budget: float | None, jobs: int) -> RunSettings:
    try:
        words = shlex.split(command) if isinstance(command, str) else [os.fspath(word) for word in command]
    except ValueError as error:
        raise InputError(f"cannot split the command into words: {error}") from None
    if not words:
        raise InputError("name the command to run, as in `fmacontract blame -- ./test`")
    for name, seconds in (("timeout", timeout), ("budget", budget)):
        if seconds is not None and not seconds > 0:
            raise InputError(f"--{name} is a number of seconds above 0, not {seconds}")
    if jobs < 0:
        raise InputError(f"the number of jobs cannot be {jobs}; 0 means one for each core")
    patterns = [_pattern(text) for text in ([ignore] if isinstance(ignore, str) else ignore)]
    return RunSettings(words, b"" if stdin is None else files.read(stdin).data, patterns, timeout,
                       time.monotonic() + (budget or math.inf), jobs or os.cpu_count() or 1)


def _pattern(text: str) -> re.Pattern[str]:
    try:
        return re.compile(text, re.MULTILINE)
    except re.error as error:
        raise InputError(f"--ignore '{text}' is not a regular expression: {error}") from None


def _compilations(database: files.Source | None,
                  binaries: Sequence[files.Source]) -> tuple[list[builds.Compilation], list[str]]:
    """From the database named, or else the nearest one above the first binary. Also gives a note if that is unfit."""
    if database is not None:
        if not os.path.isdir(database) and Path(database).suffix != ".json":
            raise InputError(f"--compile-commands takes {builds.DATABASE} or its folder", os.fspath(database))
        return builds.compilations(database), []
    nearest = next(filter(builds.is_build, Path(binaries[0]).absolute().parents), None)
    try:
        return builds.compilations(nearest) if nearest else [], []
    except InputError as error:
        return [], [f"not used: {error}"]


def _require_patch_path(patch: files.Source | None) -> None:
    """Before the search, which may take hours."""
    expect_replaceable(patch, PATCH)
    if patch is not None and (os.path.isdir(patch) or not Path(patch).absolute().parent.is_dir()):
        raise InputError("cannot write the patch here", os.fspath(patch))


def _conclude(investigation: Investigation, settings: RunSettings, suspects: Suspects,
              show: Callable[[str], None]) -> tuple[Conclusion, str, int]:
    if not suspects.lines:
        names = ", ".join(binary.name for binary in suspects.binaries.values())
        return Conclusion.NOT_FUSION, (f"Fusion in {names} is not the cause: no contraction is there to split. Name "
                                       "any other program or library that the command uses with --binary."), 0

    def state() -> str:
        if investigation.narrowing is None:
            return f"run {runner.count + 1}: checking that fusion is the cause"
        kept, needed = len(investigation.narrowing.kept), len(investigation.narrowing.needed)
        return f"run {runner.count + 1}: {kept} of {len(suspects.lines)} lines left, {needed} of them needed"

    with tempfile.TemporaryDirectory(prefix="fmacontract-") as folder:
        runner = CommandRunner(settings, suspects, Path(folder), lambda: show(state()))
        return *investigation.conclude(runner), runner.count


def _blamed(sites: Sequence[FusedSite], needed: bool, suspects: Suspects) -> BlamedLine:
    places = sorted(site.place for site in sites if site.place)
    location = text = None
    if places:
        location = _shown(places[0].location, places[0].directory)
        text = suspects.sources.line(path_of(places[0].location, places[0].directory), location.line)
    chains = sorted({tuple(_shown(caller, place.directory) for caller in place.inlined_at) for place in places})
    by_lines = {tuple(caller[:2] for caller in chain): chain for chain in chains if chain}
    names = dict.fromkeys(suspects.binaries[site.path].name for site in sites)
    return BlamedLine(sites[0].function, location, tuple(by_lines.values()), text, tuple(names), len(sites), needed)


def _with_reasons(lines: list[BlamedLine], blamed: list[list[FusedSite]], suspects: Suspects) -> list[BlamedLine]:
    from fmacontract.commands.blame.reasons import audit_reasons

    return [replace(line, reason=reason) for line, reason in zip(lines, audit_reasons(blamed, suspects), strict=True)]


def _shown(location: Location, directory: str) -> Location:
    return location._replace(file=on_one_line(files.shown_path(path_of(location, directory))))


def _recorded(sites: Sequence[FusedSite], suspects: Suspects) -> list[builds.Compilation]:
    return [compilation for path, binary in suspects.binaries.items()
            for compilation in recorded_compilations(binary, (site.address for site in sites if site.path == path))]


def _patched_place(site: FusedSite, suspects: Suspects) -> Place | None:
    """Code without a line is known to `make_patch` by its file and function."""
    unit = suspects.binaries[site.path].sources.unit_at(site.address)
    return site.place or (unit and Place(Location(unit.file, 0, 0), (), unit.directory, site.symbol))


def _write_patch(path: files.Source, blamed: list[list[FusedSite]], suspects: Suspects,
                 compilations: Sequence[builds.Compilation] | None, notes: list[str]) -> str:
    """`compilations` is None where the patch is not to be verified."""
    places = {site: _patched_place(site, suspects) for sites in blamed for site in sites}
    if compilations is not None:
        listed = {compilation.source.resolve() for compilation in compilations}
        recorded = _recorded(list(places), suspects)
        compilations = [*compilations, *(each for each in recorded if each.source.resolve() not in listed)]
    made = make_patch(filter(None, places.values()), compilations)
    notes += made.notes
    if unplaced := sorted({site.function for site, place in places.items() if place is None}):
        notes.append(f"no patch for {', '.join(unplaced)}, whose source lines are not known: compile with -g")
    if made.diff:
        files.write(path, made.diff)
    else:
        notes.append(f"nothing to patch, so {os.fspath(path)} was not written")
    return made.diff
