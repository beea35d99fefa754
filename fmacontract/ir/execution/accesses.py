"""Stack slots, loads, stores and copies in a symbolic run."""

from collections.abc import Hashable, Sequence
from dataclasses import replace

from fmacontract.ir.attributes import ANY_EFFECTS, NO_EFFECTS, Effects
from fmacontract.ir.execution.addresses import Allocation, Storage, Whereabouts, may_overlap
from fmacontract.ir.execution.broken_promises import is_forbidden
from fmacontract.ir.execution.escapes import MAX_COPIED_BYTES, stays_private, variable_type
from fmacontract.ir.execution.events import EventKind, Need
from fmacontract.ir.execution.folding import Lanes, is_constant
from fmacontract.ir.execution.lifetimes import Lifetime, is_start
from fmacontract.ir.execution.loops import Unexecutable
from fmacontract.ir.execution.paths import Path
from fmacontract.ir.execution.signatures import promises_of, signature_of
from fmacontract.ir.execution.state import Options, SymbolicState
from fmacontract.ir.execution.world import World, overlaps
from fmacontract.ir.instructions import Alloca, Call, Load, MemoryAccess, Store
from fmacontract.ir.model import Function, Instruction
from fmacontract.ir.types import POINTER
from semantics.formats import DOUBLE, FLOAT, HALF, Integer, Type
from semantics.terms import Term

_FORMATS = {fmt.width: fmt for fmt in (HALF, FLOAT, DOUBLE)}
_MAY_CRASH = replace(NO_EFFECTS, will_return=False)  # A volatile store may be meant to.


class AccessingState(SymbolicState):
    def __init__(self, function: Function, world: World, options: Options) -> None:
        super().__init__(function, world, options)
        self._stack_slots = 0
        self._has_copies = any(parameter.attributes.by_value for parameter in function.parameters)
        self._lifetimes: dict[Allocation | None, Lifetime] = {}
        self._leaks: list[Path] = []  # Where the address of a stack slot was stored, made a number, or given away.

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
        paired = self.world.addresses.allocations.get(base)
        if paired and paired.alignment > instruction.alignment and not self.function.is_machine_code:
            base = self.world.input(object(), instruction.spelling, width)
        storage = Storage.PRIVATE if is_private else Storage.STACK
        self.world.allocate(Allocation(base.detail, base, storage, size, instruction.alignment, size,
                                       address_space=instruction.type.address_space))
        self._lifetimes[self.world.addresses.allocations[base]] = Lifetime(instruction)
        return base

    def lifetime(self, instruction: Call, pointer: Term) -> None:
        allocation = self.world.addresses.locate(pointer).allocation
        if not allocation or self.options.is_as_compiled:
            return
        if allocation.storage is Storage.STACK:
            self.event(EventKind.EXCEPTION, instruction.intrinsic, [pointer], instruction)
        for location, type_ in self.memory.written(allocation) if is_start(instruction) else ():
            key = "new lifetime", self.position, instruction.operands[-1].spelling, *location[1:]
            fresh = (self.memory.unwritten(location, type_) if self.world.is_realistic
                     else self.world.input(key, f"what {allocation.name} holds anew", type_, may_be_poison=True))
            self.memory.write(self.path, location, fresh)

    def _points_to_stack(self, value: Term) -> bool:
        return (self._stack_slots > 0 or self._has_copies) and isinstance(value.type, Integer) and any(
            location.allocation and (location.allocation.is_on_stack or location.allocation.is_copy)
            for _, location in self.world.addresses.alternatives(value))

    def rearranged(self, instruction: Instruction) -> Lanes:
        if instruction.op == "ptrtoint" and any(map(self._points_to_stack, self.of(instruction.operands[0]))):
            self._leaks.append(self.path)
        return super().rearranged(instruction)

    def _access_promises(self, instruction: Instruction, allocation: Allocation | None,
                         writes: bool) -> frozenset[Hashable]:
        """An access to a slot that may be dead is one that only the same in the source can vouch for."""
        may_be_dead = allocation in self._lifetimes and self._lifetimes[allocation].may_be_dead_at(instruction)
        if self.world.is_realistic and (may_be_dead or is_forbidden(instruction, allocation, writes, self.function)):
            self.cannot_be_shown()
        return promises_of(instruction) | {"outside its lifetime"} if may_be_dead else promises_of(instruction)

    def places(self, pointer: Term, size: int, alignment: int, instruction: Instruction,
               writes: bool) -> list[tuple[Term, Whereabouts]]:
        """Where an access may fall, having noted what makes it undefined."""
        fold, addresses = self.fold, self.world.addresses
        self.undefined_if(self.is_undefined(pointer), instruction)
        places = addresses.alternatives(pointer)
        for condition, location in places:
            allocation, fault = location.allocation, addresses.is_misaligned(location, alignment)
            if allocation is None and location.is_fixed and location.offset == 0 and _cannot_use_null(instruction):
                fault = fold.true
            elif allocation and allocation.size is not None:
                beyond = fold.test("ugt", addresses.offset_of(location), allocation.size - size)
                forbidden = size > allocation.size or (writes and allocation.storage is Storage.CONSTANT)
                fault = fold.true if forbidden else fold.either(beyond, fault)
            elif self.world.is_realistic:
                strays = self.world.is_out_of_bounds(addresses.address_of(location))
                self.world.unrealistic.append(fold.both(fold.both(self.path.condition, condition), strays))
            elif allocation and location.is_fixed and self.world.has_poison:
                ends = (location, location.plus(size)) if self.world.bases_may_stray else (location.plus(size),)
                strays = fold.any_of(self.world.is_out_of_bounds(addresses.address_of(end)) for end in ends)
                self.impossible.append(fold.both(fold.both(self.path.condition, condition), strays))
            self.undefined_if(fold.both(condition, fault), instruction)
            reached = self._reached_for(pointer)
            self.needs.append(Need(fold.both(reached, condition), self.last_barrier, instruction,
                                   self._access_promises(instruction, allocation, writes), location, size, writes))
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

    def _is_seen(self, access: MemoryAccess, places: list[tuple[Term, Whereabouts]]) -> bool:
        """Machine code shows no access to its stack."""
        is_hidden = self.options.volatile_is_plain or (
            self.options.target_is_machine and all(map(_is_on_stack, places)))
        return access.ordering is not None or (access.is_volatile and not is_hidden)

    def _seen_as(self, type_: Type) -> Type:
        """A machine's access has a width, but no type."""
        return _FORMATS.get(type_.width, type_) if self.options.target_is_machine else type_

    def _access_event(self, access: MemoryAccess, pointer: Term, values: Sequence[Term], effects: Effects) -> None:
        values = [self.fold.recast(value, self._seen_as(value.type)) for value in values]
        size = self.layout.stored_size(access.value.type if isinstance(access, Store) else access.type)
        is_untyped = self.options.target_is_machine and not access.ordering
        signature = (access.op, size, len(values)) if is_untyped else signature_of(access)
        self.event(EventKind.ACCESS, signature, [pointer, *values], access, ANY_EFFECTS if access.ordering else effects)

    def load(self, instruction: Load, pointer: Term, fields: Sequence[tuple[int, Type]]) -> Lanes:
        size = self.layout.stored_size(instruction.type)
        places = self.places(pointer, size, instruction.alignment, instruction, writes=False)
        is_seen = self._is_seen(instruction, places)
        if is_seen:
            # What it gives is the outside's choice, which may depend on what was stored there.
            is_hidden = instruction.ordering or self.world.is_realistic
            held = [] if is_hidden else [self._read(places, offset, type_) for offset, type_ in fields]
            self._access_event(instruction, pointer, held, NO_EFFECTS)
        if is_seen and not self.world.is_realistic:
            lanes = tuple(self.fold.recast(self.world.input(("event", self.position, offset), instruction.name,
                                                            self._seen_as(type_), True), type_)
                          for offset, type_ in fields)
        else:
            lanes = tuple(self._read(places, offset, type_, instruction.alignment) for offset, type_ in fields)
        return (self.world.as_pointer(lanes[0]),) if instruction.type.is_pointer else lanes

    def store(self, instruction: Store, pointer: Term, fields: Sequence[tuple[int, Term]]) -> None:
        size = self.layout.stored_size(instruction.value.type)
        places = self.places(pointer, size, instruction.alignment, instruction, writes=True)
        if not instruction.value.type.is_number and any(self._points_to_stack(value) for _, value in fields):
            self._leaks.append(self.path)
        if instruction.value.type.is_aggregate and not self.options.is_as_compiled:
            fields = [*fields, *self._padding(fields, size)]
        is_event = self.options.stores_are_events and not all(map(_is_private, places))
        if self._is_seen(instruction, places):
            self._access_event(instruction, pointer, [value for _, value in fields], _MAY_CRASH)
        elif is_event:
            self.event(EventKind.ACCESS, signature_of(instruction), [pointer, *(value for _, value in fields)],
                       instruction)
        if is_event:
            self.memory.clobber(self.path, self.position)
        else:
            self._write(places, fields, instruction.alignment)

    def _padding(self, fields: Sequence[tuple[int, Term]], size: int) -> list[tuple[int, Term]]:
        ends = [0, *(offset + value.type.width // 8 for offset, value in fields)]
        starts = [*(offset for offset, _ in fields), size]
        return [(end, self.undef(Integer(8 * (start - end)))) for end, start in zip(ends, starts, strict=True)
                if start > end]

    def _forbid_overlap(self, target: Term, origin: Term, length: int, instruction: Call) -> None:
        """memcpy's two ranges are the same, or apart."""
        fold, addresses = self.fold, self.world.addresses
        to, start = addresses.locate(target), addresses.locate(origin)
        if may_overlap(to.allocation, start.allocation) and not self.function.is_machine_code:
            distance = addresses.distance(start, to)
            self.undefined_if(fold.both(fold.test("ne", distance, 0), overlaps(fold, distance, length, length)),
                              instruction)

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
            if not is_fill and instruction.intrinsic != "llvm.memmove" and target.type == origin.type:
                self._forbid_overlap(target, origin, length.detail, instruction)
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


def _cannot_use_null(access: Instruction) -> bool:
    pointers = [access.address] if isinstance(access, MemoryAccess) else access.operands
    if "null_pointer_is_valid" in access.function.attributes or any(value.type.address_space for value in pointers):
        return False
    return not (isinstance(access, MemoryAccess) and access.is_volatile)


def _is_aligned(alignment: int, offset: int, type_: Type) -> bool:
    size = type_.width // 8
    return alignment % size == offset % size == 0


def _is_on_stack(place: tuple[Term, Whereabouts]) -> bool:
    allocation = place[1].allocation
    return allocation is not None and allocation.is_on_stack


def _is_private(place: tuple[Term, Whereabouts]) -> bool:
    allocation = place[1].allocation
    return allocation is not None and allocation.storage is Storage.PRIVATE
