"""What the meanings of instructions work with: the mode, and the way between register bits and typed terms.

The prover is quick on floating-point terms and slow on bits. So selects, and the integer sequences that convert to
and from bfloat, are read back as floating-point operations wherever that gives the same value for every input.
"""

from collections import Counter
from dataclasses import dataclass, field
from itertools import islice

from fmacontract.ir.bits import BitRun, Bits
from fmacontract.machine.amdgpu.caveats import Caveat
from fmacontract.machine.amdgpu.cpus import Cpu
from semantics.environment import Denormal, Environment
from semantics.formats import BFLOAT, BOOL, FLOAT, Format, Integer
from semantics.operations import OPERATIONS, Kind
from semantics.terms import Term, apply, comparison, constant

_FLUSHING = (Denormal.PRESERVE_SIGN, Denormal.POSITIVE_ZERO)
_MAX_SEARCHED_CHOICES = 16
_QUIET_BIT = Bits.number(FLOAT.min_normal_bits >> 1, 32)


class NoModel(Exception):
    """The instruction, or this use of it, has no exact meaning here."""


@dataclass(frozen=True)
class HardwareMode:
    """The mode register. `ieee` makes the hardware ignore omod; `dx10_clamp` makes clamp turn NaN into 0."""

    environment: Environment = field(default_factory=Environment)
    ieee: bool = True
    dx10_clamp: bool = True
    mix_flushes: bool = True  # No register holds this: it picks one reading of what the manuals leave open.


@dataclass(frozen=True)
class _Choice:
    condition: Term
    if_true: Bits
    if_false: Bits
    depth: int


def as_integer(bits: Bits) -> Term:
    return bits.read(Integer(bits.width))


def sign_extended(bits: Bits, width: int) -> Bits:
    return Bits.join([bits, *[bits.cut(bits.width - 1, 1)] * (width - bits.width)])


def without_sign_operations(term: Term) -> Term:
    while term.op in ("fneg", "fabs"):
        term = term.args[0]
    return term


class Datapath:
    def __init__(self, cpu: Cpu, mode: HardwareMode) -> None:
        self.cpu, self.mode = cpu, mode
        self.approximates = False  # Whether an approximate instruction may be taken for what it approximates.
        self.caveats: dict[Caveat, None] = {}
        self._values: dict[tuple[Format, bool], dict[tuple[BitRun, ...], Term]] = {}
        self._choices: dict[Term, _Choice] = {}
        self._addends: dict[Term, list[Bits]] = {}

    def assume(self, caveat: Caveat) -> None:
        self.caveats[caveat] = None

    def forget_readings(self) -> None:
        """Before another block, where the terms that were made in this one may not be reached."""
        self._values.clear()

    def floating(self, bits: Bits, fmt: Format, operand: bool = True) -> Term:
        """The bits as a number. An `operand` goes into arithmetic, which flushes it as the mode says."""
        first = bits.runs[0].term
        if len(bits.runs) == 1 and (first is None or first.type == fmt):
            return bits.read(fmt)
        known, pending = self._values.setdefault((fmt, operand), {}), [bits]
        while pending:
            top = pending.pop()
            if top.runs in known:
                continue
            choices = self._choices_in(top)
            if not choices:
                known[top.runs] = self._widened(top, fmt, operand) or self._resigned(top, fmt) or top.read(fmt)
                continue
            condition = max(choices, key=lambda choice: choice.depth).condition
            arms = [self._assuming(top, condition, truth) for truth in (True, False)]
            if all(arm.runs in known for arm in arms):
                known[top.runs] = apply("select", condition, *(known[arm.runs] for arm in arms))
            else:
                pending += [top, *arms]
        return known[bits.runs]

    def typed(self, bits: Bits) -> Bits:
        """The same bits, with each choice between floats spelled as one."""
        parts, at = [], 0
        while at < bits.width:
            rest = bits.cut(at, bits.width - at)
            fmt = self._format_chosen(rest)
            parts.append(Bits.of(self.floating(rest.cut(0, fmt.width), fmt, operand=False)) if fmt
                         else rest.cut(0, min(rest.width, 32)))
            at += parts[-1].width
        return Bits.join(parts)

    def _format_chosen(self, bits: Bits) -> Format | None:
        choices = self._choices_in(bits.cut(0, 1))
        for choice in islice(choices, _MAX_SEARCHED_CHOICES):
            for arm in (choice.if_true, choice.if_false):
                first = arm.runs[0]
                fmt = first.term.type if first.term is not None and not first.start else None
                if isinstance(fmt, Format) and 32 <= fmt.width <= bits.width:
                    return fmt
                choices += self._choices_in(arm.cut(0, 1))
        return None

    def select(self, condition: Bits, if_true: Bits, if_false: Bits) -> Bits:
        if condition.value is not None:
            return if_true if condition.value else if_false
        if condition.runs[0].inverted:
            condition, if_true, if_false = ~condition, if_false, if_true
        test = condition.read(BOOL)
        term = apply("select", test, as_integer(if_true), as_integer(if_false))  # The arms get types when it is read.
        depth = 1 + max((choice.depth for choice in self._choices_in(Bits.join([if_true, if_false]))), default=0)
        self._choices[term] = _Choice(test, if_true, if_false, depth)
        rounded = self._rounded_to_bfloat(test, if_true, if_false)
        return Bits.of(term).put(16, Bits.of(rounded)) if rounded else Bits.of(term)

    def add(self, a: Bits, b: Bits) -> Bits:
        if a.value is not None and b.value is not None:
            return Bits.number(a.value + b.value, a.width)
        total = apply("add", as_integer(a), as_integer(b))
        addends = self._addends_of(a) + self._addends_of(b)
        if len(addends) <= 3:
            self._addends[total] = addends
        return Bits.of(total)

    def converted(self, value: Term, fmt: Format) -> Term:
        """A conversion. Narrowing what was just widened is an identity, apart from its flushes."""
        if fmt.holds(value.format):
            return apply("fpext", value, to=fmt)
        if value.op == "fpext" and value.args[0].type == fmt != BFLOAT:
            mode = self.mode.environment.mode(fmt)
            return value.args[0] if mode.input is mode.output is Denormal.IEEE else apply("canonicalize", value.args[0])
        return apply("fptrunc", value, to=fmt)

    def narrows_without_flush(self, value: Term) -> bool:
        """Whether fptrunc from float to bfloat would flush nothing."""
        environment = self.mode.environment
        return (environment.mode(FLOAT).input is environment.mode(BFLOAT).output is Denormal.IEEE
                or self._never_subnormal(value))

    def _never_subnormal(self, value: Term) -> bool:
        operation = OPERATIONS.get(without_sign_operations(value).op)
        return (operation is not None and operation.kind is Kind.ARITHMETIC
                and (operation.always_flushes or self.mode.environment.mode(value.format).output in _FLUSHING))

    def _choices_in(self, bits: Bits) -> list[_Choice]:
        return [self._choices[run.term] for run in bits.runs if run.term in self._choices]

    def _assuming(self, bits: Bits, condition: Term, truth: bool) -> Bits:
        parts = []
        for run in bits.runs:
            choice = self._choices.get(run.term) if run.term else None
            if choice is None or choice.condition is not condition:
                parts.append(Bits([run]))
                continue
            part = (choice.if_true if truth else choice.if_false).cut(run.start, run.width)
            parts.append(~part if run.inverted else part)
        return Bits.join(parts)

    def _widened(self, bits: Bits, fmt: Format, operand: bool) -> Term | None:
        """A bfloat above sixteen zeros is that number as a float. Unlike fpext, moving it there never flushes."""
        if fmt != FLOAT or bits.value is not None or bits.cut(0, 16).value != 0:
            return None
        narrow = self.floating(bits.cut(16, 16), BFLOAT, operand=False)
        if narrow.op == "bitcast":
            return None
        wide_mode, narrow_mode = self.mode.environment.mode(FLOAT), self.mode.environment.mode(BFLOAT)
        flushes = {narrow_mode.input, wide_mode.output} - {Denormal.IEEE}
        flushed_anyway = operand and flushes == {wide_mode.input} == {Denormal.PRESERVE_SIGN}
        if not flushes or flushed_anyway or self._never_subnormal(narrow):
            return apply("fpext", narrow, to=FLOAT)
        return None

    def _resigned(self, bits: Bits, fmt: Format) -> Term | None:
        """A number that lies inside another type's value, with its sign bit cleared, set or flipped."""
        if len(bits.runs) != 2 or bits.runs[1].width != 1:
            return None
        size, sign = bits.runs
        if size.term is None or size.inverted or size.term.type == fmt or size.start + fmt.width > size.term.type.width:
            return None
        whole = Bits.of(size.term).cut(size.start, fmt.width)
        if sign.term is not None and (~whole).runs[0].cut(fmt.width - 1, 1) != sign:
            return None
        value = self.floating(whole, fmt, operand=False)
        if sign.term is None:
            value = apply("fabs", value)
        return apply("fneg", value) if sign.term or sign.start else value

    def _addends_of(self, bits: Bits) -> list[Bits]:
        term = bits.runs[0].term
        if term in self._addends and bits.runs == Bits.of(term).runs:
            return self._addends[term]
        return [bits]

    def _rounded_to_bfloat(self, test: Term, if_nan: Bits, otherwise: Bits) -> Term | None:
        """Recognises `isnan(x) ? x | quiet : x + 0x7fff + bit 16 of x`, whose upper half is x rounded to bfloat."""
        addends = self._addends_of(otherwise)
        if test.op != "fcmp" or test.detail != "uno" or len(addends) != 3 or otherwise.width != 32:
            return None
        for bits in addends:
            wanted = (bits, Bits.number(0x7fff, 32), bits.cut(16, 1).resized(32))
            rounds = Counter(addend.runs for addend in addends) == Counter(addend.runs for addend in wanted)
            if not rounds or if_nan.runs != (bits | _QUIET_BIT).runs:
                continue
            value, tested = self.floating(bits, FLOAT, operand=False), self.floating(bits, FLOAT)
            same = {without_sign_operations(arg) for arg in test.args} == {without_sign_operations(tested)}
            if same and self.narrows_without_flush(value):
                return apply("fptrunc", value, to=BFLOAT)
        return None


def is_set(bits: Bits) -> Bits:
    """Whether any bit is set."""
    unknown = [run for run in bits.runs if run.term is not None]
    if any(run.term is None and run.start for run in bits.runs) or not unknown:
        return Bits.number(bits.value != 0, 1)
    if len(set(unknown)) == 1 and unknown[0].width == 1:
        return Bits(unknown[:1])
    return Bits.of(comparison("icmp", "ne", as_integer(bits), constant(Integer(bits.width), 0)))
