"""PTX on the frame that all lifters share."""

import re
from collections.abc import Sequence

from fmacontract.ir.bits import Bits
from fmacontract.machine.frame.architecture import Architecture, Transfer
from fmacontract.machine.frame.conventions import Carrier, Convention, Prototype, collect, provide
from fmacontract.machine.frame.state import Machine
from fmacontract.machine.gpu import threads
from fmacontract.machine.gpu.words import Words
from fmacontract.machine.lifting import Unliftable
from fmacontract.machine.listings import Line
from fmacontract.machine.nvidia.launch import GRID_REGISTERS
from fmacontract.machine.nvidia.ptx.floats import FLOAT_INSTRUCTIONS
from fmacontract.machine.nvidia.ptx.moves import INTEGER_INSTRUCTIONS, UNTYPED_INSTRUCTIONS
from fmacontract.machine.nvidia.ptx.operands import PtxOperands, PtxScope, members, parse_statement
from fmacontract.machine.nvidia.ptx.text import PtxFunction, Variable
from semantics.formats import BOOL, Format

_LEAVING = {"ret": Transfer.RETURN, "exit": Transfer.RETURN, "trap": Transfer.TRAP, "brx": Transfer.INDIRECT}
_NAME = re.compile(r"[\w$%]+")


class Ptx(Architecture):
    """Each register and each parameter is a cell of the machine, under its own name."""

    returns_at_end = True

    def __init__(self, scope: PtxScope, convention: Convention) -> None:
        self.scope, self.convention = scope, convention
        self._words: Words | None = None

    def register_width(self, register: str) -> int:
        variable = self.scope.variable(register)
        return variable.width if variable else GRID_REGISTERS[register]

    def flow(self, line: Line) -> tuple[Transfer, str | None]:
        statement = parse_statement(line.text)
        if statement.opcode == "bra" and statement.operands:
            return Transfer.BRANCH if statement.guard else Transfer.JUMP, statement.operands[0]
        flow = _LEAVING.get(statement.opcode, Transfer.NEXT)
        if statement.guard and flow is not Transfer.NEXT:
            return Transfer.BRANCH if flow is Transfer.RETURN else Transfer.NEXT, None
        return flow, None

    def execute(self, machine: Machine, line: Line) -> None:
        statement = parse_statement(line.text)
        if self._words is None or self._words.machine is not machine:
            self._words = Words(machine)
        ptx = PtxOperands(self._words, self.scope, statement)
        if statement.guard:
            condition = ptx.condition(statement.guard).read(BOOL)
            if self.flow(line)[0] is Transfer.BRANCH:
                machine.branch(condition)
            elif statement.opcode in _LEAVING:
                raise Unliftable("no model for this instruction under a predicate")
            else:
                machine.predicate = condition
        is_float = bool(statement.types) and isinstance(ptx.type.element, Format)
        by_type = FLOAT_INSTRUCTIONS if is_float else INTEGER_INSTRUCTIONS
        handler = UNTYPED_INSTRUCTIONS.get(statement.opcode) or by_type.get(statement.opcode)
        if handler is None or (statement.opcode == "exit" and not self.scope.function.is_kernel):
            raise Unliftable("no model for this instruction")
        handler(ptx)

    def guess(self, machine: Machine, line: Line) -> None:
        """The first operand is the destination, unless it is an address. A call names its result in brackets."""
        statement = parse_statement(line.text)
        first = statement.operands[0] if statement.operands else "["
        written = [] if first.startswith("[") else self._cells(members(first))
        read = self._cells(_NAME.findall(" ".join(statement.operands[1 if written else 0:])))
        contents = [machine.get(name) for name in read]
        if not written or statement.opcode in ("call", "atom"):
            threads.hand_over(machine, statement.opcode, contents)
        for name in written:
            machine.set(name, machine.opaque(self.register_width(name), contents))

    def _cells(self, names: Sequence[str]) -> list[str]:
        variables = {name: self.scope.variable(name) for name in names}
        return [name for name, each in variables.items() if each and each.space in ("reg", "param") and each.width]


class DeviceConvention(Convention):
    """A device function has one variable for each argument, and one for its result."""

    def __init__(self, function: PtxFunction) -> None:
        self._function = function
        self.float_results = [variable.name for variable in function.results]

    def enter(self, machine: Machine, prototype: Prototype, arguments: Sequence[Bits]) -> None:
        provide(machine, _slots(self._function.parameters, prototype, is_result=False), arguments)

    def leave(self, machine: Machine, prototype: Prototype) -> list[Bits]:
        return collect(machine, _slots(self._function.results, prototype, is_result=True))


def _slots(variables: Sequence[Variable], prototype: Prototype, is_result: bool) -> list[list[Carrier]]:
    values = prototype.results if is_result else prototype.parameters
    if len(variables) != len(values) or any(variable.width < passed.width
                                            for variable, passed in zip(variables, values, strict=True)):
        raise Unliftable("the PTX function does not have the parameters and the result of the IR's")
    if any(passed.type.is_vector and passed.type.element.width < 16 for passed in values):
        raise Unliftable("no model for passing vectors of small integers")
    return [[Carrier(passed.width, variable.name, 0, passed.extension, min(variable.width, 32))]
            for variable, passed in zip(variables, values, strict=True)]
