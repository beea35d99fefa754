"""What each AArch64 instruction does."""

import operator
from collections.abc import Callable

from fmacontract.ir.bits import Bits, blend, choose
from fmacontract.machine.aarch64.machine import PAGE, Step, handles, register
from fmacontract.machine.lifting import Unliftable
from fmacontract.machine.memory import known
from semantics.formats import BFLOAT, FLOAT, Integer
from semantics.literals import parse_number
from semantics.operations import OPERATIONS
from semantics.terms import Term, apply, comparison, constant

_ARITHMETIC = {"fadd": "fadd", "fsub": "fsub", "fmul": "fmul", "fdiv": "fdiv", "fsqrt": "sqrt", "fminnm": "minnum",
               "fmaxnm": "maxnum", "fmin": "minimum", "fmax": "maximum", "frintm": "floor", "frintp": "ceil",
               "frintz": "ftrunc", "frinta": "round", "frintn": "roundeven", "frintx": "roundeven",
               "frinti": "roundeven"}
_LOGIC: dict[str, Callable[[Bits, Bits], Bits]] = {"and": operator.and_, "orr": operator.or_, "eor": operator.xor,
                                                   "bic": lambda left, right: left & ~right}
# After fcmp. Unordered operands set the carry and overflow flags.
_CONDITIONS = {"eq": "oeq", "ne": "une", "gt": "ogt", "ge": "oge", "mi": "olt", "lo": "olt", "ls": "ole", "lt": "ult",
               "le": "ule", "hi": "ugt", "pl": "uge", "hs": "uge", "vs": "uno", "vc": "ord"}


def _lanewise(step: Step, sources: list[Bits], meaning: Callable[..., Term]) -> None:
    lanes = zip(*(source.lanes(step.destination.format) for source in sources), strict=True)
    step.write(Bits.of(*(meaning(*values) for values in lanes)))


def _negated(value: Term, negate: bool) -> Term:
    return apply("fneg", value) if negate else value


@handles(f"({'|'.join(_ARITHMETIC)})")
def _arithmetic(step: Step, mnemonic: str) -> None:
    op = _ARITHMETIC[mnemonic]
    _lanewise(step, step.sources(OPERATIONS[op].arity), lambda *values: step.apply(op, *values))


@handles("f(n?)m(add|sub)")
def _fused(step: Step, negated: str, kind: str) -> None:
    """The negations apply to the operands, before the one rounding: fnmadd is (-a)*b + (-c), not -(a*b + c)."""
    _lanewise(step, step.sources(3), lambda a, b, c: step.apply(
        "fma", _negated(a, bool(negated) != (kind == "sub")), b, _negated(c, bool(negated))))


@handles("fml([as])")
def _accumulate(step: Step, kind: str) -> None:
    _lanewise(step, [*step.sources(2), step.read(0)], lambda a, b, c: step.apply("fma", _negated(a, kind == "s"), b, c))


@handles("fnmul")
def _negated_product(step: Step) -> None:
    _lanewise(step, step.sources(2), lambda a, b: apply("fneg", step.apply("fmul", a, b)))


@handles("fabd")
def _distance(step: Step) -> None:
    _lanewise(step, step.sources(2), lambda a, b: apply("fabs", step.apply("fsub", a, b)))


@handles("faddp")
def _add_pairs(step: Step) -> None:
    lanes = Bits.join(map(step.machine.get, step.operands[1:])).lanes(step.destination.format)
    step.write(Bits.of(*(step.apply("fadd", a, b) for a, b in zip(lanes[::2], lanes[1::2], strict=True))))


@handles("f(neg|abs)")
def _sign(step: Step, op: str) -> None:
    # On bits, because masks are built this way from patterns that are NaNs.
    signs = Bits.of(*[constant(step.destination.format, step.destination.format.sign_bit)] * step.destination.count)
    (value,) = step.sources(1)
    step.write(value ^ signs if op == "neg" else value & ~signs)


@handles("(b?)fcvt([ln]?)(2?)")
def _convert(step: Step, brain: str, direction: str, upper: str) -> None:
    source, old = register(step.operands[1]), step.machine.get(step.operands[1])
    result = BFLOAT if brain else step.destination.format
    lanes = (old.cut(64, 64) if upper and direction == "l" else old).lanes(FLOAT if brain else source.format)
    op = "fpext" if result.width > source.lane else "fptrunc"
    new = Bits.of(*(step.apply(op, lane, to=result) for lane in lanes))
    step.write(step.read(0).put(64, new) if upper and direction == "n" else new)


@handles("([su])cvtf")
def _from_integer(step: Step, sign: str) -> None:
    (operand,) = step.operands[1:]
    lanes = step.machine.get(operand).lanes(Integer(register(operand).lane))
    step.write(Bits.of(*(step.apply(f"{sign}itofp", lane, to=step.destination.format) for lane in lanes)))


@handles("fcvtz([su])")
def _to_integer(step: Step, sign: str) -> None:
    (operand,) = step.operands[1:]
    lanes = step.machine.get(operand).lanes(register(operand).format)
    step.write(Bits.of(*(step.apply(f"fpto{sign}i", lane, to=Integer(step.destination.lane)) for lane in lanes)))


@handles("fcm(eq|ge|gt|le|lt)")
def _compare(step: Step, relation: str) -> None:
    fmt = step.destination.format
    left, right = (source.lanes(fmt) for source in step.sources(2))
    step.write(Bits.join(Bits.mask(comparison("fcmp", f"o{relation}", a, b, label=step.label), fmt.width)
                         for a, b in zip(left, right, strict=True)))


@handles("fcmpe?")
def _compare_into_flags(step: Step) -> None:
    step.machine.compared = step.read(0).read(step.destination.format), step.read(1).read(step.destination.format)


@handles("(f?csel|csetm?)")
def _select(step: Step, mnemonic: str) -> None:
    if step.machine.compared is None:
        raise Unliftable("no model for flags that no floating-point comparison set")
    condition = comparison("fcmp", _CONDITIONS[step.operands.pop()], *step.machine.compared)
    if mnemonic == "cset":
        step.write(Bits.of(condition).resized(step.destination.width))
    elif mnemonic == "csetm":
        step.write(Bits.mask(condition, step.destination.width))
    else:
        step.write(choose(condition, *step.sources(2)))


@handles("fmov")
def _move_float(step: Step) -> None:
    if step.operands[1].startswith("#"):
        value = constant(step.destination.format, parse_number(step.destination.format, step.operands[1][1:]))
        step.write(Bits.of(*[value] * step.destination.count))
    else:
        step.write(step.machine.get(step.operands[1]).resized(step.destination.width))


@handles("(mov|movi|movz|umov|ins|dup|mvn|mvni|movn)")
def _move(step: Step, mnemonic: str) -> None:
    (bits,) = step.sources(1)
    if mnemonic == "dup":
        bits = Bits.join([bits.cut(0, step.destination.lane)] * step.destination.count)
    bits = bits.resized(step.destination.width)
    step.write(~bits if mnemonic in ("mvn", "mvni", "movn") else bits)


@handles("movk")
def _move_keeping(step: Step) -> None:
    step.write(step.read(0).put(step.shift, Bits.number(step.machine.immediate(step.operands[1]), 16)))


@handles(f"({'|'.join(_LOGIC)})")
def _logic(step: Step, op: str) -> None:
    step.write(_LOGIC[op](step.read(len(step.operands) - 2), step.read(len(step.operands) - 1)))


@handles("b(sl|it|if)")
def _bitwise_select(step: Step, form: str) -> None:
    old, (first, second) = step.read(0), step.sources(2)
    step.write(blend(*{"sl": (old, first, second), "it": (second, first, old), "if": (second, old, first)}[form]))


@handles("(lsl|lsr|shl|ushr)")
def _shift(step: Step, op: str) -> None:
    count = step.machine.immediate(step.operands[2]) * (1 if op.endswith("l") else -1)
    step.write(Bits.join(lane.shifted(count) for lane in step.read(1).split(step.destination.lane)))


@handles("shll(2?)")
def _widen_into_top(step: Step, upper: str) -> None:
    lane = step.destination.lane
    parts = step.machine.get(step.operands[1]).cut(64 if upper else 0, 64).split(lane // 2)
    step.write(Bits.join(part.resized(lane).shifted(lane // 2) for part in parts))


@handles("xtn")
def _narrow(step: Step) -> None:
    step.write(Bits.join(step.machine.get(step.operands[1]).split(step.destination.lane)[::2]))


@handles("ext")
def _extract(step: Step) -> None:
    start = 8 * step.machine.immediate(step.operands.pop())
    step.write(Bits.join(step.sources(2)).cut(start, step.destination.width))


@handles("(zip|uzp|trn)([12])")
def _permute(step: Step, kind: str, part: str) -> None:
    second, half = part == "2", step.destination.count // 2
    left, right = (source.split(step.destination.lane) for source in step.sources(2))
    if kind == "uzp":
        step.write(Bits.join((left + right)[second::2]))
        return
    taken = slice(second, None, 2) if kind == "trn" else slice(half * second, half * (second + 1))
    step.write(Bits.join(lane for pair in zip(left[taken], right[taken], strict=True) for lane in pair))


@handles("tbl")
def _look_up(step: Step) -> None:
    names = [name.strip().partition(".")[0] for name in step.operands[1].strip("{}").split(",")]
    table = Bits.join(map(step.machine.whole, names)).split(8)
    step.write(Bits.join(table[index] if index < len(table) else Bits.number(0, 8)
                         for index in map(known, step.read(2).split(8))))


@handles("rev(32|64)")
def _reverse(step: Step, group: str) -> None:
    step.write(Bits.join(lane for part in step.read(1).split(int(group))
                         for lane in reversed(part.split(step.destination.lane))))


@handles("(add|sub)")
def _offset(step: Step, op: str) -> None:
    left, right = map(known, step.sources(2))
    if step.destination.count > 1:
        raise Unliftable("no model for integer vector arithmetic")
    step.write(Bits.number(left + right if op == "add" else left - right, step.destination.width))


@handles("adrp")
def _page(step: Step) -> None:
    step.write(Bits.number(step.machine.memory.address_of(step.operands[1].removesuffix("@PAGE")) // PAGE * PAGE, 64))


@handles("(ld|st)(u?r|p)([bh]?)")
def _transfer(step: Step, op: str, form: str, size: str) -> None:
    count, machine = 2 if form == "p" else 1, step.machine
    address = machine.address(step.operands[count:])
    width = {"b": 8, "h": 16}.get(size, step.destination.width)
    for operand in step.operands[:count]:
        if op == "ld":
            machine.set(operand, machine.memory.load(address, width).resized(step.destination.width))
        else:
            machine.memory.store(address, machine.get(operand).cut(0, width))
        address += width // 8


@handles("nop|bti")
def _nothing(step: Step) -> None:
    pass
