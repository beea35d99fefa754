"""What a run does that can be seen from outside, or that needs the outside's leave."""

from collections.abc import Hashable
from dataclasses import dataclass
from enum import Enum, auto

from fmacontract.ir.execution.addresses import Whereabouts
from fmacontract.ir.execution.folding import Lanes
from fmacontract.ir.execution.memory import Moment
from fmacontract.ir.model import Instruction
from semantics.terms import Term


class EventKind(Enum):
    CALL = auto()  # Or an instruction without a model.
    ACCESS = auto()  # Volatile or atomic, or any store where stores count as events.
    EXCEPTION = auto()  # An operation that may raise a floating-point exception, or set errno.
    LOOP_ENTRY = auto()
    LOOP_REPEAT = auto()
    RETURN = auto()


@dataclass(frozen=True)
class Event:
    """Positions grow along every path, so two events at one position exclude each other."""

    kind: EventKind
    position: int
    signature: Hashable  # Equal for events that differ in their arguments alone.
    moment: Moment
    arguments: Lanes
    instruction: Instruction
    sees_memory: bool = False
    promises: frozenset[Hashable] = frozenset()  # Attributes and metadata that have no model.


@dataclass(frozen=True)
class Need:
    """Undefined behaviour unless the outside allows it: to touch `size` bytes, or to call a pure function."""

    condition: Term
    last_barrier: int  # The position of the latest one on any path that leads here.
    instruction: Instruction
    promises: frozenset[Hashable]
    location: Whereabouts | None = None
    size: int = 0
    writes: bool = False
    call: Term | None = None  # An application that stands for the callee and its arguments.
