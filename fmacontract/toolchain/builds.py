"""How the user compiles their source files: from compile_commands.json, or from CC and CFLAGS."""

import json
import os
import platform
import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from fmacontract.support import files
from fmacontract.support.errors import InputError
from fmacontract.toolchain.compiler_arguments import split_command, without_outputs

DATABASE = "compile_commands.json"


@dataclass(frozen=True)
class Language:
    """The variables are those that make and CMake read."""

    name: str
    suffixes: tuple[str, ...]
    compiler_variable: str
    flags_variable: str
    compilers: tuple[str, ...]


_CLANGS = ("clang-22", "clang")
C = Language("C", (".c",), "CC", "CFLAGS", ("cc", "gcc", *_CLANGS))
CXX = Language("C++", (".cc", ".cpp", ".cxx", ".c++", ".C"), "CXX", "CXXFLAGS", ("c++", "g++", *_CLANGS))
CUDA = Language("CUDA", (".cu",), "CUDACXX", "CUDAFLAGS", ("nvcc",))
FORTRAN = Language("Fortran", (".f", ".f90", ".F", ".F90"), "FC", "FFLAGS", ("gfortran",))
_LANGUAGES = {suffix: language for language in (C, CXX, CUDA, FORTRAN) for suffix in language.suffixes}


@dataclass(frozen=True)
class Compilation:
    """`command` is the compiler and its flags, to be run in `directory`. It names neither `source` nor any output.

    `assumed` says that the user gave no flags, so that these are ours.
    """

    source: Path
    directory: Path
    command: tuple[str, ...]
    assumed: bool = False

    @property
    def language(self) -> Language:
        return _LANGUAGES[self.source.suffix]


def is_build(source: files.Source) -> bool:
    """Whether this is a source file, a compilation database, or a folder that holds one."""
    path = Path(source)
    if "\n" in str(path):
        return False
    if os.path.isdir(path):
        return os.path.isfile(path / DATABASE)
    return path.suffix in _LANGUAGES or path.suffix == ".json"


def compilations(source: files.Source, compiler: str | None = None, needs_clang: bool = False) -> list[Compilation]:
    """What `is_build` accepts, file by file.

    `compiler` is a command with flags, for a lone source file. `needs_clang` chooses clang where none is named.
    """
    path = Path(source)
    if os.path.isdir(path):
        return _read_database(path / DATABASE)
    if path.suffix == ".json":
        return _read_database(path)
    files.read(path)
    return [_lone_compilation(path.absolute(), compiler, needs_clang)]


def _lone_compilation(source: Path, compiler: str | None, needs_clang: bool) -> Compilation:
    language = _LANGUAGES[source.suffix]
    if compiler:
        words = split_command(compiler, "--compiler")
    else:
        words = _variable(language.compiler_variable) or [_installed_compiler(source, language, needs_clang)]
        if language is not FORTRAN:
            words += _variable("CPPFLAGS")
        words += _variable(language.flags_variable)
    if not words:
        raise InputError("--compiler: name a compiler, and its flags")
    command = without_outputs(words, Path.cwd(), source)
    assumed = not any(flag.startswith(("-O", "-m", "-f", "-arch")) for flag in command[1:])
    if assumed and language is not CUDA:
        command += _fusing_flags(command[0])
    return Compilation(source, Path.cwd(), command, assumed)


def _variable(name: str) -> list[str]:
    return split_command(os.environ.get(name, ""), name)


def _installed_compiler(source: Path, language: Language, needs_clang: bool) -> str:
    names = _CLANGS if needs_clang and language in (C, CXX) else language.compilers
    for name in names:
        if shutil.which(name):
            return name
    raise InputError(f"no {language.name} compiler was found (tried {', '.join(names)}): name one in "
                     f"{language.compiler_variable}", str(source))


def _fusing_flags(compiler: str) -> tuple[str, ...]:
    """Plain x86-64 has no fused instruction, so nothing would be found there."""
    is_cross_compiler = "-linux-" in Path(compiler).name and not Path(compiler).name.startswith("x86_64")
    if platform.machine().lower() in ("x86_64", "amd64") and not is_cross_compiler:
        return "-O2", "-march=haswell"
    return ("-O2",)


def _read_database(path: Path) -> list[Compilation]:
    document = files.read(path)
    try:
        entries = json.loads(document.text())
    except json.JSONDecodeError as error:
        raise InputError(f"not a compilation database: {error.msg}", document.name, error.lineno, error.colno) from None
    except RecursionError:
        raise InputError("not a compilation database: it nests too deeply", document.name) from None
    if not isinstance(entries, list):
        raise InputError(f"not a compilation database: {DATABASE} holds a list of commands", document.name)
    found = [_read_entry(entry, number, path) for number, entry in enumerate(entries, 1)]
    known = [compilation for compilation in found if compilation.source.suffix in _LANGUAGES]
    if not known:
        raise InputError("this compilation database has no C, C++, CUDA or Fortran file", document.name)
    return list(dict.fromkeys(known))


def _read_entry(entry: Any, number: int, database: Path) -> Compilation:
    fields = entry if isinstance(entry, dict) else {}
    arguments = fields.get("arguments")
    if arguments is None and isinstance(fields.get("command"), str):
        arguments = split_command(fields["command"], str(database))
    texts = [fields.get("directory"), fields.get("file"), *(arguments if isinstance(arguments, list) else [None])]
    if not arguments or not all(isinstance(text, str) and "\0" not in text for text in texts):
        raise InputError(f'entry {number} needs "directory", "file", and "arguments" or "command"', str(database))
    directory = database.absolute().parent / fields["directory"]
    source = Path(os.path.normpath(directory / fields["file"]))
    return Compilation(source, directory, without_outputs(arguments, directory, source))
