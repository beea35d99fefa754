"""Floating point for Z3 without bit-blasting: real magnitudes, and rounding as a function known only by its axioms.

Each axiom is true of round-to-nearest with no upper limit on the exponent, so `unsat` is a proof. `sat` shows nothing.
Unless `pin` is used, a format is known only by the symbols MAX, MIN and TINY, and a proof covers every format and
tininess model at once.
"""

from collections.abc import Iterator, Sequence
from fractions import Fraction
from itertools import combinations, pairwise, permutations
from typing import Any, NamedTuple

from proofs import widths
from proofs.smt import text as smt
from proofs.smt.obligations import SolverKernel
from proofs.smt.text import FALSE, TRUE, Script, all_of, any_of, differ, equal, ite, negation, real
from proofs.widths import ANY, Width
from semantics.environment import Rounding, Tininess
from semantics.exact import Number, decode, encode, flush_threshold, from_fraction
from semantics.exact import rounded as rounded_number
from semantics.formats import Format, Integer, Type
from semantics.kernel import Zero

ZERO, ONE, TWO = "0.0", "1.0", "2.0"
_MAX_GAPS = 8


class AbstractFloat(NamedTuple):
    nan: str
    infinite: str  # Means nothing where `nan` holds.
    negative: str
    size: str  # Means nothing where either holds, but still respects `width`.
    width: Width
    leaning: str  # `negative`, except perhaps at zero. Sums use it, so a zero's sign makes no new term to round.


class AbstractArithmetic(SolverKernel):
    approximates = True
    prefers_few_choices = True

    def __init__(self) -> None:
        self.script = Script()
        self._formats: dict[Format, int] = {}
        self._literals: dict[str, Fraction] = {ZERO: Fraction(0), ONE: Fraction(1), TWO: Fraction(2)}
        self._sizes: dict[str, Width] = {}  # Magnitudes that come out of an input, a constant or a rounding.
        self._roundings: dict[Format, dict[str, str]] = {}
        self._products: dict[tuple[str, str], str] = {}
        # By the magnitude of their unrounded product.
        self._factors: dict[str, tuple[AbstractFloat, AbstractFloat]] = {}
        self._addends: dict[str, tuple[str, AbstractFloat, AbstractFloat]] = {}  # Likewise, after the signed sum.
        self._approximations: dict[tuple[Format, float], int] = {}
        self._tests_powers = False

    def input(self, name: str, type_: Type) -> Any:
        symbol = self.script.input_symbol(name)
        if isinstance(type_, Integer):
            return self.script.declare(symbol, smt.sort_of(type_))
        return self._stored(type_, *self.arbitrary(symbol)[:4])

    def arbitrary(self, symbol: str) -> AbstractFloat:
        """Any real number, signed zero, infinity or NaN."""
        nan, infinite, negative = (self.script.declare(f"{symbol}_{part}", "Bool")
                                   for part in AbstractFloat._fields[:3])
        self.script.assume(f"(>= {self.script.declare(f'{symbol}_size', 'Real')} 0.0)")
        return AbstractFloat(nan, infinite, negative, f"{symbol}_size", ANY, negative)

    def constant(self, type_: Type, bits: int) -> Any:
        if isinstance(type_, Integer):
            return self.script.literal(type_, bits)
        # As symbols, the format's limits leave the query the same for every format.
        limit = {type_.min_normal_bits: "MIN", type_.infinity_bits - 1: "MAX"}.get(bits & ~type_.sign_bit)
        return self._number(decode(type_, bits), self.limit(limit, type_) if limit and type_.min_exponent else None)

    def add(self, a: AbstractFloat, b: AbstractFloat) -> AbstractFloat:
        total = self.script.define("Real", f"(+ {' '.join(sorted((self._signed(a), self._signed(b))))})")
        clash = all_of(a.infinite, b.infinite, differ(a.negative, b.negative))
        finite_sign = ite(f"(= {total} 0.0)", all_of(a.negative, b.negative), f"(< {total} 0.0)")
        result = self._value(any_of(a.nan, b.nan, clash), any_of(a.infinite, b.infinite),
                             ite(a.infinite, a.negative, ite(b.infinite, b.negative, finite_sign)),
                             f"(ite (< {total} 0.0) (- {total}) {total})", a.width.plus(b.width),
                             f"(< {total} 0.0)")
        self._addends[result.size] = total, a, b
        return result

    def mul(self, a: AbstractFloat, b: AbstractFloat) -> AbstractFloat:
        invalid = any_of(all_of(a.infinite, self._is_zero(b)), all_of(b.infinite, self._is_zero(a)))
        product = self._times(a, b, any_of(a.nan, b.nan, invalid))
        self._factors[product.size] = a, b
        for total, factor in ((a, b), (b, a)):
            if total.size in self._addends and factor.size not in self._literals:
                # An unrounded sum distributes. Its own sign is set aside: it may have been negated since.
                signed, left, right = self._addends[total.size]
                parts = [self._signed(self._times(x, self.abs(factor))) for x in (left, right)]
                whole = self._product(total.size, factor.size)
                self.script.assume(f"(= (ite (< {signed} 0.0) (- {whole}) {whole}) (+ {' '.join(parts)}))")
        return product

    def _times(self, a: AbstractFloat, b: AbstractFloat, nan: str = FALSE) -> AbstractFloat:
        return self._value(nan, any_of(a.infinite, b.infinite), differ(a.negative, b.negative),
                           self._product(a.size, b.size), a.width.times(b.width), differ(a.leaning, b.leaning))

    def div(self, a: AbstractFloat, b: AbstractFloat) -> AbstractFloat:
        if known := self._literals.get(b.size):
            inverse = self._number(from_fraction(1 / known))
            size, width = inverse.size, inverse.width
        else:
            size, width = self._function("reciprocal", b.size), ANY
            self.script.assume(f"(>= {size} 0.0)")
            self.script.assume(f"(=> (> {b.size} 0.0) (= {self._product(size, b.size)} 1.0))")
        return self.mul(a, self._value(b.nan, self._is_zero(b), b.negative, ite(b.infinite, ZERO, size), width,
                                       b.leaning))

    def sqrt(self, a: AbstractFloat) -> AbstractFloat:
        size = self._function("root", a.size)
        self.script.assume(f"(and (>= {size} 0.0) (= {self._product(size, size)} {a.size}))")
        return self._value(any_of(a.nan, all_of(a.negative, negation(self._is_zero(a)))), a.infinite, a.negative,
                           size, ANY, a.leaning)

    def neg(self, a: AbstractFloat) -> AbstractFloat:
        return a._replace(negative=negation(a.negative), leaning=negation(a.leaning))

    def abs(self, a: AbstractFloat) -> AbstractFloat:
        return a._replace(negative=FALSE, leaning=FALSE)

    def copysign(self, a: AbstractFloat, b: AbstractFloat) -> AbstractFloat:
        return a._replace(negative=b.negative, leaning=b.negative)

    def minimum(self, a: AbstractFloat, b: AbstractFloat, skip_nan: bool) -> Any:
        first = any_of((b if skip_nan else a).nan, self.compare("<", a, b), all_of(self.compare("=", a, b), a.negative))
        return self.select(self.script.truth(first), a, b)

    def integral(self, a: AbstractFloat, direction: Rounding) -> AbstractFloat:
        if a.width.quantum >= 0:
            return a
        down, up = self._floor(a.size), f"(- {self._floor(f'(- {a.size})')})"
        size = {Rounding.TOWARD_ZERO: down, Rounding.DOWN: ite(a.leaning, up, down),
                Rounding.UP: ite(a.leaning, down, up)}.get(direction)
        if size is None:
            size = self._function(f"nearest_{direction}", a.size)
            self.script.assume(f"(and (or (= {size} {down}) (= {size} {up})) (<= (- 0.5) (- {size} {a.size}) 0.5))")
        return self._value(a.nan, a.infinite, a.negative, size, a.width.integral(), a.leaning)

    def round(self, a: AbstractFloat, fmt: Format, zero: Zero | None) -> AbstractFloat:
        if a.width.fits(fmt):
            return a if zero is None else self.flush(a, fmt, zero)
        size = self._rounding(fmt, a.size)
        for axiom in self.exactness_axioms(fmt, a, size):
            self.script.assume(axiom)
        overflows = self.script.truth(f"(> {size} {self.limit('MAX', fmt)})")
        result = self._value(a.nan, any_of(a.infinite, overflows), a.negative, ite(overflows, ZERO, size),
                             a.width.rounded(fmt), a.leaning)
        self._sizes[result.size] = result.width
        return result if zero is None else self._flushed(result, a.size, "TINY", fmt, zero)

    def exactness_axioms(self, fmt: Format, a: AbstractFloat, rounded: str) -> Iterator[str]:
        """Where the operand's width shows that rounding keeps it."""
        short, coarse = a.width.precision <= fmt.precision, a.width.quantum >= fmt.quantum
        smallest = self.limit("MIN", fmt)
        if short or coarse:
            where = TRUE if short and coarse else f"({'>=' if short else '<='} {a.size} {smallest})"
            yield f"(=> {where} (= {rounded} {a.size}))"
        for scale, scaled in permutations(self._factors.get(a.size, ()) if self._tests_powers else (), 2):
            if scaled.width.precision <= fmt.precision:
                yield f"(=> (and (is_power {scale.size}) (>= {a.size} {smallest})) (= {rounded} {a.size}))"

    def round_unflushed(self, a: AbstractFloat, fmt: Format, zero: Zero) -> AbstractFloat:
        plain = self.round(a, fmt, None)
        if a.width.quantum >= fmt.quantum or a.width.is_normal(fmt):
            return plain
        rounded_up = f"(and (< {a.size} {self.limit('TINY', fmt)}) (>= {plain.size} {self.limit('MIN', fmt)}))"
        negative = plain.negative
        if zero is not Zero.SAME_SIGN:
            negative = ite(all_of(rounded_up, negation(a.infinite)), TRUE if zero is Zero.NEGATIVE else FALSE, negative)
        return plain._replace(size=self.script.define("Real", ite(rounded_up, ZERO, plain.size)),
                              negative=self.script.truth(negative))

    def flush(self, a: AbstractFloat, fmt: Format, zero: Zero) -> AbstractFloat:
        if a.width.is_normal(fmt):
            return a
        # No value of the format lies between TINY and MIN.
        self.script.assume(f"(or (< {a.size} {self.limit('TINY', fmt)}) (>= {a.size} {self.limit('MIN', fmt)}))")
        return self._flushed(a, a.size, "MIN", fmt, zero)

    def flip_zero(self, a: AbstractFloat) -> AbstractFloat:
        return a._replace(negative=self.script.truth(differ(a.negative, all_of(negation(a.nan), self._is_zero(a)))))

    def approximate(self, a: AbstractFloat, fmt: Format, ulps: float) -> AbstractFloat:
        number = self._approximations.setdefault((fmt, ulps), len(self._approximations))
        arguments = f"{a.nan} {self.is_infinite(a)} {ite(any_of(a.nan, a.infinite), ZERO, a.size)}"
        nan, infinite, size = (
            f"({self.script.declare(f'approximate_{part}{number}', sort, 'Bool', 'Bool', 'Real')} {arguments})"
            for part, sort in (("nan", "Bool"), ("infinite", "Bool"), ("size", "Real")))
        return self._stored(fmt, any_of(a.nan, nan), infinite, a.negative, self.script.define("Real", size))

    def compare(self, outcomes: str, a: AbstractFloat, b: AbstractFloat) -> str:
        def less(x: AbstractFloat, y: AbstractFloat) -> str:
            return ite(x.infinite, all_of(x.negative, negation(all_of(y.infinite, y.negative))),
                       ite(y.infinite, negation(y.negative), f"(< {self._signed(x)} {self._signed(y)})"))

        below, above = self.script.truth(less(a, b)), self.script.truth(less(b, a))
        tests = {"<": below, ">": above, "=": negation(any_of(below, above))}
        return self.script.truth(ite(any_of(a.nan, b.nan), TRUE if "?" in outcomes else FALSE,
                                     any_of(*(tests[outcome] for outcome in outcomes if outcome != "?"))))

    def is_nan(self, a: AbstractFloat) -> str:
        return a.nan

    def is_infinite(self, a: AbstractFloat) -> str:
        return all_of(a.infinite, negation(a.nan))

    def is_power_of_two(self, a: AbstractFloat, fmt: Format) -> str:
        self._tests_powers = True
        power = f"({self.script.declare('is_power', 'Bool', 'Real')} {a.size})"
        normal = f"(>= {a.size} {self.limit('MIN', fmt)})"
        return self.script.truth(all_of(negation(any_of(a.nan, a.infinite)), normal, power))

    def same(self, a: AbstractFloat, b: AbstractFloat, either_zero: bool = False) -> str:
        signs = any_of(equal(a.negative, b.negative), self._is_zero(a) if either_zero else FALSE)
        alike = all_of(signs, equal(a.infinite, b.infinite), any_of(a.infinite, equal(a.size, b.size)))
        return self.script.truth(all_of(equal(a.nan, b.nan), any_of(a.nan, alike)))

    def select(self, condition: str, a: Any, b: Any) -> Any:
        if isinstance(a, AbstractFloat):
            nan, infinite, negative, size = (ite(condition, x, y) for x, y in zip(a[:4], b[:4], strict=True))
            return self._value(nan, infinite, negative, size, a.width.either(b.width),
                               ite(condition, a.leaning, b.leaning))
        return self.script.select(condition, a, b)

    def limit(self, name: str, fmt: Format) -> str:
        """MAX, the largest value; MIN, the smallest normal one; TINY, below which a result is flushed; or R."""
        if fmt not in self._formats:
            n = self._formats[fmt] = len(self._formats)
            for symbol in ("MAX", "MIN", "TINY"):
                self.script.declare(f"{symbol}{n}", "Real")
            self.script.declare(f"R{n}", "Real", "Real")
            self.script.assume(f"(and (< 0.0 TINY{n}) (<= TINY{n} MIN{n} 1.0) (<= 2.0 MAX{n}) (= (R{n} 0.0) 0.0))")
        return f"{name}{self._formats[fmt]}"

    def relations(self) -> Iterator[str]:
        """The axioms that relate two terms. They are many, so a first query goes without."""
        for fmt, rounded in self._roundings.items():
            smallest = self.limit("MIN", fmt)
            fixed = [ONE, TWO, *(size for size, width in self._sizes.items()
                                 if width.precision <= fmt.precision and width.quantum >= fmt.quantum)]
            for (m, r), (n, s) in permutations(rounded.items(), 2):
                yield f"(=> (<= {m} {n}) (<= {r} {s}))"
                # Only in the normal range: doubling a subnormal result keeps a bit that rounding it first loses.
                yield f"(=> (and (= {n} (* 2.0 {m})) (>= {m} {smallest})) (= {s} (* 2.0 {r})))"
            for m, r in rounded.items():
                for v in dict.fromkeys(fixed):
                    yield f"(and (=> (<= {m} {v}) (<= {r} {v})) (=> (>= {m} {v}) (>= {r} {v})))"
                    yield f"(=> (= {m} (* 2.0 {v})) (= {r} {m}))"
        for (a, b), p in self._products.items():
            for x, y in ((a, b), (b, a)):
                for k in list(self._literals)[1:8]:
                    yield f"(and (=> (<= {x} {k}) (<= {p} (* {k} {y}))) (=> (>= {x} {k}) (>= {p} (* {k} {y}))))"
        for ((a, b), p), ((c, d), q) in combinations(self._products.items(), 2):
            for x, y in ((c, d), (d, c)):
                for one, other in (((a, b, p), (x, y, q)), ((b, a, p), (y, x, q))):
                    for (u, v, s), (w, z, t) in ((one, other), (other, one)):
                        yield f"(=> (and (= {u} {w}) (= {v} (* 2.0 {z}))) (= {s} (* 2.0 {t})))"

    def needs_pinning(self) -> bool:
        return len(self._formats) > 1 or len(self._literals) > 3

    def pin(self, models: Sequence[Tininess]) -> Iterator[str]:
        """The formats' true limits, and the size of a rounding error."""
        for fmt in self._formats:
            largest, smallest, tiny = (self.limit(name, fmt) for name in ("MAX", "MIN", "TINY"))
            unit, normal = Fraction(1, 1 << fmt.precision), Fraction(2) ** fmt.min_exponent
            for symbol, value in ((largest, decode(fmt, fmt.infinity_bits - 1).fraction()), (smallest, normal)):
                yield f"(= {symbol} {real(value)})"
                yield from (f"(= {p} (* {real(value)} {b if a == symbol else a}))"
                            for (a, b), p in self._products.items() if symbol in (a, b))
            yield from self._gaps(fmt)
            yield any_of(*(f"(= {tiny} {real(flush_threshold(fmt, model))})" for model in models))
            for m, r in self._roundings.get(fmt, {}).items():
                error = ite(f"(< {m} {smallest})", real(unit * normal), f"(* {real(unit)} {m})")
                yield f"(<= (- {m} {error}) {r} (+ {m} {error}))"
                for x, y in permutations(self._addends[m][1:] if m in self._addends else (), 2):
                    if x.width.precision <= fmt.precision and x.width.quantum >= fmt.quantum:
                        quarter_ulp = f"(* {real(unit / 4)} {x.size})"
                        yield f"(=> (<= {y.size} {quarter_ulp}) (= {r} {x.size}))"
                        if y.width.precision <= fmt.precision:
                            yield f"(or (= {m} 0.0) (>= {m} {quarter_ulp}))"

    def _gaps(self, fmt: Format) -> Iterator[str]:
        """Around each constant, the format has no value but its nearest ones."""
        stored = [size for size, width in self._sizes.items() if width.fits(fmt) and size not in self._literals]
        for value in list(self._literals.values())[:_MAX_GAPS]:
            bits = encode(fmt, rounded_number(from_fraction(value), fmt, Rounding.TOWARD_ZERO))
            near = [decode(fmt, x).fraction() for x in (bits - 1, bits, bits + 1) if 0 <= x < fmt.infinity_bits]
            for low, high in pairwise(near):
                yield from (f"(or (<= {size} {real(low)}) (<= {real(high)} {size}))" for size in stored)

    def _rounding(self, fmt: Format, m: str) -> str:
        largest, smallest, tiny = (self.limit(name, fmt) for name in ("MAX", "MIN", "TINY"))
        r = self._roundings.setdefault(fmt, {})[m] = self.script.define("Real", f"({self.limit('R', fmt)} {m})")
        self.script.assume(f"(and (>= {r} 0.0) (=> (<= {m} {largest}) (<= {r} {largest})) "
                           f"(=> (>= {m} {largest}) (>= {r} {largest})) (=> (<= {m} {smallest}) (<= {r} {smallest})) "
                           f"(=> (>= {m} {tiny}) (>= {r} {smallest})) (= ({self.limit('R', fmt)} {r}) {r}))")
        return r

    def _product(self, a: str, b: str) -> str:
        if a in self._literals and b in self._literals:
            return self._literal(self._literals[a] * self._literals[b])
        if a in self._literals or b in self._literals:
            factor, other = (a, b) if a in self._literals else (b, a)
            return other if factor == ONE else self.script.define("Real", f"(* {factor} {other})")
        a, b = sorted((a, b))
        name = self.script.declare("times", "Real", "Real", "Real")
        p = self._products[a, b] = self.script.define("Real", f"({name} {a} {b})")
        self.script.assume(f"(and (= {p} ({name} {b} {a})) (>= {p} 0.0) (= (= {p} 0.0) (or (= {a} 0.0) (= {b} 0.0))))")
        return p

    def _function(self, name: str, argument: str) -> str:
        return self.script.define("Real", f"({self.script.declare(name, 'Real', 'Real')} {argument})")

    def _floor(self, x: str) -> str:
        return self.script.define("Real", f"(to_real (to_int {x}))")

    def _stored(self, fmt: Format, nan: str, infinite: str, negative: str, size: str) -> AbstractFloat:
        self.script.assume(f"(and (<= 0.0 {size} {self.limit('MAX', fmt)}) (= ({self.limit('R', fmt)} {size}) {size}))")
        self._sizes[size] = widths.of_format(fmt)
        return self._value(nan, infinite, negative, size, widths.of_format(fmt))

    def _flushed(self, a: AbstractFloat, tested: str, threshold: str, fmt: Format, zero: Zero) -> AbstractFloat:
        tiny = self.script.truth(f"(< 0.0 {tested} {self.limit(threshold, fmt)})")
        negative = a.negative
        if zero is not Zero.SAME_SIGN:
            negative = ite(all_of(tiny, negation(a.infinite)), TRUE if zero is Zero.NEGATIVE else FALSE, negative)
        return self._value(a.nan, a.infinite, negative, ite(tiny, ZERO, a.size), a.width.flushed(fmt), a.leaning)

    def _number(self, number: Number, symbol: str | None = None) -> AbstractFloat:
        size = symbol or (self._literal(abs(number.fraction())) if number.denominator else ZERO)
        self._sizes[size] = widths.of_number(number)
        nan, infinite, negative = (TRUE if x else FALSE for x in (number.is_nan, number.is_infinite, number.negative))
        return AbstractFloat(nan, infinite, negative, size, widths.of_number(number), negative)

    def _literal(self, value: Fraction) -> str:
        name = self.script.define("Real", real(value))
        self._literals[name] = value
        return name

    def _value(self, nan: str, infinite: str, negative: str, size: str, width: Width,
               leaning: str | None = None) -> AbstractFloat:
        truth = self.script.truth
        return AbstractFloat(truth(nan), truth(infinite), truth(negative), self.script.define("Real", size), width,
                     truth(leaning or negative))

    def _signed(self, a: AbstractFloat) -> str:
        return self.script.define("Real", ite(a.leaning, f"(- {a.size})", a.size))

    def _is_zero(self, a: AbstractFloat) -> str:
        zero = FALSE if self._literals.get(a.size) else equal(a.size, ZERO)
        return self.script.truth(all_of(negation(a.infinite), zero))
