"""One line of LLVM's AMDGPU assembly, split into a mnemonic, operands and modifiers. Knows no instruction."""

import math
import re
import shlex
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from fmacontract.machine.amdgpu.registers import GcnRegister, parse_register
from fmacontract.support.errors import InputError
from fmacontract.support.files import SOURCE_CODE_SUFFIXES

_COMMENT_OR_STRING = re.compile(r'"(?:[^"\\\n]|\\.)*"|/\*.*?(?:\*/|\Z)|(?:;|//)[^\n]*|^[ \t]*#[^\n]*', re.S | re.M)
_LABEL = re.compile(r'\s*([\w.$]+|"[^"]*"):(?!:)')
_ASSIGNMENT = re.compile(r"[\w.$]+\s*=")
_TARGET = re.compile(r'\s*\.amdgcn_target\s+"[^"]*?-(gfx[\w-]+)')
_MNEMONIC = re.compile(r"\s*([A-Za-z_]\w*)(?=\s|$)")
_SPACE = re.compile(r"\s*")
_WORD = re.compile(r"[A-Za-z_]\w*(?:\.[lh]\b|\[[^\]]*\])?")
_NUMBER = re.compile(r"[-+]?\s*(?:0[xX][0-9a-fA-F]{1,16}|0[bB][01]{1,64}|(\d{1,30}\.\d{0,60}(?:[eE][-+]?\d{1,4})?"
                     r"|\.\d{1,60}|\d{1,30}[eE][-+]?\d{1,4})|\d{1,22})(?![\w.])", re.ASCII)
_MODIFIER_VALUE = re.compile(r"\s*:\s*(\[[^\]]*\]|-?\w+)")
_CALL = re.compile(r"(neg|abs|sext|lit64|lit)\s*\(")
# Directives whose bodies are not assembly.
_BLOCKS = {".amdgpu_metadata": ".end_amdgpu_metadata", ".amdgpu_pal_metadata": ".end_amdgpu_pal_metadata",
           ".amd_kernel_code_t": ".end_amd_kernel_code_t", ".amdhsa_kernel": ".end_amdhsa_kernel"}
# Directives that would add or hide instructions, so that passing over them would change the program.
_EXPANDING = re.compile(r"\.(macro|rept|irpc?|if\w*|include)\b")


class Refusal(Exception):
    """Why one instruction cannot be read, encoded or run."""

    def __init__(self, reason: str, column: int) -> None:
        super().__init__(reason, column)
        self.reason, self.column = reason, column


class SourceLine(NamedTuple):
    """A label, a directive or an instruction. `text` keeps its columns; comments and labels are blanked."""

    number: int
    kind: str
    text: str

    @property
    def column(self) -> int:
        return len(self.text) - len(self.text.lstrip()) + 1


@dataclass(frozen=True)
class Written:
    """An operand as it was written."""

    value: GcnRegister | int | float
    column: int
    neg: bool = False
    abs: bool = False
    sext: bool = False
    literal: str = ""  # `lit` or `lit64`, which forbid an inline constant.


class WrittenModifier(NamedTuple):
    name: str
    value: str | None
    column: int


class GcnStatement(NamedTuple):
    mnemonic: str
    column: int
    operands: tuple[Written, ...]
    modifiers: tuple[WrittenModifier, ...]


def check_line_endings(text: str, file: str | None) -> None:
    if lone := re.search(r"\r(?!\n|$)", text):
        raise InputError("a carriage return without a line feed; save the file with LF or CRLF line endings", file,
                         text.count("\n", 0, lone.start()) + 1)


def split_lines(text: str, file: str | None = None) -> Iterator[SourceLine]:
    def blank(match: re.Match[str]) -> str:
        found = match[0]
        if found.startswith("/*") and not found.endswith("*/"):
            column = match.start() - text.rfind("\n", 0, match.start())
            raise InputError("this comment is never closed", file, text.count("\n", 0, match.start()) + 1, column)
        return found if found[0] == '"' else re.sub(r"[^\n]", " ", found) if found.startswith("/*") else ""

    if file and file.endswith(SOURCE_CODE_SUFFIXES):
        raise InputError("this is source code, not assembly; compile it first: clang -O2 -S "
                         f"--target=amdgcn-amd-amdhsa -mcpu=CPU -nogpulib {shlex.quote(file)}", file)
    check_line_endings(text, file)
    closing, opened = None, 0
    for number, line in enumerate(_COMMENT_OR_STRING.sub(blank, text).split("\n"), 1):
        if closing:
            closing = None if line.strip() == closing else closing
            continue
        while label := _LABEL.match(line):
            yield SourceLine(number, "label", label[1].strip('"'))
            line = " " * label.end() + line[label.end():]
        content = line.strip()
        if content.startswith(".") or _ASSIGNMENT.match(content):
            if _EXPANDING.match(content):
                raise InputError(f"{content.split()[0]} is not supported; expand it first, with llvm-mc", file, number,
                                 line.index(".") + 1)
            closing, opened = _BLOCKS.get(content.split()[0]), number
            yield SourceLine(number, "directive", line.rstrip())
        elif content:
            yield SourceLine(number, "instruction", line.rstrip())
    if closing:
        raise InputError(f"{closing} is missing", file, opened, 1)


def target_directive(lines: list[SourceLine]) -> str | None:
    """The CPU that `.amdgcn_target` names."""
    named = (_TARGET.match(line.text) for line in lines if line.kind == "directive")
    return next((match[1] for match in named if match), None)


def parse(text: str) -> list[GcnStatement]:
    """One statement, or the two of a dual-issue instruction."""
    first, separator, second = text.partition("::")
    statements = [_Parser(first).statement()]
    if separator:
        statements.append(_Parser(" " * (len(first) + 2) + second).statement())
    return statements


def parse_integer(text: str) -> int:
    """Decimal, hexadecimal, binary, or octal after a zero. Raises ValueError."""
    return int(text, 8 if re.fullmatch(r"[-+]?0\d+", text) else 0)


class _Parser:
    def __init__(self, text: str) -> None:
        self.text, self.position = text, 0

    def statement(self) -> GcnStatement:
        mnemonic = self._match(_MNEMONIC)
        if not mnemonic:
            raise self._refusal("expected an instruction")
        operands: list[Written] = []
        modifiers: list[WrittenModifier] = []
        while self._more():
            word = _WORD.match(self.text, self.position)
            if word and not _CALL.match(self.text, self.position) and not self._names_register(word[0]):
                self.position = word.end()
                value = self._match(_MODIFIER_VALUE)
                modifiers.append(WrittenModifier(word[0], value[1] if value else None, word.start() + 1))
            elif modifiers and modifiers[-1].name != "off":
                raise Refusal(f"'{modifiers[-1].name}' is not an operand", modifiers[-1].column)
            else:
                operands.append(self._operand())
            self._take(",")
        return GcnStatement(mnemonic[1].lower(), mnemonic.start(1) + 1, tuple(operands), tuple(modifiers))

    @staticmethod
    def _names_register(word: str) -> bool:
        return "[" in word or parse_register(word) is not None

    def _operand(self) -> Written:
        column = self.position + 1
        closers = []
        sext = self._open("sext")
        neg = not sext and self._open("neg")
        if sext or neg:
            closers.append(")")
        elif not _NUMBER.match(self.text, self.position):
            neg = self._take("-")
        bar = not sext and self._take("|")
        call = not (sext or bar) and self._open("abs")
        if bar or call:
            closers.append("|" if bar else ")")
        literal = next((name for name in ("lit64", "lit") if self._open(name)), "")
        if literal:
            closers.append(")")
        value = self._value()
        for closer in reversed(closers):
            if not self._take(closer):
                raise self._refusal(f"expected '{closer}'")
        return Written(value, column, neg, bar or call, sext, literal)

    def _value(self) -> GcnRegister | int | float:
        self._more()
        start = self.position
        if number := self._match(_NUMBER):
            spelled = "".join(number[0].split())
            try:
                value = float(spelled) if number[1] else parse_integer(spelled)
            except ValueError:
                raise Refusal(f"malformed number '{spelled}'", start + 1) from None
            if math.isinf(value) or (isinstance(value, int) and abs(value) >= 1 << 64):
                raise Refusal(f"'{spelled}' is too large", start + 1)
            return value
        word = self._match(_WORD)
        register = parse_register(word[0]) if word else None
        if register is None:
            raise Refusal("expected a register or a number", start + 1)
        return register

    def _open(self, name: str) -> bool:
        self._more()
        call = _CALL.match(self.text, self.position)
        if call and call[1] == name:
            self.position = call.end()
            return True
        return False

    def _take(self, character: str) -> bool:
        found = self._more() and self.text[self.position] == character
        self.position += found
        return found

    def _more(self) -> bool:
        self._match(_SPACE)
        return self.position < len(self.text)

    def _match(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        match = pattern.match(self.text, self.position)
        if match:
            self.position = match.end()
        return match

    def _refusal(self, reason: str) -> Refusal:
        self._more()
        return Refusal(reason, self.position + 1)
