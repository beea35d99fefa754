"""What a proof leaves out, and why there is none."""

from fmacontract.equivalence.evidence import quoted
from fmacontract.equivalence.headers import Mismatch
from fmacontract.equivalence.observations import Aspect, escaping_flag
from fmacontract.equivalence.questions import Question
from fmacontract.equivalence.witnesses import UNROLLINGS
from fmacontract.ir.execution.events import EventKind
from fmacontract.ir.execution.signatures import TYPE_TAGS
from fmacontract.ir.instructions import Call, Opaque
from fmacontract.ir.model import Function, Instruction
from semantics.terms import Term, ordered


def objection(question: Question) -> str:
    """Why a proof of the claim would not settle the matter, if it would not. Raises Mismatch."""
    source, seen = question.source, question.observations
    if instruction := question.observer.added_promise:
        raise Mismatch(f"only the target has an attribute, flag or metadata on {quoted(instruction)}")
    makes_calls = any(event.kind is EventKind.CALL for event in source.events) or any(
        need.call for need in source.needs
    )
    if makes_calls and question.pair.source_mode.environment != question.pair.target_mode.environment:
        raise Mismatch("the denormal modes differ, which may change what a call does")
    if escaping := escaping_flag(seen):
        flag, where = escaping
        return f"only the target has {flag} on a value that escapes at {quoted(where.instruction)}"
    if _reuses_undef(question):
        return "the target uses a value made from undef twice, and each use may differ"
    if _thaws(question):
        return "the target may give undef where the source gives one frozen value"
    return ""


def _reuses_undef(question: Question) -> bool:
    """Unless the source computes that result in just the same way."""
    reusing = question.target.undefs.reusing([each.target for each in question.observations])
    pairs = [(each.source, each.target) for each in question.observations if each.target in reusing]
    undefs = question.source.undefs.uses | question.target.undefs.uses
    shapes: dict[object, int] = {}
    numbers: dict[Term, int] = {}
    for term in ordered([side for pair in pairs for side in pair]):
        shape = term.op, term.type, term.detail, term.flags, term.rounding, term in undefs
        numbers[term] = shapes.setdefault((shape, *(numbers[arg] for arg in term.args)), len(shapes))
    return any(numbers[ours] != numbers[theirs] for ours, theirs in pairs)


def _thaws(question: Question) -> bool:
    source, target, seen = question.source.undefs, question.target.undefs, question.observations
    theirs = target.tainted([each.target for each in seen])
    ours = source.tainted([each.source for each in seen]) if theirs else set()
    fixed = [each.source for each in seen if each.target in theirs and each.source not in ours]
    return any(term.op == "freeze" and term not in source.uses for term in ordered(fixed))


def scope_of(question: Question) -> str:
    notes = ["each loop is proved by induction"] if question.has_loops else []
    if question.target.needs and _type_tags(question.pair.target) - _type_tags(question.pair.source):
        notes.append("the target's new !tbaa tags are taken on trust")
    return "; ".join(notes)


def _type_tags(function: Function) -> set[str]:
    return {digest for instruction in function.instructions()
            for kind, digest in instruction.qualifiers.annotations.items() if kind in TYPE_TAGS}


def why_open(question: Question, failure: str) -> str:
    """For a pair neither proved nor refuted. Raises Mismatch if an instruction without a model is the cause."""
    claim = question.claim(question.excuse)
    for side, roots in ((question.target, claim.target), (question.source, claim.source)):
        causes = [side.unmodelled[term] for term in ordered(roots) if term in side.unmodelled] + side.unmodelled_events
        if causes:
            raise Mismatch(f"the result may depend on {causes[0].op}, which has no model: {quoted(causes[0])}")
    reasons = [_unmatched_event(question) or failure]
    reasons.append("no input was found that shows a difference")
    if question.has_loops:
        reasons.append(f"loops were tried by induction, and unrolled up to {UNROLLINGS[-1]} times")
    return "; ".join(filter(None, reasons))


def _unmatched_event(question: Question) -> str:
    never = question.fold.false
    for seen in question.observations:
        if seen.aspect is not Aspect.HAPPENING or never not in (seen.source, seen.target):
            continue
        side = "source" if seen.target is never else "target"
        if seen.kind in (EventKind.LOOP_ENTRY, EventKind.LOOP_REPEAT):
            return f"the {side}'s loop at line {seen.instruction.line} has no partner with the same phis"
        if _lacks_model(seen.instruction):
            raise Mismatch(f"only the {side} has {quoted(seen.instruction)} at that point, and it has no model")
        return f"only the {side} has {quoted(seen.instruction)} at that point"
    return ""


def _lacks_model(instruction: Instruction) -> bool:
    return isinstance(instruction, Opaque) or (isinstance(instruction, Call) and instruction.intrinsic is not None)
