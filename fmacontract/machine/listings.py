"""A function of machine code as the lifters read it: lines of assembly, whether a compiler or a decoder wrote them."""

import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from importlib.util import find_spec
from typing import NamedTuple

from fmacontract.ir.places import Place

IMAGE = ".image"  # The symbol at address 0 of a linked file, for an address that no other symbol names.

_OPERAND = re.compile(r"(?:[^,(\[{]|\([^)]*\)|\[[^\]]*\]|\{[^}]*\})+")


class Line(NamedTuple):
    """An instruction, a label (which ends in a colon) or a directive whose meaning is unknown."""

    number: int  # In a file of assembly; 0 in a binary.
    text: str  # Without its comment, and with single spaces.
    address: int | None = None  # In a binary, as objdump shows it.
    writes: tuple[str, ...] | None = None  # Registers, "flags" and "memory", where the decoder knows them.

    @property
    def where(self) -> str:
        return f"assembly line {self.number}" if self.address is None else f"address {self.address:#x}"

    def parts(self) -> tuple[str, list[str]]:
        """The mnemonic, and the operands between commas that no bracket encloses."""
        mnemonic, _, operands = self.text.partition(" ")
        return mnemonic, [operand.strip() for operand in _OPERAND.findall(operands)]


class Constants(Mapping[str, bytes]):
    """The data that code can refer to. As a mapping, the contents of each read-only symbol."""

    def __init__(self, pools: Mapping[str, bytes] | None = None) -> None:
        self._pools = pools or {}

    def __getitem__(self, symbol: str) -> bytes:
        return self._pools[symbol]

    def __iter__(self) -> Iterator[str]:
        return iter(self._pools)

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def read(self, symbol: str, offset: int, size: int) -> bytes | None:
        """None where the bytes may change, lie in another file, or are left to the linker."""
        contents = self.get(symbol, b"")
        return contents[offset:offset + size] if 0 <= offset <= len(contents) - size else None

    def pointer(self, symbol: str, offset: int) -> tuple[str, int] | None:
        """The symbol and offset that a read-only word points to, such as a slot of the global offset table."""
        return None

    def resolve(self, symbol: str, offset: int) -> tuple[str, int]:
        """The variable that lies there. Compilers reach several variables from one symbol."""
        return symbol, offset


def _nowhere(line: Line) -> Place | None:
    return None


@dataclass(frozen=True)
class Listing:
    """One function. x86 is in AT&T's syntax, and a branch within the function names a label."""

    name: str
    lines: tuple[Line, ...]
    data: Constants = field(default_factory=Constants)
    arch: str = ""
    place_of: Callable[[Line], Place | None] = _nowhere  # Debug information is read when it is first asked for.

    @property
    def title(self) -> str:
        return demangled(self.name)


def demangled(symbol: str) -> str:
    """A C++ or Rust symbol as its source spells it."""
    if not symbol.startswith(("_Z", "_R")) or find_spec("pycxxfilt") is None:
        return symbol
    import pycxxfilt

    try:
        return pycxxfilt.demangle(symbol) or symbol
    except ValueError:
        return symbol


MAX_POOL_BYTES = 1 << 16  # Of one zero-filled entry; a larger one is a variable, not a constant.

_COMMENT_STARTS = {"x86": "#", "aarch64": "//|;", "amdgcn": ";|//", "nvptx": "//", "riscv": "#"}
_LABEL = re.compile(r'("[^"]*"|[^\s:"]+): ?(?!:)(.*)')
_LOCAL = re.compile(r"\.L|[Ll](CPI|BB|func|tmp|loh)|__(real|[xyz]mm)@|.*\$local$")
_ENDS_FUNCTION = re.compile(r"\.(section|text|data|size|cfi_endproc|seh_endproc)\b|\.?Lfunc_end")
_SIZES = {".byte": 1, ".short": 2, ".hword": 2, ".value": 2, ".long": 4, ".word": 4, ".inst": 4, ".quad": 8,
          ".xword": 8}
_PTX_FUNCTION = re.compile(r"\.(?:func|entry) ?(?:\([^)]*\))? ?([\w$]+) ?\(")


def read_listings(text: str, architecture: str) -> dict[str, Listing]:
    """The functions, by symbol."""
    lines = _clean_lines(text, _COMMENT_STARTS[architecture])
    return _ptx_listings(lines) if architecture == "nvptx" else _listings(lines)


def find_listing(listings: Mapping[str, Listing], function: str) -> Listing | None:
    """Apple's systems and 32-bit Windows put an underscore before a function's name."""
    return listings.get(function) or listings.get(f"_{function}")


def _clean_lines(text: str, comment: str) -> Iterator[Line]:
    quoted_or_comment = re.compile(f'("[^"]*")|(?:{comment}).*')
    for number, raw in enumerate(re.split(r"\r\n?|\n", text), 1):
        if words := (quoted_or_comment.sub(r"\1", raw) if '"' in raw else re.split(comment, raw)[0]).split():
            yield Line(number, " ".join(words))


def _listings(lines: Iterator[Line]) -> dict[str, Listing]:
    bodies: dict[str, list[Line]] = {}
    data: dict[str, bytes] = {}
    body: list[Line] | None = None
    pool = None
    for number, text, *_ in lines:
        if _ENDS_FUNCTION.match(text):
            body = None
        if label := ":" in text and _LABEL.fullmatch(text):
            name, text = label[1].strip('"'), label[2]
            pool = name if body is None and _LOCAL.match(name) else None
            if not _LOCAL.match(name):
                body = bodies[name] = []
            elif body is not None:
                body.append(Line(number, f"{name}:"))
        word, _, rest = text.partition(" ")
        if body is not None and text and (not text.startswith(".") or word in _SIZES):
            body.append(Line(number, text))
        elif pool is not None and text:
            contents = _data(word, rest)
            if contents is None:
                pool = None
            else:
                data[pool] = data.get(pool, b"") + contents
    return {name: Listing(name, tuple(body), Constants(data)) for name, body in bodies.items()}


def _data(directive: str, operands: str) -> bytes | None:
    with suppress(ValueError, KeyError):
        values = [int(value, 0) for value in operands.split(",")]
        if directive in (".zero", ".space"):
            return bytes([values[1] if values[1:] else 0]) * values[0] if values[0] <= MAX_POOL_BYTES else None
        size = _SIZES[directive]
        return b"".join((value % (1 << 8 * size)).to_bytes(size, "little") for value in values)
    return None


def _ptx_listings(lines: Iterator[Line]) -> dict[str, Listing]:
    """A function's first line is its header, which names its parameters. Inner scopes are flattened."""
    listings = {}
    header, depth = "", 0
    body: list[Line] = []
    for number, text, *_ in lines:
        if not depth:
            declared, brace, text = text.partition("{")
            header = f"{header} {declared}".rpartition(";")[2]
            if not brace:
                continue
            body, depth = [Line(number, header)], 1
        depth += text.count("{") - text.count("}")
        statements = (statement.lstrip("{} ").rstrip() for statement in text.split(";"))
        body += [Line(number, statement) for statement in statements if statement and not statement.startswith(".")]
        if depth <= 0:
            if found := _PTX_FUNCTION.search(header):
                listings[found[1]] = Listing(found[1], (Line(body[0].number, header[found.start():]), *body[1:]))
            header, depth = "", 0
    return listings
