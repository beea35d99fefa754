"""Makes the patch that stops fusion on some lines, and verifies it by compiling again."""

import difflib
import os
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from fmacontract.frontends.c.sources import Sources, is_system_file, own_part
from fmacontract.ir.places import Place
from fmacontract.remedies.advice import remedy_for
from fmacontract.remedies.recompiling import Recompiler, include_folders, source_line
from fmacontract.remedies.rewriting import FileLine, Rewritten, SourceRewriter
from fmacontract.remedies.widening import GrowingPatch
from fmacontract.report.text import counted
from fmacontract.toolchain.builds import DATABASE, Compilation
from fmacontract.toolchain.compilers import CompilerError

_LINES_NAMED = 8
_LAST_RESORT = "compile the file with -ffp-contract=off"


class SourcePatch(NamedTuple):
    diff: str  # Empty if no line could be patched.
    notes: tuple[str, ...]  # What was verified, and the remedy for each line that the diff does not mend.


def make_patch(places: Iterable[Place], compilations: Sequence[Compilation] | None = ()) -> SourcePatch:
    """`compilations` are the build's commands, where they are known. None says that there is no time to compile."""
    sources = Sources(include_folders(compilations or ()))
    obstacles: dict[str, set[FileLine]] = defaultdict(set)
    for line in sorted({source_line(own_part(place)) for place in places}):
        obstacles[_obstacle(line, sources)].add(line)
    wanted = obstacles.pop("", set())
    notes = [f"no patch for {_listed(lines)}. {obstacle}" for obstacle, lines in obstacles.items()]
    if not wanted:
        return SourcePatch("", tuple(notes))
    patch = GrowingPatch(wanted, SourceRewriter(sources), lambda line: not _obstacle(line, sources))
    notes += _verify(patch, compilations, sources)
    rewriting = patch.rewriting
    if added := patch.cares.keys() - wanted - set(rewriting.untouched):
        notes.append(f"the patch also covers {_listed(added)}, whose sums would still be fused in those lines' stead")
    if rewriting.shared_macros:
        notes.append(f"most uses of {', '.join(rewriting.shared_macros)} need the patch, so it changes them all")
    root = _root_of(rewriting.files)
    if root != Path.cwd():
        notes.append(f"the sources are outside this folder: apply the patch in {root}")
    diff = "".join(line for path, file in sorted(rewriting.files.items()) for line in _diff(path, file, root))
    return SourcePatch(diff, tuple(notes))


def _obstacle(line: FileLine, sources: Sources) -> str:
    if remedy := remedy_for(line.path):
        return remedy
    if is_system_file(line.path):
        return "That is the system's header: compile the files that use it with -ffp-contract=off"
    if sources.line(line.path, line.number or 1) is None:
        return "The source is not there to read"
    return ""


def _verify(patch: GrowingPatch, compilations: Sequence[Compilation] | None, sources: Sources) -> list[str]:
    if compilations is None:
        return _unverified(patch, "")
    recompiler = Recompiler(compilations, sources)
    users = recompiler.users_of(line.path for line in patch.cares)
    if not users:
        return _unverified(patch, ", since no command that compiles these files is known")
    wanted, is_guessed = set(patch.cares), any(user.assumed for user in users)
    try:
        before, after = patch.settle(recompiler, users)
    except CompilerError as error:
        return _unverified(patch, f"; give the build's {DATABASE}: {error}" if is_guessed else f": {error}")
    notes = []
    if mended := (wanted & before) - after:
        guess = ", with flags that are partly guessed" if is_guessed else ""
        notes.append(f"verified by compiling {counted(len(users), 'file')} again{guess}: no fusion is left on "
                     f"{counted(len(mended), 'line')}")
    if left := patch.cares.keys() & after:
        notes.append(f"still fused after the patch: {_listed(left)}; {_LAST_RESORT}")
    if unseen := wanted - before - after:
        notes += _unverified(patch, f" for {_listed(unseen)}, which the known commands do not fuse", among=unseen)
    return notes


def _unverified(patch: GrowingPatch, why: str, among: set[FileLine] | None = None) -> list[str]:
    """With no compiler to ask, a line that has no sum is followed back through the source."""
    untouched = {line for line in patch.rewriting.untouched if among is None or line in among}
    untouched -= patch.follow_sources(untouched)
    notes = [f"the patch is not verified{why}"] if patch.rewriting.files else []
    if untouched:
        notes.append(f"no patch for {_listed(untouched)}, where no sum could be found to edit: {_LAST_RESORT}")
    return notes


def _listed(lines: Collection[FileLine]) -> str:
    more = f" and {len(lines) - _LINES_NAMED} more" if len(lines) > _LINES_NAMED else ""
    return ", ".join(map(str, sorted(lines)[:_LINES_NAMED])) + more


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
