"""One PTX statement on the machine: its modifiers, and its operands as bits."""

import re
from collections.abc import Mapping
from functools import lru_cache
from typing import NamedTuple

from fmacontract.ir.bits import Bits
from fmacontract.machine.frame import integers
from fmacontract.machine.gpu.threads import CONSTANT_SPACE, LOCAL_SPACE, SHARED_SPACE
from fmacontract.machine.gpu.words import Words
from fmacontract.machine.integer_operations import extended
from fmacontract.machine.lifting import Unliftable
from fmacontract.machine.listings import Line
from fmacontract.machine.nvidia.arithmetic import operand_of
from fmacontract.machine.nvidia.launch import GRID_REGISTERS
from fmacontract.machine.nvidia.ptx.text import PtxFunction, Variable
from semantics.environment import Environment
from semantics.evaluation import evaluate
from semantics.formats import BFLOAT, BOOL, DOUBLE, FLOAT, HALF, Format, Integer, Type
from semantics.literals import parse_number
from semantics.terms import Term, apply, constant

SPACES = {"global": 1, "shared": SHARED_SPACE, "const": CONSTANT_SPACE, "local": LOCAL_SPACE}
_FORMATS = {"f16": HALF, "bf16": BFLOAT, "f32": FLOAT, "f64": DOUBLE}
_TYPE = re.compile(r"(f16|bf16|f32|f64)(x2)?|([bsu])(8|16|32|64|128)|pred")
_GUARD = re.compile(r"@ ?(!? ?[\w$%]+) ")
_HEXADECIMAL_FLOAT = re.compile(r"0[fF]([0-9a-fA-F]{8})|0[dD]([0-9a-fA-F]{16})")
_INTEGER = re.compile(r"(-?)(0[xX][0-9a-fA-F]{1,16}|0[bB][01]{1,64}|0[0-7]{0,22}|[1-9]\d{0,19})U?")
_DECIMAL = re.compile(r"-?(\d{1,40}\.\d{0,60}([eE][-+]?\d{1,3})?|\d{1,40}[eE][-+]?\d{1,3})")
_ADDRESS = re.compile(r"\[ ?([\w$%]+) ?(?:\+? ?(-? ?\w+) ?)?\]")
_WARP_SIZE = 32


class PtxType(NamedTuple):
    element: Type
    lanes: int = 1  # How many of them one register holds.
    is_signed: bool = False

    @property
    def width(self) -> int:
        return self.element.width * self.lanes


class PtxStatement(NamedTuple):
    guard: str
    opcode: str
    modifiers: tuple[str, ...]  # Without the types.
    types: tuple[PtxType, ...]
    operands: tuple[str, ...]


@lru_cache(1 << 12)
def parse_statement(text: str) -> PtxStatement:
    guard = _GUARD.match(text)
    body = re.sub(r"^([\w.:]+)(?=[{\[(%])", r"\1 ", text[guard.end():] if guard else text)
    mnemonic, operands = Line(0, body).parts()
    opcode, *words = mnemonic.split(".")
    types = [_TYPE.fullmatch(word) for word in words]
    modifiers = tuple(word for word, found in zip(words, types, strict=True) if not found)
    return PtxStatement(guard[1].replace(" ", "") if guard else "", opcode, modifiers,
                        tuple(_type(found) for found in types if found), tuple(operands))


def _type(found: re.Match[str]) -> PtxType:
    if found[1]:
        return PtxType(_FORMATS[found[1]], 2 if found[2] else 1)
    return PtxType(Integer(int(found[4] or 1)), 1, found[3] == "s")


def parse_integer(text: str) -> int | None:
    found = _INTEGER.fullmatch(text)
    if not found:
        return None
    digits = found[2]
    size = int(digits, 8) if digits[0] == "0" and digits.isdigit() else int(digits, 0)
    return -size if found[1] else size


def parse_address(text: str) -> tuple[str, int]:
    """A register, a variable or a number, and an offset."""
    found = _ADDRESS.fullmatch(text)
    offset = parse_integer((found[2] or "0").replace(" ", "")) if found else None
    if found is None or offset is None:
        raise Unliftable("no model for this address")
    return found[1], offset


def members(operand: str) -> list[str]:
    """The registers of a vector or of a list of arguments."""
    return [member.strip() for member in re.split("[,|]", operand.strip("{}() "))]


def _literal(text: str, type_: Type) -> Bits | None:
    """A float is converted to the instruction's format, whichever it is written in."""
    if hexadecimal := _HEXADECIMAL_FLOAT.fullmatch(text):
        written = constant(FLOAT if hexadecimal[1] else DOUBLE, int(hexadecimal[1] or hexadecimal[2], 16))
    elif _DECIMAL.fullmatch(text):
        written = constant(DOUBLE, parse_number(DOUBLE, text))
    elif (number := parse_integer(text)) is None:
        return None
    elif isinstance(type_, Format):
        raise Unliftable("no model for an integer where a float is needed")
    else:
        return Bits.number(bool(number) if type_ == BOOL else number, type_.width)
    if written.type.width == type_.width:
        return Bits.of(written)
    if type_ not in (FLOAT, DOUBLE) or written.format.is_nan(written.detail):
        raise Unliftable("no model for this literal in an instruction of this type")
    (bits,) = evaluate([apply("fpext" if type_ == DOUBLE else "fptrunc", written, to=type_)], {}, Environment())
    assert bits is not None
    return Bits.number(bits, type_.width)


class PtxScope(NamedTuple):
    """What a function's names mean. `offsets` places shared and constant variables; without it they are symbols."""

    function: PtxFunction
    module_variables: Mapping[str, Variable]
    offsets: Mapping[str, int] | None

    def variable(self, name: str) -> Variable | None:
        return self.function.variable(name) or self.module_variables.get(name)


class PtxOperands:
    def __init__(self, words: Words, scope: PtxScope, statement: PtxStatement) -> None:
        self.words, self.machine, self.scope = words, words.machine, scope
        self.opcode, self.modifiers, self.operands = statement.opcode, set(statement.modifiers), statement.operands
        self.types = statement.types

    @property
    def type(self) -> PtxType:
        return self.types[-1]

    def allow(self, *modifiers: str) -> None:
        if unknown := self.modifiers - set(modifiers):
            raise Unliftable(f"no model for .{min(unknown)} here")

    def among(self, *modifiers: str) -> str:
        """The one that the instruction has, or an empty string."""
        return next((modifier for modifier in modifiers if modifier in self.modifiers), "")

    def sources(self, count: int) -> list[Bits]:
        if len(self.operands) != count + 1:
            raise Unliftable("no model for these operands")
        return [self.read(operand, self.type) for operand in self.operands[1:]]

    def lanes(self, count: int) -> list[tuple[Term, ...]]:
        """The sources of each lane."""
        element = self.type.element
        return [tuple(operand_of(bits, element) for bits in lane)
                for lane in zip(*(source.split(element.width) for source in self.sources(count)), strict=True)]

    def word(self, index: int) -> Bits:
        return self.read(self.operands[index], PtxType(Integer(32)))

    def condition(self, operand: str) -> Bits:
        bits = self.read(operand.lstrip("! "), PtxType(BOOL))
        return ~bits if operand.startswith("!") else bits

    def read(self, operand: str, type_: PtxType) -> Bits:
        if operand.startswith("{"):
            names = members(operand)
            part = type_ if len(names) == 1 else PtxType(Integer(type_.width // len(names)))
            parts = [self.read(name, part) for name in names if not name.startswith("{")]
            return self.words.joined(*parts) if len(parts) == 2 and part.width == 32 else Bits.join(parts)
        literal = _literal(operand, type_.element if type_.lanes == 1 else Integer(type_.width))
        return literal or self.named(operand, type_.width).cut(0, type_.width)

    def named(self, name: str, width: int) -> Bits:
        """A register whole, or a variable's address in `width` bits."""
        variable = self.scope.variable(name)
        if variable and variable.space == "reg":
            return self.machine.get(name)
        if name[1:] in GRID_REGISTERS:
            return self.machine.get(name[1:]).resized(32)
        if name == "WARP_SZ":
            return Bits.number(_WARP_SIZE, 32)
        if variable is None or variable.space not in SPACES:
            raise Unliftable(f"no model for {name}")
        offsets = self.scope.offsets
        if offsets is not None and name in offsets:
            return Bits.number(offsets[name], width)
        if self.machine.strict and (offsets is not None or variable.space == "local"):
            raise Unliftable(f"no model for a variable in {variable.space} memory")
        return self.machine.symbol(name, SPACES[variable.space], width)

    def address(self, operand: str) -> Bits:
        base, offset = parse_address(operand)
        number = parse_integer(base)
        return integers.offset_by(self.named(base, 64) if number is None else Bits.number(number, 64), offset)

    def write(self, operand: str, bits: Bits, is_signed: bool = False) -> None:
        """A register that is wider than the value gets it extended."""
        names = members(operand)
        for name, part in zip(names, bits.split(bits.width // len(names)), strict=True):
            if name == "_":
                continue
            variable = self.scope.variable(name)
            if variable is None or variable.space != "reg" or variable.width < part.width:
                raise Unliftable(f"{name} is not a register that can hold this")
            self.machine.set(name, extended(part, variable.width, is_signed))

    def give(self, *values: Term | Bits) -> None:
        self.write(self.operands[0], Bits.join(Bits.of(each) if isinstance(each, Term) else each for each in values))
