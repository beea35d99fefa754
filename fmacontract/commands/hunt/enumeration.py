"""Every small multiply-add expression, without types or flags. It knows of no fault."""

from collections import Counter
from collections.abc import Iterator
from enum import StrEnum
from functools import cache
from itertools import product
from typing import NamedTuple

MAX_OPERATIONS = 4
MAX_INPUTS = 5
CONSTANTS = ("1", "-1", "2", "0")
_ARITY = {"fneg": 1, "fpext": 1, "fptrunc": 1, "fadd": 2, "fsub": 2, "fmul": 2, "fma": 3}
_COMMUTATIVE = ("fadd", "fmul", "fma")

Conversions = tuple[int, int, int]  # How many fpext, how many fptrunc, and how many of both are of a bare input.


class ExpressionTree(NamedTuple):
    """A leaf has no `args`, and its `op` is INPUT, AGAIN or one of CONSTANTS."""

    op: str
    args: tuple["ExpressionTree", ...] = ()

    def parts(self) -> Iterator["ExpressionTree"]:
        yield self
        for arg in self.args:
            yield from arg.parts()


INPUT = ExpressionTree("input")  # A new input at each place.
AGAIN = ExpressionTree("again")  # The first input, read a second time.


class Twist(StrEnum):
    """One change to a tree of distinct inputs."""

    PLAIN = "plain"
    CONSTANT = "constant"
    REPEAT = "repeat"
    FMULADD = "fmuladd"
    ABSOLUTE = "absolute"
    SWAP = "swap"


@cache
def shapes(operations: int, conversions: Conversions, twist: Twist) -> tuple[ExpressionTree, ...]:
    """Those with a multiplication. `operations` counts the conversions too."""
    if twist is not Twist.PLAIN:
        plain = shapes(operations, conversions, Twist.PLAIN)
        return tuple(dict.fromkeys(twisted for shape in plain for twisted in _twisted(shape, twist)))
    return tuple(_plain_shapes(operations).get(conversions, ()))


@cache
def _plain_shapes(operations: int) -> dict[Conversions, dict[ExpressionTree, None]]:
    found: dict[Conversions, dict[ExpressionTree, None]] = {}
    for shape in (*_trees(operations, narrow=False), *_trees(operations, narrow=True)):
        used = Counter(part.op for part in shape.parts())
        bare = sum(part.op in ("fpext", "fptrunc") and part.args == (INPUT,) for part in shape.parts())
        if used["fmul"] + used["fma"] and used[INPUT.op] <= MAX_INPUTS:
            found.setdefault((used["fpext"], used["fptrunc"], bare), {})[shape] = None
    return found


def conversion_counts(operations: int) -> list[Conversions]:
    return sorted(_plain_shapes(operations))


def is_narrow(shape: ExpressionTree) -> bool:
    """Whether the result has the narrower format, as the first conversion below it tells."""
    return next((part.op == "fptrunc" for part in shape.parts() if part.op in ("fpext", "fptrunc")), False)


@cache
def _trees(operations: int, narrow: bool) -> tuple[ExpressionTree, ...]:
    """One order of each commutative pair, and nothing that cancels at once, such as two negations."""
    if not operations:
        return (INPUT,)
    trees = []
    for op, arity in _ARITY.items():
        if op == ("fpext" if narrow else "fptrunc"):
            continue
        inner = narrow != (op in ("fpext", "fptrunc"))
        for sizes in product(range(operations), repeat=arity):
            if sum(sizes) == operations - 1:
                choices = product(*(_trees(size, inner) for size in sizes))
                trees += [ExpressionTree(op, args) for args in choices if _worth_trying(op, args)]
    return tuple(trees)


def _worth_trying(op: str, args: tuple[ExpressionTree, ...]) -> bool:
    if op in _COMMUTATIVE:
        return args[0] <= args[1]
    return (op, args[0].op) not in (("fneg", "fneg"), ("fptrunc", "fpext"))


def _twisted(shape: ExpressionTree, twist: Twist) -> Iterator[ExpressionTree]:
    """Every way to make the change at one place."""
    if twist is Twist.FMULADD and shape.op == "fma":
        yield shape._replace(op="fmuladd")
    elif twist is Twist.ABSOLUTE and shape.op == "fneg":
        yield shape._replace(op="fabs")
    elif twist is Twist.SWAP and shape.op in _COMMUTATIVE and shape.args[0] != shape.args[1]:
        yield shape._replace(args=(shape.args[1], shape.args[0], *shape.args[2:]))
    for index, arg in enumerate(shape.args):
        changed = list(_twisted(arg, twist))
        mirrored = shape.op in _COMMUTATIVE and index == 0 and arg == shape.args[1]
        if arg == INPUT and not mirrored and twist is Twist.REPEAT:
            changed = [AGAIN]
        elif arg == INPUT and not mirrored and twist is Twist.CONSTANT and len(shape.args) > 1:
            changed = [ExpressionTree(text) for text in CONSTANTS]
        yield from (shape._replace(args=(*shape.args[:index], new, *shape.args[index + 1:])) for new in changed)
