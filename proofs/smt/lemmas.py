"""Has Z3 prove the normal form's lemmas, the widths that it reckons with, and the bound for a contraction."""

import time
from collections.abc import Callable, Hashable, Iterator, Sequence
from functools import partial
from typing import Any

from proofs.claims import DEFAULT_EFFORT, Effort
from proofs.normal.form import NormalForm
from proofs.normal.lemmas import IDENTITIES, INSTANCES, F, Implication, LemmaSymbols, LemmaValues, Loosely
from proofs.normal.poison import Implications
from proofs.smt.abstract_arithmetic import AbstractFloat
from proofs.smt.abstraction import AbstractKernel
from proofs.smt.bit_blasting import BitKernel
from proofs.smt.solvers import Budget, ask_z3
from proofs.smt.text import TRUE, all_of, any_of, equal, negation
from proofs.verdicts import Exact, Method, Unknown, Verdict
from proofs.widths import ANY
from semantics.environment import Rounding
from semantics.exact import Number, encode
from semantics.formats import BOOL, Format, Integer, Type
from semantics.kernel import Zero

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


class _UnmeasuredKernel(AbstractKernel):
    """Knowing an operand's width, it would skip the very rounding that a lemma is about."""

    def round(self, a: AbstractFloat, fmt: Format, zero: Zero | None) -> AbstractFloat:
        return super().round(a._replace(width=ANY), fmt, zero)

    def round_unflushed(self, a: AbstractFloat, fmt: Format, zero: Zero) -> AbstractFloat:
        return super().round_unflushed(a._replace(width=ANY), fmt, zero)

    def round_toward(self, direction: Rounding, a: AbstractFloat, fmt: Format, zero: Zero | None) -> AbstractFloat:
        return super().round_toward(direction, a._replace(width=ANY), fmt, zero)

    def integral(self, a: AbstractFloat, direction: Rounding) -> AbstractFloat:
        return super().integral(a._replace(width=ANY), direction)

    def flush(self, a: AbstractFloat, fmt: Format, zero: Zero) -> AbstractFloat:
        return super().flush(a._replace(width=ANY), fmt, zero)


class _Reader:
    """Turns a normal form's references back into a solver's values."""

    def __init__(self, form: NormalForm, k: AbstractKernel | BitKernel) -> None:
        self.form = form
        self.k: Any = k
        self.symbols = LemmaSymbols(k, lambda name: self.k.arbitrary(f"real_{name}"), self._choice)

    def claim(self, written: Any, normal: Any) -> str:
        k = self.k
        if isinstance(written, Implication):
            accepted = Implications(self.form).holds(*normal)
            return any_of(negation(written.premise), written.conclusion) if accepted else TRUE
        if isinstance(written, Loosely):
            return str(k.same(written.value, self.read(self.form.loose(normal.value), F), either_zero=True))
        if isinstance(written, str):
            return equal(written, self.read(normal, k.script.type_of(written)))
        return str(k.same(written, self.read(normal, getattr(written, "format", F))))

    def read(self, ref: int, type_: Type) -> Any:
        """`type_` is that of any constant that the reference is or selects."""
        kind, operands, detail = self.form.node(ref)
        k, read = self.k, self.read
        if kind in _ON_FLOATS:
            value = _ON_FLOATS[kind](k, detail, *(read(x, F) for x in operands))
        elif kind in ("input", "number", "integer"):
            value = self._leaf(kind, detail, type_)
        elif kind == "select":
            value = k.select(read(operands[0], BOOL), *(read(x, type_) for x in operands[1:]))
        elif kind == "choice":
            value = self._choice(detail, [read(x, type_) for x in operands])
        elif kind == "function":
            value = self.symbols.call(detail.partition("_")[0], *(read(x, F) for x in operands))
        elif kind == "power_of_two":
            value = self.symbols.scaled(self.symbols.one, None)
        elif kind == "from_bits":
            value = k.from_bits(read(operands[0], Integer(detail.width)), detail)
        elif kind == "from_integer":
            value = k.from_integer(read(operands[0], detail[0]), *detail)
        else:
            value = k.integer(kind, *detail, *(read(x, detail[1]) for x in operands))
        return value if ref > 0 else k.neg(value)

    def _leaf(self, kind: str, detail: Any, type_: Type) -> Any:
        if kind == "input":
            return self.symbols.real(detail[0]) if detail[1] is _REAL else self.k.input(*detail)
        if isinstance(detail, Number):
            assert isinstance(type_, Format)
            return self.k.constant(type_, encode(type_, detail))
        return self.k.constant(type_, detail)

    def _choice(self, key: Hashable, options: Sequence[Any]) -> Any:
        first, second = options
        return self.k.select(self.k.script.unknown("Bool", f"choice {key}"), second, first)


_REAL = Integer(0)  # To the normal form, an input of no format has any width.
_ON_FLOATS: dict[str, Callable[..., Any]] = {
    "sum": lambda k, _, a, b: k.add(a, b),
    "product": lambda k, _, a, b: k.mul(a, b),
    "reciprocal": lambda k, _, a: k.reciprocal(k.constant(F, F.one_bits), a),
    "sqrt": lambda k, _, a: k.sqrt(a),
    "abs": lambda k, _, a: k.abs(a),
    "copysign": lambda k, _, a, b: k.copysign(a, b),
    "flip": lambda k, _, a: k.flip_zero(a),
    "minimum": lambda k, skip_nan, a, b: k.minimum(a, b, skip_nan),
    "integral": lambda k, direction, a: k.integral(a, direction),
    "round": lambda k, how, a: k.round(a, *how),
    "directed": lambda k, how, a: k.toward(how[2]).round(a, *how[:2]),
    "unflushed": lambda k, how, a: k.round_unflushed(a, *how),
    "flush": lambda k, how, a: k.flush(a, *how),
    "approximate": lambda k, how, a: k.approximate(a, *how),
    "compare": lambda k, outcomes, a, b: k.compare("".join(sorted(outcomes)), a, b),
    "is_nan": lambda k, _, a: k.is_nan(a),
    "is_infinite": lambda k, _, a: k.is_infinite(a),
    "to_integer": lambda k, how, a: k.to_integer(a, *how),
    "unconvertible": lambda k, how, a: k.unconvertible(a, *how),
    "to_bits": lambda k, fmt, a: k.to_bits(a, fmt),
}


def query_for(lemma: LemmaValues, bit_by_bit: bool = False) -> str:
    """That the normal form changes one of the lemma's values."""
    form, k = NormalForm(), BitKernel() if bit_by_bit else _UnmeasuredKernel()
    reader = _Reader(form, k)
    normal = lemma(form, LemmaSymbols(form, partial(form.input, type_=_REAL), form.choice))
    claims = [reader.claim(*pair) for pair in zip(lemma(k, reader.symbols), normal, strict=True)]
    axioms = list(k.relations()) if isinstance(k, AbstractKernel) else []
    return k.script.text(*axioms, negation(all_of(*claims)))


def lemma_queries() -> Iterator[tuple[str, str, Method]]:
    yield from ((name, query_for(lemma), Method.ABSTRACTION) for name, lemma in IDENTITIES.items())
    yield from ((name, query_for(lemma, bit_by_bit=True), Method.Z3) for name, lemma in INSTANCES.items())
    yield from ((name, f"{text}\n(check-sat)\n", Method.REALS) for name, text in INEQUALITIES.items())


def prove_lemmas(effort: Effort = DEFAULT_EFFORT) -> Iterator[tuple[str, Verdict]]:
    for name, query, method in lemma_queries():
        answer = ask_z3(query, Budget(time.monotonic() + effort.timeout, effort.emit_smt2), "lemma")
        yield name, Exact(method) if answer == "unsat" else Unknown(method, reason=f"Z3 answered {answer}")
