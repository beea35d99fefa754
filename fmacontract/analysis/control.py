"""A function's branches: which must have been taken to reach a block, and where the arms of one meet again."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from fmacontract.ir.execution.loops import reverse_postorder
from fmacontract.ir.instructions import Branch, Return
from fmacontract.ir.model import Block, Function, Value

MAX_FORK_BLOCKS = 12


class Fork(NamedTuple):
    """Loop-free code that ends at `join`, or in returns where that is None. The first block branches."""

    blocks: list[Block]
    join: Block | None


class Control:
    """`order` has the reachable blocks, each after those that lead to it other than round a loop."""

    def __init__(self, function: Function) -> None:
        self.order = reverse_postorder(function.blocks[0]) if function.blocks else []
        self.rank = {block: rank for rank, block in enumerate(self.order)}
        self.entries: dict[Block, list[Block]] = {block: [] for block in self.order}
        self.latches: dict[Block, list[Block]] = {}  # For each loop's first block, those that jump back to it.
        self.dominator: dict[Block, Block] = {}
        for block in self.order:
            for successor in dict.fromkeys(block.successors):
                edges = self.entries if self.rank[successor] > self.rank[block] else self.latches
                edges.setdefault(successor, []).append(block)
        for block in self.order[1:]:
            self.dominator[block] = self._common_dominator(self.entries[block])

    def _common_dominator(self, blocks: list[Block]) -> Block:
        common = blocks[0]
        for block in blocks[1:]:
            while block is not common:
                if self.rank[block] > self.rank[common]:
                    block = self.dominator[block]
                else:
                    common = self.dominator[common]
        return common

    def dominators(self, block: Block) -> Iterator[Block]:
        """The block, and those that every path to it passes, nearest first."""
        yield block
        while block in self.dominator:
            block = self.dominator[block]
            yield block

    def entry_condition(self, block: Block) -> tuple[Value, bool] | None:
        """The condition of the only branch that leads here, and its value."""
        entries = self.entries.get(block, [])
        condition = condition_of(entries[0]) if len(entries) == 1 else None
        return None if condition is None else (condition, entries[0].successors[0] is block)

    def fork_into(self, join: Block) -> Fork | None:
        """The branches that decide which way `join` is entered, if they are few."""
        if join in self.latches or join not in self.dominator:
            return None
        start = self.dominator[join]
        blocks = list(dict.fromkeys([start, *self.entries[join]]))
        for block in blocks:
            is_loop = block is not start and block in self.latches
            if len(blocks) > MAX_FORK_BLOCKS or is_loop or not isinstance(block.instructions[-1], Branch):
                return None
            if block is not start:
                blocks += [entry for entry in self.entries[block] if entry not in blocks]
        return Fork(sorted(blocks, key=self.rank.__getitem__), join)

    def fork_from(self, start: Block) -> Fork | None:
        """Everything that the branch at the end of `start` decides about, if its arms soon meet."""
        blocks: list[Block] = []
        ahead = {start}
        ends: set[Block | None] = set()  # Loops that are jumped back to, and None for a return.
        while ahead and (not blocks or len(ahead) + len(ends) > 1):
            block = min(ahead, key=self.rank.__getitem__)
            ahead.remove(block)
            is_loop = bool(blocks) and block in self.latches
            if len(blocks) == MAX_FORK_BLOCKS or is_loop or not isinstance(block.instructions[-1], Branch | Return):
                return None
            blocks.append(block)
            ahead.update(target for target in block.successors if self.rank[target] > self.rank[block])
            ends.update(target for target in block.successors if self.rank[target] <= self.rank[block])
            if not block.successors:
                ends.add(None)
        return Fork(blocks, (ahead | ends).pop()) if len(ahead | ends) == 1 else None


def targets_of(block: Block) -> Sequence[Block | None]:
    """None stands for leaving the function."""
    return (*block.successors,) or (None,)


def condition_of(block: Block) -> Value | None:
    last = block.instructions[-1] if block.instructions else None
    decides = isinstance(last, Branch) and len(set(last.targets)) == 2
    return last.condition if isinstance(last, Branch) and decides else None
