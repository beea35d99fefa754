"""One SASS instruction on the machine: its modifiers, and its operands as bits."""

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from fmacontract.ir.bits import BitRun, Bits
from fmacontract.machine.frame import integers
from fmacontract.machine.frame.state import Machine
from fmacontract.machine.gpu import threads
from fmacontract.machine.gpu.words import Words
from fmacontract.machine.lifting import Unliftable
from fmacontract.machine.listings import Line
from fmacontract.machine.nvidia.arithmetic import operand_of
from fmacontract.machine.nvidia.sass.cubin import SassFunction
from semantics.formats import BOOL, Format
from semantics.literals import parse_number
from semantics.terms import Term, apply, constant

STACK = "stack"  # The cell that holds where the thread's local memory ends.
REGISTER = re.compile(r"(U?R)(\d{1,3}|Z)\b")
PREDICATE = re.compile(r"(!?)(U?P)(\d|T)")
_GUARD = re.compile(r"@(!?U?P[\dT]) ")
_DECORATED = re.compile(r"([-~]?)(\|?)(.*?)\|?((?:\.(?:H[01]_H[01]|H[01]|B[0-3]|F32))?)")
_CONSTANT = re.compile(r"c\[(0x[0-9a-f]{1,2})\] ?\[([^\]]*)\]")
_INTEGER = re.compile(r"-?0x[0-9a-f]{1,16}")
_FLOAT = re.compile(r"[-+]?(\d{1,320}(\.\d{0,60})?(e[-+]\d{1,3})?|INF)")
_NAN = re.compile(r"[-+]?[QS]NAN")
_OWN_BANK, _USERS_BANK = 2, 3


class SassStatement(NamedTuple):
    guard: str
    opcode: str
    modifiers: tuple[str, ...]
    operands: tuple[str, ...]


@lru_cache(1 << 12)
def parse_sass_line(text: str) -> SassStatement:
    guard = _GUARD.match(text)
    mnemonic, operands = Line(0, text[guard.end():] if guard else text).parts()
    opcode, *modifiers = mnemonic.split(".")
    return SassStatement(guard[1] if guard else "", opcode, tuple(modifiers), tuple(operands))


def parameter_cell(index: int) -> str:
    return f"param_{index}"


class SassState:
    """What lasts through one run of a function."""

    def __init__(self, machine: Machine, function: SassFunction, architecture: int) -> None:
        self.machine, self.function, self.architecture = machine, function, architecture
        self.words = Words(machine)
        self.comparisons: dict[tuple[BitRun, ...], tuple[str, Bits, Bits]] = {}  # Of lower halves, by their answer.
        grid, stack = (0x360, 0x37c) if architecture >= 100 else (0, 0x28)
        second = grid + (0x10 if architecture >= 100 else 0xc)
        self._system = {stack: STACK} | {start + 4 * index: f"{name}.{axis}" for index, axis in enumerate("xyz")
                                         for name, start in (("ntid", grid), ("nctaid", second))}

    def constant(self, bank: int, offset: Bits, width: int) -> Bits:
        machine, at = self.machine, offset.value
        if bank == _USERS_BANK:
            space = threads.CONSTANT_SPACE
            return machine.load(threads.window_address(machine, space, offset), width, space)
        if at is not None and bank == 0:
            step = min(width, 32)
            return Bits.join(self._given(at + start // 8, step) for start in range(0, width, step))
        if at is not None and bank == _OWN_BANK and at + width // 8 <= len(self.function.constants):
            return Bits.number(int.from_bytes(self.function.constants[at:at + width // 8], "little"), width)
        if machine.strict:
            raise Unliftable("no model for this read of a constant bank")
        return machine.opaque(width)

    def _given(self, at: int, width: int) -> Bits:
        for index, slot in enumerate(self.function.parameters):
            if slot.offset <= at < slot.offset + slot.size:
                bits = self.machine.get(parameter_cell(index))
                return bits.cut(8 * (at - slot.offset), min(width, 8 * (slot.offset + slot.size - at))).resized(width)
        if at in self._system:
            return self.machine.get(self._system[at]).resized(width)
        return self.machine.opaque(width)


class SassOperands:
    """`operands` are those not yet taken. Handlers take their destinations first."""

    def __init__(self, state: SassState, statement: SassStatement) -> None:
        self.state, self.machine, self.words = state, state.machine, state.words
        self.opcode, self.modifiers, self.operands = statement.opcode, statement.modifiers, list(statement.operands)

    def allow(self, *modifiers: str) -> None:
        if unknown := set(self.modifiers) - set(modifiers):
            raise Unliftable(f"no model for .{min(unknown)} here")

    def among(self, *modifiers: str) -> str:
        return next((modifier for modifier in self.modifiers if modifier in modifiers), "")

    def take_predicates(self) -> list[str]:
        taken = []
        while self.operands and PREDICATE.fullmatch(self.operands[0]):
            taken.append(self.operands.pop(0))
        return taken

    def condition(self, operand: str) -> Bits:
        found = PREDICATE.fullmatch(operand)
        if not found:
            raise Unliftable("no model for these operands")
        bits = Bits.number(1, 1) if found[3] == "T" else self.machine.get(found[2] + found[3])
        return ~bits if found[1] else bits

    def set_condition(self, operand: str, bits: Bits) -> None:
        found = PREDICATE.fullmatch(operand)
        if not found or found[1]:
            raise Unliftable("no model for these operands")
        if found[3] != "T":
            self.machine.set(operand, bits if bits.runs[0].inverted else Bits.of(bits.read(BOOL)))

    def plain(self, operand: str, width: int = 32) -> Bits:
        """A register, a constant or an integer without any modifier."""
        if register := REGISTER.fullmatch(operand):
            if register[2] == "Z":
                return Bits.number(0, width)
            return self.words.get(register[1], int(register[2]), -(-width // 32)).cut(0, width)
        if _INTEGER.fullmatch(operand):
            return Bits.number(int(operand, 16), width)
        if found := _CONSTANT.fullmatch(operand):
            return self.state.constant(int(found[1], 16), self.offset(found[2]), width)
        raise Unliftable("no model for these operands")

    def integer(self, operand: str, width: int = 32) -> Bits:
        bits, is_negated = self.addend(operand, width)
        return integers.negate(~bits) if is_negated else bits

    def addend(self, operand: str, width: int = 32) -> tuple[Bits, bool]:
        """A negated operand is its complement, and one more is to be added."""
        if operand[0] not in "-~" or _INTEGER.fullmatch(operand):
            return self.plain(operand, width), False
        return ~self.plain(operand[1:], width), operand[0] == "-"

    def offset(self, text: str, width: int = 32) -> Bits:
        """What stands in an address's brackets: `R2.64+UR4+-0x8`, `R9.X4`."""
        total = Bits.number(0, width)
        for part in text.split("+"):
            name, _, suffix = part.partition(".")
            if suffix in ("X4", "X8", "X16"):
                bits = self.plain(name, width).shifted(int(suffix[1:]).bit_length() - 1)
            elif suffix in ("", "64", "U32"):
                bits = self.plain(name, 32 if suffix == "U32" else width).resized(width)
            else:
                raise Unliftable("no model for this address")
            total = integers.add(total, bits) if total.value != 0 else bits
        return total

    def floats(self, operand: str, fmt: Format, count: int = 1) -> list[Term]:
        """With count 2, both halves of a word as its swizzle picks them."""
        if _FLOAT.fullmatch(operand):
            return [constant(fmt, parse_number(fmt, operand.lower().lstrip("+")))] * count
        if _NAN.fullmatch(operand):
            return [constant(fmt, fmt.nan_bits)] * count
        found = _DECORATED.fullmatch(operand)
        assert found is not None
        sign, bar, name, swizzle = found.groups()
        if sign == "~" or (swizzle and (fmt.width != 16 or "H" not in swizzle)):
            raise Unliftable("no model for these operands")
        bits = self.plain(name, max(fmt.width, 32))
        halves: Sequence[int] = [int(digit) for digit in re.findall(r"\d", swizzle)][::-1] or range(count)
        values = [operand_of(bits.cut(half * fmt.width, fmt.width), fmt) for half in halves[:count]]
        return [_signed(value, bool(bar), bool(sign)) for value in values]

    def float(self, operand: str, fmt: Format) -> Term:
        return self.floats(operand, fmt)[0]

    def float_bits(self, operand: str, fmt: Format) -> Bits:
        """For an operand that is only moved, and may be half of a double. nvdisasm does not show a NaN's payload."""
        if _NAN.fullmatch(operand) and self.machine.strict:
            return self.machine.opaque(fmt.width)
        if _NAN.fullmatch(operand) or _FLOAT.fullmatch(operand):
            return Bits.of(self.float(operand, fmt))
        bits = self.plain(operand.lstrip("-").strip("|"), fmt.width)
        sign = Bits.number(0, 1) if "|" in operand else integers.sign_of(bits)
        return bits.put(fmt.width - 1, ~sign if operand[0] == "-" else sign)

    def write(self, operand: str, value: Bits | Term) -> None:
        bits = Bits.of(value) if isinstance(value, Term) else value
        register = REGISTER.fullmatch(operand)
        if not register:
            raise Unliftable("no model for these operands")
        if register[2] != "Z":
            self.words.set(register[1], int(register[2]), bits.resized(max(bits.width, 32)))


def _signed(value: Term, is_absolute: bool, is_negated: bool) -> Term:
    if value.op == "constant":
        bits = value.detail & ~value.format.sign_bit if is_absolute else value.detail
        return constant(value.type, bits ^ value.format.sign_bit if is_negated else bits)
    value = apply("fabs", value) if is_absolute else value
    return apply("fneg", value) if is_negated else value
