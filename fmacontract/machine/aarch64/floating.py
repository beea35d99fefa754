"""AArch64's floating-point instructions, scalar and packed."""

from collections.abc import Callable

from fmacontract.ir.bits import Bits
from fmacontract.machine.aarch64.execution import ArmExecution, handles
from fmacontract.machine.aarch64.operands import register, register_or_none
from fmacontract.machine.integer_operations import saturated
from semantics.formats import BFLOAT, FLOAT, HALF, Format, Integer
from semantics.literals import parse_number
from semantics.operations import OPERATIONS
from semantics.terms import Term, apply, comparison, constant

# A machine's minnum and maxnum give NaN for a signalling NaN, as fminnm and fmaxnm do.
_COMBINING = {"add": "fadd", "minnm": "minnum", "maxnm": "maxnum", "min": "minimum", "max": "maximum"}
_TO_WHOLE = {"m": "floor", "p": "ceil", "z": "ftrunc", "a": "round", "n": "roundeven", "x": "rint", "i": "nearbyint"}
_ARITHMETIC = {**_COMBINING, "sub": "fsub", "mul": "fmul", "div": "fdiv", "sqrt": "sqrt",
               **{f"rint{letter}": op for letter, op in _TO_WHOLE.items()}}


def _lanewise(step: ArmExecution, sources: list[Bits], meaning: Callable[..., Term]) -> None:
    lanes = zip(*(source.lanes(step.destination.format) for source in sources), strict=True)
    step.write(Bits.of(*(meaning(*values) for values in lanes)))


def _negated(value: Term, negate: bool) -> Term:
    return apply("fneg", value) if negate else value


@handles(f"f({'|'.join(_ARITHMETIC)})")
def _arithmetic(step: ArmExecution, name: str) -> None:
    op = _ARITHMETIC[name]
    _lanewise(step, step.sources(OPERATIONS[op].arity), lambda *values: apply(op, *values))


@handles("f(n?)m(add|sub)")
def _fused(step: ArmExecution, negated: str, kind: str) -> None:
    """The negations apply to the operands, before the one rounding: fnmadd is (-a)*b + (-c), not -(a*b + c)."""
    _lanewise(step, step.sources(3), lambda a, b, c: apply(
        "fma", _negated(a, bool(negated) != (kind == "sub")), b, _negated(c, bool(negated))))


@handles("fml([as])")
def _accumulate(step: ArmExecution, kind: str) -> None:
    _lanewise(step, [*step.sources(2), step.read(0)], lambda a, b, c: apply("fma", _negated(a, kind == "s"), b, c))


@handles("fnmul")
def _negated_product(step: ArmExecution) -> None:
    _lanewise(step, step.sources(2), lambda a, b: apply("fneg", apply("fmul", a, b)))


@handles("fabd")
def _distance(step: ArmExecution) -> None:
    _lanewise(step, step.sources(2), lambda a, b: apply("fabs", apply("fsub", a, b)))


@handles(f"f({'|'.join(_COMBINING)})([pv])")
def _combine_pairs(step: ArmExecution, name: str, reach: str) -> None:
    """Neighbours once, or again and again until one is left."""
    lanes = Bits.join(map(step.exactly, range(1, len(step.operands)))).lanes(step.destination.format)
    while True:
        lanes = [apply(_COMBINING[name], a, b) for a, b in zip(lanes[::2], lanes[1::2], strict=True)]
        if reach == "p" or len(lanes) == 1:
            break
    step.write(Bits.of(*lanes))


@handles("f(neg|abs)")
def _sign(step: ArmExecution, op: str) -> None:
    # On bits, because masks are built this way from patterns that are NaNs.
    fmt = step.destination.format
    signs = Bits.of(*[constant(fmt, fmt.sign_bit)] * step.destination.count)
    (value,) = step.sources(1)
    step.write(value ^ signs if op == "neg" else value & ~signs)


@handles("(b?)fcvt([ln]?)(2?)")
def _convert(step: ArmExecution, brain: str, direction: str, upper: str) -> None:
    step.expect(2)
    source, old = register(step.operands[1]), step.exactly(1)
    result = BFLOAT if brain else step.destination.format
    lanes = (old.cut(64, 64) if upper and direction == "l" else old).lanes(FLOAT if brain else source.format)
    if result.width == source.lane:
        raise ValueError(step.mnemonic)
    op = "fpext" if result.width > source.lane else "fptrunc"
    new = Bits.of(*(apply(op, lane, to=result) for lane in lanes))
    step.write(step.read(0).put(64, new) if upper and direction == "n" else new)


def _scaled(step: ArmExecution, op: str, value: Term, fmt: Format) -> Term:
    """By the power of two of a fixed-point form. That is exact, where the format has the range for it."""
    if len(step.operands) == 2:
        return value
    step.expect(3)
    if fmt == HALF:
        raise ValueError(step.mnemonic)
    return apply(op, value, constant(fmt, parse_number(fmt, str(1 << step.number(2, 64)))))


@handles("([su])cvtf")
def _from_integer(step: ArmExecution, sign: str) -> None:
    fmt, lanes = step.destination.format, step.exactly(1).lanes(Integer(register(step.operands[1]).lane))
    step.write(Bits.of(*(_scaled(step, "fdiv", apply(f"{sign}itofp", lane, to=fmt), fmt) for lane in lanes)))


@handles("fcvt([zanmp])([su])")
def _to_integer(step: ArmExecution, direction: str, sign: str) -> None:
    """Out of range it saturates, and a NaN gives zero."""
    fmt, word = register(step.operands[1]).format, Integer(step.destination.lane)
    lanes = [_scaled(step, "fmul", lane, fmt) for lane in step.exactly(1).lanes(fmt)]
    if direction != "z":
        lanes = [apply(_TO_WHOLE[direction], lane) for lane in lanes]
    step.write(Bits.of(*(saturated(lane, word, sign == "s", step.machine.strict) for lane in lanes)))


@handles("f(cm|ac)(eq|ge|gt|le|lt)")
def _compare_lanes(step: ArmExecution, kind: str, relation: str) -> None:
    fmt = step.destination.format

    def lane(*sides: Bits) -> Bits:
        left, right = (apply("fabs", side.read(fmt)) if kind == "ac" else side.read(fmt) for side in sides)
        return Bits.mask(comparison("fcmp", f"o{relation}", left, right), fmt.width)

    step.write_lanes(lane, *step.sources(2))


@handles("fmov")
def _move(step: ArmExecution) -> None:
    step.expect(2)
    destination = step.destination
    if register_or_none(step.operands[1]):
        step.write(step.exactly(1).resized(destination.width))
        return
    value = constant(destination.format, parse_number(destination.format, step.operands[1].removeprefix("#")))
    step.write(Bits.of(*[value] * destination.count))
