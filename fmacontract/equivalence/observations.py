"""All that can be seen of two runs from outside, as pairs of values that must agree."""

from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from enum import Enum, auto

from fmacontract.equivalence.headers import Mismatch
from fmacontract.equivalence.skeleton.problem import is_transparent
from fmacontract.ir.attributes import Access
from fmacontract.ir.execution.addresses import Storage, Whereabouts
from fmacontract.ir.execution.events import Event, EventKind
from fmacontract.ir.execution.executor import Execution
from fmacontract.ir.execution.memory import Write
from fmacontract.ir.execution.paths import also_taken
from fmacontract.ir.instructions import Call
from fmacontract.ir.model import Instruction
from semantics.formats import Format, Type
from semantics.terms import Term

_REWRITE_FLAGS = frozenset({"contract", "reassoc", "arcp"})


class Aspect(Enum):
    HAPPENING = auto()  # Whether the event takes place.
    ARGUMENT = auto()
    MEMORY = auto()


@dataclass(frozen=True)
class Observation:
    source: Term
    target: Term
    condition: Term  # Where the source gets there.
    aspect: Aspect
    kind: EventKind
    instruction: Instruction
    location: Whereabouts | None = None


class Observer:
    def __init__(self, source: Execution, target: Execution) -> None:
        self.sides = source, target
        self.world, self.fold = source.world, source.fold
        self.added_promise: Instruction | None = None  # An event of the target's that promises more than the source's.
        self._is_shared: dict[Term, bool] = {}

    def observations(self) -> Iterator[Observation]:
        groups: dict[Hashable, tuple[list[Event], list[Event]]] = {}
        for side, execution in enumerate(self.sides):
            rivals: Counter[Hashable] = Counter()
            for event in execution.events:
                key = event.kind, event.position, event.signature
                groups.setdefault((key, rivals[key]), ([], []))[side].append(event)
                if self._must_stay_apart(event):
                    rivals[key] += 1
        for ours, theirs in groups.values():
            yield from self._of_group(ours, theirs)
        if self.sides[0].function.module.is_snippet:
            yield from self._of_snippets()

    def _must_stay_apart(self, event: Event) -> bool:
        """Threads that make a convergent call on different branches must not come to make it together."""
        if self.world.is_realistic or self.sides[1].function.is_machine_code:
            return False
        return isinstance(event.instruction, Call) and event.instruction.effects.is_convergent

    def _of_group(self, ours: list[Event], theirs: list[Event]) -> Iterator[Observation]:
        fold, first = self.fold, (ours or theirs)[0]
        happens = [fold.any_of(event.moment.path.condition for event in events) for events in (ours, theirs)]
        if happens[0] is not happens[1]:
            yield Observation(happens[0], happens[1], fold.true, Aspect.HAPPENING, first.kind, first.instruction)
        if not ours or not theirs:
            return
        for event in theirs:
            if not all(event.promises <= other.promises for other in ours):
                self.added_promise = event.instruction
        for index in range(len(first.arguments)):
            values = [self._merged(events, [event.arguments[index] for event in events]) for events in (ours, theirs)]
            yield Observation(values[0], values[1], happens[0], Aspect.ARGUMENT, first.kind, first.instruction)
        sees_memory = any(event.sees_memory for event in (*ours, *theirs))
        for location, type_, is_aligned in self._written(ours, theirs) if sees_memory else ():
            values = [
                self._merged(events, [side.memory.read(event.moment, location, type_, is_aligned) for event in events])
                for side, events in zip(self.sides, (ours, theirs), strict=True)
            ]
            if values[0] is not values[1]:
                yield Observation(
                    values[0], values[1], happens[0], Aspect.MEMORY, first.kind, first.instruction, location
                )

    def _merged(self, events: Sequence[Event], values: Sequence[Term]) -> Term:
        merged = values[0]
        for event, value in zip(events[1:], values[1:], strict=True):
            merged = self.fold.merged(event.moment.path.condition, value, merged)
        return merged

    def _written(self, ours: list[Event], theirs: list[Event]) -> list[tuple[Whereabouts, Type, bool]]:
        """The places at which the two memories can differ."""
        found: dict[tuple[Whereabouts, int], Type] = {}
        unaligned = set()
        for side, events in zip(self.sides, (ours, theirs), strict=True):
            for event in events:
                for write in reversed(list(self._since_last_seen(side, event))):
                    assert write.location
                    if self._is_visible(write.location, event) and (location := self._for_both(write.location)):
                        found.setdefault((location, write.value.type.width), write.value.type)
                        if not write.is_aligned or self.world.is_realistic:
                            unaligned.add((location, write.value.type.width))
        return [(key[0], type_, key not in unaligned) for key, type_ in found.items()]

    def _since_last_seen(self, side: Execution, event: Event) -> Iterator[Write]:
        for number in reversed(range(event.moment.writes)):
            write = side.memory.log[number]
            if write.location is None:
                if not self.world.is_realistic and event.moment.path.lies_within(write.path):
                    return
            elif (
                event.kind is EventKind.RETURN
                or also_taken(self.fold, write.path, event.moment.path) is not self.fold.false
            ):
                yield write

    def _is_visible(self, location: Whereabouts, event: Event) -> bool:
        allocation = location.allocation
        if allocation is None:
            return True
        if event.kind is EventKind.RETURN:
            return not (allocation.is_on_stack or allocation.is_copy)
        if self.world.is_realistic:
            call = event.instruction
            can_read = isinstance(call, Call) and Access.READ in call.effects.other_memory
            return can_read and self.world.callees_touch_memory and allocation.storage is Storage.PARAMETER
        return allocation.storage is not Storage.PRIVATE

    def _for_both(self, location: Whereabouts) -> Whereabouts | None:
        """An address that one side computes with its own arithmetic means nothing to the other. Any address will do."""
        allocation = location.allocation
        if allocation and not self._shared(allocation.base):
            allocation = None
        elif self._shared(location.varying):
            return location
        if self.world.is_realistic:
            return location
        return Whereabouts(allocation, self.world.input("any address", "any address", location.varying.type), 0, 1)

    def _shared(self, root: Term) -> bool:
        known, stack = self._is_shared, [root]
        while stack:
            term = stack[-1]
            operands = self.world.operands(term)
            missing = [operand for operand in operands if operand not in known]
            stack += missing
            if not missing:
                is_own = any(term in side.homes for side in self.sides)
                known[stack.pop()] = not is_own and all(known[operand] for operand in operands)
        return known[root]

    def _of_snippets(self) -> Iterator[Observation]:
        """Whatever a snippet computes and does not use is a result. The last ones may have different names."""
        source, target = self.sides
        for old in source.function.instructions():
            if not (old.is_arithmetic and old.spelling) or old.users:
                continue
            new = target.function.result if old is source.function.result else None
            named = target.function.names.get(old.spelling)
            if isinstance(named, Instruction) and (new is None or not named.users):
                new = named
            if new is None:
                raise Mismatch(f"the target does not compute {old.spelling}", old.line)
            if new.type is not old.type:
                raise Mismatch(f"the source gives {old.type} where the target gives {new.type}", old.line)
            for before, after in zip(source.of(old), target.of(new), strict=True):
                yield Observation(before, after, self.fold.true, Aspect.ARGUMENT, EventKind.RETURN, old)


def escaping_flag(observations: Sequence[Observation]) -> tuple[str, Observation] | None:
    """A flag that only the target has on a value that leaves the function, where a later user may have it too."""
    known: dict[Term, frozenset[str]] = {}
    for seen in observations:
        leaves = seen.aspect is Aspect.MEMORY or seen.kind in (EventKind.CALL, EventKind.ACCESS, EventKind.RETURN)
        if not leaves or not isinstance(seen.source.type, Format):
            continue
        if added := _rewrite_flags(seen.target, known) - _rewrite_flags(seen.source, known):
            return min(added), seen
    return None


def _rewrite_flags(root: Term, known: dict[Term, frozenset[str]]) -> frozenset[str]:
    stack = [root]
    while stack:
        term = stack[-1]
        passed = term.args[1:] if term.op == "select" else term.args[-1:] if is_transparent(term) else ()
        missing = [arg for arg in passed if arg not in known]
        stack += missing
        if not missing:
            known[stack.pop()] = (frozenset().union(*map(known.__getitem__, passed)) if passed
                                  else term.flags & _REWRITE_FLAGS)
    return known[root]
