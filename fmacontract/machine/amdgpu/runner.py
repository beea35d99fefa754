"""Runs straight-line code on registers that hold numbers: one set of them, or a column of sets."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from fmacontract.ir.bits import Bits
from fmacontract.machine.amdgpu.cpus import Cpu
from fmacontract.machine.amdgpu.datapath import HardwareMode, NoModel, as_integer
from fmacontract.machine.amdgpu.forms import settle
from fmacontract.machine.amdgpu.instructions import GcnInstruction, cut_literals, issued
from fmacontract.machine.amdgpu.lane import Lane
from fmacontract.machine.amdgpu.registers import GcnRegister, parse_register, register_code
from fmacontract.machine.amdgpu.syntax import SourceLine, parse, parse_integer
from fmacontract.support.errors import InputError
from semantics.environment import Denormal, Environment, Tininess
from semantics.evaluation import evaluate
from semantics.formats import DOUBLE, FLOAT, HALF, Format, Integer
from semantics.literals import parse_number
from semantics.terms import inputs_of, variable

_FORMAT_OF_WIDTH = {16: HALF, 32: FLOAT, 64: DOUBLE}


class LastWrite(NamedTuple):
    line: int
    format: Format | None = None
    starts: tuple[int, ...] = ()  # The lowest bit of each number.


def _check_mode(environment: Environment) -> None:
    for mode in (environment.mode(FLOAT), environment.mode(HALF)):
        if not {mode.input, mode.output} <= {Denormal.IEEE, Denormal.PRESERVE_SIGN}:
            raise InputError(f"the hardware has no denormal mode {mode}: each half is ieee or preserve-sign")


class SnippetRunner:
    """Evaluates after every instruction, so that registers only ever hold numbers."""

    def __init__(self, cpu: Cpu, mode: HardwareMode) -> None:
        _check_mode(mode.environment)
        self.lane = Lane(cpu, mode, self._unset)
        self._unset_words: list[GcnRegister] = []
        self._modelled: set[GcnRegister] = set()
        self._written: dict[GcnRegister, LastWrite] = {}
        self._notes: list[str] = []

    def _unset(self, word: GcnRegister) -> Bits:
        self._unset_words.append(word)
        return Bits.number(0, 32)

    def register(self, name: str) -> GcnRegister:
        """Raises ValueError, as `bits_of` does."""
        register = parse_register(name.strip())
        if register is None or register.words > 2:
            raise ValueError("expected a register such as v0, v0.h, s3, vcc or v[0:1]")
        register_code(register, self.lane.cpu)
        return register

    def give(self, register: GcnRegister, bits: Bits) -> None:
        self.lane.write(register, register.lowest_bit, bits)
        self._unset_words.clear()

    def step(self, line: SourceLine) -> None:
        lane = self.lane
        instructions = [settle(statement, lane.cpu) for statement in issued(parse(line.text), lane.cpu)]
        writes = [(instruction, self._is_modelled(instruction), register, start, self._evaluated(bits, line))
                  for instruction in instructions for register, start, bits in lane.effects(instruction)]
        for instruction, modelled, register, start, bits in writes:
            lane.write(register, start, bits)
            words = _words(register)
            if modelled or bits.width >= 32:
                self._modelled = self._modelled | words if modelled else self._modelled - words
            self._record(instruction, register._replace(half=""), start, line.number)
            self._notes += cut_literals(instruction, line.number)

    def _is_modelled(self, instruction: GcnInstruction) -> bool:
        return "trans" in instruction.row.traits or any(
            isinstance(operand.value, GcnRegister) and _words(operand.value) & self._modelled
            for operand in instruction.inputs)

    def _evaluated(self, bits: Bits, line: SourceLine) -> Bits:
        if bits.value is not None:
            return bits
        environment, roots = self.lane.mode.environment, [as_integer(bits)]
        (value,) = evaluate(roots, {}, environment)
        if value is None:
            raise NoModel("the result is not specified")
        if any(evaluate(roots, {}, replace(environment, tininess=other)) != (value,) for other in Tininess):
            self._note_tininess(line)
        return Bits.number(value, bits.width)

    def _note_tininess(self, line: SourceLine) -> None:
        self._notes.append(f"unverified: line {line.number} depends on when a result counts as subnormal, which "
                           f"AMD does not say; this is {self.lane.mode.environment.tininess}")

    def _record(self, instruction: GcnInstruction, register: GcnRegister, start: int, line: int) -> None:
        if register.file == "null":
            return
        kind = instruction.row.results[0]
        start = instruction.dst_sel.span[0] if instruction.form == "sdwa" else start
        whole = instruction.form != "sdwa" or instruction.dst_sel.span[1] >= kind.width
        fmt = kind.format if whole and register.file in ("v", "s") else None
        for earlier in [earlier for earlier in self._written if _words(earlier) & _words(register)]:
            written_at = self._written.pop(earlier).line
            self._written |= dict.fromkeys(_words(earlier) - _words(register), LastWrite(written_at))
        starts = range(start, start + kind.width, fmt.width) if fmt else ()
        self._written[register] = LastWrite(line, fmt, tuple(starts))

    def written(self) -> list[tuple[GcnRegister, LastWrite]]:
        return sorted(self._written.items(), key=lambda item: item[0][:2])

    def is_model(self, register: GcnRegister) -> bool:
        """Whether an approximate instruction went into it."""
        return bool(_words(register) & self._modelled)

    def notes(self) -> list[str]:
        notes = [*self._notes, *(caveat.sentence() for caveat in self.lane.path.caveats)]
        if self._unset_words:
            notes.insert(0, f"not set, so taken to be 0: {', '.join(map(str, self._unset_words))}")
        return notes


class ColumnRunner(SnippetRunner):
    """Each register holds an input, which names a column of the array evaluator."""

    def __init__(self, cpu: Cpu, mode: HardwareMode, rows: int) -> None:
        super().__init__(cpu, mode)
        self._rows = rows
        self._columns: dict[str, Any] = {}

    def as_bits(self, column: Sequence[int], width: int) -> Bits:
        import numpy as np

        name = f"column {len(self._columns)}"
        self._columns[name] = np.asarray(column, dtype=np.uint64)
        return Bits.of(variable(name, Integer(width)))

    def column(self, bits: Bits, environment: Environment | None = None) -> Any:
        import numpy as np

        from semantics.arrays import evaluate_arrays

        root = as_integer(bits)
        inputs = {name: self._columns[name] for name in inputs_of([root])}
        try:
            (values,) = evaluate_arrays([root], inputs, environment or self.lane.mode.environment)
        except ValueError as error:
            raise NoModel(str(error)) from None
        return np.broadcast_to(values, self._rows)

    def _evaluated(self, bits: Bits, line: SourceLine) -> Bits:
        if bits.value is not None:
            return bits
        environment, values = self.lane.mode.environment, self.column(bits)
        others = (replace(environment, tininess=other) for other in Tininess if other is not environment.tininess)
        if any((self.column(bits, other) != values).any() for other in others):
            self._note_tininess(line)
        known = bits.runs[-1]  # The zeros above a mask's one bit stay known.
        width = bits.width - known.width if known.term is None and not known.start else bits.width
        return self.as_bits(values, width).resized(bits.width)


def width_of(register: GcnRegister) -> int:
    return 16 if register.half else 32 * register.words


def _words(register: GcnRegister) -> set[GcnRegister]:
    return {register.word(offset) for offset in range(register.words)}


def bits_of(value: int | float | str, width: int) -> int:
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
