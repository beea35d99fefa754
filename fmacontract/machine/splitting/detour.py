"""The code that stands in for one fused instruction."""

from abc import ABC, abstractmethod


class Detour(ABC):
    """A jump, written over the instruction, to a stub that multiplies, adds and jumps back.

    A stub leaves every other register, the flags and the live part of the stack as the instruction would.
    """

    reach: int  # How far the jump can go, in bytes.
    start: int  # Where the jump is written.
    constants = b""  # What the stubs of this architecture read.

    @abstractmethod
    def stub(self, at: int, constants_at: int, following: int | None) -> bytes:
        """The code to load at `at`. It may run on into the next stub, which is for the instruction at `following`."""

    @abstractmethod
    def jump_back(self, at: int) -> bytes:
        """Written over the stub at `at` while the instruction is not split."""

    @abstractmethod
    def jump(self, to: int) -> bytes:
        """The bytes to write at `start`."""
