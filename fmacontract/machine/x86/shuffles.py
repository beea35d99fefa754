"""Instructions that move lanes."""

from fmacontract.ir.bits import Bits
from fmacontract.machine.memory import known
from fmacontract.machine.x86.machine import Step, handles, lane_width


@handles("broadcasts([sd])|pbroadcast([wdq])")
def _broadcast(step: Step, letter: str, size: str) -> None:
    lane = lane_width(letter, size)
    step.write(Bits.join([step.read(1, lane)] * (step.width // lane)), lane)


@handles("mov(sl|sh|d)dup")
def _duplicate(step: Step, which: str) -> None:
    lane = 64 if which == "d" else 32
    lanes = step.read(1, step.width).split(lane)
    step.write(Bits.join(part for part in lanes[which == "sh"::2] for _ in range(2)), lane)


@handles("(shufp|permilp)([sd])|pshufd")
def _shuffle(step: Step, kind: str, letter: str) -> None:
    """In each 128 bits, the lower lanes come from the first source and the upper ones from the second."""
    control, lane = step.take_immediate(), lane_width(letter or "s")
    sources = step.sources(2, step.width) if kind == "shufp" else step.sources(1, step.width) * 2
    count, lanes = 128 // lane, []
    for index in range(step.width // lane):
        block, place = divmod(index, count)
        pick = control >> 2 * place & 3 if lane == 32 else control >> index & 1
        lanes.append(sources[2 * place // count].cut(128 * block + lane * pick, lane))
    step.write(Bits.join(lanes), lane)


@handles("pshuf([lh])w")
def _shuffle_four(step: Step, half: str) -> None:
    control, lane = step.take_immediate(), 16 if half else 64
    groups = step.read(1, step.width).split(4 * lane)
    for index in range(half == "h", len(groups), 2 if half else 1):
        groups[index] = Bits.join(groups[index].cut(lane * (control >> 2 * place & 3), lane) for place in range(4))
    step.write(Bits.join(groups), lane)


def _gathered(pool: Bits, indices: Bits, lane: int) -> Bits:
    lanes = pool.split(lane)
    return Bits.join(lanes[known(index) % len(lanes)] for index in indices.split(lane))


@handles("perm([it]2)?(?:p([sd])|([wdq]))")
def _permute(step: Step, form: str, letter: str, size: str) -> None:
    if step.operands[-1].startswith("$"):
        _shuffle_four(step, "")
        return
    indices, *pool = step.sources(3 if form else 2, step.width)
    if form == "t2":
        indices, pool[0] = pool[0], indices
    step.write(_gathered(Bits.join(pool), indices, lane_width(letter, size)), lane_width(letter, size))


@handles("pshufb")
def _shuffle_bytes(step: Step) -> None:
    values, indices = step.sources(2, step.width)
    kept = Bits.join(Bits.number(0 if known(index) >> 7 else -1, 8) for index in indices.split(8))
    step.write(Bits.join(_gathered(*block, 8) for block in zip(values.split(128), indices.split(128), strict=True))
               & kept, 8)


@handles("perm2[fi]128")
def _permute_halves(step: Step) -> None:
    control = step.take_immediate()
    halves = Bits.join(step.sources(2, 256)).split(128)
    step.write(Bits.join(Bits.number(0, 128) if pick & 8 else halves[pick & 3] for pick in (control, control >> 4)))


@handles("unpck([lh])p([sd])|punpck([lh])(wd|dq|qdq)")
def _interleave(step: Step, float_half: str, letter: str, integer_half: str, size: str) -> None:
    lane = lane_width(letter, size[:1])
    upper = "h" in (float_half, integer_half)
    left, right = (Bits.join(source.split(64)[upper::2]).split(lane) for source in step.sources(2, step.width))
    step.write(Bits.join(part for pair in zip(left, right, strict=True) for part in pair), lane)


@handles("insertps")
def _insert_float(step: Step) -> None:
    control, lanes = step.take_immediate(), step.read(-2, 128).split(32)
    lanes[control >> 4 & 3] = step.read(-1, 128).split(32)[control >> 6 if step.is_register(-1) else 0]
    step.write(Bits.join(Bits.number(0, 32) if control >> index & 1 else lane for index, lane in enumerate(lanes)))


def _part_width(size: str) -> int:
    """From the end of a mnemonic: `w`, `ps`, `f128` or `f32x4`."""
    if size[1:].isdigit():
        return int(size[1:])
    return int(size[1:3]) * int(size[4]) if "x" in size else lane_width("s" if size == "ps" else "", size)


@handles(r"(?:pinsr|insert)([wdq]|[fi]128|[fi]\d\dx\d)")
def _insert(step: Step, size: str) -> None:
    start = _part_width(size) * step.take_immediate()
    step.write(step.read(-2, step.width).put(start, step.read(-1, _part_width(size))))


@handles(r"(?:pextr|extract)([wdq]|ps|[fi]128|[fi]\d\dx\d)")
def _extract(step: Step, size: str) -> None:
    start = _part_width(size) * step.take_immediate()
    step.write(step.read(1, step.width).cut(start, _part_width(size)))
