"""The routines of the C library and the compiler's runtime that compiled arithmetic calls."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cache

from fmacontract.ir.instructions import Call
from fmacontract.ir.types import value_type
from fmacontract.machine.frame.conventions import Passed, Prototype
from semantics.formats import BFLOAT, DOUBLE, FLOAT, HALF, Format, Integer, Type
from semantics.operations import OPERATIONS
from semantics.spellings import by_c_function

_NEVER_RETURN = re.compile(r"_?(abort|_?exit|_*longjmp\w*|__stack_chk_fail\w*|__assert_(fail|rtn)|__cxa_(re)?throw|"
                           r"_Unwind_Resume|_ZSt\d+__throw_\w+|_ZSt9terminatev|__(chk|fortify)_fail)")
_CONVERSION = re.compile(r"__(extend|trunc)([hbsd])f([hbsd])f2")
_FORMAT_LETTERS = {"h": HALF, "b": BFLOAT, "s": FLOAT, "d": DOUBLE}


@dataclass(frozen=True)
class Callee:
    name: str
    prototype: Prototype
    op: str | None = None  # The operation that a call is.
    model: Call | None = None  # A call to it in the IR, which has what its declaration promises.

    @property
    def sets_errno(self) -> bool:
        return self.op is not None and OPERATIONS[self.op].sets_errno


def never_returns(name: str | None) -> bool:
    return name is not None and _NEVER_RETURN.fullmatch(name) is not None


@cache
def library_routine(name: str) -> Callee | None:
    if conversion := _CONVERSION.fullmatch(name):
        old, new = _FORMAT_LETTERS[conversion[2]], _FORMAT_LETTERS[conversion[3]]
        return Callee(name, _prototype([old], new), "fpext" if conversion[1] == "extend" else "fptrunc")
    for fmt in (DOUBLE, FLOAT):
        for operands in ((fmt,), (fmt, fmt), (fmt, fmt, fmt), (fmt, Integer(32))):
            if op := by_c_function(name, operands, fmt):
                return Callee(name, _prototype(operands, fmt), op)
    return None


def routines_for(ops: Collection[str]) -> dict[str, Callee]:
    """Those that may set errno, which a back end may call only for an operation that the IR has."""
    if "pow" in ops:  # It may become a root.
        ops = {*ops, "sqrt", "cbrt"}
    names = [name + suffix for op in ops if op in OPERATIONS and OPERATIONS[op].sets_errno
             for name in OPERATIONS[op].c for suffix in ("", "f")]
    return {name: routine for name in names if (routine := library_routine(name))}


def _prototype(operands: Sequence[Type], result: Format) -> Prototype:
    """C's `int` is signed."""
    return Prototype(tuple(Passed(value_type(type_), type_.width, frozenset({"signext"})) if isinstance(type_, Integer)
                           else Passed(value_type(type_), type_.width) for type_ in operands),
                     (Passed(value_type(result), result.width),))
