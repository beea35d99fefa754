"""Whether anything but the function's own loads and stores can reach a stack slot."""

from fmacontract.ir.execution.loops import Loop
from fmacontract.ir.execution.signatures import COPIES
from fmacontract.ir.instructions import Address, Alloca, Call, Load, Store
from fmacontract.ir.model import Block, Constant, Instruction, Value
from fmacontract.ir.types import ValueType

MAX_COPIED_BYTES = 4096  # A longer memcpy is a call like any other.



def stays_private(slot: Alloca, has_cut_loops: bool) -> bool:
    """A loop that runs once from any state must forget what it may write, which it can do for a variable alone."""
    if variable_type(slot):
        return True
    waiting: list[Value] = [slot]
    while waiting:
        pointer = waiting.pop()
        for user in pointer.users:
            if isinstance(user, Address) and user.base is pointer:
                waiting.append(user)
                continue
            may_change_in_loop = has_cut_loops and user.block is not slot.function.blocks[0] and _may_write(user)
            if may_change_in_loop or not _only_accesses(user, pointer):
                return False
    return True


def variable_type(slot: Alloca) -> ValueType | None:
    """If it is only ever loaded and stored whole, as one number or pointer."""
    accesses = [user for user in slot.users if not is_lifetime(user)]
    if slot.operands or not all(isinstance(user, Load | Store) and _only_accesses(user, slot) for user in accesses):
        return None
    types = {user.value.type if isinstance(user, Store) else user.type for user in accesses}
    type_ = types.pop() if len(types) == 1 else None
    is_scalar = type_ and (
        type_.is_pointer or (type_.is_number and not type_.is_vector and type_.element.width % 8 == 0)
    )
    return type_ if is_scalar else None


def carried_variables(loop: Loop) -> list[tuple[Alloca, ValueType]]:
    """Those that the loop writes, and that may be read as its header finds them. Each is a phi in all but name."""
    slots = [
        slot
        for slot in loop.header.function.instructions()
        if isinstance(slot, Alloca) and slot.block not in loop.blocks
    ]
    return [(slot, type_) for slot in slots if (type_ := variable_type(slot)) and _is_live(slot, loop.header)
            and any(not isinstance(user, Load) and user.block in loop.blocks for user in slot.users)]


def _is_live(slot: Alloca, start: Block) -> bool:
    accesses = {user for user in slot.users if not is_lifetime(user)}
    seen, waiting = {start}, [start]
    while waiting:
        block = waiting.pop()
        first = next((instruction for instruction in block.instructions if instruction in accesses), None)
        if isinstance(first, Load):
            return True
        if first is None:
            waiting += [successor for successor in block.successors if successor not in seen]
            seen.update(block.successors)
    return False


def is_lifetime(user: Instruction) -> bool:
    return isinstance(user, Call) and (user.intrinsic or "").startswith("llvm.lifetime.")


def _only_accesses(user: Instruction, pointer: Value) -> bool:
    if isinstance(user, Load | Store):
        return user.is_plain and pointer not in user.operands[:-1]
    if not isinstance(user, Call) or user.intrinsic is None:
        return False
    if user.intrinsic in COPIES:
        length, is_volatile = user.operands[2:4]
        return (isinstance(length, Constant) and isinstance(is_volatile, Constant) and is_volatile.splat == 0
                and length.splat is not None and length.splat <= MAX_COPIED_BYTES)
    return is_lifetime(user)


def _may_write(user: Instruction) -> bool:
    return isinstance(user, Store) or (isinstance(user, Call) and user.intrinsic in COPIES)
