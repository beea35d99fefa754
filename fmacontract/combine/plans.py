"""Which sites a target fuses, and through which operand."""

from collections import defaultdict
from dataclasses import dataclass, field

from fmacontract.analysis.sites import Choices, product_in
from fmacontract.combine.prediction import fusions
from fmacontract.ir.model import Function, Instruction, Module
from fmacontract.ir.modes import Modes
from semantics.multiply_adds import SUMS


@dataclass
class Plan:
    """`others` are fused too, but keep their bits (a mad) or have no product as an operand (a distribution)."""

    choices: Choices = field(default_factory=dict)
    others: list[Instruction] = field(default_factory=list)


def plans(module: Module, modes: Modes) -> dict[Function, Plan]:
    found: dict[Function, Plan] = defaultdict(Plan)
    for site, fusion in fusions(module, modes).items():
        products = [product_in(operand) for operand in site.operands] if site.op in SUMS else []
        sides = [side for side, product in enumerate(products) if product]
        if site.op == "fmuladd" and fusion.op == "fma":
            found[site.function].choices[site] = (0,)
        elif sides and fusion.op == "fma" and not fusion.exact:
            chosen = [side for side in sides if products[side] is fusion.product]
            found[site.function].choices[site] = ((chosen or sides)[0],)
        else:
            found[site.function].others.append(site)
    return found
