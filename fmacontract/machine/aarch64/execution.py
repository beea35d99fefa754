"""One AArch64 instruction as its handler sees it."""

from collections.abc import Callable

from fmacontract.ir.bits import Bits
from fmacontract.machine.aarch64.operands import NO_MODIFIER, ZERO, Adjustment, ArmRegister, immediate, parsed, register
from fmacontract.machine.aarch64.operands import register_or_none as maybe_register
from fmacontract.machine.dispatch import InstructionSet, SpelledInstruction
from fmacontract.machine.frame.state import Machine
from fmacontract.machine.integer_operations import extended, shifted

INSTRUCTIONS = InstructionSet()
handles = INSTRUCTIONS.handles

SHIFTS = {"lsl": "shl", "lsr": "lshr", "asr": "ashr", "ror": "rotr"}
EXTENDED_WIDTHS = {"b": 8, "h": 16, "w": 32, "x": 64}


def modified(bits: Bits, modifier: Adjustment, width: int) -> Bits:
    kind, amount = modifier
    if amount >= width:
        raise ValueError(amount)
    if kind == "msl":
        return ~(~bits).shifted(amount)
    if kind in SHIFTS:
        return shifted(SHIFTS[kind], bits, Bits.number(amount, bits.width))
    return extended(bits.cut(0, min(bits.width, EXTENDED_WIDTHS[kind[-1]])), width, kind[0] == "s").shifted(amount)


class ArmExecution(SpelledInstruction):
    def __init__(self, machine: Machine, text: str) -> None:
        self.machine = machine
        self.mnemonic, operands, self.modifier = parsed(text)
        self.operands = list(operands)

    @property
    def destination(self) -> ArmRegister:
        return register(self.operands[0])

    def whole(self, name: str) -> Bits:
        return Bits.number(0, 64) if name == ZERO else self.machine.get(name)

    def get(self, place: ArmRegister) -> Bits:
        return self.whole(place.name).cut(place.lane * (place.index or 0), place.width)

    def set(self, place: ArmRegister, bits: Bits) -> None:
        """Writing one lane keeps the others; any other write clears the rest of the register."""
        if bits.width != place.width:
            raise ValueError(place)
        if place.index is not None:
            self.machine.set(place.name, self.whole(place.name).put(place.lane * place.index, bits))
        elif place.name != ZERO:
            self.machine.set(place.name, bits.resized(128 if place.is_vector else 64))

    def exactly(self, index: int) -> Bits:
        """A register operand, whatever its width."""
        return self.get(register(self.operands[index]))

    def read(self, index: int) -> Bits:
        """As wide as the destination: an immediate, or one lane beside whole vectors, is repeated across it."""
        operand, destination = self.operands[index], self.destination
        place = maybe_register(operand)
        bits = self.get(place) if place else Bits.number(immediate(operand), destination.lane)
        if index == len(self.operands) - 1 and self.modifier is not NO_MODIFIER:
            bits = modified(bits, self.modifier, destination.lane)
        if bits.width == destination.lane and destination.count > 1:
            return Bits.join([bits] * destination.count)
        if bits.width != destination.width:
            raise ValueError(operand)
        return bits

    def sources(self, count: int) -> list[Bits]:
        self.expect(count + 1)
        return [self.read(index) for index in range(1, count + 1)]

    def number(self, index: int, limit: int) -> int:
        """An immediate from zero to the limit."""
        value = immediate(self.operands[index])
        if not 0 <= value <= limit:
            raise ValueError(value)
        return value

    def write(self, bits: Bits) -> None:
        self.set(self.destination, bits)

    def write_lanes(self, meaning: Callable[..., Bits], *sources: Bits) -> None:
        lanes = zip(*(source.split(self.destination.lane) for source in sources), strict=True)
        self.write(Bits.join([meaning(*values) for values in lanes]))
