"""A function's stack frame. Its words are kept like registers, so a spill leaves no trace in the program."""

import weakref
from typing import TYPE_CHECKING

from fmacontract.ir.bits import Bits
from fmacontract.machine.frame import integers
from fmacontract.machine.frame.pointers import Pointer, addends, number_of
from fmacontract.machine.lifting import Unliftable
from semantics.integers import as_signed
from semantics.terms import Term

if TYPE_CHECKING:
    from fmacontract.machine.frame.state import Machine

WORD = 8  # In bytes.
# How far realigning moves the stack pointer is not known, so what lies below it gets offsets of its own.
_REALIGNED = -1 << 30
_ESCAPED_BYTES = 16  # What a callee is taken to write, at least, through a pointer to a slot.


class Stack:
    """Offsets are from the stack pointer at entry."""

    def __init__(self, machine: "Machine") -> None:
        self._machine: Machine = weakref.proxy(machine)  # So that a run is freed without the collector.
        self._convention = machine.architecture.convention
        self.base = number_of(Term("frame", Pointer(machine.architecture.pointer_width, 0)))
        self._owned = self._convention.pushed + self._convention.home_space
        self._realigned_at: int | None = None
        self._realigned_to = 0

    def own(self, end: int) -> None:
        """The arguments reach to here, and the function may overwrite them."""
        self._owned = max(self._owned, end + -end % (self.base.type.width // 8))

    def offset_of(self, address: Bits) -> int | None:
        base, offset = integers.base_and_offset(address)
        return as_signed(offset, address.width) if base is self.base else None

    @property
    def top(self) -> int | None:
        """Where the stack pointer is."""
        register = self._machine.architecture.stack_pointer
        return self.offset_of(self._machine.get(register).cut(0, self.base.type.width)) if register else None

    def realigned(self, address: Bits, mask: Bits) -> Bits | None:
        """`address & mask`, where that aligns an address on the stack."""
        offset = self.offset_of(address)
        if offset is None or mask.value is None:
            return None
        alignment = -as_signed(mask.value, mask.width)
        if alignment <= 0 or alignment.bit_count() != 1:
            return None
        if alignment <= self._known_alignment(offset):
            return integers.offset_by(address, -self._misalignment(offset, alignment))
        if offset > 0 or (self._realigned_at, self._realigned_to) not in ((None, 0), (offset, alignment)):
            return None
        self._realigned_at, self._realigned_to = offset, alignment
        return integers.offset_by(Bits.of(self.base), _REALIGNED)

    def _known_alignment(self, offset: int) -> int:
        return self._realigned_to if offset < _REALIGNED // 2 else self._convention.stack_alignment

    def _misalignment(self, offset: int, alignment: int) -> int:
        return (offset if offset < _REALIGNED // 2 else offset - self._convention.pushed) % alignment

    def is_aligned(self, offset: int, alignment: int) -> bool:
        return alignment <= self._known_alignment(offset) and not self._misalignment(offset, alignment)

    def check_access(self, offset: int, size: int, alignment: int, writes: bool) -> None:
        if not self.is_aligned(offset, alignment):
            raise Unliftable(f"this faults, as the slot is not aligned to {alignment} bytes")
        top = self.top
        if self._machine.architecture.stack_pointer and (top is None or offset < top - self._convention.red_zone):
            raise Unliftable("a signal may overwrite this slot below the stack pointer")
        if self._realigned_at is not None and offset + size > _REALIGNED and offset < self._realigned_at:
            raise Unliftable("this slot may overlap the realigned stack")
        if self._machine.architecture.stack_pointer and not writes and offset + size > self._owned:
            raise Unliftable("this reads the caller's frame, or beyond the stack")
        if writes and (offset + size > self._owned or (offset < self._convention.pushed and offset + size > 0)):
            raise Unliftable("this overwrites the return address or the caller's frame")

    def check_move(self) -> None:
        """After the stack pointer has changed. A signal may overwrite whatever it no longer covers."""
        top = self.top
        if top is None:
            raise Unliftable("no model for moving the stack pointer by an unknown amount")
        if top > 0:
            raise Unliftable("this moves the stack pointer into the caller's frame")
        self.spoil_below(top - self._convention.red_zone)

    def check_lent(self, end: int, is_tail: bool) -> None:
        """A callee may write the stack up to here."""
        own_end = _REALIGNED if end < _REALIGNED // 2 else 0
        if end > (self._owned if is_tail else own_end):
            raise Unliftable("the callee may overwrite the return address or the caller's frame")

    def spoil_below(self, end: int) -> None:
        machine = self._machine
        for word in [cell for cell in machine.contents if isinstance(cell, int) and cell * WORD < end]:
            bits, spoiled = machine.contents.pop(word), 8 * (end - word * WORD)
            if spoiled < bits.width or word >= 0:
                machine.contents[word] = bits.put(0, machine.opaque(min(spoiled, bits.width)))

    def read(self, offset: int, width: int) -> Bits:
        first, skipped = divmod(offset, WORD)
        count = -(-(8 * skipped + width) // (8 * WORD))
        if count == 1:
            return self._machine.get(first).cut(8 * skipped, width)
        return Bits.join([self._machine.get(first + index) for index in range(count)]).cut(8 * skipped, width)

    def write(self, offset: int, bits: Bits) -> None:
        word, skipped = divmod(offset, WORD)
        start, at = 8 * skipped, 0
        while at < bits.width:
            part = bits.cut(at, min(bits.width - at, 8 * WORD - start))
            self._machine.set(word, part if part.width == 8 * WORD else self._machine.get(word).put(start, part))
            word, start, at = word + 1, 0, at + part.width

    def forget_behind(self, address: Bits) -> None:
        """For audits: something writes through this address, which may point at or into an array on the stack."""
        base, offset = integers.base_and_offset(address)
        if base is None or not any(addend is self.base for addend in addends(base)):
            return
        first = word = as_signed(offset, address.width) // WORD
        while word in self._machine.contents or word < first + _ESCAPED_BYTES // WORD:
            self._machine.set(word, self._machine.opaque(8 * WORD))
            word += 1
