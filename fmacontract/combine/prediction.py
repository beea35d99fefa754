"""Which sites a target fuses, for the commands that ask without rewriting anything."""

from typing import NamedTuple

from fmacontract.combine.combiner import Combiner
from fmacontract.combine.situation import FUSED_OPERATIONS, Strategy
from fmacontract.ir.copying import copy_for_rewriting
from fmacontract.ir.model import Instruction, Module
from fmacontract.ir.modes import Modes
from fmacontract.rules.model import Promise


class Fusion(NamedTuple):
    op: str  # fma or mad.
    product: Instruction | None  # None where no multiply of the module's was absorbed, as for an fmuladd.
    rule: str
    exact: bool  # Whether the bits stay as written.


def fusions(module: Module, modes: Modes) -> dict[Instruction, Fusion]:
    """The instructions that `opt` would turn into an fma or a mad under the `llvm` policy."""
    combiner = Combiner(module, Strategy())
    found: dict[Instruction, Fusion] = {}
    for function in module.functions:
        copy, originals = copy_for_rewriting(function)
        for applied in combiner.combine(copy, modes.of(function)).applied:
            site, op, rule = originals.get(applied.root), applied.operation, applied.rule
            if not isinstance(site, Instruction) or site in found or site.op in ("fma", "fneg"):
                continue
            if op in FUSED_OPERATIONS:
                products = (originals.get(value) for value in applied.matched("fmul"))
                product = next(products, None)
                found[site] = Fusion(op, product if isinstance(product, Instruction) else None, rule.name,
                                     rule.claim is Promise.EXACT)
    return found
