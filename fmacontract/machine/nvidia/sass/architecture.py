"""SASS, from sm_70 on, on the frame that all lifters share."""

import re

from fmacontract.ir.bits import Bits
from fmacontract.machine.frame.architecture import Architecture, Transfer
from fmacontract.machine.frame.state import Machine
from fmacontract.machine.gpu import threads
from fmacontract.machine.gpu.words import PAIR_WIDTH
from fmacontract.machine.lifting import Unliftable
from fmacontract.machine.listings import Line
from fmacontract.machine.nvidia.launch import GRID_REGISTERS, KernelConvention, Launch
from fmacontract.machine.nvidia.sass.cubin import SassFunction
from fmacontract.machine.nvidia.sass.floats import FLOAT_INSTRUCTIONS
from fmacontract.machine.nvidia.sass.moves import OTHER_INSTRUCTIONS
from fmacontract.machine.nvidia.sass.operands import (
    PREDICATE,
    REGISTER,
    STACK,
    SassOperands,
    SassState,
    SassStatement,
    parameter_cell,
    parse_sass_line,
)
from semantics.formats import BOOL

_INSTRUCTIONS = FLOAT_INSTRUCTIONS | OTHER_INSTRUCTIONS
_LEAVING = {"EXIT": Transfer.RETURN, "RET": Transfer.RETURN, "BPT": Transfer.TRAP, "KILL": Transfer.TRAP,
            "BRX": Transfer.INDIRECT,
            "JMX": Transfer.INDIRECT, "BRXU": Transfer.INDIRECT}
_TARGET = re.compile(r"`\((.*)\)")
_CALL_REGISTERS = range(4, 20)  # Where arguments and results of the usual sizes lie.
_NO_DESTINATION = ("ST", "RED", "LDGSTS", "UTMA", "UBLK", "NANOSLEEP", "WARPGROUP", "BAR")


def target_of(statement: SassStatement) -> str | None:
    found = _TARGET.search(statement.operands[-1]) if statement.operands else None
    return found[1] if found else None


def is_conditional(statement: SassStatement) -> bool:
    return bool(statement.guard) or len(statement.operands) > 1


class Sass(Architecture):
    def __init__(self, function: SassFunction, architecture: int, launch: Launch | None) -> None:
        self.function, self.architecture = function, architecture
        self._widths = {parameter_cell(index): 8 * slot.size for index, slot in enumerate(function.parameters)}
        self.convention = KernelConvention(list(self._widths), launch)
        self._widths |= GRID_REGISTERS | {STACK: 32}
        self._state: SassState | None = None

    def register_width(self, register: str) -> int:
        return self._widths.get(register) or (1 if PREDICATE.fullmatch(register) else PAIR_WIDTH)

    def flow(self, line: Line) -> tuple[Transfer, str | None]:
        statement = parse_sass_line(line.text)
        if statement.opcode == "BRA":
            return Transfer.BRANCH if is_conditional(statement) else Transfer.JUMP, target_of(statement)
        flow = _LEAVING.get(statement.opcode, Transfer.NEXT)
        if statement.guard and flow is not Transfer.NEXT:
            return Transfer.BRANCH if flow is Transfer.RETURN else Transfer.NEXT, None
        return flow, None

    def _operands(self, machine: Machine, statement: SassStatement) -> SassOperands:
        if self._state is None or self._state.machine is not machine:
            self._state = SassState(machine, self.function, self.architecture)
        return SassOperands(self._state, statement)

    def execute(self, machine: Machine, line: Line) -> None:
        statement = parse_sass_line(line.text)
        if statement.opcode[:1] == "U" and statement.opcode[1:] in _INSTRUCTIONS:  # The same, once for the warp.
            statement = statement._replace(opcode=statement.opcode[1:])
        sass = self._operands(machine, statement)
        condition = sass.condition(statement.guard or "PT")
        if statement.opcode in ("BRA", "EXIT"):
            self._branch(sass, condition)
        elif statement.opcode == "RET":
            self._hand_over_arguments(sass, "return")
        elif statement.opcode not in _INSTRUCTIONS:
            raise Unliftable("no model for this instruction")
        elif condition.value != 0:
            machine.predicate = None if condition.value else condition.read(BOOL)
            _INSTRUCTIONS[statement.opcode](sass)

    def _branch(self, sass: SassOperands, condition: Bits) -> None:
        sass.allow("U")
        for extra in sass.take_predicates():
            condition &= sass.condition(extra)
        sass.machine.branch(condition.read(BOOL))

    def _hand_over_arguments(self, sass: SassOperands, name: str) -> None:
        if sass.machine.strict:
            raise Unliftable("no model for a call or a return")
        cells = [cell for cell in sass.machine.contents if isinstance(cell, str) and cell[0] == "R"]
        threads.hand_over(sass.machine, name, (sass.machine.get(cell) for cell in cells))

    def guess(self, machine: Machine, line: Line) -> None:
        statement = parse_sass_line(line.text)
        sass = self._operands(machine, statement)
        if statement.opcode == "CALL":
            self._hand_over_arguments(sass, "call")
            sass.words.set("R", _CALL_REGISTERS.start, machine.opaque(PAIR_WIDTH))
            return
        predicates = sass.take_predicates()
        first = sass.operands[0] if sass.operands and not statement.opcode.startswith(_NO_DESTINATION) else ""
        destination = sass.operands.pop(0) if REGISTER.fullmatch(first) and "SETP" not in statement.opcode else ""
        predicates += sass.take_predicates() if destination and len(sass.operands) > 1 else []
        words = _result_words(statement)
        read = [sass.plain(found[0], 32 * min(words, 4)) for found in REGISTER.finditer(" ".join(sass.operands))]
        if not destination or statement.opcode.startswith("ATOM"):
            threads.hand_over(machine, statement.opcode.lower(), read)
        if destination:
            sass.write(destination, machine.opaque(32 * words, read))
        for name in predicates:
            if not name.startswith("!"):
                sass.set_condition(name, machine.opaque(1, read))


def _result_words(statement: SassStatement) -> int:
    """A guess, from the modifiers."""
    modifiers = statement.modifiers
    if statement.opcode.endswith("GMMA") and (shape := re.match(r"64x(\d{1,3})x", "".join(modifiers[:1]))):
        return max(int(shape[1]) // (2 if "F32" in modifiers or "S32" in modifiers else 4), 1)
    if statement.opcode.endswith("MMA"):
        return 2 if "F16" in modifiers else 4
    if {"128", "4"} & set(modifiers):
        return 4
    is_wide = {"64", "2", "WIDE", "F64", "U64", "S64"} & set(modifiers) or statement.opcode.startswith("D")
    return 2 if is_wide else 1
