"""The instruction table, read from data/. The assembler, the executor, the proofs and the lifter all work from it.

A row gives a mnemonic, its native encoding, its operands' kinds, its meaning (a key of `lane.MEANINGS`, with an
argument after a colon, or `-` for none), its opcode on gfx6 to gfx12 (`-` absent, `+` present but not encoded here)
and its traits:

    commutes[=NAME]   the first two sources may be swapped, in which case the instruction becomes NAME
    reversed          the meaning takes the first two sources in the opposite order
    tied              the destination is also the last source
    trans             runs on the transcendental unit
    keeps-high        a 16-bit result leaves the register's upper half alone already on gfx9
    writes-high       a 16-bit result goes to the upper half
    sets-exec         a comparison that writes exec
    tests-zero        sets scc to whether the result is not zero; clobbers-scc: to something that is not modelled
    renamed           LLVM's descriptor has another generation's name for it
    op_sel            takes op_sel before gfx11
    no-e64, no-sdwa   lacks that form; no-omod: that modifier
    needs=F, lacks=F  only on CPUs with, or without, a feature of `cpus`
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from fmacontract.machine.amdgpu.cpus import Cpu
from semantics.formats import DOUBLE, FLOAT, HALF, Format

GENERATIONS = range(6, 13)
# Instructions that only wait, or give the scheduler a hint.
SCHEDULING = re.compile(r"\s*s_(wait\w*|nop|delay_alu|clause|setprio|set_inst_prefetch_distance)\b")
DATA = Path(__file__).with_name("data")


def chosen(options: Mapping[str, object]) -> list[str]:
    """The names whose conditions hold, in order."""
    return [name for name, condition in options.items() if condition]


@dataclass(frozen=True)
class OperandKind:
    """What an operand holds. `width` is that of one lane's value, or of both halves of a packed pair."""

    name: str
    width: int
    format: Format | None = None
    signed: bool = False  # Takes neg and abs.
    packed: bool = False
    literal: bool = False  # A constant that follows the instruction.

    @property
    def words(self) -> int:
        return (self.width + 31) // 32


KINDS = {kind.name: kind for kind in (
    *(OperandKind(f"f{fmt.width}", fmt.width, fmt, signed=True) for fmt in (HALF, FLOAT, DOUBLE)),
    *(OperandKind(f"k{fmt.width}", fmt.width, fmt, literal=True) for fmt in (HALF, FLOAT, DOUBLE)),
    *(OperandKind(f"v2f{fmt.width}", 2 * fmt.width, fmt, packed=True) for fmt in (HALF, FLOAT)),
    OperandKind("mix", 32, HALF, signed=True),  # A float or either half, as op_sel says; its constants are halves.
    *(OperandKind(f"i{width}", width) for width in (16, 32, 64)),
    OperandKind("v2i32", 64, packed=True),
    *(OperandKind(f"b{width}", width, signed=True) for width in (16, 32)),  # Bits moved with a float's modifiers.
    OperandKind("s32", 32), OperandKind("mask", 1), OperandKind("scc", 1),
)}
MASK, SCC, MIX = KINDS["mask"], KINDS["scc"], KINDS["mix"]


@dataclass(frozen=True, eq=False)
class TableRow:
    name: str
    encoding: str  # VOP1, VOP2, VOPC, VOP3, VOP3P, or SOP for any scalar instruction.
    results: tuple[OperandKind, ...]
    sources: tuple[OperandKind, ...]
    meaning: str | None
    opcodes: dict[int, int | None]
    traits: dict[str, str]

    @property
    def valu(self) -> bool:
        return self.encoding != "SOP"

    @property
    def commuted(self) -> str | None:
        """The mnemonic that gives the same result from swapped sources."""
        return self.traits["commutes"] or self.name if "commutes" in self.traits else None

    @property
    def has_literal(self) -> bool:
        return any(kind.literal for kind in self.sources)

    @property
    def has_16_bit_operand(self) -> bool:
        return any(kind.width == 16 for kind in self.results + self.sources)

    @property
    def saturates(self) -> bool:
        """Whether clamp limits an integer result."""
        arithmetic = (self.meaning or "").partition(":")[0] in ("add", "sub", "add_carry", "sub_borrow", "mul24")
        return arithmetic and self.name != "v_add3_u32"

    @property
    def gives_float(self) -> bool:
        return bool(self.results) and self.results[0].format is not None

    def exists_on(self, cpu: Cpu) -> bool:
        needed = self.traits.get("needs")
        return (cpu.generation in self.opcodes and (needed is None or needed in cpu.features)
                and self.traits.get("lacks") not in cpu.features)

    def forms(self, generation: int) -> tuple[str, ...]:
        """Of e32, e64, sdwa, packed and scalar, in the order in which an assembler tries them."""
        if self.encoding in ("VOP3", "VOP3P", "SOP"):
            return ({"VOP3": "e64", "VOP3P": "packed", "SOP": "scalar"}[self.encoding],)
        wide = not self.has_literal and "no-e64" not in self.traits
        sdwa = 8 <= generation <= 10 and self.fits_sdwa and "no-sdwa" not in self.traits
        return tuple(chosen({"e32": True, "e64": wide, "sdwa": sdwa}))

    @property
    def fits_sdwa(self) -> bool:
        """Whether the operands could be put in SDWA form, whether or not any CPU encodes it."""
        return (self.encoding in ("VOP1", "VOP2", "VOPC") and not self.has_literal
                and all(kind.width <= 32 and kind.name != "s32" for kind in self.results + self.sources))


def _row(line: str) -> TableRow:
    name, encoding, operands, meaning, *rest = line.split()
    results, sources = (tuple(KINDS[kind] for kind in side.split(",") if kind) for side in operands.split("="))
    opcodes = {generation: None if cell == "+" else int(cell)
               for generation, cell in zip(GENERATIONS, rest, strict=False) if cell != "-"}
    traits = dict(trait.partition("=")[::2] for trait in rest[len(GENERATIONS):])
    return TableRow(name, encoding, results, sources, None if meaning == "-" else meaning, opcodes, traits)


@cache
def rows() -> dict[str, list[TableRow]]:
    """Each mnemonic's rows: several, where its encoding or operands changed between CPUs."""
    table: dict[str, list[TableRow]] = {}
    for part in ("floating", "integer", "comparisons"):
        for line in (DATA / f"{part}.txt").read_text(encoding="utf-8").splitlines():
            if line and not line.startswith("#"):
                row = _row(line)
                table.setdefault(row.name, []).append(row)
    return table


def row_on(name: str, cpu: Cpu) -> TableRow | None:
    return next((row for row in rows().get(name, ()) if row.exists_on(cpu)), None)
