"""`amdgpu run`: a straight-line snippet on given registers."""

import csv
import io
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Unpack, overload

from fmacontract.commands.amdgpu.assembler import passed_over
from fmacontract.ir.bits import Bits
from fmacontract.ir.modes import ModeOptions
from fmacontract.machine.amdgpu.datapath import HardwareMode, NoModel
from fmacontract.machine.amdgpu.registers import GcnRegister
from fmacontract.machine.amdgpu.runner import ColumnRunner, LastWrite, SnippetRunner, bits_of, width_of
from fmacontract.machine.amdgpu.settings import Settings
from fmacontract.machine.amdgpu.syntax import Refusal, SourceLine, split_lines
from fmacontract.machine.amdgpu.table import SCHEDULING
from fmacontract.report.results import Report, Result
from fmacontract.support import files
from fmacontract.support.errors import InputError
from semantics.formats import Integer, hex_bits
from semantics.literals import decimal

_END = re.compile(r"\s*(s_endpgm|s_setpc_b64 s\[30:31\])\s*$")
Given = Mapping[str, int | float | str]


@dataclass(frozen=True)
class RegisterValue(Result):
    """A register at the end. `model` says that an approximate instruction went into it."""

    name: str
    bits: int
    width: int
    value: str  # In decimal, in the type of the instruction that last wrote it; empty for an integer.
    line: int
    model: bool = False

    def to_json(self) -> dict[str, Any]:
        return {"register": self.name, "bits": hex_bits(Integer(self.width), self.bits), "value": self.value,
                "line": self.line, "model": self.model}

    def describe(self) -> str:
        model = "  (model: correctly rounded, which the hardware is not)" if self.model else ""
        return f"{self.name} = {hex_bits(Integer(self.width), self.bits)}  {self.value}".rstrip() + model


@dataclass(frozen=True)
class RegisterRow(Result):
    """The bits of each register that is written, for the row of inputs on `line`."""

    line: int
    registers: dict[str, str]

    def to_json(self) -> dict[str, Any]:
        return vars(self)

    def describe(self) -> str:
        return ",".join(self.registers.values())


@overload
def run(source: files.Source, registers: Given | None = None, *, inputs: None = None, ieee: bool = True,
        dx10_clamp: bool = True, **options: Unpack[ModeOptions]) -> Report[RegisterValue]: ...


@overload
def run(source: files.Source, registers: Given | None = None, *, inputs: files.Source, ieee: bool = True,
        dx10_clamp: bool = True, **options: Unpack[ModeOptions]) -> Report[RegisterRow]: ...


def run(source: files.Source, registers: Given | None = None, *, inputs: files.Source | None = None,
        ieee: bool = True, dx10_clamp: bool = True, **options: Unpack[ModeOptions]) -> Report[Any]:
    """Execute a snippet on one lane, and report each register that it writes.

    An integer is a register's bits. A float is a half for `v0.l` or `v0.h`, a float for `v0`, a double for `v[0:1]`.
    With `inputs`, a CSV file whose header names registers, it runs once for each row.
    """
    settings, document = Settings(**options), files.read(source)
    lines = list(split_lines(document.text(), document.name))
    cpu, mode = settings.cpu_of_assembly(lines), HardwareMode(settings.environment, ieee, dx10_clamp)
    table = None if inputs is None else _RegisterTable(files.read(inputs))
    runner = SnippetRunner(cpu, mode) if table is None else ColumnRunner(cpu, mode, len(table.rows))
    for name, value in (registers or {}).items():
        try:
            register = runner.register(name)
            runner.give(register, Bits.number(bits_of(value, width_of(register)), width_of(register)))
        except ValueError as error:
            raise InputError(f"--set {name}: {error}") from None
    results: list[Any]
    if table is not None and isinstance(runner, ColumnRunner):
        table.give_to(runner)
        _execute(runner, lines, document.name)
        results = table.results(runner)
    else:
        _execute(runner, lines, document.name)
        results = [_value(runner, register, write) for register, write in runner.written()]
    return Report(results, [*settings.notes, *passed_over(lines), *runner.notes()])


def _execute(runner: SnippetRunner, lines: list[SourceLine], file: str) -> None:
    instructions = [line for line in lines if line.kind == "instruction" and not SCHEDULING.match(line.text)]
    if instructions and _END.match(instructions[-1].text):
        instructions.pop()
    for line in instructions:
        try:
            runner.step(line)
        except Refusal as refusal:
            raise InputError(refusal.reason, file, line.number, refusal.column) from None
        except NoModel as error:
            raise InputError(f"cannot run this: {error}", file, line.number, line.column) from None


def _value(runner: SnippetRunner, register: GcnRegister, write: LastWrite) -> RegisterValue:
    bits, fmt = runner.lane.read(register), write.format
    assert bits.value is not None
    shown = ", ".join(decimal(fmt, (bits.value >> at) % (1 << fmt.width)) for at in write.starts) if fmt else ""
    return RegisterValue(str(register), bits.value, bits.width, shown, write.line, runner.is_model(register))


class _RegisterTable:
    def __init__(self, document: files.Document) -> None:
        self.name = document.name
        reader = csv.reader(io.StringIO(document.text(), newline=""), skipinitialspace=True)
        try:
            records = [(reader.line_num, cells) for cells in reader if any(cells)]
        except csv.Error as error:
            raise InputError(f"cannot read this as CSV: {error}", self.name, reader.line_num) from None
        if len(records) < 2:
            raise InputError("expected a header that names registers, and rows below it", self.name)
        (self.header_line, self.header), *self.rows = records
        for line, cells in self.rows:
            if len(cells) != len(self.header):
                raise InputError(f"this row has {len(cells)} cells, and the header {len(self.header)}", self.name, line)

    def give_to(self, runner: ColumnRunner) -> None:
        for index, name in enumerate(self.header):
            line, column = self.header_line, []
            try:
                register = runner.register(name)
                if self.header.count(name) > 1:
                    raise ValueError("another column has this name too")
                for row in self.rows:
                    line, cells = row
                    column.append(bits_of(cells[index], width_of(register)) % (1 << width_of(register)))
            except ValueError as error:
                raise InputError(f"column '{name}': {error}", self.name, line) from None
            runner.give(register, runner.as_bits(column, width_of(register)))

    def results(self, runner: ColumnRunner) -> list[RegisterRow]:
        columns = {}
        for register, _ in runner.written():
            bits = runner.lane.read(register)
            columns[str(register)] = [f"{value:#0{2 + bits.width // 4}x}" for value in runner.column(bits).tolist()]
        return [RegisterRow(line, {name: column[index] for name, column in columns.items()})
                for index, (line, _) in enumerate(self.rows)]
