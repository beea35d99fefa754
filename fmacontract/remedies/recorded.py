"""Works out how a binary's files were compiled from its debug information, where no database says."""

import os
import platform
import re
import shutil
from collections.abc import Iterable
from pathlib import Path

from fmacontract.frontends.c.sources import is_system_file
from fmacontract.machine.objects.binary import Binary
from fmacontract.machine.objects.dwarf import CompiledUnit
from fmacontract.toolchain.builds import CXX, C, Compilation

_PRODUCER = re.compile(r"(?:GNU C\S*|.*(clang) version) (\d+)\.")
# Only flags that shape the code: none of these loads a plugin or writes a file.
_CODE_FLAG = re.compile(r"-(?:O\w*|std=.*|m(?!llvm)[\w=.+-]+|f(?:no-)?(?:fp-contract=\w+|[\w-]*(?:math|vectorize|"
                        r"inline|unroll|openmp|signed|alias|excess|cx-)[\w=-]*|pi[ce]|PI[CE]))")
_MACHINES = {"x86": "x86_64", "aarch64": "aarch64"}


def recorded_compilations(binary: Binary, addresses: Iterable[int]) -> list[Compilation]:
    """For the C and C++ files with code at `addresses`. Each is `assumed`, since no compiler records its `-D`s."""
    units = dict.fromkeys(binary.sources.unit_at(address) for address in addresses)
    return [found for unit in units if unit and (found := _compilation(unit, _MACHINES.get(binary.arch, "")))]


def _compilation(unit: CompiledUnit, machine: str) -> Compilation | None:
    producer = _PRODUCER.match(unit.producer)
    directory = Path(unit.directory).absolute()
    source = Path(os.path.normpath(directory / unit.file))
    if not (producer and machine and source.suffix in (*C.suffixes, *CXX.suffixes) and os.path.isdir(directory)):
        return None
    flags = list(filter(_CODE_FLAG.fullmatch, unit.producer.split()))
    if producer[1]:
        name = "clang"
        if not flags:  # Clang records them only under -grecord-command-line.
            flags = ["-O2", "-ffp-contract=fast", *(["-march=haswell"] if machine == "x86_64" else [])]
        flags.append(f"--target={machine}-linux-gnu")
    else:
        name = "gcc" if machine == platform.machine() else f"{machine}-linux-gnu-gcc"
    compiler = next(filter(shutil.which, (f"{name}-{producer[2]}", name)), None)
    if compiler is None:
        return None
    # `#include "a/b.h"` is recorded as b.h in the folder a.
    folders = [Path(os.path.normpath(directory / folder / up)) for up in (".", "..") for folder in unit.header_folders
               if not is_system_file(Path(os.path.normpath(directory / folder / "any")))]
    includes = [f"-idirafter{folder}" for folder in dict.fromkeys(folders)]
    return Compilation(source, directory, (compiler, *flags, *includes), assumed=True)
