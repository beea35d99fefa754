"""A kernel that interns values, so that equal references are equal bits for every input and tininess model.

Every line here is reached by one of `proofs.normal.lemmas`, which Z3 proves.
"""

from collections.abc import Callable, Hashable, Sequence

from proofs import functions, widths
from proofs.directed import OPPOSITE, directed
from proofs.normal.double_rounding import is_harmless
from proofs.normal.nodes import NodeTable
from proofs.widths import ANY
from semantics import integers
from semantics.environment import Environment, Rounding, Tininess
from semantics.exact import NAN, ONE, ExactKernel, Number, decode, power_of_two, rounded
from semantics.formats import BOOL, Format, Integer, Type
from semantics.kernel import Kernel, KnownFunction, Symmetry, Zero
from semantics.terms import Term

ROUNDINGS = ("round", "unflushed")

_ARITHMETIC = ExactKernel(Environment())
_MIRRORED = str.maketrans("<>", "><")
_COMMUTATIVE = ("add", "mul", "and", "or", "xor", "eq", "ne")


class NormalForm(NodeTable, Kernel[int]):
    """`round` is to nearest even: signs move through a directed rounding only by turning it."""

    approximates = True

    def __init__(self) -> None:
        super().__init__()
        self._loose: dict[int, int] = {}
        self._origins: tuple[dict[int, int], dict[int, int]] = {}, {}

    def input(self, name: str, type_: Type) -> int:
        return self._make("input", (), (name, type_), widths.of_format(type_) if isinstance(type_, Format) else ANY)

    def constant(self, type_: Type, bits: int) -> int:
        if isinstance(type_, Format):
            return self._number(decode(type_, bits))
        return self._make("integer", (), bits)

    def add(self, a: int, b: int) -> int:
        if a == -self.zero or b == -self.zero:
            return a if b == -self.zero else b
        if a == b:
            return self.mul(a, self._number(Number(False, 2)))
        if (folded := self._folded(_ARITHMETIC.add, a, b)) is not None:
            return folded
        a, b = self._addend(a, b), self._addend(b, a)
        return self._make("sum", (a, b) if a < b else (b, a), None, self._width(a).plus(self._width(b)))

    def mul(self, a: int, b: int) -> int:
        if (folded := self._folded(_ARITHMETIC.mul, a, b)) is not None:
            return folded
        sign = -1 if (a < 0) != (b < 0) else 1
        a, b = sorted((abs(a), abs(b)))
        if self.one in (a, b):
            return sign * (b if a == self.one else a)
        kinds = self.nodes[a][0], self.nodes[b][0]
        if "abs" in kinds and all(kind in ("abs", "number") for kind in kinds):
            return sign * self.abs(self.mul(*(self.nodes[x][1][0] if self.nodes[x][1] else x for x in (a, b))))
        return sign * self._make("product", (a, b), None, self._width(a).times(self._width(b)))

    def div(self, a: int, b: int) -> int:
        divisor = self._value(b)
        return self.mul(a, self._number(_ARITHMETIC.div(ONE, divisor)) if divisor else self._odd("reciprocal", b))

    def sqrt(self, a: int) -> int:
        return self._make("sqrt", (a,), None)

    def toward(self, direction: Rounding) -> Kernel[int]:
        return directed(self, direction)

    def function(self, function: KnownFunction, term: Term, *args: int) -> int:
        known = [self.node(arg)[2] if self.node(arg)[0] == "integer" else self._value(arg) for arg in args]
        result = None if None in known else functions.certain_value(function, term, known)
        if result is not None:
            return self._number(result) if isinstance(result, Number) else self.constant(term.type, result)
        sign, operands = 1, list(args)
        for index, symmetry in enumerate(functions.symmetries(function, term)):
            if symmetry is Symmetry.EVEN:
                operands[index] = self.abs(args[index])
            elif symmetry is Symmetry.ODD and args[index] < 0:
                sign, operands[index] = -sign, -args[index]
        width = functions.width_of(function, term, [self._width(arg) for arg in args])
        return sign * self._make("function", tuple(operands), functions.identity(function, term), width)

    def scale(self, term: Term, a: int, exponent: int) -> int:
        (kind, _, bits), type_ = self.node(exponent), term.args[1].type
        # A far exponent is clamped, which only a reader of the unrounded result could tell.
        if kind == "integer" and "contract" not in term.flags:
            return self.mul(a, self._number(power_of_two(bits, type_.width)))
        return self.mul(a, self._make("power_of_two", (exponent,), type_))

    def round_toward(self, direction: Rounding, a: int, fmt: Format, zero: Zero | None) -> int:
        if self._width(a).fits(fmt):
            return self.round(a, fmt, zero)
        if number := self._value(a):
            results = {rounded(number, fmt, direction, zero, model) for model in Tininess}
            if len(results) == 1:
                return self._number(results.pop())
        if a < 0:
            direction, zero = OPPOSITE.get(direction, direction), zero and Zero(-zero)
        return self._odd("directed", a, (fmt, zero, direction), widths.of_format(fmt))

    def neg(self, a: int) -> int:
        return -a

    def abs(self, a: int) -> int:
        a = abs(self.loose(a))
        return a if self.node(a)[0] in ("abs", "number") else self._make("abs", (a,), None, self._width(a))

    def copysign(self, a: int, b: int) -> int:
        size = self.abs(a)
        if self.node(b)[0] not in ("abs", "number"):
            size = self._make("copysign", (size, abs(b)), None, self._width(a))
        return size if b > 0 else -size

    def minimum(self, a: int, b: int, skip_nan: bool) -> int:
        if a == b:
            return a
        if (x := self._value(a)) and (y := self._value(b)):
            return self._number(_ARITHMETIC.minimum(x, y, skip_nan))
        return self._make("minimum", (min(a, b), max(a, b)), skip_nan, self._width(a).either(self._width(b)))

    def integral(self, a: int, direction: Rounding) -> int:
        if self._width(a).quantum >= 0:
            return a
        direction = OPPOSITE.get(direction, direction) if a < 0 else direction
        return self._odd("integral", a, direction, self._width(a).integral())

    def round(self, a: int, fmt: Format, zero: Zero | None) -> int:
        width = self._width(a)
        if width.fits(fmt):
            return a if zero is None else self.flush(a, fmt, zero)
        if width.is_normal(fmt):
            zero = None
        if number := self._value(a):
            results = {rounded(number, fmt, zero=zero, tininess=model) for model in Tininess}
            if len(results) == 1:
                return self._number(results.pop())
        kind, operands, inner = self.node(a)
        if kind == "abs" and zero in (None, Zero.SAME_SIGN):
            return self._outside_abs(a, lambda x: self.round(x, fmt, zero))
        if kind == "round" and inner[1] is None:
            op = self._operation(operands[0], fmt)
            # A tiny sum is exact in both formats, so it flushes alike.
            if (zero is None or op == "fadd") and is_harmless(op, fmt, inner[0]):
                return self.round(operands[0] if a > 0 else -operands[0], fmt, zero)
        if zero is None:
            return self._odd("round", a, (fmt, None), width.rounded(fmt))
        return self._odd("round", a, (fmt, zero if a > 0 else Zero(-zero)), width.rounded(fmt).flushed(fmt))

    def round_unflushed(self, a: int, fmt: Format, zero: Zero) -> int:
        width, plain = self._width(a), self.round(a, fmt, None)
        if width.quantum >= fmt.quantum or width.is_normal(fmt):
            return plain
        if self._value(a) and self.flush(plain, fmt, zero) == self.round(a, fmt, zero):
            return plain
        if self.node(a)[0] == "abs" and zero is Zero.SAME_SIGN:
            return self._outside_abs(a, lambda x: self.round_unflushed(x, fmt, zero))
        return self._odd("unflushed", a, (fmt, zero if a > 0 else Zero(-zero)), width.rounded(fmt))

    def flush(self, a: int, fmt: Format, zero: Zero) -> int:
        width = self._width(a)
        if width.is_normal(fmt):
            return a
        if number := self._value(a):
            return self._number(_ARITHMETIC.flush(number, fmt, zero))
        kind, options, detail = self.node(a)
        if kind == "unflushed" and detail == (fmt, Zero.SAME_SIGN) and zero is Zero.SAME_SIGN:
            return self.round(options[0] if a > 0 else -options[0], fmt, zero)
        if kind == "abs" and zero is Zero.SAME_SIGN:
            return self._outside_abs(a, lambda x: self.flush(x, fmt, zero))
        if kind == "choice" and all(self.node(option)[0] != "choice" for option in options):
            flushed = {self.flush(option if a > 0 else -option, fmt, zero) for option in options}
            if len(flushed) == 1:
                return flushed.pop()
        return self._odd("flush", a, (fmt, zero if a > 0 else Zero(-zero)), width.flushed(fmt))

    def flip_zero(self, a: int) -> int:
        if number := self._value(a):
            return self._number(_ARITHMETIC.flip_zero(number))
        return self._odd("flip", a, None, self._width(a))

    def approximate(self, a: int, fmt: Format, ulps: float) -> int:
        if self.node(a)[0] == "abs":
            return self._outside_abs(a, lambda x: self.approximate(x, fmt, ulps))
        return self._odd("approximate", a, (fmt, ulps), widths.of_format(fmt))

    def choice(self, key: Hashable, options: Sequence[int]) -> int:
        """One of `options`, the written one first. The same key picks the same position."""
        if len(set(options)) == 1:
            return options[0]
        sign = -1 if options[0] < 0 else 1
        width = widths.NOTHING
        for option in options:
            width = width.either(self._width(option))
        return sign * self._make("choice", tuple([sign * option for option in options]), key, width)

    def compare(self, outcomes: str, a: int, b: int) -> int:
        numbers = [number for number in (self._value(a), self._value(b)) if number]
        if any(number.is_nan for number in numbers):
            return self.constant(BOOL, int("?" in outcomes))
        if len(numbers) == 2:
            return self.constant(BOOL, _ARITHMETIC.compare(outcomes, *numbers))
        if a == b:
            outcomes = ("<=>" if "=" in outcomes else "") + ("?" if "?" in outcomes else "")
        if not outcomes:
            return self.constant(BOOL, 0)
        if outcomes == "?" and (a == b or numbers):
            return self.is_nan(b if self._value(a) else a)
        if "?" in outcomes or (outcomes == "<=>" and (a == b or numbers)):
            opposite = "".join(outcome for outcome in "<=>?" if outcome not in outcomes)
            return self.integer("xor", BOOL, BOOL, self.compare(opposite, a, b), self.constant(BOOL, 1))
        a, b = self.loose(a), self.loose(b)
        if abs(a) < abs(b):
            a, b, outcomes = b, a, outcomes.translate(_MIRRORED)
        if a < 0:
            a, b, outcomes = -a, self.loose(-b), outcomes.translate(_MIRRORED)
        return self._make("compare", (a, b), frozenset(outcomes))

    def is_nan(self, a: int) -> int:
        return self._special("is_nan", a)

    def is_infinite(self, a: int) -> int:
        return self._special("is_infinite", a)

    def select(self, condition: int, a: int, b: int) -> int:
        kind, operands, detail = self.node(condition)
        if kind == "integer" or a == b:
            return a if detail else b
        true = self.constant(BOOL, 1)
        if kind == "xor" and true in operands:
            condition, a, b = sum(operands) - true, b, a
        a, b = self._arm(condition, a, 1), self._arm(condition, b, 2)
        sign = -1 if a < 0 else 1
        return sign * self._make("select", (condition, sign * a, sign * b), None,
                                 self._width(a).either(self._width(b)))

    def integer(self, op: str, result: Integer, operand: Integer, *args: int) -> int:
        known = [self.node(arg)[2] for arg in args if self.node(arg)[0] == "integer"]
        if len(known) == len(args):
            return self.constant(result, integers.compute(op, result.width, operand.width, *known))
        if op in _COMMUTATIVE:
            args = tuple(sorted(args))
        if op in ("and", "or") and args[0] == args[1]:
            return args[0]
        if known and op in ("xor", "and", "or"):
            other, ones = next(arg for arg in args if self.node(arg)[0] != "integer"), (1 << result.width) - 1
            if known[0] == (ones if op == "and" else 0):
                return other
            if op != "xor" and known[0] in (0, ones):
                return self.constant(result, known[0])
            if (sign_logic := self._sign_logic(op, other, known[0])) is not None:
                return sign_logic
        return self._make(op, args, (result, operand))

    def from_integer(self, a: int, type_: Integer, signed: bool) -> int:
        if self.node(a)[0] == "integer":
            return self._number(_ARITHMETIC.from_integer(self.node(a)[2], type_, signed))
        return self._make("from_integer", (a,), (type_, signed), widths.of_integer(type_.width, signed))

    def to_integer(self, a: int, type_: Integer, signed: bool) -> int:
        return self._make("to_integer", (self.loose(a),), (type_, signed))

    def unconvertible(self, a: int, type_: Integer, signed: bool) -> int:
        return self._make("unconvertible", (self.loose(a),), (type_, signed))

    def to_bits(self, a: int, fmt: Format) -> int:
        kind, operands, detail = self.node(a)
        if kind == "from_bits" and a > 0 and detail == fmt:
            return operands[0]
        if number := self._value(a):
            return self.constant(Integer(fmt.width), _ARITHMETIC.to_bits(number, fmt))
        return self._make("to_bits", (a,), fmt)

    def from_bits(self, a: int, fmt: Format) -> int:
        kind, operands, detail = self.node(a)
        if kind == "integer":
            return self.constant(fmt, detail)
        if kind == "to_bits" and detail == fmt:
            return operands[0]
        return self._make("from_bits", (a,), fmt, widths.of_format(fmt))

    def loose(self, ref: int) -> int:
        """A representative of the values that differ from this one at most in the sign of a zero."""
        stack = [abs(ref)]
        while stack:
            index = stack[-1]
            if index in self._loose:
                stack.pop()
                continue
            missing = [abs(x) for x in self._loose_operands(index) if abs(x) not in self._loose]
            stack += missing
            if not missing:
                result = self._loose[index] = self._loosened(index)
                self._loose.setdefault(abs(result), abs(result))
        result = self._loose[abs(ref)]
        return self.zero if abs(result) == self.zero else result if ref > 0 else -result

    def _loose_operands(self, index: int) -> tuple[int, ...]:
        kind, operands, _ = self.nodes[index]
        if kind in ("sum", "product", "sqrt", "minimum", "integral", "round", "unflushed", "flush", "flip", "choice"):
            return operands
        return operands[1:] if kind == "select" else ()

    def _loosened(self, index: int) -> int:
        kind, operands, detail = self.nodes[index]
        x = [self.loose(operand) for operand in self._loose_operands(index)]
        if kind == "sum":
            a, b = sorted(x, key=abs)
            return b if a == self.zero else self.add(a, b) if a > 0 else -self.add(-a, -b)
        if kind == "product":
            return self.mul(*x)
        if kind == "round":
            return self.round(x[0], detail[0], None if detail[1] is None else Zero.SAME_SIGN)
        if kind == "unflushed":
            return self.round_unflushed(x[0], detail[0], Zero.SAME_SIGN)
        if kind == "flush":
            return self.flush(x[0], detail[0], Zero.SAME_SIGN)
        if kind == "choice":
            return self.choice(detail, x)
        if kind == "select":
            return self.select(operands[0], *x)
        if kind == "minimum":
            return self.minimum(x[0], x[1], detail)
        if kind == "integral":
            return self.integral(x[0], detail)
        if kind == "sqrt":
            return self.sqrt(x[0])
        return x[0] if kind == "flip" else index

    def _special(self, test: str, a: int) -> int:
        """Strips what cannot make a value NaN, or infinite, so that equal tests meet."""
        if number := self._value(a):
            return self.constant(BOOL, int(getattr(number, test)))
        return self._make(test, (self.origin(self.loose(a), through_rounding=test == "is_nan"),), None)

    def origin(self, ref: int, through_rounding: bool) -> int:
        """A value that is infinite exactly when this one is or, `through_rounding`, NaN exactly when it is."""
        known, start = self._origins[through_rounding], abs(ref)
        while abs(ref) not in known:
            kind, operands, detail = self.node(ref)
            if kind in ("flush", "abs", "flip", "integral", "copysign") or (kind in ROUNDINGS and through_rounding):
                ref = operands[0]
            elif kind in ROUNDINGS:
                plain = abs(self.round(operands[0], detail[0], None))
                known[abs(ref)] = self.node(plain)[1][0] if self.node(plain)[0] == "abs" else plain
            elif kind == "choice" and (shared := self._shared_origin(operands, through_rounding)):
                ref = shared
            else:
                known[abs(ref)] = abs(ref)
        return known.setdefault(start, known[abs(ref)])

    def _shared_origin(self, options: Sequence[int], through_rounding: bool) -> int | None:
        found = set()
        for ref in options:
            # One layer of wrappers, so that a long chain of choices is not walked by recursion.
            while (kind := self.node(ref)[0]) in ("flush", "flip", "abs") or (kind in ROUNDINGS and through_rounding):
                ref = self.node(ref)[1][0]
            _, operands, detail = self.node(ref)
            found.add(abs(self.round(operands[0], detail[0], None) if kind in ROUNDINGS else ref))
        return found.pop() if len(found) == 1 else None

    def _folded(self, operation: Callable[[Number, Number], Number], a: int, b: int) -> int | None:
        """For a sum or a product: of two constants, or with a NaN."""
        x, y = self._value(a), self._value(b)
        if x and y:
            return self._number(operation(x, y))
        known = x or y
        return self._number(NAN) if known and known.is_nan else None

    def _addend(self, ref: int, other: int) -> int:
        """Beside a constant that is not zero, a zero's sign is lost, so a rounded `b - a` is `-(a - b)`."""
        kind, operands, detail = self.node(ref)
        if kind != "round" or self.node(other)[0] != "number" or abs(other) == self.zero or detail[1]:
            return ref
        inner, parts, _ = self.node(operands[0])
        if inner != "sum" or min(parts, key=abs) > 0:
            return ref
        opposite = self.round(self.add(-parts[0], -parts[1]), *detail)
        return -opposite if ref > 0 else opposite

    def _arm(self, condition: int, ref: int, taken: int) -> int:
        """An arm of a select, without a select on the same condition around it."""
        kind, operands, _ = self.node(ref)
        if kind != "select" or operands[0] != condition:
            return ref
        return operands[taken] if ref > 0 else -operands[taken]

    def _outside_abs(self, ref: int, odd_function: Callable[[int], int]) -> int:
        size = self.abs(odd_function(self.node(ref)[1][0]))
        return size if ref > 0 else -size

    def _operation(self, ref: int, fmt: Format) -> str | None:
        """The one operation on values of `fmt` that has this exact result, if there is one."""
        kind, operands, _ = self.node(ref)
        others = [x for x in operands if not self._width(x).fits(fmt)]
        if not others:
            return {"sum": "fadd", "product": "fmul", "reciprocal": "fdiv", "sqrt": "sqrt"}.get(kind)
        inner, below, _ = self.node(others[0])
        if len(others) > 1 or not all(self._width(x).fits(fmt) for x in below):
            return None
        return {("sum", "product"): "fma", ("product", "reciprocal"): "fdiv"}.get((kind, inner))

    def _sign_logic(self, op: str, other: int, mask: int) -> int | None:
        kind, operands, fmt = self.node(other)
        if kind != "to_bits" or mask != (fmt.sign_bit - 1 if op == "and" else fmt.sign_bit):
            return None
        x = operands[0]
        return self.to_bits(-x if op == "xor" else self.abs(x) if op == "and" else -self.abs(x), fmt)
