"""Which earlier value each load reads.

An audit looks for one run that goes wrong, so it may choose a run in which different pointers do not overlap.
"""

from collections import defaultdict
from typing import NamedTuple

from fmacontract.analysis.control import Control
from fmacontract.analysis.spots import Spot, spot_at
from fmacontract.ir.attributes import Access
from fmacontract.ir.instructions import Address, Alloca, Call, Load, MemoryAccess, Opaque, Phi, Store
from fmacontract.ir.model import Block, Instruction, Value
from fmacontract.ir.types import ValueType

MAX_SPOTS = 512  # Remembered at one time.
POINTER_BYTES = 8


class StoredLane(NamedTuple):
    value: Value
    lane: int


Contents = dict[Spot, StoredLane]


class Forwarding:
    """Unoptimised code keeps every variable in memory. `phis` has the merges that it then lacks."""

    def __init__(self, control: Control) -> None:
        self.control = control
        self.spots: dict[MemoryAccess, Spot] = {}
        self.sources: dict[Load, list[StoredLane | None]] = {}  # For each lane; None where it reads something new.
        self.at_end: dict[Block, Contents] = {}
        self.phis: dict[Block, list[Phi]] = defaultdict(list)
        self._same: dict[Value, Value] = {}
        self._merged: dict[Phi, Spot] = {}
        self._stores_to: dict[Alloca, int | None] = {}
        for block in control.order:
            contents = self.at_end[block] = self._on_entry(block)
            for instruction in block.instructions:
                if not instruction.is_arithmetic:
                    self._visit(instruction, contents)
        self._keep_read_phis()

    def is_private(self, spot: Spot) -> bool:
        """Whether the spot is in a variable that nothing outside the function can reach."""
        return self._store_count(spot) is not None

    def _visit(self, instruction: Instruction, contents: Contents) -> None:
        if isinstance(instruction, Load) and _lane_size(instruction.type) and instruction.is_plain:
            self._load(instruction, contents)
        elif isinstance(instruction, Store):
            self._store(instruction, contents)
        elif may_write(instruction):
            self._forget_shared(contents)

    def _load(self, load: Load, contents: Contents) -> None:
        first = self.spots[load] = spot_at(load.address, self._same)
        size = _lane_size(load.type)
        pieces: list[StoredLane | None] = []
        for lane in range(load.type.lanes):
            spot = first.plus(lane * size)
            piece = contents.get(spot)
            if piece is None or not _can_stand_for(piece.value.type, load.type):
                piece = None
                _remember(contents, spot, StoredLane(load, lane))
            pieces.append(piece)
        self.sources[load] = pieces
        if pieces[0] and pieces[0].value.type is load.type and not load.type.is_vector:
            self._same[load] = self._same.get(pieces[0].value, pieces[0].value)

    def _store(self, store: Store, contents: Contents) -> None:
        first = self.spots[store] = spot_at(store.address, self._same)
        type_ = store.value.type
        size = _lane_size(type_)
        if not size:
            for spot in [spot for spot in contents if spot.base == first.base]:
                del contents[spot]
            return
        for spot in _near(contents, first, size * type_.lanes):
            if spot.offset + _lane_size(contents[spot].value.type) > first.offset:
                del contents[spot]
        for lane in range(type_.lanes):
            _remember(contents, first.plus(lane * size), StoredLane(store.value, lane))

    def _forget_shared(self, contents: Contents) -> None:
        for spot in [spot for spot in contents if not self.is_private(spot)]:
            del contents[spot]

    def _on_entry(self, block: Block) -> Contents:
        entering = [self.at_end[entry] for entry in self.control.entries[block]]
        is_loop = block in self.control.latches
        if len(entering) == 1 and not is_loop:
            return dict(entering[0])
        contents: Contents = {}
        for spot, piece in entering[0].items() if entering else ():
            agreed = all(other.get(spot) == piece for other in entering[1:])
            if agreed and (not is_loop or self._store_count(spot) == 1):
                contents[spot] = piece
            elif self.is_private(spot) and not piece.value.type.is_vector:
                contents[spot] = StoredLane(self._new_phi(block, spot, piece.value.type), 0)
        return contents

    def _new_phi(self, block: Block, spot: Spot, type_: ValueType) -> Phi:
        phi = Phi(type_)
        phi.block, phi.start = block, block.instructions[0].start
        self._merged[phi] = spot
        return phi

    def _keep_read_phis(self) -> None:
        """A phi takes its name from a load that reads it. It is no user of its operands."""
        pending = [(piece.value, load.spelling) for load, pieces in self.sources.items() for piece in pieces if piece]
        for phi, spelling in pending:
            if not isinstance(phi, Phi) or phi not in self._merged:
                continue
            spot, phi.spelling = self._merged.pop(phi), spelling
            self.phis[phi.block].append(phi)
            for block in (*self.control.entries[phi.block], *self.control.latches.get(phi.block, ())):
                piece = self.at_end[block].get(spot)
                if piece and piece.value.type is phi.type:
                    phi.operands.append(piece.value)
                    phi.predecessors.append(block)
                    pending.append((piece.value, spelling))

    def _store_count(self, spot: Spot) -> int | None:
        """How many stores the spot's variable has; None unless it is private."""
        for variable, _ in spot.base:
            if isinstance(variable, Alloca):
                if variable not in self._stores_to:
                    self._stores_to[variable] = _private_stores(variable)
                return self._stores_to[variable]
        return None


def may_write(instruction: Instruction) -> bool:
    """Whether a call or an opaque instruction may change the numbers in memory."""
    if not isinstance(instruction, Call | Opaque) or is_marker(instruction):
        return False
    return Access.WRITE in instruction.effects.argument_memory | instruction.effects.other_memory


def is_marker(instruction: Instruction) -> bool:
    """A call that only tells the optimiser or the debugger something."""
    return (instruction.callee or "").startswith(("llvm.lifetime.", "llvm.dbg.", "llvm.assume", "llvm.fake.use"))


def _private_stores(variable: Alloca) -> int | None:
    stores = 0
    pointers: list[Value] = [variable]
    for pointer in pointers:
        for user in pointer.users:
            if isinstance(user, Address):
                pointers.append(user)
            elif isinstance(user, Store) and user.value is not pointer:
                stores += 1
            elif not (isinstance(user, Load) and _lane_size(user.type)) and not is_marker(user):
                return None
    return stores


def _near(contents: Contents, first: Spot, size: int) -> list[Spot]:
    """The known spots that start within these bytes, or just before them."""
    offsets = range(first.offset - 4, first.offset + size, 2)
    if len(contents) < len(offsets):
        return [spot for spot in contents if spot.offset in offsets and spot.base == first.base]
    return [spot for offset in offsets if (spot := Spot(first.base, offset)) in contents]


def _remember(contents: Contents, spot: Spot, piece: StoredLane) -> None:
    contents[spot] = piece
    if len(contents) > MAX_SPOTS:
        del contents[next(iter(contents))]


def _lane_size(type_: ValueType) -> int:
    """In bytes; 0 for what is not followed."""
    if type_.is_pointer:
        return POINTER_BYTES
    return type_.element.width // 8 if type_.is_number and type_.element.width % 8 == 0 else 0


def _can_stand_for(stored: ValueType, loaded: ValueType) -> bool:
    return stored is loaded or (stored.is_number and loaded.is_number and _lane_size(stored) == _lane_size(loaded))
