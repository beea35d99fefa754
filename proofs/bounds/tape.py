"""A term as a list of steps, each either exact arithmetic or one rounding or flush."""

from dataclasses import dataclass
from typing import Any, NoReturn

from semantics.environment import Denormal, Environment, Rounding
from semantics.exact import decode
from semantics.formats import BOOL, DOUBLE, Format, Integer, Type
from semantics.kernel import Kernel, Zero
from semantics.operations import OPERATIONS, Kind
from semantics.terms import Term, ordered


class Unbounded(ValueError):
    """The term holds a construct that has no error model."""


@dataclass(frozen=True)
class Step:
    """`args` index earlier steps. `label` names the term that the step is part of."""

    op: str
    args: tuple[int, ...]
    detail: Any
    label: str


@dataclass(frozen=True)
class Tape:
    steps: list[Step]
    result: int
    inputs: dict[str, Format]
    rounding: Rounding


def record(root: Term, environment: Environment) -> Tape:
    """The steps of `root` as written. A mode that may flush gets the steps of one that does."""
    if not isinstance(root.type, Format):
        raise Unbounded(f"a result of type {root.type} has no rounding error")
    recorder = _Recorder(environment)
    steps: dict[Term, int] = {}
    for term in ordered([root]):
        steps[term] = recorder.term(term, [steps[arg] for arg in term.args])
    return Tape(recorder.steps, steps[root], recorder.inputs, environment.rounding)


class _Recorder(Kernel[int]):
    """Values are indices of steps. Truth values are the numbers 0 and 1."""

    def __init__(self, environment: Environment) -> None:
        self.environment = environment
        self.steps: list[Step] = []
        self.inputs: dict[str, Format] = {}
        self.shared: dict[tuple[Any, ...], int] = {}
        self.current = ""
        self.label = ""

    def term(self, term: Term, args: list[int]) -> int:
        self.current, self.label = term.op, term.label or term.op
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
        if operation.kind in (Kind.ARITHMETIC, Kind.READER):
            for i, operand in enumerate(operands):
                if isinstance(operand.type, Format) and (
                        operation.always_flushes or self.environment.mode(operand.type).input is not Denormal.IEEE):
                    args[i] = self.flush(args[i], operand.type, Zero.SAME_SIGN)
        value: int = operation.meaning(self, term, *args)
        if operation.kind is not Kind.ARITHMETIC:
            return value
        flushes = operation.always_flushes or self.environment.mode(term.format).output is not Denormal.IEEE
        return self.round(value, term.format, Zero.SAME_SIGN if flushes else None)

    def _step(self, op: str, *args: int, detail: Any = None) -> int:
        # Equal steps make equal errors, which may cancel. But a mad flushes where a dynamic mode might not.
        key = (op, args, detail, op == "flush" and self.current == "mad")
        if key not in self.shared:
            self.shared[key] = len(self.steps)
            self.steps.append(Step(op, args, detail, self.label))
        return self.shared[key]

    def _refuse(self) -> NoReturn:
        raise Unbounded(f"{self.current} ('{self.label}') has no error model")

    def input(self, name: str, type_: Type) -> int:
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
        rounded = self._step("round", a, detail=fmt)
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
