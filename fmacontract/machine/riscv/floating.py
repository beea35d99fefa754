"""RISC-V's floating-point instructions: F, D and Zfh. None flushes, and each may name its own rounding."""

from fmacontract.ir.bits import Bits, choose
from fmacontract.machine.integer_operations import saturated
from fmacontract.machine.riscv.execution import XLEN, RiscVExecution, handles
from semantics.environment import Rounding
from semantics.float_classes import FloatClass
from semantics.formats import BOOL, DOUBLE, FLOAT, HALF, Integer
from semantics.terms import Term, apply, comparison

_FORMATS = {"h": HALF, "s": FLOAT, "d": DOUBLE, "w": FLOAT}  # Moves call a float a word.
_ROUNDINGS = {"rne": Rounding.NEAREST_EVEN, "rtz": Rounding.TOWARD_ZERO, "rdn": Rounding.DOWN, "rup": Rounding.UP,
              "rmm": Rounding.NEAREST_AWAY, "dyn": None}
_TO_WHOLE = {Rounding.NEAREST_EVEN: "roundeven", Rounding.DOWN: "floor", Rounding.UP: "ceil",
             Rounding.NEAREST_AWAY: "round", None: "rint"}
_INTEGER_WIDTHS = {"w": 32, "l": 64}
# The bits of fclass's result, lowest first.
_CLASSES = (FloatClass.NINF, FloatClass.NNORM, FloatClass.NSUB, FloatClass.NZERO, FloatClass.PZERO, FloatClass.PSUB,
            FloatClass.PNORM, FloatClass.PINF, FloatClass.SNAN, FloatClass.QNAN)


def _rounding(step: RiscVExecution) -> Rounding | None:
    """Takes it off the operands. None is the mode that the program has set."""
    return _ROUNDINGS[step.operands.pop()] if step.operands[-1] in _ROUNDINGS else None


def _floats(step: RiscVExecution, count: int, letter: str) -> list[Term]:
    step.expect(count + 1)
    return [step.float_at(index, _FORMATS[letter]) for index in range(1, count + 1)]


@handles(r"(fadd|fsub|fmul|fdiv)\.([hsd])|f(sqrt)\.([hsd])")
def _arithmetic(step: RiscVExecution, op: str, letter: str, root: str, root_letter: str) -> None:
    rounding = _rounding(step)
    operands = _floats(step, 1 if root else 2, letter or root_letter)
    step.write_float(Bits.of(apply(op or root, *operands, rounding=rounding)))


@handles(r"f(n?)m(add|sub)\.([hsd])")
def _fused(step: RiscVExecution, negated: str, kind: str, letter: str) -> None:
    """The n negates the product: fnmsub is -(a*b) + c, and fnmadd is -(a*b) - c."""
    rounding = _rounding(step)
    a, b, c = _floats(step, 3, letter)
    a = apply("fneg", a) if negated else a
    c = apply("fneg", c) if bool(negated) != (kind == "sub") else c
    step.write_float(Bits.of(apply("fma", a, b, c, rounding=rounding)))


@handles(r"f(min|max)\.([hsd])")
def _extreme(step: RiscVExecution, kind: str, letter: str) -> None:
    """Even a signalling NaN loses to a number."""
    step.write_float(Bits.of(apply(f"{kind}imumnum", *_floats(step, 2, letter))))


@handles(r"f(sgnj[nx]?|mv|neg|abs)\.([hsd])")
def _inject_sign(step: RiscVExecution, name: str, letter: str) -> None:
    fmt = _FORMATS[letter]
    step.expect(3 if name.startswith("sgnj") else 2)
    first = step.unboxed(1, fmt)
    second = first if step.operands[-1] == step.operands[1] else step.unboxed(2, fmt)
    sign = second.cut(fmt.width - 1, 1)
    if name in ("sgnjn", "neg"):
        sign = ~sign
    elif name in ("sgnjx", "abs"):
        sign ^= first.cut(fmt.width - 1, 1)
    step.write_float(first.put(fmt.width - 1, sign))


@handles(r"fmv\.x\.([hswd])")
def _move_out(step: RiscVExecution, letter: str) -> None:
    step.expect(2)
    step.write(step.raw_float(1).cut(0, _FORMATS[letter].width))


@handles(r"fmv\.([hswd])\.x")
def _move_in(step: RiscVExecution, letter: str) -> None:
    step.expect(2)
    step.write_float(step.get(step.operands[1]).cut(0, _FORMATS[letter].width))


@handles(r"f(eq|lt|le|gt|ge)\.([hsd])")
def _compare(step: RiscVExecution, relation: str, letter: str) -> None:
    left, right = _floats(step, 2, letter)
    step.write_truth(comparison("fcmp", f"o{relation}", left, right))


@handles(r"fclass\.([hsd])")
def _classify(step: RiscVExecution, letter: str) -> None:
    operands = tuple(_floats(step, 1, letter))
    step.write(Bits.of(*(Term("is_fpclass", BOOL, operands, detail=int(mask)) for mask in _CLASSES)).resized(XLEN))


@handles(r"fcvt\.([hsd])\.(?!\1)([hsd])")
def _convert(step: RiscVExecution, new: str, old: str) -> None:
    rounding, fmt = _rounding(step), _FORMATS[new]
    (value,) = _floats(step, 1, old)
    if fmt.width > value.type.width:
        step.write_float(Bits.of(apply("fpext", value, to=fmt)))
    else:
        step.write_float(Bits.of(apply("fptrunc", value, to=fmt, rounding=rounding)))


@handles(r"fcvt\.([hsd])\.([wl])(u?)")
def _from_integer(step: RiscVExecution, letter: str, size: str, unsigned: str) -> None:
    rounding = _rounding(step)
    step.expect(2)
    value = step.get(step.operands[1]).read(Integer(_INTEGER_WIDTHS[size]))
    is_exact = (letter, size) == ("d", "w")
    step.write_float(Bits.of(apply(f"{unsigned or 's'}itofp", value, to=_FORMATS[letter],
                                   rounding=None if is_exact else rounding)))


@handles(r"fcvt\.([wl])(u?)\.([hsd])")
def _to_integer(step: RiscVExecution, size: str, unsigned: str, letter: str) -> None:
    """Out of range it saturates, and a NaN gives the largest integer."""
    rounding, width = _rounding(step), _INTEGER_WIDTHS[size]
    (value,) = _floats(step, 1, letter)
    whole = value if rounding is Rounding.TOWARD_ZERO else apply(_TO_WHOLE[rounding], value)
    clamped = Bits.of(saturated(whole, Integer(width), not unsigned, step.machine.strict))
    largest = Bits.number(-1 if unsigned else (1 << width - 1) - 1, width)
    step.write(choose(comparison("fcmp", "uno", value, value), largest, clamped))


@handles("f([rs])flags")
def _exceptions(step: RiscVExecution, direction: str) -> None:
    """GCC saves and restores them around a comparison that must raise none. No verdict is about them."""
    if direction == "r" or len(step.operands) == 2:
        step.write(step.machine.opaque(XLEN))
