"""What every lifter is given and what it gives back. A lifter is a function `lift(listing, signature) -> Lifted`."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field

from fmacontract.ir.bits import Bits
from fmacontract.machine.listings import Line as Line
from fmacontract.machine.listings import Listing as Listing
from fmacontract.targets.cpus import Target
from semantics.environment import Environment
from semantics.formats import Integer, Type
from semantics.terms import Term, apply


@dataclass(frozen=True)
class Shape:
    element: Type
    count: int | None = None  # The lanes of a vector; None for a scalar.

    @property
    def lanes(self) -> int:
        return self.count or 1

    @property
    def width(self) -> int:
        return self.element.width * self.lanes

    def __str__(self) -> str:
        return f"<{self.count} x {self.element}>" if self.count else str(self.element)

    def read(self, bits: Bits) -> tuple[Term, ...]:
        return tuple(bits.cut(0, self.width).lanes(self.element))


@dataclass(frozen=True)
class Argument:
    shape: Shape
    lanes: tuple[Term, ...]  # Input terms.
    attributes: frozenset[str] = frozenset()  # Of inreg, zeroext, signext and unused.

    def bits(self) -> Bits:
        """As passed: a small integer is extended to 32 bits if its attributes say so."""
        lanes = self.lanes
        for attribute, op in (("zeroext", "zext"), ("signext", "sext")):
            if attribute in self.attributes and self.shape.width < 32:
                lanes = (apply(op, lanes[0], to=Integer(32)),)
        return Bits.of(*lanes)


@dataclass(frozen=True)
class Signature:
    """What the IR says about a leaf function, from which its calling convention follows."""

    arguments: tuple[Argument, ...]
    result: Shape
    target: Target
    environment: Environment
    convention: str = "ccc"
    attributes: Mapping[str, str] = field(default_factory=dict)  # The function's string attributes.


@dataclass(frozen=True)
class Lifted:
    """Each computed term's label is the text of its instruction, which is how a report names those at fault."""

    outputs: tuple[Term, ...]  # One for each lane of the result.
    environment: Environment | None = None  # Where the instructions choose another mode than the function's.
    caveats: tuple[str, ...] = ()  # Unverified facts about the hardware that the terms lean on.
    alternatives: tuple[tuple[Term, ...], ...] = ()  # Other outputs, where the manuals leave the meaning open.


class Unliftable(Exception):
    """Something without a model. It becomes the verdict `unsupported`."""

    def __init__(self, what: str, line: Line | None = None) -> None:
        super().__init__(what, line)
        self.what, self.line = what, line

    def __str__(self) -> str:
        return f"{self.what}: '{self.line.text}' ({self.line.where})" if self.line else self.what


class UnknownHardware(Unliftable):
    """An instruction whose result on the real machine is not known. It becomes the verdict `unknown`."""


@contextmanager
def reading(line: Line) -> Iterator[None]:
    """Names the line in whatever goes wrong with it. Operands of the wrong number or size raise the built-in errors."""
    try:
        yield
    except Unliftable as error:
        raise Unliftable(error.what, error.line or line) from None
    except (ValueError, IndexError, KeyError, RecursionError):
        raise Unliftable("no model for these operands", line) from None
