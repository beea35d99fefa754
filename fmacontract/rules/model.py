"""A rule, as the matcher and the prover read it."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from enum import StrEnum
from functools import cached_property
from itertools import product

from fmacontract.rules.versions import FIRST_OPERATIONS
from semantics.environment import DenormalMode, Environment, Rounding
from semantics.flags import NO_FLAGS, Flags, spell
from semantics.formats import BOOL, Format, Integer, Type
from semantics.operations import OPERATIONS, Detail

VALUE = "value"  # A name that matches anything.
CONSTANT = "constant"  # A name such as K or C1, which matches any constant.
LITERAL = "literal"


class Role(StrEnum):
    """Which of a rule's types a value has. A rule without conversions has only the wide format."""

    WIDE = "wide"
    NARROW = "narrow"
    BOOL = "i1"
    INTEGER = "integer"
    SHORT = "short"  # The narrower side of a conversion between integers.
    WIDE_BITS = "wide bits"  # The integer side of a bitcast.
    NARROW_BITS = "narrow bits"

    @property
    def is_float(self) -> bool:
        return self in (Role.WIDE, Role.NARROW)


@dataclass(eq=False)
class Node:
    """`op` is VALUE, CONSTANT, LITERAL or an operation. `name` is unique within a rule; bindings go by name."""

    op: str
    name: str
    args: tuple["Node", ...] = ()
    flags: Flags = NO_FLAGS
    detail: str = ""  # A literal's text, a comparison's predicate or a mask of classes.
    role: Role = Role.WIDE
    rounding: Rounding | None = None

    @property
    def is_constant(self) -> bool:
        """True also for an operation on constants, which the combiner folds."""
        return not any(node.op == VALUE for node in nodes_under([self]))

    def __str__(self) -> str:
        if not self.args:
            return self.detail or self.name
        operands, predicate = [arg.as_operand() for arg in self.args], self.detail
        if OPERATIONS[self.op].detail is Detail.CLASS_MASK:
            operands, predicate = [*operands, self.detail], ""
        integer_flags = [flag for flag in OPERATIONS[self.op].integer_flags if flag in self.flags]
        words = self.op, spell(self.flags), *integer_flags, self.rounding, predicate, ", ".join(operands)
        return " ".join(filter(None, words))

    def as_operand(self) -> str:
        if not self.args:
            return str(self)
        return f"({self})" if self.name.isdigit() else self.name


def nodes_under(roots: Iterable[Node]) -> list[Node]:
    """Every node once, operands first. The reader bounds the depth."""
    found: dict[Node, None] = {}

    def visit(node: Node) -> None:
        if node not in found:
            for arg in node.args:
                visit(arg)
            found[node] = None

    for root in roots:
        visit(root)
    return list(found)


@dataclass(frozen=True)
class Test:
    """One word of the guard vocabulary with its arguments: values, types, or words such as `half`."""

    __test__ = False  # Not one of pytest's.

    name: str
    args: tuple[Node | str, ...] = ()  # A type is a Role, which is a string.
    negated: bool = False

    @property
    def values(self) -> tuple[Node, ...]:
        return tuple(arg for arg in self.args if isinstance(arg, Node))


@dataclass(frozen=True)
class Guard:
    """Holds when any of its tests does."""

    tests: tuple[Test, ...]
    text: str

    def __str__(self) -> str:
        return self.text


@dataclass(frozen=True)
class Setting:
    """The types and modes in which a rule is applied or proved."""

    wide: Format
    narrow: Format | None
    environment: Environment
    integer: Integer | None = None
    short: Integer | None = None
    rounding: Rounding = Rounding.NEAREST_EVEN  # Of the operations that name none.

    def format(self, role: str) -> Format:
        return self.narrow if self.narrow is not None and role in (Role.NARROW, Role.NARROW_BITS) else self.wide

    def type(self, role: Role) -> Type:
        if role in (Role.WIDE_BITS, Role.NARROW_BITS):
            return Integer(self.format(role).width)
        if role.is_float:
            return self.format(role)
        return {Role.INTEGER: self.integer, Role.SHORT: self.short}.get(role) or BOOL

    def mode(self, role: str) -> DenormalMode:
        return self.environment.mode(self.format(role))

    @property
    def formats(self) -> str:
        return f"{self.narrow} to {self.wide}" if self.narrow else str(self.wide)

    @property
    def integers(self) -> str:
        return " to ".join(str(type_) for type_ in (self.short, self.integer) if type_)


class Promise(StrEnum):
    """What a rule claims."""

    EXACT = "exact"
    CONTRACTION = "contraction"  # Allowed, through no licence but contract, fmuladd and flush.
    ALLOWED = "allowed"
    ULPS = "ulps"


@dataclass(frozen=True, eq=False)
class Rule:
    """One variant of a written rule: `fuse-add/mad` has the `family` fuse-add and is `fused` with mad."""

    name: str
    family: str
    source: Node
    target: Node
    file: str
    line: int
    fused: str = ""  # What the word `fused` stands for, where the rule has it.
    claim: Promise = Promise.ALLOWED
    ulps: int | None = None
    expect_refuted: bool = False
    requires: tuple[Guard, ...] = ()  # Legality: the prover and the combiner read these.
    prefer: tuple[Guard, ...] = ()  # Profit: only the combiner reads these.
    version: int = 1  # Of the language. In version 1 all NaNs are equal, and no operand is poison.

    @cached_property
    def nodes(self) -> list[Node]:
        """Those of the source, the target and the legality guards."""
        tested = [value for guard in self.requires for test in guard.tests for value in test.values]
        return nodes_under([self.source, self.target, *tested])

    @cached_property
    def roles(self) -> frozenset[Role]:
        return frozenset(node.role for node in self.nodes)

    @cached_property
    def converts(self) -> bool:
        """Whether the rule has two formats."""
        return Role.NARROW in self.roles

    @cached_property
    def has_floats(self) -> bool:
        return any(role.is_float for role in self.roles)

    @cached_property
    def is_plain_arithmetic(self) -> bool:
        """Whether its sides have only what the combiner matches and writes."""
        if not self.has_floats or not self.roles <= {Role.WIDE, Role.NARROW, Role.BOOL}:
            return False
        return all(node.op in (*FIRST_OPERATIONS, VALUE, CONSTANT, LITERAL) and node.rounding is None
                   and (node.op != LITERAL or node.role.is_float) for node in nodes_under([self.source, self.target]))

    def tests(self, name: str) -> list[Test]:
        return [test for guard in self.requires for test in guard.tests if test.name == name]

    @cached_property
    def patterns(self) -> tuple[Node, ...]:
        """The source in every order of its commutative operands: as written first, outer swaps last."""
        nodes = nodes_under([self.source])
        swappable = [node for node in reversed(nodes) if commutes(node)]
        patterns = []
        for choice in product((False, True), repeat=len(swappable)):
            swapped = dict(zip(swappable, choice, strict=True))
            copies: dict[Node, Node] = {}
            for node in nodes:
                args = [copies[arg] for arg in node.args]
                if swapped.get(node):
                    args[:2] = args[1], args[0]
                copies[node] = replace(node, args=tuple(args))
            patterns.append(copies[self.source])
        return tuple(patterns)

    def __str__(self) -> str:
        return spelled(self.source, self.target)


def spelled(*sides: Node) -> str:
    """On one line: the named operations first, then the sides with `=>` between them."""
    nodes = nodes_under(sides)
    named = dict.fromkeys(arg for node in nodes for arg in node.args if arg.args and not arg.name.isdigit())
    return "; ".join([*(f"{node.name} = {node}" for node in nodes if node in named), " => ".join(map(str, sides))])


def commutes(node: Node) -> bool:
    return bool(node.args) and OPERATIONS[node.op].commutative and node.args[0] is not node.args[1]
