"""The form of a meaning: a function from an issue and its operands to the result, as terms.

A floating-point operand is a Term, a packed one that is read whole is a pair of them, and any other is Bits.
"""

from collections.abc import Callable
from dataclasses import dataclass

from fmacontract.ir.bits import Bits
from fmacontract.machine.amdgpu.datapath import Datapath
from fmacontract.machine.amdgpu.instructions import GcnInstruction
from semantics.formats import Format
from semantics.terms import Term


@dataclass(frozen=True)
class Issue:
    """One instruction on its way through the datapath."""

    path: Datapath
    instruction: GcnInstruction
    argument: str  # What follows the colon in the table's meaning.

    @property
    def format(self) -> Format:
        """The format of the result."""
        fmt = self.instruction.row.results[0].format
        assert fmt is not None
        return fmt

    @property
    def width(self) -> int:
        return self.instruction.row.results[0].width


Value = Term | Bits
Meaning = Callable[..., Value | tuple[Value, ...]]
