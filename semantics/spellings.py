"""Finds an operation by how LLVM, C or a vendor's library spells it. The caller checks types by its signature."""

import re
from collections.abc import Sequence
from functools import cache

from semantics.environment import Rounding
from semantics.formats import DOUBLE, FLOAT, FP128, X86_FP80, Type
from semantics.operations import OPERATIONS, STRUCTURES

INSTRUCTIONS = {row.instruction: op for op, row in OPERATIONS.items() if row.instruction}
ROUNDING_METADATA = {
    "round.tonearest": Rounding.NEAREST_EVEN, "round.tonearestaway": Rounding.NEAREST_AWAY,
    "round.towardzero": Rounding.TOWARD_ZERO, "round.downward": Rounding.DOWN, "round.upward": Rounding.UP,
    "round.dynamic": Rounding.DYNAMIC,
}

_INTRINSICS = {name: op for op, row in OPERATIONS.items() for name in row.intrinsics}
_C_FUNCTIONS = {name: op for op, row in OPERATIONS.items() for name in row.c}
_C_SUFFIXES = {"": (DOUBLE,), "f": (FLOAT,), "l": (X86_FP80, FP128, DOUBLE), "f128": (FP128,)}
_CONSTRAINED = "llvm.experimental.constrained."
_TYPE_SUFFIXES = re.compile(r"(?:\.(?:(?:nx)?v\d+)?(?:b?f|i|ppcf)\d+)+$")

_VENDORS_NAMES = {"ex2": "exp2", "lg2": "log2", "rsq": "rsqrt", "powr": "pow", "amdgcn.log": "log2"}
_MANGLED = re.compile(r"_Z(?:St)?(\d{1,3})(\w+)")
_DECORATED = re.compile(r"(?:llvm\.(?:amdgcn\.|nvvm\.)?|__nv_|__ocml_|__|_ZGV[a-zA-Z]{2}(?:\d+|x)v+_)?"
                        r"(?:native_|half_|fast_)?([a-z][a-z0-9]*)(?:\.[a-z0-9.]+|_b?f\d\d|_finite)?")


def without_types(callee: str) -> str:
    return _TYPE_SUFFIXES.sub("", callee)


@cache
def by_intrinsic(callee: str) -> str | None:
    """`exp` for `llvm.exp.v4f32`."""
    return _INTRINSICS.get(without_types(callee))


def by_structure(callee: str) -> tuple[str, ...] | None:
    """The operation of each field, for an intrinsic that gives a structure."""
    return STRUCTURES.get(without_types(callee))


@cache
def by_constrained(callee: str) -> str | None:
    """`fadd` for `llvm.experimental.constrained.fadd.f32`. Both `fcmp` and `fcmps` give `fcmp`."""
    if not callee.startswith(_CONSTRAINED):
        return None
    name = without_types(callee).removeprefix(_CONSTRAINED)
    op = _INTRINSICS.get(f"llvm.{name}") or INSTRUCTIONS.get("fcmp" if name == "fcmps" else name)
    return op if op and not OPERATIONS[op].is_on_integers else None


def by_c_function(callee: str, operands: Sequence[Type], result: Type) -> str | None:
    """`exp` for `expf`, if it is called with the types that C gives it."""
    for suffix, formats in _C_SUFFIXES.items():
        op = _C_FUNCTIONS.get(callee.removesuffix(suffix)) if callee.endswith(suffix) else None
        if op and OPERATIONS[op].signature.admits(operands, result) and operands[0] in formats:
            return op
    return None


@cache
def stem_of(callee: str) -> str | None:
    """A function's name without a vendor's decoration: `expf` for `__nv_expf`, `exp` for `_Z3expf`."""
    if mangled := _MANGLED.fullmatch(callee):
        callee = mangled[2][:int(mangled[1])]
    if callee.startswith("llvm.amdgcn.log."):
        return "amdgcn.log"
    match = _DECORATED.fullmatch(callee)
    return match[1] if match else None


def approximated_by(callee: str) -> str | None:
    """`exp` for `expf`, `llvm.exp.v4f32`, `__nv_expf` and `__ocml_exp_f32`. Good for an audit, not for a proof."""
    stem = stem_of(callee)
    if stem is None:
        return None
    names = (_VENDORS_NAMES.get(name, name) for name in (stem, stem.removesuffix("f")))
    return next((_C_FUNCTIONS[name] for name in names if name in _C_FUNCTIONS), None)
