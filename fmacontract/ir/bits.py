"""The contents of a register or of memory, as runs of bits cut from terms.

Moving, packing and masking leave no trace in the terms: a value read back whole is the term that was written, and
logic on a sign bit comes back as fneg, fabs or copysign. Only what is left becomes integer arithmetic.
"""

from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache, partial
from itertools import groupby
from typing import NamedTuple

from fmacontract.ir.untyped import Conditions, Part, Untyped
from semantics.formats import BOOL, Format, Integer, Type
from semantics.integers import WRAPPING
from semantics.terms import Term, apply, constant, variable

UNDEFINED = "undefined contents of "  # Starts the name of an input that stands for bits which nothing set.


class BitRun(NamedTuple):
    """`width` bits of `term` from bit `start` up. Without a term, `start` is the bits themselves."""

    term: Term | None
    start: int
    width: int
    inverted: bool = False

    def cut(self, start: int, width: int) -> "BitRun":
        if self.term is None:
            return _run((None, self.start >> start & (1 << width) - 1, width, False))
        return _run((self.term, self.start + start, width, self.inverted))


_run = partial(tuple.__new__, BitRun)  # Several times faster than BitRun's own constructor.


class Bits:
    """Immutable; the lowest bits come first."""

    __slots__ = ("runs", "width")

    def __init__(self, runs: Iterable[BitRun]) -> None:
        merged: list[BitRun] = []
        self.width = 0
        for run in runs:
            last = merged[-1] if merged and merged[-1].term is run.term else None
            if last and run.term is None:
                merged[-1] = BitRun(None, last.start | run.start << last.width, last.width + run.width)
            elif last and (last.inverted, last.start + last.width) == (run.inverted, run.start):
                merged[-1] = BitRun(last.term, last.start, last.width + run.width, last.inverted)
            elif run.width:
                merged.append(run)
            self.width += run.width
        self.runs = tuple(merged)

    @classmethod
    def of(cls, *terms: Term) -> "Bits":
        """The terms side by side, like the lanes of a vector."""
        return _unmerged((_run_of(terms[0]),), terms[0].type.width) if len(terms) == 1 else cls(map(_run_of, terms))

    @classmethod
    def conditions(cls, count: int, condition: Callable[[int], Term]) -> "Bits":
        """Flags: bit `i` is `condition(i)`, which is called only when that bit is read."""
        return _unmerged((BitRun(Conditions(count, condition), 0, count),), count)

    @classmethod
    @lru_cache(256)
    def number(cls, value: int, width: int) -> "Bits":
        return cls([BitRun(None, value & _ones(width), width)])

    @classmethod
    @lru_cache(256)
    def undefined(cls, place: str, width: int) -> "Bits":
        return cls.of(variable(UNDEFINED + place, Integer(width)))

    @classmethod
    def mask(cls, condition: Term, width: int) -> "Bits":
        """All ones where the condition holds. Logic on masks comes back as selects."""
        word = Integer(width)
        return cls.of(apply("select", condition, constant(word, _ones(width)), constant(word, 0)))

    @classmethod
    def join(cls, parts: Iterable["Bits"]) -> "Bits":
        return cls(run for part in parts for run in part.runs)

    @property
    def value(self) -> int | None:
        """The number, if every bit is known."""
        return self.runs[0].start if len(self.runs) == 1 and self.runs[0].term is None else None

    def cut(self, start: int, width: int) -> "Bits":
        if start < 0 or start + width > self.width:
            raise ValueError(f"bits {start} to {start + width - 1} of a {self.width}-bit value")
        if width == self.width:
            return self
        first = self.runs[0]
        if 0 < width <= first.width - start:
            return _unmerged((first if width == first.width else first.cut(start, width),), width)
        runs, at, end = [], 0, start + width
        for run in self.runs:
            if at >= end:
                break
            top = at + run.width
            if start <= at and top <= end:
                runs.append(run)
            elif start < top and width:
                low = max(start, at)
                runs.append(run.cut(low - at, min(end, top) - low))
            at = top
        return _unmerged(tuple(runs), width)  # Runs that could not be merged before cannot be now.

    def split(self, width: int) -> list["Bits"]:
        return [self.cut(start, width) for start in range(0, self.width, width)]

    def put(self, start: int, part: "Bits") -> "Bits":
        """A copy with `part` written from bit `start` up."""
        end = start + part.width
        if not start and len(part.runs) == 1 and self.runs[0].width == end:
            rest = self.runs[1:]
            if not rest or rest[0].term is not part.runs[0].term:
                return _unmerged(part.runs + rest, self.width)
        below = self.cut(0, start).runs if start else ()
        return Bits((*below, *part.runs, *self.cut(end, self.width - end).runs))

    def under(self, top: Untyped) -> "Bits":
        """Widened by bits that are new, and so continue none of these."""
        return _unmerged((*self.runs, _run((top, 0, top.type.width, False))), self.width + top.type.width)

    def resized(self, width: int) -> "Bits":
        """Truncated, or extended with zeros."""
        if width <= self.width:
            return self.cut(0, width)
        zeros = _run((None, 0, width - self.width, False))
        if self.runs and self.runs[-1].term is not None:
            return _unmerged((*self.runs, zeros), width)
        return Bits((*self.runs, zeros))

    def cleared_above(self, width: int) -> "Bits":
        term, bits, top_width, _ = self.runs[-1]
        if term is None and not bits and top_width >= self.width - width:
            return self
        return self.cut(0, width).resized(self.width)

    def same_above(self, other: "Bits") -> int:
        """From which bit up the two are plainly the same."""
        start = self.width
        for ours, theirs in zip(reversed(self.runs), reversed(other.runs), strict=False):
            if ours != theirs:
                if ours.term is not theirs.term or ours.inverted != theirs.inverted:
                    return start
                width = min(ours.width, theirs.width)
                is_same = ours.cut(ours.width - width, width) == theirs.cut(theirs.width - width, width)
                return start - width if is_same else start
            start -= ours.width
        return start

    def shifted(self, left: int) -> "Bits":
        """A logical shift; to the right where `left` is negative."""
        count = min(abs(left), self.width)
        if left < 0:
            return self.cut(count, self.width - count).resized(self.width)
        return Bits.join([Bits.number(0, count), self.cut(0, self.width - count)])

    def __invert__(self) -> "Bits":
        return Bits(map(_inverse, self.runs))

    def __and__(self, other: "Bits") -> "Bits":
        return _logic("and", self, other)

    def __or__(self, other: "Bits") -> "Bits":
        return _logic("or", self, other)

    def __xor__(self, other: "Bits") -> "Bits":
        return _logic("xor", self, other)

    def read(self, type_: Type) -> Term:
        """The lowest bits as a value of this type."""
        whole, start, width, inverted = self.runs[0]
        if whole is not None and width >= type_.width and not inverted:
            if isinstance(whole, Untyped):
                return whole.part(start, type_)
            if not start and (whole.type is type_ or whole.type == type_):
                return whole
        runs = self.cut(0, type_.width).runs
        first = runs[0]
        if len(runs) == 1 and first.term is None:
            return constant(type_, first.start)
        if len(runs) == 1 and (arms := _arms(first)):
            return _select(arms[0], arms[1].read(type_), arms[2].read(type_))
        if isinstance(type_, Integer):
            return _integer(runs)
        return _with_sign(tuple(_typed(runs, type_)), type_) or apply("bitcast", _integer(runs), to=type_)

    def lanes(self, type_: Type) -> list[Term]:
        return [self.read(type_)] if self.width == type_.width else [p.read(type_) for p in self.split(type_.width)]


def _unmerged(runs: tuple[BitRun, ...], width: int) -> Bits:
    bits = Bits.__new__(Bits)
    bits.runs, bits.width = runs, width
    return bits


def _run_of(term: Term) -> BitRun:
    if term.op == "constant":
        return _run((None, term.detail, term.type.width, False))
    if type(term) is Part:
        return _run((term.whole, term.start, term.type.width, False))
    return _run((term, 0, term.type.width, False))


def _typed(runs: Iterable[BitRun], fmt: Format) -> Iterator[BitRun]:
    """Untyped bits that stand where they would in a number of this format are taken from that number."""
    at = 0
    for run in runs:
        start = run.start - at
        if isinstance(run.term, Untyped) and start % 8 == 0 and 0 <= start <= run.term.type.width - fmt.width:
            yield BitRun(run.term.part(start, fmt), at, run.width, run.inverted)
        else:
            yield run
        at += run.width


def _ones(width: int) -> int:
    return (1 << width) - 1


def _inverse(run: BitRun) -> BitRun:
    if run.term is None:
        return BitRun(None, run.start ^ _ones(run.width), run.width)
    return BitRun(run.term, run.start, run.width, not run.inverted)


def _arms(run: BitRun) -> tuple[Term, Bits, Bits] | None:
    """For bits of a select: its condition, and the same bits of each arm."""
    if run.term is None or run.term.op != "select":
        return None
    if_true, if_false = (Bits.of(arm).cut(run.start, run.width) for arm in run.term.args[1:])
    return (run.term.args[0], ~if_true, ~if_false) if run.inverted else (run.term.args[0], if_true, if_false)


def _select(condition: Term, if_true: Term, if_false: Term) -> Term:
    constants = tuple(arm.detail if arm.op == "constant" else None for arm in (if_true, if_false))
    if if_true is if_false or constants[0] == constants[1] is not None:
        return if_true
    if if_true.type == BOOL and constants == (1, 0):
        return condition
    return apply("select", condition, if_true, if_false)


def _masked(op: str, run: BitRun, other: BitRun) -> Bits | None:
    """Logic with a mask, or with a value that one has cleared, done inside each arm."""
    arms = _arms(run)
    if arms is None or not {arms[1].value, arms[2].value} & {0, _ones(run.width)}:
        return None
    others = _arms(other)
    if others is None or others[0] is not arms[0]:
        others = arms[0], Bits([other]), Bits([other])
    return choose(arms[0], _logic(op, arms[1], others[1]), _logic(op, arms[2], others[2]))


def _with_sign(runs: tuple[BitRun, ...], fmt: Format) -> Term | None:
    """The value, if it is one term's magnitude, or a constant one, under some sign bit."""
    if len(runs) != 2 or runs[1].width != 1:
        return None
    size, sign = runs
    if size.term is not None and (size.term.type != fmt or size.inverted or size.start):
        return None
    magnitude = size.term or constant(fmt, size.start)
    if sign.term is None:
        value, negate = apply("fabs", magnitude), bool(sign.start)
    elif sign.term.type == fmt and sign.start == fmt.width - 1:
        value, negate = magnitude if sign.term is magnitude else apply("copysign", magnitude, sign.term), sign.inverted
    else:
        return None
    return apply("fneg", value) if negate else value


def _resized(term: Term, width: int) -> Term:
    if term.type.width == width:
        return term
    return apply("trunc" if width < term.type.width else "zext", term, to=Integer(width))


def _integer(runs: Iterable[BitRun]) -> Term:
    runs = list(runs)
    word = Integer(sum(run.width for run in runs))
    if plain := _as_shift(runs, word) or _as_masked(runs, word):
        return plain
    total, at = None, 0
    for run in runs:
        if run.term is not None or run.start:
            part = _resized(_integer_run(run), word.width)
            part = apply("shl", part, constant(word, at)) if at else part
            total = part if total is None else apply("or", total, part)
        at += run.width
    return total or constant(word, 0)


def _as_shift(runs: list[BitRun], word: Integer) -> Term | None:
    """A word that was only shifted is spelled as a compiler would, without cutting off what the shift drops."""
    if len(runs) != 2 or not any(run.term is None and not run.start for run in runs):
        return None
    is_left = runs[0].term is None
    zeros, (term, start, width, inverted) = runs if is_left else runs[::-1]
    if term is None or inverted or width == 1:
        return None
    first = start if is_left else start - zeros.width
    if isinstance(term, Untyped) and first == 0 and term.type.width >= word.width:
        term = term.part(0, word)
    if first or term.type != word:
        return None
    return apply("shl" if is_left else "lshr", term, constant(word, zeros.width))


def _as_masked(runs: list[BitRun], word: Integer) -> Term | None:
    """The same for a word of which some bits were cleared or set."""
    sources, kept, ones, at = set(), 0, 0, 0
    for term, start, width, inverted in runs:
        if term is None:
            ones |= start << at
        else:
            sources.add((term, start - at, inverted))
            kept |= _ones(width) << at
        at += width
    if len(sources) != 1 or len(runs) == 1:
        return None
    term, first, inverted = sources.pop()
    room = term.type.width - word.width
    if inverted or not (0 <= first <= room and first % word.width == 0) or (room and not isinstance(term, Untyped)):
        return None
    if kept == _ones(runs[0].width) and not ones and runs[0].width in (1, 8, 16, 32):
        return None  # A zero extension.
    masked = apply("and", _integer_run(BitRun(term, first, word.width)), constant(word, kept))
    return apply("or", masked, constant(word, ones)) if ones else masked


def _integer_run(run: BitRun) -> Term:
    if run.term is None:
        return constant(Integer(run.width), run.start)
    part = run.term
    if isinstance(part, Untyped):
        part = part.part(run.start, Integer(run.width))
    else:
        part = apply("bitcast", part, to=Integer(part.type.width)) if isinstance(part.type, Format) else part
        part = _resized(apply("lshr", part, constant(part.type, run.start)) if run.start else part, run.width)
    return apply("xor", part, constant(part.type, _ones(run.width))) if run.inverted else part


def _logic(op: str, left: Bits, right: Bits) -> Bits:
    if left.width != right.width:
        raise ValueError(f"logic on {left.width} and {right.width} bits")
    runs: list[BitRun] = []
    start = 0
    for end in sorted({*_ends(left), *_ends(right)}):
        (a,), (b,) = left.cut(start, end - start).runs, right.cut(start, end - start).runs
        if masked := _masked(op, a, b) or _masked(op, b, a):
            runs += masked.runs
        else:
            runs += _combined(op, b, a) if a.term is None else _combined(op, a, b)
        start = end
    return Bits(runs)


def _ends(bits: Bits) -> Iterator[int]:
    at = 0
    for run in bits.runs:
        at += run.width
        yield at


def _combined(op: str, run: BitRun, other: BitRun) -> Iterator[BitRun]:
    """`other` is the constant, if only one is."""
    if run.term is None:
        yield BitRun(None, WRAPPING[op](run.start, other.start), run.width)
    elif other.term is None:
        at = 0
        for bit, group in groupby(other.start >> i & 1 for i in range(run.width)):
            part = run.cut(at, len(list(group)))
            at += part.width
            if (op, bit) in (("and", 0), ("or", 1)):
                yield BitRun(None, bit * _ones(part.width), part.width)
            else:
                yield _inverse(part) if (op, bit) == ("xor", 1) else part
    elif run == other:
        yield BitRun(None, 0, run.width) if op == "xor" else run
    else:
        yield BitRun(apply(op, _integer([run]), _integer([other])), 0, run.width)


def choose(condition: Term, if_true: Bits, if_false: Bits) -> Bits:
    """A select on registers, made in the format of the values that they hold."""
    assert condition.type == BOOL
    if condition.op == "constant":
        return if_true if condition.detail else if_false
    parts, at = [], 0
    while at < if_true.width:
        rest = [side.cut(at, side.width - at) for side in (if_true, if_false)]
        firsts = [side.runs[0] for side in rest]
        formats = [run.term.type for run in firsts if run.term is not None and run.start == 0
                   and isinstance(run.term.type, Format) and run.term.type.width <= rest[0].width]
        are_flags = any(isinstance(run.term, Conditions) for run in firsts)
        type_ = formats[0] if formats else Integer(1 if are_flags else min(run.width for run in firsts))
        parts.append(_select(condition, rest[0].read(type_), rest[1].read(type_)))
        at += type_.width
    return Bits.of(*parts)


def blend(mask: Bits, if_set: Bits, if_clear: Bits) -> Bits:
    return if_set if if_set.runs == if_clear.runs else (mask & if_set) | (~mask & if_clear)
