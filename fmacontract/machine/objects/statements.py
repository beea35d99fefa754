"""Cuts assembly text into statements, in one spelling for all assemblers."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator

from fmacontract.machine.listings import Line

_APPLE = re.compile(r"^\s*\.(subsections_via_symbols|build_version|section\s+__TEXT)|^_\S+:\s*(;|##) @", re.MULTILINE)
_COMMENTS = {"x86": "#", "aarch64": r"//|^\s*#", "amdgcn": ";|//", "nvptx": "//", "riscv": "#"}
_STRING = r'"(?:[^"\\]|\\.)*"'
_BLOCK_COMMENT = re.compile(rf"({_STRING}|(?://|#).*)|/\*[\s\S]*?(?:\*/|\Z)")
_STATEMENT = re.compile(rf'(?:{_STRING}|[^;])+')
_LABEL = re.compile(r'("[^"]*"|[\w.$@?]+) ?:(?!:) ?(.*)')
_UNDERSCORE = re.compile(r'(?<![\w.$])_(?=\w)')
_NUMBERED = re.compile(r"(?<![\w.$])(\d+)([bf])\b")
_NUMBERED_END = re.compile(r"[bf](?<=\d.)\b")  # Far quicker to search for.


def is_apples(text: str) -> bool:
    return _APPLE.search(text) is not None


def source_lines(text: str) -> list[str]:
    return text.replace("\r\n", "\n").replace("\r", "\n").split("\n")


def uncommented(text: str, arch: str, is_apple: bool = False) -> Iterator[Line]:
    """Each line that is not empty, with single spaces."""
    if "/*" in text:
        text = _BLOCK_COMMENT.sub(lambda found: found[1] or " " + "\n" * found[0].count("\n"), text)
    start = _COMMENTS[arch] + ("|;" if is_apple and arch == "aarch64" else "")
    plain, quoted = re.compile(start), re.compile(f"({_STRING})|(?:{start}).*")
    for number, raw in enumerate(source_lines(text), 1):
        if '"' in raw:  # Spaces in a string are data.
            pieces = re.split(f"({_STRING})", quoted.sub(r"\1", raw).strip())
            line = "".join(piece if index % 2 else re.sub(r"\s+", " ", piece) for index, piece in enumerate(pieces))
        else:
            line = " ".join((raw[:comment.start()] if (comment := plain.search(raw)) else raw).split())
        if line:
            yield Line(number, line)


def statements(text: str, arch: str, is_apple: bool) -> Iterator[Line]:
    """Each label, directive and instruction apart. Apple's underscore before a name is taken off."""
    lines = _separated(uncommented(text, arch, is_apple), is_apple)
    return _with_named_labels(lines, has_uses=_NUMBERED_END.search(text) is not None)


def _separated(lines: Iterable[Line], is_apple: bool) -> Iterator[Line]:
    for line in lines:
        whole = line.text
        if not (is_apple or ";" in whole or ":" in whole):
            yield line
            continue
        if is_apple and "_" in whole and not whole.startswith((".section", ".asci", ".file")):
            whole = _UNDERSCORE.sub("", whole)
        for text in map(str.strip, _STATEMENT.findall(whole)) if ";" in whole else (whole,):
            while ":" in text and (label := _LABEL.fullmatch(text)):
                yield Line(line.number, f"{label[1]}:")
                text = label[2]
            if text:
                yield Line(line.number, text)


def _with_named_labels(lines: Iterable[Line], has_uses: bool) -> Iterator[Line]:
    """`1b` is the last label `1`, and `1f` the next."""
    seen: Counter[str] = Counter()
    for line in lines:
        text = line.text
        if text[-1] == ":" and text[:-1].isdecimal():
            seen[text[:-1]] += 1
            line = line._replace(text=f".L{text[:-1]}.{seen[text[:-1]]}:")
        elif has_uses and text[0] != "." and _NUMBERED.search(text):
            line = line._replace(text=_NUMBERED.sub(lambda use: f".L{use[1]}.{seen[use[1]] + (use[2] == 'f')}", text))
        yield line
