"""Integer operations on bit patterns. They wrap, and a shift by the width or more moves every bit out.

Dividing by zero gives all ones and leaves the dividend as the remainder, as in SMT-LIB.
"""

import operator
from collections.abc import Callable

ORDERS = {"eq": operator.eq, "ne": operator.ne, "lt": operator.lt, "le": operator.le, "gt": operator.gt,
          "ge": operator.ge}
WRAPPING: dict[str, Callable[..., int]] = {"add": operator.add, "sub": operator.sub, "mul": operator.mul,
                                           "and": operator.and_, "or": operator.or_, "xor": operator.xor}


def as_signed(bits: int, width: int) -> int:
    return bits - (bits >> width - 1 << width)


def integer_range(width: int, signed: bool) -> range:
    return range(-(1 << width - 1), 1 << width - 1) if signed else range(1 << width)


def compute(op: str, result_width: int, width: int, a: int, b: int = 0) -> int:
    """One of the primitives that every kernel has, or one of icmp's predicates."""
    if op in WRAPPING:
        value = WRAPPING[op](a, b)
    elif op == "udiv":
        value = a // b if b else -1
    elif op == "urem":
        value = a % b if b else a
    elif op == "shl":
        value = a << min(b, width)
    elif op in ("lshr", "zext", "trunc"):
        value = a >> b
    elif op in ("ashr", "sext"):
        value = as_signed(a, width) >> b
    elif op[0] == "s":
        value = ORDERS[op[1:]](as_signed(a, width), as_signed(b, width))
    else:
        value = ORDERS[op[-2:]](a, b)
    return int(value) & (1 << result_width) - 1
