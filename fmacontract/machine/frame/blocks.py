"""Splits a function's instructions into basic blocks."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import reduce
from itertools import pairwise
from typing import NamedTuple

from fmacontract.machine.frame.architecture import Architecture, Transfer
from fmacontract.machine.frame.library import never_returns
from fmacontract.machine.listings import Line

_GOES_ON = (Transfer.NEXT, Transfer.PADDING, Transfer.CALL)


class CodeLine(NamedTuple):
    line: Line
    flow: Transfer
    label: str | None


@dataclass(eq=False)
class CodeBlock:
    """`exit` says how it ends: a JUMP without successors is a tail call, and a NEXT without any runs off the end."""

    name: str
    statements: list[CodeLine] = field(default_factory=list)
    exit: Transfer = Transfer.NEXT
    callee: str | None = None
    successors: list["CodeBlock"] = field(default_factory=list)  # A branch's taken side comes first.
    predecessors: list["CodeBlock"] = field(default_factory=list)
    index: int = -1
    dominator: "CodeBlock | None" = None  # The nearest block on every way here.

    def dominates(self, other: "CodeBlock | None") -> bool:
        while other is not None and other.index > self.index:
            other = other.dominator
        return other is self


def code_blocks(lines: Iterable[Line], architecture: Architecture, with_orphans: bool) -> list[CodeBlock]:
    """In reverse postorder. Orphans, which no jump names, follow the indirect jumps or else the entry."""
    blocks, labelled = _split(lines, architecture)
    entry = blocks[0]
    if entry in labelled.values():
        entry = CodeBlock("entry", successors=[entry])
    for block, following in pairwise([*blocks, None]):
        assert block is not None
        _link(block, following, labelled)
    if with_orphans:
        entry = _adopt_orphans(entry, blocks)
    order = list(_postorder(entry, set()))[::-1]
    for index, block in enumerate(order):
        block.index = index
        for successor in block.successors:
            successor.predecessors.append(block)
    _find_dominators(order)
    return order


def _find_dominators(order: list[CodeBlock]) -> None:
    """Cooper, Harvey and Kennedy's iteration."""
    is_settled = len(order) == 1
    while not is_settled:
        is_settled = True
        for block in order[1:]:
            known = [other for other in block.predecessors if other.dominator or other is order[0]]
            nearest = reduce(_common_dominator, known)
            if block.dominator is not nearest:
                block.dominator, is_settled = nearest, False


def _common_dominator(first: CodeBlock, second: CodeBlock) -> CodeBlock:
    while first is not second:
        if first.index < second.index:
            first, second = second, first
        assert first.dominator is not None
        first = first.dominator
    return first


def _split(lines: Iterable[Line], architecture: Architecture) -> tuple[list[CodeBlock], dict[str, CodeBlock]]:
    statements = [CodeLine(line, *((Transfer.NEXT, None) if line.text[-1] == ":" else architecture.flow(line)))
                  for line in lines]
    targets = {statement.label for statement in statements}
    has_table = any(statement.flow is Transfer.INDIRECT for statement in statements)
    blocks, labelled = [CodeBlock("b0")], {}
    for statement in statements:
        block, text = blocks[-1], statement.line.text
        if text[-1] == ":":
            if text[:-1] in targets or has_table:
                if block.statements:
                    blocks.append(CodeBlock(f"b{len(blocks)}"))
                labelled[text[:-1]] = blocks[-1]
            continue
        block.statements.append(statement)
        stops = statement.flow is Transfer.CALL and never_returns(statement.label)
        if stops or statement.flow not in _GOES_ON:
            block.exit = Transfer.TRAP if stops else statement.flow
            blocks.append(CodeBlock(f"b{len(blocks)}"))
    return blocks, labelled


def _link(block: CodeBlock, following: CodeBlock | None, labelled: dict[str, CodeBlock]) -> None:
    label = block.statements[-1].label if block.statements else None
    target = labelled.get(label or "")
    if block.exit is Transfer.NEXT and following:
        block.successors = [following]
    elif block.exit is Transfer.JUMP:
        block.successors, block.callee = ([target], None) if target else ([], label)
    elif block.exit is Transfer.BRANCH:
        assert following is not None
        way_out = CodeBlock(f"{block.name}.out", exit=Transfer.JUMP if label else Transfer.RETURN, callee=label)
        block.successors = [following] if target is following else [target or way_out, following]


def _adopt_orphans(entry: CodeBlock, blocks: list[CodeBlock]) -> CodeBlock:
    """Gives the entry, which is a new one if it has to adopt any."""
    reached: set[CodeBlock] = set()
    start = CodeBlock("start", successors=[entry])
    parents = [block for block in _postorder(entry, reached) if block.exit is Transfer.INDIRECT] or [start]
    for block in blocks:
        if block not in reached and any(statement.flow is not Transfer.PADDING for statement in block.statements):
            parents[-1].successors.append(block)
            parents += [other for other in _postorder(block, reached) if other.exit is Transfer.INDIRECT]
    return start if start.successors[1:] else entry


def _postorder(root: CodeBlock, seen: set[CodeBlock]) -> Iterator[CodeBlock]:
    seen.add(root)
    path = [(root, iter(root.successors))]
    while path:
        block, successors = path[-1]
        successor = next((other for other in successors if other not in seen), None)
        if successor is None:
            path.pop()
            yield block
        else:
            seen.add(successor)
            path.append((successor, iter(successor.successors)))
