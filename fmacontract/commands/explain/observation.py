"""`explain --llc`: what the compiler really made of each site.

The whole module is compiled, with a made-up source line on each site. A fused instruction takes the line of the
operation whose result it gives. A line that is missing proves nothing, since duplicates lose theirs too.
"""

import re
from collections.abc import Iterator
from itertools import count

from fmacontract.equivalence.compiled.compilers import Compiler
from fmacontract.equivalence.compiled.judging import require_target
from fmacontract.equivalence.compiled.leaves import Leaf, compiler_lines, spelled_attributes
from fmacontract.frontends.llvm.dialects import for_llvm22
from fmacontract.ir.model import Function, Instruction, Module
from fmacontract.ir.modes import Mode, Modes
from fmacontract.support.errors import InputError
from fmacontract.toolchain.embedded import LLVMError

FIRST_LINE = 10_000_000  # Past any real source line.
_SITES = ("fadd", "fsub", "fmul", "fmuladd")
_KINDS = {
    "fma": re.compile(r"v_(pk_|dual_)?fma|v_dot2|s_fma|v?fn?m(add|sub|acc|sac)|v?fml[as]|fma\."),
    "mad": re.compile(r"v_ma[dc](ak|mk|_legacy|_mix\w*)?_f\d"),
    "mul+add": re.compile(r"[vs]_(pk_|dual_)?(add|sub|subrev)_f\d|v?(add|sub)[sp][hsd]$|v?f(add|sub|rsub|abd)"
                          r"|(add|sub)\.(\w+\.)*b?f\d"),
}
_LOCATION = re.compile(r",\s*!dbg\s+!\d+")
_SUBPROGRAM = re.compile(r"!dbg\s+(!\d+)")
_BEFORE_ATTRIBUTES = re.compile(r"(\s*(?:\w*unnamed_addr|addrspace\s*\(\d+\)))*")

Edit = tuple[int, int, str]


def observed(module: Module, modes: Modes, llc_path: str | None = None) -> dict[Instruction, str]:
    """`fma`, `mad` or `mul+add` for each site whose fate the assembly shows."""
    if module.is_snippet:
        raise InputError("--llc needs whole functions, not bare instructions", module.name)
    found: dict[Instruction, str] = {}
    by_target: dict[tuple[str, str], dict[Function, Mode]] = {}
    for function in module.functions:
        mode = modes.of(function)
        require_target(mode)
        by_target.setdefault((mode.target.triple, mode.target.cpu), {})[function] = mode
    for functions in by_target.values():
        marker = _Marker(module)
        for function, mode in functions.items():
            marker.mark(function, mode)
        try:
            assembly = Compiler(llc_path).assembly(marker.text(), modes.of(next(iter(functions))), len(marker.sites))
        except LLVMError as error:
            raise InputError(f"the back end gave no code: {error}", module.name) from None
        for line, kinds in _kinds_by_line(assembly).items():
            site = marker.sites.get(line)
            if site and len(kinds) == 1 and not (site.op == "fmul" and "mul+add" in kinds):
                found[site] = kinds.pop()
    return found


def _kinds_by_line(assembly: str) -> dict[int, set[str]]:
    kinds: dict[int, set[str]] = {}
    line = 0
    for text in assembly.splitlines():
        words = text.split()
        if words[:1] == [".loc"]:
            line = int(words[2])
        elif words and "::" not in words:  # A dual-issue pair has the line of only one of its halves.
            kinds.setdefault(line, set()).update(kind for kind, pattern in _KINDS.items() if pattern.match(words[0]))
    return kinds


class _Marker:
    """Collects the edits that give each site its line, and that put the options into the IR."""

    def __init__(self, module: Module) -> None:
        self.module = module
        self.sites: dict[int, Instruction] = {}
        self._edits: list[Edit] = []
        self._metadata: list[str] = []
        self._numbers = count(max(map(int, re.findall(r"!(\d+)\s*=", module.text)), default=0) + 1)
        self._file = self._node('!DIFile(filename: "sites", directory: "")')
        self._unit = self._node(f"distinct !DICompileUnit(language: DW_LANG_C, file: {self._file}, "
                                "isOptimized: true, emissionKind: LineTablesOnly)")
        self._metadata.append(f"!llvm.dbg.cu = !{{{self._unit}}}")
        if '"Debug Info Version"' not in module.text:
            version = self._node('!{i32 2, !"Debug Info Version", i32 3}')
            self._metadata.append(f"!llvm.module.flags = !{{{version}}}")

    def mark(self, function: Function, mode: Mode) -> None:
        own = _SUBPROGRAM.search(function.suffix)
        scope = own[1] if own else self._node(
            f'distinct !DISubprogram(name: "f", file: {self._file}, type: !DISubroutineType(types: !{{}}), '
            f"spFlags: DISPFlagDefinition, unit: {self._unit})")
        self._edits += self._header_edits(function, mode, "" if own else f" !dbg {scope} ")
        for step in function.instructions():
            if step.is_arithmetic and step.op in _SITES:
                line = FIRST_LINE + len(self.sites)
                self.sites[line] = step
                place = f", !dbg {self._node(f'!DILocation(line: {line}, scope: {scope})')}"
                lines = compiler_lines(step, mode, {})
                self._edits.append((step.start, step.end, "\n".join(text + place for text in lines)))
            elif step.callee and not own and not _LOCATION.search(step.text):  # The verifier wants a place on a call.
                self._edits.append((step.end, step.end, f", !dbg {self._node(f'!DILocation(scope: {scope})')}"))

    def text(self) -> str:
        pieces: list[str] = []
        at = 0
        for start, end, replacement in sorted(self._edits):
            pieces += self.module.text[at:start], replacement
            at = end
        return for_llvm22("\n".join(["".join([*pieces, self.module.text[at:]]), *self._metadata, ""]))

    def _node(self, text: str) -> str:
        name = f"!{next(self._numbers)}"
        self._metadata.append(f"{name} = {text}")
        return name

    def _header_edits(self, function: Function, mode: Mode, attachment: str) -> Iterator[Edit]:
        brace = self.module.text.rindex("{", function.start, function.body)
        start = self.module.text.rindex(function.suffix, function.start, brace)
        skipped = _BEFORE_ATTRIBUTES.match(function.suffix)
        start += skipped.end() if skipped else 0
        missing = {key: value for key, value in Leaf(function, mode).attributes.items()
                   if key not in function.attributes}
        added = " " + " ".join(spelled_attributes(missing)) + " "
        yield start, brace, added + self.module.text[start:brace] + attachment
