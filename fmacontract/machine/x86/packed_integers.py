"""Integer arithmetic on the lanes of a vector."""

from fmacontract.ir.bits import Bits
from fmacontract.machine.frame import integers
from fmacontract.machine.x86.execution import X86Step, handles
from fmacontract.machine.x86.syntax import lane_width

_ARITHMETIC = {"add": integers.add, "sub": integers.subtract, "mull": integers.multiply}


@handles("p(add|sub|mull)([bwdq])")
def _arithmetic(run: X86Step, op: str, size: str) -> None:
    lane = lane_width("", size)
    left, right = (source.split(lane) for source in run.sources(2, run.width))
    run.write(Bits.join(map(_ARITHMETIC[op], left, right)), lane)


@handles("pcmp(eq|gt)([bwdq])")
def _compare(run: X86Step, relation: str, size: str) -> None:
    lane = lane_width("", size)
    pairs = zip(*(source.split(lane) for source in run.sources(2, run.width)), strict=True)
    # A register compared with itself is how compilers make ones.
    answers = [Bits.number(relation == "eq", 1) if left.runs == right.runs
               else Bits.of(integers.compare("eq" if relation == "eq" else "sgt", left, right))
               for left, right in pairs]
    if run.register(0).is_mask:
        run.write(Bits.join(answers), 1)
    else:
        run.write(Bits.join(integers.sign_extended(answer, lane) for answer in answers))


@handles("ps([lr])l(w|d|q|dq)")
def _shift(run: X86Step, direction: str, size: str) -> None:
    count, lane = run.take_immediate() * (8 if size == "dq" else 1), lane_width("", size)
    run.write(Bits.join(part.shifted(count if direction == "l" else -count)
                        for part in run.read(-1, run.width).split(lane)), lane)


@handles("psra([wdq])")
def _shift_signed(run: X86Step, size: str) -> None:
    count, lane = Bits.number(run.take_immediate(), 8), lane_width("", size)
    run.write(Bits.join(integers.shift("ashr", part, count) for part in run.read(-1, run.width).split(lane)), lane)


@handles("pmov([sz])x([bwd])([wdq])")
def _extend(run: X86Step, kind: str, old_size: str, new_size: str) -> None:
    old, new = lane_width("", old_size), lane_width("", new_size)
    extend = integers.sign_extended if kind == "s" else Bits.resized
    run.write(Bits.join(extend(part, new) for part in run.read(1, run.width // new * old).split(old)), new)
