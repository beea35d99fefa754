"""The identities that the normal form uses, and the bound stated for a contraction, each proved by Z3.

The variables x and y are any real number, signed zero, infinity or NaN; v is a value of the format. The format and
the tininess model are symbolic.
"""

import time
from collections.abc import Callable, Iterator
from itertools import product
from typing import Any

from proofs.claims import DEFAULT_EFFORT, Effort
from proofs.smt.abstraction import AbstractKernel, Value
from proofs.smt.solvers import Budget, ask_z3
from proofs.smt.text import all_of, any_of, equal, negation
from proofs.verdicts import Exact, Method, Unknown, Verdict
from proofs.widths import ANY
from semantics.environment import STATIC_ROUNDINGS, Rounding
from semantics.formats import BOOL, DOUBLE
from semantics.kernel import Zero

_F = DOUBLE  # Only its name: no lemma pins the format.


class Symbols:
    def __init__(self, k: AbstractKernel) -> None:
        self.k = k
        self.x, self.y = map(k.arbitrary, "xy")
        self.v, self.p = k.input("v", _F), k.input("p", BOOL)
        self.zero, self.one, self.two = (k.constant(_F, bits) for bits in (0, _F.one_bits, 1 << _F.width - 2))

    def loosely(self, a: Any, b: Any) -> str:
        return self.k.same(a, b, either_zero=True)


Lemma = Callable[[AbstractKernel, Symbols], str]
_SAME = Zero.SAME_SIGN
_OPPOSITE = {Rounding.DOWN: Rounding.UP, Rounding.UP: Rounding.DOWN}


def _unmeasured(a: Value) -> Value:
    """The kernel would skip the very rounding that a lemma is about, if it knew the operand's width."""
    return a._replace(width=ANY)


def _implies(p: str, q: str) -> str:
    return any_of(negation(p), q)


def _keeps_zero_sign_local(k: AbstractKernel, s: Symbols) -> str:
    functions: list[Callable[[Any], Any]] = [
        lambda a: k.add(a, s.y), lambda a: k.mul(a, s.y), k.sqrt, lambda a: k.minimum(a, s.y, True),
        lambda a: k.minimum(a, s.y, False), lambda a: k.integral(a, Rounding.DOWN), lambda a: k.round(a, _F, None)]
    return all_of(*(s.loosely(f(s.x), f(k.flip_zero(s.x))) for f in functions))


IDENTITIES: dict[str, Lemma] = {
    "sum-commutes": lambda k, s: k.same(k.add(s.x, s.y), k.add(s.y, s.x)),
    "product-commutes": lambda k, s: k.same(k.mul(s.x, s.y), k.mul(s.y, s.x)),
    "minimum-commutes": lambda k, s: all_of(*(
        all_of(k.same(k.minimum(s.x, s.y, skip), k.minimum(s.y, s.x, skip)), k.same(k.minimum(s.x, s.x, skip), s.x))
        for skip in (True, False))),
    "negative-zero-is-neutral": lambda k, s: k.same(k.add(s.x, k.neg(s.zero)), s.x),
    "one-is-neutral": lambda k, s: k.same(k.mul(s.x, s.one), s.x),
    "doubling": lambda k, s: k.same(k.add(s.x, s.x), k.mul(s.x, s.two)),
    "division-is-by-reciprocal": lambda k, s: k.same(k.div(s.x, s.y), k.mul(s.x, k.div(s.one, s.y))),
    "sign-leaves-product": lambda k, s: all_of(k.same(k.mul(k.neg(s.x), s.y), k.neg(k.mul(s.x, s.y))),
                                               k.same(k.div(s.one, k.neg(s.x)), k.neg(k.div(s.one, s.x)))),
    "sign-leaves-rounding": lambda k, s: all_of(*(
        k.same(k.round(k.neg(s.x), _F, zero), k.neg(k.round(s.x, _F, zero and Zero(-zero))))
        for zero in (None, *Zero))),
    "sign-leaves-flush": lambda k, s: all_of(*(
        k.same(k.flush(k.neg(s.v), _F, zero), k.neg(k.flush(s.v, _F, Zero(-zero)))) for zero in Zero)),
    "sign-leaves-integral": lambda k, s: all_of(*(
        k.same(k.integral(k.neg(s.x), way), k.neg(k.integral(s.x, _OPPOSITE.get(way, way))))
        for way in STATIC_ROUNDINGS)),
    "sign-leaves-copysign-and-select": lambda k, s: all_of(
        k.same(k.copysign(s.x, k.neg(s.y)), k.neg(k.copysign(k.abs(s.x), s.y))),
        k.same(k.copysign(s.x, k.abs(s.y)), k.abs(k.abs(k.neg(s.x)))),
        k.same(k.select(s.p, k.neg(s.x), k.neg(s.y)), k.neg(k.select(negation(s.p), s.y, s.x)))),
    "rounding-keeps-a-value": lambda k, s: all_of(k.same(k.round(_unmeasured(s.v), _F, None), s.v), *(
        k.same(k.round(_unmeasured(s.v), _F, zero), k.flush(s.v, _F, zero)) for zero in Zero)),
    "flushing-twice": lambda k, s: all_of(*(
        k.same(k.flush(_unmeasured(once), _F, second), once) for first, second in product(Zero, Zero)
        for once in (k.flush(s.v, _F, first), k.round(s.x, _F, first)))),
    "a-skipped-flush-is-caught-up": lambda k, s: all_of(
        k.same(k.flush(k.round_unflushed(s.x, _F, _SAME), _F, _SAME), k.round(s.x, _F, _SAME)),
        k.same(k.round_unflushed(_unmeasured(s.v), _F, _SAME), s.v),
        k.same(k.round_unflushed(k.neg(s.x), _F, _SAME), k.neg(k.round_unflushed(s.x, _F, _SAME)))),
    "abs-leaves-product-and-rounding": lambda k, s: all_of(
        k.same(k.mul(k.abs(s.x), k.abs(s.y)), k.abs(k.mul(s.x, s.y))),
        k.same(k.flush(k.abs(s.v), _F, _SAME), k.abs(k.flush(s.v, _F, _SAME))),
        k.same(k.round_unflushed(k.abs(s.x), _F, _SAME), k.abs(k.round_unflushed(s.x, _F, _SAME))),
        *(k.same(k.round(k.abs(s.x), _F, zero), k.abs(k.round(s.x, _F, zero))) for zero in (None, _SAME))),
    "flushed-sign-is-either": lambda k, s: all_of(*(
        any_of(*(k.same(flush(a, _F, _SAME), flush(a, _F, zero)) for zero in (Zero.POSITIVE, Zero.NEGATIVE)))
        for flush, a in ((k.flush, s.v), (k.round, s.x)))),
    "comparisons-mirror": lambda k, s: all_of(
        equal(k.compare("<", s.x, s.y), k.compare(">", s.y, s.x)),
        equal(k.compare("=", s.x, s.y), k.compare("=", s.y, s.x)),
        equal(k.compare("<=", s.x, s.y), k.compare("=>", k.neg(s.x), k.neg(s.y))),
        equal(k.compare("<?", s.x, s.y), negation(k.compare("=>", s.x, s.y))),
        *(equal(k.compare(outcome, s.x, s.y), k.compare(outcome, k.flip_zero(s.x), s.y)) for outcome in "<=>")),
    "sign-leaves-sum-but-for-zero": lambda k, s: s.loosely(k.add(k.neg(s.x), k.neg(s.y)), k.neg(k.add(s.x, s.y))),
    "either-zero-is-neutral-but-for-zero": lambda k, s: s.loosely(k.add(s.x, s.zero), s.x),
    "flushes-agree-but-for-zero": lambda k, s: all_of(*(
        all_of(s.loosely(k.round(k.flip_zero(s.x), _F, zero), k.round(s.x, _F, _SAME)),
               s.loosely(k.flush(k.flip_zero(s.v), _F, zero), k.flush(s.v, _F, _SAME))) for zero in Zero)),
    "zero-sign-stays-local": _keeps_zero_sign_local,
    "nan-propagates": lambda k, s: _implies(s.x.nan, all_of(*(
        y.nan for y in (k.add(s.x, s.y), k.mul(s.x, s.y), k.div(s.one, s.x), k.sqrt(s.x))))),
    "rounding-makes-no-nan-and-keeps-infinity": lambda k, s: all_of(*(
        all_of(equal(y.nan, s.x.nan), _implies(k.is_infinite(s.x), k.is_infinite(y)),
               equal(k.is_infinite(y), k.is_infinite(k.round(s.x, _F, None))))
        for y in (k.round(s.x, _F, zero) for zero in Zero))),
}

_REALS = "".join(f"(declare-const {name} Real)" for name in ("a", "b", "A", "B", "lowA", "lowB"))
_ROUNDING = """(declare-fun round (Real) Real)(declare-fun ulp (Real) Real)
(define-fun size ((x Real)) Real (ite (< x 0.0) (- x) x))
(define-fun nearest ((x Real)) Bool (<= (size (- (round x) x)) (/ (ulp (round x)) 2.0)))"""
# Each is the negation of its claim. Significands and magnitudes are bounded alike, so one lemma serves for both.
INEQUALITIES = {
    "widths-add-in-a-product": f"""{_REALS}
(assert (and (< 0.0 lowA) (<= lowA a) (< a A) (< 0.0 lowB) (<= lowB b) (<= b B)))
(assert (not (and (<= (* lowA lowB) (* a b)) (< (* a b) (* A B)))))""",
    "a-sum-carries-one-bit": f"""{_REALS}(assert (and (< (- A) a A) (< (- B) b B) (<= A B)))
(assert (not (< (* (- 2.0) B) (+ a b) (* 2.0 B))))""",
    "contraction-bound": f"""{_REALS}{_ROUNDING}
(define-fun fused () Real (round (+ a b)))(define-fun split () Real (round (+ (round a) b)))
(assert (and (nearest a) (nearest (+ a b)) (nearest (+ (round a) b))))
(assert (> (size (- fused split))
           (+ (/ (ulp (round a)) 2.0) (ite (< (ulp fused) (ulp split)) (ulp split) (ulp fused)))))""",
}


def identity_query(lemma: Lemma) -> str:
    kernel = AbstractKernel()
    claim = lemma(kernel, Symbols(kernel))
    return kernel.script.text(*kernel.relations(), negation(claim))


def prove_lemmas(effort: Effort = DEFAULT_EFFORT) -> Iterator[tuple[str, Verdict]]:
    queries = [(name, identity_query(lemma), Method.ABSTRACTION) for name, lemma in IDENTITIES.items()]
    queries += [(name, f"{text}\n(check-sat)\n", Method.REALS) for name, text in INEQUALITIES.items()]
    for name, query, method in queries:
        answer = ask_z3(query, Budget(time.monotonic() + effort.timeout, effort.emit_smt2), "lemma")
        yield name, Exact(method) if answer == "unsat" else Unknown(method, reason=f"Z3 answered {answer}")
