"""What the moves, the logic and the integer arithmetic compute. Known shifts and masks only rearrange bits."""

import operator
from collections.abc import Callable
from functools import reduce

from fmacontract.ir.bits import Bits
from fmacontract.machine.amdgpu.datapath import NoModel, as_integer, is_set, sign_extended
from fmacontract.machine.amdgpu.meaning import Issue, Meaning
from fmacontract.machine.gpu.logic import truth_table
from semantics.terms import apply, comparison


def _computed(op: str, a: Bits, b: Bits) -> Bits:
    return Bits.of(apply(op, as_integer(a), as_integer(b)))


def _holds(predicate: str, a: Bits, b: Bits) -> Bits:
    if predicate in ("true", "false"):
        return Bits.number(predicate == "true", 1)
    if predicate in ("eq", "ne") and b.value is not None:
        return is_set(a ^ b) if predicate == "ne" else ~is_set(a ^ b)
    return Bits.of(comparison("icmp", predicate, as_integer(a), as_integer(b)))


def _known(bits: Bits, what: str) -> int:
    if bits.value is None:
        raise NoModel(f"{what} that is not a constant")
    return bits.value


def _logic(op: Callable[[Bits, Bits], Bits]) -> Meaning:
    return lambda issue, *operands: reduce(op, operands)


def _shifted(op: str, value: Bits, amount: Bits) -> Bits:
    amount = amount.cut(0, value.width.bit_length() - 1)
    if amount.value is None:
        return _computed(op, value, amount.resized(value.width))
    if op == "ashr":
        return sign_extended(value.cut(amount.value, value.width - amount.value), value.width)
    return value.shifted(amount.value if op == "shl" else -amount.value)


def _shift(op: str) -> Meaning:
    return lambda issue, value, amount: _shifted(op, value, amount)


def _field(value: Bits, start: int, width: int, signed: bool) -> Bits:
    width = min(width, value.width - start)
    if not width:
        return Bits.number(0, value.width)
    part = value.cut(start, width)
    return sign_extended(part, value.width) if signed else part.resized(value.width)


def _extract(issue: Issue, value: Bits, start: Bits, width: Bits) -> Bits:
    signed = issue.argument == "s"
    return _field(value, _known(start.cut(0, 5), "an offset"), _known(width.cut(0, 5), "a width"), signed)


def _extract_packed(issue: Issue, value: Bits, field: Bits) -> Bits:
    return _field(value, _known(field.cut(0, 5), "an offset"), _known(field.cut(16, 7), "a width"), signed=False)


def _permute(issue: Issue, high: Bits, low: Bits, selectors: Bits) -> Bits:
    pair = Bits.join([low, high])
    signs = [sign_extended(pair.cut(16 * half + 15, 1), 8) for half in range(4)]
    choices = [*pair.split(8), *signs, Bits.number(0, 8), Bits.number(0xff, 8)]
    return Bits.join(choices[min(_known(selector, "a byte selector"), 13)] for selector in selectors.split(8))


def _align(issue: Issue, high: Bits, low: Bits, amount: Bits) -> Bits:
    return _shifted("lshr", Bits.join([low, high]), amount.cut(0, 5).resized(32)).cut(0, 32)


def _first_bit(issue: Issue, value: Bits) -> Bits:
    """The distance to the first set bit, or to the first that differs from the sign; -1 where there is none."""
    if issue.argument == "sign":
        value ^= sign_extended(value.cut(31, 1), 32)
    bits = value.split(1) if issue.argument == "low" else value.split(1)[::-1]
    result = Bits.number(-1, 32)
    for distance in reversed(range(32)):
        result = issue.path.select(bits[distance], Bits.number(distance, 32), result)
    return result


def _add_carry(issue: Issue, a: Bits, b: Bits, carry: Bits | None = None) -> tuple[Bits, Bits]:
    operands = [a, b] if carry is None else [a, b, carry.resized(a.width)]
    total = reduce(issue.path.add, operands)
    wide = reduce(lambda x, y: _computed("add", x, y), (operand.resized(a.width + 1) for operand in operands))
    overflow = wide.cut(a.width, 1)
    return issue.path.select(overflow, Bits.number(-1, a.width), total) if issue.instruction.clamp else total, overflow


def _subtract_borrow(issue: Issue, a: Bits, b: Bits, borrow: Bits | None = None) -> tuple[Bits, Bits]:
    operands = [a, b] if borrow is None else [a, b, borrow]
    wide = reduce(lambda x, y: _computed("sub", x, y), (operand.resized(a.width + 1) for operand in operands))
    difference, below = wide.cut(0, a.width), wide.cut(a.width, 1)
    if issue.instruction.clamp:
        difference = issue.path.select(below, Bits.number(0, a.width), difference)
    return difference, below


def _product_of_24_bits(issue: Issue, a: Bits, b: Bits) -> Bits:
    extended = [sign_extended(x.cut(0, 24), 64) if issue.argument == "s" else x.cut(0, 24).resized(64) for x in (a, b)]
    return _computed("mul", *extended)


def _limited(issue: Issue, value: Bits, low: int, high: int) -> Bits:
    for predicate, limit in (("slt", low), ("sgt", high)):
        bound = Bits.number(limit, value.width)
        value = issue.path.select(_holds(predicate, value, bound), bound, value)
    return value


def _multiply_24_bits(issue: Issue, a: Bits, b: Bits) -> Bits:
    product = _product_of_24_bits(issue, a, b)
    if issue.instruction.clamp:
        low = -(1 << 31) if issue.argument == "s" else 0
        product = _limited(issue, product, low, low + (1 << 32) - 1)
    return product.cut(0, 32)


def _pick(issue: Issue, a: Bits, b: Bits, predicate: str = "") -> Bits:
    return issue.path.select(_holds(predicate or issue.argument, a, b), a, b)


def _median(issue: Issue, a: Bits, b: Bits, c: Bits) -> Bits:
    return _pick(issue, _pick(issue, a, b, "slt"), _pick(issue, _pick(issue, a, b, "sgt"), c, "slt"), "sgt")


def _pack_halfwords(issue: Issue, *words: Bits) -> Bits:
    return Bits.join(word.cut(16 if half == "h" else 0, 16) for word, half in zip(words, issue.argument, strict=True))


def _pack_words(issue: Issue, *pairs: Bits) -> Bits:
    return Bits.join(pair.cut(32 * (issue.instruction.op_sel >> index & 1), 32) for index, pair in enumerate(pairs))


def _set_bit(issue: Issue, position: Bits, word: Bits) -> Bits:
    return word.put(_known(position.cut(0, 5), "a bit position"), Bits.number(int(issue.argument), 1))


INTEGER_MEANINGS: dict[str, Meaning] = {
    "nothing": lambda issue: (),
    "move": lambda issue, value: value,
    "swap": lambda issue, source, destination: (source, destination),
    "pack": lambda issue, low, high: Bits.join([low, high]),
    "pack_halfwords": _pack_halfwords,
    "pack_words": _pack_words,
    "choose": lambda issue, if_clear, if_set, condition: issue.path.select(condition, if_set, if_clear),
    "not": lambda issue, value: ~value,
    "and": _logic(operator.and_),
    "or": _logic(operator.or_),
    "xor": _logic(operator.xor),
    "xnor": lambda issue, a, b: ~(a ^ b),
    "and_not": lambda issue, a, b: a & ~b,
    "and_or": lambda issue, a, b, c: a & b | c,
    "shl_or": lambda issue, a, amount, c: _shifted("shl", a, amount) | c,
    "insert": lambda issue, mask, a, b: mask & a | ~mask & b,
    "truth_table": lambda issue, *operands: truth_table(issue.instruction.bitop3, operands),
    "set_bit": _set_bit,
    "test_bit": lambda issue, word, position: _shifted("lshr", word, position).cut(0, 1),
    "extract": _extract,
    "extract_packed": _extract_packed,
    "permute": _permute,
    "align": _align,
    "reverse": lambda issue, value: Bits.join(reversed(value.split(1))),
    "first_bit": _first_bit,
    **{op: _shift(op) for op in ("shl", "lshr", "ashr")},
    "sign_extend": lambda issue, value: sign_extended(value, 32),
    "saturate_bytes": lambda issue, pair: Bits.join(_limited(issue, half, 0, 255).cut(0, 8)
                                                    for half in pair.split(16)),
    "add": lambda issue, *operands: reduce(lambda a, b: _add_carry(issue, a, b)[0], operands),
    "add_short": lambda issue, short, word: issue.path.add(word, sign_extended(short, 32)),
    "sub": lambda issue, a, b: _subtract_borrow(issue, a, b)[0],
    "add_carry": _add_carry,
    "sub_borrow": _subtract_borrow,
    "mul": lambda issue, a, b: _computed("mul", a, b),
    "mul24": _multiply_24_bits,
    "mul24_high": lambda issue, a, b: _product_of_24_bits(issue, a, b).cut(32, 32),
    "pick": _pick,
    "med3": _median,
    "icmp": lambda issue, a, b: _holds(issue.argument, a, b),
}
