"""The code that stands in for one fused instruction."""

from abc import ABC, abstractmethod


class Detour(ABC):
    """A jump, written over the instruction, to a stub that multiplies, adds and jumps back.

    A stub leaves every other register, the flags and the live part of the stack as the instruction would.
    """

    reach: int  # How far the jump can go, in bytes.
    start: int  # Where the jump is written.

    @abstractmethod
    def stub(self, at: int) -> bytes:
        """The stub's code, to be loaded at the address `at`."""

    @abstractmethod
    def jump(self, to: int) -> bytes:
        """The bytes to write at `start`."""
