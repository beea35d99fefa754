"""The one state of a symbolic run: the path, undefined behaviour, memory and events."""

import time
from abc import abstractmethod
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field

from fmacontract.ir.attributes import ANY_EFFECTS, NO_EFFECTS, Access, Effects
from fmacontract.ir.execution.addresses import Allocation, Storage, Whereabouts
from fmacontract.ir.execution.escapes import MAX_COPIED_BYTES, stays_private, variable_type
from fmacontract.ir.execution.events import Event, EventKind, Need
from fmacontract.ir.execution.folding import Lanes, is_constant
from fmacontract.ir.execution.loops import Unexecutable
from fmacontract.ir.execution.memory import WriteLog
from fmacontract.ir.execution.paths import Path
from fmacontract.ir.execution.signatures import promises_of, signature_of
from fmacontract.ir.execution.steps import Steps
from fmacontract.ir.execution.undefs import Undefs
from fmacontract.ir.execution.world import World
from fmacontract.ir.instructions import Alloca, Call, Constrained, Exceptions, Load, MemoryAccess, Opaque, Store
from fmacontract.ir.model import Constant, Function, Global, Instruction, Value
from fmacontract.ir.types import POINTER, ValueType
from semantics.environment import SETTABLE_ROUNDINGS, Rounding
from semantics.exceptions import raises_nothing
from semantics.expansion import ROUNDING_MODE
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
    undef_spreads: bool = False  # Whether all that is computed from undef counts as undef, or only undef itself.
    reference: Function | None = None  # Whose parameters, globals and callees these are, for machine code.


class SymbolicState(Steps):
    def __init__(self, function: Function, world: World, options: Options) -> None:
        super().__init__(function, world.fold, options.extra_flags)
        self.world, self.options = world, options
        self.one_lane, self.wraps = options.one_lane, self.wraps or options.wraps
        self.path = Path(None, self.fold.true, self.fold.true)
        self.position = 0  # Of the last event on any path that leads here.
        self.calls = 0  # The most on any such path, of those that may free memory or set the rounding mode.
        self.loops: tuple[int, ...] = ()  # The positions of the loops that are open, where each runs once.
        self.has_cut_loops = False
        self.loop_entries: dict[Path, Path] = {}  # From the path at a loop's header to the one that enters it.
        self.memory = WriteLog(world, self.layout.is_big_endian, options.memory_allowance)
        self.undefs = Undefs(self.fold, options.undef_spreads)
        self.undefined: dict[Term, Instruction | None] = {}  # Each condition, and what it comes from.
        self.assumptions: list[Term] = []  # What `llvm.assume` says; also among `undefined`.
        self.impossible: list[Term] = []  # Conditions that no defined run meets, though nothing tests them.
        self.events: list[Event] = []
        self.needs: list[Need] = []
        self.homes: dict[Term, tuple[int, ...]] = {}  # The `loops` in which each operation with a choice was made.
        self.unmodelled: dict[Term, Instruction] = {}  # Results of machine instructions without a model.
        self.unmodelled_events: list[Instruction] = []  # Those of them that have an effect.
        self._stack_slots = 0
        self._callees = {i.callee: i for i in options.reference.instructions()
                         if isinstance(i, Call)} if options.reference and function.is_machine_code else {}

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

    def event(self, kind: EventKind, signature: Hashable, arguments: Sequence[Term], instruction: Instruction,
              effects: Effects = NO_EFFECTS) -> None:
        self.position += 1
        if kind is EventKind.CALL and Access.WRITE in effects.memory:
            self.calls += 1
        may_stop = effects.may_unwind or not effects.will_return
        reachable = effects.argument_memory | effects.other_memory | effects.errno
        self.events.append(Event(kind, self.position, signature, self.memory.now(self.path), tuple(arguments),
                                 instruction, may_stop or bool(reachable), promises_of(instruction)))
        if self.world.is_realistic:
            if Access.WRITE in effects.other_memory and self.function.effects.memory is Access.READWRITE:
                self.memory.clobber(self.path, self.position)
        elif Access.WRITE in reachable:
            self.memory.clobber(self.path, self.position)
        if effects.never_returns or (may_stop and not self.world.is_realistic):
            goes_on = self.world.input(("goes on", self.position), f"event {self.position} ends", BOOL)
            self.path = self.path.narrowed(self.fold, self.fold.false if effects.never_returns else goes_on)

    def allocate(self, instruction: Alloca) -> Term:
        count = self.of(instruction.operands[0])[0] if instruction.operands else self.fold.true
        is_private = stays_private(instruction, self.cuts_loops_of(instruction.function))
        if not is_constant(count) or (self.loops and not is_private):
            raise Unexecutable(
                "stack space of varying size, or that escapes inside a loop, has no model", instruction.line
            )
        size, width = instruction.size * count.detail, self.scalars(instruction.type)[0]
        key: Hashable = object()
        is_private = is_private and (not self.options.stores_are_events or variable_type(instruction) is not None)
        if not is_private:
            self.cannot_be_shown()  # The two sides' slots are paired by a guess.
            self._stack_slots += 1
            key = "stack", self._stack_slots, size
        base = self.world.input(key, instruction.spelling, width)
        storage = Storage.PRIVATE if is_private else Storage.STACK
        return self.world.allocate(Allocation(base.detail, base, storage, size, instruction.alignment, size))

    def lifetime(self, instruction: Call, pointer: Term) -> None:
        allocation = self.world.addresses.locate(pointer).allocation
        if allocation and allocation.storage is Storage.STACK and not self.options.volatile_is_plain:
            self.event(EventKind.EXCEPTION, instruction.intrinsic, [pointer], instruction)

    def places(self, pointer: Term, size: int, alignment: int, instruction: Instruction,
               writes: bool) -> list[tuple[Term, Whereabouts]]:
        """Where an access may fall, having noted what makes it undefined."""
        fold, addresses = self.fold, self.world.addresses
        self.undefined_if(self.is_undefined(pointer), instruction)
        places = addresses.alternatives(pointer)
        for condition, location in places:
            allocation, fault = location.allocation, addresses.is_misaligned(location, alignment)
            if allocation is None and location.is_fixed and location.offset == 0:
                fault = fold.true if instruction.operands[-1].type.address_space == 0 else fault
            elif allocation and allocation.size is not None:
                beyond = fold.test("ugt", addresses.offset_of(location), allocation.size - size)
                forbidden = size > allocation.size or (writes and allocation.storage is Storage.CONSTANT)
                fault = fold.true if forbidden else fold.either(beyond, fault)
            elif self.world.is_realistic:
                strays = self.world.is_out_of_bounds(addresses.address_of(location))
                self.world.unrealistic.append(fold.both(fold.both(self.path.condition, condition), strays))
            elif allocation and location.is_fixed and self.world.has_poison:
                end = self.world.is_out_of_bounds(addresses.address_of(location.plus(size)))
                self.impossible.append(fold.both(fold.both(self.path.condition, condition), end))
            self.undefined_if(fold.both(condition, fault), instruction)
            reached = self._reached_for(pointer)
            self.needs.append(Need(fold.both(reached, condition), self.calls, instruction,
                                   promises_of(instruction), location, size, writes))
        return places

    def _read(self, places: list[tuple[Term, Whereabouts]], offset: int, type_: Type, alignment: int = 1) -> Term:
        value = None
        for condition, location in reversed(places):
            moment = self.memory.now(self.path)
            found = self.memory.read(moment, location.plus(offset), type_, _is_aligned(alignment, offset, type_))
            value = self.fold.merged(condition, found, value) if value else found
        assert value
        return value

    def _write(
        self, places: list[tuple[Term, Whereabouts]], fields: Sequence[tuple[int, Term]], alignment: int = 1
    ) -> None:
        for condition, location in places:
            path = self.path.narrowed(self.fold, condition)
            for offset, value in fields:
                self.memory.write(path, location.plus(offset), value, _is_aligned(alignment, offset, value.type))

    def _is_seen(self, access: MemoryAccess) -> bool:
        return access.ordering is not None or (access.is_volatile and not self.options.volatile_is_plain)

    def load(self, instruction: Load, pointer: Term, fields: Sequence[tuple[int, Type]]) -> Lanes:
        size = self.layout.stored_size(instruction.type)
        places = self.places(pointer, size, instruction.alignment, instruction, writes=False)
        if self._is_seen(instruction):
            self.event(EventKind.ACCESS, signature_of(instruction), [pointer], instruction,
                       ANY_EFFECTS if instruction.ordering else NO_EFFECTS)
        if self._is_seen(instruction) and not self.world.is_realistic:
            lanes = tuple(self.world.input(("event", self.position, offset), instruction.name, type_, True)
                          for offset, type_ in fields)
        else:
            lanes = tuple(self._read(places, offset, type_, instruction.alignment) for offset, type_ in fields)
        return (self.world.as_pointer(lanes[0]),) if instruction.type.is_pointer else lanes

    def store(self, instruction: Store, pointer: Term, fields: Sequence[tuple[int, Term]]) -> None:
        size = self.layout.stored_size(instruction.value.type)
        places = self.places(pointer, size, instruction.alignment, instruction, writes=True)
        is_event = self.options.stores_are_events and not all(map(_is_private, places))
        if self._is_seen(instruction) or is_event:
            self.event(EventKind.ACCESS, signature_of(instruction), [pointer, *(value for _, value in fields)],
                       instruction, ANY_EFFECTS if instruction.ordering else NO_EFFECTS)
        if is_event:
            self.memory.clobber(self.path, self.position)
        else:
            self._write(places, fields, instruction.alignment)

    def copy(self, instruction: Call, arguments: Sequence[Lanes]) -> None:
        (target,), (origin,), (length,), (is_volatile,) = arguments[:4]
        if (not is_constant(length) or length.detail > MAX_COPIED_BYTES or is_volatile is not self.fold.false
                or self.options.stores_are_events):
            self.external(instruction, arguments)
        elif length.detail:
            for operand, (pointer,) in zip(instruction.operands[:2], arguments, strict=False):
                if operand.type is POINTER:
                    self.impossible.append(self.fold.both(self.path.condition, self.fold.test("eq", pointer, 0)))
            is_fill = not instruction.operands[1].type.is_pointer
            fields = (
                self._filling(origin, length.detail) if is_fill else self._copied(origin, length.detail, instruction)
            )
            self._write(self.places(target, length.detail, 1, instruction, writes=True), fields)

    def _filling(self, byte: Term, length: int) -> list[tuple[int, Term]]:
        return [(offset, self.fold.joined([byte] * min(8, length - offset))) for offset in range(0, length, 8)]

    def _copied(self, origin: Term, length: int, instruction: Call) -> list[tuple[int, Term]]:
        """Value by value where that is known, so that each keeps its own poison."""
        places, fields, offset = self.places(origin, length, 1, instruction, writes=False), [], 0
        while offset < length:
            type_ = self.memory.latest_type(places[0][1].plus(offset))
            if type_ is None or type_.width > 8 * (length - offset):
                type_ = Integer(8 * min(4, length - offset))
            fields.append((offset, self._read(places, offset, type_)))
            offset += type_.width // 8
        return fields

    def constrained(self, instruction: Constrained, operands: Sequence[Lanes]) -> Lanes:
        result = super().constrained(instruction, operands)
        if instruction.exceptions is not Exceptions.IGNORE and not all(map(raises_nothing, result)):
            if instruction.exceptions is Exceptions.STRICT:
                self._side_effect(instruction, operands)
            self._need_call(instruction, sum(operands, ()))
        if instruction.rounding is not Rounding.DYNAMIC:
            return result
        version = 0 if self.world.is_realistic else self.calls
        mode = self.world.input(("rounding", version), "rounding mode", ROUNDING_MODE)
        return tuple(self._in_rounding_mode(lane, mode) for lane in result)

    def _in_rounding_mode(self, term: Term, mode: Term) -> Term:
        arms = [self.operation(Term(term.op, term.type, term.args, term.flags, term.detail, term.label, rounding))
                for rounding in SETTABLE_ROUNDINGS]
        result = arms.pop()
        for index, arm in enumerate(arms):
            result = self.fold.select(self.fold.test("eq", mode, index), arm, result, term.label)
        return result

    def library_call(self, op: str, instruction: Call, arguments: Sequence[Lanes]) -> Lanes:
        sets_errno = OPERATIONS[op].sets_errno and Access.WRITE in self._as_declared(instruction, NO_EFFECTS).errno
        if sets_errno and instruction.flags.isdisjoint(("afn", "nnan")):
            self._side_effect(instruction, arguments)
        return super().library_call(op, instruction, arguments)

    def _side_effect(self, instruction: Instruction, operands: Sequence[Lanes]) -> None:
        """It must match for a proof, but we cannot tell whether an input sets it off."""
        if not self.world.is_realistic:
            self.event(EventKind.EXCEPTION, signature_of(instruction), sum(operands, ()), instruction)

    def _as_declared(self, call: Call, otherwise: Effects) -> Effects:
        """Machine code says nothing of its callees."""
        if not self.function.is_machine_code:
            return call.effects
        return self._callees[call.callee].effects if call.callee in self._callees else otherwise

    def external(self, instruction: Instruction, operands: Sequence[Lanes]) -> Lanes:
        if not isinstance(instruction, Call):
            return self._unmodelled(instruction, operands)
        effects, arguments = self._as_declared(instruction, instruction.effects), sum(operands, ())
        module = (self.options.reference or self.function).module
        if instruction.intrinsic or any(
                function.name == instruction.callee for function in module.functions):
            self.cannot_be_shown()  # Its result is not the caller's to choose.
        if not effects.memory and effects.will_return and not effects.may_unwind and not effects.is_convergent:
            return self._pure_call(instruction, arguments, effects)
        can_be_dropped = Access.WRITE not in effects.memory and effects.will_return and not effects.may_unwind
        if not (can_be_dropped and self.world.is_realistic):
            self.event(EventKind.CALL, signature_of(instruction), arguments, instruction, effects)
        for index, lanes in enumerate(operands):
            if instruction.qualifiers.operand(index).is_returned:
                return lanes
        if self.world.is_realistic and Access.WRITE not in effects.memory:
            return self.inputs(signature_of(instruction), instruction, may_be_poison=False)
        return self.inputs(("event", self.position), instruction, may_be_poison=not self.world.is_realistic)

    def _pure_call(self, call: Call, arguments: Lanes, effects: Effects) -> Lanes:
        signature = signature_of(call)
        if self.world.is_realistic:  # A function that gives the same for all arguments is one that can exist.
            return self.inputs(signature, call, may_be_poison=False)
        seen = self._with_poison(arguments)
        if not effects.is_speculatable:
            self._need_call(call, arguments)
        names = self.lane_names(call.name, call.type)
        return tuple(self.world.application((signature, call.flags, lane), seen, names[lane], scalar, True)
                     for lane, scalar in enumerate(self.scalars(call.type)))

    def _with_poison(self, arguments: Lanes) -> list[Term]:
        return [part for argument in arguments for part in (self.fold.is_poison(argument), argument)]

    def _need_call(self, instruction: Instruction, arguments: Lanes) -> None:
        """For what may be left out, but not added."""
        call = self.world.application(
            signature_of(instruction), self._with_poison(arguments), instruction.op, Integer(64)
        )
        self.needs.append(Need(self.path.condition, 0, instruction, promises_of(instruction), call=call))

    def _unmodelled(self, instruction: Instruction, operands: Sequence[Lanes]) -> Lanes:
        assert isinstance(instruction, Opaque)
        if instruction.effects != NO_EFFECTS or not self.function.is_machine_code:
            self.cannot_be_shown()
        if self.function.is_machine_code or instruction.detail is None:
            result = self.inputs(object(), instruction)
            self.world.doubtful.update(result)
            self.unmodelled.update(dict.fromkeys(result, instruction))
            if instruction.effects != NO_EFFECTS:
                self.unmodelled_events.append(instruction)
                self.event(EventKind.CALL, object(), sum(operands, ()), instruction, instruction.effects)
            return result
        self.event(EventKind.CALL, signature_of(instruction), sum(operands, ()), instruction, instruction.effects)
        return self.inputs(("event", self.position), instruction)


def _is_aligned(alignment: int, offset: int, type_: Type) -> bool:
    size = type_.width // 8
    return alignment % size == offset % size == 0


def _is_private(place: tuple[Term, Whereabouts]) -> bool:
    allocation = place[1].allocation
    return allocation is not None and allocation.storage is Storage.PRIVATE
