"""Calls, and all else whose effect lies outside the function, in a symbolic run."""

from collections.abc import Hashable, Sequence
from dataclasses import replace
from functools import cached_property

from fmacontract.ir.attributes import NO_EFFECTS, Access, Effects
from fmacontract.ir.execution.accesses import AccessingState
from fmacontract.ir.execution.broken_promises import is_beyond_choice
from fmacontract.ir.execution.events import EventKind, Need
from fmacontract.ir.execution.folding import Lanes
from fmacontract.ir.execution.paths import also_taken
from fmacontract.ir.execution.signatures import promises_of, signature_of
from fmacontract.ir.execution.state import Options
from fmacontract.ir.execution.world import World
from fmacontract.ir.instructions import Address, Alloca, Call, Constrained, Exceptions, MemoryAccess, Opaque, Store
from fmacontract.ir.model import Function, GlobalAddress, Instruction
from semantics.environment import SETTABLE_ROUNDINGS, Rounding
from semantics.exceptions import raises_nothing
from semantics.formats import Integer
from semantics.operations import OPERATIONS
from semantics.terms import Term

_ROUNDING_MODE = Integer(2)  # The type of an index into SETTABLE_ROUNDINGS.
_ERRNO_BYTES = 4
_ERRNO_NAMES = ("errno", "__errno_location", "__errno", "_errno", "__error")


class CallingState(AccessingState):
    def __init__(self, function: Function, world: World, options: Options) -> None:
        super().__init__(function, world, options)
        self.assumed_roundings: set[Rounding] = set()  # Behaviour is undefined if another is in force.
        self.rounding_modes: set[Term] = set()  # The inputs that say which one is.
        self.errno_is_open = self.fold.false  # Where a call's flags leave it free to set errno or not.
        self._callees = {i.callee: i for i in options.reference.instructions()
                         if isinstance(i, Call)} if options.reference and function.is_machine_code else {}

    def constrained(self, instruction: Constrained, operands: Sequence[Lanes]) -> Lanes:
        result = super().constrained(instruction, operands)
        if instruction.exceptions is not Exceptions.IGNORE and not all(map(raises_nothing, result)):
            if instruction.exceptions is Exceptions.STRICT:
                self._side_effect(instruction, operands)
            self._need_call(instruction, sum(operands, ()))
        if instruction.rounding is not Rounding.DYNAMIC:
            if instruction.rounding:
                self.assumed_roundings.add(instruction.rounding)
            return result
        version = 0 if self.world.is_realistic else self.last_barrier
        mode = self.world.input(("rounding", version), "rounding mode", _ROUNDING_MODE)
        self.rounding_modes.add(mode)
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
            effects = replace(NO_EFFECTS, errno=Access.WRITE) if self._may_reach_errno else NO_EFFECTS
            self._side_effect(instruction, arguments, effects)
        elif sets_errno:
            self.errno_is_open = self.fold.either(self.errno_is_open, self.path.condition)
        return super().library_call(op, instruction, arguments)

    @cached_property
    def _may_reach_errno(self) -> bool:
        instructions = (self.options.reference or self.function).instructions()
        return any(instruction.callee in _ERRNO_NAMES or _fits_errno(instruction)
                   or any(isinstance(value, GlobalAddress) and value.symbol in _ERRNO_NAMES
                          for value in instruction.operands) for instruction in instructions)

    def _side_effect(self, instruction: Instruction, operands: Sequence[Lanes], effects: Effects = NO_EFFECTS) -> None:
        """It must match for a proof, but we cannot tell whether an input sets it off."""
        if not self.world.is_realistic:
            self.event(EventKind.EXCEPTION, signature_of(instruction), sum(operands, ()), instruction, effects)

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
        if is_beyond_choice(instruction) or any(
                function.name == instruction.callee for function in module.functions):
            self.cannot_be_shown()  # Its result is not the caller's to choose.
        if not effects.memory and effects.will_return and not effects.may_unwind and not effects.is_convergent:
            return self._pure_call(instruction, arguments, effects)
        can_be_dropped = Access.WRITE not in effects.memory and effects.will_return and not effects.may_unwind
        if not (can_be_dropped and self.world.is_realistic):
            self.event(EventKind.CALL, signature_of(instruction), arguments, instruction, effects,
                       self._tail_promise(instruction, operands))
        for index, lanes in enumerate(operands):
            if instruction.qualifiers.operand(index).is_returned:
                return lanes
        if self.world.is_realistic and Access.WRITE not in effects.memory:
            return self.inputs(signature_of(instruction), instruction, may_be_poison=False)
        return self.inputs(("event", self.position), instruction, may_be_poison=not self.world.is_realistic)

    def _tail_promise(self, call: Call, operands: Sequence[Lanes]) -> frozenset[Hashable]:
        """`tail` says something only where the callee could reach the stack."""
        passed = [call.qualifiers.operand(index) for index, lanes in enumerate(operands)
                  if call.operands[index].type.is_pointer and self._points_to_stack(lanes[0])]
        passed = [attributes for attributes in passed if not attributes.by_value]
        has_leaked = call.effects.other_memory and any(
            also_taken(self.fold, leak, self.path) is not self.fold.false for leak in self._leaks)
        if Access.WRITE in call.effects.memory and any(attributes.may_be_captured for attributes in passed):
            self._leaks.append(self.path)
        return frozenset(["tail"] if call.is_tail and (passed or has_leaked) else [])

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
        version = self.last_barrier if isinstance(instruction, Constrained) else 0  # A call may turn traps on.
        call = self.world.application(
            (signature_of(instruction), version), self._with_poison(arguments), instruction.op, Integer(64)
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


def _fits_errno(access: Instruction) -> bool:
    """Whether it may be to an int that the caller chose. A type tag on a float says that it is not."""
    if not isinstance(access, MemoryAccess):
        return False
    type_, base = access.value.type if isinstance(access, Store) else access.type, access.address
    while isinstance(base, Address):
        base = base.base
    if isinstance(base, Alloca | GlobalAddress) or (type_.is_float and "tbaa" in access.qualifiers.annotations):
        return False
    return access.function.module.layout.stored_size(type_) <= _ERRNO_BYTES
