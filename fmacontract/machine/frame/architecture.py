"""What a processor tells the frame about itself."""

from abc import ABC, abstractmethod
from enum import Enum, auto
from typing import TYPE_CHECKING

from fmacontract.machine.frame.conventions import Convention
from fmacontract.machine.listings import Line

if TYPE_CHECKING:
    from fmacontract.machine.frame.state import Machine


class Transfer(Enum):
    """Where control goes after an instruction. A label that the function does not have is a tail call."""

    NEXT = auto()
    PADDING = auto()  # As NEXT, but where nothing leads to it, it is not code.
    JUMP = auto()
    BRANCH = auto()  # To the label, or without one out of the function, if `Machine.branch`'s condition holds.
    CALL = auto()  # Without a label, through a register.
    RETURN = auto()
    INDIRECT = auto()
    TRAP = auto()


class Architecture(ABC):
    convention: Convention
    pointer_width = 64
    stack_pointer: str | None = None
    returns_at_end = False  # A shader falls through to its epilogue.

    @abstractmethod
    def register_width(self, register: str) -> int:
        """Of a whole register, as `Machine.get` gives it."""

    @abstractmethod
    def flow(self, line: Line) -> tuple[Transfer, str | None]:
        """With the label or symbol that the instruction names. The frame itself jumps, calls and returns."""

    @abstractmethod
    def execute(self, machine: "Machine", line: Line) -> None:
        """Runs for every instruction, also those that only jump. Raises Unliftable where there is no model."""

    @abstractmethod
    def guess(self, machine: "Machine", line: Line) -> None:
        """For an instruction without a model: gives whatever it may write a `Machine.opaque` value."""
