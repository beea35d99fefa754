"""`amdgpu hazards`."""

from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Unpack

from fmacontract.commands.amdgpu.reports import PatchedReport, byte_order_mark
from fmacontract.ir.modes import ModeOptions
from fmacontract.machine.amdgpu.cpus import Cpu
from fmacontract.machine.amdgpu.hazards.events import blocks_of_assembly, blocks_of_mir
from fmacontract.machine.amdgpu.hazards.search import EarlyRead, search
from fmacontract.machine.amdgpu.hazards.waits import with_waits
from fmacontract.machine.amdgpu.mir import is_mir, read_mir
from fmacontract.machine.amdgpu.registers import GcnRegister
from fmacontract.machine.amdgpu.settings import Settings
from fmacontract.machine.amdgpu.syntax import split_lines
from fmacontract.report.results import Result, Status
from fmacontract.report.text import counted
from fmacontract.support import files
from fmacontract.support.errors import InputError

SUFFIXES = (".s", ".mir")


@dataclass(frozen=True)
class Hazard(Result):
    """`reader` at `line` reads `vgpr` with only `valus_between` VALUs since `writer`, along `path`."""

    file: str
    function: str
    line: int
    column: int
    reader: str
    vgpr: str
    writer_line: int
    writer: str
    valus_between: int
    path: tuple[str, ...]

    @property
    def status(self) -> Status:
        return Status.FAULT

    def to_json(self) -> dict[str, Any]:
        return vars(self) | {"path": list(self.path)}

    def describe(self) -> str:
        where = f" in {self.function}" if self.function else ""
        return (f"{self.file}:{self.line}:{self.column}: hazard{where}: "
                f"{self.vgpr} is read with {counted(self.valus_between, 'VALU')} since a TRANS wrote it\n"
                f"  written  line {self.writer_line}: {self.writer}\n"
                f"  read     line {self.line}: {self.reader}\n"
                f"  path     {' -> '.join(self.path)}")


def hazards(sources: files.Source | list[files.Source], *, fix: bool = False,
            **options: Unpack[ModeOptions]) -> PatchedReport[Hazard]:
    """Find VALU reads too soon after a TRANS write, in MIR or assembly. With `fix`, `text` has the waits inserted."""
    settings = Settings("gfx1100", **options)
    documents = [files.read(source) for source in files.expand(sources, *SUFFIXES)]
    if fix and len(documents) != 1:
        raise InputError("--fix prints one file's text, so give it one file")
    found: list[Hazard] = []
    fixed = None
    for document in documents:
        text = document.text()
        mir = is_mir(document.name, text)
        found += (_in_mir if mir else _in_assembly)(text, document.name, settings)
        if fix:
            readers = [(hazard.line, hazard.column) for hazard in found]
            fixed = byte_order_mark(document.data) + with_waits(text, readers, mir)
    return PatchedReport(found, settings.notes, fixed)


def _is_affected(cpu: Cpu, settings: Settings) -> bool:
    if "trans-use-hazard" not in cpu.features:
        settings.notes.append(f"{cpu.name} does not have this hazard (gfx1100 to gfx1103 do), so its code is not read")
    return "trans-use-hazard" in cpu.features


def _in_mir(text: str, file: str, settings: Settings) -> Iterator[Hazard]:
    functions = read_mir(text, file)
    if not functions:
        settings.notes.append(f"{file} has no machine function")
    for function in functions:
        if _is_affected(settings.cpu(function.cpu), settings):
            for read in search(blocks_of_mir(function, file)):
                yield _hazard(read, file, function.name)


def _in_assembly(text: str, file: str, settings: Settings) -> Iterator[Hazard]:
    lines = list(split_lines(text, file))
    if not _is_affected(settings.cpu_of_assembly(lines), settings):
        return
    if not any(line.kind == "instruction" for line in lines):
        settings.notes.append(f"{file} has no instructions")
    symbols = [line for line in lines if line.kind == "label" and not line.text.startswith(".")]
    for read in search(blocks_of_assembly(lines, file)):
        index = bisect_right(symbols, read.reader.line, key=lambda line: line.number)
        yield _hazard(read, file, symbols[index - 1].text if index else "")


def _hazard(read: EarlyRead, file: str, function: str) -> Hazard:
    writer, reader, halves, valus, path = read
    half = "lh"[halves.start % 2] if len(halves) == 1 else ""
    register = GcnRegister("v", halves.start // 2, (len(halves) + 1) // 2, half)
    return Hazard(file, function, reader.line, reader.column, reader.text, str(register), writer.line, writer.text,
                  valus, tuple(path))
