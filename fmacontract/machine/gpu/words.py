"""Registers of 32 bits, in which a GPU holds and computes a 64-bit value half by half.

Both halves come back as the whole value wherever they were selected, added or shifted together.
"""

from collections.abc import Sequence
from functools import reduce
from itertools import permutations
from typing import NamedTuple

from fmacontract.ir.bits import Bits, Run, choose
from fmacontract.machine.frame import integers
from fmacontract.machine.frame.state import Machine
from semantics.formats import BOOL
from semantics.terms import Term, apply

PAIR_WIDTH = 64
ZERO = Bits.number(0, 32)
_MAX_NESTED_CHOICES = 4

_Key = tuple[Run, ...]


class _Choice(NamedTuple):
    condition: Term
    if_true: Bits
    if_false: Bits


class _LowSum(NamedTuple):
    addends: tuple[Bits, ...]
    increment: int
    total: Bits


class Words:
    """An even register and the next are one cell of the machine, so that a double stays whole around a loop."""

    def __init__(self, machine: Machine) -> None:
        self.machine = machine
        self._wholes: dict[tuple[_Key, _Key], Bits] = {}
        self._choices: dict[_Key, _Choice] = {}
        self._carries: dict[_Key, _LowSum] = {}
        self._extremes: dict[Term, tuple[str, Term, Term]] = {}

    def get(self, file: str, index: int, count: int = 1) -> Bits:
        words = [self.machine.get(f"{file}{at & ~1}").cut(at % 2 * 32, 32) for at in range(index, index + count)]
        return self.joined(*words) if count == 2 else Bits.join(words)

    def set(self, file: str, index: int, bits: Bits) -> None:
        machine, predicate = self.machine, self.machine.predicate
        if predicate is not None:
            step = 2 if bits.width == PAIR_WIDTH else 1
            bits = Bits.join(self.choose(Bits.of(predicate), part, self.get(file, index + step * at, step))
                             for at, part in enumerate(bits.split(32 * step)))
        machine.predicate = None
        for at, word in enumerate(bits.split(32), index):
            cell = f"{file}{at & ~1}"
            machine.set(cell, machine.get(cell).put(at % 2 * 32, word))
        machine.predicate = predicate

    def choose(self, condition: Bits, if_true: Bits, if_false: Bits) -> Bits:
        if condition.value is not None:
            return if_true if condition.value else if_false
        test, is_inverted = _without_not(condition)
        choice = _Choice(test, if_false, if_true) if is_inverted else _Choice(test, if_true, if_false)
        chosen = choose(*choice)
        if chosen.runs not in (if_true.runs, if_false.runs):
            self._choices[chosen.runs] = choice
        return chosen

    def remember(self, low: Bits, high: Bits, whole: Bits) -> None:
        if low.value is None or high.value is None:
            self._wholes[low.runs, high.runs] = self._dated(whole)

    def remember_extreme(self, picks_first: Term, op: str, first: Term, second: Term) -> None:
        """Choosing between the two doubles by this condition is `op`."""
        self._extremes[picks_first] = op, self.machine.stamp(first), self.machine.stamp(second)

    def _dated(self, bits: Bits) -> Bits:
        """A term belongs to the block in which it is made, whichever block first reads it."""
        for run in bits.runs:
            if run.term is not None:
                self.machine.stamp(run.term)
        return bits

    def joined(self, low: Bits, high: Bits, depth: int = _MAX_NESTED_CHOICES) -> Bits:
        if whole := self._wholes.get((low.runs, high.runs)):
            return whole
        lows, highs = self._choices.get(low.runs), self._choices.get(high.runs)
        if not (depth and lows and highs and lows.condition is highs.condition):
            return Bits.join([low, high])
        arms = [self.joined(lows.if_true, highs.if_true, depth - 1),
                self.joined(lows.if_false, highs.if_false, depth - 1)]
        if highs.condition in self._extremes:
            op, *operands = self._extremes[highs.condition]
            if [arm.runs for arm in arms] == [Bits.of(operand).runs for operand in operands]:
                return Bits.of(apply(op, *operands))
        return choose(highs.condition, *arms)

    def low_sum(self, addends: Sequence[Bits], increment: int = 0) -> tuple[Bits, Bits]:
        """The total and its carry. Of three addends the carry has two bits, and only `high_sum` can use it."""
        total = integers.offset_by(reduce(integers.add, addends), increment)
        present = tuple(addend for addend in addends if addend.value != 0)
        if len(present) > 2:
            carry = self.machine.opaque(1)
        else:
            wide = reduce(integers.add, (addend.resized(33) for addend in addends))
            carry = Bits.of(integers.offset_by(wide, increment).cut(32, 1).read(BOOL))
        if carry.value is None:
            self._carries[carry.runs] = _LowSum(present, increment, total)
        return total, carry

    def high_sum(self, addends: Sequence[Bits], carries: Sequence[Bits]) -> Bits:
        carries = [carry for carry in carries if carry.value != 0]
        low = self._carries.get(carries[0].runs) if carries else None
        if low is None or len({carry.runs for carry in carries}) > 1 or len(carries) != max(len(low.addends) - 1, 1):
            return reduce(integers.add, [*addends, *(carry.resized(32) for carry in carries)])
        present = [addend for addend in addends if addend.value != 0]
        count = max(len(present), len(low.addends))
        lows, highs = ([*side, *[ZERO] * (count - len(side))] for side in (low.addends, present))
        pairings = ([self.joined(*pair) for pair in zip(lows, order, strict=True)] for order in permutations(highs))
        wholes = min(pairings, key=lambda pairing: sum(len(whole.runs) for whole in pairing))
        total = integers.offset_by(reduce(integers.add, wholes), low.increment)
        high = total.cut(32, 32)
        self.remember(low.total, high, total)
        return high

    def sign_word(self, low: Bits) -> Bits:
        whole = integers.sign_extended(low, PAIR_WIDTH)
        self.remember(low, whole.cut(32, 32), whole)
        return whole.cut(32, 32)

    def shifted_high(self, low: Bits, high: Bits, count: int) -> Bits:
        """The upper half of a shift to the left."""
        whole = self.joined(low, high).shifted(count)
        self.remember(low.shifted(count), whole.cut(32, 32), whole)
        return whole.cut(32, 32)


def _without_not(condition: Bits) -> tuple[Term, bool]:
    is_inverted = condition.runs[0].inverted
    test = (~condition if is_inverted else condition).read(BOOL)
    if test.op == "xor" and test.args[1].op == "constant" and test.args[1].detail == 1:
        return test.args[0], not is_inverted
    return test, is_inverted
