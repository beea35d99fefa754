"""Looks for a witness on a function's own parameters and memory, by running it in both forms."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

from fmacontract.analysis.cancellation import Cancellation
from fmacontract.analysis.candidates import EVERYDAY
from fmacontract.analysis.harms import Examination, Harm, confirms
from fmacontract.analysis.known_calls import call_lanes, shuffled
from fmacontract.analysis.neighbours import users_of
from fmacontract.analysis.witnesses import HarmWitness
from fmacontract.ir.execution.concrete import Bits, Run, StillRunning, UndefinedBehaviour
from fmacontract.ir.execution.loops import Unexecutable
from fmacontract.ir.instructions import Opaque
from fmacontract.ir.model import Instruction, Value
from fmacontract.ir.terms import TermBuilder
from fmacontract.report.judgement import ReportedValue
from semantics.evaluation import evaluate
from semantics.exact import Undecidable, decode
from semantics.formats import Format, Type
from semantics.literals import parse_number
from semantics.multiply_adds import SEEN_THROUGH, fused
from semantics.terms import Term, constant

MAX_STEPS = 1500  # In one run.
MAX_READINGS = 4  # Of the consumer, in one run.
MAX_INPUTS = 32
OBJECT_SIZE = 1 << 20
_THREAD_QUERIES = ("gpu.", "llvm.nvvm.read.ptx.sreg.", "llvm.nvvm.barrier", "llvm.amdgcn.work", "llvm.amdgcn.s.barrier")
_THREAD_NUMBERS = ("tid.", "ctaid.")


class _Setting(NamedTuple):
    """What a run is given: some lanes of parameters and loads, and one number for all other floats and integers."""

    chosen: Mapping[tuple[Value, int], int]
    number: float
    integer: int


class _Enough(Exception):
    """The run has been watched for long enough, or has come to code that is not here."""


class Allowance:
    """The steps left for all runs together."""

    def __init__(self, steps: int) -> None:
        self.steps = steps


def witness_by_running(examination: Examination, harm: Harm, allowance: Allowance) -> HarmWitness | None:
    flow = examination.flow
    lanes = flow.lanes(harm.consumer)
    if harm.observed not in lanes or examination.premised:
        return None
    lane = lanes.index(harm.observed)
    # A compiler takes a root twice: inline, and in the library where that would set errno.
    twins = [user for user in users_of(flow, harm.observed.args[0]) if user.op == harm.observed.op == "sqrt"]
    watched = {harm.consumer, *(flow.origin[twin] for twin in twins if len(lanes) == 1)}
    for setting in _settings(examination, harm):
        if allowance.steps <= 0:
            break
        memory: dict[int, tuple[str, Type, int]] = {}
        runs = []
        for fuses in (False, True):
            run = _WatchedRun(examination, setting, memory, watched, fuses)
            run.watch()
            allowance.steps -= MAX_STEPS - run.steps_left
            runs.append(run)
            if not run.readings:
                break
        if witness := _compared(harm, lane, runs, examination.witnesses.names):
            return witness
    return None


def _compared(harm: Harm, lane: int, runs: Sequence["_WatchedRun"], names: Mapping[str, str]) -> HarmWitness | None:
    type_ = harm.observed.type
    for (unfused, read), (fused_, also_read) in zip(runs[0].readings, runs[-1].readings, strict=False):
        inputs = read | also_read
        if runs[0].function.is_machine_code:
            inputs = dict(sorted(inputs.items()))  # Registers come in the order of their first use.
        if len(inputs) <= MAX_INPUTS and confirms(harm.symptom, type_, unfused[lane], fused_[lane]):
            results = [ReportedValue(type_, (bits[lane],)) for bits in (unfused, fused_)]
            return HarmWitness(inputs, results[0], results[1], harm.observed.label, True, names)
    return None


def _settings(examination: Examination, harm: Harm) -> Iterator[_Setting]:
    builder = examination.flow.builder
    chosen = {builder.inputs[term.detail]: bits for term, bits in harm.given.items()
              if term.op == "input" and term not in builder.fields and term.detail in builder.inputs}
    numbers = [float(decode(term.type, bits)) for term, bits in harm.given.items() if isinstance(term.type, Format)]
    if harm.cancellation is Cancellation.VARIANCE:
        yield from (_Setting({}, number, 1) for number in EVERYDAY[:6])
    for number in dict.fromkeys([1.0, *sorted(numbers, key=abs, reverse=True)[:2]]):
        yield from (_Setting(chosen, number, integer) for integer in (1, 2))


class _WatchedRun(Run):
    """Invents memory as it is read. `memory` keeps each address's name, type and bits for the other form's run."""

    def __init__(self, examination: Examination, setting: _Setting, memory: dict[int, tuple[str, Type, int]],
                 watched: set[Instruction], fuses: bool) -> None:
        super().__init__(examination.flow.function, examination.environment, MAX_STEPS)
        self.examination, self.setting, self.memory, self.fuses = examination, setting, memory, fuses
        self.inputs: dict[str, ReportedValue] = {}
        self.readings: list[tuple[Bits, dict[str, ReportedValue]]] = []  # With the inputs that were read by then.
        self._seen: dict[Instruction, object] = dict.fromkeys(watched)
        self._objects: dict[int, str] = {}

    def watch(self) -> None:
        names, is_machine_code = self.examination.witnesses.names, self.function.is_machine_code

        def home(parameter: Value) -> str:
            """Machine code may read one register both as a pointer and as a number."""
            return parameter.name.partition(".")[0] if is_machine_code else parameter.name

        homes = dict.fromkeys(home(parameter) for parameter in self.function.parameters if parameter.type.is_pointer)
        addresses = {name: self._new_object(names.get(name, name)) for name in homes}
        arguments: dict[Value, Bits] = {}
        for parameter in self.function.parameters:
            if home(parameter) in addresses:
                arguments[parameter] = (addresses[home(parameter)] % (1 << self.scalars(parameter.type)[0].width),)
            elif parameter.type.is_number:
                type_ = parameter.type
                bits = tuple(self._choice(parameter, lane, type_.element) for lane in range(type_.lanes))
                arguments[parameter] = bits
                if parameter.users or not is_machine_code:
                    self.inputs[parameter.name] = ReportedValue(type_.element, bits, type_.is_vector)
        with suppress(_Enough, StillRunning, UndefinedBehaviour, Unexecutable, Undecidable):
            self.call(arguments)

    def observed(self, instruction: Instruction) -> Bits | None:
        for consumer, last in self._seen.items():
            if self.lanes.get(consumer, last) is not last:
                self._seen[consumer] = self.lanes[consumer]
                self.readings.append((self.bits(consumer), dict(self.inputs)))
        if len(self.readings) >= MAX_READINGS:
            raise _Enough
        sides = self.examination.choices.get(instruction)
        return None if sides is None else self._site_bits(instruction, sides[0])

    def _site_bits(self, site: Instruction, side: int) -> Bits:
        terms = []
        for lane in range(site.type.lanes):
            operands = [self._leaf(operand, lane) for operand in site.operands]
            if len(operands) == 2:
                operands[side] = self._product(site.operands[side], lane)
            written = Term(site.op if len(operands) == 2 else "fmuladd", site.type.element, tuple(operands))
            terms.append(fused(written, side) if self.fuses else written)
        return evaluate(terms, {}, self.examination.environment)

    def _product(self, value: Value, lane: int) -> Term:
        wrappers = []
        while isinstance(value, Instruction) and value.op in SEEN_THROUGH:
            wrappers.append(value)
            value = value.operands[0]
        assert isinstance(value, Instruction)
        term = Term(value.op, value.type.element, tuple(self._leaf(factor, lane) for factor in value.operands))
        for wrapper in reversed(wrappers):
            term = Term(wrapper.op, wrapper.type.element, (term,))
        return term

    def _leaf(self, value: Value, lane: int) -> Term:
        bits = self.bits(value)[lane]
        return constant(value.type.element, bits or 0)  # An unused lane may be poison.

    def unknown_memory(self, instruction: Instruction, address: int, type_: Type) -> int:
        if address not in self.memory:
            name = self._name_at(address, type_)
            first = self.bits(instruction.operands[-1])[0] if instruction.op == "load" else None
            lane = (address - first) * 8 // type_.width if first is not None else 0
            bits = self._new_object(name) if instruction.type.is_pointer else self._choice(instruction, lane, type_)
            self.memory[address] = name, type_, bits
        name, known, bits = self.memory[address]
        if known != type_:
            raise _Enough
        if instruction.type.is_pointer:
            self._objects[bits] = name
        else:
            self.inputs[name] = ReportedValue(type_, (bits,))
        return bits

    def unknown_result(self, instruction: Instruction, operands: Sequence[Bits]) -> Bits:
        if (source := shuffled(instruction)) is not None:
            return self.bits(source)
        builder = TermBuilder()
        for operand in instruction.operands:
            if operand.type.is_number:
                builder.bind(operand, [self._leaf(operand, lane) for lane in range(operand.type.lanes)])
        if lanes := call_lanes(instruction, builder):
            return evaluate(lanes, {}, self.examination.environment)
        is_unset = isinstance(instruction, Opaque) and not instruction.operands and instruction.type.is_number
        if is_unset or (instruction.callee or "").startswith(_THREAD_QUERIES):
            return (0,) * len(self.scalars(instruction.type))
        raise _Enough

    def _choice(self, value: Value, lane: int, type_: Type) -> int:
        if (value, lane) in self.setting.chosen:
            return self.setting.chosen[value, lane]
        if isinstance(type_, Format):
            return parse_number(type_, self.setting.number.hex())
        if value.name.startswith(_THREAD_NUMBERS):
            return 0
        return self.setting.integer % (1 << type_.width)

    def _new_object(self, name: str) -> int:
        address = self.reserve(OBJECT_SIZE)
        self._objects[address] = name
        return address

    def _name_at(self, address: int, type_: Type) -> str:
        """As an element of an array of the type that is read."""
        objects = self._objects | {start: symbol for symbol, start in self.addresses.items()}
        start = max((start for start in objects if start <= address < start + OBJECT_SIZE), default=None)
        if start is None:
            raise _Enough
        index, rest = divmod(address - start, type_.width // 8)
        name = f"{objects[start]}[{index}]"
        is_taken = any(name == other for other, _, _ in self.memory.values())
        return f"{objects[start]}+{address - start}" if rest or is_taken else name
