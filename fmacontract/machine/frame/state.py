"""The machine that instructions execute on: registers and memory that hold terms, and a record of its effects."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

from fmacontract.ir.bits import UNDEFINED, Bits, choose
from fmacontract.ir.untyped import Conditions, Part, Untyped
from fmacontract.machine.frame import integers
from fmacontract.machine.frame.architecture import Architecture
from fmacontract.machine.frame.formats import floats_in
from fmacontract.machine.frame.pointers import Pointer, number_of, pointer_to
from fmacontract.machine.frame.stack import WORD, Stack
from fmacontract.machine.lifting import Unliftable
from fmacontract.machine.listings import Line, Listing
from semantics.formats import BOOL, Type
from semantics.integers import as_signed
from semantics.operations import OPERATIONS
from semantics.terms import Term

Cell = str | int  # A register, or the index of a word of the stack.

# An audit keeps these even where it cannot tell who reads them.
_AUDITED = frozenset({"fma", *(op for op, operation in OPERATIONS.items() if operation.to_whole)})


class AccessDetail(NamedTuple):
    """The `detail` of a load or a store, whose operands are its pointer and, if it is predicated, the condition."""

    alignment: int
    stored: Bits | None = None


class Machine:
    """A `strict` run is for a proof, and refuses whatever it would have to guess.

    While `predicate` is set, writes and accesses happen only where it holds; each instruction starts without one.
    """

    def __init__(self, architecture: Architecture, listing: Listing, strict: bool) -> None:
        self.architecture, self.listing, self.strict = architecture, listing, strict
        self.contents: dict[Cell, Bits] = {}
        self.has_called = False
        self.predicate: Term | None = None
        self.condition: Term | None = None
        self.caveats: dict[str, None] = {}
        self.timeline: list[tuple[int, Line | None]] = [(0, None)]  # The block and the instruction of each moment.
        self.moments: dict[Term, int] = {}  # When each term was computed.
        self.effects: list[Term] = []  # What the program keeps even if nothing reads it.
        self.stack = Stack(self)
        self._at_entry: dict[Cell, Bits] = {}
        self._symbols: dict[tuple[str, int], Bits] = {}

    def get(self, cell: Cell) -> Bits:
        bits = self.contents.get(cell)
        if bits is None:
            bits = self.unset(cell, self.has_called)
            if self.has_called:
                self.contents[cell] = bits
        return bits

    def set(self, cell: Cell, bits: Bits) -> None:
        """Writes a whole register."""
        if self.predicate is not None:
            bits = choose(self.predicate, bits, self.get(cell))
        moments = self.moments
        for run in bits.runs:
            if run.term is not None and run.term not in moments:
                self.stamp(run.term)
        self.contents[cell] = bits

    def set_low(self, register: str, bits: Bits) -> None:
        """Passes a value. Nothing is promised about the bits above it."""
        spare = self.architecture.register_width(register) - bits.width
        if spare:
            bits = bits.under(Untyped("opaque", spare, detail=f"{UNDEFINED}the rest of {register}"))
        self.set(register, bits)

    def at_entry(self, cell: Cell) -> Bits:
        if cell not in self._at_entry:
            width = 8 * WORD if isinstance(cell, int) else self.architecture.register_width(cell)
            name = f"stack{cell * WORD:+}" if isinstance(cell, int) else cell
            self._at_entry[cell] = Bits.of(Untyped("entry", width, detail=name))
        return self._at_entry[cell]

    def unset(self, cell: Cell, has_called: bool) -> Bits:
        """What is in a cell that the function has not written, or not since its last call."""
        bits = self.at_entry(cell)
        if not has_called or (isinstance(cell, int) and cell >= 0):
            return bits
        return self.after_call(cell, bits)

    def after_call(self, cell: Cell, before: Bits) -> Bits:
        kept = self.architecture.convention.saved.get(cell, 0) if isinstance(cell, str) else 0
        if kept >= before.width:
            return before
        spoiled = Untyped("opaque", before.width - kept, detail=f"{UNDEFINED}{cell} after a call")
        return before.cut(0, kept).under(spoiled)

    @property
    def block(self) -> int:
        return self.timeline[-1][0]

    @property
    def line(self) -> Line | None:
        return self.timeline[-1][1]

    def begin(self, block: int, line: Line | None) -> None:
        self.timeline.append((block, line))
        self.predicate = None

    def stamp(self, term: Term, moment: int | None = None) -> Term:
        """Dates the term, and those of its operands that have no date, to the present."""
        moments, now = self.moments, len(self.timeline) - 1 if moment is None else moment
        waiting = [term]
        while waiting:
            new = waiting.pop()
            if new in moments:
                continue
            if isinstance(new, Part):
                moments[new] = moments.setdefault(new.whole, 0)
            elif isinstance(new, Conditions):
                moments[new] = now
                new.condition = self._dated(new.condition, now)
            elif new.args and new.op != "ptrtoint":
                moments[new] = now
                waiting += new.args
                if not self.strict and new.op in _AUDITED:
                    self.effects.append(new)
            else:
                moments[new] = moments.setdefault(new.args[0], 0) if new.args else 0
        return term

    def _dated(self, condition: Callable[[int], Term], moment: int) -> Callable[[int], Term]:
        """A condition belongs to the instruction that set the flags, wherever it is tested."""
        return lambda index: self.stamp(condition(index), moment)

    def happen(self, term: Term, is_kept: bool = True) -> Term:
        """Gives the term a moment of its own, after all that has happened."""
        for arg in term.args:
            self.stamp(arg)
        self.moments[term] = len(self.timeline)
        self.timeline += [self.timeline[-1]] * 2
        if is_kept:
            self.effects.append(term)
        return term

    def symbol(self, name: str, space: int = 0, width: int | None = None) -> Bits:
        """The address of a variable, a function or a constant pool."""
        if (name, space) not in self._symbols:
            pointer = Term("symbol", Pointer(width or self.architecture.pointer_width, space), detail=name)
            self._symbols[name, space] = Bits.of(number_of(pointer))
        return self._symbols[name, space]

    def load(self, address: Bits, width: int, space: int = 0, alignment: int = 1) -> Bits:
        """The instruction faults unless the address has this alignment."""
        offset = self.stack.offset_of(address)
        if offset is not None:
            if self.strict:
                self.stack.check_access(offset, width // 8, alignment, writes=False)
            return self.stack.read(offset, width)
        known = self._constant(address, width, alignment)
        if known is not None:
            return known
        args = self._access(address, space, is_guarded=self.strict)
        return Bits.of(self.happen(Untyped("load", width, args, AccessDetail(alignment)), is_kept=self.strict))

    def store(self, address: Bits, bits: Bits, space: int = 0, alignment: int = 1) -> None:
        offset = self.stack.offset_of(address)
        if offset is not None:
            if self.strict:
                self.stack.check_access(offset, bits.width // 8, alignment, writes=True)
            self.stack.write(offset, bits)
            return
        if not self.strict:
            self.stack.forget_behind(address)
        for run in bits.runs:
            if run.term is not None:
                self.stamp(run.term)
        args = self._access(address, space, is_guarded=True)
        self.happen(Term("store", BOOL, args, detail=AccessDetail(alignment, bits)))

    def _access(self, address: Bits, space: int, is_guarded: bool) -> tuple[Term, ...]:
        pointer = pointer_to(integers.term_of(address), space)
        return (pointer, self.predicate) if self.predicate is not None and is_guarded else (pointer,)

    def _constant(self, address: Bits, width: int, alignment: int) -> Bits | None:
        """What a constant pool holds at an address, or at each of those that one condition chooses between."""
        base, offset = integers.base_and_offset(address)
        if base is None:
            return None
        if base.op == "ptrtoint" and base.args[0].op == "symbol":
            return self._pooled(base.args[0].detail, as_signed(offset, address.width), width, alignment)
        cases = integers.two_cases(base)
        if cases is None:
            return None
        condition, *bases = cases
        if_true, if_false = (self._constant(integers.offset_by(Bits.of(case), offset), width, alignment)
                             for case in bases)
        return choose(condition, if_true, if_false) if if_true and if_false else None

    def _pooled(self, symbol: str, offset: int, width: int, alignment: int) -> Bits | None:
        inputs = self.listing.inputs
        if inputs and not inputs.isdisjoint((symbol, self.listing.data.resolve(symbol, offset)[0])):
            return None
        data = self.listing.data.read(symbol, offset, width // 8)
        if data is not None:
            if self.strict and alignment > 1 and not self.listing.data.is_aligned(symbol, offset, alignment):
                raise Unliftable(f"this may fault, as the constant is not aligned to {alignment} bytes")
            return Bits.number(int.from_bytes(data, "little"), width)
        target = self.listing.data.pointer(symbol, offset) if width == self.architecture.pointer_width else None
        return integers.offset_by(self.symbol(target[0]), target[1]) if target else None

    def branch(self, condition: Term) -> None:
        """Says when the instruction's branch is taken."""
        self.condition = self.stamp(condition)

    def require(self, condition: Term) -> None:
        """The code is at fault wherever this does not hold."""
        if self.strict and not (condition.op == "constant" and condition.detail):
            if self.predicate is not None:
                condition = integers.either(integers.negation(self.predicate), condition)
            self.happen(Term("require", BOOL, (condition,)))

    def intrinsic(self, name: str, type_: Type | None, *args: Term, is_pure: bool = True) -> Term:
        """A call to a function that stands for the instruction. `type_` is None where it has no result."""
        guards = () if is_pure or self.predicate is None else (self.predicate,)
        detail = Intrinsic(name, type_ is not None, is_pure, len(args))
        return self.happen(Term("intrinsic", type_ or BOOL, (*args, *guards), detail=detail), is_kept=not is_pure)

    def opaque(self, width: int, reads: Iterable[Bits] = ()) -> Bits:
        """Unknown bits that the present instruction made from what it reads."""
        line = self.line
        operands = dict.fromkeys(term for bits in reads for term in floats_in(bits))
        term = Untyped("opaque", width, tuple(operands), line.text.partition(" ")[0] if line else "unknown")
        return Bits.of(self.happen(term, is_kept=False))

    def opaque_conditions(self, count: int) -> Bits:
        """Flags that an instruction without a model set, or that the manuals leave undefined."""
        whole = self.opaque(count)
        return Bits.of(Conditions(count, lambda index: whole.cut(index, 1).read(BOOL)))

    def assume(self, caveat: str) -> None:
        """Records an unverified fact about the hardware that the function leans on."""
        self.caveats[caveat] = None


class Intrinsic(NamedTuple):
    name: str
    has_result: bool
    is_pure: bool
    arity: int
