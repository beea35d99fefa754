"""What each version of the rule language can say. Version 1 is frozen, so that its files keep their meaning."""

from collections.abc import Collection

from semantics.flags import FLAG_NAMES
from semantics.operations import OPERATIONS

VERSIONS = (1, 2)
UNSTATED_VERSION = 1
FUSED = "fused"
TYPE_WORDS = ("type", "wide", "narrow")

FIRST_OPERATIONS = ("fadd", "fsub", "fmul", "fdiv", "sqrt", "fma", "fmuladd", "mad", "minnum", "maxnum", "minimum",
                    "maximum", "floor", "ceil", "ftrunc", "round", "roundeven", "fpext", "fptrunc", "canonicalize",
                    "fneg", "fabs", "copysign", "select", "fcmp")
# No later operation is reserved: adding one must not break a file that gave a value its name.
RESERVED = frozenset((*FIRST_OPERATIONS, *FLAG_NAMES, *TYPE_WORDS, FUSED, "fast"))


def operations_of(version: int) -> Collection[str]:
    return FIRST_OPERATIONS if version == 1 else OPERATIONS
