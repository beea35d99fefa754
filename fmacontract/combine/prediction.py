"""Which sites a target fuses: a prediction for other commands, which changes nothing and proves nothing."""

from typing import NamedTuple

from fmacontract.combine.combiner import Combiner
from fmacontract.combine.referee import Forecaster
from fmacontract.combine.situation import FUSED_OPERATIONS, Strategy
from fmacontract.frontends.llvm.reader import parse_module
from fmacontract.ir.model import Instruction, Module
from fmacontract.ir.modes import Modes
from fmacontract.rules.model import Promise


class Fusion(NamedTuple):
    op: str  # fma or mad.
    product: Instruction | None  # None where no multiply of the module's was absorbed, as for an fmuladd.
    rule: str
    exact: bool  # Whether the bits stay as written.


def fusions(module: Module, modes: Modes) -> dict[Instruction, Fusion]:
    """The instructions that the `llvm` policy turns into an fma or a mad."""
    copy = parse_module(module.text, module.name)
    combiner = Combiner(copy, Strategy(), referee=Forecaster)
    found: dict[Instruction, Fusion] = {}
    for function, twin in zip(module.functions, copy.functions, strict=True):
        originals: dict[object, Instruction] = dict(zip(twin.instructions(), function.instructions(), strict=True))
        for step in combiner.combine(twin, modes.of(function)).steps:
            site, op = originals.get(step.root), step.operation
            if site is not None and site not in found and op in FUSED_OPERATIONS and site.op not in ("fma", "fneg"):
                products = (originals.get(value) for value, row in zip(step.values, step.shape.rows, strict=False)
                            if row[0] == "fmul" and value is not step.root)
                found[site] = Fusion(op, next(products, None), step.rule.name, step.rule.claim is Promise.EXACT)
    return found
