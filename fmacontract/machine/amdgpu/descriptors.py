"""LLVM's instruction descriptors, derived from the table.

LLVM has one pseudo instruction for each form, which its passes work on, and one encoded variant of it for each
generation. Only a pseudo carries the commutable flag.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache

from fmacontract.machine.amdgpu.table import MASK, MIX, TableRow, chosen, rows

_SDWA_VARIANTS = {8: "vi", 9: "gfx9", 10: "gfx10"}
_ARITHMETIC = ("fadd", "fsub", "fmul", "mad", "fma", "mad_to_half", "fma_to_half", "mul_legacy", "mad_legacy",
               "fma_legacy", "minnum", "maxnum", "min_legacy", "max_legacy")


@dataclass(frozen=True)
class DescriptorLayout:
    name: str
    row: TableRow
    form: str
    operands: tuple[str, ...]
    pseudo: bool

    @property
    def size(self) -> int:
        """In bytes. As in LLVM, a pseudo's size leaves out its literal."""
        return 4 if self.form == "e32" else 8

    @property
    def result_count(self) -> int:
        return int(self.operands[:1] in (("vdst",), ("sdst",)))

    @property
    def commutable(self) -> bool:
        return self.pseudo and self.row.commuted is not None and not self.flag_withheld

    @property
    def flag_withheld(self) -> bool:
        """LLVM commutes a comparison by changing its predicate, and not in SDWA form."""
        return self.row.encoding == "VOPC" and self.form == "sdwa"


def _sources(row: TableRow) -> list[str]:
    count = sum(kind is not MASK for kind in row.sources)
    return [name for index in range(count) for name in (f"src{index}_modifiers", f"src{index}")]


def _sdwa_operands(row: TableRow, has_result: bool = True) -> tuple[str, ...]:
    if not row.results:
        return ()
    sources = _sources(row)
    selectors = [f"src{index}_sel" for index in range(len(sources) // 2)]
    if row.encoding == "VOPC":
        return ("sdst", *sources, "clamp", *selectors) if has_result else (*sources, *selectors)
    tied = "tied" in row.traits and not row.results[0].packed  # LLVM does not tie pk_fmac's.
    optional = chosen({"src2": tied, "clamp": True, "omod": row.gives_float})
    return ("vdst", *sources, *optional, "dst_sel", "dst_unused", *selectors)


def _operands(row: TableRow, form: str) -> tuple[str, ...]:
    tied = "tied" in row.traits
    if form == "e32":
        names = iter(("src0", "src1"))
        return ("vdst", *("imm" if kind.literal else next(names) for kind in row.sources), *chosen({"src2": tied}))
    sources = _sources(row)
    if form == "e64":
        return ("vdst", *sources, *chosen({"src2_modifiers": tied, "src2": tied}), "clamp", "omod")
    if MIX in row.sources:
        return ("vdst", *sources, "clamp", *chosen({"vdst_in": row.results[0].width == 16}), "op_sel", "op_sel_hi")
    return ("vdst", *sources, "clamp", "op_sel", "op_sel_hi", "neg_lo", "neg_hi")


def _layouts(row: TableRow) -> Iterator[DescriptorLayout]:
    stem = row.name.upper()
    for generation, variant in _SDWA_VARIANTS.items():
        if generation in row.opcodes and "sdwa" in row.forms(generation):
            operands = _sdwa_operands(row, generation < 10 or "sets-exec" not in row.traits)
            yield DescriptorLayout(f"{stem}_sdwa_{variant}", row, "sdwa", operands, pseudo=False)
    if "renamed" in row.traits or not row.valu:
        return
    if row.fits_sdwa and row.meaning != "dot2" and None not in row.opcodes.values():
        has_half_registers = row.has_16_bit_operand and 11 in row.opcodes
        for registers in ("", "_t16", "_fake16") if has_half_registers else ("",):
            yield DescriptorLayout(f"{stem}{registers}_sdwa", row, "sdwa", _sdwa_operands(row), pseudo=True)
            if "sets-exec" in row.traits:
                operands = _sdwa_operands(row, has_result=False)
                yield DescriptorLayout(f"{stem}{registers}_nosdst_sdwa", row, "sdwa", operands, pseudo=True)
    plain_operands = "op_sel" not in row.traits and not (row.encoding == "VOP2" and row.sources[0].packed)
    three_way = row.meaning in ("minnum", "maxnum") and len(row.sources) == 3
    if row.meaning in _ARITHMETIC and not three_way and plain_operands and min(row.opcodes) < 11:
        for form in row.forms(generation=6):
            suffix = "" if form == "packed" or row.has_literal else f"_{form}"
            yield DescriptorLayout(stem + suffix, row, form, _operands(row, form), pseudo=True)


@cache
def layouts() -> dict[str, DescriptorLayout]:
    """By LLVM's name."""
    found: dict[str, DescriptorLayout] = {}
    for candidates in rows().values():
        for row in candidates:
            for layout in _layouts(row):
                found.setdefault(layout.name, layout)
    return found
