"""Where a stack slot may be dead: before its `llvm.lifetime.start`, or after its `llvm.lifetime.end`."""

from fmacontract.ir.execution.escapes import is_lifetime
from fmacontract.ir.instructions import Alloca, Call
from fmacontract.ir.model import Block, Instruction


class Lifetime:
    def __init__(self, slot: Alloca) -> None:
        users = [*slot.users, *(user for cast in slot.users if cast.op == "bitcast" for user in cast.users)]
        self._markers: dict[Block, list[Instruction]] = {}
        for marker in sorted(filter(is_lifetime, users), key=lambda user: user.start):
            self._markers.setdefault(marker.block, []).append(marker)
        waiting = [successor for block, markers in self._markers.items() if not is_start(markers[-1])
                   for successor in block.successors]
        if any(map(is_start, users)):
            waiting.append(slot.function.blocks[0])
        self._dead_on_entry: set[Block] = set()
        while waiting:
            block = waiting.pop()
            if block not in self._dead_on_entry:
                self._dead_on_entry.add(block)
                waiting += [] if block in self._markers else block.successors

    def may_be_dead_at(self, instruction: Instruction) -> bool:
        earlier = [marker for marker in self._markers.get(instruction.block, ()) if marker.start < instruction.start]
        return not is_start(earlier[-1]) if earlier else instruction.block in self._dead_on_entry


def is_start(instruction: Instruction) -> bool:
    return isinstance(instruction, Call) and instruction.intrinsic == "llvm.lifetime.start"
