"""AArch64's integer instructions, on general registers and on the lanes of vectors."""

import operator
from collections.abc import Callable
from functools import reduce

from fmacontract.ir.bits import Bits, choose
from fmacontract.machine.aarch64 import flags
from fmacontract.machine.aarch64.execution import EXTENDED_WIDTHS, SHIFTS, ArmExecution, handles
from fmacontract.machine.aarch64.operands import register
from fmacontract.machine.aarch64.transfers import lower_bits
from fmacontract.machine.frame import integers
from fmacontract.machine.integer_operations import computed, extended, shifted, upper_product
from fmacontract.machine.symbol_halves import named

_LOGIC: dict[str, Callable[[Bits, Bits], Bits]] = {
    "and": operator.and_, "orr": operator.or_, "eor": operator.xor, "bic": lambda left, right: left & ~right,
    "orn": lambda left, right: left | ~right, "eon": lambda left, right: left ^ ~right}
_RELATIONS = {"eq": "eq", "ge": "sge", "gt": "sgt", "le": "sle", "lt": "slt", "hi": "ugt", "hs": "uge"}


@handles("(add|sub)(s?)")
def _sum(step: ArmExecution, op: str, sets_flags: str) -> None:
    if step.mnemonic == "add" and (address := lower_bits(step, step.read(1), step.operands[2])):
        step.write(address)
        return
    left, right = step.sources(2)
    if sets_flags:
        flags.set_flags(step.machine, (flags.after_addition if op == "add" else flags.after_subtraction)(left, right))
    if step.destination.is_vector:
        step.write_lanes(integers.add if op == "add" else integers.subtract, left, right)
    else:
        step.write(named(step.machine, integers.add(left, right)) if op == "add" else integers.subtract(left, right))


@handles("add([pv])")
def _add_lanes(step: ArmExecution, reach: str) -> None:
    """Neighbours, or all."""
    lanes = Bits.join(map(step.exactly, range(1, len(step.operands)))).split(step.destination.lane)
    step.write(reduce(integers.add, lanes) if reach == "v" else Bits.join(map(integers.add, lanes[::2], lanes[1::2])))


@handles("neg(s?)")
def _negate(step: ArmExecution, sets_flags: str) -> None:
    (bits,) = step.sources(1)
    if sets_flags:
        flags.set_flags(step.machine, flags.after_subtraction(Bits.number(0, bits.width), bits))
    step.write_lanes(integers.negate, bits)


@handles("(and|bic)(s)|(and|orr|eor|bic|orn|eon)")
def _logic(step: ArmExecution, flagged: str, sets_flags: str, plain: str) -> None:
    """With an immediate, a vector is both source and destination."""
    left, right = (step.read(0), step.read(1)) if len(step.operands) == 2 else step.sources(2)
    realigned = step.machine.stack.realigned(left, right) if plain == "and" and left.width == 64 else None
    result = realigned or _LOGIC[flagged or plain](left, right)
    if sets_flags:
        flags.set_flags(step.machine, flags.after_logic(result))
    step.write(result)


@handles("tst")
def _test(step: ArmExecution) -> None:
    step.expect(2)
    flags.set_flags(step.machine, flags.after_logic(step.read(0) & step.read(1)))


@handles("mov[iz]?|ins|(mvni?|movn|not)")
def _move(step: ArmExecution, inverted: str) -> None:
    if step.mnemonic in ("mov", "ins") and step.destination.index is not None:
        step.write(step.exactly(1).cut(0, step.destination.width))
        return
    (bits,) = step.sources(1)
    step.write(~bits if inverted else bits)


@handles("movk")
def _move_keeping(step: ArmExecution) -> None:
    step.write(step.read(0).put(step.modifier.amount, Bits.number(step.number(1, 0xFFFF), 16)))


def _accumulated(product: Bits, kind: str, addend: Bits | None) -> Bits:
    if kind in ("sub", "neg"):
        return integers.subtract(addend or Bits.number(0, product.width), product)
    return integers.add(addend, product) if addend else product


@handles("m(ul|neg|add|sub)")
def _multiply(step: ArmExecution, kind: str) -> None:
    sources = step.sources(3 if kind in ("add", "sub") else 2)
    step.write_lanes(lambda a, b, c=None: _accumulated(integers.multiply(a, b), kind, c), *sources)


@handles("([su])m(ul|neg|add|sub)l")
def _multiply_long(step: ArmExecution, sign: str, kind: str) -> None:
    if step.destination.is_vector:
        raise ValueError(step.mnemonic)
    product = integers.multiply(*(extended(step.exactly(index), 64, sign == "s") for index in (1, 2)))
    step.write(_accumulated(product, kind, step.read(3) if kind in ("add", "sub") else None))


@handles("([su])mulh")
def _multiply_high(step: ArmExecution, sign: str) -> None:
    left, right = step.sources(2)
    step.write(upper_product(left, right, sign == "s", sign == "s"))


@handles("([su]div)")
def _divide(step: ArmExecution, op: str) -> None:
    left, right = step.sources(2)
    zero = Bits.number(0, right.width)
    step.write(choose(integers.compare("eq", right, zero), zero, computed(op, left, right)))


@handles("([su]m(?:in|ax))")
def _extreme(step: ArmExecution, op: str) -> None:
    step.write_lanes(lambda left, right: computed(op, left, right), *step.sources(2))


@handles("(abs|clz|cnt)")
def _of_one(step: ArmExecution, mnemonic: str) -> None:
    op = {"abs": "abs", "clz": "ctlz", "cnt": "ctpop"}[mnemonic]
    step.write_lanes(lambda bits: computed(op, bits), *step.sources(1))


@handles("rbit")
def _reverse_bits(step: ArmExecution) -> None:
    step.write_lanes(lambda bits: computed("bitreverse", bits), *step.sources(1))


@handles(f"cm({'|'.join(_RELATIONS)}|tst)")
def _compare_lanes(step: ArmExecution, relation: str) -> None:
    def lane(left: Bits, right: Bits) -> Bits:
        if relation == "tst":
            return Bits.mask(integers.compare("ne", left & right, Bits.number(0, left.width)), left.width)
        return Bits.mask(integers.compare(_RELATIONS[relation], left, right), left.width)

    step.write_lanes(lane, *step.sources(2))


@handles("(lsl|lsr|asr|ror)v?")
def _shift(step: ArmExecution, kind: str) -> None:
    step.write(shifted(SHIFTS[kind], *step.sources(2)))


@handles("(shl|ushr|sshr)")
def _shift_lanes(step: ArmExecution, kind: str) -> None:
    op, lane = {"shl": "shl", "ushr": "lshr", "sshr": "ashr"}[kind], step.destination.lane
    count = Bits.number(step.number(2, lane), lane)
    step.write_lanes(lambda bits: integers.shift(op, bits, count), step.read(1))


@handles("([su])xt([bhw])")
def _extend(step: ArmExecution, sign: str, size: str) -> None:
    step.expect(2)
    step.write(extended(step.exactly(1).cut(0, EXTENDED_WIDTHS[size]), step.destination.width, sign == "s"))


@handles("([su])mov")
def _move_lane(step: ArmExecution, sign: str) -> None:
    step.write(extended(step.exactly(1), step.destination.width, sign == "s"))


def _field(step: ArmExecution) -> tuple[int, int]:
    """The last two operands: the lowest bit, and the width."""
    start = step.number(-2, step.destination.width - 1)
    size = step.number(-1, step.destination.width - start)
    if not size:
        raise ValueError(size)
    return start, size


@handles("([su])bf(x|iz)")
def _take_field(step: ArmExecution, sign: str, kind: str) -> None:
    start, size = _field(step)
    field = extended(step.read(1).cut(start if kind == "x" else 0, size), step.destination.width, sign == "s")
    step.write(field if kind == "x" else field.shifted(start))


@handles("bf(i|xil|c)")
def _insert_field(step: ArmExecution, kind: str) -> None:
    start, size = _field(step)
    field = Bits.number(0, size) if kind == "c" else step.read(1).cut(start if kind == "xil" else 0, size)
    step.write(step.read(0).put(0 if kind == "xil" else start, field))


@handles("extr")
def _extract_across(step: ArmExecution) -> None:
    width = step.destination.width
    step.write(Bits.join([step.read(2), step.read(1)]).cut(step.number(3, width - 1), width))


@handles("rev(16|32|64|)")
def _reverse(step: ArmExecution, group: str) -> None:
    size = register(step.operands[1]).lane if step.destination.is_vector else 8
    parts = step.read(1).split(int(group or step.destination.width))
    step.write(Bits.join(piece for part in parts for piece in reversed(part.split(size))))
