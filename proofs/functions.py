"""What a prover may know of a `KnownFunction`, around a value of which it knows nothing."""

import math
from collections.abc import Callable, Sequence
from typing import Any

from proofs import widths
from proofs.widths import ANY, Width
from semantics.definitions.libm import number
from semantics.environment import Environment, Rounding
from semantics.exact import ExactKernel
from semantics.formats import BOOL, Format
from semantics.kernel import Kernel, KnownFunction, Symmetry
from semantics.terms import Term

Opaque = Callable[[str, Sequence[Any]], Any]  # A value of the term's type, not NaN, that only name and operands decide.


def direction_of(term: Term) -> Rounding:
    return term.rounding or Rounding.NEAREST_EVEN


def identity(function: KnownFunction, term: Term) -> str:
    """Terms with the same identity give the same result on the same operands."""
    if function.within_operands:
        return function.name
    return "_".join(map(str, (function.name, direction_of(term), term.type, *(arg.type for arg in term.args))))


def symmetries(function: KnownFunction, term: Term) -> tuple[Symmetry, ...]:
    holds = function.within_operands or direction_of(term) is Rounding.NEAREST_EVEN
    known = function.symmetry if holds else ()
    return known + (Symmetry.NONE,) * (len(term.args) - len(known))


def width_of(function: KnownFunction, term: Term, operands: Sequence[Width]) -> Width:
    if not isinstance(term.type, Format):
        return ANY
    if not function.within_operands:
        return widths.of_format(term.type)
    either = operands[0].either(operands[1])
    return either._replace(low=either.quantum)


def certain_value(function: KnownFunction, term: Term, constants: Sequence[Any]) -> Any:
    """The result on Numbers and ints, or None where real runs may differ."""
    kernel = ExactKernel(Environment(rounding=direction_of(term)))
    result = kernel.function(function, term, *constants)
    return None if kernel.doubts else result


def described(k: Kernel[Any], function: KnownFunction, term: Term, args: Sequence[Any], opaque: Opaque,
              assume: Callable[[Any], None]) -> Any:
    """The function's value for a solver: its fixed results, and elsewhere an opaque one within its bounds."""
    known = symmetries(function, term)
    value = opaque(identity(function, term), [arg if symmetry is Symmetry.NONE else k.abs(arg)
                                              for arg, symmetry in zip(args, known, strict=True)])
    if isinstance(term.type, Format):
        value = _signed(k, function, term, args, value)
    fixed = function.fixed(k.toward(direction_of(term)), term, *args)
    ordinary = k.constant(BOOL, 1)
    for condition, _ in fixed:
        ordinary = k.select(condition, k.constant(BOOL, 0), ordinary)
    for fact in (*_bounds(k, function, term, value), *function.facts(k, term, value, *args)):
        assume(k.select(ordinary, fact, k.constant(BOOL, 1)))
    for condition, result in reversed(fixed):
        value = k.select(condition, result, value)
    return value


def _signed(k: Kernel[Any], function: KnownFunction, term: Term, args: Sequence[Any], value: Any) -> Any:
    if function.negative is not None:
        return k.select(function.negative(k, term, *args), k.neg(k.abs(value)), k.abs(value))
    if function.bounds[0] >= 0:
        return k.abs(value)
    if symmetries(function, term)[0] is Symmetry.ODD:
        return k.select(k.is_negative(args[0], term.format), k.neg(value), value)
    return value


def _bounds(k: Kernel[Any], function: KnownFunction, term: Term, value: Any) -> list[Any]:
    if not isinstance(term.type, Format):
        return []
    return [k.compare(side, value, number(k, term.type, bound))
            for side, bound in zip(("=>", "<="), function.bounds, strict=True) if math.isfinite(bound)]
