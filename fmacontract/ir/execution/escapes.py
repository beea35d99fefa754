"""Whether anything but the function's own loads and stores can reach a stack slot."""

from fmacontract.ir.instructions import Address, Alloca, Call, Load, Store
from fmacontract.ir.model import Constant, Instruction, Value

MAX_COPIED_BYTES = 4096  # A longer memcpy is a call like any other.

_COPIES = ("llvm.memcpy", "llvm.memmove", "llvm.memset")


def stays_private(slot: Alloca, has_cut_loops: bool) -> bool:
    """A loop that runs once from any state must know nothing of a slot that is written outside the entry block."""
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


def _only_accesses(user: Instruction, pointer: Value) -> bool:
    if isinstance(user, Load | Store):
        return user.is_plain and pointer not in user.operands[:-1]
    if not isinstance(user, Call) or user.intrinsic is None:
        return False
    if user.intrinsic in _COPIES:
        length, is_volatile = user.operands[2:4]
        return (isinstance(length, Constant) and isinstance(is_volatile, Constant) and is_volatile.splat == 0
                and length.splat is not None and length.splat <= MAX_COPIED_BYTES)
    return user.intrinsic.startswith("llvm.lifetime.")


def _may_write(user: Instruction) -> bool:
    return isinstance(user, Store) or (isinstance(user, Call) and user.intrinsic in _COPIES)
