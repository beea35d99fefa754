"""A verdict on a claim, told in terms of the two functions."""

from dataclasses import replace

from fmacontract.equivalence.observations import Aspect, Observation
from fmacontract.equivalence.questions import Question
from fmacontract.equivalence.skeleton.proving import copied
from fmacontract.equivalence.witnesses import Scenario
from fmacontract.ir.execution.addresses import Whereabouts
from fmacontract.ir.execution.events import EventKind
from fmacontract.ir.model import Instruction
from fmacontract.report.judgement import Judgement, ReportedValue, Trace, judgement_of
from proofs.verdicts import Verdict, Witness
from semantics.evaluation import evaluate
from semantics.integers import as_signed
from semantics.operations import OPERATIONS, Kind
from semantics.terms import Term, inputs_of, ordered

_MAX_QUOTED = 80


def quoted(instruction: Instruction) -> str:
    text = " ".join(instruction.text.split()) or instruction.op
    return f"'{text if len(text) <= _MAX_QUOTED else text[:_MAX_QUOTED] + '...'}' (line {instruction.line})"


def told(question: Question, verdict: Verdict, scenario: Scenario | None = None, scope: str = "") -> Judgement:
    """A witness is an input of the scenario's claim or, without one, of the question's."""
    source, witness = question.pair.source, verdict.witness
    seen = question.observations
    ours, theirs = tuple(each.source for each in seen), tuple(each.target for each in seen)
    if question.faults:
        ours, theirs = (*ours, question.fold.false), (*theirs, question.fold.poison(question.fold.false.type))
    if witness is None:
        return judgement_of(source.name, question.between((), ()), verdict, scope=scope, file=source.module.name,
                            line=source.line)
    shown = question.between(ours, theirs)
    shown = scenario.placed(shown) if scenario else replace(shown, target=copied(shown.target))
    result = question.result_lanes()
    is_vector = len(result) == len(ours) and (len(result) > 1 or source.return_type.is_vector) and (
        (len({term.type for term in ours}) == 1 and not source.module.is_snippet) or _is_one_vector(result))
    judgement = judgement_of(
        source.name,
        shown,
        verdict,
        vector=is_vector,
        diagnose=question.pair.diagnose and not verdict.proved,
        file=source.module.name,
        line=source.line,
    )
    assert judgement.witness
    reader = _Reader(question, witness, scenario)
    example = replace(judgement.witness, inputs=reader.inputs([ours[witness.output], theirs[witness.output]]))
    if question.source.one_lane:
        example = replace(example, source=_spread(example.source, source.return_type.lanes),
                          target=_spread(example.target, source.return_type.lanes))
    # A remedy is proved for the values shown, which are all that matters only where nothing else happens.
    remedies = judgement.remedies if question.is_realistic and not question.faults else ()
    return replace(judgement, witness=example, trace=judgement.trace and _without_plumbing(judgement.trace),
                   remedies=remedies, scope="; ".join(filter(None, (scope, reader.place()))))


def _is_one_vector(result: list[Observation]) -> bool:
    return len({seen.instruction for seen in result}) == 1 and result[0].instruction.type.is_vector


def _spread(value: ReportedValue, lanes: int) -> ReportedValue:
    return replace(value, lanes=value.lanes * lanes)


def _without_plumbing(trace: Trace) -> Trace:
    """Leaves out the steps that no instruction spells."""
    source, target = (tuple(step for step in steps if step.operation not in ("poison_if", "is_poison") and (
        step.name or step.operation not in OPERATIONS or OPERATIONS[step.operation].kind is not Kind.BITS))
        for steps in (trace.source, trace.target))
    return replace(trace, source=source, target=target)


class _Reader:
    def __init__(self, question: Question, witness: Witness, scenario: Scenario | None) -> None:
        self.question, self.witness, self.scenario = question, witness, scenario

    def bits(self, *terms: Term) -> tuple[int | None, ...]:
        placed = self.scenario.with_addresses(terms) if self.scenario else terms
        inputs = dict.fromkeys(inputs_of(placed), 0) | self.witness.inputs
        found = evaluate(placed, inputs, self.witness.environment)
        return tuple(None if term.op == "input" and term.detail in self.witness.poisoned else bits
                     for term, bits in zip(placed, found, strict=True))

    def inputs(self, differing: list[Term]) -> dict[str, ReportedValue]:
        """Every parameter, then the memory and the results of calls that the runs read."""
        execution, world = self.question.source, self.question.world
        values = {}
        for parameter, lanes in execution.arguments_given.items():
            if len({lane.type for lane in lanes}) == 1:
                value = ReportedValue(lanes[0].type, self.bits(*lanes), parameter.type.is_vector or len(lanes) > 1)
                values[parameter.name] = _spread(value, parameter.type.lanes) if execution.one_lane else value
        known = {
            lane
            for lanes in execution.arguments_given.values()
            if len({lane.type for lane in lanes}) == 1
            for lane in lanes
        }
        conditions = [seen.condition for seen in self.question.observations]
        read = set(ordered([*differing, *conditions, self.question.excuse, *self.question.faults]))
        for cell in world.cells:
            known.update(term for term in ordered([cell.value]) if term in world.applications)
            if cell.value in read:
                name = self._named(cell.location) + (f" after call {cell.version}" if cell.version else "")
                values.setdefault(name, ReportedValue(cell.value.type, self.bits(cell.value)))
        for term in ordered(differing):
            if term.op == "input" and term not in known:
                values.setdefault(term.detail, ReportedValue(term.type, self.bits(term)))
        return values

    def _named(self, location: Whereabouts) -> str:
        (bits,) = self.bits(self.question.world.addresses.offset_of(location))
        if location.allocation is None:
            return f"*{bits or 0:#x}"
        offset = as_signed(bits or 0, location.varying.type.width)
        return f"*({location.allocation.name}{offset:+})" if offset else f"*{location.allocation.name}"

    def place(self) -> str:
        question = self.question
        if self.witness.output == len(question.observations):
            causes = (cause for condition, cause in question.faults.items() if self.bits(condition) != (0,))
            cause = next(causes, None)
            return "only the target's behaviour is undefined" + (f", at {quoted(cause)}" if cause else "")
        seen = question.observations[self.witness.output]
        if seen.location:
            return f"the difference is in {self._named(seen.location)}, at {quoted(seen.instruction)}"
        if seen.aspect is Aspect.HAPPENING:
            return f"only one side reaches {quoted(seen.instruction)}"
        is_only_result = len({each.instruction for each in question.result_lanes()}) == 1
        return (
            ""
            if seen.kind is EventKind.RETURN and is_only_result
            else f"the difference is at {quoted(seen.instruction)}"
        )
