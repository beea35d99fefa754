"""RISC-V's integer instructions: RV64IM, with those of Zba and Zbb that compilers use."""

import operator
from collections.abc import Callable
from functools import partial

from fmacontract.ir.bits import Bits, choose
from fmacontract.machine.frame import integers
from fmacontract.machine.integer_operations import computed, extended, shifted, upper_product
from fmacontract.machine.lifting import Unliftable
from fmacontract.machine.riscv.execution import XLEN, RiscVExecution, handles
from fmacontract.machine.symbol_halves import named

_SIZES = {"b": 8, "h": 16, "w": 32}
_RELATIONS = {"eq": "eq", "ne": "ne", "lt": "slt", "ge": "sge", "gt": "sgt", "le": "sle",
              "ltu": "ult", "geu": "uge", "gtu": "ugt", "leu": "ule"}
_OF_TWO: dict[str, Callable[[Bits, Bits], Bits]] = {
    "sub": integers.subtract, "mul": integers.multiply, "or": operator.or_, "xor": operator.xor,
    "andn": lambda left, right: left & ~right, "orn": lambda left, right: left | ~right,
    "xnor": lambda left, right: left ^ ~right,
    **{name: partial(shifted, op) for name, op in (("sll", "shl"), ("srl", "lshr"), ("sra", "ashr"), ("ror", "rotr"))},
    **{name: partial(computed, op) for name, op in (("min", "smin"), ("max", "smax"), ("minu", "umin"),
                                                    ("maxu", "umax"))}}


def _width(word: str) -> int:
    return 32 if word else XLEN


@handles("addi?(w?)")
def _add(step: RiscVExecution, word: str) -> None:
    lower = None if word else step.lower_half(step.read(1), step.operands[2])
    if lower is None:
        step.write(named(step.machine, integers.add(*step.sources(2, _width(word)))))
    elif lower[1]:
        raise Unliftable("no model for the address of a slot in the global offset table")
    else:
        step.write(lower[0])


@handles(f"({'|'.join(_OF_TWO)})i?(w?)")
def _of_two(step: RiscVExecution, name: str, word: str) -> None:
    step.write(_OF_TWO[name](*step.sources(2, _width(word))))


@handles("andi?")
def _and(step: RiscVExecution) -> None:
    left, right = step.sources(2)
    step.write(step.machine.stack.realigned(left, right) or left & right)


@handles(r"sh([123])add(\.uw)?|add(\.uw)")
def _add_scaled(step: RiscVExecution, scale: str, unsigned: str, plain: str) -> None:
    index, base = step.sources(2)
    index = index.cut(0, 32).resized(XLEN) if unsigned or plain else index
    step.write(integers.add(base, index.shifted(int(scale or 0))))


@handles(r"slli\.uw")
def _shift_unsigned(step: RiscVExecution) -> None:
    bits, count = step.sources(2)
    step.write(shifted("shl", bits.cut(0, 32).resized(XLEN), count))


@handles("mulh(u|su|)")
def _multiply_high(step: RiscVExecution, signs: str) -> None:
    left, right = step.sources(2)
    step.write(upper_product(left, right, signs != "u", not signs))


@handles("(div|rem)(u?)(w?)")
def _divide(step: RiscVExecution, kind: str, unsigned: str, word: str) -> None:
    """Dividing by zero gives all ones, and leaves the dividend as the remainder."""
    left, right = step.sources(2, _width(word))
    by_zero = Bits.number(-1, left.width) if kind == "div" else left
    result = computed(f"{unsigned or 's'}{kind}", left, right)
    step.write(choose(integers.compare("eq", right, Bits.number(0, right.width)), by_zero, result))


@handles("(mv|li|not|neg|clz|ctz|cpop)(w?)")
def _of_one(step: RiscVExecution, name: str, word: str) -> None:
    (bits,) = step.sources(1, _width(word))
    if name in ("not", "neg"):
        bits = ~bits if name == "not" else integers.negate(bits)
    elif name not in ("mv", "li"):
        bits = computed({"clz": "ctlz", "ctz": "cttz", "cpop": "ctpop"}[name], bits)
    step.write(bits)


@handles(r"([sz])ext\.([bhw])")
def _extend(step: RiscVExecution, sign: str, size: str) -> None:
    (bits,) = step.sources(1, _SIZES[size])
    step.write(extended(bits, XLEN, sign == "s"))


@handles("s(lt|gt)i?(u?)")
def _set_if(step: RiscVExecution, relation: str, unsigned: str) -> None:
    step.write_truth(integers.compare(_RELATIONS[relation + unsigned], *step.sources(2)))


@handles("s(eq|ne|lt|gt)z")
def _set_if_zero(step: RiscVExecution, relation: str) -> None:
    (bits,) = step.sources(1)
    step.write_truth(integers.compare(_RELATIONS[relation], bits, Bits.number(0, XLEN)))


@handles(f"b({'|'.join(_RELATIONS)})(z?)")
def _branch(step: RiscVExecution, relation: str, with_zero: str) -> None:
    step.expect(2 if with_zero else 3)
    right = step.get("zero" if with_zero else step.operands[1])
    step.machine.branch(integers.compare(_RELATIONS[relation], step.get(step.operands[0]), right))
