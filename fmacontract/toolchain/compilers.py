"""Runs the user's compiler with their flags. It writes only into a temporary folder."""

import os
import shlex
import subprocess
import tempfile
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from enum import Enum
from functools import cache, partial
from pathlib import Path

from fmacontract.support.errors import InputError
from fmacontract.support.files import Document, shown_path
from fmacontract.toolchain.builds import CUDA, Compilation

TIMEOUT = 600.0
SHOWN_LINES = 12


class Family(Enum):
    GCC = "GCC"
    CLANG = "clang"
    NVCC = "nvcc"


class CompilerError(InputError):
    """The compiler is missing, or refused the file."""


def family_of(compilation: Compilation) -> Family:
    """A compiler that is neither clang nor nvcc is taken to accept GCC's options."""
    return _family(compilation.command[0], compilation.directory)


def compile_object(compilation: Compilation, flags: Sequence[str] = ()) -> Document:
    """An object file with source lines, under the source's name. For CUDA it is the device's code: a cubin."""
    if family_of(compilation) is Family.NVCC:
        return _compile(_for_one_gpu(compilation), [*flags, "-lineinfo", "-cubin"])
    device = ["--cuda-device-only"] if compilation.language is CUDA else []
    return _compile(compilation, [*flags, *device, "-g", "-w", "-c"])


def compile_ir(compilation: Compilation, flags: Sequence[str] = ()) -> Document:
    """LLVM IR as text, with source lines and the source's names for values."""
    if family_of(compilation) is not Family.CLANG:
        raise CompilerError(f"{compilation.command[0]} does not write LLVM IR: name clang as the compiler",
                            str(compilation.source))
    device = ["--cuda-device-only"] if compilation.language is CUDA else []
    return _compile(compilation, [*flags, *device, "-g", "-w", "-fno-discard-value-names", "-S", "-emit-llvm"])


def compile_objects(compilations: Sequence[Compilation], flags: Sequence[str] = (),
                    ) -> Iterator[Document | CompilerError]:
    return compile_each(compilations, partial(compile_object, flags=flags))


def compile_each(compilations: Sequence[Compilation], compile_one: Callable[[Compilation], Document],
                 ) -> Iterator[Document | CompilerError]:
    """In order, on every core. One file that fails does not stop the others."""

    def attempt(compilation: Compilation) -> Document | CompilerError:
        try:
            return compile_one(compilation)
        except CompilerError as error:
            return error

    pool = ThreadPoolExecutor(os.cpu_count())
    try:
        yield from pool.map(attempt, compilations)
    finally:
        pool.shutdown(cancel_futures=True)


def _for_one_gpu(compilation: Compilation) -> Compilation:
    """A cubin is for one architecture, so of several the last is kept."""
    kept: list[str] = []
    architectures: list[str] = []
    words = iter(compilation.command)
    for word in words:
        option, _, value = word.partition("=")
        if option in ("-gencode", "--generate-code"):
            architectures.append((value or next(words, "")).partition("compute_")[2].partition(",")[0])
        else:
            kept.append(word)
    if architectures:
        kept.append(f"-arch=sm_{architectures[-1]}")
    return Compilation(compilation.source, compilation.directory, tuple(kept), compilation.assumed)


def _compile(compilation: Compilation, flags: Sequence[str]) -> Document:
    name = shown_path(compilation.source)
    with tempfile.TemporaryDirectory(prefix="fmacontract-") as folder:
        output = Path(folder, "output")
        done = _run([*compilation.command, *flags, str(compilation.source), "-o", str(output)], compilation.directory)
        if done.returncode != 0 or not output.is_file():
            said = done.stderr.strip().splitlines()[:SHOWN_LINES]
            raise CompilerError("\n".join([f"`{shlex.join(compilation.command)}` could not compile this", *said]), name)
        return Document(name, output.read_bytes())


@cache
def _family(compiler: str, directory: Path) -> Family:
    version = _run([compiler, "--version"], directory).stdout
    if "NVIDIA" in version and "nvcc" in version:
        return Family.NVCC
    return Family.CLANG if "clang" in version or "oneAPI" in version else Family.GCC


def _run(command: list[str], directory: Path) -> subprocess.CompletedProcess[str]:
    if not directory.is_dir():
        raise CompilerError("the build's folder is gone: configure the build again", str(directory))
    # These two variables make GCC write a dependency file.
    environment = {name: value for name, value in os.environ.items()
                   if name not in ("DEPENDENCIES_OUTPUT", "SUNPRO_DEPENDENCIES")}
    try:
        return subprocess.run(command, cwd=directory, env=environment, stdin=subprocess.DEVNULL, capture_output=True,
                              text=True, errors="replace", timeout=TIMEOUT)
    except OSError as error:
        raise CompilerError(f"cannot run the compiler {command[0]}: {error.strerror}") from None
    except subprocess.TimeoutExpired:
        raise CompilerError(f"{command[0]} did not finish in {TIMEOUT:.0f} seconds") from None
