"""Judges what passes did to functions: each change alone, and a function's changes together."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, fields, replace

from fmacontract.commands.check.causes import with_cause
from fmacontract.commands.check.results import PassJudgement
from fmacontract.equivalence.batches import judge_all
from fmacontract.equivalence.questions import Pair
from fmacontract.frontends.llvm.dumps import Change
from fmacontract.frontends.llvm.reader import parse_module
from fmacontract.ir.instructions import Call
from fmacontract.ir.model import Function, GlobalAddress
from fmacontract.ir.modes import Modes
from fmacontract.report.judgement import Judgement
from fmacontract.report.results import Status
from fmacontract.report.text import counted
from fmacontract.support.parallel.tasks import Sharing
from proofs.claims import Effort

_PARTIAL = "the dump lacks this function's metadata and call attributes; -print-module-scope prints them"


@dataclass(frozen=True)
class ChangeJudge:
    file: str
    modes: Modes
    effort: Effort
    sharing: Sharing

    def each(self, changes: Sequence[Change]) -> list[Judgement]:
        """One for each change, in order."""
        groups: dict[tuple[str, str], list[Change]] = {}
        for change in changes:
            groups.setdefault((change.before.module, change.after.module), []).append(change)
        pairs: dict[Change, Pair] = {}
        for group in groups.values():
            pairs.update(zip(group, self._pairs(group), strict=True))
        judgements = judge_all([pairs[change] for change in changes], self.effort, self.sharing)
        return [with_cause(_weighed(judgement, change, pairs[change]), pairs[change], self.effort)
                for change, judgement in zip(changes, judgements, strict=True)]

    def _pairs(self, changes: list[Change]) -> list[Pair]:
        """Of changes between the same two versions of a module."""
        names = [change.function for change in changes]
        modules = (parse_module(version.module, self.file, whole=True, only=set(names))
                   for version in (changes[0].before, changes[0].after))
        before, after = ({function.name: function for function in module.functions} for module in modules)
        return [Pair(before[name], after[name], self.modes.of(before[name]), self.modes.of(after[name]))
                for name in names]

    def by_function(self, changes: Iterable[Change]) -> dict[str, PassJudgement]:
        """Each function's first wrong change or, failing that, its first that is not proved."""
        changes = list(changes)
        steps: dict[str, list[tuple[Change, Judgement]]] = {}
        for change, judgement in zip(changes, self.each(changes), strict=True):
            steps.setdefault(change.function, []).append((change, judgement))
        return {name: _summarised(own) for name, own in steps.items()}


def _weighed(judgement: Judgement, change: Change, pair: Pair) -> Judgement:
    """A difference is no fault of the pass if it may rest on something that the two functions alone do not show."""
    is_partial = change.before.is_partial or change.after.is_partial
    doubt = _PARTIAL if is_partial else ""
    if change.is_interprocedural and _leans_on_its_module(pair.source):
        doubt = "the pass may have used what it knows of the function's callers, callees or private globals"
    if doubt and judgement.verdict == "wrong":
        return Judgement(judgement.name, "unknown", reason=f"the two differ when taken alone, but {doubt}",
                         file=judgement.file, line=judgement.line)
    if is_partial and judgement.status is Status.OK:
        return replace(judgement, scope=f"judged as printed: {_PARTIAL}")
    return judgement


def _leans_on_its_module(function: Function) -> bool:
    module, instructions = function.module, function.instructions()
    callees = {call.callee for call in instructions if isinstance(call, Call) and call.callee in module.symbols}
    variables = {operand.symbol for instruction in instructions for operand in instruction.operands
                 if isinstance(operand, GlobalAddress) and operand.symbol in module.globals}
    return (function.is_private or not callees <= module.declarations.keys()
            or any(module.symbols[name].is_private and not module.symbols[name].is_constant for name in variables))


def _summarised(steps: list[tuple[Change, Judgement]]) -> PassJudgement:
    unproved = [step for step in steps if step[1].status is not Status.OK]
    if not unproved:
        return _proved([judgement for _, judgement in steps])
    change, judgement = next((step for step in unproved if step[1].verdict == "wrong"), unproved[0])
    others = dict.fromkeys(other.by for other, _ in unproved if other is not change)
    scope = f"by {change.by}, change {steps.index((change, judgement)) + 1} of {len(steps)}"
    if others:
        scope += f"; also not proved: {', '.join(others)}"
    return replace(blaming(judgement, change), scope=scope)


def blaming(judgement: Judgement, change: Change | None) -> PassJudgement:
    known = {field.name: getattr(judgement, field.name) for field in fields(Judgement)}
    if change is None:
        return PassJudgement(**known)
    return PassJudgement(**known, by=change.by, before=change.before.definition, after=change.after.definition)


def _proved(steps: list[Judgement]) -> PassJudgement:
    """What each version permits, the one before it permits."""
    scopes = dict.fromkeys([f"proved pass by pass, in {counted(len(steps), 'change')}",
                            *(step.scope for step in steps if step.scope)])
    return PassJudgement(steps[0].name, "allowed" if any(step.verdict == "allowed" for step in steps) else "exact",
                         tuple(dict.fromkeys(licence for step in steps for licence in step.licences)),
                         "+".join(dict.fromkeys(part for step in steps for part in step.method.split("+"))),
                         scope="; ".join(scopes), file=steps[0].file)
