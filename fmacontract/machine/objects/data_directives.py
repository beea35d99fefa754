"""Lays out the data that assembly text defines."""

import re
from dataclasses import dataclass, field
from itertools import pairwise

from fmacontract.machine.objects.image import Image, Relocation, Section, Symbol, SymbolKind, Use
from semantics.formats import DOUBLE, FLOAT
from semantics.literals import parse_number

MAX_FILL_BYTES = 1 << 20  # Of one directive; more is a variable, not a constant.

_SIZES = {".byte": 1, ".short": 2, ".hword": 2, ".half": 2, ".value": 2, ".2byte": 2, ".long": 4, ".int": 4,
          ".word": 4, ".4byte": 4, ".quad": 8, ".xword": 8, ".dword": 8, ".8byte": 8, ".octa": 16}
_FLOATS = {".float": FLOAT, ".single": FLOAT, ".double": DOUBLE}
_FILLS = (".zero", ".space", ".skip")
_STRINGS = {".ascii": b"", ".asciz": b"\0", ".string": b"\0"}
ALIGNMENTS = (".align", ".p2align", ".balign", ".p2alignl")
DATA_DIRECTIVES = frozenset((*_SIZES, *_FLOATS, *_FILLS, *_STRINGS, ".uleb128", ".sleb128", ".fill", ".incbin", ".inst",
                             ".insn", ".base64"))
_ESCAPES = {"b": 8, "f": 12, "n": 10, "r": 13, "t": 9}
_SUM = re.compile(r'([A-Za-z_.$][\w.$]*|"[^"]*") ?(?:([+-]) ?(\d+))?')
_MERGED = re.compile(r"(?:\.s?rodata\.cst|\.literal|__TEXT,__literal)(\d{1,2})")
_SPACING = 1 << 48  # Between the addresses that sections are given.


def integer(text: str) -> int:
    """As an assembler reads it, where a leading zero means octal. Raises ValueError."""
    return int(text, 8) if re.fullmatch(r" ?-?0\d+ ?", text) else int(text, 0)


def symbol_sum(text: str) -> tuple[str, int] | None:
    found = _SUM.fullmatch(text.strip())
    return (found[1].strip('"'), integer(f"{found[2]}{found[3]}") if found[2] else 0) if found else None


@dataclass
class _Fragment:
    """A stretch of a section. A directive of unknown size ends it, so that no later offset is wrong."""

    is_writable: bool
    entry_size: int = 0
    alignment: int = 1
    size: int = 0
    data: bytearray = field(default_factory=bytearray)
    labels: dict[str, int] = field(default_factory=dict)
    aliases: dict[str, int] = field(default_factory=dict)
    pointers: list[tuple[int, int, tuple[str, int] | None]] = field(default_factory=list)  # Offset, size, target.

    def append(self, contents: bytes, times: int = 1) -> None:
        if not self.is_writable:
            if not 0 <= times <= MAX_FILL_BYTES:
                raise ValueError(times)
            self.data += contents * times
        self.size += len(contents) * times


class DataLayout:
    def __init__(self, arch: str, is_apple: bool) -> None:
        self._sizes = {**_SIZES, ".word": 2} if arch == "x86" else _SIZES
        self._aligns_by_bytes = arch == "x86" and not is_apple
        self._fragments: list[_Fragment] = []
        self._open: dict[str, _Fragment] = {}
        self._homes: dict[str, _Fragment] = {}
        self._current = _Fragment(False)
        self.enter("", False)

    def enter(self, section: str, is_writable: bool) -> None:
        if section not in self._open:
            merged = _MERGED.fullmatch(section)
            self._fragments.append(_Fragment(is_writable, int(merged[1]) if merged else 0))
            self._open[section] = self._fragments[-1]
        self._section, self._current = section, self._open[section]

    def label(self, name: str) -> None:
        self._current.labels[name] = self._current.size
        self._homes[name] = self._current

    def alias(self, name: str, symbol: str, offset: int) -> bool:
        """Whether the symbol is data. A dot is the present place."""
        home = self._current if symbol == "." else self._homes.get(symbol)
        if home:
            base = home.size if symbol == "." else home.labels.get(symbol, home.aliases.get(symbol, 0))
            home.aliases[name], self._homes[name] = base + offset, home
        return home is not None

    def add(self, directive: str, operands: str) -> None:
        try:
            self._add(directive, operands)
        except ValueError:
            self.enter(self._section, self._open.pop(self._section).is_writable)

    def _add(self, directive: str, operands: str) -> None:
        fragment, values = self._current, operands.split(",")
        if directive in self._sizes:
            for value in values:
                self._add_integer(value, self._sizes[directive])
        elif directive in _FLOATS:
            for value in values:
                fmt = _FLOATS[directive]
                fragment.append(parse_number(fmt, _decimal(value)).to_bytes(fmt.width // 8, "little"))
        elif directive in _STRINGS and re.fullmatch(r'"([^"\\]|\\.)*"', operands):
            fragment.append(_unescaped(operands[1:-1]) + _STRINGS[directive])
        elif directive in _FILLS:
            fragment.append(bytes([integer(values[1]) % 256 if values[1:] else 0]), integer(values[0]))
        elif directive in ALIGNMENTS and len(values) <= 2:
            in_bytes = directive == ".balign" or (directive == ".align" and self._aligns_by_bytes)
            alignment = max(integer(values[0]), 1) if in_bytes else 1 << min(integer(values[0]), 32)
            fragment.append(bytes([integer(values[1]) % 256 if values[1:] else 0]), -fragment.size % alignment)
            fragment.alignment = max(fragment.alignment, alignment)
        else:
            raise ValueError(directive)

    def _add_integer(self, text: str, size: int) -> None:
        try:
            value = integer(text)
        except ValueError:
            self._current.pointers.append((self._current.size, size, symbol_sum(text)))
            value = 0
        self._current.append((value % (1 << 8 * size)).to_bytes(size, "little"))

    def image(self) -> Image:
        sections, symbols, relocations = [], [], {}
        for number, fragment in enumerate(self._fragments, 1):
            start = number * _SPACING
            section = Section(f".section.{number}", start, fragment.size, bytes(fragment.data),
                              is_writable=fragment.is_writable, alignment=fragment.alignment,
                              entry_size=fragment.entry_size)
            sections.append(section)
            bounds = sorted({*fragment.labels.values(), fragment.size})
            following = dict(pairwise(bounds))
            symbols += [Symbol(name, SymbolKind.VARIABLE, section, start + at, following.get(at, at) - at,
                               not name.startswith(".L")) for name, at in fragment.labels.items()]
            symbols += [Symbol(name, SymbolKind.LABEL, section, start + at) for name, at in fragment.aliases.items()]
            for offset, size, target in fragment.pointers:
                name, addend = target or ("", 0)
                use = Use.ABSOLUTE if target else Use.OTHER
                relocations[start + offset] = Relocation(use, Symbol(name, SymbolKind.LABEL), addend, size)
        return Image(sections, symbols, relocations.copy)


def _decimal(text: str) -> str:
    if not re.fullmatch(r" ?[-+]?\d*\.?\d*([eE][-+]?\d{1,3})? ?", text):
        raise ValueError(text)
    return text.strip()


def _unescaped(text: str) -> bytes:
    def byte(escape: re.Match[bytes]) -> bytes:
        code = escape[1].decode("latin-1")
        if code[0] in "01234567" or len(code) > 1:
            return bytes([(int(code[1:], 16) if code[0] == "x" else int(code, 8)) % 256])
        return bytes([_ESCAPES.get(code, ord(code))])

    return re.sub(rb"\\([0-7]{1,3}|x[0-9a-fA-F]+|.)", byte, text.encode(errors="surrogateescape"))


def string_operands(operands: str) -> list[str]:
    strings = re.findall(r'"((?:[^"\\]|\\.)*)"', operands)
    return [_unescaped(string).decode(errors="surrogateescape") for string in strings]
