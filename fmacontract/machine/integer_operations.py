"""Instructions with integer results that several processors have in common."""

from fmacontract.ir.bits import Bits
from fmacontract.machine.frame import integers
from semantics.formats import BOOL, Integer
from semantics.terms import Term, apply


def computed(op: str, *operands: Bits) -> Bits:
    """An operation of the table."""
    return Bits.of(apply(op, *map(integers.term_of, operands)))


def extended(bits: Bits, width: int, is_signed: bool) -> Bits:
    return integers.sign_extended(bits, width) if is_signed else bits.resized(width)


def shifted(op: str, bits: Bits, count: Bits) -> Bits:
    """`shl`, `lshr`, `ashr` or `rotr`, by the count modulo the width."""
    count = count.cut(0, bits.width.bit_length() - 1).resized(bits.width)
    if op != "rotr":
        return integers.shift(op, bits, count)
    if count.value is None:
        return computed("fshr", bits, bits, count)
    return Bits.join([bits, bits]).cut(count.value, bits.width)


def upper_product(left: Bits, right: Bits, is_left_signed: bool, is_right_signed: bool) -> Bits:
    width = left.width
    product = integers.multiply(extended(left, 2 * width, is_left_signed), extended(right, 2 * width, is_right_signed))
    return product.cut(width, width)


def saturated(value: Term, word: Integer, is_signed: bool, for_proof: bool) -> Term:
    """A float, truncated and clamped; a NaN gives zero.

    A proof is shown the plain conversion wherever that is defined, since that is what the IR usually has.
    """
    op = "fptosi" if is_signed else "fptoui"
    clamped = apply(f"{op}_sat", value, to=word)
    if not for_proof:
        return clamped
    plain = apply(op, value, to=word)
    return apply("select", apply("is_poison", plain, to=BOOL), clamped, plain)
