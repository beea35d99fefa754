"""Compiles the user's files, patched or not, outside their tree, and lists where the result is fused."""

import os
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from fmacontract.frontends.c.sources import Sources, is_system_file, own_part, path_of
from fmacontract.frontends.c.written import WrittenFmas
from fmacontract.ir.places import Location, Place
from fmacontract.machine.objects.containers import read_binaries
from fmacontract.machine.objects.fused import fused_instructions
from fmacontract.remedies.rewriting import Rewritten, SourceLine
from fmacontract.support.mirror import Mirror
from fmacontract.toolchain.builds import Compilation
from fmacontract.toolchain.compilers import CompilerError, compile_objects

_INCLUDE_OPTIONS = ("-I", "-iquote", "-isystem", "-idirafter", "-include")


class Contraction(NamedTuple):
    """Numbered as the lines are before the patch."""

    line: SourceLine
    callers: tuple[SourceLine, ...]


def source_line(location: Location, directory: str) -> SourceLine:
    return SourceLine(path_of(location, directory).resolve(), location.line)


def include_folders(compilations: Iterable[Compilation]) -> Iterator[Path]:
    for compilation in compilations:
        for _, _, path in _included_paths(compilation):
            yield path if path.is_dir() else path.parent


def _included_paths(compilation: Compilation) -> Iterator[tuple[int, str, Path]]:
    """For each word of the command that names a place to include from: its index, the option in it, and the place."""
    words = compilation.command
    for index, word in enumerate(words):
        option = next((option for option in _INCLUDE_OPTIONS if word.startswith(option) and word != option), "")
        if option or words[index - 1] in _INCLUDE_OPTIONS:
            path = compilation.directory / word.removeprefix(option)
            if os.path.exists(path) and not is_system_file(path / "any"):
                yield index, option, path


class Recompiler:
    def __init__(self, compilations: Sequence[Compilation], sources: Sources) -> None:
        self._sources = sources
        self._reads: dict[Compilation, set[Path]] = {}
        for compilation in compilations:
            if source := sources.read(compilation.source):
                self._reads[compilation] = {Path(file.name) for file in sources.with_headers(source)}

    def users_of(self, paths: Iterable[Path]) -> list[Compilation]:
        wanted = set(paths)
        return [compilation for compilation, read in self._reads.items() if wanted & read]

    def contractions(self, compilations: Sequence[Compilation], files: Mapping[Path, Rewritten]) -> set[Contraction]:
        """With `files` in the place of the user's. Raises CompilerError."""
        with tempfile.TemporaryDirectory(prefix="fmacontract-") as folder:
            folders = {path.parent for compilation in compilations for path in self._reads[compilation]}
            folders |= {*include_folders(compilations), *(compilation.directory for compilation in compilations)}
            mirror = Mirror(Path(folder), files, folders)
            for path, file in files.items():
                mirror.twin(path).write_bytes(file.new.encode(errors="surrogateescape"))

            def before_patch(location: Location, directory: str) -> SourceLine:
                path = mirror.original(path_of(location, directory)).resolve()
                return SourceLine(path, files[path].old_line(location.line) if path in files else location.line)

            found = set()
            for place in _contracted_places(compilations, mirror):
                line, *callers = (before_patch(at, place.directory) for at in (place.location, *place.inlined_at))
                found.add(Contraction(line, tuple(callers)))
            return found


def _contracted_places(compilations: Sequence[Compilation], mirror: Mirror) -> Iterator[Place]:
    written = WrittenFmas(Sources(map(mirror.twin, include_folders(compilations))))
    # With link-time optimisation an object would hold no code.
    for compiled in compile_objects([_in_mirror(compilation, mirror) for compilation in compilations], ["-fno-lto"]):
        if isinstance(compiled, CompilerError):
            raise CompilerError(str(compiled).replace(str(mirror.root), ""))
        for binary in read_binaries(compiled):
            places = {binary.place(instruction.address) for instruction in fused_instructions(binary)}
            yield from (own_part(place) for place in places if place and not written.reason(place))


def _in_mirror(compilation: Compilation, mirror: Mirror) -> Compilation:
    words = list(compilation.command)
    for index, option, path in _included_paths(compilation):
        words[index] = f"{option}{mirror.twin(path)}"
    words = [word for word in words if "-prefix-map=" not in word]
    return replace(compilation, source=mirror.twin(compilation.source), directory=mirror.twin(compilation.directory),
                   command=tuple(words))
