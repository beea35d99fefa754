"""Questions about a function's blocks and the edges between them."""

from fmacontract.ir.model import Block


def reachable(starts: list[Block], avoiding: Block | None = None) -> set[Block]:
    seen: set[Block] = set()
    stack = list(starts)
    while stack:
        block = stack.pop()
        if block not in seen and block is not avoiding:
            seen.add(block)
            stack += block.successors
    return seen
