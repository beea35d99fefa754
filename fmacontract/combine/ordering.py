"""The order of LLVM's second round, which decides which of two shared products a mad takes."""

from collections.abc import Sequence

from fmacontract.combine.situation import is_operation
from fmacontract.ir.model import Constant, Function, Instruction, Value


def has_tie(sites: Sequence[Instruction]) -> bool:
    return any(site.op in ("fadd", "fsub") and site.operands[0] is not site.operands[1]
               and all(is_operation(operand, "fmul") for operand in site.operands) for site in sites)


def as_legalised(function: Function, sites: list[Instruction]) -> list[Instruction]:
    """Legalisation sorts the graph breadth first from its inputs, taking each value's latest user first.

    This is exact for arithmetic on arguments. Loads and calls count as inputs in the order written.
    """
    order: list[Value] = [*function.parameters, *(step for step in function.instructions() if not step.is_arithmetic)]
    waiting: dict[Instruction, int] = {}
    for value in order:
        for user in sorted(value.users, key=lambda user: -user.start):
            if user.is_arithmetic:
                waiting[user] = waiting.get(user, sum(not isinstance(x, Constant) for x in user.operands)) - 1
                if not waiting[user]:
                    order.append(user)
    rank = {value: position for position, value in enumerate(order)}
    return sorted(sites, key=lambda site: rank.get(site, len(order)))
