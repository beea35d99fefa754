"""The part of a function that its result depends on, and which of its values a row must give."""

from collections.abc import Callable

from fmacontract.ir.instructions import Address, Alloca, Call, Load, Opaque, Phi, Rearrangement, Store, Terminator
from fmacontract.ir.model import Function, GlobalAddress, Instruction, Parameter, Value
from semantics.operations import OPERATIONS
from semantics.spellings import by_c_function


def may_be_given(instruction: Instruction) -> bool:
    """Whether a column of its name stands for its result."""
    if instruction.is_arithmetic:
        return instruction.op in OPERATIONS and OPERATIONS[instruction.op].library is not None
    return instruction.type.is_number and isinstance(instruction, Load | Call | Opaque)


class Slice:
    def __init__(self, function: Function, has_column: Callable[[Value], bool]) -> None:
        self.function = function
        self.inputs: list[Value] = []
        self.computed: set[Instruction] = set()
        instructions = function.instructions()
        self._stack_writes = [instruction for instruction in instructions if _writes_stack(instruction)]
        waiting: list[Value] = [instruction for instruction in instructions if isinstance(instruction, Terminator)]
        waiting += [function.result] if function.module.is_snippet and function.result else []
        seen: set[Value] = set()
        while waiting:
            value = waiting.pop()
            if value in seen or not isinstance(value, Parameter | Instruction):
                continue
            seen.add(value)
            if isinstance(value, Parameter) or (
                may_be_given(value) and (has_column(value) or not self._can_run(value))
            ):
                self.inputs.append(value)
                continue
            self.computed.add(value)
            waiting += value.operands
            if isinstance(value, Alloca):
                waiting += self._stack_writes
        order = {value: index for index, value in enumerate([*function.parameters, *instructions])}
        self.inputs.sort(key=order.__getitem__)

    def _can_run(self, instruction: Instruction) -> bool:
        if isinstance(instruction, Load):
            return all(map(self._is_known_memory, _bases(instruction.address)))
        if not isinstance(instruction, Call):
            return instruction.is_arithmetic
        types = [operand.type.scalar for operand in instruction.operands]
        numbers = [type_ for type_ in types if type_]
        if instruction.callee is None or len(numbers) < len(types):
            return False
        return bool(
            callee_of(instruction)
            or (instruction.intrinsic or "").startswith(("llvm.vector.reduce.", "llvm.expect"))
            or (
                instruction.is_builtin
                and numbers
                and by_c_function(instruction.callee, numbers, instruction.type.element)
            )
        )

    def _is_known_memory(self, base: Value) -> bool:
        if isinstance(base, GlobalAddress):
            symbol = self.function.module.symbols.get(base.symbol)
            return bool(symbol and symbol.is_constant and symbol.data)
        return isinstance(base, Alloca)


def callee_of(call: Call) -> Function | None:
    return next((function for function in call.function.module.functions if function.name == call.callee), None)


def _bases(pointer: Value) -> set[Value]:
    bases, seen, waiting = set[Value](), set[Value](), [pointer]
    while waiting:
        value = waiting.pop()
        if value in seen:
            continue
        seen.add(value)
        if isinstance(value, Address | Phi) or (isinstance(value, Rearrangement) and value.op == "select"):
            waiting += [operand for operand in value.operands if operand.type.is_pointer]
        else:
            bases.add(value)
    return bases


def _writes_stack(instruction: Instruction) -> bool:
    if isinstance(instruction, Store):
        pointers = [instruction.address]
    else:
        pointers = instruction.operands if isinstance(instruction, Call) else []
    return any(isinstance(base, Alloca) for pointer in pointers if pointer.type.is_pointer for base in _bases(pointer))
