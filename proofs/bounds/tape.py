"""A term as a list of steps, each either exact arithmetic or one rounding or flush."""

import math
from dataclasses import dataclass
from typing import Any, NoReturn

from proofs.bounds.functions import DERIVATIVES
from proofs.bounds.separation import Given, Separated
from semantics.environment import Denormal, Environment, Rounding
from semantics.exact import decode
from semantics.formats import BOOL, DOUBLE, Format, Integer, Type
from semantics.kernel import Kernel, KnownFunction, NoInstruction, Zero
from semantics.operations import OPERATIONS, Kind
from semantics.terms import Term, inputs_of, ordered

MAX_MULTIPLIED_POWER = 1024


class Unbounded(ValueError):
    """The term holds a construct that has no error model."""


@dataclass(frozen=True)
class TapeStep:
    """`args` index earlier steps. `label` names the term that the step is part of."""

    op: str
    args: tuple[int, ...]
    detail: Any
    label: str


@dataclass(frozen=True)
class Tape:
    """A `given` step's value is that of its term, as computed from the inputs."""

    steps: list[TapeStep]
    result: int
    inputs: dict[str, Format]
    environment: Environment
    given: dict[str, Given]
    libm_ulps: float


def record(root: Term | Separated, environment: Environment, libm_ulps: float | None = None) -> Tape:
    """The steps of `root` as written. A mode that may flush gets the steps of one that does.

    `libm_ulps` is how far a library's function may err. Without it, such functions are refused.
    """
    return _Recorder(environment, libm_ulps).tape(root)


def record_real(root: Term | Separated, environment: Environment | None = None) -> Tape:
    """The steps over the reals: nothing rounds. The environment is for the given values."""
    return _RealRecorder(environment or Environment(), 0.5).tape(root)


class _Recorder(Kernel[int]):
    """Values are indices of steps. Truth values are the numbers 0 and 1."""

    def __init__(self, environment: Environment, libm_ulps: float | None) -> None:
        self.environment, self.libm_ulps = environment, libm_ulps
        self.direction = environment.rounding
        self.steps: list[TapeStep] = []
        self.inputs: dict[str, Format] = {}
        self.given: dict[str, Given] = {}
        self.shared: dict[tuple[Any, ...], int] = {}
        self.current = ""
        self.label = ""

    def tape(self, root: Term | Separated) -> Tape:
        if isinstance(root, Separated):
            self.given = root.given
            root = root.arithmetic
        steps: dict[Term, int] = {}
        try:
            for term in ordered([root]):
                steps[term] = self.term(term, [steps[arg] for arg in term.args])
        except NoInstruction:
            self._refuse()
        for name, type_ in inputs_of(given.term for given in self.given.values()).items():
            self.input(name, type_)
        return Tape(self.steps, steps[root], self.inputs, self.environment, self.given, self.libm_ulps or 0.0)

    def term(self, term: Term, args: list[int]) -> int:
        self.current, self.label = term.op, term.label or term.op
        self.direction = self.environment.rounding if term.rounding in (None, Rounding.DYNAMIC) else term.rounding
        if isinstance(term.type, Format) and not DOUBLE.holds(term.type):
            raise Unbounded(f"error bounds cover formats up to double, not {term.type}")
        if term.op == "input":
            return self.input(term.detail, term.type)
        if term.op == "constant":
            return self.constant(term.type, term.detail)
        if term.op == "fmuladd":
            product = self._operation("fmul", term, args[:2], term.args[:2])
            return self._operation("fadd", term, [product, args[2]], (term, term))
        return self._operation(term.op, term, args, term.args)

    def _operation(self, op: str, term: Term, args: list[int], operands: tuple[Term, ...]) -> int:
        operation = OPERATIONS[op]
        if operation.flushes_operands:
            for i, operand in enumerate(operands):
                if isinstance(operand.type, Format) and (
                        operation.always_flushes or self.environment.mode(operand.type).input is not Denormal.IEEE):
                    args[i] = self.flush(args[i], operand.type, Zero.SAME_SIGN)
        value: int = operation.meaning(self, term, *args)
        if operation.kind is not Kind.ARITHMETIC:
            return value
        if operation.library:
            value = self._as_library_gives(value, term.format)
        flushes = operation.always_flushes or self.environment.mode(term.format).output is not Denormal.IEEE
        return self.round(value, term.format, Zero.SAME_SIGN if flushes else None)

    def _as_library_gives(self, true: int, fmt: Format) -> int:
        if self.libm_ulps is None:
            self._refuse()
        return true if self.libm_ulps <= 0.5 else self._step("stray", true, detail=(fmt, self.libm_ulps))

    def function(self, function: KnownFunction, term: Term, *args: int) -> int:
        a, b = args[0], args[-1]
        if term.op in DERIVATIVES:
            return self._step("library", a, detail=term.op)
        if term.op == "pow":
            return self._power(a, b)
        if term.op not in ("hypot", "atan2"):
            self._refuse()
        radius = self.sqrt(self.add(self.mul(a, a), self.mul(b, b)))
        if term.op == "hypot":
            return radius
        half_angle = self._step("library", self.div(a, self.add(radius, b)), detail="atan")
        return self.add(half_angle, half_angle)

    def _power(self, base: int, exponent: int) -> int:
        power = self.steps[exponent].detail if self.steps[exponent].op == "constant" else math.inf
        if not (abs(power) <= MAX_MULTIPLIED_POWER and (2 * power).is_integer()):
            return self._step("library", self.mul(exponent, self._step("library", base, detail="log")), detail="exp")
        one = self._step("constant", detail=1.0)
        result = one
        for digit in f"{int(abs(power)):b}":
            result = self.mul(result, result)
            if digit == "1":
                result = self.mul(result, base)
        if not power.is_integer():
            result = self.mul(result, self.sqrt(base))
        return self.div(one, result) if power < 0 else result

    def _step(self, op: str, *args: int, detail: Any = None) -> int:
        # Equal steps make equal errors, which may cancel. But a mad flushes where a dynamic mode might not.
        key = (op, args, detail, op == "flush" and self.current == "mad")
        if key not in self.shared:
            self.shared[key] = len(self.steps)
            self.steps.append(TapeStep(op, args, detail, self.label))
        return self.shared[key]

    def _refuse(self) -> NoReturn:
        raise Unbounded(f"{self.current} ('{self.label}') has no error model")

    def input(self, name: str, type_: Type) -> int:
        if name in self.given:
            return self._step("given", detail=name)
        if not isinstance(type_, Format):
            raise Unbounded(f"the input '{name}' is an integer, and error bounds need floating-point inputs")
        self.inputs[name] = type_
        return self._step("input", detail=(name, type_))

    def constant(self, type_: Type, bits: int) -> int:
        if type_ == BOOL:
            return self._step("constant", detail=float(bits))
        if not isinstance(type_, Format):
            raise Unbounded("integer arithmetic has no error model")
        return self._step("constant", detail=float(decode(type_, bits)))

    def add(self, a: int, b: int) -> int:
        if self.steps[b].op == "neg" and self.steps[b].args == (a,):
            # Zero unless `a` fails, however wide its interval is. libm raises `inexact` so.
            return self._step("mul", a, self._step("constant", detail=0.0))
        return self._step("add", a, b)

    def mul(self, a: int, b: int) -> int:
        return self._step("square", a) if a == b else self._step("mul", a, b)

    def div(self, a: int, b: int) -> int:
        return self._step("div", a, b)

    def sqrt(self, a: int) -> int:
        return self._step("sqrt", a)

    def neg(self, a: int) -> int:
        return self._step("neg", a)

    def abs(self, a: int) -> int:
        return self._step("abs", a)

    def copysign(self, a: int, b: int) -> int:
        return self.select(self._step("negative", b), self.neg(self.abs(a)), self.abs(a))

    def minimum(self, a: int, b: int, skip_nan: bool) -> int:
        return self._step("minimum", a, b)

    def integral(self, a: int, direction: Rounding) -> int:
        return self._step("integral", a, detail=direction)

    def round(self, a: int, fmt: Format, zero: Zero | None) -> int:
        rounded = self._step("round", a, detail=(fmt, self.direction))
        return rounded if zero is None else self._step("flush", rounded, detail=(fmt, True))

    def flush(self, a: int, fmt: Format, zero: Zero) -> int:
        return self._step("flush", a, detail=(fmt, False))

    def compare(self, outcomes: str, a: int, b: int) -> int:
        return self._step("compare", a, b, detail=outcomes)

    def select(self, condition: int, a: int, b: int) -> int:
        return self._step("select", condition, a, b)

    def integer(self, op: str, result: Integer, operand: Integer, *args: int) -> int:
        if operand != BOOL or op not in ("and", "or", "xor"):
            self._refuse()
        a, b = args
        if op == "xor":
            return self.compare("<>", a, b)
        return self.select(a, b, a) if op == "and" else self.select(a, a, b)

    def flip_zero(self, a: int) -> int:
        return a

    def is_nan(self, a: int) -> int:
        self._refuse()

    def is_infinite(self, a: int) -> int:
        self._refuse()

    def from_integer(self, a: int, type_: Integer, signed: bool) -> int:
        self._refuse()

    def to_integer(self, a: int, type_: Integer, signed: bool) -> int:
        self._refuse()

    def unconvertible(self, a: int, type_: Integer, signed: bool) -> int:
        self._refuse()

    def to_bits(self, a: int, fmt: Format) -> int:
        self._refuse()

    def from_bits(self, a: int, fmt: Format) -> int:
        self._refuse()


class _RealRecorder(_Recorder):
    def round(self, a: int, fmt: Format, zero: Zero | None) -> int:
        return a

    def flush(self, a: int, fmt: Format, zero: Zero) -> int:
        return a
