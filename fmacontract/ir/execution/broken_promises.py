"""What a source may promise without the executor testing it. A witness must keep those promises, so it stays clear."""

import re
from collections.abc import Iterator, Sequence

from fmacontract.ir.attributes import Access
from fmacontract.ir.execution.addresses import Allocation, Storage
from fmacontract.ir.execution.events import Need
from fmacontract.ir.execution.signatures import TYPE_TAGS
from fmacontract.ir.execution.world import World, overlaps
from fmacontract.ir.instructions import Address, Call, MemoryAccess
from fmacontract.ir.model import Function, Instruction, Parameter
from semantics.terms import Term

# Compilers fold these, or change their arguments. Those that print are only ever replaced by other calls.
_KNOWN_TO_COMPILERS = re.compile(r"""(?:str|stp|mem|wcs|ato)[a-z]+ | b(?:cmp|copy|zero) | l{0,2}abs | f[fl]sl{0,2}
    | isdigit | (?:is|to)ascii | v?sn?printf | (?:m|c|re|v|aligned_)alloc | free | feset\w+
    | _Z[nd][wal]\w+ | __\w+_(?:chk|finite)
    | (?:erfc|i?logb|fdim|remquo|remainder|next(?:after|toward)|nan|frexp|modf|sincos|cabs|[lt]gamma)[fl]?""", re.X)


def is_beyond_choice(call: Call) -> bool:
    """Whether something is known of what the callee does, so that a witness cannot make it up."""
    if call.intrinsic or (call.is_builtin and _KNOWN_TO_COMPILERS.fullmatch(call.callee or "")):
        return True
    return any(name.startswith("initializes") for operand in call.qualifiers.operands for name in operand.others)


def limits_its_callees(function: Function) -> bool:
    """Whether metadata may say that a callee does not read or change some memory."""
    for instruction in function.instructions():
        kinds = set(instruction.qualifiers.annotations) - {"llvm.loop"}
        if kinds.difference(() if isinstance(instruction, Call) else TYPE_TAGS):
            return True
    return False


def is_forbidden(access: Instruction, allocation: Allocation | None, writes: bool, function: Function) -> bool:
    """By the attributes of the function, or of the parameter that the address is based on."""
    if allocation is None or allocation.is_on_stack or allocation.storage is Storage.CONSTANT:
        return False
    base = access.address if isinstance(access, MemoryAccess) else access.operands[0 if writes else 1]
    while isinstance(base, Address):
        base = base.base
    is_argument = allocation.storage in (Storage.PARAMETER, Storage.NOALIAS)
    allowed = function.effects.argument_memory if is_argument else function.effects.other_memory
    if isinstance(base, Parameter):
        allowed &= base.attributes.access
    return (Access.WRITE if writes else Access.READ) not in allowed


def forbidden_meetings(world: World, needs: Sequence[Need]) -> Iterator[Term]:
    """Where two accesses overlap whose metadata differs, and so may promise that they never do."""
    groups: dict[Allocation | None, dict[object, Need]] = {}
    for need in needs:
        if need.location:
            key = need.location, need.size, need.writes, *need.instruction.qualifiers.annotations.items()
            groups.setdefault(need.location.allocation, {})[key] = need
    for group in groups.values():
        for write in (need for need in group.values() if need.writes):
            for other in group.values():
                assert write.location and other.location
                if _may_be_promised_apart(write.instruction, other.instruction,
                                          write.location.varying is other.location.varying):
                    distance = world.addresses.distance(write.location, other.location)
                    yield overlaps(world.fold, distance, write.size, other.size)


def _may_be_promised_apart(first: Instruction, second: Instruction, plainly_meet: bool) -> bool:
    """Compilers do not ask the types where the addresses tell."""
    ours, theirs = first.qualifiers.annotations, second.qualifiers.annotations
    kinds = {kind for kind in {*ours, *theirs} if ours.get(kind) != theirs.get(kind)}
    has_types = not plainly_meet and "tbaa" in ours and "tbaa" in theirs
    return bool(kinds.difference(() if has_types else TYPE_TAGS))
