"""The instructions that are not arithmetic. Each is made without a block, and `Block.append` puts it in one."""

from collections.abc import Sequence
from enum import StrEnum
from typing import Any

from fmacontract.ir.attributes import ANY_EFFECTS, Effects
from fmacontract.ir.model import Block, Instruction, Value
from fmacontract.ir.types import POINTER, VOID, ValueType
from semantics.flags import NO_FLAGS, Flags


class _NotArithmetic(Instruction):
    __slots__ = ()

    def __init__(self, op: str, type_: ValueType, operands: Sequence[Value], flags: Flags = NO_FLAGS,
                 detail: Any = None) -> None:
        super().__init__("", op, type_, list(operands), flags=flags, detail=detail, is_arithmetic=False)


class Phi(_NotArithmetic):
    """`operands[i]` is the value when control comes from `predecessors[i]`."""

    __slots__ = ("predecessors",)

    def __init__(self, type_: ValueType, flags: Flags = NO_FLAGS) -> None:
        super().__init__("phi", type_, (), flags)
        self.predecessors: list[Block] = []

    def add_incoming(self, value: Value, predecessor: Block) -> None:
        """For a phi that is already in its block."""
        self.operands.append(value)
        self.predecessors.append(predecessor)
        value.add_user(self)


class Rearrangement(_NotArithmetic):
    """Only passes values on, in a way that lane-wise terms cannot say.

    `freeze`; `extractvalue` and `insertvalue`, whose `detail` is the path of indices; `extractelement` and
    `insertelement` with the index as the last operand; and `select`, `icmp`, `bitcast`, `ptrtoint`, `ptrtoaddr`,
    `inttoptr` and `addrspacecast` on what is not a number.
    """

    __slots__ = ()


class Address(_NotArithmetic):
    """The base, plus each index times its stride in bytes. Indices are signed; a field is its offset times 1.

    `flags` are among inbounds, nusw and nuw.
    """

    __slots__ = ("strides",)

    def __init__(self, base: Value, indices: Sequence[Value], strides: Sequence[int], flags: Flags = NO_FLAGS) -> None:
        super().__init__("getelementptr", base.type, (base, *indices), flags)
        self.strides = tuple(strides)

    @property
    def base(self) -> Value:
        return self.operands[0]

    @property
    def indices(self) -> list[Value]:
        return self.operands[1:]


class Alloca(_NotArithmetic):
    """`size` bytes on the stack, times the operand if there is one."""

    __slots__ = ("alignment", "size")

    def __init__(self, size: int, alignment: int, count: Value | None = None, type_: ValueType = POINTER) -> None:
        super().__init__("alloca", type_, [] if count is None else [count])
        self.size = size
        self.alignment = alignment


class MemoryAccess(_NotArithmetic):
    """`ordering` is an atomic access's, with its scope."""

    __slots__ = ("alignment", "is_volatile", "ordering")

    def __init__(self, op: str, type_: ValueType, operands: Sequence[Value], alignment: int, is_volatile: bool,
                 ordering: str | None) -> None:
        super().__init__(op, type_, operands)
        self.alignment = alignment
        self.is_volatile = is_volatile
        self.ordering = ordering

    @property
    def address(self) -> Value:
        return self.operands[-1]

    @property
    def is_plain(self) -> bool:
        return not self.is_volatile and self.ordering is None


class Load(MemoryAccess):
    __slots__ = ()

    def __init__(self, type_: ValueType, address: Value, alignment: int = 1, is_volatile: bool = False,
                 ordering: str | None = None) -> None:
        super().__init__("load", type_, (address,), alignment, is_volatile, ordering)


class Store(MemoryAccess):
    __slots__ = ()

    def __init__(self, value: Value, address: Value, alignment: int = 1, is_volatile: bool = False,
                 ordering: str | None = None) -> None:
        super().__init__("store", VOID, (value, address), alignment, is_volatile, ordering)

    @property
    def value(self) -> Value:
        return self.operands[0]


class Call(_NotArithmetic):
    """A call that is not itself an operation of the table. The declaration's attributes are merged into its own.

    The operands are the arguments, then those of the bundles, then, without a `callee`, the pointer that is called.
    `intrinsic` is the callee without its types: `llvm.memcpy`. `is_builtin` says that the callee's name may be
    taken for the C library's function.
    """

    __slots__ = ("argument_count", "bundles", "convention", "effects", "intrinsic", "is_builtin", "is_tail",
                 "is_variadic", "promises")

    def __init__(self, type_: ValueType, callee: str | Value, arguments: Sequence[Value],
                 effects: Effects = ANY_EFFECTS, flags: Flags = NO_FLAGS) -> None:
        if isinstance(callee, str):
            super().__init__("call", type_, arguments, flags, callee)
        else:
            super().__init__("call", type_, (*arguments, callee), flags)
        self.argument_count = len(arguments)
        self.effects = effects
        self.promises: frozenset[str] = frozenset()  # What its attributes say of the callee, beyond `effects`.
        self.intrinsic: str | None = None
        self.is_builtin = False
        self.is_tail = False  # Promises that the callee does not touch the caller's stack.
        self.is_variadic = False
        self.convention = "ccc"
        self.bundles: tuple[tuple[str, range], ...] = ()  # Each tag, and where its operands stand.

    @property
    def arguments(self) -> list[Value]:
        return self.operands[:self.argument_count]


class Exceptions(StrEnum):
    IGNORE = "ignore"
    MAY_TRAP = "maytrap"
    STRICT = "strict"


class Constrained(_NotArithmetic):
    """An operation of the table under `llvm.experimental.constrained`.

    Its `rounding` may be dynamic. A comparison that `is_signalling` raises an exception on a quiet NaN too.
    """

    __slots__ = ("exceptions", "is_signalling")

    def __init__(self, op: str, type_: ValueType, operands: Sequence[Value], exceptions: Exceptions,
                 flags: Flags = NO_FLAGS, detail: Any = None) -> None:
        super().__init__(op, type_, operands, flags, detail)
        self.exceptions = exceptions
        self.is_signalling = False


class Opaque(_NotArithmetic):
    """An instruction without a model: an unknown definition of its result, from the values that it reads.

    `op` is its opcode or mnemonic. As the last of a block, it may go on to any of the block's successors.
    A `detail` is equal for two that are the same but for their operands.
    """

    __slots__ = ("effects",)

    def __init__(self, op: str, type_: ValueType, operands: Sequence[Value], effects: Effects = ANY_EFFECTS,
                 flags: Flags = NO_FLAGS) -> None:
        super().__init__(op, type_, operands, flags)
        self.effects = effects


class Terminator(_NotArithmetic):
    """`targets` become the successors of its block."""

    __slots__ = ("targets",)

    def __init__(self, op: str, operands: Sequence[Value], targets: Sequence[Block]) -> None:
        super().__init__(op, VOID, operands)
        self.targets = list(targets)

    def enter(self, block: Block) -> None:
        super().enter(block)
        block.successors = self.targets


class Return(Terminator):
    __slots__ = ()

    def __init__(self, value: Value | None = None) -> None:
        super().__init__("ret", [] if value is None else [value], ())

    @property
    def value(self) -> Value | None:
        return self.operands[0] if self.operands else None


class Branch(Terminator):
    """To its one target or, with a condition, to the first if that holds and else to the second."""

    __slots__ = ()

    def __init__(self, targets: Sequence[Block], condition: Value | None = None) -> None:
        super().__init__("br", [] if condition is None else [condition], targets)

    @property
    def condition(self) -> Value | None:
        return self.operands[0] if self.operands else None


class Switch(Terminator):
    """The first target is the default; the others belong to `cases`, which are bit patterns."""

    __slots__ = ("cases",)

    def __init__(self, value: Value, cases: Sequence[int], targets: Sequence[Block]) -> None:
        super().__init__("switch", (value,), targets)
        self.cases = tuple(cases)

    @property
    def value(self) -> Value:
        return self.operands[0]


class Unreachable(Terminator):
    __slots__ = ()

    def __init__(self) -> None:
        super().__init__("unreachable", (), ())
