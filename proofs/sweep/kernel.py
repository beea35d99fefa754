"""A kernel that writes vector code for the host's processor, as LLVM IR, for exhaustive sweeps.

Float uses the processor's own instructions. Any other narrow format lives in double and is rounded by hand, because
LLVM's half and bfloat fma round twice or call routines that a JIT does not have.
"""

import struct
from collections.abc import Mapping
from typing import Any, NamedTuple

from semantics.array_rounding import is_narrow
from semantics.environment import Rounding, Tininess
from semantics.exact import decode, flush_threshold
from semantics.formats import BOOL, DOUBLE, FLOAT, Format, Integer, Type
from semantics.fused import FusingKernel, NoInstruction, Pending, rounded_only
from semantics.integers import integer_range
from semantics.kernel import Zero
from semantics.operations import INTEGER_PREDICATES

LANES = 16

_INTEGRAL = {Rounding.NEAREST_EVEN: "roundeven", Rounding.NEAREST_AWAY: "round", Rounding.TOWARD_ZERO: "trunc",
             Rounding.DOWN: "floor", Rounding.UP: "ceil"}
_OUTCOMES = {"<": "olt", "=": "oeq", ">": "ogt", "?": "uno"}
_WORD = Integer(64)


class Lanes(NamedTuple):
    text: str
    element: str  # The LLVM type that holds each lane.
    format: Format | None = None  # The format whose values these are.

    @property
    def typed(self) -> str:
        return f"<{LANES} x {self.element}> {self.text}"


class SweepKernel(FusingKernel):
    """`inputs` gives each input's position among the 32 bits of `counter`."""

    def __init__(self, counter: Lanes, inputs: Mapping[str, int], tininess: Tininess) -> None:
        self.counter, self.inputs, self.tininess = counter, inputs, tininess
        self.code: dict[str, str] = {}  # Each instruction once, with its name.
        self.declarations: set[str] = set()
        self._input_bits: dict[Lanes, Lanes] = {}  # No other NaN's bits are read.

    def input(self, name: str, type_: Type) -> Lanes:
        bits = self._resized(self._op("lshr", self.counter, self.inputs[name]), type_.width)
        if not isinstance(type_, Format):
            return bits
        value = self.from_bits(bits, type_)
        self._input_bits[value] = bits
        return value

    def constant(self, type_: Type, bits: int) -> Lanes:
        if isinstance(type_, Format):
            return _splat(_element(type_), float(decode(type_, bits)))._replace(format=type_)
        return _splat(str(type_), bits)

    def instruction(self, pending: Pending, fmt: Format, zero: Zero | None) -> Lanes:
        op, operands = pending
        if op == "integer":
            a, type_, signed = operands
            if type_.width > DOUBLE.precision:
                raise NoInstruction("an integer that double does not hold")
            return self.convert(self._cast("sitofp" if signed else "uitofp", a, "double"), fmt, zero)
        if not all(operand.format and fmt.holds(operand.format) for operand in operands):
            raise NoInstruction("an operand wider than its operation")
        if fmt in (FLOAT, DOUBLE) and (zero is None or op == "add"):
            result = self._native(op, [self._held_in(x, _element(fmt)) for x in operands])._replace(format=fmt)
            return result if zero is None else self.flush(result, fmt, zero)
        if not is_narrow(fmt):
            raise NoInstruction("flushing in double")
        wide = [self._held_in(x, "double") for x in operands]
        if op == "fma":
            op, wide = "add", [self._op("fmul", *wide[:2]), wide[2]]
        return self.convert(self._odd_sum(*wide) if op == "add" else self._native(op, wide), fmt, zero)

    def convert(self, a: Lanes, fmt: Format, zero: Zero | None) -> Lanes:
        if a.format and fmt.holds(a.format):
            result = self._held_in(a, _element(fmt))._replace(format=fmt)
            return result if zero is None else self.flush(result, fmt, zero)
        a = self._held_in(a, "double")
        if zero is not None:
            a = self._zeroed_below(a, float(flush_threshold(fmt, self.tininess)), zero)
        if fmt in (FLOAT, DOUBLE):
            return self._held_in(a, _element(fmt))._replace(format=fmt)
        # Adding and subtracting a power of two rounds at the place that the format's last bit has in this binade.
        size = self.abs(a)
        binade = self._cast(
            "bitcast", self._op("and", self._cast("bitcast", size, "i64"), DOUBLE.infinity_bits), "double"
        )
        for test, limit in (("olt", 2.0 ** fmt.min_exponent), ("ogt", 2.0 ** (fmt.max_exponent + 1))):
            binade = self.select(self._test(test, binade, limit), _splat("double", limit), binade)
        shift = self._op("fmul", binade, 2.0 ** (DOUBLE.precision - fmt.precision))
        size = self._op("fsub", self._op("fadd", size, shift), shift)
        size = self.select(self._test("oge", size, 2.0 ** (fmt.max_exponent + 1)), _splat("double", float("inf")), size)
        return self._call("copysign", size, a)._replace(format=fmt)

    def negate(self, a: Lanes) -> Lanes:
        return self._emit(f"fneg {a.typed}", a.element, a.format)

    def abs(self, a: Any) -> Any:
        return Pending("abs", (a,)) if isinstance(a, Pending) else self._call("fabs", a)

    def copysign(self, a: Lanes, b: Lanes) -> Lanes:
        return self._call("copysign", a, b)

    def minimum(self, a: Lanes, b: Lanes, skip_nan: bool) -> Any:
        a, b = self._alike(a, b)
        negative = self._test("olt", self._call("copysign", _splat(a.element, 1.0), a), 0.0)
        first = self._op("or", self._test("olt", a, b), self._op("and", self._test("oeq", a, b), negative))
        return self.select(self._op("or", first, self.is_nan(b if skip_nan else a)), a, b)

    def integral(self, a: Lanes, direction: Rounding) -> Lanes:
        rounded_only(a)
        # In a very small format, rounding up may leave the range.
        return self._call(_INTEGRAL[direction], a)._replace(format=a.format if a.format in (FLOAT, DOUBLE) else None)

    def flush(self, a: Lanes, fmt: Format, zero: Zero) -> Lanes:
        return self._zeroed_below(a, 2.0 ** fmt.min_exponent, zero)

    def flip_zero(self, a: Any) -> Any:
        rounded_only(a)
        return self.select(self._test("oeq", a, 0.0), self.negate(a), a)

    def compare(self, outcomes: str, a: Lanes, b: Lanes) -> Lanes:
        a, b = self._alike(a, b)
        holds = _splat("i1", 0)
        for outcome in outcomes:
            holds = self._op("or", holds, self._test(_OUTCOMES[outcome], a, b))
        return holds

    def is_nan(self, a: Lanes) -> Lanes:
        rounded_only(a)
        return self._test("uno", a, a)

    def is_infinite(self, a: Lanes) -> Lanes:
        rounded_only(a)
        return self._test("oeq", self.abs(a), float("inf"))

    def same(self, a: Lanes, b: Lanes) -> Lanes:
        if a.element not in ("float", "double"):
            return self._emit(f"icmp eq {a.typed}, {b.text}", "i1")
        bits = [self._cast("bitcast", x, "i32" if x.element == "float" else "i64") for x in (a, b)]
        return self._op("or", self.same(*bits), self._op("and", self.is_nan(a), self.is_nan(b)))

    def select(self, condition: Lanes, a: Lanes, b: Lanes) -> Lanes:
        rounded_only(a, b)
        return self._emit(f"select {condition.typed}, {a.typed}, {b.typed}", a.element,
                          a.format if a.format == b.format else None)

    def integer(self, op: str, result: Integer, operand: Integer, *args: Lanes) -> Lanes:
        if op in INTEGER_PREDICATES:
            return self._emit(f"icmp {op} {args[0].typed}, {args[1].text}", "i1")
        if len(args) == 1:
            return self._cast(op, args[0], str(result))
        if op in ("udiv", "urem"):
            by_zero = self.integer("eq", BOOL, operand, args[1], _splat(str(operand), 0))
            divided = self._op(op, args[0], self.select(by_zero, _splat(str(operand), 1), args[1]))
            return self.select(by_zero, _splat(str(operand), -1) if op == "udiv" else args[0], divided)
        if op not in ("shl", "lshr", "ashr"):
            return self._op(op, *args)
        last = _splat(str(operand), operand.width - 1)
        beyond = self.integer("ugt", BOOL, operand, args[1], last)
        shifted = self._op(op, args[0], self.select(beyond, last, args[1]))
        return shifted if op == "ashr" else self.select(beyond, _splat(str(operand), 0), shifted)

    def to_integer(self, a: Lanes, type_: Integer, signed: bool) -> Any:
        safe = self.select(self.unconvertible(a, type_, signed), _splat(a.element, 0.0), a)
        return self._cast("fptosi" if signed else "fptoui", safe, str(type_))

    def unconvertible(self, a: Lanes, type_: Integer, signed: bool) -> Lanes:
        rounded_only(a)
        whole, limits = self._call("trunc", self._held_in(a, "double")), integer_range(type_.width, signed)
        return self._op(
            "or", self._test("ult", whole, float(limits.start)), self._test("oge", whole, float(limits.stop))
        )

    def to_bits(self, a: Lanes, fmt: Format) -> Lanes:
        if a in self._input_bits:
            return self._input_bits[a]
        if fmt in (FLOAT, DOUBLE):
            return self._cast("bitcast", a, f"i{fmt.width}")
        size = self.abs(a)
        normal = self._op("sub", self._op("lshr", self._cast("bitcast", size, "i64"), DOUBLE.precision - fmt.precision),
                          DOUBLE.max_exponent - fmt.max_exponent << fmt.precision - 1)
        tiny = self._test("olt", size, 2.0 ** fmt.min_exponent)
        subnormal = self._op("fmul", self.select(tiny, size, _splat("double", 0.0)), 2.0 ** -fmt.quantum)
        bits = self.select(tiny, self._resized(self._cast("fptosi", subnormal, "i32"), 64), normal)
        bits = self.select(self.is_infinite(a), _splat("i64", fmt.infinity_bits), bits)
        sign = self._op("shl", self._op("lshr", self._cast("bitcast", a, "i64"), 63), fmt.width - 1)
        return self._resized(self.select(self.is_nan(a), _splat("i64", fmt.nan_bits), self._op("or", bits, sign)),
                             fmt.width)

    def from_bits(self, a: Lanes, fmt: Format) -> Lanes:
        if fmt in (FLOAT, DOUBLE):
            return self._cast("bitcast", a, _element(fmt))._replace(format=fmt)
        word = self._resized(a, 64)
        size = self._op("and", word, fmt.sign_bit - 1)
        placed = self._op("shl", size, DOUBLE.precision - fmt.precision)
        normal = self._op("add", placed, DOUBLE.max_exponent - fmt.max_exponent << DOUBLE.precision - 1)
        subnormal = self._op("fmul", self._cast("sitofp", self._resized(size, 32), "double"), 2.0 ** fmt.quantum)
        bits = self.select(self.integer("ult", BOOL, _WORD, size, _splat("i64", fmt.min_normal_bits)),
                           self._cast("bitcast", subnormal, "i64"), normal)
        bits = self.select(self.integer("uge", BOOL, _WORD, size, _splat("i64", fmt.infinity_bits)),
                           self._op("or", placed, DOUBLE.infinity_bits), bits)
        sign = self._op("shl", self._op("lshr", word, fmt.width - 1), 63)
        return self._cast("bitcast", self._op("or", bits, sign), "double")._replace(format=fmt)

    def _odd_sum(self, a: Lanes, b: Lanes) -> Lanes:
        """`semantics.array_rounding.odd_sum`."""
        total = self._op("fadd", a, b)
        from_b = self._op("fsub", total, a)
        error = self._op("fadd", self._op("fsub", a, self._op("fsub", total, from_b)), self._op("fsub", b, from_b))
        bits = self._cast("bitcast", total, "i64")
        opposed = self._op("lshr", self._op("xor", bits, self._cast("bitcast", error, "i64")), 63)
        odd = self._cast("bitcast", self._op("or", self._op("sub", bits, opposed), 1), "double")
        return self.select(self._test("one", error, 0.0), odd, total)

    def _zeroed_below(self, a: Lanes, threshold: float, zero: Zero) -> Lanes:
        tiny = self._op("and", self._test("olt", self.abs(a), threshold), self._test("one", a, 0.0))
        zeros = _splat(a.element, 0.0 * int(zero))
        flushed: Lanes = self.select(tiny, self.copysign(zeros, a) if zero is Zero.SAME_SIGN else zeros, a)
        return flushed._replace(format=a.format)

    def _native(self, op: str, operands: list[Lanes]) -> Lanes:
        result = self._call(op, *operands) if op in ("fma", "sqrt") else self._op(f"f{op}", *operands)
        return result._replace(format=None)

    def _alike(self, a: Lanes, b: Lanes) -> tuple[Lanes, Lanes]:
        rounded_only(a, b)
        return (a, b) if a.element == b.element else (self._held_in(a, "double"), self._held_in(b, "double"))

    def _held_in(self, a: Lanes, element: str) -> Lanes:
        if a.element == element:
            return a
        return self._cast("fpext" if element == "double" else "fptrunc", a, element)._replace(format=a.format)

    def _resized(self, a: Lanes, width: int) -> Lanes:
        own = int(a.element[1:])
        return a if own == width else self._cast("trunc" if width < own else "zext", a, f"i{width}")

    def _op(self, op: str, a: Lanes, b: Lanes | float) -> Lanes:
        return self._emit(f"{op} {a.typed}, {(b if isinstance(b, Lanes) else _splat(a.element, b)).text}", a.element)

    def _test(self, predicate: str, a: Lanes, b: Lanes | float) -> Lanes:
        return self._emit(
            f"fcmp {predicate} {a.typed}, {(b if isinstance(b, Lanes) else _splat(a.element, b)).text}", "i1"
        )

    def _cast(self, op: str, a: Lanes, element: str) -> Lanes:
        return self._emit(f"{op} {a.typed} to <{LANES} x {element}>", element)

    def _call(self, intrinsic: str, *args: Lanes) -> Lanes:
        vector = f"<{LANES} x {args[0].element}>"
        callee = f"{vector} @llvm.{intrinsic}.v{LANES}f{32 if args[0].element == 'float' else 64}"
        self.declarations.add(f"declare {callee}({', '.join([vector] * len(args))})")
        return self._emit(f"call {callee}({', '.join(arg.typed for arg in args)})", args[0].element, args[0].format)

    def _emit(self, instruction: str, element: str, fmt: Format | None = None) -> Lanes:
        return Lanes(self.code.setdefault(instruction, f"%v{len(self.code)}"), element, fmt)


def _element(fmt: Format) -> str:
    if fmt != DOUBLE and not is_narrow(fmt):
        raise NoInstruction(f"arithmetic in {fmt}")
    return "float" if fmt == FLOAT else "double"


def _splat(element: str, value: float) -> Lanes:
    text = f"0x{struct.pack('>d', value).hex()}" if element in ("float", "double") else str(value)
    return Lanes(f"splat ({element} {text})", element)
