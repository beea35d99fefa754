"""Names what decoded instructions refer to, as a compiler's assembly would."""

import re
from collections.abc import Iterable

from fmacontract.machine.listings import Line
from fmacontract.machine.objects.binary import Binary
from fmacontract.machine.objects.image import Relocation, Routine, Use

UNDECODED = "undecoded"  # The mnemonic of bytes that the decoder does not know.
UNKNOWN_RELOCATION = "@UNKNOWN"  # Follows a symbol whose use has no model, such as a thread's own variable.

_PLAIN = re.compile(r"[A-Za-z_.][\w.$]*")


def spelled(symbol: str, offset: int = 0) -> str:
    """A symbol with other characters, as Go's have, is in quotes."""
    name = symbol if _PLAIN.fullmatch(symbol) else '"' + re.sub(r'[",\s()\[\]{}]', "_", symbol) + '"'
    return f"{name}{offset:+}" if offset else name


def shown_base(binary: Binary, routine: Routine) -> int:
    """objdump counts an ELF object's addresses from the start of each section."""
    return routine.section.address if binary.container == "ELF" and not binary.is_linked else 0


class Naming:
    """Collects one routine's lines, and labels the instructions that its branches reach."""

    def __init__(self, binary: Binary, routine: Routine) -> None:
        self.binary, self.image, self.routine = binary, binary.image, routine
        self.relocations = {} if binary.is_linked else self.image.relocations
        self.base = shown_base(binary, routine)
        self._labels: set[int] = set()

    def label(self, address: int) -> str:
        self._labels.add(address - self.base)
        return f".L{address - self.base:x}"

    def data(self, address: int) -> str:
        return spelled(*self.image.reference(address))

    def may_be_address(self, number: int, reach: int = 0) -> bool:
        """Such a number is written from IMAGE. A proof can then load through it, and cannot take it for an integer."""
        return self.binary.is_fixed and any(section.address - reach <= number < section.end + reach
                                            for section in self.image.sections)

    def relocated(self, relocation: Relocation, adjustment: int = 0) -> str:
        name = spelled(*self.image.target(relocation.symbol, relocation.addend + adjustment))
        section = relocation.symbol.section
        # Named by its section, an entry that a linker may merge is found by the addend alone.
        strays = (section and section.entry_size and relocation.symbol.name == section.name
                  and relocation.addend % section.entry_size + adjustment >= section.entry_size)
        return name + UNKNOWN_RELOCATION if relocation.use == Use.OTHER or strays else name

    def destination(self, address: int, is_call: bool, stub_slot: int | None = None) -> str:
        """Of a branch or a call. `stub_slot` is the pointer that the code there jumps through, if it does no more."""
        if self.routine.address <= address < self.routine.end and not is_call:
            return self.label(address)
        if stub_slot is not None and (callee := self.pointee(stub_slot)):
            return callee
        routine = self.binary.routine_at(address)
        if routine is None or routine.address != address:  # Such as the unlikely part that GCC moves out of a function.
            return self.data(address)
        return spelled(routine.name if not routine.name.startswith("0x") else f"function_{address:x}")

    def relocated_destination(self, relocation: Relocation, is_call: bool, adjustment: int = 0) -> str:
        symbol = relocation.symbol
        if symbol.section is None or symbol.is_global or relocation.use != Use.RELATIVE:
            return self.relocated(relocation, adjustment)
        return self.destination(symbol.address + relocation.addend + adjustment, is_call)

    def pointee(self, slot: int) -> str | None:
        """The symbol that the loader puts in a slot of the global offset table."""
        section = self.image.section_at(slot)
        if section is None or not section.name.startswith(".got"):
            return None
        pointer = self.image.pointer(section.name, slot - section.address)
        return spelled(pointer[0]) if pointer and not pointer[1] else None

    def stub_code(self, address: int) -> bytes:
        """The first bytes at an address in the procedure linkage table, and none elsewhere."""
        section = self.image.section_at(address)
        return section.read(address, 16) if section and section.name.startswith((".plt", ".iplt")) else b""

    def labelled(self, lines: Iterable[Line]) -> tuple[Line, ...]:
        result = []
        if self.routine.name in self.image.resolvers:
            result.append(Line(0, ".type @gnu_indirect_function", self.routine.address - self.base))
        for line in list(lines):  # All of them first, since a branch may go backwards.
            if line.address in self._labels:
                result.append(Line(0, f".L{line.address:x}:", line.address))
            result.append(line)
        return tuple(result)
