"""Formulas in x and y as nested tuples: random ones, their values with a given maths library, and their IR."""

import ctypes
import ctypes.util
import operator
import struct
from functools import cache

import gmpy2

INSTRUCTIONS = {"fadd": operator.add, "fsub": operator.sub, "fmul": operator.mul, "fdiv": operator.truediv,
                "fneg": operator.neg}
EXACT = {**INSTRUCTIONS, "fabs": abs, "sqrt": gmpy2.sqrt, "copysign": gmpy2.copy_sign}
BINARY = ("fadd", "fsub", "fmul", "fdiv", "copysign", "pow", "atan2", "hypot", "fmod", "remainder")


def random_formula(rng, ops, leaves, size):
    if not size:
        return rng.choice(leaves)
    op, left = rng.choice(ops), rng.randrange(size)
    return op, *(random_formula(rng, ops, leaves, each)
                 for each in ((left, size - 1 - left) if op in BINARY else (size - 1,)))


def parts(formula):
    """Operands first."""
    return [*(part for arg in formula[1:] for part in parts(arg)), formula] if isinstance(formula, tuple) else [formula]


def by_mpfr(name, *args):
    return getattr(gmpy2, name)(*args) if name != "pow" else args[0] ** args[1]


def by_host(name, *args):
    return gmpy2.mpfr(_host_function(name, len(args))(*map(float, args)))


@cache
def _host_function(name, arity):
    function = getattr(ctypes.CDLL(ctypes.util.find_library("m")), f"{name}f")
    function.restype, function.argtypes = ctypes.c_float, [ctypes.c_float] * arity
    return function


def value(formula, point, library=by_mpfr):
    """In the precision of gmpy2's context."""
    if not isinstance(formula, tuple):
        return gmpy2.mpfr(point["xy".index(formula)] if isinstance(formula, str) else formula)
    op, args = formula[0], [value(arg, point, library) for arg in formula[1:]]
    return EXACT[op](*args) if op in EXACT else library(op, *args)


def as_written(formula, point, library=by_mpfr):
    """In float, as text, so that NaNs are equal and zeros are not."""
    with gmpy2.context(gmpy2.ieee(32)):
        return repr(float(value(formula, point, library)))


def point_of(witness):
    """None if an input is poison."""
    bits = [witness.inputs[name].lanes[0] for name in "xy"]
    return None if None in bits else struct.unpack("<2f", struct.pack("<2I", *bits))


def text_of(formula, flags=""):
    lines, names = [], {"x": "%x", "y": "%y"}
    for part in dict.fromkeys(part for part in parts(formula) if isinstance(part, tuple)):
        op, name = part[0], names.setdefault(part, f"%v{len(names)}")
        args = [names.get(arg) or _literal(arg) for arg in part[1:]]
        callee = f"llvm.{op}.f32" if op in EXACT else f"{op}f"
        lines.append(f"{name} = {op} {flags} float {', '.join(args)}" if op in INSTRUCTIONS else
                     f"{name} = call {flags} float @{callee}({', '.join(f'float {arg}' for arg in args)})")
    lines.append(f"ret float {names.get(formula) or _literal(formula)}")
    return "\n  ".join(["define float @f(float noundef %x, float noundef %y) {", *lines]) + "\n}\n"


def _literal(number):
    return "0x" + struct.pack(">d", number).hex().upper()
