"""Runs a whole function on terms: every path at once, joined by selects where paths meet."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from itertools import islice
from typing import NamedTuple

from fmacontract.ir.attributes import ANY_EFFECTS, Access, Effects
from fmacontract.ir.execution.addresses import Allocation, Storage, Whereabouts
from fmacontract.ir.execution.callees import CallingState
from fmacontract.ir.execution.escapes import carried_variables, is_lifetime, variable_type
from fmacontract.ir.execution.events import Event, EventKind
from fmacontract.ir.execution.folding import Lanes
from fmacontract.ir.execution.induction import broken_invariants
from fmacontract.ir.execution.loops import Loop, Unexecutable, schedule
from fmacontract.ir.execution.paths import Path, merge
from fmacontract.ir.execution.state import Options
from fmacontract.ir.execution.world import World
from fmacontract.ir.instructions import Alloca, Call, Load, Phi, Return, Store, Terminator, Unreachable
from fmacontract.ir.layout import Unsized
from fmacontract.ir.model import Block, Function, Instruction, Parameter, Value
from fmacontract.ir.types import ValueType
from semantics.formats import Integer
from semantics.terms import Term

MAX_INLINING_DEPTH = 32

_WITHOUT_WRITES = Effects(Access.READ, Access.READ, Access.READ, Access.READ)


class Arrival(NamedTuple):
    path: Path
    position: int
    last_barrier: int
    values: Lanes  # For the phis of the block, or to be returned.


@dataclass
class _Frame:
    """One activation of a function."""

    arrivals: dict[Block, list[Arrival]] = field(default_factory=dict)
    returns: list[tuple[Arrival, Instruction]] = field(default_factory=list)
    # For each loop that is being unrolled: the values used after it, and what they are on each way out.
    exits: dict[Loop, tuple[list[Value], list[tuple[Path, Lanes]]]] = field(default_factory=dict)


def execute(function: Function, options: Options | None = None, world: World | None = None) -> "Execution":
    """Raises Unexecutable, TooLong and TooEntangled."""
    execution = Execution(function, world or World(), options or Options())
    try:
        execution.run()
    except Unsized as error:
        raise Unexecutable(f"the size of {error} is not known", function.line) from None
    return execution


class Execution(CallingState):
    """`of(value)` gives the terms of any value, and `reached` the condition of each block; in a loop that was
    unrolled, those of its last pass. A block that cannot be reached has neither.
    """

    def __init__(self, function: Function, world: World, options: Options) -> None:
        super().__init__(function, world, options)
        self.reached: dict[Block, Term] = {}
        self.arguments_given: dict[Parameter, Lanes] = {}  # Before the parameters' attributes act on them.
        self.result: Lanes | None = None  # None if the function never returns.
        self.unfinished = self.fold.false  # Where a loop runs more often than it was unrolled.
        self.skips_positions = self.fold.false  # Where an event's position may be more than its count.
        self._frames: list[_Frame] = []
        self._schedules: dict[Function, list[Block | Loop]] = {}

    def run(self) -> None:
        function = self.function
        for index, parameter in enumerate(function.parameters):
            lanes = self.options.arguments.get(parameter) or self._parameter(index, parameter)
            self.arguments_given[parameter] = lanes
            self.world.timeless.update(lanes)
            self.lanes[parameter] = self.restricted(lanes, parameter.attributes, None)
        returns = self._body(function)
        if function.module.is_snippet and not returns:
            self.result = self.of(function.result) if function.result else ()
            self.events += [Event(EventKind.RETURN, 0, None, self.memory.now(self.path), (), last, sees_memory=True)
                            for last in function.instructions()[-1:]]
        elif returns:
            self.result = self._arrive([arrival for arrival, _ in returns])
            self.events.append(Event(EventKind.RETURN, 0, None, self.memory.now(self.path), self.result,
                                     returns[-1][1], sees_memory=True))

    def _parameter(self, index: int, parameter: Parameter) -> Lanes:
        attributes, world = parameter.attributes, self.world
        if not parameter.type.is_pointer:
            key = parameter.name if self.function.module.is_snippet else index
            return self.inputs(("parameter", key), parameter, may_be_poison=not attributes.noundef)
        (scalar,) = self.scalars(parameter.type)
        if index in world.aliases:
            other, offset = world.aliases[index]
            return (self.fold.offset("add", world.input((("parameter", other), 0), "", scalar), offset),)
        base = world.input((("parameter", index), 0), parameter.name, scalar,
                           may_be_poison=not (attributes.noundef or world.is_realistic))
        size = self.layout.size(attributes.by_value) if attributes.by_value else None
        storage = Storage.NOALIAS if attributes.noalias or attributes.by_value else Storage.PARAMETER
        is_dead = any(name.startswith("dead_on_return") for name in attributes.others) and world.is_realistic
        return (world.allocate(Allocation(base.detail, base, storage, size, attributes.alignment if size else 1,
                                          size or attributes.dereferenceable, is_copy=size is not None or is_dead)),)

    def _schedule(self, function: Function) -> list[Block | Loop]:
        if function not in self._schedules:
            self._schedules[function] = schedule(function)
        return self._schedules[function]

    def cuts_loops_of(self, function: Function) -> bool:
        return self.options.unroll is None and any(isinstance(item, Loop) for item in self._schedule(function))

    def _body(self, function: Function) -> list[tuple[Arrival, Instruction]]:
        entry = Arrival(self.path, self.position, self.last_barrier, ())
        self._frames.append(_Frame({function.blocks[0]: [entry]}))
        self._items(self._schedule(function))
        return self._frames.pop().returns

    def _items(self, items: Sequence[Block | Loop]) -> None:
        arrivals = self._frames[-1].arrivals
        for item in items:
            if isinstance(item, Block):
                if item in arrivals:
                    self._block(item)
            elif item.header in arrivals:
                if self.options.unroll is None:
                    self._cut_loop(item)
                else:
                    self._unrolled_loop(item, self.options.unroll)

    def _arrive(self, arrivals: Sequence[Arrival], labels: Sequence[str] = ()) -> Lanes:
        self.position = max(arrival.position for arrival in arrivals)
        self.last_barrier = max(arrival.last_barrier for arrival in arrivals)
        for arrival in arrivals:
            if arrival.position < self.position:
                self.skips_positions = self.fold.either(self.skips_positions, arrival.path.condition)
        self.path, values = merge(self.fold, [(arrival.path, arrival.values) for arrival in arrivals], labels)
        return values

    def _enter(self, block: Block) -> Lanes:
        labels = [name for phi in _phis(block) for name in self.lane_names(phi.name, phi.type)]
        return self._arrive(self._frames[-1].arrivals.pop(block), labels)

    def _bind(self, values: Sequence[Value], lanes: Lanes) -> None:
        start = 0
        for value in values:
            end = start + len(self.scalars(value.type))
            self.lanes[value], start = lanes[start:end], end

    def _block(self, block: Block) -> None:
        phis, lanes, is_given = _phis(block), self.lanes, self.options.is_given
        self._bind(phis, self._enter(block))
        for phi in phis:
            lanes[phi] = tuple(self.flagged(lane, phi.flags, phi.name) for lane in lanes[phi])
        self.reached[block] = self.path.condition
        for count, instruction in enumerate(block.instructions[len(phis):]):
            if count % 64 == 0 or instruction.type.lanes > 16:
                self.keep_time()
            if isinstance(instruction, Terminator) or (block.successors and instruction is block.instructions[-1]):
                self._leave(instruction)
            elif is_given and is_given(instruction):
                lanes[instruction] = self.inputs(instruction, instruction, may_be_poison=False)
            else:
                lanes[instruction] = self.step(instruction)

    def _leave(self, last: Instruction) -> None:
        frame = self._frames[-1]
        if self.path.condition is self.fold.false:
            return
        if isinstance(last, Unreachable):
            self.undefined_if(self.fold.true, last)
        elif isinstance(last, Return):
            if last.function.effects.never_returns:
                self.undefined_if(self.fold.true, last)
            result = self.restricted(self.of(last.value), last.function.result_attributes, last) if last.value else ()
            for parameter in (each for each in last.function.parameters if each.attributes.is_returned):
                self.unspecified_if(self.fold.any_of(self.fold.test("ne", self.fold.bits(ours), self.fold.bits(given))
                                                     for ours, given in zip(result, self.of(parameter), strict=False)))
            frame.returns.append((Arrival(self.path, self.position, self.last_barrier, result), last))
        else:
            exits = self.exits(last) if isinstance(last, Terminator) else self._unmodelled_exits(last)
            for target, literal in exits:
                if literal is not self.fold.false:
                    self._branch(last.block, target, self.path.narrowed(self.fold, literal))

    def _unmodelled_exits(self, last: Instruction) -> list[tuple[Block, Term]]:
        """An event, whose answer says where to go on."""
        self.lanes[last] = self.step(last)
        targets, fold = last.block.successors, self.fold
        # A block's address stands for its place in the function; the other kinds list their targets in a fixed order.
        places = list(map(last.function.blocks.index, targets)) if last.op == "indirectbr" else len(targets)
        answer = self.world.input(("successor", self.position, str(places)), f"successor of {last.op}", Integer(32))
        tests = [fold.test("eq", answer, index) for index in range(1, len(targets))]
        return [(targets[0], fold.negation(fold.any_of(tests))), *zip(targets[1:], tests, strict=True)]

    def _branch(self, block: Block, target: Block, path: Path) -> None:
        frame = self._frames[-1]
        values = tuple(lane for phi in _phis(target) for lane in self.of(phi.operands[phi.predecessors.index(block)]))
        frame.arrivals.setdefault(target, []).append(Arrival(path, self.position, self.last_barrier, values))
        for loop, (used_later, ways_out) in frame.exits.items():
            if target not in loop.blocks:
                ways_out.append((path, tuple(lane for value in used_later for lane in self._so_far(value))))

    def _so_far(self, value: Value) -> Lanes:
        return self.lanes.get(value) or tuple(map(self.fold.poison, self.scalars(value.type)))

    def _unrolled_loop(self, loop: Loop, passes: int) -> None:
        frame = self._frames[-1]
        used_later: list[Value] = [
            instruction for block in loop.header.function.blocks if block in loop.blocks
            for instruction in block.instructions if any(user.block not in loop.blocks for user in instruction.users)]
        frame.exits[loop] = used_later, []
        for _ in range(passes):
            if loop.header not in frame.arrivals:
                break
            self._items(loop.body)
        for arrival in frame.arrivals.pop(loop.header, ()):
            self.unfinished = self.fold.either(self.unfinished, arrival.path.condition)
        if ways_out := frame.exits.pop(loop)[1]:
            self._bind(used_later, merge(self.fold, ways_out)[1])

    def _cut_loop(self, loop: Loop) -> None:
        """The body runs once from any state. Two loops that agree there, on entry and on repeating, always agree."""
        header, frame, first = loop.header, self._frames[-1], loop.header.instructions[0]
        carried: list[tuple[Instruction, ValueType]] = [
            *carried_variables(loop),
            *((phi, phi.type) for phi in _phis(header)),
        ]
        carried.sort(key=lambda pair: pair[1].text)
        entering, self.has_cut_loops = self._loop_state(header, carried), True
        signature = tuple(lane.type for lane in entering)
        writers = [
            instruction for block in loop.blocks for instruction in block.instructions if _may_write(instruction)
        ]
        before = self.path
        self.event(EventKind.LOOP_ENTRY, signature, entering, first, ANY_EFFECTS if writers else _WITHOUT_WRITES,
                   _loop_promises(loop))
        self.loop_entries[self.path] = before
        if not all(isinstance(instruction, Store) and instruction.ordering is None for instruction in writers):
            self.barrier(before)
        position, outer = self.position, self.loops
        self.loops = (*outer, position)
        frame.arrivals[header] = [Arrival(self.path, position, self.last_barrier, self._any_state(loop, carried))]
        self._items(loop.body)
        if header in frame.arrivals:
            repeating = self._loop_state(header, carried)
            self.events.append(Event(EventKind.LOOP_REPEAT, position, signature, self.memory.now(self.path), repeating,
                                     first, sees_memory=True))
        self.loops = outer

    def _loop_state(self, header: Block, carried: Sequence[tuple[Instruction, ValueType]]) -> Lanes:
        of_phis, state = iter(self._enter(header)), list[Term]()
        for value, type_ in carried:
            if isinstance(value, Phi):
                state += islice(of_phis, len(self.scalars(type_)))
            else:
                state.append(self.memory.read(self.memory.now(self.path), self._slot(value), self.scalars(type_)[0]))
        return tuple(state)

    def _any_state(self, loop: Loop, carried: Sequence[tuple[Instruction, ValueType]]) -> Lanes:
        """Gives the phis' part, and puts the rest in memory."""
        of_phis: list[Term] = []
        for index, (value, type_) in enumerate(carried):
            lanes = self.inputs(("loop", self.position, index), value, type_=type_)
            if not isinstance(value, Phi):
                self.memory.write(self.path, self._slot(value), lanes[0])
                continue
            of_phis += lanes
            if self.world.has_poison:
                self.impossible += [self.fold.both(self.path.condition, broken)
                                    for broken in broken_invariants(self.fold, value, loop, lanes[0])]
        return tuple(of_phis)

    def _slot(self, variable: Instruction) -> Whereabouts:
        return self.world.addresses.locate(self.of(variable)[0])

    def external(self, instruction: Instruction, operands: Sequence[Lanes]) -> Lanes:
        inline = self.options.inline
        callee = inline(instruction) if inline and isinstance(instruction, Call) else None
        if callee is None or len(self._frames) > MAX_INLINING_DEPTH or len(callee.parameters) != len(operands):
            return super().external(instruction, operands)
        caller = self.lanes
        self.lanes = {}
        for parameter, lanes in zip(callee.parameters, operands, strict=True):
            self.lanes[parameter] = self.restricted(lanes, parameter.attributes, instruction)
        returns = self._body(callee)
        if callee is not instruction.function:
            caller.update(self.lanes)
        self.lanes = caller
        if returns:
            return self._arrive([arrival for arrival, _ in returns])
        self.path = self.path.narrowed(self.fold, self.fold.false)
        return self._so_far(instruction)


def _phis(block: Block) -> list[Phi]:
    """By type, so that two loops' phis pair up even if a pass has reordered them."""
    phis = []
    for instruction in block.instructions:
        if not isinstance(instruction, Phi):
            break
        phis.append(instruction)
    return sorted(phis, key=lambda phi: phi.type.text)


def _loop_promises(loop: Loop) -> frozenset[Hashable]:
    function = loop.header.function
    promises = {promise for block in loop.blocks if loop.header in block.successors
                for promise in block.instructions[-1].qualifiers.annotations.get("llvm.loop", "").split()}
    if "mustprogress" in function.attributes or function.effects.will_return:
        promises.add("llvm.loop.mustprogress")
    return frozenset(promises)


def _may_write(instruction: Instruction) -> bool:
    if isinstance(instruction, Load):
        return instruction.ordering is not None
    effects = getattr(instruction, "effects", None)
    if isinstance(instruction, Store):
        return not (isinstance(instruction.address, Alloca) and variable_type(instruction.address))
    return not is_lifetime(instruction) and (effects is not None and Access.WRITE in effects.memory)
