"""Opens whatever `audit` is given: IR, machine code, source files and builds."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from fmacontract.frontends.llvm.reader import IR_SUFFIXES, module_of
from fmacontract.ir.model import Module
from fmacontract.support import files
from fmacontract.toolchain import builds, compilers
from fmacontract.toolchain.builds import Compilation

_FAST_FLAGS = ("-ffp-contract=fast", "-ffast-math", "-Ofast", "-ffp-model=fast", "-ffp-model=aggressive")


class Opened(NamedTuple):
    """`module` is None for machine code. `fp_contract` is the back end's setting, where the command is known."""

    document: files.Document
    module: Module | None = None
    fp_contract: str | None = None


class Inputs:
    """`compiler` is the command for lone source files."""

    def __init__(self, sources: Iterable[files.Source], compiler: str | None) -> None:
        self.notes: list[str] = []
        self.gaps: list[str] = []
        self.compilations: list[Compilation] = []
        self.files: list[files.Source] = []
        for source in sources:
            if builds.is_build(source):
                self.compilations += builds.compilations(source, compiler)
            else:
                self.files += files.expand(source, *IR_SUFFIXES)

    def __iter__(self) -> Iterator[Opened]:
        for source in self.files:
            document = files.read(source)
            yield Opened(document, None if _is_machine_code(document) else module_of(document, whole=True))
        yield from self._compiled()

    def _compiled(self) -> Iterator[Opened]:
        """Clang's IR still has the names and assumptions that its objects lack."""
        failures = []
        made = compilers.compile_each(self.compilations, _compile)
        for compilation, document in zip(self.compilations, made, strict=True):
            if isinstance(document, compilers.CompilerError):
                failures.append(document)
                continue
            self._note_flags(compilation)
            if _is_machine_code(document):
                yield Opened(document)
            else:
                yield Opened(document, module_of(document, whole=True), _contraction(compilation))
        if failures and len(failures) == len(self.compilations):
            raise failures[0]
        self.gaps += [f"not audited: {failure}" for failure in failures]

    def _note_flags(self, compilation: Compilation) -> None:
        if compilation.assumed:
            self.notes.append(f"compiling with `{' '.join(compilation.command)}`; give your command with --compiler")
        levels = [flag for flag in compilation.command if flag.startswith("-O")]
        if compilers.family_of(compilation) is compilers.Family.GCC and levels[-1:] in ([], ["-O0"], ["-O1"], ["-Og"]):
            self.gaps.append("GCC fuses only from -O2 on, and this build is less optimised: audit a release build")


def _compile(compilation: Compilation) -> files.Document:
    if compilers.family_of(compilation) is compilers.Family.CLANG:
        made = compilers.compile_ir(compilation)
        return files.Document(f"{made.name} (as IR)", made.data)
    made = compilers.compile_object(compilation)
    return files.Document(f"{made.name} (compiled)", made.data)


def _contraction(compilation: Compilation) -> str:
    settings: Sequence[str] = [flag for flag in compilation.command
                               if flag in _FAST_FLAGS or flag.startswith(("-ffp-contract=", "-ffp-model="))]
    return "fast" if settings and settings[-1] in _FAST_FLAGS else "on"


def _is_machine_code(document: files.Document) -> bool:
    if document.name.endswith(IR_SUFFIXES) and not document.data.startswith(b"\x7fELF"):
        return False
    from fmacontract.machine.objects.reading import is_machine_code

    return is_machine_code(document)
