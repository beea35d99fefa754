"""Splits a file of assembly into its functions and constant pools."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress

from fmacontract.machine.lifting import Line, Listing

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
    for number, text in lines:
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
    return {name: Listing(name, tuple(body), data) for name, body in bodies.items()}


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
    for number, text in lines:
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
