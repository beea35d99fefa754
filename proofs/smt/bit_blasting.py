"""Floating point in SMT-LIB's own theory: exact, and slow."""

from collections.abc import Sequence
from copy import copy
from importlib.util import find_spec
from typing import Any, NamedTuple

from proofs import functions
from proofs.smt import text as smt
from proofs.smt.obligations import SolverKernel
from proofs.smt.text import FALSE, TRUE, Script, all_of, any_of, equal, ite, negation
from proofs.verdicts import Method
from semantics.environment import Rounding
from semantics.formats import BFLOAT, DOUBLE, FLOAT, FP128, HALF, Format, Integer, Type
from semantics.fused import FusingKernel, NoInstruction, Pending, rounded_only
from semantics.integers import integer_range
from semantics.kernel import KnownFunction, Zero
from semantics.terms import Term

# Z3's fma is wrong on some small formats, such as (3, 8) and (3, 11), so it gets only those checked against the
# evaluator. Bitwuzla's wheel accepts no others.
VALIDATED = {Method.BITWUZLA: {HALF, FLOAT, DOUBLE, FP128}, Method.Z3: {HALF, BFLOAT, FLOAT, DOUBLE, Format(4, 4)}}

_MODES = {Rounding.NEAREST_EVEN: "RNE", Rounding.NEAREST_AWAY: "RNA", Rounding.TOWARD_ZERO: "RTZ",
          Rounding.DOWN: "RTN", Rounding.UP: "RTP"}


def solver_for(formats: list[Format]) -> Method | None:
    if VALIDATED[Method.BITWUZLA].issuperset(formats) and find_spec("bitwuzla"):
        return Method.BITWUZLA
    return Method.Z3 if VALIDATED[Method.Z3].issuperset(formats) else None


class Float(NamedTuple):
    text: str
    format: Format


def _to(fmt: Format) -> str:
    return f"(_ to_fp {fmt.exponent_bits} {fmt.precision})"


def _sort(type_: Type) -> str:
    if isinstance(type_, Integer):
        return smt.sort_of(type_)
    return f"(_ FloatingPoint {type_.exponent_bits} {type_.precision})"


class BitKernel(FusingKernel, SolverKernel):
    def __init__(self) -> None:
        self.script = Script()
        self._bits: dict[Float, str] = {}
        self._signs: dict[Float, str] = {}  # The theory's NaN has none.

    def input(self, name: str, type_: Type) -> Any:
        symbol = self.script.declare(self.script.input_symbol(name), smt.sort_of(Integer(type_.width)))
        return self.from_bits(symbol, type_) if isinstance(type_, Format) else symbol

    def constant(self, type_: Type, bits: int) -> Any:
        word = self.script.literal(Integer(type_.width), bits)
        return self.from_bits(word, type_) if isinstance(type_, Format) else word

    def toward(self, direction: Rounding) -> "BitKernel":
        other = copy(self)
        other.direction = direction
        return other

    def function(self, function: KnownFunction, term: Term, *args: Any) -> Any:
        def opaque(name: str, operands: Sequence[Any]) -> Any:
            key = [(_sort(arg.type), x.text if isinstance(x, Float) else x)
                   for x, arg in zip(operands, term.args, strict=True)]
            if isinstance(term.type, Integer):
                return self.script.applied(name, _sort(term.type), key)
            value = Float(self.script.applied(f"{name}_{term.type}", _sort(term.type), key), term.type)
            self.script.assume(negation(self.is_nan(value)))
            return value

        rounded_only(*args)
        if any(isinstance(x, Float) and x.format != arg.type for x, arg in zip(args, term.args, strict=True)):
            raise NoInstruction("an operand of another format")
        return functions.described(self, function, term, args, opaque, self.script.assume)

    def instruction(self, pending: Pending, fmt: Format, zero: Zero | None) -> Float:
        op, operands = pending
        if op == "integer":
            a, type_, signed = operands
            function = _to(fmt) if signed else _to(fmt).replace("to_fp", "to_fp_unsigned")
            return self._rounded(f"({function} {{}} {smt.as_vector(a, type_)})", fmt, None, FALSE)
        wide = [self._widened(operand, fmt).text for operand in operands]
        if op in ("mul", "add", "fma"):
            wide[:2] = sorted(wide[:2])
        exact_zero = FALSE
        if zero not in (None, Zero.SAME_SIGN):
            # Only a value that is exactly zero rounds to zero in both directions.
            exact_zero = all_of(*(f"(fp.isZero (fp.{op} {mode} {' '.join(wide)}))" for mode in ("RTP", "RTN")))
        result = self._rounded(f"(fp.{op} {{}} {' '.join(wide)})", fmt, None if op == "add" else zero, exact_zero)
        return self.flush(result, fmt, zero) if op == "add" and zero is not None else result

    def convert(self, a: Float, fmt: Format, zero: Zero | None) -> Float:
        if fmt.holds(a.format):
            return self._widened(a, fmt) if zero is None else self.flush(self._widened(a, fmt), fmt, zero)
        return self._rounded(f"({_to(fmt)} {{}} {a.text})", fmt, zero, f"(fp.isZero {a.text})")

    def negate(self, a: Float) -> Float:
        result = self._float(f"(fp.neg {a.text})", a.format)
        if a in self._signs:
            self._signs[result] = negation(self._signs[a])
        return result

    def abs(self, a: Any) -> Any:
        if isinstance(a, Pending):
            return Pending("abs", (a,))
        result = self._float(f"(fp.abs {a.text})", a.format)
        self._signs[result] = FALSE
        return result

    def copysign(self, a: Float, b: Float) -> Any:
        rounded_only(a, b)
        negative = self._signs.get(b, f"(fp.isNegative {b.text})")
        return self.select(negative, self.negate(self.abs(a)), self.abs(a))

    def minimum(self, a: Float, b: Float, skip_nan: bool) -> Any:
        first = any_of(self.is_nan(b if skip_nan else a), self.compare("<", a, b),
                       all_of(self.compare("=", a, b), f"(fp.isNegative {a.text})"))
        return self.select(first, a, b)

    def integral(self, a: Float, direction: Rounding) -> Float:
        rounded_only(a)
        return self._float(f"(fp.roundToIntegral {_MODES[direction]} {a.text})", a.format)

    def flush(self, a: Float, fmt: Format, zero: Zero) -> Float:
        return self._zeroed(a, f"(fp.isSubnormal {a.text})", zero)

    def flip_zero(self, a: Any) -> Any:
        rounded_only(a)
        return self.select(f"(fp.isZero {a.text})", self.negate(a), a)

    def compare(self, outcomes: str, a: Float, b: Float) -> str:
        a, b = self._alike(a, b)
        tests = {
            "<": f"(fp.lt {a.text} {b.text})",
            "=": f"(fp.eq {a.text} {b.text})",
            ">": f"(fp.gt {a.text} {b.text})",
            "?": any_of(self.is_nan(a), self.is_nan(b)),
        }
        return self.script.truth(any_of(*(tests[outcome] for outcome in outcomes)))

    def is_nan(self, a: Float) -> str:
        rounded_only(a)
        return f"(fp.isNaN {a.text})"

    def is_infinite(self, a: Float) -> str:
        rounded_only(a)
        return f"(fp.isInfinite {a.text})"

    def same(self, a: Float, b: Float, either_zero: bool = False) -> str:
        a, b = self._alike(a, b)
        return any_of(equal(a.text, b.text), f"(fp.eq {a.text} {b.text})" if either_zero else FALSE)

    def select(self, condition: str, a: Any, b: Any) -> Any:
        if isinstance(a, str):
            return self.script.select(condition, a, b)
        if condition in (TRUE, FALSE):
            return a if condition == TRUE else b
        rounded_only(a, b)
        if a.format != b.format:
            raise NoInstruction("a choice between two formats")
        return self._float(ite(condition, a.text, b.text), a.format)

    def integer(self, op: str, result: Integer, operand: Integer, *args: str) -> str:
        return self.script.integer(op, result, operand, *args)

    def to_integer(self, a: Float, type_: Integer, signed: bool) -> str:
        outside = self.unconvertible(a, type_, signed)
        converted = smt.as_integer(f"((_ fp.to_{'s' if signed else 'u'}bv {type_.width}) RTZ {a.text})", type_)
        return self.script.select(outside, self.script.literal(type_, 0), converted)

    def unconvertible(self, a: Float, type_: Integer, signed: bool) -> str:
        whole, limits = self.integral(a, Rounding.TOWARD_ZERO).text, integer_range(type_.width, signed)
        low, high = (f"({_to(a.format)} RNE (_ bv{limit % (4 << type_.width)} {type_.width + 2}))"
                     for limit in (limits.start, limits.stop))
        inside = all_of(negation(self.is_infinite(a)), f"(fp.geq {whole} {low})", f"(fp.lt {whole} {high})")
        return self.script.truth(negation(inside))

    def to_bits(self, a: Float, fmt: Format) -> str:
        if a not in self._bits:
            # The theory has one NaN, so a computed one gets any NaN's bits.
            bits = self._bits[a] = self.script.unknown(smt.sort_of(Integer(fmt.width)), f"bits {a.text}")
            self.script.assume(f"(= ({_to(fmt)} {bits}) {a.text})")
        return self._bits[a]

    def from_bits(self, a: str, fmt: Format) -> Float:
        value = self._float(f"({_to(fmt)} {a})", fmt)
        self._bits.setdefault(value, a)
        self._signs.setdefault(value, smt.top_bit(a, Integer(fmt.width)))
        return value

    def _rounded(self, template: str, fmt: Format, zero: Zero | None, exact_zero: str) -> Float:
        result = self._float(template.format(_MODES[self.direction]), fmt)
        if zero is None:
            return result
        smallest = self.constant(fmt, fmt.min_normal_bits).text
        # The tininess models differ only where a value rounds up to the smallest normal. Leaving that open covers all.
        borderline = all_of(self.script.unknown("Bool", f"tiny {result.text}"),
                            f"(fp.lt (fp.abs {template.format('RTZ')}) {smallest})")
        tiny = all_of(negation(exact_zero), any_of(f"(fp.lt (fp.abs {result.text}) {smallest})", borderline))
        return self._zeroed(result, tiny, zero)

    def _zeroed(self, a: Float, tiny: str, zero: Zero) -> Float:
        negative = {Zero.SAME_SIGN: f"(fp.isNegative {a.text})", Zero.POSITIVE: FALSE, Zero.NEGATIVE: TRUE}[zero]
        zeros = ite(negative, self.constant(a.format, a.format.sign_bit).text, self.constant(a.format, 0).text)
        return self._float(ite(tiny, zeros, a.text), a.format)

    def _alike(self, a: Float, b: Float) -> tuple[Float, Float]:
        rounded_only(a, b)
        fmt = a.format if a.format.holds(b.format) else b.format
        return self._widened(a, fmt), self._widened(b, fmt)

    def _widened(self, a: Float, fmt: Format) -> Float:
        if not fmt.holds(a.format):
            raise NoInstruction("an operand wider than its operation")
        return a if a.format == fmt else self._float(f"({_to(fmt)} RNE {a.text})", fmt)

    def _float(self, text: str, fmt: Format) -> Float:
        return Float(self.script.define(_sort(fmt), text), fmt)
