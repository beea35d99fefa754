"""A module as an SSA graph whose instructions remember where they stand in the user's text."""

import re
from bisect import bisect_right
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from fmacontract.frontends.llvm.syntax import plain_name
from fmacontract.support.errors import InputError
from semantics.flags import NO_FLAGS, Flags
from semantics.formats import Format, Type

Span = tuple[int, int]


@dataclass(frozen=True, eq=False, slots=True)
class ValueType:
    """Made once each, so compared by identity. `scalar` is None for OTHER alone."""

    text: str
    scalar: Type | None
    lanes: int = 1  # The least number, where scalable.
    is_vector: bool = False
    scalable: bool = False

    @property
    def element(self) -> Type:
        assert self.scalar is not None
        return self.scalar

    @property
    def is_float(self) -> bool:
        return isinstance(self.scalar, Format)

    def __str__(self) -> str:
        return self.text


# Pointers, aggregates, void, fp128 and the like; also the result of an opaque instruction that no arithmetic reads.
OTHER = ValueType("a type without arithmetic", None)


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

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.spelling}>"


class Constant(Value):
    """`bits` has one entry per lane: bits, or "undef", "poison" or, for a constant expression, "opaque".

    `splat` is the bits that every lane has, or None. Constants do not track their users.
    """

    __slots__ = ("bits", "splat")

    def __init__(self, type_: ValueType, bits: tuple[int | str, ...], spelling: str = "") -> None:
        self.spelling = spelling  # Empty for a new constant: the editor spells it in the module's dialect.
        self.type = type_
        self.users = []
        self.bits = bits
        self.splat = bits[0] if isinstance(bits[0], int) and len(set(bits)) == 1 else None


class Parameter(Value):
    """A function's parameter, or a name that a snippet does not define. `text` is its type and attributes."""

    __slots__ = ("text",)

    def __init__(self, spelling: str, type_: ValueType, text: str = "") -> None:
        self.spelling = spelling
        self.type = type_
        self.users = []
        self.text = text


class Instruction(Value):
    """A modelled instruction has a meaning here; any other is opaque, and its result is a free input.

    Modelled: `op` is a key of `semantics.operations.OPERATIONS` (so `fma`, not `call`), `ret` with an arithmetic
    value, or one of LANE_MOVES; `operands` are all there, constants too; `detail` is a comparison's predicate, a
    lane's index or a shuffle's mask.

    Opaque: `op` is LLVM's opcode, which may also be a key of OPERATIONS (`fadd` on fp128, `add nsw`), so test
    `modelled` first; `operands` are the local values that it names, in order; `detail` is a call's callee.
    """

    __slots__ = ("block", "detail", "end", "flags", "modelled", "op", "operands", "start")

    def __init__(self, spelling: str, op: str, type_: ValueType, operands: list[Value], block: "Block", start: int,
                 end: int, flags: Flags = NO_FLAGS, detail: Any = None, modelled: bool = True) -> None:
        self.spelling = spelling  # Empty without a result.
        self.op = op
        self.type = type_
        self.operands = operands
        self.users = []
        self.block = block
        self.start = start
        self.end = end
        self.flags = flags
        self.detail = detail
        self.modelled = modelled

    @property
    def callee(self) -> str | None:
        """The function that an opaque call names, such as `expf` or `llvm.experimental.constrained.fmul.f32`."""
        return None if self.modelled else self.detail

    @property
    def function(self) -> "Function":
        return self.block.function

    @property
    def line(self) -> int:
        return bisect_right(self.block.function.module.line_starts, self.start)

    @property
    def text(self) -> str:
        """The instruction as it was read."""
        return self.block.function.module.text[self.start:self.end]


@dataclass(eq=False, slots=True)
class Block:
    spelling: str  # As an operand: `%entry`.
    function: "Function" = field(repr=False)
    instructions: list[Instruction] = field(default_factory=list, repr=False)
    successors: list["Block"] = field(default_factory=list, repr=False)

    @property
    def name(self) -> str:
        return plain_name(self.spelling)


@dataclass(eq=False, slots=True, repr=False)
class Function:
    """A definition, or the bare instructions of a snippet.

    `attributes` holds those of the header and its groups, without quotes: `{"target-cpu": "gfx900", "strictfp": ""}`.
    `denormal_fpenv(...)` appears as the two string attributes that it replaced.
    """

    name: str
    module: "Module"
    start: int
    body: int = 0  # Where the header ends.
    end: int = 0
    prefix: str = ""  # From `define` to the name: linkage, calling convention, return attributes and type.
    suffix: str = ""  # From the parameters to the body: attributes, section, metadata.
    return_type: ValueType = OTHER
    parameters: list[Parameter] = field(default_factory=list)
    variadic: bool = False
    blocks: list[Block] = field(default_factory=list)
    attributes: dict[str, str] = field(default_factory=dict)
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
        """The arithmetic value of the only `ret`, or the last arithmetic of a snippet without one."""
        last = [block.instructions[-1] for block in self.blocks if block.instructions]
        returns = [instruction for instruction in last if instruction.op == "ret"]
        if not returns and self.module.is_snippet:
            return next((i for i in reversed(self.instructions()) if i.modelled), None)
        return returns[0].operands[0] if len(returns) == 1 and returns[0].modelled else None

    def __repr__(self) -> str:
        return f"<Function @{self.name}>"


@dataclass(eq=False, repr=False)
class Module:
    """`text` is what spans point into: the user's own, or LLVM's print of their bitcode."""

    name: str
    text: str
    functions: list[Function] = field(default_factory=list)
    triple: str | None = None
    datalayout: str = ""
    is_snippet: bool = False
    declarations: dict[str, Span] = field(default_factory=dict)  # By plain name, as are globals.
    globals: dict[str, Span] = field(default_factory=dict)
    types: dict[str, Span] = field(default_factory=dict)  # By spelling. These three spans start after the `=`.
    metadata: dict[str, Span] = field(default_factory=dict)
    attribute_groups: dict[str, Span] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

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
        raise InputError(f"{problem}; this file defines {names}{', ...' * (len(self.functions) > 20)}", self.name)

    def __repr__(self) -> str:
        return f"<Module {self.name}>"
