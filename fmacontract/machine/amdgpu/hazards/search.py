"""The search for a VALU that reads a register too soon after a transcendental instruction wrote it.

Readers are taken in the order of the text, and each hazard is taken to be fixed before the next reader is looked
at, as in LLVM: one wait can cover several. Searching backwards from each reader would be quadratic in a chain of
diamonds, so the outcome at each block's end is remembered.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import NamedTuple

MAX_VALUS_BETWEEN = 5
MAX_TRANS_BETWEEN = 1
MAX_PATH_BLOCKS = 16  # A longer path is reported by its two ends.

Halves = range  # Of vector registers: v3 is range(6, 8).


class Unit(Enum):
    VALU = auto()
    TRANS = auto()
    DRAIN = auto()  # Waits for every VALU result.


@dataclass(eq=False)
class PipelineEvent:
    """An instruction that matters to the hazard."""

    unit: Unit
    line: int
    column: int
    text: str
    reads: list[Halves] = field(default_factory=list)
    writes: list[Halves] = field(default_factory=list)
    waits_first: bool = False


@dataclass(eq=False)
class EventBlock:
    name: str
    events: list[PipelineEvent] = field(default_factory=list)
    predecessors: list["EventBlock"] = field(default_factory=list)
    position: int = 0


class EarlyRead(NamedTuple):
    writer: PipelineEvent
    reader: PipelineEvent
    halves: Halves
    valus: int
    path: list[str]


class _BlockEnd(NamedTuple):
    """The end of a block, on the way back from a reader of `halves` with this many instructions in between."""

    block: EventBlock
    halves: Halves
    valus: int
    trans: int


class _WayBack(NamedTuple):
    """A way back to a writer. It holds until the search reaches `fixed_at`, the first block that may yet get a wait."""

    writer: PipelineEvent
    valus: int
    block: EventBlock
    earlier: "_WayBack | None"
    first: EventBlock
    fixed_at: float


def _overlap(a: Halves, b: Halves) -> bool:
    return a.start < b.stop and b.start < a.stop


def search(blocks: list[EventBlock]) -> Iterator[EarlyRead]:
    for position, block in enumerate(blocks):
        block.position = position
    written = {half for block in blocks for event in block.events if event.unit is Unit.TRANS
               for halves in event.writes for half in halves}
    walker = _Walker()
    for block in blocks:
        walker.position = block.position
        for index, reader in enumerate(block.events):
            for halves in reader.reads:
                if not written.isdisjoint(halves) and (trail := walker.trail_from(block, index, halves)):
                    reader.waits_first = True
                    yield EarlyRead(trail.writer, reader, halves, trail.valus, _path(trail))
                    break


def _path(trail: _WayBack) -> list[str]:
    names: list[str] = []
    step = trail
    while step.earlier is not None and len(names) < MAX_PATH_BLOCKS - 1:
        names.append(step.block.name)
        step = step.earlier
    if step.earlier is not None:
        names.append("...")
    return [trail.first.name, *reversed(names)]


class _Walker:
    def __init__(self) -> None:
        self.position = 0
        self._safe: set[_BlockEnd] = set()  # Waits are only ever added, so these stay safe.
        self._trails: dict[_BlockEnd, _WayBack] = {}

    def trail_from(self, block: EventBlock, end: int, halves: Halves) -> _WayBack | None:
        outcome = self._scan(_BlockEnd(block, halves, 0, 0), end)
        if not isinstance(outcome, list):
            return outcome
        earlier = self._depth_first(outcome)
        return earlier and self._extended(earlier, block)

    def _scan(self, place: _BlockEnd, end: int) -> _WayBack | list[_BlockEnd] | None:
        """Backwards through one block: the writer, or the places to go on from, or None where the way is safe."""
        block, halves, valus, trans = place
        for index in range(end - 1, -1, -1):
            event = block.events[index]
            if event.unit is Unit.TRANS and any(_overlap(halves, written) for written in event.writes):
                return _WayBack(event, valus, block, None, block, self._may_change_at(block))
            valus += 1
            trans += event.unit is Unit.TRANS
            if event.unit is Unit.DRAIN or event.waits_first or valus > MAX_VALUS_BETWEEN or trans > MAX_TRANS_BETWEEN:
                return None
        return [_BlockEnd(before, halves, valus, trans) for before in reversed(block.predecessors)]

    def _may_change_at(self, block: EventBlock) -> float:
        return block.position if block.position >= self.position else float("inf")

    def _extended(self, trail: _WayBack, block: EventBlock) -> _WayBack:
        return trail._replace(block=block, earlier=trail, fixed_at=min(trail.fixed_at, self._may_change_at(block)))

    def _depth_first(self, starts: list[_BlockEnd]) -> _WayBack | None:
        seen: dict[_BlockEnd, int] = {}  # Each place's index in `open_places`.
        open_places: list[_BlockEnd] = []  # Visited, but part of a loop that is not yet known to be safe.
        way: list[_BlockEnd] = []
        pending = [starts]
        lowest = [0]  # For each step of the way, the earliest open place that its loops lead to.
        while pending[0] or way:
            if not pending[-1]:
                pending.pop()
                done, low = seen[way.pop()], lowest.pop()
                lowest[-1] = min(lowest[-1], low)
                if low >= done:
                    self._safe.update(open_places[done:])
                    del open_places[done:]
                continue
            place = pending[-1].pop()
            if place in self._safe:
                continue
            if place in seen:
                lowest[-1] = min(lowest[-1], seen[place])
                continue
            known = self._trails.get(place)
            outcome = known if known and known.fixed_at > self.position else self._scan(place, len(place.block.events))
            if outcome is None:
                self._safe.add(place)
            elif isinstance(outcome, list):
                seen[place] = len(open_places)
                open_places.append(place)
                way.append(place)
                pending.append(outcome)
                lowest.append(seen[place])
            else:
                for later in reversed(way):
                    outcome = self._trails[later] = self._extended(outcome, later.block)
                return outcome
        return None
