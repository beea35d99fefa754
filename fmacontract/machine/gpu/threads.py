"""How one thread's program shows the others: as calls, and as memory that they share."""

from collections.abc import Iterable
from dataclasses import replace

from fmacontract.ir.attributes import NO_EFFECTS, Access
from fmacontract.ir.bits import Bits
from fmacontract.ir.instructions import Call, Load, Store
from fmacontract.ir.model import Constant, Function, Value
from fmacontract.machine.frame import integers
from fmacontract.machine.frame.formats import floats_in
from fmacontract.machine.frame.pointers import pointer_to
from fmacontract.machine.frame.state import Machine
from fmacontract.machine.gpu.editing import add_before, replace_uses
from semantics.formats import FLOAT
from semantics.terms import Term

SHARED_SPACE, CONSTANT_SPACE, LOCAL_SPACE = 3, 4, 5
SHUFFLE = "gpu.shuffle."  # Starts the name of a call that gives its first argument as another thread has it.
BARRIER = "gpu.barrier"
_BETWEEN_THREADS = replace(NO_EFFECTS, inaccessible_memory=Access.READWRITE, is_convergent=True)


def shuffled(machine: Machine, kind: str, value: Bits, *selectors: Bits) -> Bits:
    """A word travels as a float, which keeps its bits."""
    terms = [value.read(FLOAT), *map(integers.term_of, selectors)]
    return Bits.of(machine.intrinsic(SHUFFLE + kind, FLOAT, *terms, is_pure=not machine.strict))


def barrier(machine: Machine) -> None:
    machine.intrinsic(BARRIER, None, is_pure=False)


def atomic_add(machine: Machine, address: Bits, value: Term) -> None:
    machine.intrinsic("gpu.atomic.add", None, pointer_to(integers.term_of(address)), value, is_pure=False)


def hand_over(machine: Machine, name: str, contents: Iterable[Bits]) -> None:
    """For audits: an instruction without a model may send the floats that it reads anywhere."""
    if floats := [term for bits in contents for term in floats_in(bits)]:
        machine.intrinsic(f"gpu.{name}", None, *floats, is_pure=False)


def alignment_of(width: int, space: int) -> int:
    """NVIDIA's accesses fault unless aligned to their size. Outside global memory, ptxas decides where things lie."""
    return 1 if space in (SHARED_SPACE, CONSTANT_SPACE, LOCAL_SPACE) else width // 8


def window_address(machine: Machine, space: int, offset: Bits) -> Bits:
    """Shared and constant memory are each one object, at whose offsets the variables lie."""
    name = "shared" if space == SHARED_SPACE else "constant"
    return integers.add(machine.symbol(name, space), offset.resized(64))


def free_shuffles_from_memory(function: Function) -> None:
    """Shuffles keep their order, but loads and stores may pass them."""
    for call in function.instructions():
        if isinstance(call, Call) and (call.callee or "").startswith(SHUFFLE):
            call.effects = _BETWEEN_THREADS


def follow_shared_memory(function: Function) -> None:
    """For audits. Where one float was stored last, a load from shared memory is taken to be another thread's copy."""
    stores: list[Store] = []
    was_read = False
    for block in function.blocks:
        old, block.instructions = block.instructions, []
        for access in old:
            if isinstance(access, Store) and access.address.type.address_space == SHARED_SPACE:
                stores, was_read = [access] if was_read else [*stores[-1:], access], False
            elif isinstance(access, Load) and access.address.type.address_space == SHARED_SPACE:
                was_read = True
                if len(stores) == 1 and _is_same_kind(stores[0].value, access):
                    copy = Call(access.type, f"{SHUFFLE}shared", [stores[0].value], NO_EFFECTS)
                    replace_uses(access, add_before(access, copy))
            block.instructions.append(access)


def _is_same_kind(stored: Value, loaded: Load) -> bool:
    return stored.type is loaded.type and loaded.type.is_float and not isinstance(stored, Constant)
