"""Finds the terms that a run's effects depend on, giving types to its phis and stores on the way."""

from collections.abc import Iterator

from fmacontract.ir.bits import Bits
from fmacontract.ir.untyped import Part, Untyped
from fmacontract.machine.frame import integers
from fmacontract.machine.frame.formats import format_of
from fmacontract.machine.frame.pointers import Pointer, is_pointer, pointer_to
from fmacontract.machine.frame.running import Recording
from semantics.formats import Integer
from semantics.terms import Term


class Live:
    """`order` has operands first, and otherwise follows the run."""

    def __init__(self, trace: Recording) -> None:
        self.trace, self.machine = trace, trace.machine
        self.incoming: dict[Term, list[Term]] = {}  # Of each part of a phi, by predecessor.
        self.stored: dict[Term, list[Term]] = {}  # Of each store, from the lowest address up.
        self.order: list[Term] = []
        self._seen: set[Term] = set()
        self._roots = [term for departure in reversed(trace.departures) for term in departure.operands]
        self._roots += reversed(self.machine.effects)
        while self._roots:
            self._visit(self._roots.pop())
        for term in self.machine.effects:
            if isinstance(term, Untyped):
                self._keep_unread(term)
        self.order.sort(key=self.machine.moments.__getitem__)

    def _visit(self, root: Term) -> None:
        seen, waiting = self._seen, [root]
        while waiting:
            term = waiting[-1]
            if term in seen:
                waiting.pop()
                continue
            operands = self._pieces(term) if term.op == "store" else term.args
            unseen = [operand for operand in operands if operand not in seen]
            if unseen:
                waiting += reversed(unseen)
                continue
            seen.add(term)
            self.order.append(waiting.pop())
            if isinstance(term, Part) and term.whole.op == "phi":
                self._resolve(term)

    def _resolve(self, part: Part) -> None:
        block, cell = self.trace.blocks[part.whole.detail.block], part.whole.detail.cell
        terms = self.incoming[part] = []
        for predecessor in block.predecessors:
            bits = self.trace.left_in(predecessor, cell).cut(part.start, part.type.width)
            if isinstance(part.type, Pointer):
                term = pointer_to(integers.term_of(bits), part.type.space)
            else:
                term = bits.read(part.type)
            terms.append(self.machine.stamp(term, self.trace.departures[predecessor.index].moment))
        self._roots += terms

    def _pieces(self, store: Term) -> tuple[Term, ...]:
        if store not in self.stored:
            moment = self.machine.moments[store]
            self.stored[store] = [self.machine.stamp(term, moment) for term in self._typed(store.detail.stored)]
        return (*store.args, *self.stored[store])

    def _typed(self, bits: Bits) -> Iterator[Term]:
        """Floats are stored as floats, and pointers as pointers."""
        at = 0
        while at < bits.width:
            rest = bits.cut(at, bits.width - at)
            fmt = format_of(rest.runs[0])
            if fmt is not None and fmt.width <= rest.width:
                term = rest.read(fmt)
            else:
                term = rest.read(Integer(self._integer_width(rest)))
                term = pointer_to(term) if is_pointer(term) else term
            yield term
            at += term.type.width

    def _integer_width(self, bits: Bits) -> int:
        """A word at most, and not into the next float."""
        limit, at = min(bits.width, 64), 0
        for run in bits.runs:
            if at >= limit:
                break
            if at and at % 16 == 0 and format_of(run):
                limit = at
            at += run.width
        return 1 << limit.bit_length() - 1

    def _keep_unread(self, load: Untyped) -> None:
        """Bytes that are loaded and never read can still fault. So can a load's alignment, which its first bears."""
        unread = set(range(load.type.width // 8))
        for part in load.parts.values():
            if isinstance(part, Part) and part in self._seen:
                unread -= set(range(part.start // 8, -(-(part.start + part.type.width) // 8)))
        while unread:
            first = min(unread)
            size = next(size for size in (8, 4, 2, 1) if unread.issuperset(range(first, first + size)))
            self._visit(self.machine.stamp(load.part(8 * first, Integer(8 * size))))
            unread -= set(range(first, first + size))
