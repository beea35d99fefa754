"""What attributes and metadata say about values, instructions and calls."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import Flag

from fmacontract.ir.types import ValueType
from semantics.environment import Rounding
from semantics.float_classes import FloatClass as FloatClass

# Keys of `Function.attributes`.
DENORMAL, DENORMAL_F32 = "denormal-fp-math", "denormal-fp-math-f32"

Range = tuple[int, int]  # From the first bit pattern up to, but without, the second. It may wrap around.


class Access(Flag):
    NONE = 0
    READ = 1
    WRITE = 2
    READWRITE = READ | WRITE


@dataclass(frozen=True, slots=True)
class ValueAttributes:
    """Of a parameter, an argument, a result or a loaded value."""

    noundef: bool = False
    excluded_classes: FloatClass = FloatClass.NONE
    ranges: tuple[Range, ...] = ()  # If any, a value outside all of them is poison.
    nonnull: bool = False
    noalias: bool = False
    alignment: int = 1
    dereferenceable: int = 0  # In bytes.
    access: Access = Access.READWRITE  # What may be done through this pointer.
    may_be_captured: bool = True
    is_returned: bool = False
    by_value: ValueType | None = None  # The callee gets its own copy of what this points to.
    passing: frozenset[str] = frozenset()  # Of zeroext, signext, inreg and sret.
    others: frozenset[str] = frozenset()  # Every other attribute, in one spelling: `initializes((0,4))`.


NO_ATTRIBUTES = ValueAttributes()


@dataclass(frozen=True, slots=True)
class Effects:
    """What a function or a call may do. The default promises nothing."""

    argument_memory: Access = Access.READWRITE
    inaccessible_memory: Access = Access.READWRITE
    errno: Access = Access.READWRITE
    other_memory: Access = Access.READWRITE
    may_unwind: bool = True
    will_return: bool = False
    never_returns: bool = False
    is_speculatable: bool = False
    is_convergent: bool = False

    @property
    def memory(self) -> Access:
        return self.argument_memory | self.inaccessible_memory | self.errno | self.other_memory


ANY_EFFECTS = Effects()
NO_EFFECTS = Effects(Access.NONE, Access.NONE, Access.NONE, Access.NONE, may_unwind=False, will_return=True)


@dataclass(frozen=True, slots=True)
class Qualifiers:
    """What few instructions have, and most share the absence of."""

    result: ValueAttributes = NO_ATTRIBUTES  # A call's return attributes, or a load's !noundef, !range and kin.
    operands: tuple[ValueAttributes, ...] = ()  # Empty, or one for each argument.
    rounding: Rounding | None = None  # Where the instruction names its own.
    accuracy: float | None = None  # `!fpmath`, in ulps.
    # Other metadata that makes a promise, by kind: `tbaa`, `alias.scope`, `invariant.load`. Equal digests mean equal
    # nodes, also across modules. Hints and debug information are left out.
    annotations: Mapping[str, str] = field(default_factory=dict)

    def operand(self, index: int) -> ValueAttributes:
        return self.operands[index] if index < len(self.operands) else NO_ATTRIBUTES


UNQUALIFIED = Qualifiers()
