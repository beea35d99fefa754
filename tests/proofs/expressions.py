"""Claims written as Python expressions: `add(mul(a, b, "contract"), c, "contract")`."""

import time
from functools import partial

from proofs.cases import cases_of
from proofs.claims import Claim, Effort
from proofs.decision import Stages
from proofs.smt.solvers import Budget
from semantics.environment import DenormalMode, Environment
from semantics.flags import CONTRACT, FAST
from semantics.formats import BFLOAT, DOUBLE, FLOAT, HALF, Integer
from semantics.literals import parse_number
from semantics.poison import freeze, is_poison, poison
from semantics.terms import Term, apply, comparison, constant, variable

ALIASES = {"add": "fadd", "sub": "fsub", "mul": "fmul", "div": "fdiv", "neg": "fneg", "abs": "fabs", "ext": "fpext",
           "trunc": "fptrunc"}
OTHERS = ("fma", "mad", "fmuladd", "sqrt", "minnum", "maxnum", "minimum", "floor", "ceil", "copysign", "select",
          "minimumnum", "canonicalize", "bitcast", "sitofp", "fptosi", "xor")


def flags_of(text):
    return FAST if text == "fast" else frozenset(text.split())


def operation(op, everywhere, *arguments, to=None):
    flags = flags_of(everywhere).union(*(flags_of(x) for x in arguments if isinstance(x, str)))
    operands = [x for x in arguments if not isinstance(x, str)]
    fmt = next(x.type for x in reversed(operands) if isinstance(x, Term))
    operands = [x if isinstance(x, Term) else constant(fmt, parse_number(fmt, repr(float(x)))) for x in operands]
    if op.startswith("fcmp "):
        return comparison(*op.split(), *operands, flags)
    return apply(op, *operands, flags=flags, to=to)


def terms(text, fmt=FLOAT, flags=""):
    """Inputs a to e have format `fmt`; h, i and j are half. `flags` go on every operation."""
    names = {name: partial(operation, op, flags) for name, op in (ALIASES | {op: op for op in OTHERS}).items()}
    names |= {name: partial(operation, f"fcmp {name}", flags) for name in ("olt", "oge", "oeq", "ult", "uno")}
    names |= {"freeze": freeze, "is_poison": is_poison, "poison": poison(fmt), "bits": partial(constant, fmt)}
    names |= {name: variable(name, fmt) for name in "abcde"} | {name: variable(name, HALF) for name in "hij"}
    names |= {"half": HALF, "bfloat": BFLOAT, "f32": FLOAT, "f64": DOUBLE, "i32": Integer(32),
              "k": lambda value: constant(fmt, parse_number(fmt, repr(float(value))))}
    names["within"] = lambda x, low, high: apply("and", comparison("compare", "oge", x, names["k"](low)),
                                                 comparison("compare", "ole", x, names["k"](high)))
    value = eval(text, names)
    return value if isinstance(value, tuple) else (value,)


def claim(source, target, fmt=FLOAT, mode="ieee", flags="", target_flags="", assume="()", **fields):
    return Claim(terms(source, fmt, flags), terms(target, fmt, target_flags), Environment(DenormalMode.parse(mode)),
                 assumptions=terms(assume, fmt), **fields)


def soon(seconds=20):
    return Budget(time.monotonic() + seconds)


def decision(question, seconds=20):
    return Stages(cases_of(question)[0], Effort(), soon(seconds))


def dot_product(size, fused, mistake=None):
    total = variable("c", FLOAT)
    for i in range(size):
        a, b = variable(f"a{i}", FLOAT), variable(f"b{i}", FLOAT)
        if fused and i % 3:
            total = apply("fma", apply("fneg", b) if i == mistake else b, a, total, flags=CONTRACT)
        else:
            total = apply("fadd", total, apply("fmul", a, b, flags=CONTRACT), flags=CONTRACT)
    return (total,)
