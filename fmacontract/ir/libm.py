"""Calls to the maths library as terms, and evaluators that know them.

A call that is one of the operations (`sqrtf`, `floor`) becomes that operation. The others become `call` terms,
modelled as correctly rounded. No proof ever rests on that model: it serves audits and notebooks.
"""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache
from typing import Any

from fmacontract.ir.model import Instruction
from fmacontract.ir.terms import Lanes, TermBuilder
from semantics.environment import Environment
from semantics.evaluation import Outcome, bits_of
from semantics.exact import ExactKernel, decode
from semantics.expansion import expand
from semantics.formats import DOUBLE
from semantics.interpreter import Interpreter, State
from semantics.literals import parse_number
from semantics.operations import OPERATIONS
from semantics.terms import Term, constant

CALL = "call"  # The op of a term whose `detail` is a key of FUNCTIONS.
# Each function's name in numpy.
FUNCTIONS = {"exp": "exp", "exp2": "exp2", "exp10": "power", "expm1": "expm1", "sinh": "sinh", "cosh": "cosh",
             "log": "log", "log2": "log2", "log10": "log10", "log1p": "log1p", "pow": "power", "rsqrt": "power",
             "acos": "arccos", "asin": "arcsin", "acosh": "arccosh", "atanh": "arctanh", "atan": "arctan",
             "sin": "sin", "cos": "cos", "tan": "tan", "tanh": "tanh"}

_OPERATIONS = {"sqrt": "sqrt", "fabs": "fabs", "floor": "floor", "ceil": "ceil", "trunc": "ftrunc", "round": "round",
               "rint": "roundeven", "nearbyint": "roundeven", "fmin": "minnum", "fmax": "maxnum", "fma": "fma",
               "copysign": "copysign", "rcp": "fdiv"}
_OTHER_NAMES = {"ex2": "exp2", "lg2": "log2", "rsq": "rsqrt", "recip": "rcp", "powr": "pow", "amdgcn.log": "log2"}
_MANGLED = re.compile(r"_Z(?:St)?(\d{1,3})(\w+)")
_DECORATED = re.compile(r"(?:llvm\.(?:amdgcn\.|nvvm\.)?|__nv_|__ocml_|__|_ZGV[a-zA-Z]{2}(?:\d+|x)v+_)?"
                        r"(?:native_|half_|fast_)?([a-z][a-z0-9]*)(?:\.[a-z0-9.]+|_b?f\d\d|_finite)?")


@cache
def function_named(callee: str) -> str | None:
    """`exp` for `expf`, `llvm.exp.v4f32`, `__nv_expf`, `__ocml_exp_f32` and `_Z3expf`."""
    if mangled := _MANGLED.fullmatch(callee):
        callee = mangled[2][:int(mangled[1])]
    match = _DECORATED.fullmatch(callee)
    if not match:
        return None
    stem = "amdgcn.log" if callee.startswith("llvm.amdgcn.log.") else match[1]
    names = (_OTHER_NAMES.get(name, name) for name in (stem, stem.removesuffix("f")))
    return next((name for name in names if name in FUNCTIONS or name in _OPERATIONS), None)


def call_lanes(call: Instruction, builder: TermBuilder) -> Lanes | None:
    """The result of an opaque instruction, if it calls a known function on local values of its own type."""
    name = function_named(call.callee) if call.callee and call.type.is_float else None
    if name is None or any(operand.type is not call.type for operand in call.operands):
        return None
    fmt = call.type.element
    operands = [builder.lanes(operand) for operand in call.operands]
    if name == "rcp" and operands:
        one = operands[0][0].format.one_bits
        operands.insert(0, (constant(fmt, one),) * call.type.lanes)
    op = _OPERATIONS.get(name, CALL)
    if len(operands) != (OPERATIONS[op].arity if op != CALL else 2 if name == "pow" else 1):
        return None
    return tuple(Term(op, fmt, args, detail=name if op == CALL else None, label=call.name)
                 for args in zip(*operands, strict=True))


def first_case(environment: Environment) -> Environment:
    """A mode that can be evaluated: IEEE wherever the given one is dynamic."""
    single = environment.denormal_f32
    return replace(environment, denormal=environment.denormal.cases()[0], denormal_f32=single and single.cases()[0])


def evaluate(roots: Sequence[Term], inputs: Mapping[str, int], environment: Environment) -> Outcome:
    """`semantics.evaluation.evaluate`, with calls."""
    states = _ExactCalls(ExactKernel(environment, inputs), environment).run(expand(roots, reciprocals=False))
    return tuple(map(bits_of, roots, states))


def evaluate_columns(order: Sequence[Term], inputs: Mapping[str, Any], environment: Environment) -> dict[Term, Any]:
    """Every term's values on one-dimensional arrays. `order` is expanded, with operands first."""
    import numpy as np

    from semantics.arrays import ArrayKernel

    with np.errstate(all="ignore"):
        states = _ArrayCalls(ArrayKernel(environment, inputs), environment).states(order)
    return {term: state.value for term, state in states.items()}


def _in_double(name: str, values: list[Any]) -> Any:
    import numpy as np

    arguments = [10.0, *values] if name == "exp10" else [*values, -0.5] if name == "rsqrt" else values
    with np.errstate(all="ignore"):
        return getattr(np, FUNCTIONS[name])(*arguments)


class _ArrayCalls(Interpreter):
    def step(self, term: Term, operands: Sequence[State]) -> State:
        if term.op != CALL:
            return super().step(term, operands)
        return _finished(self, term, _in_double(term.detail, [operand.value for operand in operands]), operands)


class _ExactCalls(Interpreter):
    def step(self, term: Term, operands: Sequence[State]) -> State:
        if term.op != CALL:
            return super().step(term, operands)
        import mpmath

        from semantics.reals import MEASURING_BITS, round_real

        values = [float(operand.value) for operand in operands]
        estimate = float(_in_double(term.detail, values))
        # mpmath knows no domain errors, overflow or signed zeros, so it only refines an ordinary result.
        if estimate != 0 and all(map(math.isfinite, [estimate, *values])):
            others = {"exp2": lambda x: mpmath.power(2, x), "exp10": lambda x: mpmath.power(10, x),
                      "log2": lambda x: mpmath.log(x, 2), "rsqrt": lambda x: 1 / mpmath.sqrt(x), "pow": mpmath.power}
            function: Any = others.get(term.detail) or getattr(mpmath, term.detail)
            with mpmath.workprec(MEASURING_BITS):
                return _finished(self, term, decode(term.format, round_real(term.format, function(*values))), operands)
        return _finished(self, term, decode(DOUBLE, parse_number(DOUBLE, estimate.hex())), operands)


def _finished(interpreter: Interpreter, term: Term, value: Any, operands: Sequence[State]) -> State:
    poison = next((operand.poison for operand in operands if operand.poison is not None), None)
    return State(interpreter.kernel.round(value, term.format, None), None, poison)
