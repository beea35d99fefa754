"""Registers of 32 bits, in which a GPU holds and computes a 64-bit value half by half.

Both halves come back as the whole value wherever they were selected, added or shifted together.
"""

import re
from collections.abc import Mapping, Sequence
from functools import reduce
from itertools import permutations
from typing import NamedTuple

from fmacontract.ir.bits import BitRun, Bits, choose
from fmacontract.ir.model import Function
from fmacontract.machine.frame import integers
from fmacontract.machine.frame.state import Machine
from fmacontract.machine.gpu import threads
from semantics.formats import BOOL, DOUBLE, FLOAT
from semantics.terms import Term, apply

PAIR_WIDTH = 64
ZERO = Bits.number(0, 32)
_MAX_NESTED_CHOICES = 4
_REGISTER_PARAMETER = re.compile(r"([A-Za-z]+)\[(\d+):\d+\](.*)")

_Key = tuple[BitRun, ...]


def pair_cell(file: str, index: int) -> str:
    return f"{file}[{index & ~1}:{index | 1}]"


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
        self._shuffles: dict[_Key, Bits] = {}  # What each was made from.
        self._extremes: dict[Term, tuple[str, Term, Term]] = {}

    def get(self, file: str, index: int, count: int = 1) -> Bits:
        """Under a predicate, what was written under the same one is read as it was written."""
        words = self._words(file, index, count)
        if self.machine.predicate is not None:
            test, is_inverted = _without_not(Bits.of(self.machine.predicate))
            words = [self._assuming(word, test, not is_inverted) for word in words]
        return self.joined(*words) if count == 2 else Bits.join(words)

    def _assuming(self, word: Bits, test: Term, holds: bool) -> Bits:
        choice = self._choices.get(word.runs)
        if choice is None or choice.condition is not test:
            return word
        return choice.if_true if holds else choice.if_false

    def _words(self, file: str, index: int, count: int) -> list[Bits]:
        return [self.machine.get(pair_cell(file, at)).cut(at % 2 * 32, 32) for at in range(index, index + count)]

    def set(self, file: str, index: int, bits: Bits) -> None:
        machine, predicate = self.machine, self.machine.predicate
        machine.predicate = None
        if predicate is not None:
            step = 2 if bits.width == PAIR_WIDTH else 1
            bits = Bits.join(self.choose(Bits.of(predicate), part, self.get(file, index + step * at, step))
                             for at, part in enumerate(bits.split(32 * step)))
        for at, word in enumerate(bits.split(32), index):
            cell = pair_cell(file, at)
            pair = machine.get(cell).put(at % 2 * 32, word)
            machine.set(cell, self._wholes.get((pair.cut(0, 32).runs, pair.cut(32, 32).runs), pair))
        machine.predicate = predicate

    def choose(self, condition: Bits, if_true: Bits, if_false: Bits) -> Bits:
        if condition.value is not None:
            return if_true if condition.value else if_false
        test, is_inverted = _without_not(condition)
        choice = _Choice(test, if_false, if_true) if is_inverted else _Choice(test, if_true, if_false)
        chosen = choose(*choice)
        if chosen.width == PAIR_WIDTH:
            self.remember(chosen.cut(0, 32), chosen.cut(32, 32), chosen)
        for word, *arms in zip(*(bits.split(32) for bits in (chosen, choice.if_true, choice.if_false)), strict=True):
            if word.runs not in (arms[0].runs, arms[1].runs):
                self._choices[word.runs] = _Choice(test, *arms)
        return chosen

    def shuffled(self, kind: str, value: Bits, *selectors: Bits) -> Bits:
        copy = threads.shuffled(self.machine, kind, value, *selectors)
        if not self.machine.strict:
            self._shuffles[copy.runs] = value
        return copy

    def _shuffled_double(self, low: Bits, high: Bits, depth: int) -> Bits | None:
        """For audits: the halves of one value, shuffled apart, are that value shuffled."""
        whole = self._joined(self._shuffles[low.runs], self._shuffles[high.runs], depth - 1)
        if len(whole.runs) > 1:
            return None
        call = high.read(FLOAT).detail._replace(arity=1)
        return self._standing_for(low, high, Term("intrinsic", DOUBLE, (whole.read(DOUBLE),), detail=call))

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

    def joined(self, low: Bits, high: Bits) -> Bits:
        return self._joined(low, high, _MAX_NESTED_CHOICES)

    def _joined(self, low: Bits, high: Bits, depth: int) -> Bits:
        if whole := self._wholes.get((low.runs, high.runs)):
            return whole
        if depth and low.runs in self._shuffles and high.runs in self._shuffles:
            return self._shuffled_double(low, high, depth) or Bits.join([low, high])
        lows, highs = self._choices.get(low.runs), self._choices.get(high.runs)
        if not (depth and lows and highs and lows.condition is highs.condition):
            return Bits.join([low, high])
        arms = [self._joined(lows.if_true, highs.if_true, depth - 1),
                self._joined(lows.if_false, highs.if_false, depth - 1)]
        if highs.condition in self._extremes:
            op, *operands = self._extremes[highs.condition]
            if [arm.runs for arm in arms] == [Bits.of(operand).runs for operand in operands]:
                return self._standing_for(low, high, apply(op, *operands))
        return choose(highs.condition, *arms)

    def _standing_for(self, low: Bits, high: Bits, whole: Term) -> Bits:
        """It is dated to its later half, so that every reader of both can share it."""
        halves = [run.term for half in (low, high) for run in half.runs if run.term is not None]
        self.machine.stamp(whole, max(self.machine.moments[self.machine.stamp(half)] for half in halves))
        self._wholes[low.runs, high.runs] = Bits.of(whole)
        return Bits.of(whole)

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


def name_registers(function: Function, files: Mapping[str, str]) -> None:
    """Names a parameter after its first register, not its cell. `files` has what to call each file."""
    for parameter in function.parameters:
        found = _REGISTER_PARAMETER.fullmatch(parameter.name)
        if found and found[1] in files:
            is_odd = found[3] == ".1" and parameter.type.is_number and parameter.type.element.width == 32
            parameter.spelling = f"%{files[found[1]]}{int(found[2]) + is_odd}{'' if is_odd else found[3]}"


def _without_not(condition: Bits) -> tuple[Term, bool]:
    is_inverted = condition.runs[0].inverted
    test = (~condition if is_inverted else condition).read(BOOL)
    if test.op == "xor" and test.args[1].op == "constant" and test.args[1].detail == 1:
        return test.args[0], not is_inverted
    return test, is_inverted
