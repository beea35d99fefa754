"""The base of kernels that have rounded instructions instead of exact arithmetic: numpy, a solver, a processor."""

from abc import abstractmethod
from typing import Any, NamedTuple

from semantics.definitions.integers import Word
from semantics.formats import DOUBLE, FLOAT, FP128, Format, Integer
from semantics.kernel import Kernel, Zero
from semantics.kernel import NoInstruction as NoInstruction
from semantics.terms import Term


class Pending(NamedTuple):
    """An exact result that exists only once it is rounded."""

    op: str  # add, mul, fma, div, sqrt, clamped, or integer with operands (bits, type, signed).
    operands: tuple[Any, ...]


class FusingKernel(Kernel[Any]):
    """Delays arithmetic until its rounding is known, so that a sum over an exact product becomes one fma."""

    @abstractmethod
    def instruction(self, pending: Pending, fmt: Format, zero: Zero | None) -> Any: ...

    @abstractmethod
    def convert(self, a: Any, fmt: Format, zero: Zero | None) -> Any: ...

    @abstractmethod
    def negate(self, a: Any) -> Any: ...

    def add(self, a: Any, b: Any) -> Pending:
        for product, addend in ((a, b), (b, a)):
            if isinstance(product, Pending) and product.op == "mul":
                return Pending("fma", (*product.operands, addend))
        return Pending("add", (a, b))

    def mul(self, a: Any, b: Any) -> Pending:
        if isinstance(b, Pending) and b.op == "reciprocal":
            return Pending("div", (a, b.operands[1]))
        return Pending("mul", (a, b))

    def reciprocal(self, one: Any, a: Any) -> Pending:
        return Pending("reciprocal", (one, a))

    def div(self, a: Any, b: Any) -> Pending:
        return Pending("div", (a, b))

    def sqrt(self, a: Any) -> Pending:
        return Pending("sqrt", (a,))

    def from_integer(self, a: Any, type_: Integer, signed: bool) -> Pending:
        return Pending("integer", (a, type_, signed))

    def scale(self, term: Term, a: Any, exponent: Any) -> Any:
        """Adds to the exponent field in a format so wide that the result is normal there.

        A far exponent is clamped, so the result is right only once it is rounded.
        """
        rounded_only(a)
        fmt, own = term.format, Word(self, term.args[1].type)
        far = fmt.max_exponent - fmt.quantum + 3
        wide = next((x for x in (FLOAT, DOUBLE, FP128) if x.holds(fmt) and x.max_exponent > 2 * far), None)
        if wide is None:
            raise NoInstruction(f"ldexp in {fmt}")
        if far < 1 << own.width - 1:
            for beyond, limit in (("sgt", own.number(far)), ("slt", own.number(-far))):
                exponent = self.select(own.test(beyond, exponent, limit), limit, exponent)
        word, a = Word(self, Integer(wide.width)), self.convert(a, wide, None)
        if own.width != word.width:
            exponent = self.integer("sext" if own.width < word.width else "trunc", word.type, own.type, exponent)
        bits = word.op("add", self.to_bits(a, wide), word.op("shl", exponent, word.number(wide.precision - 1)))
        scaled = self.select(self.is_infinite(a), a, self.from_bits(bits, wide))
        return Pending("clamped", (self.select(self.compare("<>", a, self.constant(wide, 0)), scaled, a),))

    def neg(self, a: Any) -> Any:
        if not isinstance(a, Pending):
            return self.negate(a)
        if a.op == "mul" and not isinstance(a.operands[0], Pending):
            return Pending("mul", (self.negate(a.operands[0]), a.operands[1]))
        return Pending("neg", (a,))

    def round(self, a: Any, fmt: Format, zero: Zero | None) -> Any:
        if not isinstance(a, Pending):
            return self.convert(a, fmt, zero)
        rounded_only(*a.operands)
        if a.op == "clamped":
            return self.convert(a.operands[0], fmt, zero)
        return self.instruction(a._replace(op="div") if a.op == "reciprocal" else a, fmt, zero)


def rounded_only(*values: Any) -> None:
    if any(isinstance(value, Pending) for value in values):
        raise NoInstruction("no instruction reads this unrounded value")
