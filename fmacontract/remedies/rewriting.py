"""Gathers the edits of many lines into new files. A macro is changed where it stands, or copied for those lines."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from fmacontract.frontends.c.brackets import Item
from fmacontract.frontends.c.feeding import feeding_lines
from fmacontract.frontends.c.programs import CProgram
from fmacontract.frontends.c.sources import Sources
from fmacontract.frontends.c.tokens import Macro, SourceText
from fmacontract.machine.listings import demangled
from fmacontract.remedies import barrier
from fmacontract.remedies.lines import Care, Edit, LineEditor, SumEdits
from fmacontract.support.files import shown_path
from fmacontract.toolchain.builds import CXX, C

_COPY_SUFFIX = "_UNFUSED"
_MANY_USES = 20


class FileLine(NamedTuple):
    path: Path  # Absolute, with links resolved.
    number: int  # 0 for code that the compiler moved or merged, and gave no line.
    symbol: str = ""  # The function, for such code only.

    def __str__(self) -> str:
        return f"{shown_path(self.path)}:{self.number or demangled(self.symbol)}"


class Rewritten(NamedTuple):
    old: str
    new: str
    insertions: tuple[tuple[int, int], ...]  # The old number of the line after each block of new ones, and their count.

    def old_line(self, number: int) -> int:
        for following, count in self.insertions:
            if number >= following:
                number = max(number - count, following)
        return number


class Rewriting(NamedTuple):
    files: dict[Path, Rewritten]
    untouched: list[FileLine]  # Lines for which no edit was found.
    shared_macros: list[str]  # Changed where they stand, though other lines use them too.


class SourceRewriter:
    def __init__(self, sources: Sources) -> None:
        self._sources = sources
        self._editors: dict[SourceText, LineEditor] = {}

    def rewrite(self, lines: Mapping[FileLine, Care]) -> Rewriting:
        """Each line's file must be readable."""
        plan = _Plan()
        untouched = [line for line, care in sorted(lines.items()) if not self._add_line(plan, line, care)]
        in_place, shared = self._macros_changed_in_place(plan, lines)
        edits = plan.all_edits(in_place)
        is_nested = bool(plan.macros) or any(map(_nests, edits.values()))
        files = {Path(source.name): _rewritten(source, found, is_nested) for source, found in edits.items() if found}
        return Rewriting(files, untouched, shared)

    def lines_behind(self, line: FileLine, known: Collection[FileLine]) -> set[FileLine]:
        """The nearest lines with a sum to edit, outside `known`, whose values reach `line`."""
        found, seen, pending = set(), {line}, [line]
        while pending:
            current = pending.pop()
            for source, number in feeding_lines(self._editor_of(current).program, current.number):
                earlier = FileLine(Path(source.name), number)
                if earlier not in seen:
                    seen.add(earlier)
                    if earlier not in known and self._editor(source).line_changes(number, Care.PRODUCTS).edits:
                        found.add(earlier)
                    else:
                        pending.append(earlier)
        return found

    def _editor_of(self, line: FileLine) -> LineEditor:
        source = self._sources.read(line.path)
        assert source is not None
        return self._editor(source)

    def _editor(self, source: SourceText) -> LineEditor:
        if source not in self._editors:
            self._editors[source] = LineEditor(CProgram(source, self._sources))
        return self._editors[source]

    def _add_line(self, plan: "_Plan", line: FileLine, least: Care) -> bool:
        editor = self._editor_of(line)
        for care in list(Care)[least:]:
            changes = editor.line_changes(line.number, care)
            macros = _macros_to_change(editor, changes.calls, care)
            if changes.edits or macros:
                plan.add(editor.program.source, changes, macros)
                return True
        return False

    def _macros_changed_in_place(self, plan: "_Plan", lines: Iterable[FileLine]) -> tuple[set[str], list[str]]:
        """Those that no other line uses, and all of a file that copies would bury. Gives the latter apart too."""
        in_place = {macro.name.text for macro in plan.macros if macro.name.text.upper().endswith(_COPY_SUFFIX)}
        shared: list[str] = []
        for source in {macro.source for macro in plan.macros}:
            if Path(source.name).suffix not in (*C.suffixes, *CXX.suffixes):
                continue  # A header's users cannot be counted.
            editor = self._editor(source)
            names = {macro.name.text for macro in plan.macros if macro.source is source}
            own = {line.number for line in lines if line.path == Path(source.name)}
            users: dict[int, set[str]] = defaultdict(set)
            unsafe: set[str] = set()
            for name, call in editor.macro_calls:
                if reached := names & {macro.name.text for macro in self._sources.macros_used(source, [name])}:
                    users[name.line] |= reached
                    unsafe |= reached if editor.regroups(name, call) else set()
            used_elsewhere = {name for line in users.keys() - own for name in users[line]}
            in_place |= names - used_elsewhere - unsafe
            if len(users.keys() & own) >= max(_MANY_USES, len(users) / 2):
                in_place |= names - unsafe
                shared += sorted(used_elsewhere - unsafe)
        return in_place, shared


def _macros_to_change(editor: LineEditor, calls: list[Item], care: Care) -> dict[Macro, SumEdits]:
    """Every definition of each name that, itself or through other macros, needs an edit."""
    definitions = editor.program.macros
    reached: dict[Macro, SumEdits] = {}
    pending = [name.text for name in calls]
    while pending:
        for macro in definitions[pending.pop()]:
            if macro not in reached:
                reached[macro] = editor.macro_changes(macro, care)
                pending += [name.text for name in reached[macro].calls]
    needed: set[str] = set()
    while more := {macro.name.text for macro, changes in reached.items()
                   if changes.edits or any(name.text in needed for name in changes.calls)} - needed:
        needed |= more
    return {macro: changes for macro, changes in reached.items() if macro.name.text in needed}


class _Plan:
    def __init__(self) -> None:
        self.code: dict[SourceText, list[SumEdits]] = defaultdict(list)
        self.macros: dict[Macro, list[SumEdits]] = defaultdict(list)

    def add(self, source: SourceText, changes: SumEdits, macros: Mapping[Macro, SumEdits]) -> None:
        names = {macro.name.text for macro in macros}
        self.code[source].append(SumEdits(changes.edits, [name for name in changes.calls if name.text in names]))
        for macro, inner in macros.items():
            self.macros[macro].append(SumEdits(inner.edits, [name for name in inner.calls if name.text in names]))

    def all_edits(self, in_place: set[str]) -> dict[SourceText, list[Edit]]:
        edits: dict[SourceText, list[Edit]] = defaultdict(list)
        for source, changes in self.code.items():
            edits[source] += _merged(changes, in_place)
        for macro, changes in self.macros.items():
            inner = _merged(changes, in_place)
            if macro.name.text in in_place:
                edits[macro.source] += inner
            else:
                edits[macro.source].append(self._copy(macro, inner))
        return edits

    def _copy(self, macro: Macro, edits: list[Edit]) -> Edit:
        text = _applied(macro.source.text, [_renaming(macro.name), *edits], macro.start, macro.end)
        if not text.endswith("\n"):
            text = f"\n{text}\n"
        if sum(other.name.text == macro.name.text for other in self.macros) > 1:
            text = f"#undef {macro.name.text}{_renaming(macro.name).text}\n{text}"
        return Edit(macro.end, 0, macro.end, text)


def _merged(changes: list[SumEdits], in_place: set[str]) -> list[Edit]:
    """Two lines may ask for the same edit."""
    renamings = {_renaming(name) for change in changes for name in change.calls if name.text not in in_place}
    return [*{edit for change in changes for edit in change.edits}, *renamings]


def _renaming(name: Item) -> Edit:
    return Edit(name.end, -2 * name.end, name.end, _COPY_SUFFIX if name.text.isupper() else _COPY_SUFFIX.lower())


def _nests(edits: list[Edit]) -> bool:
    """An edit that opens a barrier is ordered by where the barrier ends."""
    spans = sorted((edit.start, -edit.order) for edit in edits if edit.text.startswith(barrier.BARRIER))
    return any(start < end for (_, end), (start, _) in pairwise(spans))


def _applied(text: str, edits: Iterable[Edit], start: int, end: int) -> str:
    parts = []
    for edit in sorted(edits):
        parts += [text[start:edit.start], edit.text]
        start = edit.end
    return "".join([*parts, text[start:end]])


def _rewritten(source: SourceText, edits: list[Edit], is_nested: bool) -> Rewritten:
    uses = [edit.start for edit in edits if barrier.BARRIER + "(" in edit.text or edit.text == barrier.BARRIER]
    if uses and all(macro.name.text != barrier.BARRIER for macro in source.macros):
        at = barrier.place_of_definition(source, min(uses))
        text = barrier.definition(Path(source.name).suffix, is_nested)
        if source.text[:at].strip("\ufeff\r\n") and not source.text[:at].endswith(("\n\n", "\n\r\n")):
            text = f"\n{text}"
        if not source.text.startswith(("\n", "\r\n"), at):
            text += "\n"
        edits = [Edit(at, -2 * len(source.text), at, text), *edits]
    if "\r\n" in source.text:
        edits = [edit._replace(text=edit.text.replace("\r\n", "\n").replace("\n", "\r\n")) for edit in edits]
    insertions = tuple((source.text.count("\n", 0, edit.start) + 1, edit.text.count("\n"))
                       for edit in sorted(edits) if "\n" in edit.text)
    return Rewritten(source.text, _applied(source.text, edits, 0, len(source.text)), insertions)
