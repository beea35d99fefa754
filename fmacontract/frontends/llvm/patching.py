"""Edits back to text. What no edit touches stays byte for byte."""

import re
from collections.abc import Hashable
from dataclasses import dataclass, field

from fmacontract.frontends.llvm.arithmetic import FLAGS, INTRINSICS
from fmacontract.frontends.llvm.calls import describe_call
from fmacontract.frontends.llvm.dialects import is_recent
from fmacontract.frontends.llvm.numbering import closed_gaps, substituted, with_block_addresses
from fmacontract.frontends.llvm.printing import declaration, intrinsic_name, operand_text, operation_text
from fmacontract.frontends.llvm.syntax import GAP, NAME, STRING, without_comments
from fmacontract.frontends.llvm.types import mangled
from fmacontract.ir.model import Block, Function, Instruction, Module, Value
from fmacontract.ir.names import spelled
from semantics.flags import spell

FENCE = "llvm.arithmetic.fence"

Patch = tuple[int, int, str]

_OPENING = re.compile(rf"(?:%{NAME}{GAP}={GAP})?(?P<tail>(?:must|no)?tail\s+)?(?P<opcode>\w+)(?P<flags>{FLAGS})"
                      rf"\s*(?P<attributes>(?:(?:noundef|nofpclass\s*\([^)]*\))\s*)*)", re.ASCII)
_METADATA = re.compile(rf"{STRING}|;[^\r\n]*+|(,\s*![a-zA-Z])")
_GROUPS = re.compile(r"\)((?:\s*#\d+)+)$")
_DEBUG_LOCATION = re.compile(r",\s*!dbg\s+!\d+")
_REST_OF_LINE = re.compile(r"[ \t]*\r?\n")
_BLANKS = re.compile(r"[ \t]*")


@dataclass
class Changes:
    originals: dict[Block, list[Instruction]] = field(default_factory=dict)  # Of each block that has changed.
    inserted: dict[Instruction, list[Instruction]] = field(default_factory=dict)  # What stands before each.
    new: set[Instruction] = field(default_factory=set)
    rewritten: set[Instruction] = field(default_factory=set)
    reflagged: set[Instruction] = field(default_factory=set)
    redirected: set[Instruction] = field(default_factory=set)  # Users of a replaced value.
    removed: set[Instruction] = field(default_factory=set)
    replacements: dict[Value, Value] = field(default_factory=dict)

    def touch(self, instruction: Instruction) -> None:
        if instruction.block not in self.originals:
            self.originals[instruction.block] = instruction.block.instructions

    def in_place_of(self, original: Instruction) -> list[Instruction]:
        """What now stands where `original` was read, in order."""
        if original not in self.inserted:
            return [] if original in self.removed else [original]
        backwards, stack = [], [original]
        while stack:
            instruction = stack.pop()
            if instruction not in self.removed:
                backwards.append(instruction)
            stack += self.inserted.get(instruction, ())
        return backwards[::-1]


def patched_text(module: Module, changes: Changes) -> str:
    return _Patcher(module, changes).text()


class _Patcher:
    def __init__(self, module: Module, changes: Changes) -> None:
        self.module, self.source, self.changes = module, module.text, changes
        self.recent = is_recent(module.text)
        self.newline = "\r\n" if module.text.endswith("\r\n", 0, module.text.find("\n") + 1) else "\n"
        self.changed = changes.rewritten | changes.reflagged | changes.redirected | changes.removed
        self.changed.update(changes.inserted)
        self.called: dict[str, str] = {}  # The intrinsics that the new text calls, with their declarations.
        self.templates: dict[Hashable, str] = {}
        self.abandoned: set[str] = set()  # Those that have lost a call.
        self.substitutes: dict[Function, dict[str, str]] = {}
        for old in changes.replacements:
            self._note_substitute(old)

    def _note_substitute(self, old: Value) -> None:
        assert isinstance(old, Instruction)
        replacements = self.changes.replacements
        new = replacements[old]
        while new in replacements:
            new = replacements[new]
        replacements[old] = new
        text = "poison" if new in self.changes.removed else operand_text(new, self.recent)
        self.substitutes.setdefault(old.function, {})[old.spelling] = text

    def text(self) -> str:
        patches, moves = [], {}
        with_gaps = {gone.function for gone in self.changes.removed if gone.spelling[1:2].isdigit()}
        for function in dict.fromkeys(block.function for block in self.changes.originals):
            text = self._applied(self._patches(function), function.start, function.end)
            if function in with_gaps and (numbers := closed_gaps(function, self.changes.removed, self.recent)):
                text, moves[function.name] = substituted(text, numbers, self.module.types), numbers
            patches.append((function.start, function.end, text))
        if not self.module.is_snippet:
            patches += self._declarations(patches)
        return with_block_addresses(self._applied(patches, 0, len(self.source)), moves)

    def _applied(self, patches: list[Patch], position: int, end: int) -> str:
        pieces: list[str] = []
        for start, stop, text in sorted(patches):
            pieces += self.source[position:start], text
            position = stop
        return "".join([*pieces, self.source[position:end]])

    def _patches(self, function: Function) -> list[Patch]:
        patches, gone = [], {}
        for block in function.blocks:
            originals = self.changes.originals.get(block)
            if originals is None:
                continue
            block.instructions = []
            for original in originals:
                if original not in self.changed:
                    block.instructions.append(original)
                    continue
                group = self.changes.in_place_of(original)
                block.instructions += group
                patches.append(self._patch(original, group))
                if function.records and original in self.changes.removed:
                    gone[original.spelling] = "poison"
        return patches + self._records(function, gone | self.substitutes.get(function, {}))

    def _records(self, function: Function, spellings: dict[str, str]) -> list[Patch]:
        patches = []
        for start, end in function.records:
            if self.source.startswith("uselistorder", start):  # It counts uses that have changed.
                patches.append(self._deletion(start, end))
            elif spellings:
                patches.append((start, end, substituted(self.source[start:end], spellings, self.module.types)))
        return patches

    def _indent(self, start: int) -> str | None:
        """What precedes `start` on its line, if that is all blank."""
        line = self.source.rfind("\n", max(start - 200, 0), start) + 1
        return self.source[line:start] if _BLANKS.fullmatch(self.source, line, start) else None

    def _deletion(self, start: int, end: int) -> Patch:
        """A line that holds nothing else goes whole."""
        indent, rest = self._indent(start), _REST_OF_LINE.match(self.source, end)
        return (start - len(indent), rest.end(), "") if indent is not None and rest else (start, end, "")

    def _patch(self, original: Instruction, group: list[Instruction]) -> Patch:
        text = self.source[original.start:original.end]
        if "@" in text and (original in self.changes.rewritten or original in self.changes.removed):
            self.abandoned.add(describe_call(without_comments(text))[0] or "")
        if not group:
            return self._deletion(original.start, original.end)
        if len(group) == 1:
            return original.start, original.end, self._line(group[0], text)
        lines = [self._line(instruction, text) for instruction in group]
        indent = self._indent(original.start)
        return original.start, original.end, (" " if indent is None else self.newline + indent).join(lines)

    def _line(self, instruction: Instruction, text: str) -> str:
        """`text` is the instruction that was read at this place."""
        if instruction in self.changes.new:
            location = _DEBUG_LOCATION.search(text)
            return f"{instruction.spelling} = {self._operation(instruction)}{location[0] if location else ''}"
        if instruction in self.changes.rewritten:
            return self._rewritten(instruction, text)
        opening = _OPENING.match(text)
        assert opening is not None
        rest = text[opening.end("flags"):]
        if instruction in self.changes.redirected:
            rest = substituted(rest, self.substitutes[instruction.function], self.module.types)
        if instruction not in self.changes.reflagged:
            return text[:opening.end("flags")] + rest
        return f"{text[:opening.end('opcode')]} {spell(instruction.flags)}".rstrip() + rest

    def _rewritten(self, instruction: Instruction, text: str) -> str:
        cut = len(text)
        if "!" in text:
            cut = next((match.start() for match in _METADATA.finditer(text) if match[1]), cut)
        tail = attributes = groups = ""
        opening = _OPENING.match(text) if instruction.op in INTRINSICS and "@" in text else None
        if opening and opening["opcode"] == "call":
            found = _GROUPS.search(text, 0, cut)
            tail, attributes, groups = opening["tail"] or "", opening["attributes"], found[1] if found else ""
        return f"{instruction.spelling} = {tail}{self._operation(instruction, attributes)}{groups}{text[cut:]}"

    def _operation(self, instruction: Instruction, attributes: str = "") -> str:
        operands = instruction.operands
        form = (instruction.op, instruction.type, instruction.flags, instruction.detail, attributes,
                *[value.type for value in operands])
        if form not in self.templates:
            self.templates[form] = self._template(instruction, attributes)
        return self.templates[form] % tuple([value.spelling or operand_text(value, self.recent) for value in operands])

    def _template(self, instruction: Instruction, attributes: str) -> str:
        """The operation's text, with `%s` for each operand."""
        op, type_ = instruction.op, instruction.type
        if instruction.detail == FENCE:
            name = f"{FENCE}.{mangled(type_)}"
            self.called[name] = f"declare {type_} @{name}({type_})"
            return f"call {type_} @{name}({type_} %s)"
        if op in INTRINSICS:
            types = tuple([value.type for value in instruction.operands])
            self.called[intrinsic_name(op, type_, types)] = declaration(op, type_, types)
        operands = [(value.type, "%s") for value in instruction.operands]
        return operation_text(op, type_, operands, instruction.flags, instruction.detail, attributes.replace("%", "%%"))

    def _declarations(self, functions: list[Patch]) -> list[Patch]:
        """Declare the intrinsics that are now called, and drop those whose last call has gone, unless commented."""
        declared, patches = self.module.declarations, []
        if abandoned := self.abandoned & declared.keys():
            text = without_comments(self._applied(functions, 0, len(self.source)))
            patches = [self._deletion(*declared[name]) for name in abandoned
                       if _REST_OF_LINE.match(self.source, declared[name][1])
                       and len(re.findall(re.escape(spelled("@", name)) + r"(?![-\w.$])", text)) == 1]
        if missing := [line for name, line in self.called.items() if name not in declared]:
            end = self.module.functions[-1].end
            patches.append((end, end, "".join(self.newline * 2 + line for line in missing)))
        return patches
