"""Instructions that only move the bits of vector and mask registers: copies, logic and blends."""

from fmacontract.ir.bits import Bits, blend, choose
from fmacontract.machine.frame import integers
from fmacontract.machine.x86 import flags, general
from fmacontract.machine.x86.execution import X86Step, handles
from fmacontract.machine.x86.general import LOGIC
from fmacontract.machine.x86.syntax import REGISTERS, VECTOR_WIDTH, MemoryOperand, RegisterOperand, lane_width
from semantics.formats import BOOL
from semantics.terms import Term

_LEGACY_REGISTERS = tuple(f"xmm{index}" for index in range(16))


@handles("zeroupper")
def _clear_upper_halves(run: X86Step) -> None:
    """A register that was never written is left undefined."""
    machine = run.machine
    for cell in _LEGACY_REGISTERS:
        if cell in machine.contents:
            machine.set(cell, machine.get(cell).cut(0, 128).resized(VECTOR_WIDTH))


@handles("zeroall")
def _clear_all(run: X86Step) -> None:
    for cell in _LEGACY_REGISTERS:
        run.machine.set(cell, Bits.number(0, VECTOR_WIDTH))


def _moved(run: X86Step, width: int, lane: int) -> Bits:
    """Lanes that a write mask leaves out are not loaded, and cannot fault."""
    source = run.operands[-1]
    is_aligned = width >= 128 and run.alignment > 1
    if run.parsed.mask is None or not lane or not isinstance(source, MemoryOperand) or is_aligned:
        return run.read(-1, width)
    address = run.address(source)
    return Bits.join([run.machine.load(integers.offset_by(address, index * lane // 8), lane)
                      for index in run.selected_lanes(width // lane)])


@handles("mov(a|u|nt)p([sd])|movdq([au])(8|16|32|64|)")
def _move_vector(run: X86Step, float_kind: str, letter: str, integer_kind: str, digits: str) -> None:
    run.alignment = 1 if "u" in (float_kind, integer_kind) else run.width // 8
    lane = lane_width(letter) if letter else int(digits or 0)
    run.write(_moved(run, run.width, lane), lane)


@handles("movs([hsd])")
def _move_scalar(run: X86Step, letter: str) -> None:
    merges = run.is_register(0) and run.is_register(-1)
    width = lane_width(letter)
    run.write(_moved(run, width, width), width, rest=run.read(-2, 128) if merges else None)


@handles("mov([wdq])")
def _move_word(run: X86Step, size: str) -> None:
    """With a 64-bit register, movd moves 64 bits."""
    if not run.width and size != "d":
        general.move(run, size)
        return
    is_wide = size == "d" and any(isinstance(each, RegisterOperand) and each.width == 64 for each in run.operands)
    run.write(run.read(1, 64 if is_wide else lane_width("", size)))


@handles("mov([lh])p[sd]|mov(hl|lh)ps")
def _move_half(run: X86Step, half: str, between: str) -> None:
    if not run.is_register(0):
        run.write(run.read(1, 128).split(64)[half == "h"])
        return
    moved = run.read(-1, 128).cut(64, 64) if between == "hl" else run.read(-1, 64)
    run.write(run.read(-2, 128).put(64 if half == "h" or between == "lh" else 0, moved))


@handles("(and|andn|or|xor)p([sd])|p(and|andn|or|xor)([dq]?)")
def _logic(run: X86Step, float_op: str, letter: str, integer_op: str, size: str) -> None:
    result = LOGIC[float_op or integer_op](*run.sources(2, run.width))
    run.write(result, lane_width(letter, size))


@handles("pternlog([dq])")
def _truth_table(run: X86Step, size: str) -> None:
    table = run.take_immediate()
    rows = [Bits.number(-(table >> row & 1), run.width) for row in range(8)]
    # Constants go last, where they choose between whole values.
    operands = list(zip((4, 2, 1), run.sources(3, run.width), strict=True))
    for weight, bits in sorted(operands, key=lambda operand: operand[1].value is not None):
        rows = [blend(bits, rows[row | weight], rows[row & ~weight]) for row in range(8)]
    run.write(rows[0], lane_width("", size))


@handles("blendp([sd])|pblend([wd])")
def _blend(run: X86Step, letter: str, size: str) -> None:
    chosen, lane = run.take_immediate(), lane_width(letter, size)
    pairs = zip(*(source.split(lane) for source in run.sources(2, run.width)), strict=True)
    run.write(Bits.join(pair[chosen >> index % 8 & 1] for index, pair in enumerate(pairs)))


@handles("blendvp([sd])|pblendvb")
def _blend_by_signs(run: X86Step, letter: str) -> None:
    lane = lane_width(letter, "b")
    if len(run.operands) == 2:
        run.operands += (REGISTERS["%xmm0"],)
    clear, set_, masks = (source.split(lane) for source in run.sources(3, run.width))
    run.write(Bits.join(map(choose, (mask.cut(lane - 1, 1).read(BOOL) for mask in masks), set_, clear)))


@handles("blendmp([sd])|pblendm([wdq])")
def _blend_by_mask(run: X86Step, letter: str, size: str) -> None:
    clear, set_ = run.sources(2, run.width)
    run.write(set_, lane_width(letter, size), unselected=clear)


def _signs(bits: Bits, lane: int) -> Bits:
    return Bits.join(map(integers.sign_of, bits.split(lane)))


@handles("movmskp([sd])|pmovmskb|pmov([bwdq])2m")
def _gather_signs(run: X86Step, letter: str, size: str) -> None:
    run.write(_signs(run.read(1, run.width), lane_width(letter, size or "b")))


@handles("pmovm2([bwdq])")
def _spread_mask(run: X86Step, size: str) -> None:
    lane = lane_width("", size)
    run.write(Bits.join(integers.sign_extended(bit, lane) for bit in run.read(1, run.width // lane).split(1)))


def _is_zero(bits: Bits) -> Term:
    return integers.compare("eq", bits, Bits.number(0, bits.width))


def _set_flags_where_zero(run: X86Step, for_zero: Bits, for_carry: Bits) -> None:
    flags.set_flags(run.machine, lambda: _is_zero(for_carry), lambda: _is_zero(for_zero), flags.cleared, flags.cleared,
                    flags.cleared)


@handles("testp([sd])")
def _test_signs(run: X86Step, letter: str) -> None:
    left, right = (_signs(source, lane_width(letter)) for source in run.sources(2, run.width))
    _set_flags_where_zero(run, left & right, ~left & right)


@handles("kmov([bwdq])")
def _move_mask(run: X86Step, size: str) -> None:
    run.write(run.read(1, lane_width("", size)))


@handles("k(and|andn|or|xor|xnor)([bwdq])")
def _mask_logic(run: X86Step, op: str, size: str) -> None:
    left, right = run.sources(2, lane_width("", size))
    run.write(~(left ^ right) if op == "xnor" else LOGIC[op](left, right))


@handles("knot([bwdq])")
def _mask_not(run: X86Step, size: str) -> None:
    run.write(~run.read(1, lane_width("", size)))


@handles("kshift([lr])([bwdq])")
def _shift_mask(run: X86Step, direction: str, size: str) -> None:
    count = run.take_immediate()
    run.write(run.read(1, lane_width("", size)).shifted(count if direction == "l" else -count))


@handles("kortest([bwdq])")
def _test_masks(run: X86Step, size: str) -> None:
    union = LOGIC["or"](*run.sources(2, lane_width("", size)))
    _set_flags_where_zero(run, union, ~union)
