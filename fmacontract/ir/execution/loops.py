"""A function's blocks in an order of execution, with each loop as one item."""

from dataclasses import dataclass, field

from fmacontract.ir.model import Block, Function


class Unexecutable(Exception):
    """A construct that the executor has no meaning for."""

    def __init__(self, reason: str, line: int | None = None) -> None:
        super().__init__(reason)
        self.line = line


@dataclass(eq=False)
class Loop:
    header: Block
    blocks: set[Block]  # With those of inner loops.
    body: list["Block | Loop"] = field(default_factory=list)  # The header first.


def schedule(function: Function) -> list[Block | Loop]:
    """Each item comes after all that can branch to it, but for the branches back to a loop's header."""
    order = reverse_postorder(function.blocks[0])
    rank = {block: index for index, block in enumerate(order)}
    predecessors: dict[Block, list[Block]] = {block: [] for block in order}
    for block in order:
        for successor in block.successors:
            predecessors[successor].append(block)
    top: list[Block | Loop] = []
    innermost: dict[Block, Loop] = {}
    for block in order:
        items = innermost[block].body if block in innermost else top
        if latches := [other for other in predecessors[block] if rank[other] >= rank[block]]:
            loop = Loop(block, _members(block, latches, predecessors, rank), [block])
            innermost.update(dict.fromkeys(loop.blocks, loop))
            items.append(loop)
        else:
            items.append(block)
    return top


def reverse_postorder(entry: Block) -> list[Block]:
    finished, seen = [], {entry}
    stack = [(entry, reversed(entry.successors))]
    while stack:
        successors = stack[-1][1]
        successor = next((other for other in successors if other not in seen), None)
        if successor is None:
            finished.append(stack.pop()[0])
        else:
            seen.add(successor)
            stack.append((successor, reversed(successor.successors)))
    return finished[::-1]


def _members(header: Block, latches: list[Block], predecessors: dict[Block, list[Block]],
             rank: dict[Block, int]) -> set[Block]:
    members, waiting = {header}, list(latches)
    while waiting:
        block = waiting.pop()
        if rank[block] < rank[header]:
            raise Unexecutable(f"the loop at {header.spelling} has more than one entry", header.instructions[0].line)
        if block not in members:
            members.add(block)
            waiting += predecessors[block]
    return members
