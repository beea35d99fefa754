"""An x86 instruction's text, parsed into its mnemonic and typed operands."""

import re
from functools import lru_cache
from typing import NamedTuple

from fmacontract.machine.lifting import Unliftable
from semantics.environment import Rounding

VECTOR_WIDTH = 512


class RegisterOperand(NamedTuple):
    cell: str  # The whole register. A vector register goes by its narrowest name.
    width: int
    start: int = 0

    @property
    def is_vector(self) -> bool:
        return self.cell[0] == "x"

    @property
    def is_mask(self) -> bool:
        return self.cell[0] == "k"


class ImmediateOperand(NamedTuple):
    number: int
    symbol: str | None = None


class MemoryOperand(NamedTuple):
    symbol: str | None
    offset: int
    base: RegisterOperand | None
    index_register: RegisterOperand | None
    scale: int
    through_table: bool  # The address is that of the symbol's slot in the global offset table.


Operand = RegisterOperand | ImmediateOperand | MemoryOperand


class Parsed(NamedTuple):
    """The operands are in the manuals' order: the destination first."""

    mnemonic: str  # Without the v of a VEX form.
    is_vex: bool
    operands: tuple[Operand, ...]
    width: int  # Of the widest vector register.
    mask: RegisterOperand | None
    zeroes: bool  # Whether lanes that the mask leaves out are cleared.
    copies: int  # Of a broadcast from memory.
    rounding: Rounding | None


def _register_table() -> dict[str, RegisterOperand]:
    table = {f"%{letter}mm{i}": RegisterOperand(f"xmm{i}", width)
             for i in range(32) for letter, width in (("x", 128), ("y", 256), ("z", 512))}
    table |= {f"%k{i}": RegisterOperand(f"k{i}", 64) for i in range(8)}
    table |= {f"%r{i}{suffix}": RegisterOperand(f"r{i}", width)
              for i in range(8, 32) for suffix, width in (("", 64), ("d", 32), ("w", 16), ("b", 8))}
    for word in ("ax", "bx", "cx", "dx", "si", "di", "sp", "bp"):
        names = f"%r{word}", f"%e{word}", f"%{word}", f"%{word.removesuffix('x')}l"
        table |= {name: RegisterOperand(f"r{word}", width) for name, width in zip(names, (64, 32, 16, 8), strict=True)}
    return table | {f"%{letter}h": RegisterOperand(f"r{letter}x", 8, 8) for letter in "abcd"}


REGISTERS = _register_table()
_PREFIXES = re.compile(r"(?:(?:notrack|bnd|cs|\{e?vex\d?\}) |data16 (?=.*\bnop)|rep[ez]?;? (?=ret|nop))*")
_OPERAND = re.compile(r'(?:[^,("]|\([^)]*\)|"[^"]*")+')
_DECORATION = re.compile(r" ?\{([^}]*)\}")
_NUMBER = r"0[xX][0-9a-fA-F]+|[1-9]\d*|0"
_SUM = re.compile(rf'(?:(?P<before>-?(?:{_NUMBER}))\+)?(?P<symbol>"[^"]*"|[A-Za-z_.][\w.$@]*)'
                  rf"(?P<after>[+-](?:{_NUMBER}))?")
_ADDRESS = re.compile(r"(?P<sum>.*?)(?:\((?P<base>%\w+)?(?:, ?(?P<index>%\w+)(?:, ?(?P<scale>[1248]))?)?\))?")
_POOL_NAME = re.compile(r"__(real|[xyz]mm)@")  # Windows names a constant for its bits.
_ROUNDINGS = {"rn-sae": Rounding.NEAREST_EVEN, "rz-sae": Rounding.TOWARD_ZERO, "rd-sae": Rounding.DOWN,
              "ru-sae": Rounding.UP}


def without_prefixes(text: str) -> str:
    """Those that do not change what an instruction computes."""
    prefixes = _PREFIXES.match(text)
    return text[prefixes.end():] if prefixes else text


def lane_width(float_letter: str, integer_letter: str = "") -> int:
    """From a mnemonic's last letters, where `d` is a double in one family and 32 bits in the other; 0 for none."""
    if float_letter:
        return {"h": 16, "s": 32, "d": 64}[float_letter]
    return {"": 0, "b": 8, "w": 16, "d": 32, "q": 64, "dq": 128}[integer_letter]


def operand_texts(text: str) -> list[str]:
    """Without decorations, the destination first."""
    rest = text.partition(" ")[2]
    texts = _OPERAND.findall(_DECORATION.sub("", rest) if "{" in rest else rest)
    return [stripped for operand in reversed(texts) if (stripped := operand.strip())]


def parse(text: str) -> Parsed:
    mnemonic = text.partition(" ")[0]
    operands = tuple(map(operand, operand_texts(text)))
    width = max([each.width for each in operands if type(each) is RegisterOperand and each.is_vector], default=0)
    mask, zeroes, copies, rounding = None, False, 1, None
    for decoration in _DECORATION.findall(text) if "{" in text else ():
        if re.fullmatch("%k[1-7]", decoration):
            mask = REGISTERS[decoration]
        elif re.fullmatch("1to(2|4|8|16|32)", decoration):
            copies = int(decoration[3:])
        elif decoration in _ROUNDINGS:
            rounding = _ROUNDINGS[decoration]
        elif decoration == "z":
            zeroes = True
        elif decoration != "sae":
            raise Unliftable(f"no model for {{{decoration}}}")
    return Parsed(mnemonic.removeprefix("v"), mnemonic[0] == "v", operands, width, mask, zeroes, copies, rounding)


@lru_cache(1 << 14)
def operand(text: str) -> Operand:
    if text in REGISTERS:
        return REGISTERS[text]
    if text[0] == "$":
        symbol, number = _symbol_and_number(text[1:])
        return ImmediateOperand(number, _plain(symbol))
    parts = _ADDRESS.fullmatch(text)
    assert parts is not None
    symbol, offset = _symbol_and_number(parts["sum"] or "0")
    is_relative = parts["base"] == "%rip"
    if is_relative and (symbol is None or parts["index"]):
        raise Unliftable("no model for an address within the code")
    through_table = symbol is not None and is_relative and not offset and symbol.endswith("@GOTPCREL")
    name = _plain(symbol.removesuffix("@GOTPCREL") if symbol and through_table else symbol)
    return MemoryOperand(name, offset, None if is_relative else _address_register(parts["base"]),
                  _address_register(parts["index"]), int(parts["scale"] or 1), through_table)


def _symbol_and_number(text: str) -> tuple[str | None, int]:
    if re.fullmatch(f"-?(?:{_NUMBER})", text):
        return None, int(text, 0)
    if found := _SUM.fullmatch(text):
        return found["symbol"], int(found["before"] or "0", 0) + int(found["after"] or "0", 0)
    raise Unliftable(f"no model for the operand {text}")


def _plain(symbol: str | None) -> str | None:
    if symbol and symbol[0] != '"' and "@" in symbol and not _POOL_NAME.match(symbol):
        raise Unliftable(f"no model for the relocation in {symbol}")
    return symbol and symbol.strip('"')


def _address_register(name: str | None) -> RegisterOperand | None:
    register = REGISTERS.get(name or "")
    if name and (register is None or register.is_vector or register.is_mask or register.width < 32):
        raise Unliftable(f"no model for an address in {name}")
    return register
