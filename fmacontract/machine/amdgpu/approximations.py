"""The model of the approximate instructions: the correctly rounded value, which the hardware only comes close to."""

import math
from typing import Any

from fmacontract.machine.amdgpu.caveats import Caveat
from fmacontract.machine.amdgpu.datapath import NoModel
from fmacontract.machine.amdgpu.meaning import Issue
from fmacontract.machine.gpu.editing import APPROXIMATE
from semantics.definitions.libm import private_context
from semantics.environment import Denormal
from semantics.exact import decode
from semantics.formats import Format
from semantics.literals import parse_number
from semantics.reals import MEASURING_BITS, round_real
from semantics.terms import Term, apply, constant

_BEYOND_EVERY_EXPONENT = 2000
# The results for -inf, -0, +0 and +inf.
_EDGES = {
    "rcp": (-0.0, -math.inf, math.inf, 0.0),
    "rsq": (math.nan, -math.inf, math.inf, 0.0),
    "sqrt": (math.nan, -0.0, 0.0, math.inf),
    "exp2": (0.0, 1.0, 1.0, math.inf),
    "log2": (math.nan, -math.inf, -math.inf, math.inf),
    "sin": (math.nan, -0.0, 0.0, math.nan),
    "cos": (math.nan, 1.0, 1.0, math.nan),
}


def approximate(issue: Issue, value: Term) -> Term:
    if issue.path.approximates:
        return _approximated(issue.argument, value)
    if value.op != "constant":
        raise NoModel("an approximate instruction, whose bits AMD does not specify")
    if issue.argument in ("sin", "cos") and issue.path.cpu.generation < 9:
        issue.path.assume(Caveat.OLD_TRIG)
    fmt = value.format
    mode = issue.path.mode.environment.mode(fmt)
    result = _correctly_rounded(issue.argument, fmt, _flushed(fmt, value.detail, mode.input))
    return constant(fmt, _flushed(fmt, result, mode.output))


def _approximated(function: str, value: Term) -> Term:
    fmt = value.format
    if function == "rsq":
        function, value = "rcp", apply("sqrt", value, flags=APPROXIMATE)
    if function == "rcp":
        return apply("fdiv", constant(fmt, fmt.one_bits), value, flags=APPROXIMATE)
    if function in ("sin", "cos"):
        value = apply("fmul", value, constant(fmt, parse_number(fmt, repr(math.tau))))
    return apply(function, value, flags=APPROXIMATE)


def _flushed(fmt: Format, bits: int, mode: Denormal) -> int:
    if mode is Denormal.IEEE or not 0 < bits & ~fmt.sign_bit < fmt.min_normal_bits:
        return bits
    return bits & fmt.sign_bit if mode is Denormal.PRESERVE_SIGN else 0


def _correctly_rounded(function: str, fmt: Format, bits: int) -> int:
    x = float(decode(fmt, bits))
    if math.isnan(x):
        return fmt.nan_bits
    if x == 0 or math.isinf(x):
        edge = (1 if x == 0 else 0) if bits & fmt.sign_bit else (2 if x == 0 else 3)
        return parse_number(fmt, repr(_EDGES[function][edge]))
    if x < 0 and function in ("rsq", "sqrt", "log2"):
        return fmt.nan_bits
    return round_real(fmt, _true_value(function, private_context(MEASURING_BITS).mpf(x)))


def _true_value(function: str, x: Any) -> Any:
    context = private_context(MEASURING_BITS)
    if function in ("sin", "cos"):  # Of an angle in turns.
        return context.sinpi(2 * x) if function == "sin" else context.cospi(2 * x)
    if function == "exp2":
        return context.power(2, max(min(x, _BEYOND_EVERY_EXPONENT), -_BEYOND_EVERY_EXPONENT))
    if function == "log2":
        return context.log(x, 2)
    return 1 / x if function == "rcp" else context.sqrt(x) if function == "sqrt" else 1 / context.sqrt(x)
