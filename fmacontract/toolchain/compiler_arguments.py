"""A compiler's command line without the arguments that say what to write, and where."""

import os
import shlex
from collections.abc import Iterator, Sequence
from pathlib import Path

from fmacontract.support.errors import InputError

MAX_RESPONSE_FILES = 64

_LAUNCHERS = ("ccache", "sccache", "distcc", "icecc", "buildcache")
_ALONE = frozenset({
    "-c", "-S", "-E", "-M", "-MM", "-MD", "-MMD", "-MP", "-MG", "-emit-llvm", "-fsyntax-only", "--coverage",
    "-coverage", "-ftest-coverage", "-fprofile-arcs", "-fstack-usage", "-g0", "-s", "-Werror", "-pedantic-errors",
    "-ffat-lto-objects", "--compile", "-dc", "--device-c", "-ptx", "--ptx", "-cubin", "--cubin", "-fatbin", "--fatbin",
    "-keep", "--keep", "--generate-dependencies-with-compile", "--generate-nonsystem-dependencies-with-compile",
    "-dlto", "--",
})
_WITH_VALUE = frozenset({
    "-o", "--output", "--output-file", "-MF", "-MT", "-MQ", "-MJ", "--serialize-diagnostics", "-serialize-diagnostics",
    "-aux-info", "-dumpdir", "-dumpbase", "-dumpbase-ext", "-keep-dir", "--keep-dir", "-odir", "--output-directory",
    "--dependency-output", "--dependency-target-name", "-index-store-path", "-fdebug-compilation-dir",
})
# Link-time optimisation leaves no machine code in an object, and a prefix map would hide where the source is.
_PREFIXES = (
    "-MF", "-MT", "-MQ", "-MJ", "--output=", "--output-file=", "-Wp,-MD", "-Wp,-MMD", "-Wa,-a", "-save-temps",
    "--save-temps", "-fdump-", "-fopt-info", "-fcallgraph-info", "-ftime-trace", "-fsave-optimization-record",
    "-foptimization-record-", "-fprofile-note=", "-fdeps-", "-fmodule-output", "-gsplit-dwarf", "-flto", "-Werror=",
    "-fwhole-program-vtables", "-fdebug-prefix-map=", "-ffile-prefix-map=", "-fdebug-compilation-dir=",
    "-ffile-compilation-dir=", "--keep-dir=", "-fdiagnostics-format=", "-fproc-stat-report",
)
# Their value is another tool's argument, however much it looks like one of the above.
_PASSED_ON = frozenset({"-Xclang", "-Xcompiler", "-Xptxas", "-Xlinker", "-Xassembler", "-mllvm", "-include", "-D"})


def split_command(command: str, origin: str) -> list[str]:
    try:
        return shlex.split(command, posix=os.name != "nt")
    except ValueError as error:
        raise InputError(f"cannot split the command into arguments: {str(error).lower()}", origin) from None


def without_outputs(arguments: Sequence[str], directory: Path, source: Path) -> tuple[str, ...]:
    """The compiler and its flags. The source file is left out too, so that a patched copy can take its place."""
    words = _with_response_files(arguments, directory)
    while len(words) > 1 and Path(words[0]).stem in _LAUNCHERS:
        del words[0]
    return words[0], *_flags(words[1:], directory, source)


def _flags(words: Sequence[str], directory: Path, source: Path) -> Iterator[str]:
    remaining = iter(words)
    for word in remaining:
        if word in _PASSED_ON:
            yield word
            yield next(remaining, "")
        elif word in _WITH_VALUE:
            next(remaining, None)
        elif not _names_an_output(word) and not _is_source(word, directory, source):
            yield word


def _names_an_output(word: str) -> bool:
    is_joined_output = word.startswith("-o") and word.endswith((".o", ".obj"))
    return word in _ALONE or word.startswith(_PREFIXES) or is_joined_output


def _is_source(word: str, directory: Path, source: Path) -> bool:
    return not word.startswith("-") and os.path.realpath(directory / word) == os.path.realpath(source)


def _with_response_files(arguments: Sequence[str], directory: Path) -> list[str]:
    words: list[str] = []
    pending = list(reversed(arguments))
    opened = 0
    while pending:
        word = pending.pop()
        path = directory / word[1:]
        if not word.startswith("@") or not path.is_file():
            words.append(word)
            continue
        opened += 1
        if opened > MAX_RESPONSE_FILES:
            raise InputError("this response file includes itself", str(path))
        pending += reversed(split_command(os.fsdecode(path.read_bytes()), str(path)))
    return words
