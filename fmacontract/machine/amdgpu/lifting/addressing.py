"""The instructions of whole kernels that the instruction table leaves out: addresses, masks and other lanes."""

from collections.abc import Callable

from fmacontract.ir.bits import Bits
from fmacontract.machine.amdgpu.datapath import is_set
from fmacontract.machine.amdgpu.lifting.wave import LiftedLane, register_named
from fmacontract.machine.amdgpu.registers import CONDITION_CODE, GcnRegister
from fmacontract.machine.frame import integers
from fmacontract.machine.frame.integers import add, multiply
from fmacontract.machine.lifting import Unliftable

Handler = Callable[[LiftedLane, list[str]], None]
_MASK_LOGIC: dict[str, Callable[[Bits, Bits], Bits]] = {
    "and": Bits.__and__, "or": Bits.__or__, "xor": Bits.__xor__,
    "andn2": lambda a, b: a & ~b, "and_not1": lambda a, b: a & ~b,
    "orn2": lambda a, b: a | ~b, "or_not1": lambda a, b: a | ~b}


def _computed(widths: tuple[int, ...], meaning: Callable[..., Bits], spoils_scc: bool = False) -> Handler:
    def execute(lane: LiftedLane, operands: list[str]) -> None:
        destination, *sources = operands
        lane.give(destination, meaning(*(lane.operand(*pair) for pair in zip(sources, widths, strict=True))))
        if spoils_scc:
            lane.spoil(CONDITION_CODE)

    return execute


def _shifted(op: str, value: Bits, count: Bits) -> Bits:
    return integers.shift(op, value, count.cut(0, value.width.bit_length() - 1))


def _wide_multiply_add(is_signed: bool) -> Handler:
    def execute(lane: LiftedLane, operands: list[str]) -> None:
        destination, carry, *factors, addend = operands
        left, right = (integers.sign_extended(bits, 64) if is_signed else bits.resized(64)
                       for bits in map(lane.operand, factors))
        lane.give(destination, add(multiply(left, right), lane.operand(addend, 64)))
        _give_mask(lane, carry, lane.machine.opaque(1))

    return execute


def _give_mask(lane: LiftedLane, operand: str, bit: Bits) -> None:
    lane.give(operand, (bit & lane.activity()).resized(32 * register_named(operand).words))


def _add_low(lane: LiftedLane, operands: list[str]) -> None:
    destination, carry, *sources = operands
    total, carried = lane.registers.low_sum([lane.operand(source) for source in sources])
    lane.give(destination, total)
    _give_mask(lane, carry, carried)


def _add_high(lane: LiftedLane, operands: list[str]) -> None:
    destination, carry, left, right, carried = operands
    addends = [lane.operand(left), lane.operand(right)]
    lane.give(destination, lane.registers.high_sum(addends, [lane.operand(carried, 1)]))
    _give_mask(lane, carry, lane.machine.opaque(1))


def _scalar_add_low(lane: LiftedLane, operands: list[str]) -> None:
    destination, *sources = operands
    total, carried = lane.registers.low_sum([lane.operand(source) for source in sources])
    lane.give(destination, total)
    lane.write(CONDITION_CODE, 0, carried.resized(32))


def _scalar_add_high(lane: LiftedLane, operands: list[str]) -> None:
    destination, *sources = operands
    carried = lane.read(CONDITION_CODE).cut(0, 1)
    lane.give(destination, lane.registers.high_sum([lane.operand(source) for source in sources], [carried]))
    lane.spoil(CONDITION_CODE)


def _sign_word(lane: LiftedLane, operands: list[str]) -> None:
    destination, _, source = operands
    lane.give(destination, lane.registers.sign_word(lane.operand(source)))


def _mask_logic(name: str, width: int) -> Handler:
    def execute(lane: LiftedLane, operands: list[str]) -> None:
        destination, left, right = operands
        result = _MASK_LOGIC[name](lane.operand(left, width), lane.operand(right, width))
        lane.give(destination, result)
        lane.write(CONDITION_CODE, 0, is_set(result).resized(32))

    return execute


def _scalar_compare(predicate: str, width: int) -> Handler:
    def execute(lane: LiftedLane, operands: list[str]) -> None:
        left, right = (lane.operand(operand, width) for operand in operands)
        lane.write(CONDITION_CODE, 0, Bits.of(integers.compare(predicate, left, right)).resized(32))

    return execute


def _save_exec(name: str, width: int) -> Handler:
    def execute(lane: LiftedLane, operands: list[str]) -> None:
        (destination, source), mask = operands, GcnRegister("exec", 0, width // 32)
        before = lane.read(mask)
        lane.write(mask, 0, _MASK_LOGIC[name](lane.operand(source, width), before))
        lane.give(destination, before)
        lane.write(CONDITION_CODE, 0, lane.activity().resized(32))

    return execute


def from_other_lane(lane: LiftedLane, kind: str, source: GcnRegister) -> Bits:
    if lane.machine.strict:
        raise Unliftable("no model for reading another lane")
    return Bits.join(lane.registers.shuffled(kind, lane.read(source.word(offset))) for offset in range(source.words))


def _shuffle(kind: str, source: int) -> Handler:
    def execute(lane: LiftedLane, operands: list[str]) -> None:
        lane.give(operands[0], from_other_lane(lane, kind, register_named(operands[source].partition(" ")[0])))

    return execute


def _swap_lanes(lane: LiftedLane, operands: list[str]) -> None:
    first, second = (operand.partition(" ")[0] for operand in operands)
    lane.give(second, from_other_lane(lane, "swap", register_named(first)))


def special_case(name: str, operands: list[str]) -> Handler | None:
    """Those of the table's instructions that make half of an address, from gfx9 on."""
    if name == "v_ashrrev_i32" and operands[1:2] == ["31"] and " " not in operands[-1]:
        return _sign_word
    has_carry = len(operands) > 3 and " " not in operands[-1] and "." not in "".join(operands)
    if name == "v_add_co_u32" and has_carry:
        return _add_low
    return _add_high if name in ("v_addc_co_u32", "v_add_co_ci_u32") and has_carry else None


KERNEL_INSTRUCTIONS: dict[str, Handler] = {
    "v_lshl_add_u32": _computed((32, 32, 32), lambda a, count, b: add(_shifted("shl", a, count), b)),
    "v_add_lshl_u32": _computed((32, 32, 32), lambda a, b, count: _shifted("shl", add(a, b), count)),
    "v_lshl_add_u64": _computed((64, 32, 64), lambda a, n, b: add(_shifted("shl", a, n.cut(0, 3).resized(6)), b)),
    "v_ashrrev_i64": _computed((32, 64), lambda count, a: _shifted("ashr", a, count)),
    "v_mul_lo_u32": _computed((32, 32), multiply),
    "v_mad_u32_u24": _computed((24, 24, 32), lambda a, b, c: add(multiply(a.resized(32), b.resized(32)), c)),
    "v_mad_u64_u32": _wide_multiply_add(False), "v_mad_co_u64_u32": _wide_multiply_add(False),
    "v_mad_i64_i32": _wide_multiply_add(True), "v_mad_co_i64_i32": _wide_multiply_add(True),
    "s_mul_i32": _computed((32, 32), multiply),
    "s_sub_i32": _computed((32, 32), integers.subtract, spoils_scc=True),
    "s_lshl_b64": _computed((64, 32), lambda a, count: _shifted("shl", a, count), spoils_scc=True),
    **{f"s_cmp_{relation}_{kind}32": _scalar_compare(sign + relation, 32)
       for relation in ("lt", "le", "gt", "ge") for kind, sign in (("i", "s"), ("u", "u"))},
    "s_cmp_eq_i32": _scalar_compare("eq", 32), "s_cmp_lg_i32": _scalar_compare("ne", 32),
    "s_add_nc_u64": _computed((64, 64), add),
    "s_add_u32": _scalar_add_low, "s_add_co_u32": _scalar_add_low,
    "s_addc_u32": _scalar_add_high, "s_add_co_ci_u32": _scalar_add_high,
    **{f"s_{name}_b{width}": _mask_logic(name, width) for name in ("orn2", "or_not1") for width in (32, 64)},
    **{f"s_{name}_saveexec_b{width}": _save_exec(name, width) for name in _MASK_LOGIC for width in (32, 64)},
    "v_readlane_b32": _shuffle("lane", 1), "ds_swizzle_b32": _shuffle("swizzle", 1),
    "ds_bpermute_b32": _shuffle("permute", 2), "ds_permute_b32": _shuffle("permute", 2),
    **dict.fromkeys(("v_permlane16_b32", "v_permlanex16_b32", "v_permlane64_b32"), _shuffle("permute", 1)),
    **dict.fromkeys(("v_permlane16_swap_b32", "v_permlane32_swap_b32"), _swap_lanes),
}
