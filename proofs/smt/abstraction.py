"""The whole abstract kernel: `proofs.smt.abstract_arithmetic`, with integers, bits, functions and directed rounding."""

from collections.abc import Iterator, Sequence
from fractions import Fraction
from typing import Any

from proofs import functions, widths
from proofs.directed import directed
from proofs.smt import text as smt
from proofs.smt.abstract_arithmetic import ZERO, AbstractArithmetic, AbstractFloat
from proofs.smt.text import FALSE, TRUE, all_of, any_of, equal, ite, negation, real
from proofs.widths import ANY
from semantics.definitions.integers import Word, wraps
from semantics.environment import Environment, Rounding
from semantics.exact import ExactKernel, power_of_two
from semantics.formats import BOOL, Format, Integer, Type
from semantics.integers import integer_range
from semantics.kernel import Kernel, KnownFunction, Zero
from semantics.terms import Term

_MAX_POWER = 1 << 15  # A larger power of two is a numeral too long for Z3.
_MAX_ORDERED = 4  # Each converted integer is ordered against so many earlier ones.
_MAX_DEPTH = 3  # Of the integer arithmetic that is followed below a conversion.


def _wide_for(type_: Integer) -> Integer:
    """Integers of all types meet in one that holds them, so that a conversion and its inverse are one function each."""
    return Integer(max(type_.width, 64) + 1)


class AbstractKernel(AbstractArithmetic):
    def __init__(self) -> None:
        super().__init__()
        self._integers: dict[str, tuple[str, Integer]] = {}  # The bits behind a converted integer's magnitude.
        self._converted: dict[tuple[str, Integer, bool], AbstractFloat] = {}
        self._integer_literals: dict[str, int] = {}
        self._integer_arithmetic: dict[str, tuple[str, str, str]] = {}  # By its result: the operation and operands.

    def constant(self, type_: Type, bits: int) -> Any:
        value = super().constant(type_, bits)
        if isinstance(type_, Integer):
            self._integer_literals[value] = bits
        return value

    def exactness_axioms(self, fmt: Format, a: AbstractFloat, rounded: str) -> Iterator[str]:
        yield from super().exactness_axioms(fmt, a, rounded)
        if a.size in self._integers and a.width.precision > fmt.precision:
            bits, wide = self._integers[a.size]
            low, high = (self.script.literal(wide, x % (1 << wide.width))
                         for x in (-1 << fmt.precision, 1 << fmt.precision))
            yield f"(=> (and (bvsle {low} {bits}) (bvsle {bits} {high})) (= {rounded} {a.size}))"

    def needs_pinning(self) -> bool:
        return super().needs_pinning() or bool(self._integers)

    def toward(self, direction: Rounding) -> Kernel[Any]:
        return directed(self, direction)

    def function(self, function: KnownFunction, term: Term, *args: Any) -> Any:
        def opaque(name: str, operands: Sequence[Any]) -> Any:
            key = [part for operand, arg in zip(operands, term.args, strict=True) for part in self._key(operand, arg)]
            if isinstance(term.type, Integer):
                return self.script.applied(name, smt.sort_of(term.type), key)
            parts = (self.script.applied(f"{name}_{part}", sort, key)
                     for part, sort in (("infinite", "Bool"), ("negative", "Bool"), ("size", "Real")))
            width = functions.width_of(function, term, [x.width for x in operands if isinstance(x, AbstractFloat)])
            return self._stored(term.type, FALSE, *parts)._replace(width=width)

        return functions.described(self, function, term, args, opaque, self.script.assume)

    def _key(self, value: Any, term: Term) -> list[tuple[str, str]]:
        """Sorts and expressions that are equal for equal values."""
        if isinstance(term.type, Integer):
            return [(smt.sort_of(term.type), value)]
        truths = value.nan, self.is_infinite(value), all_of(negation(value.nan), value.negative)
        return [*(("Bool", x) for x in truths), ("Real", ite(any_of(value.nan, value.infinite), ZERO, value.size))]

    def scale(self, term: Term, a: AbstractFloat, exponent: str) -> AbstractFloat:
        power, word = term.args[1], Word(self, term.args[1].type)
        if power.op == "constant" and abs((known := power_of_two(power.detail, word.width)).exponent) < _MAX_POWER:
            return self.mul(a, self._number(known))
        size = self.script.applied(f"two_to_{word.type}", "Real", [(smt.sort_of(word.type), exponent)])
        self._tests_powers = True
        self.script.assume(f"(and (> {size} 0.0) ({self.script.declare('is_power', 'Bool', 'Real')} {size}))")
        self.script.assume(ite(word.is_negative(exponent), f"(<= {size} 0.5)", f"(>= {size} 1.0)"))
        result = self.mul(a, self._value(FALSE, FALSE, FALSE, size, ANY))
        for n in (-1, 0, 1)[:word.width + 1]:
            factor = real(Fraction(2) ** n)
            self.script.assume(f"(=> {equal(exponent, word.number(n))} "
                               f"(and (= {size} {factor}) (= {result.size} (* {factor} {a.size}))))")
        return result

    def round_toward(self, direction: Rounding, a: AbstractFloat, fmt: Format, zero: Zero | None) -> AbstractFloat:
        if a.width.fits(fmt):
            return self.round(a, fmt, zero)
        below, above = self._neighbours(a, fmt)
        grows = {Rounding.TOWARD_ZERO: FALSE, Rounding.UP: negation(a.leaning), Rounding.DOWN: a.leaning}.get(direction)
        grows = grows or self.script.applied(f"away_{fmt}", "Bool", [("Real", a.size)])
        largest, smallest = self.limit("MAX", fmt), self.limit("MIN", fmt)
        size = self.script.define("Real", ite(grows, above, ite(f"(> {below} {largest})", largest, below)))
        overflows = self.script.truth(f"(> {size} {largest})")
        size, negative = ite(overflows, ZERO, size), a.negative
        if zero is not None:
            # The tininess models differ only where a value rounds up to the smallest normal.
            key = [("Real", a.size), ("Bool", TRUE if direction is Rounding.NEAREST_AWAY else FALSE)]
            borderline = self.script.applied(f"tiny_{fmt}", "Bool", key)
            tiny = all_of(f"(< 0.0 {a.size} {smallest})", any_of(f"(< {size} {smallest})", borderline))
            size = ite(tiny, ZERO, size)
            if zero is not Zero.SAME_SIGN:
                negative = ite(all_of(tiny, negation(a.infinite)), TRUE if zero is Zero.NEGATIVE else FALSE, negative)
        return self._value(a.nan, any_of(a.infinite, overflows), negative, size, widths.of_format(fmt), a.leaning)

    def _neighbours(self, a: AbstractFloat, fmt: Format) -> tuple[str, str]:
        """The values of the format, with no upper limit, on either side of a magnitude."""
        m, nearest = a.size, self._rounding(fmt, a.size)
        below, above = (self._function(f"{side}_{fmt}", m) for side in ("below", "above"))
        r, largest, smallest = (self.limit(name, fmt) for name in ("R", "MAX", "MIN"))
        for fact in (f"(<= 0.0 {below} {m} {above})", f"(or (= {nearest} {below}) (= {nearest} {above}))",
                     f"(= (= {below} {m}) (= {above} {m}))", f"(= ({r} {below}) {below})", f"(= ({r} {above}) {above})",
                     *(f"(or (<= {limit} {below}) (<= {above} {limit}))" for limit in (largest, smallest)),
                     *self.exactness_axioms(fmt, a, nearest)):
            self.script.assume(fact)
        return below, above

    def integer(self, op: str, result: Integer, operand: Integer, *args: Any) -> Any:
        value = self.script.integer(op, result, operand, *args)
        if op in ("add", "sub", "mul"):
            self._integer_arithmetic[value] = op, args[0], args[1]
        return value

    def from_integer(self, a: Any, type_: Integer, signed: bool, depth: int = 0) -> AbstractFloat:
        key = a, type_, signed
        if key not in self._converted:
            value = self._whole_number(a, type_, signed)
            if depth == 0:
                self._order(a, type_, signed, value)
            self._converted[key] = value
            if a in self._integer_arithmetic and depth < _MAX_DEPTH:
                for as_signed in (False, True):
                    self._follow_arithmetic(a, type_, as_signed, depth + 1)
        return self._converted[key]

    def _order(self, a: str, type_: Integer, signed: bool, value: AbstractFloat) -> None:
        """Conversions keep the order of integers."""
        alike = [(b, other) for (b, *how), other in self._converted.items() if how == [type_, signed]]
        for b, other in alike[-_MAX_ORDERED:]:
            less = self.script.integer("slt" if signed else "ult", BOOL, type_, a, b)
            self.script.assume(equal(less, f"(< {self._signed(value)} {self._signed(other)})"))

    def _follow_arithmetic(self, result: str, type_: Integer, signed: bool, depth: int) -> None:
        """Where a sum or product of integers does not wrap, it is that of their values."""
        op, *operands = self._integer_arithmetic[result]
        whole, a, b = (self.from_integer(x, type_, signed, depth) for x in (result, *operands))
        if op == "mul":
            fact = equal(whole.size, self._product(a.size, b.size))
        else:
            fact = equal(self._signed(whole), f"({'+' if op == 'add' else '-'} {self._signed(a)} {self._signed(b)})")
        self.script.assume(any_of(wraps(Word(self, type_), op, signed, *operands), fact))

    def _whole_number(self, a: str, type_: Integer, signed: bool) -> AbstractFloat:
        wide, bits = _wide_for(type_), self._widened(a, type_, signed)
        negative = smt.top_bit(a, type_) if signed else FALSE
        whole = self.script.applied(f"value_of_{wide}", "Real", [(smt.sort_of(wide), bits)])
        size = self.script.define("Real", ite(negative, f"(- {whole})", whole))
        largest = real(Fraction((1 << type_.width) - 1 if not signed else 1 << type_.width - 1))
        is_zero = equal(a, self.script.literal(type_, 0))
        self.script.assume(ite(is_zero, f"(= {size} 0.0)", f"(<= 1.0 {size} {largest})"))
        self.script.assume(equal(self._bits_of_whole(whole, wide), bits))
        if signed:
            self.script.assume(any_of(negative, f"(<= {size} (- {largest} 1.0))"))
        self._integers[size] = bits, wide
        if a in self._integer_literals:
            known = ExactKernel(Environment()).from_integer(self._integer_literals[a], type_, signed)
            self.script.assume(equal(size, self._number(known).size))
            return self._number(known)
        return self._value(FALSE, FALSE, negative, size, widths.of_integer(type_.width, signed))

    def to_integer(self, a: AbstractFloat, type_: Integer, signed: bool) -> Any:
        wide, whole = _wide_for(type_), self._signed(self.integral(a, Rounding.TOWARD_ZERO))
        bits, outside = self._bits_of_whole(whole, wide), self.unconvertible(a, type_, signed)
        result = self.script.integer("trunc", type_, wide, bits)
        value = self.script.applied(f"value_of_{wide}", "Real", [(smt.sort_of(wide), bits)])
        self.script.assume(any_of(outside, all_of(
            equal(self._widened(result, type_, signed), bits), equal(value, whole),
            equal(f"(= {whole} 0.0)", equal(bits, self.script.literal(wide, 0))),
            equal(f"(< {whole} 0.0)", smt.top_bit(bits, wide)))))
        return self.script.define(smt.sort_of(type_), ite(outside, self.script.literal(type_, 0), result))

    def _widened(self, a: str, type_: Integer, signed: bool) -> str:
        return self.script.integer("sext" if signed else "zext", _wide_for(type_), type_, a)

    def _bits_of_whole(self, whole: str, wide: Integer) -> str:
        return self.script.applied(f"bits_of_{wide}", smt.sort_of(wide), [("Real", whole)])

    def unconvertible(self, a: AbstractFloat, type_: Integer, signed: bool) -> str:
        limits = integer_range(type_.width, signed)
        beyond = ite(a.negative, real(Fraction(1 - limits.start)), real(Fraction(limits.stop)))
        return self.script.truth(any_of(a.nan, a.infinite, f"(>= {a.size} {beyond})"))

    def is_signalling(self, a: AbstractFloat, fmt: Format) -> str:
        """A NaN's size stands for its payload."""
        return self.script.truth(all_of(a.nan, f"({self.script.declare(f'signals_{fmt}', 'Bool', 'Real')} {a.size})"))

    def to_bits(self, a: AbstractFloat, fmt: Format) -> str:
        rest = Integer(fmt.width - 1)
        name = self.script.declare(f"bits_of_{fmt}", smt.sort_of(rest), "Bool", "Bool", "Real")
        infinite = self.is_infinite(a)
        bits = self.script.define(smt.sort_of(rest), f"({name} {a.nan} {infinite} {ite(infinite, ZERO, a.size)})")
        self._tie(a, bits, fmt)
        return self.script.define(smt.sort_of(Integer(fmt.width)), f"(concat {ite(a.negative, '#b1', '#b0')} {bits})")

    def from_bits(self, a: str, fmt: Format) -> AbstractFloat:
        rest = Integer(fmt.width - 1)
        bits = self.script.define(smt.sort_of(rest), f"((_ extract {rest.width - 1} 0) {a})")
        infinity = self.script.literal(rest, fmt.infinity_bits)
        value = self._stored(fmt, f"(bvugt {bits} {infinity})", equal(bits, infinity),
                             smt.top_bit(a, Integer(fmt.width)), self._size_of(bits, fmt))
        self.script.assume(equal(self.to_bits(value, fmt), a))
        return value

    def _size_of(self, bits: str, fmt: Format) -> str:
        name = self.script.declare(f"size_of_{fmt}", "Real", smt.sort_of(Integer(fmt.width - 1)))
        return self.script.define("Real", f"({name} {bits})")

    def _tie(self, a: AbstractFloat, bits: str, fmt: Format) -> None:
        """What the bits below the sign say of a value."""
        infinity, smallest, zero = (self.script.literal(Integer(fmt.width - 1), x)
                                    for x in (fmt.infinity_bits, fmt.min_normal_bits, 0))
        finite = negation(any_of(a.nan, a.infinite))
        quiet = f"(= ((_ extract {fmt.precision - 2} {fmt.precision - 2}) {bits}) #b1)"
        for fact in (equal(a.nan, f"(bvugt {bits} {infinity})"), equal(self.is_infinite(a), equal(bits, infinity)),
                     equal(all_of(finite, equal(a.size, ZERO)), equal(bits, zero)),
                     equal(all_of(finite, f"(< {a.size} {self.limit('MIN', fmt)})"), f"(bvult {bits} {smallest})"),
                     any_of(self.is_infinite(a), equal(self._size_of(bits, fmt), a.size)),
                     equal(self.is_signalling(a, fmt), all_of(a.nan, negation(quiet)))):
            self.script.assume(fact)
