"""`explain --llc`: what the compiler really made of each site.

The whole module is compiled, with a made-up source line on each site. A fused instruction takes the line of the
operation whose result it gives. A line that is missing proves nothing, since duplicates lose theirs too.
"""

import re

from fmacontract.equivalence.compiled.compilers import Compiler
from fmacontract.equivalence.compiled.subjects import require_target
from fmacontract.frontends.llvm.marking import Marker
from fmacontract.ir.model import Function, Instruction, Module
from fmacontract.ir.modes import Mode, Modes
from fmacontract.support.errors import InputError
from fmacontract.toolchain.embedded import LLVMError

_SITES = ("fadd", "fsub", "fmul", "fmuladd")
_KINDS = {
    "fma": re.compile(r"v_(pk_|dual_)?fma|v_dot2|s_fma|v?fn?m(add|sub|acc|sac)|v?fml[as]|fma\."),
    "mad": re.compile(r"v_ma[dc](ak|mk|_legacy|_mix\w*)?_f\d"),
    "mul+add": re.compile(r"[vs]_(pk_|dual_)?(add|sub|subrev)_f\d|v?(add|sub)[sp][hsd]$|v?f(add|sub|rsub|abd)"
                          r"|(add|sub)\.(\w+\.)*b?f\d"),
}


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
        marker = Marker(module)
        for function, mode in functions.items():
            marker.mark(function, mode, _SITES)
        try:
            assembly = Compiler(llc_path).assembly(marker.text(), modes.of(next(iter(functions))), len(marker.marked))
        except LLVMError as error:
            raise InputError(f"the back end gave no code: {error}", module.name) from None
        for line, kinds in _kinds_by_line(assembly).items():
            site = marker.marked.get(line)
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
