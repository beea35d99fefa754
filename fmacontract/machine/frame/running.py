"""The instruction loop: runs each block once, and merges the machine's contents where control flow meets."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from fmacontract.ir.bits import Bits
from fmacontract.ir.untyped import Untyped
from fmacontract.machine.frame import calls
from fmacontract.machine.frame.architecture import Architecture, Transfer
from fmacontract.machine.frame.blocks import CodeBlock, CodeLine, code_blocks
from fmacontract.machine.frame.conventions import Prototype
from fmacontract.machine.frame.formats import Merge
from fmacontract.machine.frame.library import Callee
from fmacontract.machine.frame.state import Cell, Machine
from fmacontract.machine.lifting import Unliftable
from fmacontract.machine.listings import Listing
from semantics.formats import BOOL
from semantics.terms import Term

_PATIENT_PASSES = 3  # After these, all that a loop's header holds is taken to vary.


class Departure(NamedTuple):
    """The machine as a block leaves it."""

    contents: dict[Cell, Bits]
    has_called: bool
    moment: int
    operands: tuple[Term, ...]  # A branch's condition, or a return's results.
    returns: bool


@dataclass
class Recording:
    """All that a run found out."""

    machine: Machine
    blocks: list[CodeBlock]
    departures: list[Departure] = field(default_factory=list)
    _unset: dict[tuple[int, Cell], Bits] = field(default_factory=dict)

    def left_in(self, block: CodeBlock, cell: Cell) -> Bits:
        departure = self.departures[block.index]
        bits = departure.contents.get(cell) or self._unset.get((block.index, cell))
        if bits is None:
            bits = self._unset[block.index, cell] = self.machine.unset(cell, departure.has_called)
        return bits


def run(listing: Listing, architecture: Architecture, prototype: Prototype | None, strict: bool,
        callees: Mapping[str, Callee]) -> Recording:
    """A loop is first run as if it changed nothing, and again with a phi for whatever it turns out to change.

    So the stack pointer, and the constants that were loaded before it, stay known inside it.
    """
    blocks = code_blocks(listing.lines, architecture, with_orphans=not strict)
    if strict and any(other.index <= block.index for block in blocks for other in block.successors):
        raise Unliftable("the code has a loop")
    varying: dict[CodeBlock, set[Cell]] = {}
    passes = 0
    while True:
        runner = _Runner(Recording(Machine(architecture, listing, strict), blocks), prototype, callees, varying)
        runner.run()
        passes += 1
        if not runner.find_varying(is_patient=passes < _PATIENT_PASSES):
            return runner.trace


class _Runner:
    def __init__(self, trace: Recording, prototype: Prototype | None, callees: Mapping[str, Callee],
                 varying: dict[CodeBlock, set[Cell]]) -> None:
        self.trace, self.machine, self.architecture = trace, trace.machine, trace.machine.architecture
        self.prototype, self.callees, self.varying = prototype, callees, varying
        self.assumed: dict[CodeBlock, dict[Cell, Bits]] = {}  # At the header of each loop.

    def run(self) -> None:
        machine = self.machine
        for block in self.trace.blocks:
            machine.begin(block.index, None)
            if block.predecessors:
                self._arrive(block)
            else:
                self._enter()
            machine.condition = None
            for statement in block.statements:
                machine.begin(block.index, statement.line)
                self._execute(statement)
            machine.begin(block.index, block.statements[-1].line if block.statements else None)
            try:
                operands, returns = self._leave(block)
            except Unliftable as error:
                raise error.at(machine.line) from None
            for operand in operands:
                machine.stamp(operand)
            self.trace.departures.append(Departure(machine.contents, machine.has_called, len(machine.timeline) - 1,
                                                   operands, returns))

    def _enter(self) -> None:
        machine, register = self.machine, self.architecture.stack_pointer
        if register:
            machine.set(register, Bits.of(machine.stack.base).resized(self.architecture.register_width(register)))
        if self.prototype is not None:
            arguments = [calls.as_bits(calls.received("parameter", passed, (), index), passed.type)
                         for index, passed in enumerate(self.prototype.parameters)]
            for bits in arguments:
                for run in bits.runs:
                    assert run.term is not None
                    machine.stamp(run.term)
            self.architecture.convention.enter(machine, self.prototype, arguments)

    def _execute(self, statement: CodeLine) -> None:
        machine, line = self.machine, statement.line
        try:
            if line.text[0] == ".":
                raise Unliftable("no model for this directive")
            stack_pointer = self.architecture.stack_pointer or ""
            top = machine.contents.get(stack_pointer)
            self.architecture.execute(machine, line)
            if machine.strict and machine.contents.get(stack_pointer) is not top:
                machine.stack.check_move()
            if statement.flow is Transfer.CALL:
                calls.call(machine, statement.label, self.callees)
        except (Unliftable, ValueError, IndexError) as error:  # The last two: operands of the wrong number or size.
            if machine.strict:
                refusal = error if isinstance(error, Unliftable) else Unliftable("no model for these operands")
                raise refusal.at(line) from None
            if line.text[0] != ".":
                self.architecture.guess(machine, line)

    def _leave(self, block: CodeBlock) -> tuple[tuple[Term, ...], bool]:
        machine = self.machine
        if block.exit is Transfer.INDIRECT and machine.strict:
            raise Unliftable("no model for a jump through a register")
        if block.exit is Transfer.BRANCH and len(block.successors) > 1:
            return (machine.condition or machine.opaque(1).read(BOOL),), False
        if block.successors or block.exit is Transfer.TRAP or not self._returns(block):
            return (), False
        if machine.strict:
            calls.check_restored(machine)
        if block.exit in (Transfer.JUMP, Transfer.INDIRECT):
            calls.call(machine, block.callee, self.callees, is_tail=True)
        return calls.results(machine, self.prototype), True

    def _returns(self, block: CodeBlock) -> bool:
        """For a block with nothing after it."""
        if block.exit is not Transfer.NEXT or self.architecture.returns_at_end:
            return True
        ends_in_call = block.statements and block.statements[-1].flow is Transfer.CALL
        if self.machine.strict and not ends_in_call:
            raise Unliftable("the function does not return")
        return False

    def _arrive(self, block: CodeBlock) -> None:
        machine, departures = self.machine, self.trace.departures
        earlier = [other for other in block.predecessors if other.index < block.index]
        first = departures[earlier[0].index]
        contents = dict(first.contents)
        machine.has_called = any(departures[other.index].has_called for other in earlier)
        differing: dict[Cell, None] = {}
        for other in earlier[1:]:
            differing.update(_changed(first.contents, departures[other.index].contents))
        for cell in differing:
            contents[cell] = self._merged(block, cell, [self.trace.left_in(other, cell) for other in earlier])
        if len(earlier) < len(block.predecessors):
            for cell in self.varying.get(block, ()):
                before = self.trace.left_in(earlier[0], cell)
                contents[cell] = self._phi(block, cell, before.width, [before])
            self.assumed[block] = dict(contents)
        machine.contents = contents

    def _merged(self, block: CodeBlock, cell: Cell, arriving: Sequence[Bits]) -> Bits:
        first = arriving[0]
        if all(bits.runs == first.runs for bits in arriving):
            return first
        if cell == self.architecture.stack_pointer and not self.machine.strict:
            return first  # One way in is past a call that does not return.
        # What a narrow write leaves alone, or clears, is worth keeping.
        differing = max(map(first.same_above, arriving[1:]))
        width = max(32, 1 << (differing - 1).bit_length())
        if width < first.width:
            return first.put(0, self._phi(block, cell, width, arriving))
        merged = self._phi(block, cell, first.width, arriving)
        # Restoring the half of a register that a callee saves clears its other half.
        saved = self.architecture.convention.saved.get(cell, 0) if isinstance(cell, str) else 0
        if saved and len({bits.cut(0, saved).runs for bits in arriving}) == 1:
            return merged.put(0, first.cut(0, saved))
        return merged

    def _phi(self, block: CodeBlock, cell: Cell, width: int, arriving: Sequence[Bits]) -> Bits:
        phi = Untyped("phi", width, detail=Merge(block.index, cell, tuple(arriving)))
        self.machine.moments[phi] = len(self.machine.timeline) - 1
        return Bits.of(phi)

    def find_varying(self, is_patient: bool) -> bool:
        """Whether some loop changes what its header took to be fixed."""
        found = False
        for header, assumed in self.assumed.items():
            varying = self.varying.setdefault(header, set())
            cells = {cell for latch in header.predecessors if latch.index >= header.index
                     for cell in _changed(assumed, self.trace.departures[latch.index].contents)} - varying
            if not self.machine.strict:
                cells.discard(self.architecture.stack_pointer or "")
            if cells:
                found = True
                varying |= cells if is_patient else cells | (assumed.keys() - {self.architecture.stack_pointer})
        return found


def _changed(before: dict[Cell, Bits], after: dict[Cell, Bits]) -> dict[Cell, None]:
    changed = {cell: None for cell, bits in after.items()
               if (old := before.get(cell)) is not bits and (old is None or old.runs != bits.runs)}
    changed.update((cell, None) for cell in before if cell not in after)
    return changed
