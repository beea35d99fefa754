"""Lowers G_FCOS, G_FSIN and G_FMAD in GlobalISel's MIR, as LLVM's legalizer does."""

import re
from collections.abc import Callable
from functools import partial

from fmacontract.frontends.llvm.constants import spell_scalar
from fmacontract.frontends.llvm.types import MAX_LANES
from fmacontract.machine.amdgpu.cpus import Cpu
from fmacontract.machine.amdgpu.legalizing.outcome import Legalization
from fmacontract.machine.amdgpu.legalizing.trig import TrigLowering
from fmacontract.machine.amdgpu.mir import MirFunction, MirInstruction, read_mir
from fmacontract.machine.amdgpu.settings import Settings
from fmacontract.machine.amdgpu.table import row_on
from fmacontract.machine.amdgpu.text_edits import line_ending, preceded
from fmacontract.support.errors import InputError
from semantics.environment import FLUSH
from semantics.formats import DOUBLE, FLOAT, HALF, Format

_ARITIES = {"G_FCOS": 1, "G_FSIN": 1, "G_FMAD": 3}
_FORMATS = {"s16": HALF, "s32": FLOAT, "s64": DOUBLE}
_DEFINITION = re.compile(r"(?:[a-z-]+\s+)*%[\w.-]+(?::\w+)?\s*\(\s*(?:<\s*(\d{1,6})\s+x\s+(\w+)\s*>|(\w+))\s*\)")
_USE = re.compile(r"(?:[a-z-]+\s+)*(%[\w.-]+)(?::\w+)?(?:\s*\([^)]*\))?")
_ANNOTATIONS = re.compile(r",\s*(?:debug-location|debug-instr-number|pcsections|mmra)\b.*")
_LOCATION = re.compile(r",\s*debug-location\s.*")
# Takes a lane's operands, and the definition that the result must have, if any.
_Lane = Callable[[list[str], str | None], str]


def legalize_mir(text: str, file: str, settings: Settings) -> tuple[list[Legalization], str]:
    lines, ending, results = text.split("\n"), line_ending(text), []
    for function in read_mir(text, file):
        writer = _MirWriter(function, file, settings)
        for block in function.blocks:
            for instruction in block.instructions:
                if instruction.opcode in _ARITIES:
                    result, new = writer.lower(instruction)
                    results.append(result)
                    if new:
                        line = lines[instruction.line - 1]
                        last = line.replace(instruction.text, new[-1], 1)  # A comment after it stays.
                        lines[instruction.line - 1] = preceded(last, new[:-1], ending)
    return results, "\n".join(lines)


class _MirWriter:
    def __init__(self, function: MirFunction, file: str, settings: Settings) -> None:
        self.function, self.file, self.settings = function, file, settings
        texts = [*function.header, *(each.text for block in function.blocks for each in block.instructions)]
        numbers = re.findall(r"(?:%|\bid:\s*)(\d{1,9})\b", "\n".join(texts))
        self._next_register = 1 + max(map(int, numbers), default=-1)
        self._new: list[str] = []
        self._flags = self._location = ""

    def lower(self, instruction: MirInstruction) -> tuple[Legalization, list[str]]:
        """The new instructions; none where it stays."""
        operands, lanes, element = self._read(instruction)
        place = (self.file, self.function.name, instruction.line, instruction.opcode,
                 f"<{lanes} x {element}>" if lanes else element)
        if element not in _FORMATS or lanes > MAX_LANES:
            reason = f"only s16, s32, s64 and up to {MAX_LANES} of them are lowered"
            return Legalization(*place, unsupported=reason), []
        fmt, cpu = _FORMATS[element], self.settings.cpu(self.function.cpu)
        location = _LOCATION.search(instruction.operands)
        self._new, self._flags, self._location = [], instruction.flags, location[0] if location else ""
        if instruction.opcode != "G_FMAD":
            trig = TrigLowering.on(cpu, instruction.opcode[3:].lower(), fmt)
            result, lane = Legalization(*place, trig.steps, trig=trig), self._trig(trig)
        elif self._has_mad(fmt, cpu):
            result, lane = Legalization(*place, ("mad",)), partial(self._arithmetic, "G_FMAD", fmt)
            if not lanes:
                return result, []
        else:
            result, lane = Legalization(*place, ("fmul", "fadd")), self._split_mad(fmt, cpu)
        if lanes:
            columns = {operand: self._unmerged(operand, lanes, fmt) for operand in dict.fromkeys(operands)}
            values = [lane([columns[operand][index] for operand in operands], None) for index in range(lanes)]
            self._emit(f"G_BUILD_VECTOR {', '.join(values)}", fmt, instruction.definitions)
        else:
            lane(operands, instruction.definitions)
        annotations = _ANNOTATIONS.search(instruction.operands)
        self._new[-1] = self._new[-1].removesuffix(self._location) + (annotations[0] if annotations else "")
        return result, self._new

    def _read(self, instruction: MirInstruction) -> tuple[list[str], int, str]:
        definition = _DEFINITION.fullmatch(instruction.definitions)
        uses = [_USE.fullmatch(use.strip()) for use in _ANNOTATIONS.sub("", instruction.operands).split(",")]
        arity = _ARITIES[instruction.opcode]
        if not definition or len(uses) != arity or not all(uses):
            registers = "1 virtual register" if arity == 1 else f"{arity} virtual registers"
            raise InputError(f"{instruction.opcode} needs a typed result, such as %1:_(s32), and {registers}",
                             self.file, instruction.line, instruction.column)
        return [use[1] for use in uses if use], int(definition[1] or 0), definition[2] or definition[3]

    def _has_mad(self, fmt: Format, cpu: Cpu) -> bool:
        if fmt == DOUBLE or not row_on(f"v_mad_f{fmt.width}", cpu):
            return False
        given, formats = self.function.keeps_denormals(), "fp32" if fmt == FLOAT else "fp64-fp16"
        by_option = self.settings.environment.mode(fmt) == FLUSH
        if not given:
            return by_option
        flushes = not any(given.get((formats, half), True) for half in ("input", "output"))
        if by_option and not flushes:
            self.settings.notes.append(f"the mode of {self.function.name} overrides the denormal options")
        return flushes

    def _fresh(self) -> str:
        self._next_register += 1
        return f"%{self._next_register - 1}"

    def _emit(self, operation: str, fmt: Format, definition: str | None = None) -> str:
        register = "" if definition else self._fresh()
        self._new.append(f"{definition or f'{register}:_(s{fmt.width})'} = {operation}{self._location}")
        return register

    def _arithmetic(self, opcode: str, fmt: Format, sources: list[str], definition: str | None = None) -> str:
        return self._emit(f"{self._flags}{opcode} {', '.join(sources)}", fmt, definition)

    def _unmerged(self, vector: str, lanes: int, fmt: Format) -> list[str]:
        registers = [self._fresh() for _ in range(lanes)]
        self._emit(f"G_UNMERGE_VALUES {vector}", fmt, ", ".join(f"{name}:_(s{fmt.width})" for name in registers))
        return registers

    def _promoted(self, lane: _Lane, fmt: Format, working: Format) -> _Lane:
        def promoted(sources: list[str], definition: str | None) -> str:
            wide = lane([self._emit(f"G_FPEXT {source}", working) for source in sources], None)
            return self._emit(f"G_FPTRUNC {wide}", fmt, definition)

        return lane if fmt == working else promoted

    def _trig(self, trig: TrigLowering) -> _Lane:
        working = trig.working
        scale = self._emit(f"G_FCONSTANT {working} {spell_scalar(working, trig.scale)}", working)

        def lane(sources: list[str], definition: str | None) -> str:
            turns = self._arithmetic("G_FMUL", working, [*sources, scale])
            if trig.fract:
                turns = self._arithmetic("G_INTRINSIC", working, ["intrinsic(@llvm.amdgcn.fract)", turns])
            return self._arithmetic("G_INTRINSIC", working, [f"intrinsic(@llvm.amdgcn.{trig.function})", turns],
                                    definition)

        return self._promoted(lane, trig.format, working)

    def _split_mad(self, fmt: Format, cpu: Cpu) -> _Lane:
        working = FLOAT if fmt == HALF and cpu.generation < 8 else fmt

        def operation(opcode: str) -> _Lane:
            return self._promoted(partial(self._arithmetic, opcode, working), fmt, working)

        return lambda sources, name: operation("G_FADD")([operation("G_FMUL")(sources[:2], None), sources[2]], name)
