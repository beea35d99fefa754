"""The typed program: an SSA graph of values, in blocks, functions and a module.

Arithmetic is a plain `Instruction`; `fmacontract.ir.instructions` has the other kinds.
"""

import re
from bisect import bisect_right
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, TypeVar

from fmacontract.ir.attributes import ANY_EFFECTS, NO_ATTRIBUTES, UNQUALIFIED, Effects, ValueAttributes
from fmacontract.ir.layout import Layout, layout_of
from fmacontract.ir.names import plain_name, spelled
from fmacontract.ir.places import Location, Place
from fmacontract.ir.types import OTHER, POINTER, ValueType
from fmacontract.support.errors import InputError
from semantics.environment import Rounding
from semantics.flags import NO_FLAGS, Flags

Span = tuple[int, int]
UNDEF, POISON, OPAQUE = "undef", "poison", "opaque"


class Value:
    """`spelling` is the value as an operand: `%p`, `%"a b"`, `1.0`. `users` has one entry per use."""

    __slots__ = ("spelling", "type", "users")
    spelling: str
    type: ValueType
    users: list["Instruction"]

    @property
    def name(self) -> str:
        """The name without its `%` and quotes."""
        return plain_name(self.spelling)

    def add_user(self, user: "Instruction") -> None:
        self.users.append(user)

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.spelling}>"


class Constant(Value):
    """`bits` has one entry per lane: bits, UNDEF, POISON or, for a constant expression, OPAQUE.

    What is not a number has one entry, and 0 is a null pointer or an aggregate of zeros. `splat` is the bits that
    every lane has, or None. Constants do not track their users.
    """

    __slots__ = ("bits", "splat")

    def __init__(self, type_: ValueType, bits: tuple[int | str, ...], spelling: str = "") -> None:
        self.spelling = spelling  # Empty for a new constant: the editor spells it in the module's dialect.
        self.type = type_
        self.users = []
        self.bits = bits
        self.splat = bits[0] if isinstance(bits[0], int) and len(set(bits)) == 1 else None

    def add_user(self, user: "Instruction") -> None:
        pass


class Aggregate(Constant):
    """A constant structure or array, member by member."""

    __slots__ = ("members",)

    def __init__(self, type_: ValueType, members: tuple[Constant, ...], spelling: str = "") -> None:
        super().__init__(type_, (OPAQUE,), spelling)
        self.members = members


class GlobalAddress(Constant):
    """The address of `module.symbols[symbol]`, plus an offset in bytes."""

    __slots__ = ("offset", "symbol")

    def __init__(self, symbol: str, offset: int = 0, type_: ValueType = POINTER, spelling: str = "") -> None:
        super().__init__(type_, (OPAQUE,), spelling or spelled("@", symbol))
        self.symbol = symbol
        self.offset = offset


@dataclass(frozen=True)
class Global:
    """A variable, a constant table or a function."""

    name: str
    size: int | None = None  # In bytes; None for a function, or where another module decides.
    alignment: int = 1
    is_constant: bool = False
    is_function: bool = False
    # The initial contents, where they are all numbers and no other definition can take this one's place.
    data: bytes | None = None
    is_distinct: bool = True  # False for what may be null or another name of some other global.
    is_private: bool = False  # No other module can name it.
    address_space: int = 0
    digest: str = ""  # Equal for equal definitions, also across modules.
    is_thread_local: bool = False


class Parameter(Value):
    """A function's parameter, or a name that a snippet does not define. `text` is its type and attributes."""

    __slots__ = ("attributes", "text")

    def __init__(self, spelling: str, type_: ValueType, text: str = "",
                 attributes: ValueAttributes = NO_ATTRIBUTES) -> None:
        self.spelling = spelling
        self.type = type_
        self.users = []
        self.text = text
        self.attributes = attributes


class Instruction(Value):
    """An instruction that `is_arithmetic` computes on numbers, lane by lane, and has no other effect.

    Its `op` is a key of `semantics.operations.OPERATIONS` (so `fma`, not `call`), or moves lanes: `extractelement`,
    `insertelement`, `shufflevector`. `detail` is a predicate, an immediate, a lane's index or a shuffle's mask.
    `flags` has the fast-math flags, and an integer operation's nsw, nuw, exact, disjoint, nneg and samesign.

    Other instructions may have the same `op`, so test `is_arithmetic` first. `start` and `end` are offsets in the
    module's text or, for machine code, addresses.
    """

    __slots__ = ("block", "detail", "end", "flags", "is_arithmetic", "op", "operands", "qualifiers", "start")
    block: "Block"

    def __init__(self, spelling: str, op: str, type_: ValueType, operands: list[Value], block: "Block | None" = None,
                 start: int = 0, end: int = 0, flags: Flags = NO_FLAGS, detail: Any = None,
                 is_arithmetic: bool = True) -> None:
        self.spelling = spelling  # Empty without a result.
        self.op = op
        self.type = type_
        self.operands = operands
        self.users = []
        if block is not None:
            self.block = block
        self.start = start
        self.end = end
        self.flags = flags
        self.detail = detail
        self.is_arithmetic = is_arithmetic
        self.qualifiers = UNQUALIFIED

    def enter(self, block: "Block") -> None:
        """Called by `Block.append`."""
        self.block = block
        for operand in self.operands:
            operand.add_user(self)

    @property
    def callee(self) -> str | None:
        """The function that a call names, such as `expf`."""
        return self.detail if not self.is_arithmetic and self.op in ("call", "invoke", "callbr") else None

    @property
    def rounding(self) -> Rounding | None:
        return self.qualifiers.rounding

    @property
    def function(self) -> "Function":
        return self.block.function

    @property
    def line(self) -> int:
        """In the file that was read, not in the source code."""
        return self.block.function.module.origin.line(self)

    @property
    def text(self) -> str:
        """The instruction as it was read: for showing, never for deciding."""
        return self.block.function.module.origin.text(self)

    @property
    def place(self) -> Place | None:
        return self.block.function.module.origin.place(self)

    @property
    def location(self) -> Location | None:
        """For inlined code, the place in the inlined function."""
        place = self.place
        return place.location if place else None


class Origin:
    """What a module was read from. Only reports ask, so a front end looks each answer up when it is wanted."""

    def line(self, instruction: Instruction) -> int:
        return instruction.function.module.line_of(instruction.start)

    def text(self, instruction: Instruction) -> str:
        return instruction.function.module.text[instruction.start:instruction.end]

    def place(self, instruction: Instruction) -> Place | None:
        return None

    def variable_names(self, function: "Function") -> dict[Value, str]:
        """What the source code calls the function's values. A variable in memory names its address."""
        return {}


_AnyInstruction = TypeVar("_AnyInstruction", bound=Instruction)


@dataclass(eq=False, slots=True)
class Block:
    spelling: str  # As an operand: `%entry`.
    function: "Function" = field(repr=False)
    instructions: list[Instruction] = field(default_factory=list, repr=False)
    successors: list["Block"] = field(default_factory=list, repr=False)

    @property
    def name(self) -> str:
        return plain_name(self.spelling)

    def append(self, instruction: _AnyInstruction) -> _AnyInstruction:
        """Also links the instruction to its operands, and a terminator's block to its successors."""
        instruction.enter(self)
        self.instructions.append(instruction)
        return instruction


@dataclass(eq=False, slots=True, repr=False)
class Function:
    """A definition, or the bare instructions of a snippet. The first block is the entry.

    `attributes` holds those of the header and its groups, without quotes: `{"target-cpu": "gfx900", "strictfp": ""}`.
    `denormal_fpenv(...)` appears as the two string attributes that it replaced.
    """

    name: str
    module: "Module"
    start: int = 0
    parameters_end: int = 0
    body: int = 0  # Where the header ends.
    end: int = 0
    prefix: str = ""  # From `define` to the name: linkage, calling convention, return attributes and type.
    suffix: str = ""  # From the parameters to the body: attributes, section, metadata.
    return_type: ValueType = OTHER
    result_attributes: ValueAttributes = NO_ATTRIBUTES
    convention: str = "ccc"
    effects: Effects = ANY_EFFECTS
    parameters: list[Parameter] = field(default_factory=list)
    variadic: bool = False
    is_private: bool = False  # No other module can name it.
    is_replaceable: bool = False  # The linker may take another module's definition instead.
    blocks: list[Block] = field(default_factory=list)
    attributes: dict[str, str] = field(default_factory=dict)
    is_machine_code: bool = False  # Lifted: it has no poison, licences or undefined behaviour, and flushes as written.
    library_code: frozenset[Instruction] = frozenset()  # Inlined from a maths library: its fmas were written as such.
    caveats: tuple[str, ...] = ()  # Unverified facts about the hardware that a lifted function leans on.
    names: dict[str, Value | Block] = field(default_factory=dict)  # By spelling, in order of definition.
    records: list[Span] = field(default_factory=list)  # Debug records and `uselistorder`: not uses.
    implicit_numbers: bool = False  # Whether an instruction or a later block has a number that is not written.

    def instructions(self) -> list[Instruction]:
        return [instruction for block in self.blocks for instruction in block.instructions]

    @property
    def line(self) -> int:
        return self.module.line_of(self.start)

    @property
    def result(self) -> Value | None:
        """The number that the only `ret` gives, or the last arithmetic of a snippet without one."""
        last = [block.instructions[-1] for block in self.blocks if block.instructions]
        returns = [instruction for instruction in last if instruction.op == "ret"]
        if not returns and self.module.is_snippet:
            return next((i for i in reversed(self.instructions()) if i.is_arithmetic), None)
        if len(returns) == 1 and returns[0].operands and returns[0].operands[0].type.is_number:
            return returns[0].operands[0]
        return None

    def __repr__(self) -> str:
        return f"<Function @{self.name}>"


@dataclass(eq=False, repr=False)
class Module:
    """`text` is what spans point into: the user's own, or LLVM's print of their bitcode."""

    name: str
    text: str = ""
    functions: list[Function] = field(default_factory=list)
    triple: str | None = None
    datalayout: str = ""
    is_snippet: bool = False
    llvm_version: int | None = None  # Of the LLVM that wrote it, at least, where the text shows that.
    symbols: Mapping[str, Global] = field(default_factory=dict)  # By plain name.
    origin: Origin = field(default_factory=Origin)
    declarations: dict[str, Span] = field(default_factory=dict)  # By plain name, as are globals.
    globals: dict[str, Span] = field(default_factory=dict)
    types: dict[str, Span] = field(default_factory=dict)  # By spelling. These three spans start after the `=`.
    metadata: dict[str, Span] = field(default_factory=dict)
    attribute_groups: dict[str, Span] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    @property
    def layout(self) -> Layout:
        return layout_of(self.datalayout)

    @cached_property
    def line_starts(self) -> list[int]:
        return [0, *(match.end() for match in re.finditer("\n", self.text))]

    def line_of(self, offset: int) -> int:
        return bisect_right(self.line_starts, offset)

    def error(self, message: str, offset: int) -> InputError:
        line = self.line_of(offset)
        return InputError(message, self.name, line, offset - self.line_starts[line - 1] + 1)

    def source(self, span: Span) -> str:
        return self.text[span[0]:span[1]]

    def function(self, name: str | None = None) -> Function:
        """The function of that name; with none, the only one."""
        found = [function for function in self.functions if name is None or function.name == name.removeprefix("@")]
        if len(found) == 1:
            return found[0]
        if not self.functions:
            raise InputError("no function is defined here", self.name)
        problem = "name one function with --function" if name is None else f"no function is named '{name}'"
        names = ", ".join(function.name for function in self.functions[:20])
        if len(self.functions) > 20:
            names += ", ..."
        raise InputError(f"{problem}; this file defines {names}", self.name)

    def __repr__(self) -> str:
        return f"<Module {self.name}>"
