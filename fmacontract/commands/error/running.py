"""A function run by the executor, as `error` needs it: helpers inlined, and what it loads from outside as inputs."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace

from fmacontract.ir.execution.addresses import Storage, Whereabouts
from fmacontract.ir.execution.executor import Execution
from fmacontract.ir.execution.folding import Lanes
from fmacontract.ir.execution.state import Options
from fmacontract.ir.execution.world import World
from fmacontract.ir.instructions import Call, Load, Store
from fmacontract.ir.model import Function, GlobalAddress, Instruction, Module, Value
from fmacontract.ir.types import ValueType
from semantics.formats import Format, Integer, Type
from semantics.terms import Term, apply, constant, variable

UNFINISHED = "\0loop"  # The input that stands for the result where a loop outruns its unrolling.


class MeasuredRun(Execution):
    """Any input of its terms that is neither a parameter nor `loaded` is something that we cannot follow."""

    def __init__(self, function: Function, fixed: Mapping[Value, int], passes: int | None, deadline: float) -> None:
        """`fixed` has the bits of some parameters, and `passes` is how far loops are unrolled."""
        world = World(has_poison=False)
        arguments = {value: (world.fold.constant(value.type.element, bits),) for value, bits in fixed.items()}
        super().__init__(function, world, Options(arguments=arguments, unroll=passes, inline=self._body_of, wraps=True,
                                                  deadline=deadline, volatile_is_plain=True))
        self.made_by: dict[Term, Instruction] = {}
        self.loaded: dict[str, Type] = {}
        self.elements: dict[str, tuple[str, int]] = {}  # The pointer and the index, for the loads that have them.
        self.stored: dict[Store, Lanes] = {}
        self.causes: dict[str, Instruction] = {}  # Of the inputs that we cannot follow.
        self._table_reads: set[Instruction] = set()
        self._bodies = {body.name: body for body in function.module.functions}
        self._unwritten = _never_written(function.module)

    def _body_of(self, call: Call) -> Function | None:
        return self._bodies.get(call.callee or "")

    def guarded(self, value: Term) -> Term:
        """The value where the run is defined and ends, and a NaN or an unknown input elsewhere."""
        fmt = value.type
        if not isinstance(fmt, Format):
            return value
        if self.unfinished is not self.fold.false:
            value = apply("select", self.unfinished, variable(UNFINISHED, value.type), value)
        for condition, instruction in self.undefined.items():
            # Other accesses rest on the caller's pointers, which are taken to be good.
            if instruction is not None and instruction in self._table_reads:
                nan = constant(fmt, fmt.nan_bits)
                nan.label = f"(undefined behaviour) on line {instruction.line}"
                value = Term("select", value.type, (condition, nan, value))
        return value

    def scalar(self, op: str, type_: Type, args: tuple[Term, ...], instruction: Instruction, label: str) -> Term:
        term = super().scalar(op, type_, args, instruction, label)
        if term not in args:
            self.made_by.setdefault(term, instruction)
        return term

    def inputs(self, key: Hashable, value: Value, may_be_poison: bool = True, type_: ValueType | None = None) -> Lanes:
        lanes = super().inputs(key, value, may_be_poison, type_)
        if isinstance(value, Instruction):
            self.causes.update({lane.detail: value for lane in lanes if lane.op == "input"})
        return lanes

    def external(self, instruction: Instruction, operands: Sequence[Lanes]) -> Lanes:
        if isinstance(instruction, Call) and self._is_frexp(instruction):
            (value,), (pointer,) = operands
            self._write(self.places(pointer, 4, 1, instruction, writes=True),
                        [(0, apply("frexp_exponent", value, to=Integer(32)))])
            return (apply("frexp", value, label=instruction.name),)
        lanes = super().external(instruction, operands)
        if not (isinstance(instruction, Call) and self._body_of(instruction)):
            self.causes.update({lane.detail: instruction for lane in lanes
                                if lane in self.world.applications and lane.detail not in self.loaded})
        return lanes

    def _is_frexp(self, call: Call) -> bool:
        """Clang leaves it a call, since it gives the exponent through a pointer."""
        if call.callee not in ("frexp", "frexpf") or not call.is_builtin or self._body_of(call):
            return False
        return len(call.operands) == 2 and call.operands[0].type.is_float and call.operands[1].type.is_pointer

    def global_address(self, symbol: str, width: int) -> Term:
        if symbol not in self._unwritten:
            return super().global_address(symbol, width)
        return self.world.global_address(replace(self.function.module.symbols[symbol], is_constant=True), width)

    def load(self, instruction: Load, pointer: Term, fields: Sequence[tuple[int, Type]]) -> Lanes:
        spots = [spot for _, spot in self.world.addresses.alternatives(pointer)]
        if all(map(_is_own, spots)):
            self._table_reads.add(instruction)
        if instruction in self._table_reads or not instruction.type.is_float or any(map(self._was_written, spots)):
            lanes = super().load(instruction, pointer, fields)
            for lane in lanes:
                if lane.op == "input":
                    self.causes.setdefault(lane.detail, instruction)
            return lanes
        names = self.lane_names(instruction.name, instruction.type)
        lanes = tuple(self.world.input((pointer, offset, self.position), name, type_)
                      for name, (offset, type_) in zip(names, fields, strict=True))
        self.loaded.update({lane.detail: lane.type for lane in lanes})
        if len(spots) == 1 and spots[0].is_fixed and (array := spots[0].allocation):
            for lane, (offset, type_) in zip(lanes, fields, strict=True):
                self.elements[lane.detail] = array.name, (spots[0].offset + offset) // (type_.width // 8)
        return lanes

    def _was_written(self, spot: Whereabouts) -> bool:
        return self.memory.latest_type(spot) is not None

    def store(self, instruction: Store, pointer: Term, fields: Sequence[tuple[int, Term]]) -> None:
        super().store(instruction, pointer, fields)
        is_own = all(_is_own(spot) for _, spot in self.world.addresses.alternatives(pointer))
        if instruction.value.type.is_float and isinstance(instruction.value, Instruction) and not is_own:
            self.stored[instruction] = self.of(instruction.value)


def _is_own(spot: Whereabouts) -> bool:
    """Whether the function knows what it holds."""
    allocation = spot.allocation
    return allocation is not None and (allocation.is_on_stack or (
        allocation.storage is Storage.CONSTANT and allocation.data is not None))


def _never_written(module: Module) -> set[str]:
    """Private variables that are only ever loaded, as libm's `static volatile` constants are."""
    names = {name for name, symbol in module.symbols.items() if symbol.is_private and symbol.data is not None}
    for function in module.functions:
        for instruction in function.instructions():
            if not isinstance(instruction, Load):
                names -= {operand.symbol for operand in instruction.operands if isinstance(operand, GlobalAddress)}
    return names
