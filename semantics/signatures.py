"""Which types an operation takes and gives."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, auto

from semantics.formats import BOOL, Format, Integer, Type


class TypeSlot(Enum):
    """A type variable: within one signature, the same slot is the same type."""

    FLOAT = auto()
    OTHER_FLOAT = auto()
    INTEGER = auto()
    OTHER_INTEGER = auto()
    ANY = auto()
    OTHER = auto()
    BOOL = auto()

    @property
    def is_float(self) -> bool:
        return self in (TypeSlot.FLOAT, TypeSlot.OTHER_FLOAT)

    @property
    def is_integer(self) -> bool:
        return self in (TypeSlot.INTEGER, TypeSlot.OTHER_INTEGER, TypeSlot.BOOL)

    def admits(self, type_: Type) -> bool:
        if self is TypeSlot.BOOL:
            return type_ == BOOL
        return not self.is_integer if isinstance(type_, Format) else not self.is_float


class Resizing(Enum):
    """How the result's width relates to the first operand's."""

    FREE = auto()
    WIDENS = auto()
    NARROWS = auto()
    KEEPS = auto()
    WHOLE_BYTE_PAIRS = auto()

    def admits(self, operand: Type, result: Type) -> bool:
        if self is Resizing.WIDENS:
            return result.width > operand.width
        if self is Resizing.NARROWS:
            return result.width < operand.width
        if self is Resizing.KEEPS:
            # x86_fp80 stores a bit that its values here leave out.
            return result.width == operand.width == result.stored_width == operand.stored_width
        return self is Resizing.FREE or (isinstance(result, Integer) and result.width % 16 == 0)


@dataclass(frozen=True)
class Signature:
    operands: tuple[TypeSlot, ...]
    result: TypeSlot
    resizing: Resizing = Resizing.FREE

    @property
    def converts(self) -> bool:
        """Whether the result's type must be stated, since no operand has it."""
        return self.result is not TypeSlot.BOOL and self.result not in self.operands

    def admits(self, operands: Sequence[Type], result: Type) -> bool:
        if len(operands) != len(self.operands):
            return False
        bound: dict[TypeSlot, Type] = {}
        for slot, type_ in zip((*self.operands, self.result), (*operands, result), strict=True):
            if not slot.admits(type_) or bound.setdefault(slot, type_) != type_:
                return False
        return self.resizing.admits(operands[0], result)


def on_floats(arity: int) -> Signature:
    return Signature((TypeSlot.FLOAT,) * arity, TypeSlot.FLOAT)


def on_integers(arity: int) -> Signature:
    return Signature((TypeSlot.INTEGER,) * arity, TypeSlot.INTEGER)
