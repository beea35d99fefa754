"""Where a function's values go, by whole registers: far cheaper to make than the typed program, and far coarser."""

from collections.abc import Iterable
from enum import Enum, auto


class Derivation(Enum):
    COPY = auto()  # Holds parts of its operands, perhaps negated or in another format. With none, it is an input.
    MERGE = auto()  # Is one of its operands, by the path taken.
    SUM = auto()
    PRODUCT = auto()
    FUSED = auto()  # Of two factors and an addend, in that order.
    OTHER = auto()  # Any other arithmetic on floats, such as a comparison, a root or a maths call.


class SketchValue:
    """It may stand for several values of the program, and may have operands that those lack.

    It `negates` if it subtracts, changes a sign or is a constant that may be negative.
    """

    __slots__ = ("derivation", "negates", "operands")

    def __init__(self, derivation: Derivation, operands: Iterable["SketchValue"] = (), negates: bool = False) -> None:
        self.derivation, self.operands, self.negates = derivation, list(operands), negates
