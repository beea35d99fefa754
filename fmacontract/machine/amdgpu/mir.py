"""LLVM's machine IR, as far as hazards and legalization need it: functions, blocks, opcodes and operand text."""

import re
from dataclasses import dataclass, field

from fmacontract.machine.amdgpu.syntax import check_line_endings
from fmacontract.support.errors import InputError

_DOCUMENT = re.compile(r"^(---|\.\.\.)(?=\s|$)")
_NOT_CONTENT = re.compile(r"\s*(#|$)|(---|\.\.\.)(\s|$)")
_KEY = re.compile(r"([\w-]+):\s*(.*?)\s*$")
_BLOCK = re.compile(r'\s*bb\.(\d{1,9})(?:\.(?:"[^"]*"|[^\s(:]*))?\s*(?:\(.*\))?\s*:\s*$')
_BLOCK_REFERENCE = re.compile(r"%bb\.(\d{1,9})")
_STRING_OR_COMMENT = re.compile(r'"(?:[^"\\]|\\.)*"|;.*|/\*.*?\*/')
_OPCODE = re.compile(r"\s*((?:[a-z][a-z-]*\s+)*)([A-Z]\w*)(?=\s|$)")
_DEFINITIONS = re.compile(r"\s*(?:[a-z][a-z-]*\s+)*[$%][^=]*=")
_MODE_FIELD = re.compile(r"(fp32|fp64-fp16)-(input|output)-denormals:\s*(\w+)")


@dataclass(frozen=True)
class MirInstruction:
    line: int
    column: int  # Of the opcode.
    text: str
    definitions: str
    flags: str  # Each followed by a space.
    opcode: str
    operands: str


@dataclass
class MirBlock:
    number: int
    line: int
    instructions: list[MirInstruction] = field(default_factory=list)
    successors: list[int] | None = None  # None where they are not listed, and follow from the branches.


@dataclass
class MirFunction:
    name: str
    line: int
    blocks: list[MirBlock] = field(default_factory=list)
    header: list[str] = field(default_factory=list)  # Its other lines.
    cpu: str | None = None

    def keeps_denormals(self) -> dict[tuple[str, str], bool]:
        """The fields of machineFunctionInfo's mode that are given, by formats and direction."""
        fields = _MODE_FIELD.findall("\n".join(self.header))
        return {(formats, half): value == "true" for formats, half, value in fields}


def is_mir(name: str, text: str) -> bool:
    return name.endswith(".mir") or re.search(r"^body:", text, re.M) is not None


def referenced_blocks(text: str) -> list[int]:
    return [int(number) for number in _BLOCK_REFERENCE.findall(text)]


def read_mir(text: str, file: str) -> list[MirFunction]:
    check_line_endings(text, file)
    documents: list[list[tuple[int, str]]] = [[]]
    for number, line in enumerate(text.split("\n"), 1):
        if _DOCUMENT.match(line):
            documents.append([])
        documents[-1].append((number, line.rstrip()))
    functions, cpus = [], {}
    for lines in documents:
        if lines and re.match(r"---\s*\|", lines[0][1]):
            cpus = _cpus_in_module(lines[1:], file)
        elif lines := [(number, line) for number, line in lines if not _NOT_CONTENT.match(line)]:
            functions.append(_function(lines, file))
    for function in functions:
        function.cpu = cpus.get(function.name)
    return functions


def _cpus_in_module(lines: list[tuple[int, str]], file: str) -> dict[str, str | None]:
    text = "\n".join(line for _, line in lines)
    if '"target-cpu"' not in text:
        return {}
    from fmacontract.frontends.llvm.reader import parse_module

    module = parse_module("\n" * (lines[0][0] - 1) + text, file)
    return {function.name: function.attributes.get("target-cpu") for function in module.functions}


def _function(lines: list[tuple[int, str]], file: str) -> MirFunction:
    function, in_body = MirFunction("", lines[0][0]), False
    for number, line in lines:
        if not line[0].isspace():
            key = _KEY.match(line)
            if not key and not line.startswith("- "):
                raise InputError("expected a key such as 'name:' or 'body:'", file, number, 1)
            in_body = bool(key and key[1] == "body")
            if key and key[1] == "name":
                function.name = key[2].partition(" #")[0].strip().strip("'\"")
            if key and in_body and not key[2].startswith("|"):
                raise InputError("expected 'body: |', with the blocks on the lines below", file, number, 1)
        if in_body and line[0].isspace():
            _body_line(function, number, line, file)
        else:
            function.header.append(line)
    if not function.name:
        raise InputError("this machine function has no name", file, function.line, 1)
    return function


def _body_line(function: MirFunction, number: int, line: str, file: str) -> None:
    line = _STRING_OR_COMMENT.sub(lambda m: m[0] if m[0][0] == '"' else " " * len(m[0]), line).rstrip()
    content = line.strip()
    column = len(line) - len(content) + 1
    if block := _BLOCK.match(line):
        function.blocks.append(MirBlock(int(block[1]), number))
    elif content and not function.blocks:
        raise InputError("expected a block such as 'bb.0:'", file, number, column)
    elif content.startswith("successors:"):
        function.blocks[-1].successors = (function.blocks[-1].successors or []) + referenced_blocks(content)
    elif content not in ("", "}") and not content.startswith("liveins:"):
        definitions = _DEFINITIONS.match(line)
        opcode = _OPCODE.match(line, definitions.end() if definitions else 0)
        if not opcode:
            raise InputError("expected an instruction", file, number, definitions.end() + 2 if definitions else column)
        function.blocks[-1].instructions.append(MirInstruction(
            number, opcode.start(2) + 1, content, definitions[0][:-1].strip() if definitions else "",
            "".join(f"{flag} " for flag in opcode[1].split()), opcode[2], line[opcode.end():].strip()))
