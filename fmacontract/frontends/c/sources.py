"""Finds the source files that debug information names, and the user's headers that they include."""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from fmacontract.frontends.c.brackets import Item
from fmacontract.frontends.c.tokens import Macro, SourceText
from fmacontract.ir.places import Location, Place

FORTRAN_SUFFIXES = (".f", ".for", ".f77", ".f90", ".f95", ".f03", ".f08")
_SYSTEM_FOLDERS = ("/usr/include/", "/usr/lib/", "/usr/lib64/", "/usr/local/include/", "/usr/local/lib/", "/rustc/")
# Where a compiler keeps its own headers and its target's, wherever it is installed.
_SYSTEM_PARTS = ("/lib/clang/", "/lib/gcc/", "/include/c++/", "/sysroot/", "-linux-gnu/include/")
_INCLUDE = re.compile(r'#\s*include\s*["<]([^">\n]+)')


def path_of(location: Location, directory: str) -> Path:
    return Path(os.path.abspath(os.path.join(directory, location.file)))


def is_system_file(path: Path) -> bool:
    name = path.as_posix()
    return name.startswith(_SYSTEM_FOLDERS) or any(part in name for part in _SYSTEM_PARTS)


def own_part(place: Place) -> Place:
    """From the innermost line that is the user's: they cannot edit an intrinsic or the standard library."""
    locations = (place.location, *place.inlined_at)
    for depth, location in enumerate(locations):
        if not is_system_file(path_of(location, place.directory)):
            return Place(location, locations[depth + 1:], place.directory) if depth else place
    return place


class Sources:
    """Each file is read once.

    A header is looked for beside the file that includes it, in `include_folders`, then in each folder above and its
    `include` and `src`.
    """

    def __init__(self, include_folders: Iterable[Path] = ()) -> None:
        self._include_folders = list(dict.fromkeys(include_folders))
        self._texts: dict[Path, str | None] = {}
        self._read: dict[Path, SourceText] = {}
        self._included: dict[Path, list[Path]] = {}
        self._macros: dict[SourceText, dict[str, list[Macro]]] = {}

    def text(self, path: Path) -> str | None:
        """None if the file cannot be read. Bytes that are not UTF-8 survive, so that a patch still applies."""
        if path not in self._texts:
            readable = os.path.isfile(path) and os.access(path, os.R_OK)
            self._texts[path] = path.read_bytes().decode(errors="surrogateescape") if readable else None
        return self._texts[path]

    def line(self, path: Path, number: int) -> str | None:
        lines = (self.text(path) or "").split("\n")
        return lines[number - 1].strip() if self.text(path) and 0 < number <= len(lines) else None

    def read(self, path: Path) -> SourceText | None:
        path = path.resolve()
        if path not in self._read and (text := self.text(path)) is not None:
            self._read[path] = SourceText(str(path), text)
        return self._read.get(path)

    def with_headers(self, source: SourceText) -> list[SourceText]:
        found = [source]
        for current in found:
            for include in current.includes:
                path = self._header(Path(current.name), include)
                header = self.read(path) if path else None
                if header is not None and header not in found:
                    found.append(header)
        return found

    def texts_with_headers(self, path: Path) -> list[str]:
        """Without reading them as tokens, so a line in a comment includes too."""
        found = [path]
        for current in found:
            if current not in self._included:
                headers = (self._header(current, name) for name in _INCLUDE.findall(self.text(current) or ""))
                self._included[current] = list(filter(None, headers))
            found += [header for header in self._included[current] if header not in found]
        return [self.text(each) or "" for each in found]

    def macros(self, source: SourceText) -> dict[str, list[Macro]]:
        """Every definition that `source` may see, by name."""
        if source not in self._macros:
            visible = self._macros[source] = {}
            for file in self.with_headers(source):
                for macro in file.macros:
                    visible.setdefault(macro.name.text, []).append(macro)
        return self._macros[source]

    def macros_used(self, source: SourceText, tokens: Sequence[Item]) -> list[Macro]:
        """Those that `tokens` of `source` name, and those that they name in turn."""
        visible = self.macros(source)
        found: dict[Macro, None] = {}
        pending = [token.text for token in tokens]
        while pending:
            for macro in visible.get(pending.pop(), ()):
                if macro not in found:
                    found[macro] = None
                    pending += [token.text for token in macro.body if token.text not in (macro.parameters or ())]
        return list(found)

    def _header(self, including: Path, name: str) -> Path | None:
        for folder in self._folders(including):
            if os.path.isfile(folder / name) and not is_system_file(folder / name):
                return (folder / name).resolve()
        return None

    def _folders(self, including: Path) -> Iterator[Path]:
        yield including.parent
        yield from self._include_folders
        for folder in including.parents:
            yield from (folder, folder / "include", folder / "src")
