"""Compiles the user's files, patched or not, outside their tree, and lists where the result is fused."""

import os
import tempfile
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from fmacontract.frontends.c.sources import Sources, is_system_file, own_part, path_of
from fmacontract.frontends.c.written import WrittenFmas
from fmacontract.ir.places import Location, Place
from fmacontract.machine.objects.containers import read_binaries
from fmacontract.machine.objects.fused import fused_instructions
from fmacontract.remedies.rewriting import FileLine, Rewritten
from fmacontract.support.files import Document
from fmacontract.support.mirror import Mirror
from fmacontract.toolchain.builds import Compilation
from fmacontract.toolchain.compilers import CompilerError, Family, compile_objects, family_of

_INCLUDE_OPTIONS = ("-I", "-iquote", "-isystem", "-idirafter", "-include")
_NO_VECTORS = ("-fno-tree-vectorize", "-fno-tree-slp-vectorize")
_NO_MOTION = ("-mllvm", "-disable-machine-sink", "-mllvm", "-disable-machine-licm", "-mllvm", "-disable-machine-cse",
              "-mllvm", "-enable-tail-merge=0")


class Contraction(NamedTuple):
    """Numbered as the lines are before the patch."""

    line: FileLine
    column: int
    callers: tuple[FileLine, ...]
    compilation: Compilation
    symbol: str


def source_line(place: Place) -> FileLine:
    """A place on line 0 stands for the code without a line in the function whose symbol is `place.function`."""
    line = place.location.line
    return FileLine(path_of(place.location, place.directory).resolve(), line, "" if line else place.function)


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
        self._compiled: dict[tuple[Compilation, tuple[str, ...]], Counter[Contraction]] = {}
        self._revealed: dict[Compilation, Counter[Contraction]] = {}
        self._reads: dict[Compilation, set[Path]] = {}
        for compilation in compilations:
            if source := sources.read(compilation.source):
                self._reads[compilation] = {Path(file.name) for file in sources.with_headers(source)}

    def users_of(self, paths: Iterable[Path]) -> list[Compilation]:
        """An assumed command is known to be for one of `paths`, even where its headers cannot be traced."""
        wanted = set(paths)
        return [compilation for compilation, read in self._reads.items() if compilation.assumed or wanted & read]

    def contractions(self, compilations: Sequence[Compilation],
                     files: Mapping[Path, Rewritten]) -> Counter[Contraction]:
        """With `files` in the place of the user's. Raises CompilerError."""
        keys = {compilation: (compilation, tuple(file.new for path, file in sorted(files.items())
                                                 if path in self._reads[compilation] or compilation.assumed))
                for compilation in compilations}
        changed = [compilation for compilation, key in keys.items() if key not in self._compiled]
        self._compiled.update(zip(map(keys.__getitem__, changed), self._compile(changed, files, ()), strict=True))
        return sum((self._compiled[key] for key in keys.values()), Counter())

    def contractions_by_true_line(self, compilation: Compilation) -> Counter[Contraction]:
        """Unpatched, and without the passes that take an instruction's line away or give it another."""
        if compilation not in self._revealed:
            flags = _NO_VECTORS + _NO_MOTION if family_of(compilation) is Family.CLANG else _NO_VECTORS
            (self._revealed[compilation],) = self._compile([compilation], {}, flags)
        return self._revealed[compilation]

    def _compile(self, compilations: Sequence[Compilation], files: Mapping[Path, Rewritten],
                 flags: Sequence[str]) -> list[Counter[Contraction]]:
        with tempfile.TemporaryDirectory(prefix="fmacontract-") as folder:
            included = list(include_folders(compilations))
            folders = {path.parent for compilation in compilations for path in self._reads[compilation]}
            mirror = Mirror(Path(folder), files, {*folders, *included, *(each.directory for each in compilations)})
            for path, file in files.items():
                mirror.twin(path).write_bytes(file.new.encode(errors="surrogateescape"))
            reader = _ObjectReader(mirror, files, WrittenFmas(Sources(map(mirror.twin, included))))
            # With link-time optimisation an object would hold no code.
            objects = compile_objects([_in_mirror(each, mirror) for each in compilations], [*flags, "-fno-lto"])
            return [Counter(reader.contractions(*pair)) for pair in zip(compilations, objects, strict=True)]


class _ObjectReader(NamedTuple):
    mirror: Mirror
    files: Mapping[Path, Rewritten]
    written: WrittenFmas

    def contractions(self, compilation: Compilation, compiled: Document | CompilerError) -> Iterator[Contraction]:
        if isinstance(compiled, CompilerError):
            raise CompilerError(str(compiled).replace(str(self.mirror.root), ""))
        for binary in read_binaries(compiled):
            for instruction in fused_instructions(binary):
                place, symbol = binary.place(instruction.address), instruction.routine.name
                if place is None:
                    yield Contraction(FileLine(compilation.source.resolve(), 0, symbol), 0, (), compilation, symbol)
                elif not self.written.reason(place):
                    own = own_part(place)
                    line, *callers = (self._before_patch(at, own.directory) for at in (own.location, *own.inlined_at))
                    yield Contraction(line, own.location.column, tuple(callers), compilation, symbol)

    def _before_patch(self, location: Location, directory: str) -> FileLine:
        path = self.mirror.original(path_of(location, directory)).resolve()
        return FileLine(path, self.files[path].old_line(location.line) if path in self.files else location.line)


def _in_mirror(compilation: Compilation, mirror: Mirror) -> Compilation:
    words = list(compilation.command)
    for index, option, path in _included_paths(compilation):
        words[index] = f"{option}{mirror.twin(path)}"
    words = [word for word in words if "-prefix-map=" not in word]
    return replace(compilation, source=mirror.twin(compilation.source), directory=mirror.twin(compilation.directory),
                   command=tuple(words))
