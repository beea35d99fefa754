"""Reads an AArch64 instruction's operands, as LLVM, GCC, Apple and Capstone each write them."""

import re
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import NamedTuple

from fmacontract.machine.listings import Line
from semantics.formats import DOUBLE, FLOAT, HALF, Format

ZERO, STACK_POINTER, LINK = "xzr", "sp", "x30"

_WIDTHS = {"b": 8, "h": 16, "s": 32, "d": 64, "q": 128, "w": 32, "x": 64}
_FORMATS = {16: HALF, 32: FLOAT, 64: DOUBLE}
_NUMBER = r"(?:[12]?\d|3[01])"
_SCALAR = re.compile(rf"([bhsdq])({_NUMBER})|([wx])([12]?\d|30|zr)")
_VECTOR = re.compile(rf"(v{_NUMBER})\.(\d{{0,2}})([bhsdq])(?:\[(\d\d?)\])?")
_BARE_VECTOR = re.compile(r"\bv\d+\b(?!\.)")
_MODIFIER = re.compile(r"(lsl|lsr|asr|ror|msl|[su]xt[bhwx])(?: #?(\w+))?")


@dataclass(frozen=True)
class ArmRegister:
    """`count` lanes of `lane` bits, or the one lane at `index`."""

    name: str
    lane: int
    count: int = 1
    index: int | None = None

    @property
    def width(self) -> int:
        return self.lane * self.count

    @property
    def is_vector(self) -> bool:
        return self.name[0] == "v"

    @property
    def format(self) -> Format:
        if self.lane not in _FORMATS:
            raise ValueError(self.name)
        return _FORMATS[self.lane]


_ALIASES = {"sp": ArmRegister(STACK_POINTER, 64), "wsp": ArmRegister(STACK_POINTER, 32), "fp": ArmRegister("x29", 64),
            "lr": ArmRegister(LINK, 64)}


@lru_cache(4096)
def register_or_none(operand: str) -> ArmRegister | None:
    if scalar := _SCALAR.fullmatch(operand):
        return ArmRegister(f"v{scalar[2]}" if scalar[1] else f"x{scalar[4]}", _WIDTHS[operand[0]])
    if vector := _VECTOR.fullmatch(operand):
        if vector[4] is not None:
            return ArmRegister(vector[1], _WIDTHS[vector[3]], 1, int(vector[4]))
        whole = ArmRegister(vector[1], _WIDTHS[vector[3]], int(vector[2] or 0))
        return whole if whole.width in (32, 64, 128) else None
    return _ALIASES.get(operand)


def register(operand: str) -> ArmRegister:
    found = register_or_none(operand)
    if found is None:
        raise ValueError(operand)
    return found


def register_list(operand: str) -> list[ArmRegister]:
    """`{ v0.4s, v1.4s }`, GCC's `{v0.4s - v3.4s}`, or either with a lane after it."""
    inside, _, lane = operand.removeprefix("{").partition("}")
    registers = [register(name.strip() + lane) for name in re.split("[,-]", inside)]
    if "-" not in inside:
        return registers
    first, last = (int(each.name[1:]) for each in registers)
    return [replace(registers[0], name=f"v{(first + step) % 32}") for step in range((last - first) % 32 + 1)]


def immediate(operand: str) -> int:
    """LLVM writes a zero vector's bits as sixteen zeros, and a float's as `0.0`."""
    text = operand.removeprefix("#")
    return 0 if text and not text.strip("0.") else int(text, 0)


class Adjustment(NamedTuple):
    """A shift or an extension of the last operand."""

    kind: str = "lsl"
    amount: int = 0


NO_MODIFIER = Adjustment()


def without_modifier(operands: list[str]) -> tuple[list[str], Adjustment]:
    found = _MODIFIER.fullmatch(operands[-1]) if len(operands) > 2 or " " in "".join(operands[1:]) else None
    return (operands[:-1], Adjustment(found[1], int(found[2] or "0", 0))) if found else (operands, NO_MODIFIER)


@lru_cache(1 << 14)
def parsed(text: str) -> tuple[str, tuple[str, ...], Adjustment]:
    """Apple's syntax has a vector's arrangement after the mnemonic, or leaves it implied."""
    written, operands = Line(0, text).parts()
    mnemonic, _, arrangement = written.partition(".")
    if mnemonic in ("b", "bc"):
        return written, tuple(operands), NO_MODIFIER
    if arrangement or (mnemonic == "mov" and operands):
        suffix = rf"\g<0>.{re.escape(arrangement or operands[0][:1])}"
        operands = [_BARE_VECTOR.sub(suffix, operand) for operand in operands]
    operands, modifier = without_modifier(operands)
    return mnemonic, tuple(operands), modifier
