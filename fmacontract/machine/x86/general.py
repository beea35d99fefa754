"""The integer, address, stack and branch instructions that compilers put around arithmetic."""

import operator
from collections.abc import Callable

from fmacontract.ir.bits import Bits, choose
from fmacontract.machine.frame import integers
from fmacontract.machine.lifting import Unliftable
from fmacontract.machine.x86 import flags
from fmacontract.machine.x86.execution import X86Step, handles
from fmacontract.machine.x86.syntax import REGISTERS, ImmediateOperand, RegisterOperand
from semantics.formats import BOOL
from semantics.terms import apply

LOGIC: dict[str, Callable[[Bits, Bits], Bits]] = {"and": operator.and_, "or": operator.or_, "xor": operator.xor,
                                                  "andn": lambda left, right: ~left & right}
_WIDTHS = {"b": 8, "w": 16, "l": 32, "q": 64}
_SHIFTS = {"shl": "shl", "sal": "shl", "shr": "lshr", "sar": "ashr"}
_STACK_POINTER = REGISTERS["%rsp"]
_EXTENSIONS = {"cbtw": ("%al", "%ax"), "cwtl": ("%ax", "%eax"), "cltq": ("%eax", "%rax")}


def _get(run: X86Step, cell: str, width: int) -> Bits:
    return run.machine.get(cell).cut(0, width)


@handles("mov(?:abs)?([bl]|)|movabs(q)")
def move(run: X86Step, *suffixes: str) -> None:
    run.write(run.read(1, run.integer_width("".join(suffixes), 2)))


@handles("mov([sz])([bwl])([wlq])|mov([sz])x([bwl]?)")
def _extend(run: X86Step, kind: str, old: str, new: str, other_kind: str, other_old: str) -> None:
    width = run.integer_width(new, 2, sized=1)
    bits = run.read(1, _WIDTHS.get(old or other_old) or run.register(1).width)
    run.write(integers.sign_extended(bits, width) if "s" in (kind, other_kind) else bits.resized(width))


@handles(f"({'|'.join(_EXTENSIONS)})")
def _extend_accumulator(run: X86Step, name: str) -> None:
    old, new = (REGISTERS[register] for register in _EXTENSIONS[name])
    run.write_register(new, integers.sign_extended(_get(run, "rax", old.width), new.width))


@handles("(cltd|cqto)")
def _spread_sign(run: X86Step, name: str) -> None:
    width = 32 if name == "cltd" else 64
    run.write_register(RegisterOperand("rdx", width), _signs(_get(run, "rax", width)))


def _signs(bits: Bits) -> Bits:
    return integers.shift("ashr", bits, Bits.number(bits.width - 1, bits.width))


@handles("xchg([bwlq]?)")
def _exchange(run: X86Step, suffix: str) -> None:
    width = run.integer_width(suffix, 2)
    first, second = run.read(0, width), run.read(1, width)
    run.write_register(run.register(0), second)  # With memory it is atomic, and has no model.
    run.write_register(run.register(1), first)


@handles("lea([wlq]?)")
def _load_address(run: X86Step, suffix: str) -> None:
    run.write(run.address(run.operands[1]).resized(run.integer_width(suffix, 2)))


@handles("(and|or|xor|test)([bwlq]?)")
def _logic(run: X86Step, op: str, suffix: str) -> None:
    width = run.integer_width(suffix, 2)
    left, right = run.read(0, width), run.read(1, width)
    if op == "and" and (aligned := run.machine.stack.realigned(left, right)):
        result = aligned
    else:
        result = LOGIC.get(op, operator.and_)(left, right)
    if op != "test":
        run.write(result)
    flags.set_by_logic(run.machine, result)


@handles("andn([lq]?)")
def _and_not(run: X86Step, suffix: str) -> None:
    result = LOGIC["andn"](*run.sources(2, run.integer_width(suffix, 3)))
    run.write(result)
    flags.set_flags(run.machine, flags.cleared, lambda: integers.compare("eq", result, Bits.number(0, result.width)),
                    lambda: integers.sign_of(result).read(BOOL), flags.cleared, flags.undefined)


@handles("not([bwlq]?)")
def _not(run: X86Step, suffix: str) -> None:
    run.write(~run.read(0, run.integer_width(suffix, 1)))


@handles("add([bwlq]?)")
def _add(run: X86Step, suffix: str) -> None:
    width = run.integer_width(suffix, 2)
    left, right = run.read(0, width), run.read(1, width)
    result = left.shifted(1) if left.runs == right.runs else integers.add(left, right)
    run.write(result)
    flags.set_by_result(run.machine, lambda: result, lambda: integers.compare("ult", result, left),
                        lambda: flags.overflows("sadd", left, right))


@handles("(sub|cmp)([bwlq]?)")
def _subtract(run: X86Step, op: str, suffix: str) -> None:
    width = run.integer_width(suffix, 2)
    left, right = run.read(0, width), run.read(1, width)
    if op == "sub":
        run.write(integers.subtract(left, right))
    flags.set_by_subtraction(run.machine, left, right)


@handles("neg([bwlq]?)")
def _negate(run: X86Step, suffix: str) -> None:
    bits = run.read(0, run.integer_width(suffix, 1))
    run.write(integers.negate(bits))
    flags.set_by_subtraction(run.machine, Bits.number(0, bits.width), bits)


@handles("(inc|dec)([bwlq]?)")
def _count(run: X86Step, op: str, suffix: str) -> None:
    bits, before = run.read(0, run.integer_width(suffix, 1)), run.machine.get(flags.FLAGS)
    step = Bits.number(1 if op == "inc" else -1, bits.width)
    result = integers.add(bits, step)
    run.write(result)
    flags.set_by_result(run.machine, lambda: result, lambda: flags.tested(before, "b"),
                        lambda: flags.overflows("sadd", bits, step))


@handles("(adc|sbb)([bwlq]?)")
def _with_carry(run: X86Step, op: str, suffix: str) -> None:
    width = run.integer_width(suffix, 2)
    left, right = run.read(0, width), run.read(1, width)
    carry = flags.condition(run.machine, "b")
    one = Bits.of(carry).resized(width)
    if op == "adc":
        result = integers.add(integers.add(left, right), one)
    else:
        result = integers.add(integers.subtract(left, right), integers.negate(one))
    run.write(result)
    low, high = (result, left) if op == "adc" else (left, right)
    changed = (left ^ result) & (~(left ^ right) if op == "adc" else left ^ right)
    flags.set_by_result(run.machine, lambda: result,
                        lambda: apply("select", carry, *(integers.compare(p, low, high) for p in ("ule", "ult"))),
                        lambda: integers.sign_of(changed).read(BOOL))


@handles("imul([wlq]?)")
def _multiply(run: X86Step, suffix: str) -> None:
    if len(run.operands) == 1:
        _multiply_wide(run, suffix, is_signed=True)
        return
    left, right = run.sources(2, run.integer_width(suffix, min(len(run.operands), 3)))
    run.write(integers.multiply(left, right))
    _set_by_product(run, "smul", left, right)


@handles("mul([wlq]?)")
def _multiply_wide(run: X86Step, suffix: str, is_signed: bool = False) -> None:
    width = _accumulator_width(run, suffix)
    left, right = _get(run, "rax", width), run.read(0, width)
    extend = integers.sign_extended if is_signed else Bits.resized
    product = integers.multiply(extend(left, 2 * width), extend(right, 2 * width))
    run.write_register(RegisterOperand("rax", width), integers.multiply(left, right))
    run.write_register(RegisterOperand("rdx", width), product.cut(width, width))
    _set_by_product(run, "smul" if is_signed else "umul", left, right)


def _accumulator_width(run: X86Step, suffix: str) -> int:
    width = run.integer_width(suffix, 1)
    if width == 8:
        raise Unliftable("no model for the 8-bit form")
    return width


def _set_by_product(run: X86Step, op: str, left: Bits, right: Bits) -> None:
    flags.set_flags(run.machine, lambda: flags.overflows(op, left, right), flags.undefined, flags.undefined,
                    lambda: flags.overflows(op, left, right), flags.undefined)


@handles("(i?)div([wlq]?)")
def _divide(run: X86Step, signed: str, suffix: str) -> None:
    """Compilers divide only what they have just extended. The code is at fault otherwise, as where it traps."""
    width, machine = _accumulator_width(run, suffix), run.machine
    low, high, divisor = _get(run, "rax", width), _get(run, "rdx", width), run.read(0, width)
    if not _is_extension(high, low, bool(signed)):
        raise Unliftable("no model for dividing a double word")
    machine.require(integers.compare("ne", divisor, Bits.number(0, width)))
    if signed:
        machine.require(integers.either(integers.compare("ne", divisor, Bits.number(-1, width)),
                                        integers.compare("ne", low, Bits.number(1 << width - 1, width))))
    for cell, op in (("rax", "div"), ("rdx", "rem")):
        result = apply(("s" if signed else "u") + op, integers.term_of(low), integers.term_of(divisor))
        run.write_register(RegisterOperand(cell, width), Bits.of(result))
    flags.forget(machine)


def _is_extension(high: Bits, low: Bits, is_signed: bool) -> bool:
    if not is_signed:
        return high.value == 0
    expected = _signs(low)
    if expected.value is not None:
        return high.value == expected.value
    mask = integers.term_of(high)
    is_mask = mask.op == "select" and [arm.detail for arm in mask.args[1:]] == [(1 << high.width) - 1, 0]
    return is_mask and integers.origin_of_bit(mask.args[0]) == integers.sign_of(low).runs[0]


def _masked_count(count: Bits, width: int) -> Bits:
    return count.cut(0, 6 if width == 64 else 5).resized(width)


def _take_count(run: X86Step, suffix: str) -> tuple[Bits, Bits]:
    width = run.integer_width(suffix, min(len(run.operands), 2), sized=1)
    count = run.read(1, 8) if run.operands[1:] else Bits.number(1, 8)
    return run.read(0, width), _masked_count(count, width)


@handles("(shl|sal|shr|sar)([bwlq]?)")
def _shift(run: X86Step, name: str, suffix: str) -> None:
    bits, count = _take_count(run, suffix)
    op, width, known = _SHIFTS[name], bits.width, count.value
    result = integers.shift(op, bits, count)
    run.write(result)
    if known is None or known >= width:
        flags.forget(run.machine)
    elif known:
        last = bits.cut(width - known if op == "shl" else known - 1, 1)
        flags.set_by_result(run.machine, lambda: result, lambda: last.read(BOOL), flags.undefined)


@handles("(shl|shr|sar)x([lq]?)")
def _shift_without_flags(run: X86Step, name: str, suffix: str) -> None:
    bits, count = run.sources(2, run.integer_width(suffix, 3))
    run.write(integers.shift(_SHIFTS[name], bits, _masked_count(count, bits.width)))


def _rotated_right(bits: Bits, count: int) -> Bits:
    return Bits.join([bits, bits]).cut(count % bits.width, bits.width)


@handles("ro([lr])([bwlq]?)")
def _rotate(run: X86Step, direction: str, suffix: str) -> None:
    bits, count = _take_count(run, suffix)
    if count.value is None:
        term = integers.term_of(bits)
        run.write(Bits.of(apply(f"fsh{direction}", term, term, integers.term_of(count))))
    else:
        run.write(_rotated_right(bits, count.value if direction == "r" else -count.value))
    flags.forget(run.machine)


@handles("rorx([lq]?)")
def _rotate_without_flags(run: X86Step, suffix: str) -> None:
    count = run.take_immediate()
    run.write(_rotated_right(run.read(1, run.integer_width(suffix, 2)), count))


@handles("bt([crs]?)([wlq]?)")
def _test_bit(run: X86Step, change: str, suffix: str) -> None:
    width, before = run.integer_width(suffix, 2), run.machine.get(flags.FLAGS)
    if not (run.is_register(0) or isinstance(run.operands[1], ImmediateOperand)):
        raise Unliftable("no model for a string of bits in memory")
    bits, index = run.read(0, width), run.read(1, width).cut(0, width.bit_length() - 1).resized(width)
    bit = integers.shift("shl", Bits.number(1, width), index)
    if change:
        run.write({"c": bits ^ bit, "r": bits & ~bit, "s": bits | bit}[change])
    flags.set_flags(run.machine, lambda: integers.shift("lshr", bits, index).read(BOOL),
                    lambda: flags.tested(before, "e"), flags.undefined, flags.undefined, flags.undefined)


@handles("bzhi([lq]?)")
def _clear_high_bits(run: X86Step, suffix: str) -> None:
    bits, count = run.sources(2, run.integer_width(suffix, 3))
    ones = Bits.number(-1, bits.width)
    is_within = integers.compare("ult", count.cut(0, 8), Bits.number(bits.width, 8))
    run.write(choose(is_within, bits & ~integers.shift("shl", ones, _masked_count(count, bits.width)), bits))
    flags.forget(run.machine)


@handles("bswap([lq]?)")
def _swap_bytes(run: X86Step, suffix: str) -> None:
    run.write(Bits.join(reversed(run.read(0, run.integer_width(suffix, 1)).split(8))))


@handles("(popcnt|lzcnt|tzcnt)([wlq]?)")
def _count_bits(run: X86Step, name: str, suffix: str) -> None:
    term = integers.term_of(run.read(1, run.integer_width(suffix, 2)))
    count = apply({"popcnt": "ctpop", "lzcnt": "ctlz", "tzcnt": "cttz"}[name], term)
    count.detail = None if name == "popcnt" else 0  # Zero is no special case.
    run.write(Bits.of(count))
    flags.forget(run.machine)


def _move_stack(run: X86Step, top: Bits, change: int) -> None:
    run.write_register(_STACK_POINTER, integers.offset_by(top, change))


@handles("push([lq]?)")
def _push(run: X86Step, suffix: str) -> None:
    width = _stack_width(run, suffix)
    bits, top = run.read(0, width), _get(run, "rsp", width)
    _move_stack(run, top, -width // 8)
    run.machine.store(_get(run, "rsp", width), bits)


@handles("pop([lq]?)")
def _pop(run: X86Step, suffix: str) -> None:
    run.write(_popped(run, _stack_width(run, suffix)))


@handles("leave[lq]?")
def _leave(run: X86Step) -> None:
    width = run.machine.architecture.pointer_width
    _move_stack(run, _get(run, "rbp", width), 0)
    run.write_register(REGISTERS["%rbp"], _popped(run, width))


def _stack_width(run: X86Step, suffix: str) -> int:
    width = run.machine.architecture.pointer_width
    if run.integer_width(suffix or ("q" if width == 64 else "l"), 1) != width:
        raise Unliftable("no model for these operands")
    return width


def _popped(run: X86Step, width: int) -> Bits:
    top = _get(run, "rsp", width)
    bits = run.machine.load(top, width)
    _move_stack(run, top, width // 8)
    return bits


@handles(f"cmov({flags.ANY_CONDITION})([wlq]?)")
def _conditional_move(run: X86Step, name: str, suffix: str) -> None:
    width = run.integer_width(suffix, 2)
    run.write(choose(flags.condition(run.machine, name), run.read(1, width), run.read(0, width)))


@handles(f"set({flags.ANY_CONDITION})b?")
def _set(run: X86Step, name: str) -> None:
    run.write(Bits.of(flags.condition(run.machine, name)).resized(run.integer_width("b", 1)))


@handles("ret[lq]?")
def _return_and_pop(run: X86Step) -> None:
    raise Unliftable("this return moves the stack pointer")
