"""The wait that removes the hazard, written into MIR or assembly."""

from collections.abc import Iterable

from fmacontract.machine.amdgpu.text_edits import line_ending, preceded

MIR_WAIT = "S_WAITCNT_DEPCTR 3999"
ASSEMBLY_WAIT = "s_waitcnt_depctr depctr_va_vdst(0)"


def with_waits(text: str, readers: Iterable[tuple[int, int]], mir: bool) -> str:
    """`readers` are the line and the column of each instruction that must wait."""
    lines, ending = text.split("\n"), line_ending(text)
    for number, column in readers:
        line = lines[number - 1]
        before = "" if mir else line[:column - 1]
        if before.strip():  # A label shares the line, and a branch to it must meet the wait too.
            lines[number - 1] = f"{before}{ASSEMBLY_WAIT}{ending}\t{line[len(before):]}"
        else:
            lines[number - 1] = preceded(line, [MIR_WAIT if mir else ASSEMBLY_WAIT], ending)
    return "\n".join(lines)
