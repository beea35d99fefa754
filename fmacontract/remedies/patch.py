"""Makes the patch that stops fusion on some lines, and verifies it by compiling again."""

import difflib
import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from fmacontract.frontends.c.sources import Sources, is_system_file, own_part
from fmacontract.ir.places import Place
from fmacontract.remedies.advice import remedy_for
from fmacontract.remedies.lines import Care
from fmacontract.remedies.recompiling import Contraction, Recompiler, include_folders, source_line
from fmacontract.remedies.rewriting import Rewriter, Rewriting, Rewritten, SourceLine
from fmacontract.report.text import counted
from fmacontract.toolchain.builds import Compilation
from fmacontract.toolchain.compilers import CompilerError

_MOST_ROUNDS = 6
_LINES_NAMED = 8
_LAST_RESORT = "compile the file with -ffp-contract=off"


class SourcePatch(NamedTuple):
    diff: str  # Empty if no line could be patched.
    notes: tuple[str, ...]  # What was verified, and the remedy for each line that the diff does not mend.


def make_patch(places: Iterable[Place], compilations: Sequence[Compilation] = ()) -> SourcePatch:
    """`compilations` are the build's commands, where they are known."""
    sources = Sources(include_folders(compilations))
    lines = {source_line(place.location, place.directory) for place in map(own_part, places)}
    obstacles: dict[str, list[SourceLine]] = defaultdict(list)
    for line in sorted(lines):
        obstacles[_obstacle(line, sources)].append(line)
    patcher = _Patcher(obstacles.pop("", []), sources)
    notes = [f"no patch for {_listed(found)}. {obstacle}" for obstacle, found in obstacles.items()]
    if patcher.rewriting.files:
        notes += patcher.verify(Recompiler(compilations, sources))
    rewriting = patcher.rewriting
    if rewriting.untouched:
        notes.append(f"no patch for {_listed(rewriting.untouched)}, where no sum could be found to edit: "
                     f"{_LAST_RESORT}")
    if rewriting.shared_macros:
        notes.append(f"most uses of {', '.join(rewriting.shared_macros)} need the patch, so it changes them all")
    root = _root_of(rewriting.files)
    if root != Path.cwd():
        notes.append(f"the sources are outside this folder: apply the patch in {root}")
    diff = "".join(line for path, file in sorted(rewriting.files.items()) for line in _diff(path, file, root))
    return SourcePatch(diff, tuple(notes))


def _obstacle(line: SourceLine, sources: Sources) -> str:
    if remedy := remedy_for(line.path):
        return remedy
    if is_system_file(line.path):
        return "That is the system's header: compile the files that use it with -ffp-contract=off"
    if sources.line(line.path, line.number) is None:
        return "The source is not there to read"
    return ""


class _Patcher:
    def __init__(self, lines: Iterable[SourceLine], sources: Sources) -> None:
        self._sources, self._rewriter = sources, Rewriter(sources)
        self._cares = dict.fromkeys(lines, Care.PRODUCTS)
        self._added: list[SourceLine] = []
        self.rewriting: Rewriting = self._rewriter.rewrite(self._cares)

    def verify(self, recompiler: Recompiler) -> list[str]:
        """Widens the patch until its lines are no longer fused. Gives the notes."""
        compilations = recompiler.users_of(line.path for line in self._cares)
        if not compilations:
            return ["the patch is not verified, since no command that compiles these files is known"]
        try:
            before = recompiler.contractions(compilations, {})
            after = recompiler.contractions(compilations, self.rewriting.files)
            for _ in range(_MOST_ROUNDS):
                if not self._widen(before, after):
                    break
                after = recompiler.contractions(compilations, self.rewriting.files)
        except CompilerError as error:
            return [f"the patch is not verified: {error}"]
        return list(self._verdict({each.line for each in before}, {each.line for each in after}, len(compilations)))

    def _widen(self, before: set[Contraction], after: set[Contraction]) -> bool:
        """One vector instruction may serve several lines and be known by one. The others show once that is patched."""
        uncovered = {each.line for each in after - before if _is_beside(each, before - after, self._cares)}
        added = sorted(line for line in uncovered - self._cares.keys() if not _obstacle(line, self._sources))
        self._added += added
        stubborn = {each.line for each in after} & self._cares.keys()
        self._cares |= dict.fromkeys(added, Care.PRODUCTS)
        while True:
            stubborn = {line for line in stubborn if self._cares[line] < max(Care)}
            self._cares |= {line: Care(self._cares[line] + 1) for line in stubborn}
            previous, self.rewriting = self.rewriting, self._rewriter.rewrite(self._cares)
            if self.rewriting.files != previous.files or not stubborn:
                return self.rewriting.files != previous.files

    def _verdict(self, before: set[SourceLine], after: set[SourceLine], file_count: int) -> Iterator[str]:
        patched = self._cares.keys() - set(self.rewriting.untouched)
        if self._added:
            yield f"the patch also covers {_listed(self._added)}, whose fusion was hidden behind another line's"
        if mended := (patched & before | set(self._added)) - after:
            yield (f"verified by compiling {counted(file_count, 'file')} again: no fusion is left on "
                   f"{counted(len(mended), 'patched line')}")
        if left := patched & after:
            yield f"still fused after the patch: {_listed(sorted(left))}; {_LAST_RESORT}"
        if unseen := patched - before - after - set(self._added):
            yield f"not verified for {_listed(sorted(unseen))}, which the known commands do not fuse anyway"


def _is_beside(new: Contraction, gone: set[Contraction], patched: Mapping[SourceLine, Care]) -> bool:
    """Whether a patched line's fusion vanished from a file in which this one appeared."""
    files = {line.path for line in (new.line, *new.callers)}
    return any(each.line in patched and files & {line.path for line in (each.line, *each.callers)} for each in gone)


def _listed(lines: Sequence[SourceLine]) -> str:
    more = f" and {len(lines) - _LINES_NAMED} more" if len(lines) > _LINES_NAMED else ""
    return ", ".join(map(str, lines[:_LINES_NAMED])) + more


def _root_of(paths: Iterable[Path]) -> Path:
    """`patch` and `git apply` refuse a path that leaves the folder."""
    folders = [path.parent for path in paths]
    if all(folder.is_relative_to(Path.cwd()) for folder in folders):
        return Path.cwd()
    common = Path(os.path.commonpath(folders))
    return next((folder for folder in (common, *common.parents) if os.path.exists(folder / ".git")), common)


def _diff(path: Path, file: Rewritten, root: Path) -> Iterator[str]:
    name = path.relative_to(root).as_posix()
    if " " in name:
        name += "\t"  # Tells `patch` where the name ends.
    old, new = (re.findall(r"[^\n]*\n|[^\n]+", text) for text in (file.old, file.new))
    for line in difflib.unified_diff(old, new, f"a/{name}", f"b/{name}"):
        yield line if line.endswith("\n") else f"{line}\n\\ No newline at end of file\n"
