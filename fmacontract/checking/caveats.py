"""What a proof about terms leaves out: undef, poison from outside the arithmetic, and choices repeated in loops."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

from fmacontract.checking.alignment import Alignment
from fmacontract.ir.bodies import reachable
from fmacontract.ir.model import Block, Function, Instruction, Value
from fmacontract.modes import Mode
from semantics.environment import IEEE
from semantics.formats import Format
from semantics.operations import OPERATIONS, Kind
from semantics.terms import Term, ordered

_CHOOSING_FLAGS = frozenset({"contract", "nsz", "reassoc", "arcp"})
_SELECTING = frozenset({"select", "copysign", "bitcast", "minnum", "maxnum", "minimum", "maximum"})


def dependence(roots: Sequence[Term], inputs: Mapping[str, int], marked: Mapping[Term, int]) -> dict[Term, int]:
    """For each term, the union of the bits given to the inputs and the marked terms under it."""
    masks: dict[Term, int] = {}
    for term in ordered(roots):
        mask = inputs.get(term.detail, 0) if term.op == "input" else marked.get(term, 0)
        for arg in term.args:
            mask |= masks[arg]
        masks[term] = mask
    return masks


def reuses_of_undef(roots: Sequence[Term]) -> int:
    """Each use of a value made from undef may see another value, which one input cannot express."""
    tainted: set[Term] = set()
    uses = Counter(roots)
    for term in ordered(roots):
        uses.update(term.args)
        if (term.op == "input" and term.detail.startswith("undef#")) or not tainted.isdisjoint(term.args):
            tainted.add(term)
    return sum(uses[term] - 1 for term in tainted)


def choice_moved_into_loop(alignment: Alignment, source_mode: Mode, target_mode: Mode) -> Instruction | None:
    """An operation that may choose its result anew on each pass, where the source chooses once before the loop."""
    if len(alignment.target.blocks) == 1:
        return None
    in_source = _repeated_choices(alignment.source, source_mode.flags, source_mode)
    for (block, newest), instruction in _repeated_choices(alignment.target, target_mode.attribute_flags,
                                                          target_mode).items():
        if (alignment.partners[block], newest and alignment.partners[newest]) not in in_source:
            return instruction
    return None


def selection_added_to_loop(alignment: Alignment, source_mode: Mode) -> Instruction | None:
    """A new way for a loop to pick among values, which could stand for a choice that the source makes only once."""
    flagged = not _CHOOSING_FLAGS.isdisjoint(source_mode.flags)
    for old, new in zip(alignment.source.blocks, alignment.target.blocks, strict=True):
        before, after = ([i for i in block.instructions if i.modelled and i.op in _SELECTING] for block in (old, new))
        if len(after) > len(before) and new in reachable(new.successors) and any(
                i.modelled and i.block is not old and _chooses(i, flagged, source_mode)
                for i in alignment.source.instructions()):
            return after[-1]
    return None


def _repeated_choices(function: Function, extra_flags: Iterable[str],
                      mode: Mode) -> dict[tuple[Block, Block | None], Instruction]:
    """Choosing operations that can run again on the same inputs, by their block and that of their newest input."""
    order = _dominators_first(function)
    rank = {block: index for index, block in enumerate(order)}
    everything_chooses = not _CHOOSING_FLAGS.isdisjoint(extra_flags)
    newest: dict[Value, int] = {}
    found: dict[tuple[Block, Block | None], Instruction] = {}
    for block in order:
        for instruction in block.instructions:
            if not instruction.modelled:
                newest[instruction] = rank[block]
                continue
            newest[instruction] = latest = max(newest.get(operand, -1) for operand in instruction.operands)
            if latest < rank[block] and _chooses(instruction, everything_chooses, mode):
                found.setdefault((block, order[latest] if latest >= 0 else None), instruction)
    return {(block, source): instruction for (block, source), instruction in found.items()
            if block in reachable(block.successors, avoiding=source)}


def _chooses(instruction: Instruction, flagged: bool, mode: Mode) -> bool:
    operation = OPERATIONS.get(instruction.op)
    formats = [value.type.scalar for value in (instruction, *instruction.operands)]
    floats = [fmt for fmt in formats if isinstance(fmt, Format)]
    if operation is None or not floats:
        return False
    flushes = operation.kind is Kind.ARITHMETIC and any(mode.environment.mode(fmt) != IEEE for fmt in floats)
    return flagged or flushes or instruction.op == "fmuladd" or not _CHOOSING_FLAGS.isdisjoint(instruction.flags)


def _dominators_first(function: Function) -> list[Block]:
    """The reachable blocks. Any search from the entry meets a block's dominators before the block."""
    order = [function.blocks[0]]
    seen = set(order)
    for block in order:
        for successor in block.successors:
            if successor not in seen:
                seen.add(successor)
                order.append(successor)
    return order
