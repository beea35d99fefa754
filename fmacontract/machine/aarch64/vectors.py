"""AArch64's instructions that move lanes about, or change their width."""

from fmacontract.ir.bits import Bits, blend
from fmacontract.machine.aarch64.execution import ArmExecution, handles
from fmacontract.machine.aarch64.operands import register, register_list
from fmacontract.machine.integer_operations import extended
from fmacontract.machine.lifting import Unliftable


@handles("dup")
def _duplicate(step: ArmExecution) -> None:
    step.write(Bits.join([step.exactly(1).cut(0, step.destination.lane)] * step.destination.count))


@handles("b(sl|it|if)")
def _bitwise_select(step: ArmExecution, form: str) -> None:
    old, (first, second) = step.read(0), step.sources(2)
    step.write(blend(*{"sl": (old, first, second), "it": (second, first, old), "if": (second, old, first)}[form]))


def _whole_source(step: ArmExecution) -> Bits:
    """Apple's syntax names only the destination's arrangement."""
    return step.whole(register(step.operands[1]).name)


@handles("([su]?)shll(2?)|([su])xtl(2?)")
def _widen(step: ArmExecution, sign: str, upper: str, plain_sign: str, plain_upper: str) -> None:
    lane = step.destination.lane
    count = 0 if plain_sign else step.number(2, lane // 2)
    parts = _whole_source(step).cut(64 if upper or plain_upper else 0, 64).split(lane // 2)
    step.write(Bits.join(extended(part, lane, "s" in (sign, plain_sign)).shifted(count) for part in parts))


@handles("(xt|shr)n(2?)")
def _narrow(step: ArmExecution, kind: str, upper: str) -> None:
    lane = step.destination.lane
    count = step.number(2, lane) if kind == "shr" else 0
    narrow = Bits.join(part.cut(count, lane) for part in _whole_source(step).split(2 * lane))
    step.write(step.read(0).put(64, narrow) if upper else narrow)


@handles("ext")
def _extract(step: ArmExecution) -> None:
    width = step.destination.width
    step.write(Bits.join([step.read(1), step.read(2)]).cut(8 * step.number(3, width // 8 - 1), width))


@handles("(zip|uzp|trn)([12])")
def _permute(step: ArmExecution, kind: str, part: str) -> None:
    second, half = int(part) - 1, step.destination.count // 2
    left, right = (source.split(step.destination.lane) for source in step.sources(2))
    if kind == "uzp":
        step.write(Bits.join((left + right)[second::2]))
        return
    taken = slice(second, None, 2) if kind == "trn" else slice(half * second, half * (second + 1))
    step.write(Bits.join(lane for pair in zip(left[taken], right[taken], strict=True) for lane in pair))


@handles("tbl")
def _look_up(step: ArmExecution) -> None:
    table = Bits.join(step.whole(each.name) for each in register_list(step.operands[1])).split(8)
    picked = []
    for index in step.read(2).split(8):
        if index.value is None:
            raise Unliftable("no model for a shuffle whose pattern is not a constant")
        picked.append(table[index.value] if index.value < len(table) else Bits.number(0, 8))
    step.write(Bits.join(picked))
