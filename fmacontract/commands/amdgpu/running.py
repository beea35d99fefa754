"""`amdgpu run`: a straight-line snippet on given registers."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Unpack

from fmacontract.commands.amdgpu.assembler import cut_literals, passed_over
from fmacontract.ir.bits import Bits
from fmacontract.ir.modes import ModeOptions
from fmacontract.machine.amdgpu.cpus import Cpu
from fmacontract.machine.amdgpu.datapath import HardwareMode, NoModel, as_integer
from fmacontract.machine.amdgpu.forms import settle
from fmacontract.machine.amdgpu.instructions import GcnInstruction, issued
from fmacontract.machine.amdgpu.lane import Lane
from fmacontract.machine.amdgpu.registers import Register, parse_register, register_code
from fmacontract.machine.amdgpu.settings import Settings
from fmacontract.machine.amdgpu.syntax import Refusal, SourceLine, parse, parse_integer, split_lines
from fmacontract.machine.amdgpu.table import SCHEDULING
from fmacontract.report.results import Report, Result
from fmacontract.support import files
from fmacontract.support.errors import InputError
from semantics.environment import Denormal, Environment, Tininess
from semantics.evaluation import evaluate
from semantics.formats import DOUBLE, FLOAT, HALF, Format, Integer, hex_bits
from semantics.literals import decimal, parse_number

_FORMAT_OF_WIDTH = {16: HALF, 32: FLOAT, 64: DOUBLE}
_END = re.compile(r"\s*(s_endpgm|s_setpc_b64 s\[30:31\])\s*$")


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


def run(source: files.Source, registers: Mapping[str, int | float | str] | None = None, *, ieee: bool = True,
        dx10_clamp: bool = True, **options: Unpack[ModeOptions]) -> Report[RegisterValue]:
    """Execute a snippet on one lane, and report each register that it writes.

    An integer is a register's bits. A float is a half for `v0.l` or `v0.h`, a float for `v0`, a double for `v[0:1]`.
    """
    settings, document = Settings(**options), files.read(source)
    lines = list(split_lines(document.text(), document.name))
    cpu = settings.cpu_of_assembly(lines)
    _check_mode(settings.environment)
    runner = _Runner(cpu, HardwareMode(settings.environment, ieee, dx10_clamp))
    for name, value in (registers or {}).items():
        runner.give(name, value)
    instructions = [line for line in lines if line.kind == "instruction" and not SCHEDULING.match(line.text)]
    if instructions and _END.match(instructions[-1].text):
        instructions.pop()
    for line in instructions:
        try:
            runner.step(line)
        except Refusal as refusal:
            raise InputError(refusal.reason, document.name, line.number, refusal.column) from None
        except NoModel as error:
            raise InputError(f"cannot run this: {error}", document.name, line.number, line.column) from None
    return Report(runner.results(), [*settings.notes, *passed_over(lines), *runner.notes()])


def _check_mode(environment: Environment) -> None:
    for mode in (environment.mode(FLOAT), environment.mode(HALF)):
        if not {mode.input, mode.output} <= {Denormal.IEEE, Denormal.PRESERVE_SIGN}:
            raise InputError(f"the hardware has no denormal mode {mode}: each half is ieee or preserve-sign")


class _Runner:
    """Evaluates after every instruction, so that registers only ever hold numbers."""

    def __init__(self, cpu: Cpu, mode: HardwareMode) -> None:
        self.machine = Lane(cpu, mode, self._unset)
        self._unset_words: list[Register] = []
        self._modelled: set[Register] = set()
        self._written: dict[Register, tuple[int, Format | None, list[int]]] = {}  # Line, format, lanes' lowest bits.
        self._notes: list[str] = []

    def _unset(self, word: Register) -> Bits:
        self._unset_words.append(word)
        return Bits.number(0, 32)

    def give(self, name: str, value: int | float | str) -> None:
        register = parse_register(name.strip())
        try:
            if register is None or register.words > 2:
                raise ValueError("expected a register such as v0, v0.h, s3, vcc or v[0:1]")
            register_code(register, self.machine.cpu)
            width = 16 if register.half else 32 * register.words
            bits = Bits.number(_bits_of(value, width), width)
        except ValueError as error:
            raise InputError(f"--set {name}: {error}") from None
        self.machine.write(register, register.lowest_bit, bits)
        self._unset_words.clear()

    def step(self, line: SourceLine) -> None:
        machine = self.machine
        instructions = [settle(statement, machine.cpu) for statement in issued(parse(line.text), machine.cpu)]
        writes = [(instruction, self._is_modelled(instruction), register, start, self._evaluated(bits, line))
                  for instruction in instructions for register, start, bits in machine.effects(instruction)]
        for instruction, modelled, register, start, bits in writes:
            machine.write(register, start, bits)
            words = _words(register)
            if modelled or bits.width >= 32:
                self._modelled = self._modelled | words if modelled else self._modelled - words
            self._record(instruction, register._replace(half=""), start, line.number)
            self._notes += cut_literals(instruction, line)

    def _is_modelled(self, instruction: GcnInstruction) -> bool:
        return "trans" in instruction.row.traits or any(
            isinstance(operand.value, Register) and _words(operand.value) & self._modelled
            for operand in instruction.inputs)

    def _evaluated(self, bits: Bits, line: SourceLine) -> Bits:
        if bits.value is not None:
            return bits
        environment, roots = self.machine.mode.environment, [as_integer(bits)]
        (value,) = evaluate(roots, {}, environment)
        if value is None:
            raise NoModel("the result is not specified")
        if any(evaluate(roots, {}, replace(environment, tininess=other)) != (value,) for other in Tininess):
            self._notes.append(f"unverified: line {line.number} depends on when a result counts as subnormal, which "
                               f"AMD does not say; this is {environment.tininess}")
        return Bits.number(value, bits.width)

    def _record(self, instruction: GcnInstruction, register: Register, start: int, line: int) -> None:
        if register.file == "null":
            return
        kind = instruction.row.results[0]
        start = instruction.dst_sel.span[0] if instruction.form == "sdwa" else start
        whole = instruction.form != "sdwa" or instruction.dst_sel.span[1] >= kind.width
        fmt = kind.format if whole and register.file in ("v", "s") else None
        for earlier in [earlier for earlier in self._written if _words(earlier) & _words(register)]:
            written_at = self._written.pop(earlier)[0]
            self._written |= dict.fromkeys(_words(earlier) - _words(register), (written_at, None, []))
        self._written[register] = line, fmt, list(range(start, start + kind.width, fmt.width)) if fmt else []

    def results(self) -> list[RegisterValue]:
        results = []
        for register, (line, fmt, starts) in sorted(self._written.items(), key=lambda item: item[0][:2]):
            bits = self.machine.read(register)
            assert bits.value is not None
            value = ", ".join(decimal(fmt, (bits.value >> at) % (1 << fmt.width)) for at in starts) if fmt else ""
            modelled = bool(_words(register) & self._modelled)
            results.append(RegisterValue(str(register), bits.value, bits.width, value, line, modelled))
        return results

    def notes(self) -> list[str]:
        notes = [*self._notes, *(caveat.sentence() for caveat in self.machine.path.caveats)]
        if self._unset_words:
            notes.insert(0, f"not set, so taken to be 0: {', '.join(map(str, self._unset_words))}")
        return notes


def _words(register: Register) -> set[Register]:
    return {register.word(offset) for offset in range(register.words)}


def _bits_of(value: int | float | str, width: int) -> int:
    if isinstance(value, str):
        try:
            value = parse_integer(value.strip())
        except ValueError:
            return parse_number(_FORMAT_OF_WIDTH[width], str(value))
    if isinstance(value, float):
        return parse_number(_FORMAT_OF_WIDTH[width], value.hex())
    if not -(1 << width - 1) <= value < 1 << width:
        raise ValueError(f"{value:#x} does not fit in {width} bits")
    return value
