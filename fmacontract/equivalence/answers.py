"""The prover's verdict on a claim, turned into one on the functions."""

from dataclasses import replace

from fmacontract.equivalence.caveats import poisoned
from fmacontract.equivalence.questions import Question
from fmacontract.equivalence.visibility import in_classes
from fmacontract.report.judgement import Judgement, judgement_of
from proofs.claims import Claim, Effort
from proofs.prover import judge
from proofs.verdicts import Exact, Unknown, Verdict, Witness, Wrong
from semantics.evaluation import Undecidable, permitted
from semantics.formats import BOOL
from semantics.terms import Term, apply, constant, inputs_of

STRUCTURAL = "structural"  # The method where no arithmetic is left to compare.


def answer(task: tuple[Question, Effort]) -> Judgement:
    question, effort = task
    claim, scope = question.claim, question.scope
    outputs = tuple(range(len(claim.source)))
    verdict = judge(claim, effort) if outputs else Exact(STRUCTURAL)
    if isinstance(verdict, Wrong) and question.preconditions:
        claim = replace(claim, assumptions=question.preconditions)
        verdict, scope = judge(claim, effort), _joined(scope, "for the parameters that nofpclass allows")
    if verdict.proved and not question.preconditions_bind and not judge(_with_poison(question), effort).proved:
        verdict = Unknown(verdict.method, reason="the arithmetic agrees where nofpclass holds, but elsewhere the "
                                                 "parameter is only poison, and the source may not show it")
    if isinstance(verdict, Wrong) and question.certain != outputs:
        part = replace(claim, source=tuple(claim.source[i] for i in question.certain),
                       target=tuple(claim.target[i] for i in question.certain))
        if question.certain and isinstance(narrower := judge(part, effort), Wrong):
            claim, verdict, outputs = part, narrower, question.certain
        else:
            verdict = _undecided(verdict, "the two sides differ on this input, but the function may never produce it, "
                                          "or never show the difference")
    if isinstance(verdict, Wrong) and verdict.witness and _source_may_be_undefined(question, verdict.witness):
        verdict = _undecided(verdict, "the two sides differ on this input, but noundef or nofpclass may leave the "
                                      "source undefined there")
    if verdict.proved and question.caveat:
        verdict = Unknown(verdict.method, reason=f"the arithmetic agrees, but {question.caveat}")
    if verdict.witness and question.places:
        scope = _joined(scope, f"the difference is at {question.places[outputs[verdict.witness.output]]}")
    judgement = judgement_of(question.name, claim, verdict, parameters=question.parameters,
                             vector=question.vector and len(outputs) == len(question.claim.source),
                             diagnose=not verdict.proved, scope=scope, file=question.file, line=question.line)
    return _with_relevant_inputs(judgement, question, claim, verdict.witness)


def _with_poison(question: Question) -> Claim:
    broken: dict[str, Term] = {}
    for condition in question.preconditions:
        (name,) = inputs_of([condition])
        fails = apply("xor", condition, constant(BOOL, 1))
        broken[name] = apply("or", broken[name], fails) if name in broken else fails
    return poisoned(question.claim, broken)


def _joined(first: str, second: str) -> str:
    return f"{first}; {second}" if first else second


def _undecided(verdict: Verdict, reason: str) -> Unknown:
    return Unknown(verdict.method, witness=verdict.witness, reason=reason)


def _source_may_be_undefined(question: Question, witness: Witness) -> bool:
    if not (question.poison_is_undefined or question.excluded):
        return False
    source = question.claim.source
    try:
        outcomes = permitted(source, dict.fromkeys(inputs_of(source), 0) | witness.inputs, witness.environment)
    except Undecidable:
        return True
    return any(question.poison_is_undefined if bits is None
               else index in question.excluded and in_classes(source[index].format, bits, question.excluded[index])
               for outcome in outcomes for index, bits in enumerate(outcome))


def _with_relevant_inputs(judgement: Judgement, question: Question, claim: Claim, witness: Witness | None) -> Judgement:
    """Real code has hundreds of loads; show the parameters, and those that reach the difference."""
    if witness is None or judgement.witness is None or question.vector:
        return judgement
    relevant = {*question.parameters, *inputs_of([claim.source[witness.output], claim.target[witness.output]])}
    inputs = {name: value for name, value in judgement.witness.inputs.items() if name in relevant}
    return replace(judgement, witness=replace(judgement.witness, inputs=inputs))
