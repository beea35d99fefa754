"""Gives chosen instructions made-up source lines, which a compiler carries into its assembly."""

import re
from collections.abc import Collection
from itertools import count

from fmacontract.frontends.llvm.compiling import Edit, attribute_edits, contracted_lines, edited
from fmacontract.frontends.llvm.dialects import for_llvm22
from fmacontract.ir.model import Function, Instruction, Module
from fmacontract.ir.modes import Mode

FIRST_LINE = 10_000_000  # Past any real source line.
_LOCATION = re.compile(r",\s*!dbg\s+!\d+")
_SUBPROGRAM = re.compile(r"!dbg\s+(!\d+)")


class Marker:
    """`marked` has the instruction of each line. The text also gets the mode options."""

    def __init__(self, module: Module) -> None:
        self.module = module
        self.marked: dict[int, Instruction] = {}
        self._edits: list[Edit] = []
        self._metadata: list[str] = []
        self._numbers = count(max(map(int, re.findall(r"!(\d+)", module.text)), default=0) + 1)
        self._file = self._node('!DIFile(filename: "sites", directory: "")')
        self._unit = self._node(f"distinct !DICompileUnit(language: DW_LANG_C, file: {self._file}, "
                                "isOptimized: true, emissionKind: LineTablesOnly)")
        self._metadata.append(f"!llvm.dbg.cu = !{{{self._unit}}}")
        if '"Debug Info Version"' not in module.text:
            version = self._node('!{i32 2, !"Debug Info Version", i32 3}')
            self._metadata.append(f"!llvm.module.flags = !{{{version}}}")

    def mark(self, function: Function, mode: Mode, operations: Collection[str]) -> None:
        own = _SUBPROGRAM.search(function.suffix)
        scope = own[1] if own else self._subprogram(function)
        self._edits += attribute_edits(function, mode)
        for step in function.instructions():
            if step.is_arithmetic and step.op in operations:
                line = FIRST_LINE + len(self.marked)
                self.marked[line] = step
                place = f", !dbg {self._node(f'!DILocation(line: {line}, scope: {scope})')}"
                lines = contracted_lines(step, mode)
                self._edits.append((step.start, step.end, "\n".join(text + place for text in lines)))
            elif step.callee and not own and not _LOCATION.search(step.text):  # The verifier wants a place on a call.
                self._edits.append((step.end, step.end, f", !dbg {self._node(f'!DILocation(scope: {scope})')}"))

    def text(self) -> str:
        return for_llvm22("\n".join([edited(self.module, self._edits), *self._metadata, ""]))

    def _subprogram(self, function: Function) -> str:
        scope = self._node(f'distinct !DISubprogram(name: "f", file: {self._file}, '
                           f"type: !DISubroutineType(types: !{{}}), spFlags: DISPFlagDefinition, unit: {self._unit})")
        brace = self.module.text.rindex("{", function.start, function.body)
        self._edits.append((brace, brace + 1, f" !dbg {scope} {{"))
        return scope

    def _node(self, text: str) -> str:
        name = f"!{next(self._numbers)}"
        self._metadata.append(f"{name} = {text}")
        return name
