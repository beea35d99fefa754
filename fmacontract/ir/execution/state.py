"""The one state of a symbolic run: the path, undefined behaviour, memory and events."""

import time
from abc import abstractmethod
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field

from fmacontract.ir.attributes import NO_EFFECTS, Access, Effects
from fmacontract.ir.execution.events import Event, EventKind, Need
from fmacontract.ir.execution.folding import Lanes
from fmacontract.ir.execution.memory import WriteLog
from fmacontract.ir.execution.paths import Path
from fmacontract.ir.execution.signatures import promises_of
from fmacontract.ir.execution.steps import Steps
from fmacontract.ir.execution.undefs import Undefs
from fmacontract.ir.execution.world import World
from fmacontract.ir.instructions import Call
from fmacontract.ir.model import Constant, Function, Global, Instruction, Value
from fmacontract.ir.types import ValueType
from semantics.flags import NO_FLAGS, POISONING, Flags
from semantics.formats import BOOL, Integer, Type
from semantics.operations import OPERATIONS
from semantics.terms import Term

MAX_OPERATIONS = 400_000
_MAX_INVARIANT_TERMS = 200


class TooLong(Exception):
    """The run went past its deadline, or past what memory can hold."""


@dataclass(frozen=True)
class Options:
    extra_flags: Flags = NO_FLAGS  # For every floating-point operation.
    arguments: Mapping[Value, Lanes] = field(default_factory=dict)  # The other parameters are inputs.
    # How often a loop's body may run. None runs it once, from any state, with events where it starts and repeats.
    unroll: int | None = None
    inline: Callable[[Call], Function | None] | None = None  # The body to run for a call, if any.
    is_given: Callable[[Instruction], bool] | None = None  # Those whose result is an input of their name instead.
    deadline: float | None = None  # On time.monotonic().
    wraps: bool = False  # Integer flags make no poison.
    one_lane: bool = False  # For a function that treats all lanes alike.
    stores_are_events: bool = False  # And loads know nothing of them: linear in time, however pointers may alias.
    memory_allowance: int | None = None
    volatile_is_plain: bool = False
    target_is_machine: bool = False
    undef_spreads: bool = False  # Whether all that is computed from undef counts as undef, or only undef itself.
    reference: Function | None = None  # Whose parameters, globals and callees these are, for machine code.

    @property
    def is_as_compiled(self) -> bool:
        """Whether memory is only bytes, without lifetimes or undefined padding."""
        return self.volatile_is_plain or self.target_is_machine


class SymbolicState(Steps):
    def __init__(self, function: Function, world: World, options: Options) -> None:
        super().__init__(function, world.fold, options.extra_flags)
        self.world, self.options = world, options
        self.one_lane, self.wraps = options.one_lane, self.wraps or options.wraps
        self.path = Path(None, self.fold.true, self.fold.true)
        self.position = 0  # Of the last event on any path that leads here.
        # Events that may free memory, hand it to another thread or set the rounding mode: where each happens.
        self.barriers: list[tuple[int, Term]] = []
        self.last_barrier = 0  # The position of the latest one on any path that leads here.
        self.loops: tuple[int, ...] = ()  # The positions of the loops that are open, where each runs once.
        self.has_cut_loops = False
        self.loop_entries: dict[Path, Path] = {}  # From the path at a loop's header to the one that enters it.
        self.memory = WriteLog(world, self.layout.is_big_endian, options.memory_allowance)
        self.memory.fresh_stack_is_poison = options.undef_spreads
        self.undefs = Undefs(self.fold, options.undef_spreads)
        self.undefined: dict[Term, Instruction | None] = {}  # Each condition, and what it comes from.
        self.assumptions: list[Term] = []  # What `llvm.assume` says; also among `undefined`.
        self.impossible: list[Term] = []  # Conditions that no defined run meets, though nothing tests them.
        self.events: list[Event] = []
        self.needs: list[Need] = []
        self.homes: dict[Term, tuple[int, ...]] = {}  # The `loops` in which each operation with a choice was made.
        self.unmodelled: dict[Term, Instruction] = {}  # Results of machine instructions without a model.
        self.unmodelled_events: list[Instruction] = []  # Those of them that have an effect.

    @abstractmethod
    def cuts_loops_of(self, function: Function) -> bool:
        """Whether the function has a loop that runs once, from any state."""

    def keep_time(self) -> None:
        if len(self.homes) > MAX_OPERATIONS:
            raise TooLong(f"more than {MAX_OPERATIONS:,} operations")
        if self.options.deadline is not None and time.monotonic() > self.options.deadline:
            raise TooLong("out of time")

    def operation(self, term: Term) -> Term:
        if term.args:
            self.homes[term] = self.loops
            can_make_poison = term.flags & POISONING or OPERATIONS[term.op].undefined
            if not can_make_poison and self.fold.never_poison.issuperset(term.args):
                self.fold.never_poison.add(term)
        return term

    def freeze(self, value: Term, label: str) -> Term:
        frozen = self.undefs.frozen(value, label)
        return value if frozen is value else self.operation(frozen)

    def undef(self, type_: Type) -> Term:
        return self.operation(self.undefs.new(type_))

    def is_undefined(self, value: Term) -> Term:
        return self.fold.either(self.fold.is_poison(value), self.undefs.reaches(value))

    def undefined_if(self, condition: Term, instruction: Instruction | None) -> None:
        condition = self.fold.both(self._reached_for(condition), condition)
        if condition is not self.fold.false:
            self.undefined.setdefault(condition, instruction)

    def _reached_for(self, term: Term) -> Term:
        """The path's condition. What a loop does first thing, and alike on every pass, it does once it is entered."""
        if self.path not in self.loop_entries:
            return self.path.condition
        waiting = [term]
        for _ in range(_MAX_INVARIANT_TERMS):
            if not waiting:
                return self.loop_entries[self.path].condition
            part = waiting.pop()
            if part in self.homes or (part.op == "input" and part not in self.world.timeless):
                break
            waiting += self.world.operands(part)
        return self.path.condition

    def assume(self, condition: Term, instruction: Instruction) -> None:
        super().assume(condition, instruction)
        self.assumptions.append(self.fold.merged(self.path.condition, condition, self.fold.true))

    def cannot_be_shown(self) -> None:
        """No witness may take the current path."""
        self.world.unrealistic.append(self.path.condition)

    def unspecified_if(self, condition: Term) -> None:
        self.world.unrealistic.append(self.fold.both(self.path.condition, condition))

    def spare_bits(self, width: int) -> Term | None:
        """Only IR against IR leaves them open: back ends write zeros, and a witness stays clear of them."""
        if self.options.reference is None or self.options.is_as_compiled or self.world.is_realistic:
            return None
        return self.world.input("spare bits", "spare bits", Integer(width))

    def unknown_constant(self, value: Constant, lane: int, type_: Type) -> Term:
        self.cannot_be_shown()
        name = f"{value.type} {' '.join(value.spelling.split())}[{lane}]"
        return self.world.input(name, name, type_, may_be_poison=True)

    def global_address(self, symbol: str, width: int) -> Term:
        own, reference = self.function.module.symbols.get(symbol), self.options.reference
        if reference and self.function.is_machine_code and not (own and own.is_constant and own.data):
            own = reference.module.symbols.get(symbol, own)
        if own and own.is_private and not (own.is_constant or own.is_function) and self.world.has_poison:
            self.cannot_be_shown()  # An optimiser may know all that the module does with it.
        return self.world.global_address(own or Global(symbol, is_distinct=False), width)

    def is_out_of_bounds(self, pointer: Term) -> Term:
        fold, world = self.fold, self.world
        places = world.addresses.alternatives(pointer)
        if world.is_realistic and any(location.allocation is None for _, location in places):
            self.cannot_be_shown()
        return fold.any_of(fold.both(condition, world.is_out_of_bounds(world.addresses.address_of(location)))
                           for condition, location in places)

    def as_offset(self, index: Term) -> Term:
        return index if self.function.is_machine_code else self.world.addresses.as_offset(index)

    def in_address_space(self, pointer: Term, instruction: Instruction) -> Term:
        self.cannot_be_shown()
        types = instruction.operands[0].type, instruction.type
        cast = self.world.application(types, [pointer], instruction.name, self.scalars(instruction.type)[0])
        return self.fold.poison_if(self.fold.is_poison(pointer), self.world.as_pointer(cast))

    def inputs(self, key: Hashable, value: Value, may_be_poison: bool = True, type_: ValueType | None = None) -> Lanes:
        type_ = type_ or value.type
        names, scalars = self.lane_names(value.name, type_), self.scalars(type_)
        lanes = tuple(self.world.input((key, lane), names[lane], scalar, may_be_poison)
                      for lane, scalar in enumerate(scalars))
        return (self.world.as_pointer(lanes[0]),) if type_.is_pointer else lanes

    def barrier(self, path: Path) -> None:
        """Makes the latest event one."""
        self.last_barrier = self.position
        self.barriers.append((self.position, path.condition))

    def event(self, kind: EventKind, signature: Hashable, arguments: Sequence[Term], instruction: Instruction,
              effects: Effects = NO_EFFECTS, promises: frozenset[Hashable] = frozenset()) -> None:
        self.position += 1
        if kind in (EventKind.CALL, EventKind.ACCESS) and Access.WRITE in effects.memory:
            self.barrier(self.path)
        may_stop = effects.may_unwind or not effects.will_return
        reachable = effects.argument_memory | effects.other_memory | effects.errno
        self.events.append(Event(kind, self.position, signature, self.memory.now(self.path), tuple(arguments),
                                 instruction, may_stop or bool(reachable), promises_of(instruction) | promises))
        if self.world.is_realistic:
            may_write = self.world.callees_touch_memory and self.function.effects.memory is Access.READWRITE
            if may_write and Access.WRITE in effects.other_memory:
                self.memory.clobber(self.path, self.position)
        elif Access.WRITE in reachable:
            self.memory.clobber(self.path, self.position)
        if effects.never_returns or (may_stop and not self.world.is_realistic):
            goes_on = self.world.input(("goes on", self.position), f"event {self.position} ends", BOOL)
            self.path = self.path.narrowed(self.fold, self.fold.false if effects.never_returns else goes_on)
