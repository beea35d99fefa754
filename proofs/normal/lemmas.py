"""Expressions that between them use every identity of the normal form.

`proofs.smt.lemmas` builds each in the normal form, reads the result back, and has Z3 prove it equal to the expression
as it stands. A test fails on any line of the normal form that no lemma reaches, so an identity cannot come without one.
"""

from collections.abc import Callable, Iterable
from itertools import product
from typing import Any, NamedTuple

from semantics.environment import STATIC_ROUNDINGS, Rounding
from semantics.formats import BOOL, DOUBLE, FLOAT, HALF, Format, Integer, Type
from semantics.kernel import Kernel, Zero
from semantics.operations import OPERATIONS, PREDICATES
from semantics.terms import apply, constant, variable

F = DOUBLE  # Only its name, unless a lemma reads bits or has constants beyond 0, 1 and 2.
BYTE, WORD = Integer(8), Integer(HALF.width)
_INPUTS: dict[str, Type] = {"v": F, "w": F, "h": HALF, "p": BOOL, "q": BOOL, "i": BYTE, "j": BYTE, "n": WORD}
_SAME = Zero.SAME_SIGN
_EVERY_ZERO = (None, *Zero)
_DIRECTED = (Rounding.UP, Rounding.DOWN, Rounding.TOWARD_ZERO)


class Loosely(NamedTuple):
    """The claim is about the value's representative up to the sign of a zero."""

    value: Any


class Implication(NamedTuple):
    """The claim is that if `proofs.normal.poison` accepts this, it holds."""

    premise: Any
    conclusion: Any


class LemmaSymbols:
    """x and y are any real number, signed zero, infinity or NaN; v and w are values of F, and h of half."""

    def __init__(self, k: Kernel[Any], real: Callable[[str], Any], choice: Callable[..., Any]) -> None:
        self.k, self.real, self.choice = k, real, choice

    def __getattr__(self, name: str) -> Any:
        k = self.k
        if name in ("x", "y"):
            return self.real(name)
        if name in ("zero", "one", "two", "nan"):
            return k.constant(F, {"zero": 0, "one": F.one_bits, "two": 1 << F.width - 2, "nan": F.nan_bits}[name])
        if name in ("true", "false"):
            return k.constant(BOOL, int(name == "true"))
        return k.input(name, _INPUTS[name])

    def call(self, op: str, *args: Any) -> Any:
        term = apply(op, *(variable("v", F) for _ in args))
        return OPERATIONS[op].meaning(self.k, term, *args)

    def scaled(self, a: Any, power: int | None) -> Any:
        exponent = variable("i", BYTE) if power is None else constant(BYTE, power)
        return self.k.scale(apply("ldexp", variable("v", F), exponent, to=F), a,
                            self.i if power is None else self.k.constant(BYTE, power))

    def on_bytes(self, op: str, *args: Any) -> Any:
        return self.k.integer(op, BYTE, BYTE, *args)

    def byte(self, bits: int) -> Any:
        return self.k.constant(BYTE, bits)

    def either(self, *truths: Any) -> Any:
        return self.k.integer("or", BOOL, BOOL, *truths)


LemmaValues = Callable[[Any, Any], Iterable[Any]]  # Of a kernel and its LemmaSymbols.


def _roundings(k: Any, a: Any) -> list[Any]:
    return [*(k.round(a, F, zero) for zero in _EVERY_ZERO), *(k.round_unflushed(a, F, zero) for zero in Zero)]


def _zero_sign_stays_local(k: Any, s: Any) -> list[Loosely]:
    x = k.flip_zero(s.x)
    return [Loosely(value) for value in (
        k.add(x, s.y), k.mul(x, s.y), k.sqrt(x), k.minimum(x, s.y, True), k.minimum(x, s.y, False), k.neg(x),
        k.integral(x, Rounding.DOWN), k.select(s.p, x, s.y), s.choice("c", [x, s.y]), k.div(s.one, x))]


def _special_values(k: Any, s: Any) -> list[Any]:
    rounded = k.round(s.x, F, None)
    values = [*_roundings(k, s.x), k.round(k.abs(s.x), F, Zero.POSITIVE), k.flush(s.v, F, _SAME), k.abs(s.x),
              k.integral(s.x, Rounding.UP), k.copysign(s.x, s.y), s.one, s.nan,
              s.choice("c", [rounded, k.flush(rounded, F, _SAME)]), s.choice("d", [rounded, s.x])]
    return [test(value) for value in values for test in (k.is_nan, k.is_infinite)]


def _poison_implications(k: Any, s: Any) -> list[Implication]:
    nan, infinite, rounded = k.is_nan(s.x), k.is_infinite(s.x), k.round(s.x, F, None)
    carriers = k.add(s.x, s.y), k.mul(s.x, s.y), k.div(s.one, s.x), k.sqrt(s.x)
    return [*(Implication(nan, k.is_nan(value)) for value in carriers),
            Implication(infinite, k.is_infinite(rounded)), Implication(s.p, s.true), Implication(s.false, s.p),
            Implication(k.is_infinite(s.choice("c", [rounded, s.x])), k.is_infinite(rounded)),
            Implication(k.select(s.p, nan, s.q), k.select(s.p, k.is_nan(carriers[0]), s.either(s.q, infinite))),
            Implication(k.select(s.p, nan, s.q), s.either(s.q, nan)), Implication(s.p, s.p), Implication(s.p, s.q)]


def _sign_logic(k: Any, s: Any) -> list[Any]:
    masks = ("xor", HALF.sign_bit), ("or", HALF.sign_bit), ("and", HALF.sign_bit - 1), ("and", 3)
    return [k.integer(op, WORD, WORD, k.to_bits(s.h, HALF), k.constant(WORD, mask)) for op, mask in masks]


IDENTITIES: dict[str, LemmaValues] = {
    "sum-commutes": lambda k, s: [k.add(s.x, s.y), k.add(s.y, s.x)],
    "product-commutes": lambda k, s: [k.mul(s.x, s.y), k.mul(s.y, s.x)],
    "minimum-commutes": lambda k, s: [k.minimum(a, b, skip) for skip in (True, False)
                                      for a, b in ((s.x, s.y), (s.y, s.x), (s.x, s.x), (s.one, s.two))],
    "negative-zero-is-neutral": lambda k, s: [k.add(s.x, k.neg(s.zero)), k.add(k.neg(s.zero), s.x)],
    "one-is-neutral": lambda k, s: [k.mul(s.x, s.one), k.mul(k.neg(s.one), s.x)],
    "doubling": lambda k, s: [k.add(s.x, s.x)],
    "division-is-by-reciprocal": lambda k, s: [k.div(s.x, s.y), k.div(s.x, s.two), k.div(s.x, s.zero)],
    "exact-constants-fold": lambda k, s: [
        k.add(s.one, s.two), k.add(s.one, k.neg(s.one)), k.mul(s.two, s.two), k.mul(s.zero, s.nan), k.add(s.x, s.nan),
        k.mul(s.nan, s.x), k.flip_zero(s.zero), k.flip_zero(s.one), k.abs(k.neg(s.two)), k.compare("<", s.one, s.two),
        k.compare("=?", s.x, s.nan), s.call("exp", s.zero)],
    "sign-leaves-product": lambda k, s: [k.mul(k.neg(s.x), s.y), k.div(s.one, k.neg(s.x))],
    "sign-leaves-rounding": lambda k, s: [*_roundings(k, k.neg(s.x)), k.approximate(k.neg(s.x), F, 1.0)],
    "sign-turns-directed-rounding": lambda k, s: [
        k.toward(way).round(a, F, zero) for way, (a, zero) in product(_DIRECTED, (
            (k.neg(s.x), None), (k.neg(s.x), Zero.POSITIVE), (s.v, None)))],
    "sign-leaves-flush": lambda k, s: [k.flush(k.neg(s.v), F, zero) for zero in Zero],
    "sign-leaves-integral": lambda k, s: [k.integral(k.neg(s.x), way) for way in STATIC_ROUNDINGS],
    "sign-leaves-copysign-and-select": lambda k, s: [
        k.copysign(s.x, k.neg(s.y)), k.copysign(s.x, k.abs(s.y)), k.abs(k.abs(k.neg(s.x))), k.flip_zero(k.neg(s.x)),
        k.select(s.p, k.neg(s.x), s.y), k.select(k.integer("xor", BOOL, BOOL, s.p, s.true), s.x, s.y)],
    "sign-leaves-functions": lambda k, s: [s.call("sin", k.neg(s.v)), s.call("cos", k.neg(s.v)),
                                           s.call("frem", k.neg(s.v), k.neg(s.w))],
    "scaling-is-a-product": lambda k, s: [s.scaled(k.neg(s.v), 1), s.scaled(k.neg(s.v), None)],
    "selects-simplify": lambda k, s: [
        k.select(s.true, s.x, s.y), k.select(s.false, s.x, s.y), k.select(s.p, s.x, s.x), s.choice("c", [s.x, s.x]),
        k.select(s.p, k.neg(k.select(s.p, s.x, s.v)), k.select(s.p, s.w, s.y)), s.choice("d", [k.neg(s.x), s.y])],
    "rounding-keeps-a-value": lambda k, s: _roundings(k, s.v),
    "whole-numbers-stay": lambda k, s: [k.integral(k.integral(s.x, Rounding.TOWARD_ZERO), Rounding.TOWARD_ZERO)],
    "whole-numbers-are-not-tiny": lambda k, s: [k.round(k.from_integer(s.i, BYTE, True), Format(5, 4), _SAME)],
    "flushing-twice": lambda k, s: [k.flush(once, F, second) for first, second in product(Zero, Zero)
                                    for once in (k.flush(s.v, F, first), k.round(s.x, F, first))],
    "a-skipped-flush-is-caught-up": lambda k, s: [
        k.flush(value, F, zero) for zero in Zero for skipped in [k.round_unflushed(s.x, F, zero)]
        for value in (skipped, k.neg(skipped), s.choice(zero, [k.round(s.x, F, zero), skipped]))],
    "abs-leaves-product-and-rounding": lambda k, s: [
        k.mul(k.abs(s.x), k.abs(s.y)), k.mul(k.abs(s.x), s.two), *(k.flush(k.abs(s.v), F, zero) for zero in Zero),
        *_roundings(k, k.neg(k.abs(s.x))), k.approximate(k.abs(s.x), F, 1.0)],
    "comparisons-mirror": lambda k, s: [
        k.compare(outcomes, a, b) for outcomes in PREDICATES.values()
        for a, b in ((s.x, s.y), (k.neg(s.y), k.flip_zero(s.x)), (s.x, s.x), (s.one, s.x))],
    "conversions-ignore-zero-sign": lambda k, s: [
        convert(k.flip_zero(s.x), BYTE, signed) for convert in (k.to_integer, k.unconvertible)
        for signed in (True, False)],
    "sign-leaves-sum-but-for-zero": lambda k, s: [Loosely(k.add(k.neg(s.x), y)) for y in (s.y, k.neg(s.y))],
    "sign-leaves-sum-beside-a-constant": lambda k, s: [
        k.add(number, k.neg(k.round(k.add(x, s.y), F, zero))) for number in (s.two, s.zero)
        for x in (s.x, k.neg(s.x)) for zero in _EVERY_ZERO],
    "either-zero-is-neutral-but-for-zero": lambda k, s: [Loosely(k.add(s.x, s.zero)), Loosely(k.neg(s.zero))],
    "flushes-agree-but-for-zero": lambda k, s: [Loosely(value) for value in (
        *_roundings(k, k.flip_zero(s.x)), *(k.flush(k.flip_zero(s.v), F, zero) for zero in Zero))],
    "zero-sign-stays-local": _zero_sign_stays_local,
    "rounding-makes-no-nan-and-keeps-infinity": _special_values,
    "nan-propagates": _poison_implications,
    "integers-simplify": lambda k, s: [
        s.on_bytes("add", s.byte(200), s.byte(100)), s.on_bytes("mul", s.j, s.i), s.on_bytes("sub", s.j, s.i),
        *(s.on_bytes(op, s.i, other) for op in ("and", "or", "xor") for other in (s.byte(0), s.byte(255), s.i))],
    "bits-and-back": lambda k, s: [k.from_bits(k.to_bits(s.h, HALF), HALF), k.to_bits(k.from_bits(s.n, HALF), HALF)],
    "sign-logic-is-negation": _sign_logic,
}

_NARROW, _WIDE = Format(2, 3), Format(4, 8)


def _rounded_twice(k: Any, s: Any) -> list[Any]:
    a, b = k.input("a", _NARROW), k.input("b", _NARROW)
    wide = k.input("c", _WIDE)
    exact = k.add(a, b), k.div(a, b), k.sqrt(a), k.add(k.mul(a, b), a), k.mul(wide, wide)
    return [k.round(k.round(value, _WIDE, None), _NARROW, None) for value in exact]


def _rounded_constants(k: Any, s: Any) -> list[Any]:
    third, tiny = k.constant(FLOAT, 0x3EAAAAAB), k.constant(FLOAT, 0x33AAAAAB)
    return [k.round(third, HALF, None), k.toward(Rounding.UP).round(third, HALF, None),
            k.round_unflushed(tiny, HALF, _SAME), k.flush(k.constant(HALF, 0x8001), HALF, _SAME),
            k.round(k.from_integer(k.constant(BYTE, 255), BYTE, True), HALF, None),
            k.to_bits(third, FLOAT), k.from_bits(k.constant(WORD, 0x3555), HALF)]


# Abstract rounding cannot show these, so Z3 proves them bit by bit, in the formats that they name.
INSTANCES: dict[str, LemmaValues] = {"rounded-constants-fold": _rounded_constants, "double-rounding": _rounded_twice}
