"""Works out a kernel's launch from its PTX, which says how wide each parameter is but seldom what it is."""

import re
from collections.abc import Iterator

from fmacontract.ir.types import POINTER, ValueType, value_type
from fmacontract.machine.nvidia.launch import GRID_REGISTERS, Field, Launch
from fmacontract.machine.nvidia.ptx.operands import PtxStatement, PtxType, members, parse_address, parse_statement
from fmacontract.machine.nvidia.ptx.text import PtxFunction, PtxModule, Variable
from semantics.formats import Format, Integer

_NAME = re.compile(r"[\w$%.]+")
_MAX_SUMS = 4  # From a pointer parameter to the address that is made of it.


def launch_of(module: PtxModule, kernel: PtxFunction, shared_base: int = 0) -> Launch:
    statements = [parse_statement(line.text) for line in kernel.lines if not line.text.endswith(":")]
    names = _names(kernel)
    return Launch(tuple(_fields(kernel, statements)), tuple(name for name in GRID_REGISTERS if f"%{name}" in names),
                  kernel.most_threads, kernel.is_block_fixed, offsets_of(module, kernel, shared_base))


def _names(function: PtxFunction) -> set[str]:
    return {name for line in function.lines for name in _NAME.findall(line.text)}


def offsets_of(module: PtxModule, function: PtxFunction, shared_base: int = 0) -> dict[str, int]:
    """Each variable after the last, and shared memory of no fixed size at the end."""
    names = _names(function)
    variables = [*module.variables.values(), *function.variables.values()]
    shared = sorted((each for each in variables if each.space == "shared" and each.name in names),
                    key=lambda each: not each.width)
    return _laid_out(shared, shared_base) | _laid_out([each for each in variables if each.space == "const"], 0)


def _laid_out(variables: list[Variable], at: int) -> dict[str, int]:
    offsets = {}
    for variable in variables:
        offsets[variable.name] = at = at + -at % variable.alignment
        at += variable.width // 8
    return offsets


def _fields(kernel: PtxFunction, statements: list[PtxStatement]) -> Iterator[Field]:
    uses = _Uses(statements)
    for index, parameter in enumerate(kernel.parameters):
        reads = sorted(_reads(parameter, statements), key=lambda read: (read[0], -read[1].width))
        end = 0
        for start, type_, register in reads:
            if start >= end and start + type_.width <= parameter.width:
                end = start + type_.width
                name = parameter.name if type_.width == parameter.width else f"{parameter.name}.{start // 8}"
                yield Field(name, index, start, uses.type_of(register, type_), type_.width)


def _reads(parameter: Variable, statements: list[PtxStatement]) -> Iterator[tuple[int, PtxType, str]]:
    """The lowest bit, the type and the destination of each."""
    for statement in statements:
        if statement.opcode == "ld" and statement.types and len(statement.operands) == 2:
            names = _NAME.findall(statement.operands[1])
            if names and names[0] == parameter.name:
                offset, type_ = parse_address(statement.operands[1])[1], statement.types[-1]
                for lane, register in enumerate(members(statement.operands[0])):
                    yield 8 * offset + lane * type_.width, type_, register


class _Uses:
    def __init__(self, statements: list[PtxStatement]) -> None:
        self._readers: dict[str, list[PtxStatement]] = {}
        self._addresses: set[str] = set()
        for statement in statements:
            for index, operand in enumerate(statement.operands):
                names = _NAME.findall(operand)
                if operand.startswith("["):
                    self._addresses.update(names)
                elif index:
                    for name in names:
                        self._readers.setdefault(name, []).append(statement)

    def type_of(self, register: str, loaded: PtxType) -> ValueType:
        if loaded.width == 64 and not isinstance(loaded.element, Format) and self._is_address(register):
            return POINTER
        read_as = (reader.types[-1] for reader in self._readers.get(register, ()) if reader.types)
        formats = (type_.element for type_ in (loaded, *read_as)
                   if isinstance(type_.element, Format) and type_.element.width == loaded.width)
        return value_type(next(formats, Integer(loaded.width)))

    def _is_address(self, register: str) -> bool:
        """Compilers put the pointer first in a sum."""
        registers = {register}
        for _ in range(_MAX_SUMS):
            readers = [reader for name in registers for reader in self._readers.get(name, ())
                       if reader.operands[1] == name or (reader.opcode == "mad" and reader.operands[-1] == name)]
            if registers & self._addresses or any(reader.opcode == "cvta" for reader in readers):
                return True
            registers = {reader.operands[0] for reader in readers if reader.opcode in ("add", "mov")
                         or (reader.opcode == "mad" and reader.operands[-1] in registers)}
        return False
