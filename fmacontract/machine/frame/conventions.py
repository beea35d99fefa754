"""Calling conventions: where arguments and results lie, and what a function must leave as it found it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

from fmacontract.ir.bits import Bits
from fmacontract.ir.types import ValueType
from fmacontract.machine.frame import integers
from fmacontract.machine.lifting import Unliftable
from semantics.poison import poison_if

if TYPE_CHECKING:
    from fmacontract.machine.frame.state import Machine


class Passed(NamedTuple):
    """A number, a vector or a pointer, as a function takes or gives it."""

    type: ValueType
    width: int
    attributes: frozenset[str] = frozenset()  # Of zeroext, signext, inreg, sret and unused.
    name: str = ""

    @property
    def extension(self) -> str:
        """What the attributes ask for, as `Carrier.extension` spells it."""
        if "zeroext" in self.attributes:
            return "zeros"
        return "sign" if "signext" in self.attributes else ""


@dataclass(frozen=True)
class Prototype:
    parameters: tuple[Passed, ...]
    results: tuple[Passed, ...] = ()  # Several for the fields of a structure.
    convention: str = "ccc"


class Carrier(NamedTuple):
    """Carries the next `width` bits of a value, in the low bits of a register or on the stack."""

    width: int
    register: str | None = None
    offset: int = 0  # From the stack pointer as the callee finds it.
    extension: str = ""  # `zeros`, `sign` or `ones` fill the bits up to `extended_width`.
    extended_width: int = 0

    def filled(self, bits: Bits) -> Bits:
        if not self.extension or self.extended_width <= bits.width:
            return bits
        if self.extension == "sign":
            return integers.sign_extended(bits, self.extended_width)
        return Bits.join([bits, Bits.number(-1 if self.extension == "ones" else 0, self.extended_width - bits.width)])


Placement = list[list[Carrier]]  # For each value, its slots from the lowest bits up.


class Convention:
    """Most say where values lie. One that no slots can describe overrides `enter` and `leave` instead."""

    saved: Mapping[str, int] = {}  # How many low bits of each register a callee keeps, the stack pointer aside.
    reserved: Sequence[str] = ()  # Those of them that a callee relies on, such as the thread's pointer.
    link_register: str | None = None  # Holds the return address, where a call does not push it.
    pushed = 0  # The bytes that a call pushes.
    red_zone = 0  # The bytes below the stack pointer that only a call spoils.
    home_space = 0  # The bytes above the return address that belong to the callee, even with no argument there.
    passes_arrays = False  # Of floats, as C's complex numbers and small structures are on AArch64.
    stack_alignment = 16  # At a call.
    # For calls and returns without a prototype, where an audit has to guess.
    float_arguments: Sequence[str] = ()
    integer_arguments: Sequence[str] = ()
    float_results: Sequence[str] = ()
    integer_result = ""

    def argument_slots(self, prototype: Prototype) -> Placement:
        raise Unliftable("no model for this calling convention")

    def result_slots(self, prototype: Prototype) -> Placement:
        if prototype.results:
            raise Unliftable("no model for this calling convention")
        return []

    def enter(self, machine: "Machine", prototype: Prototype, arguments: Sequence[Bits]) -> None:
        placement = self.argument_slots(prototype)
        for slots in placement:
            for slot in slots:
                if slot.register is None:
                    machine.stack.own(slot.offset + max(slot.width, slot.extended_width) // 8)
        provide(machine, placement, arguments)

    def check_call(self, machine: "Machine") -> None:
        for register in self.reserved:
            if machine.get(register).runs != machine.at_entry(register).runs:
                raise Unliftable(f"{register} has been changed, though the callee relies on it")

    def leave(self, machine: "Machine", prototype: Prototype) -> list[Bits]:
        """The results at a return."""
        return collect(machine, self.result_slots(prototype))


def provide(machine: "Machine", placement: Placement, values: Sequence[Bits]) -> None:
    for slots, bits in zip(placement, values, strict=True):
        at = 0
        for slot in slots:
            part = slot.filled(bits.cut(at, slot.width))
            at += slot.width
            if slot.register is None:
                machine.stack.write(slot.offset, part)
            else:
                machine.set_low(slot.register, part)


def collect(machine: "Machine", placement: Placement, stack_offset: int = 0) -> list[Bits]:
    """A value that lacks its promised extension is poison: that is right only where the IR's value is too."""
    values = []
    for slots in placement:
        parts = []
        for slot in slots:
            width = max(slot.width, slot.extended_width if slot.extension else 0)
            if slot.register is None:
                found = machine.stack.read(stack_offset + slot.offset, width)
            else:
                found = machine.get(slot.register).cut(0, width)
            parts.append(found.cut(0, slot.width))
            if width > slot.width and machine.strict:
                upper = (bits.cut(slot.width, width - slot.width) for bits in (found, slot.filled(parts[-1])))
                is_broken = integers.compare("ne", *upper)
                if is_broken.op != "constant" or is_broken.detail:
                    parts[-1] = Bits.of(poison_if(is_broken, integers.term_of(parts[-1])))
        values.append(Bits.join(parts))
    return values
