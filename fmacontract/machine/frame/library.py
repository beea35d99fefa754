"""The routines of the C library and the compiler's runtime that compiled arithmetic calls."""

import re
from dataclasses import dataclass
from functools import cache

from fmacontract.ir.instructions import Call
from fmacontract.ir.types import value_type
from fmacontract.machine.frame.conventions import Passed, Prototype
from semantics.formats import BFLOAT, DOUBLE, FLOAT, HALF, Format

_NEVER_RETURN = re.compile(r"_?(abort|_?exit|_*longjmp\w*|__stack_chk_fail\w*|__assert_(fail|rtn)|__cxa_(re)?throw|"
                           r"_Unwind_Resume|_ZSt\d+__throw_\w+|_ZSt9terminatev|__(chk|fortify)_fail)")
_CONVERSION = re.compile(r"__(extend|trunc)([hbsd])f([hbsd])f2")
_FORMAT_LETTERS = {"h": HALF, "b": BFLOAT, "s": FLOAT, "d": DOUBLE}
# IEEE 754 defines these results, so a call is the operation.
_EXACT = {"fma": ("fma", 3), "floor": ("floor", 1), "ceil": ("ceil", 1), "trunc": ("ftrunc", 1), "round": ("round", 1),
          "rint": ("roundeven", 1), "nearbyint": ("roundeven", 1), "roundeven": ("roundeven", 1), "sqrt": ("sqrt", 1),
          "fmin": ("minnum", 2), "fmax": ("maxnum", 2), "fabs": ("fabs", 1), "copysign": ("copysign", 2)}
_APPROXIMATE = {**dict.fromkeys("exp exp2 exp10 expm1 log log2 log10 log1p sin cos tan asin acos atan sinh cosh tanh "
                                "asinh acosh atanh cbrt erf erfc lgamma tgamma".split(), 1),
                **dict.fromkeys("pow atan2 hypot fmod fdim remainder".split(), 2)}


@dataclass(frozen=True)
class Callee:
    name: str
    prototype: Prototype
    op: str | None = None  # The operation that a call is.
    model: Call | None = None  # A call to it in the IR, which has what its declaration promises.


def never_returns(name: str | None) -> bool:
    return name is not None and _NEVER_RETURN.fullmatch(name) is not None


@cache
def library_routine(name: str) -> Callee | None:
    if conversion := _CONVERSION.fullmatch(name):
        old, new = _FORMAT_LETTERS[conversion[2]], _FORMAT_LETTERS[conversion[3]]
        return Callee(name, _prototype(old, 1, new), "fpext" if conversion[1] == "extend" else "fptrunc")
    for stem, fmt in ((name, DOUBLE), (name.removesuffix("f"), FLOAT)):
        if stem in _EXACT:
            op, arity = _EXACT[stem]
            return Callee(name, _prototype(fmt, arity, fmt), op)
        if stem in _APPROXIMATE:
            return Callee(name, _prototype(fmt, _APPROXIMATE[stem], fmt))
    return None


def _prototype(operand: Format, arity: int, result: Format) -> Prototype:
    return Prototype((Passed(value_type(operand), operand.width),) * arity, (Passed(value_type(result), result.width),))
