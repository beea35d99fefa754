"""Instructions that move lanes."""

from fmacontract.ir.bits import Bits
from fmacontract.machine.lifting import Unliftable
from fmacontract.machine.x86.execution import X86Step, handles
from fmacontract.machine.x86.syntax import lane_width


def _known(index: Bits) -> int:
    if index.value is None:
        raise Unliftable("no model for a shuffle whose indices are not constant")
    return index.value


def _take_start(run: X86Step, part_width: int) -> int:
    """The first bit of the part that the immediate names. Its spare bits are ignored."""
    if not run.width:
        raise Unliftable("no model for these operands")
    return part_width * run.take_immediate() % run.width


@handles("broadcasts([sd])|pbroadcast([bwdq])")
def _broadcast(run: X86Step, letter: str, size: str) -> None:
    lane = lane_width(letter, size)
    run.write(Bits.join([run.read(1, lane)] * (run.width // lane)), lane)


@handles(r"broadcast([fi]128|[fi]\d\dx\d)")
def _broadcast_block(run: X86Step, size: str) -> None:
    width = _part_width(size)
    run.write(Bits.join([run.read(1, width)] * (run.width // width)), _masked_width(size))


@handles("mov(sl|sh|d)dup")
def _duplicate(run: X86Step, which: str) -> None:
    lane = 64 if which == "d" else 32
    lanes = run.read(1, 64 if (lane, run.width) == (64, 128) else run.width).split(lane)
    run.write(Bits.join(part for part in lanes[which == "sh"::2] for _ in range(2)), lane)


@handles("(shufp|permilp)([sd])|pshufd")
def _shuffle(run: X86Step, kind: str, letter: str) -> None:
    """In each 128 bits, the lower lanes come from the first source and the upper ones from the second."""
    lane = lane_width(letter or "s")
    if kind == "permilp" and not run.has_immediate:
        values, indices = run.sources(2, run.width)
        blocks = zip(values.split(128), indices.shifted(-1 if lane == 64 else 0).split(128), strict=True)
        run.write(Bits.join(_gathered(*block, lane) for block in blocks), lane)
        return
    control = run.take_immediate()
    sources = run.sources(2, run.width) if kind == "shufp" else run.sources(1, run.width) * 2
    count, lanes = 128 // lane, []
    for index in range(run.width // lane):
        block, place = divmod(index, count)
        pick = control >> 2 * place & 3 if lane == 32 else control >> index & 1
        lanes.append(sources[2 * place // count].cut(128 * block + lane * pick, lane))
    run.write(Bits.join(lanes), lane)


@handles("pshuf([lh])w")
def _shuffle_four(run: X86Step, half: str) -> None:
    control, lane = run.take_immediate(), 16 if half else 64
    groups = run.read(1, run.width).split(4 * lane)
    for index in range(half == "h", len(groups), 2 if half else 1):
        groups[index] = Bits.join(groups[index].cut(lane * (control >> 2 * place & 3), lane) for place in range(4))
    run.write(Bits.join(groups), lane)


def _gathered(pool: Bits, indices: Bits, lane: int) -> Bits:
    lanes = pool.split(lane)
    return Bits.join(lanes[_known(index) % len(lanes)] for index in indices.split(lane))


@handles("perm([it]2)?(?:p([sd])|([wdq]))")
def _permute(run: X86Step, form: str, letter: str, size: str) -> None:
    if run.has_immediate:
        _shuffle_four(run, "")
        return
    indices, *pool = run.sources(3 if form else 2, run.width)
    if form == "t2":
        indices, pool[0] = pool[0], indices
    run.write(_gathered(Bits.join(pool), indices, lane_width(letter, size)), lane_width(letter, size))


@handles("pshufb")
def _shuffle_bytes(run: X86Step) -> None:
    values, indices = run.sources(2, run.width)
    kept = Bits.join(Bits.number(0 if _known(index) >> 7 else -1, 8) for index in indices.split(8))
    run.write(Bits.join(_gathered(*block, 8) for block in zip(values.split(128), indices.split(128), strict=True))
               & kept, 8)


@handles("perm2[fi]128")
def _permute_halves(run: X86Step) -> None:
    control = run.take_immediate()
    halves = Bits.join(run.sources(2, 256)).split(128)
    run.write(Bits.join(Bits.number(0, 128) if pick & 8 else halves[pick & 3] for pick in (control, control >> 4)))


@handles("unpck([lh])p([sd])|punpck([lh])(bw|wd|dq|qdq)")
def _interleave(run: X86Step, float_half: str, letter: str, integer_half: str, size: str) -> None:
    lane = lane_width(letter, size[:1])
    upper = "h" in (float_half, integer_half)
    left, right = (Bits.join(source.split(64)[upper::2]).split(lane) for source in run.sources(2, run.width))
    run.write(Bits.join(part for pair in zip(left, right, strict=True) for part in pair), lane)


@handles(r"shuf[fi](32x4|64x2)")
def _shuffle_blocks(run: X86Step, size: str) -> None:
    control, count = run.take_immediate(), run.width // 128
    sources, digit = [source.split(128) for source in run.sources(2, run.width)], count // 2
    run.write(Bits.join(sources[2 * place // count][(control >> digit * place) % count] for place in range(count)),
              int(size[:2]))


@handles("palignr")
def _align_bytes(run: X86Step) -> None:
    count = run.take_immediate()
    high, low = (source.split(128) for source in run.sources(2, run.width))
    run.write(Bits.join(Bits.join(pair).shifted(-8 * count).cut(0, 128) for pair in zip(low, high, strict=True)), 8)


@handles("align([dq])")
def _align_lanes(run: X86Step, size: str) -> None:
    lane = lane_width("", size)
    start = _take_start(run, lane)
    run.write(Bits.join(reversed(run.sources(2, run.width))).cut(start, run.width), lane)


@handles("insertps")
def _insert_float(run: X86Step) -> None:
    control, lanes = run.take_immediate(), run.read(-2, 128).split(32)
    lanes[control >> 4 & 3] = run.read(-1, 128).split(32)[control >> 6] if run.is_register(-1) else run.read(-1, 32)
    run.write(Bits.join(Bits.number(0, 32) if control >> index & 1 else lane for index, lane in enumerate(lanes)))


def _part_width(size: str) -> int:
    """From the end of a mnemonic: `w`, `ps`, `f128` or `f32x4`."""
    if size[1:].isdigit():
        return int(size[1:])
    return int(size[1:3]) * int(size[4]) if "x" in size else lane_width("s" if size == "ps" else "", size)


def _masked_width(size: str) -> int:
    return int(size[1:3]) if "x" in size else 0


@handles(r"(?:pinsr|insert(?!q))([bwdq]|[fi]128|[fi]\d\dx\d)")
def _insert(run: X86Step, size: str) -> None:
    start = _take_start(run, _part_width(size))
    run.write(run.read(-2, run.width).put(start, run.read(-1, _part_width(size))), _masked_width(size))


@handles(r"(?:pextr|extract)([bwdq]|ps|[fi]128|[fi]\d\dx\d)")
def _extract(run: X86Step, size: str) -> None:
    start = _take_start(run, _part_width(size))
    run.write(run.read(1, run.width).cut(start, _part_width(size)), _masked_width(size))
