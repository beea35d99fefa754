"""What a comparison decides. Where both outcomes agree at the boundary, flipping it harms nothing."""

from fmacontract.analysis.control import Fork, targets_of
from fmacontract.analysis.flow import Flow
from fmacontract.analysis.forwarding import is_marker, may_write
from fmacontract.analysis.neighbours import MAX_NEIGHBOURS, users_of, walk
from fmacontract.ir.instructions import Phi, Return, Store
from fmacontract.ir.model import Block, Value
from semantics.formats import Format
from semantics.terms import Term


def consequences(flow: Flow, comparison: Term) -> list[Term] | None:
    """The values that depend on which way the comparison goes. None if it decides more than some values."""

    def users(term: Term) -> list[Term]:
        """A select that stands for a phi may not be reached, so branches are followed instead."""
        return [user for user in users_of(flow, term)
                if not isinstance(flow.origin[user], Phi) or user.args[0] is not term]

    verdicts = walk([comparison], lambda term: [user for user in users(term) if not isinstance(user.type, Format)])
    if len(verdicts) >= MAX_NEIGHBOURS:
        return None
    found = [term for term in verdicts if term in flow.escapes]
    found += [user for term in verdicts for user in users(term) if isinstance(user.type, Format)]
    for block in (block for term in verdicts for block in flow.branches.get(term, ())):
        fork = flow.control.fork_from(block)
        decided = _decided_by(flow, fork) if fork else None
        if decided is None:
            return None
        found += decided
    if not found and any(_has_other_users(flow, term) for term in verdicts):
        return None
    return list(dict.fromkeys(found))


def is_answer(flow: Flow, comparison: Term) -> bool:
    """Whether the function is a predicate, which returns what the comparison says."""
    return not flow.returned.isdisjoint(_verdicts(flow, comparison))


def is_errno_check(flow: Flow, comparison: Term) -> bool:
    """Compilers take a square root inline, and call the library's as well where the argument is negative."""
    return comparison.op == "fcmp" and any(
        len({flow.origin[user].block for user in users_of(flow, operand) if user.op == "sqrt"}) > 1
        and _leads_to_a_root(flow, comparison, operand) for operand in comparison.args)


def _leads_to_a_root(flow: Flow, comparison: Term, operand: Term) -> bool:
    roots = {flow.origin[user].block for user in users_of(flow, operand) if user.op == "sqrt"}
    blocks = [block for term in _verdicts(flow, comparison) for block in flow.branches.get(term, ())]
    return any(len(roots & {block, *block.successors}) > 1 for block in blocks)


def _verdicts(flow: Flow, comparison: Term) -> list[Term]:
    """The comparison, and the truth values and integers that are made from it."""
    return walk([comparison], lambda term: [user for user in users_of(flow, term) if not isinstance(user.type, Format)])


def _has_other_users(flow: Flow, verdict: Term) -> bool:
    return verdict in flow.merges or any(verdict in carried for carried in flow.carried.values())


def _decided_by(flow: Flow, fork: Fork) -> list[Term] | None:
    instructions = [instruction for block in fork.blocks[1:] for instruction in block.instructions]
    if any(may_write(instruction) and not is_marker(instruction) and not flow.has_terms(instruction)
           for instruction in instructions):
        return None
    exits = [block for block in fork.blocks if fork.join in targets_of(block)]
    found: list[Term | None] = []
    for store in instructions:
        if isinstance(store, Store) and not flow.memory.is_private(flow.memory.spots[store]):
            found += _left_in_memory(flow, fork, exits, store)
    for passed in _passed_on(flow, fork, exits):
        found += _chosen(flow, fork, passed)
    return None if None in found else [term for term in found if term]


def _passed_on(flow: Flow, fork: Fork, exits: list[Block]) -> list[dict[Block, Value]]:
    """For each result or phi, its value from each exit."""
    if fork.join is None:
        returns = {block: last for block in exits if isinstance(last := block.instructions[-1], Return)}
        return [{block: last.operands[0] for block, last in returns.items() if last.operands}]
    phis = [phi for phi in (*flow.memory.phis.get(fork.join, ()), *fork.join.instructions) if isinstance(phi, Phi)]
    return [{block: value for block, value in zip(phi.predecessors, phi.operands, strict=True) if block in exits}
            for phi in phis]


def _chosen(flow: Flow, fork: Fork, values: dict[Block, Value]) -> list[Term | None]:
    if len(set(values.values())) < 2:
        return []
    types = {value.type for value in values.values()}
    if len(types) > 1 or not (type_ := types.pop()).is_number:
        return [None]
    return [flow.gated(fork, {block: flow.lanes(value)[lane] for block, value in values.items()})
            for lane in range(type_.lanes)]


def _left_in_memory(flow: Flow, fork: Fork, exits: list[Block], store: Store) -> list[Term | None]:
    type_ = store.value.type
    if not type_.is_number:
        return [None]
    found: list[Term | None] = []
    for lane in range(type_.lanes):
        spot = flow.memory.spots[store].plus(lane * type_.element.width // 8)
        pieces = {block: flow.memory.at_end[block].get(spot) for block in exits}
        known = {block: flow.stored(piece, type_.element) for block, piece in pieces.items()
                 if piece and piece.value.type.is_number and piece.value.type.element.width == type_.element.width}
        found.append(flow.gated(fork, known) if len(known) == len(exits) else None)
    return found
