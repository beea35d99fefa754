"""The `fewest` policy. An operation goes away only if every one of its users absorbs it, and a user can absorb one
operand, so the best choice is the largest set of operations of which no two compete."""

from functools import cache
from itertools import combinations
from typing import NamedTuple

from fmacontract.combine.independent import MAX_EXACT_GROUP, Graph, largest_independent_set
from fmacontract.combine.matching import Match
from fmacontract.combine.rewriter import Rewriter
from fmacontract.combine.situation import SIGN_OPERATIONS
from fmacontract.ir.model import Instruction
from fmacontract.rules.model import Rule, nodes_under

_FREE = SIGN_OPERATIONS | {"fpext"}  # Folded into the instruction that reads them, wherever a rule looks through them.


class Option(NamedTuple):
    match: Match
    late: bool


Options = dict[Instruction, Option]  # For one operation: how each user could absorb it.


def fuse_fewest(rewriter: Rewriter) -> None:
    removable = {absorbed: options for absorbed, options in _options(rewriter).items()
                 if _goes_away(absorbed, options) and all(rewriter.approve(one.match) for one in options.values())}
    chosen, too_large = largest_independent_set(_competition(removable))
    for size in too_large:
        rewriter.notes.append(f"@{rewriter.function.name}: {size} products compete for the same sums, more than the "
                              f"{MAX_EXACT_GROUP} that are solved exactly; a greedy choice was made for them")
    situation = rewriter.situation
    for position, (absorbed, options) in enumerate(removable.items()):
        if position in chosen:
            for root, option in options.items():
                situation.late, situation.trying_shared = option.late, True
                # Matched afresh: earlier rewrites may have changed what is admissible.
                any(rewriter.apply(match) for match in rewriter.admissible(root) if _absorbed(match) is absorbed)
    situation.trying_shared = False


def _options(rewriter: Rewriter) -> dict[Instruction, Options]:
    found: dict[Instruction, Options] = {}
    rewriter.situation.trying_shared = True
    for late in (False, True):
        rewriter.situation.late = late
        for root in rewriter.sites():
            for match in rewriter.admissible(root):
                if absorbed := _absorbed(match):
                    found.setdefault(absorbed, {}).setdefault(root, Option(match, late))
    return found


def _absorbed(match: Match) -> Instruction | None:
    """The one product or sum that the match takes into a single new operation."""
    costly = [instruction for instruction in match.inner if instruction.op not in _FREE]
    if "reassoc" in match.rule.source.flags and any(inner.block is not match.root.block for inner in costly):
        return None  # A loop could then regroup it differently each time round.
    if len(costly) == 1 and costly[0].op in ("fmul", "fadd", "fsub") and _cost(match.rule) == 1:
        return costly[0]
    return None


@cache
def _cost(rule: Rule) -> int:
    return sum(bool(node.args) and node.op not in _FREE and not node.is_constant
               for node in nodes_under([rule.target]))


def _goes_away(absorbed: Instruction, options: Options) -> bool:
    """Whether every path from the operation leads, through signs and widenings, into a user that absorbs it."""
    between = {step for option in options.values() for step in _path(option.match, absorbed)}
    if any(sum(operand in between for operand in root.operands) > 1 for root in options):
        return False
    return all(user in between or user in options for step in between for user in step.users)


def _path(match: Match, absorbed: Instruction) -> list[Instruction]:
    path = [absorbed]
    for instruction in reversed(match.inner):
        if instruction.operands[0] is path[-1]:
            path.append(instruction)
    return path


def _competition(removable: dict[Instruction, Options]) -> Graph:
    """Two operations compete if they have a user in common, or if one would have to absorb the other."""
    claims: dict[Instruction, list[int]] = {}
    for position, (absorbed, options) in enumerate(removable.items()):
        for instruction in (absorbed, *options):
            claims.setdefault(instruction, []).append(position)
    graph: Graph = {position: set() for position in range(len(removable))}
    for rivals in claims.values():
        for left, right in combinations(rivals, 2):
            graph[left].add(right)
            graph[right].add(left)
    return graph
