"""`amdgpu asm` and `amdgpu disasm`."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Unpack

from fmacontract.ir.modes import ModeOptions
from fmacontract.machine.amdgpu.cpus import Cpu
from fmacontract.machine.amdgpu.encoding import decode, encode
from fmacontract.machine.amdgpu.forms import settle
from fmacontract.machine.amdgpu.instructions import cut_literals
from fmacontract.machine.amdgpu.printing import spell
from fmacontract.machine.amdgpu.settings import Settings
from fmacontract.machine.amdgpu.syntax import Refusal, SourceLine, check_line_endings, parse, split_lines
from fmacontract.report.results import Report, Result, Status
from fmacontract.support import files
from fmacontract.support.errors import InputError

LONGEST_INSTRUCTION = 12
_COMMENT_COLUMN = 40
_BYTES = re.compile(r"0[xX]([0-9a-fA-F]{1,2})|((?:[0-9a-fA-F]{2})+)")
_TOKEN = re.compile(r"[^\s,\[\]]+")
_SHOWN_ENCODING = re.compile(r"encoding: *\[")


@dataclass(frozen=True)
class Assembled(Result):
    """An instruction and its bytes, or else the reason that there are none."""

    file: str
    line: int
    column: int
    text: str
    encoding: bytes = b""
    error: str = ""

    @property
    def status(self) -> Status:
        return Status.BAD_INPUT if self.error else Status.OK

    def to_json(self) -> dict[str, Any]:
        outcome = {"column": self.column, "error": self.error} if self.error else {"encoding": self.encoding.hex()}
        return {"file": self.file, "line": self.line, "text": self.text} | outcome

    def describe(self) -> str:
        """As `llvm-mc -show-encoding` prints it."""
        if self.error:
            return f"{self.file}:{self.line}:{self.column}: error: {self.error}"
        shown = ",".join(f"{byte:#04x}" for byte in self.encoding)
        return f"\t{self.text:{_COMMENT_COLUMN - 1}} ; encoding: [{shown}]"


def asm(source: files.Source, **options: Unpack[ModeOptions]) -> Report[Assembled]:
    """Assemble each instruction. One that cannot be encoded has an `error`, and the others go on."""
    settings, document = Settings(**options), files.read(source)
    lines = list(split_lines(document.text(), document.name))
    cpu = settings.cpu_of_assembly(lines)
    results = [_assembled(line, document.name, cpu, settings.notes) for line in lines if line.kind == "instruction"]
    return Report(results, [*settings.notes, *passed_over(lines)])


def passed_over(lines: list[SourceLine]) -> Iterator[str]:
    if not any(line.kind == "instruction" for line in lines):
        yield "there are no instructions here"
    if directives := [line for line in lines if line.kind == "directive"]:
        names = ", ".join(dict.fromkeys(line.text.split()[0] for line in directives[:50]))
        yield f"directives have no effect here: {names} (from line {directives[0].number})"


def _assembled(line: SourceLine, file: str, cpu: Cpu, notes: list[str]) -> Assembled:
    try:
        first, *second = parse(line.text)
        if second:
            raise Refusal("dual-issue instructions can be run, but are not encoded", line.column)
        instruction = settle(first, cpu)
        encoding = encode(instruction, cpu)
    except Refusal as refusal:
        return Assembled(file, line.number, refusal.column, line.text.strip(), error=refusal.reason)
    notes += cut_literals(instruction, line.number)
    return Assembled(file, line.number, line.column, spell(instruction, cpu), encoding)


def disasm(source: files.Source | bytes, *, binary: bool = False, **options: Unpack[ModeOptions]) -> Report[Assembled]:
    """Disassemble machine code: bytes, a `binary` file, or a text that lists bytes in memory order, in hexadecimal."""
    settings = Settings(**options)
    cpu = settings.cpu()
    document = files.Document("<bytes>", source) if isinstance(source, bytes) else files.read(source)
    name, data = document.name, document.data
    if binary or isinstance(source, bytes):
        places = [(1, offset + 1) for offset in range(len(data))]
    else:
        data, places = _listed_bytes(document)
    results, offset = [], 0
    while offset < len(data):
        line, column = places[offset]
        try:
            instruction, size = decode(data[offset:offset + LONGEST_INSTRUCTION], cpu)
            results.append(Assembled(name, line, column, spell(instruction, cpu), data[offset:offset + size]))
        except ValueError as error:
            # Its length is unknown, and an operand must not be taken for an instruction: go on at the next line.
            size = next((at for at in range(offset, len(data)) if places[at][0] != line), len(data)) - offset
            results.append(Assembled(name, line, column, data[offset:offset + size].hex(),
                                     error=f"{error}; the line's last {size} bytes are not disassembled"))
        offset += size
    if not data:
        settings.notes.append("there are no bytes here")
    return Report(results, settings.notes)


def _listed_bytes(document: files.Document) -> tuple[bytes, list[tuple[int, int]]]:
    """The bytes, and the line and column of each."""
    data, places = bytearray(), []
    text = document.text()
    check_line_endings(text, document.name)
    for number, line in enumerate(text.split("\n"), 1):
        shown = _SHOWN_ENCODING.search(line)  # What `asm` prints is read back.
        start = shown.end() if shown else 0
        for token in _TOKEN.finditer(line[:start] + re.split(r"[;#]|//", line[start:])[0], start):
            match = _BYTES.fullmatch(token[0])
            if not match:
                raise InputError(f"expected bytes such as 0x7e or f9060202, not '{token[0][:40]}'", document.name,
                                 number, token.start() + 1)
            new = bytes.fromhex(match[2] or match[1].zfill(2))
            data += new
            places += [(number, token.start() + 1 + 2 * index) for index in range(len(new))]
    return bytes(data), places
