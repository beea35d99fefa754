"""Instructions that only move bits: copies, logic, blends, and the integer code around them."""

import operator
from collections.abc import Callable

from fmacontract.ir.bits import Bits, blend, choose
from fmacontract.machine.lifting import Unliftable
from fmacontract.machine.memory import known
from fmacontract.machine.x86.machine import Step, handles, lane_width
from semantics.formats import BOOL
from semantics.terms import Term, comparison

_SUFFIX_WIDTHS = {"b": 8, "w": 16, "l": 32, "q": 64}
_LOGIC: dict[str, Callable[[Bits, Bits], Bits]] = {"and": operator.and_, "or": operator.or_, "xor": operator.xor,
                                                   "andn": lambda left, right: ~left & right}
# After ucomis. Unordered operands set the zero, parity and carry flags.
_CONDITIONS = {"a": "ogt", "ae": "oge", "b": "ult", "be": "ule", "e": "ueq", "ne": "one", "p": "uno", "np": "ord"}


@handles("nop[wl]?|endbr(?:32|64)")
def _nothing(step: Step) -> None:
    pass


@handles("zeroupper")
def _clear_upper_halves(step: Step) -> None:
    for index in range(16):
        step.machine.set(f"%zmm{index}", step.machine.get(f"%xmm{index}"), clear_rest=True)


@handles("mov[au]p([sd])|movdq[au](8|16|32|64|)")
def _move_vector(step: Step, letter: str, lane: str) -> None:
    step.write(step.read(1, step.width), lane_width(letter) if letter else int(lane or 0))


@handles("movs([hsd])")
def _move_scalar(step: Step, letter: str) -> None:
    merges = step.is_register(0) and step.is_register(-1)
    width = lane_width(letter)
    step.write(step.read(-1, width), width, rest=step.read(-2, 128) if merges else None)


@handles("k?mov(?:abs)?([bwldq])")
def _move_word(step: Step, size: str) -> None:
    step.write(step.read(1, _SUFFIX_WIDTHS.get(size, 32)))


@handles("movz([bw])([wlq])")
def _zero_extend(step: Step, old: str, new: str) -> None:
    step.write(step.read(1, _SUFFIX_WIDTHS[old]).resized(_SUFFIX_WIDTHS[new]))


@handles("mov([lh])p[sd]|mov(hl|lh)ps")
def _move_half(step: Step, half: str, between: str) -> None:
    if not step.is_register(0):
        step.write(step.read(1, 128).split(64)[half == "h"])
        return
    moved = step.read(-1, 128).cut(64, 64) if between == "hl" else step.read(-1, 64)
    step.write(step.read(-2, 128).put(64 if half == "h" or between == "lh" else 0, moved))


@handles("(and|andn|or|xor)p([sd])|p(and|andn|or|xor)([dq]?)")
def _logic(step: Step, float_op: str, letter: str, integer_op: str, size: str) -> None:
    result = _LOGIC[float_op or integer_op](*step.sources(2, step.width))
    step.write(result, lane_width(letter, size))


@handles("pternlog([dq])")
def _truth_table(step: Step, size: str) -> None:
    table = step.take_immediate()
    rows = [Bits.number(-(table >> row & 1), step.width) for row in range(8)]
    # Constants go last, where they choose between whole values.
    operands = list(zip((4, 2, 1), step.sources(3, step.width), strict=True))
    for weight, bits in sorted(operands, key=lambda operand: operand[1].value is not None):
        rows = [blend(bits, rows[row | weight], rows[row & ~weight]) for row in range(8)]
    step.write(rows[0], lane_width("", size))


@handles("pcmpeq[bwdq]")
def _all_ones(step: Step) -> None:
    if step.operands[-1] != step.operands[-2] or step.operands[0].startswith("%k"):
        raise Unliftable("no model for comparing integers")
    step.write(Bits.number(-1, step.width))


@handles("blendp([sd])|pblend([wd])")
def _blend(step: Step, letter: str, size: str) -> None:
    chosen, lane = step.take_immediate(), lane_width(letter, size)
    pairs = zip(*(source.split(lane) for source in step.sources(2, step.width)), strict=True)
    step.write(Bits.join(pair[chosen >> index % 8 & 1] for index, pair in enumerate(pairs)))


@handles("blendvp([sd])")
def _blend_by_signs(step: Step, letter: str) -> None:
    lane = lane_width(letter)
    clear, set_, masks = (source.split(lane) for source in step.sources(3, step.width))
    step.write(Bits.join(map(choose, (mask.cut(lane - 1, 1).read(BOOL) for mask in masks), set_, clear)))


@handles("blendmp([sd])|pblendm([wdq])")
def _blend_by_mask(step: Step, letter: str, size: str) -> None:
    clear, set_ = step.sources(2, step.width)
    step.write(set_, lane_width(letter, size), unselected=clear)


@handles("ps([lr])l(w|d|q|dq)")
def _shift_lanes(step: Step, direction: str, size: str) -> None:
    count, lane = step.take_immediate() * (8 if size == "dq" else 1), lane_width("", size)
    step.write(Bits.join(part.shifted(count if direction == "l" else -count)
                         for part in step.read(-1, step.width).split(lane)), lane)


@handles("(and|or|xor|add|sub|shl|shr)([bwlq])")
def _integer(step: Step, op: str, size: str) -> None:
    width = _SUFFIX_WIDTHS[size]
    left, right = step.read(0, width), step.read(1, width)
    if op in _LOGIC:
        step.write(_LOGIC[op](left, right))
    elif op in ("shl", "shr"):
        step.write(left.shifted(known(right) % max(width, 32) * (1 if op == "shl" else -1)))
    else:
        step.write(Bits.number(known(left) + known(right) * (1 if op == "add" else -1), width))
    step.machine.compared = None


@handles("lea([lq])")
def _load_address(step: Step, size: str) -> None:
    step.write(Bits.number(step.machine.address(step.operands[1]), _SUFFIX_WIDTHS[size]))


@handles("(push|pop)([lq])")
def _stack(step: Step, op: str, size: str) -> None:
    machine, width = step.machine, _SUFFIX_WIDTHS[size]
    top = known(machine.get("%rsp"))
    if op == "push":
        machine.memory.store(top - width // 8, step.read(0, width))
    else:
        step.write(machine.memory.load(top, width))
    machine.set("%rsp", Bits.number(top + width // (-8 if op == "push" else 8), 64))


def _condition(step: Step, code: str) -> Term:
    if step.machine.compared is None:
        raise Unliftable("no model for flags that no floating-point comparison set")
    return comparison("fcmp", _CONDITIONS[code], *step.machine.compared)


@handles(f"cmov({'|'.join(_CONDITIONS)})([wlq])")
def _conditional_move(step: Step, code: str, size: str) -> None:
    step.write(choose(_condition(step, code), step.read(1, _SUFFIX_WIDTHS[size]), step.read(0, _SUFFIX_WIDTHS[size])))


@handles(f"set({'|'.join(_CONDITIONS)})")
def _set(step: Step, code: str) -> None:
    step.write(Bits.of(_condition(step, code)).resized(8))
