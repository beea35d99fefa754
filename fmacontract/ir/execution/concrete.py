"""Runs a function on bits, as written, following its branches. Subclass `Run` to supply or watch values."""

from collections.abc import Mapping, Sequence

from fmacontract.ir.execution.folding import Folder, Lanes, is_always_poison, is_constant
from fmacontract.ir.execution.loops import Unexecutable
from fmacontract.ir.execution.steps import Steps
from fmacontract.ir.instructions import Alloca, Call, Load, Phi, Return, Store, Terminator, Unreachable
from fmacontract.ir.model import Block, Constant, Function, Instruction, Value
from semantics.environment import Environment
from semantics.formats import Integer, Type
from semantics.terms import Term

Bits = tuple[int | None, ...]  # One for each lane, or each scalar of an aggregate. None is poison.

MAX_CALL_DEPTH = 64
_BYTE = Integer(8)


class UndefinedBehaviour(Exception):
    def __init__(self, instruction: Instruction | None) -> None:
        super().__init__("undefined behaviour")
        self.instruction = instruction  # None where an argument breaks its parameter's attributes.


class StillRunning(Exception):
    """The run has used up its steps."""


class Run(Steps):
    """Addresses are flat: nothing checks bounds. The methods under `unknown` and `observed` are there to override."""

    def __init__(self, function: Function, environment: Environment, max_steps: int = 1_000_000) -> None:
        super().__init__(function, Folder(environment))
        self.steps_left = max_steps
        self.bytes: dict[int, int | None] = {}  # By address. None is poison.
        self.addresses: dict[str, int] = {}  # Of globals.
        self._free = 1 << self.layout.pointer_width() - 2
        self._depth = 0

    def unknown_memory(self, instruction: Instruction, address: int, type_: Type) -> int | None:
        """The bits of a scalar that is loaded from where nothing was written. They stay there afterwards."""
        raise Unexecutable(f"nothing says what memory holds at {address:#x}", instruction.line)

    def unknown_result(self, instruction: Instruction, operands: Sequence[Bits]) -> Bits:
        """Of a call to a function that is not defined here, or of an instruction without a model."""
        raise Unexecutable(f"'{instruction.callee or instruction.op}' cannot be run", instruction.line)

    def observed(self, instruction: Instruction) -> Bits | None:
        """Called before each instruction but a phi; `bits` gives its operands. A result returned here replaces it."""
        return None

    def bits(self, value: Value) -> Bits:
        return _bits(self.of(value))

    def call(self, arguments: Mapping[Value, Bits], function: Function | None = None) -> Bits:
        """Raises UndefinedBehaviour, StillRunning and Unexecutable. Parameters that are left out are poison."""
        function = function or self.function
        for parameter in function.parameters:
            lanes = self._lanes(parameter, arguments.get(parameter))
            self.lanes[parameter] = (
                self.restricted(lanes, parameter.attributes, None) if parameter in arguments else lanes
            )
        block, last = function.blocks[0], None
        while True:
            last = self._block(block, last.block if last else None)
            if isinstance(last, Return):
                return (
                    _bits(self.restricted(self.of(last.value), function.result_attributes, last)) if last.value else ()
                )
            if isinstance(last, Unreachable):
                raise UndefinedBehaviour(last)
            if not block.successors and function.module.is_snippet and function.result:
                return self.bits(function.result)
            block = next(target for target, condition in self.exits(last) if condition is self.fold.true)

    def _block(self, block: Block, predecessor: Block | None) -> Instruction:
        self.steps_left -= len(block.instructions)
        if self.steps_left < 0:
            raise StillRunning
        entering: dict[Value, Lanes] = {
            phi: tuple(self.flagged(lane, phi.flags, "") for lane in self.of(
                phi.operands[phi.predecessors.index(predecessor)]))
            for phi in block.instructions if predecessor and isinstance(phi, Phi)}
        self.lanes.update(entering)
        for instruction in block.instructions[len(entering):]:
            replaced = self.observed(instruction)
            if not isinstance(instruction, Terminator):
                self.lanes[instruction] = (
                    self.step(instruction) if replaced is None else self._lanes(instruction, replaced)
                )
        return block.instructions[-1]

    def _lanes(self, value: Value, bits: Bits | None) -> Lanes:
        scalars = self.scalars(value.type)
        return tuple(map(self._term, scalars, bits or [None] * len(scalars)))

    def _term(self, type_: Type, bits: int | None) -> Term:
        return self.fold.poison(type_) if bits is None else self.fold.constant(type_, bits)

    def undefined_if(self, condition: Term, instruction: Instruction | None) -> None:
        if condition is not self.fold.false:
            raise UndefinedBehaviour(instruction)

    def undef(self, type_: Type) -> Term:
        return self.fold.constant(type_, 0)

    def freeze(self, value: Term, label: str) -> Term:
        return self.undef(value.type) if is_always_poison(value) else value

    def unknown_constant(self, value: Constant, lane: int, type_: Type) -> Term:
        raise Unexecutable(f"{value.spelling} has no known value")

    def is_out_of_bounds(self, pointer: Term) -> Term:
        return self.fold.false

    def reserve(self, size: int) -> int:
        """The address of new memory."""
        address = self._free
        self._free += (size // 4096 + 2) * 4096
        return address

    def global_address(self, symbol: str, width: int) -> Term:
        if symbol not in self.addresses:
            known = self.function.module.symbols.get(symbol)
            self.addresses[symbol] = self.reserve((known.size if known else None) or 1 << 20)
            self.bytes.update(enumerate((known.data if known else None) or b"", self.addresses[symbol]))
        return self.fold.constant(Integer(width), self.addresses[symbol])

    def allocate(self, instruction: Alloca) -> Term:
        count = self._number(self.of(instruction.operands[0])[0], instruction) if instruction.operands else 1
        return self.fold.constant(self.scalars(instruction.type)[0], self.reserve(instruction.size * count))

    def _number(self, term: Term, instruction: Instruction) -> int:
        if not is_constant(term):
            raise UndefinedBehaviour(instruction)
        return int(term.detail)

    def read(self, instruction: Instruction, address: int, type_: Type) -> int | None:
        span = range(address, address + type_.width // 8)
        if any(at not in self.bytes for at in span):
            kept = {at: self.bytes[at] for at in span if at in self.bytes}
            self.write(address, len(span), self.unknown_memory(instruction, address, type_))
            self.bytes.update(kept)
        data = [byte for at in span if (byte := self.bytes[at]) is not None]
        return (
            int.from_bytes(data, "big" if self.layout.is_big_endian else "little") if len(data) == len(span) else None
        )

    def write(self, address: int, size: int, bits: int | None) -> None:
        data = [None] * size if bits is None else bits.to_bytes(size, "big" if self.layout.is_big_endian else "little")
        self.bytes.update(enumerate(data, address))

    def load(self, instruction: Load, pointer: Term, fields: Sequence[tuple[int, Type]]) -> Lanes:
        address = self._number(pointer, instruction)
        return tuple(self._term(type_, self.read(instruction, address + offset, type_)) for offset, type_ in fields)

    def store(self, instruction: Store, pointer: Term, fields: Sequence[tuple[int, Term]]) -> None:
        for offset, value in fields:
            self.write(self._number(pointer, instruction) + offset, value.type.width // 8, *_bits((value,)))

    def copy(self, instruction: Call, arguments: Sequence[Lanes]) -> None:
        target, origin, length = (self._number(lanes[0], instruction) for lanes in arguments[:3])
        self.steps_left -= length // 8
        if self.steps_left < 0:
            raise StillRunning
        if instruction.operands[1].type.is_pointer:
            self.bytes.update({target + at: self.read(instruction, origin + at, _BYTE) for at in range(length)})
        else:
            self.bytes.update(dict.fromkeys(range(target, target + length), origin))

    def external(self, instruction: Instruction, operands: Sequence[Lanes]) -> Lanes:
        callee = next((function for function in self.function.module.functions if function.name == instruction.callee
                       and len(function.parameters) == len(operands)), None)
        if callee is None:
            return self._lanes(instruction, self.unknown_result(instruction, list(map(_bits, operands))))
        if self._depth >= MAX_CALL_DEPTH:
            raise StillRunning
        caller, self.lanes = self.lanes, {}
        self._depth += 1
        result = self.call(dict(zip(callee.parameters, map(_bits, operands), strict=True)), callee)
        self._depth -= 1
        self.lanes = caller
        return self._lanes(instruction, result)


def _bits(lanes: Lanes) -> Bits:
    return tuple(lane.detail if is_constant(lane) else None for lane in lanes)
