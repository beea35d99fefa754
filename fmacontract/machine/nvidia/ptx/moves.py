"""PTX's instructions that compute on integers, move values, and speak to memory and to other threads."""

from collections.abc import Callable

from fmacontract.ir.bits import Bits, choose
from fmacontract.machine.frame import integers
from fmacontract.machine.frame.pointers import Pointer, addends
from fmacontract.machine.gpu import threads
from fmacontract.machine.gpu.logic import truth_table
from fmacontract.machine.integer_operations import extended
from fmacontract.machine.lifting import Unliftable
from fmacontract.machine.nvidia import arithmetic
from fmacontract.machine.nvidia.ptx.floats import compare, convert
from fmacontract.machine.nvidia.ptx.operands import SPACES, PtxOperands, PtxType, members, parse_address
from semantics.formats import BOOL, Integer
from semantics.terms import apply

# What only advises the caches, or counts the registers.
_HINTS = ("nc", "ca", "cg", "cs", "lu", "cv", "wb", "wt", "weak", "v2", "v4", "v8")


def _number(bits: Bits) -> int:
    if bits.value is None:
        raise Unliftable("no model for this operand unless it is a constant")
    return bits.value


def _plain(count: int, meaning: Callable[..., Bits]) -> Callable[[PtxOperands], None]:
    def execute(ptx: PtxOperands) -> None:
        ptx.allow()
        ptx.give(meaning(*ptx.sources(count)))

    return execute


def _by_sign(signed: str, unsigned: str, count: int = 2) -> Callable[[PtxOperands], None]:
    def execute(ptx: PtxOperands) -> None:
        ptx.allow()
        op = signed if ptx.type.is_signed else unsigned
        if ptx.machine.strict and op[1:] in ("div", "rem") and not ptx.sources(count)[1].value:
            raise Unliftable("no model for a division whose divisor may be zero")
        ptx.give(apply(op, *map(integers.term_of, ptx.sources(count))))

    return execute


def _absolute(value: Bits) -> Bits:
    return choose(integers.sign_of(value).read(BOOL), integers.negate(value), value)


def _multiply(ptx: PtxOperands) -> None:
    ptx.allow("lo", "hi", "wide")
    left, right = (ptx.read(operand, ptx.type) for operand in ptx.operands[1:3])
    if "lo" in ptx.modifiers:
        result = integers.multiply(left, right)
    else:
        result = arithmetic.wide_product(left, right, ptx.type.is_signed)
        result = result if "wide" in ptx.modifiers else result.cut(left.width, left.width)
    if ptx.opcode == "mad":
        result = integers.add(result, ptx.read(ptx.operands[3], PtxType(Integer(result.width))))
    ptx.give(result)


def _shift(ptx: PtxOperands) -> None:
    ptx.allow()
    op = "shl" if ptx.opcode == "shl" else "ashr" if ptx.type.is_signed else "lshr"
    ptx.give(arithmetic.clamped_shift(op, ptx.read(ptx.operands[1], ptx.type), ptx.word(2), ptx.type.width))


def _funnel_shift(ptx: PtxOperands) -> None:
    ptx.allow("l", "r", "wrap", "clamp")
    low, high, count = ptx.sources(3)
    count = count.cut(0, 5).resized(32) if "wrap" in ptx.modifiers else count
    is_left = "l" in ptx.modifiers
    shifted = arithmetic.clamped_shift("shl" if is_left else "lshr", Bits.join([low, high]), count, 32)
    ptx.give(shifted.cut(32 if is_left else 0, 32))


def _extract(ptx: PtxOperands) -> None:
    value, start, width = ptx.read(ptx.operands[1], ptx.type), _number(ptx.word(2)), _number(ptx.word(3))
    ptx.give(extended(value.cut(start, width), value.width, ptx.type.is_signed))


def _insert(ptx: PtxOperands) -> None:
    part, whole = (ptx.read(operand, ptx.type) for operand in ptx.operands[1:3])
    ptx.give(whole.put(_number(ptx.word(3)), part.cut(0, _number(ptx.word(4)))))


def _select(ptx: PtxOperands) -> None:
    _, if_true, if_false, condition = ptx.operands
    arms = (ptx.read(operand, ptx.type) for operand in (if_true, if_false))
    ptx.give(choose(ptx.condition(condition).read(BOOL), *arms))


def _change_space(ptx: PtxOperands) -> None:
    """A global address is the same number as a generic one."""
    if ptx.machine.strict:
        ptx.allow("to", "global")
    ptx.give(*ptx.sources(1))


def _space_and_address(ptx: PtxOperands, operand: str) -> tuple[int, Bits]:
    named = next((word.partition("::")[0] for word in ptx.modifiers if word.partition("::")[0] in SPACES), "global")
    address, space = ptx.address(operand), SPACES[named]
    if ptx.machine.strict and (named == "local" or "shared::cluster" in ptx.modifiers):
        raise Unliftable(f"no model for this access to {named} memory")
    if ptx.scope.offsets is not None and named in ("shared", "const"):
        return space, threads.window_address(ptx.machine, space, address.cut(0, 32))
    pointers = [term.args[0].type for term in addends(integers.term_of(address)) if term.op == "ptrtoint"]
    if len(pointers) == 1 and isinstance(pointers[0], Pointer):
        return pointers[0].space, address
    return 0 if named == "global" else space, address


def _check_access(ptx: PtxOperands) -> None:
    if ptx.machine.strict:
        ptx.allow(*_HINTS, *(word for word in ptx.modifiers if word.startswith((*SPACES, "param", "L1::", "L2::"))))


def _parameter(ptx: PtxOperands, operand: str) -> tuple[str, int] | None:
    """The cell that holds it, and the lowest bit."""
    if not any(word.startswith("param") for word in ptx.modifiers):
        return None
    name, offset = parse_address(operand)
    variable = ptx.scope.variable(name)
    if variable is None or variable.space != "param":
        raise Unliftable("no model for reaching a parameter through its address")
    return name, 8 * offset


def _load(ptx: PtxOperands) -> None:
    _check_access(ptx)
    destination, place = ptx.operands[:2]
    width = ptx.type.width * len(members(destination))
    if parameter := _parameter(ptx, place):
        bits = ptx.machine.get(parameter[0]).cut(parameter[1], width)
    else:
        space, address = _space_and_address(ptx, place)
        bits = ptx.machine.load(address, width, space, threads.alignment_of(width, space))
    ptx.write(destination, bits, ptx.type.is_signed)


def _store(ptx: PtxOperands) -> None:
    _check_access(ptx)
    place, source = ptx.operands[:2]
    bits = Bits.join(ptx.read(name, ptx.type) for name in members(source))
    if parameter := _parameter(ptx, place):
        ptx.machine.set(parameter[0], ptx.machine.get(parameter[0]).put(parameter[1], bits))
    else:
        space, address = _space_and_address(ptx, place)
        ptx.machine.store(address, bits, space, threads.alignment_of(bits.width, space))


def _shuffle(ptx: PtxOperands) -> None:
    (kind,) = ptx.modifiers - {"sync"}
    destination, *in_range = members(ptx.operands[0])
    value = ptx.read(ptx.operands[1], ptx.type)
    ptx.write(destination, ptx.words.shuffled(kind, value, ptx.word(2), ptx.word(3)))
    for name in in_range:
        ptx.write(name, ptx.machine.opaque(1))


def _barrier(ptx: PtxOperands) -> None:
    ptx.allow("sync", "aligned", "cta", "warp")
    if "warp" not in ptx.modifiers:
        if ptx.machine.strict and ptx.operands != ("0",):
            raise Unliftable("no model for a barrier other than the first")
        threads.barrier(ptx.machine)


def _atomic_add(ptx: PtxOperands) -> None:
    """Only the sum on global memory, whose old value most kernels do not read."""
    ptx.allow("global", "add", "relaxed", "gpu")
    *destination, place, source = ptx.operands
    if "add" not in ptx.modifiers or ptx.type.lanes > 1:
        raise Unliftable("no model for this atomic operation")
    threads.atomic_add(ptx.machine, ptx.address(place), ptx.read(source, ptx.type).read(ptx.type.element))
    for name in destination:
        ptx.write(name, ptx.machine.opaque(ptx.type.width))


INTEGER_INSTRUCTIONS: dict[str, Callable[[PtxOperands], None]] = {
    "add": _plain(2, integers.add), "sub": _plain(2, integers.subtract), "neg": _plain(1, integers.negate),
    "abs": _plain(1, _absolute), "mul": _multiply, "mad": _multiply, "min": _by_sign("smin", "umin"),
    "max": _by_sign("smax", "umax"), "div": _by_sign("sdiv", "udiv"), "rem": _by_sign("srem", "urem"),
    "not": _plain(1, Bits.__invert__), **{name: _plain(2, meaning) for name, meaning in arithmetic.LOGIC.items()},
    "lop3": _plain(4, lambda a, b, c, table: truth_table(_number(table), (a, b, c))),
    "shl": _shift, "shr": _shift, "shf": _funnel_shift, "bfe": _extract, "bfi": _insert,
    "prmt": _plain(3, arithmetic.permuted),
}
UNTYPED_INSTRUCTIONS: dict[str, Callable[[PtxOperands], None]] = {
    "mov": _plain(1, lambda value: value), "selp": _select, "setp": compare, "cvt": convert, "cvta": _change_space,
    "ld": _load, "ldu": _load, "st": _store, "shfl": _shuffle, "bar": _barrier, "barrier": _barrier,
    "atom": _atomic_add, "red": _atomic_add,
    **dict.fromkeys(("bra", "ret", "exit", "trap", "prefetch"), lambda ptx: None),
}
