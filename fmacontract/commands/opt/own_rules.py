"""Users' rules for `--rules`: proved before any is applied, and again in each function that they change."""

from collections.abc import Callable, Iterable, Sequence

from fmacontract.combine.combiner import Combiner
from fmacontract.combine.guards import is_builtin
from fmacontract.combine.situation import Strategy
from fmacontract.frontends.llvm.reader import parse_module
from fmacontract.ir.model import Function, Module
from fmacontract.ir.modes import Mode
from fmacontract.report.results import Status
from fmacontract.rules.model import Rule
from fmacontract.support import files
from fmacontract.support.errors import InputError
from proofs.claims import Effort

SECONDS_PER_FUNCTION = 30.0

RuleSources = files.Source | Iterable[files.Source]


def proved_rules(sources: RuleSources, notes: list[str]) -> list[Rule]:
    """A refuted rule is an error in the file. One that is merely undecided is left out, with a note."""
    if not sources:
        return []
    from fmacontract.commands.prove.soundness import prove_rule
    from fmacontract.rules.reader import load

    proved = []
    for rule in load(sources):
        if rule.expect_refuted:
            continue
        if not rule.is_plain_arithmetic:
            notes.append(f"{rule.file}:{rule.line}: {rule.name} is not applied: opt rewrites only the floating-point "
                         "operations of version 1")
            continue
        judgement = prove_rule(rule)
        if judgement.status is Status.FAULT:
            raise InputError(f"this rule does not hold, so nothing was rewritten\n{judgement.describe()}", rule.file,
                             rule.line)
        if judgement.status is not Status.OK:
            notes.append(f"{rule.file}:{rule.line}: {rule.name} is not applied: it is {judgement.verdict} "
                         f"({judgement.reason})")
            continue
        if rule.ulps is not None:
            notes.append(f"{rule.name} may move a result by {rule.ulps} ulps, which no flag in the IR permits")
        proved.append(rule)
    return proved


def withheld_from(module: Module, mode_of: Callable[[Function], Mode], strategy: Strategy, rules: Sequence[Rule],
                  notes: list[str]) -> set[str]:
    """The functions that may not have the user's rules, because what these make of them is not proved as a whole.

    A rule that holds alone may still expose poison, or give a flag that a neighbour can use.
    """
    if not rules:
        return set()
    from fmacontract.equivalence.checker import judge_functions

    fired, text = _tried(module, mode_of, strategy, rules)
    before, after = (parse_module(side, module.name, whole=True, only=fired) for side in (module.text, text))
    effort = Effort(SECONDS_PER_FUNCTION, shrink=False)
    withheld = set()
    for old, new in zip(before.functions, after.functions, strict=True):
        if old.name not in fired:  # A snippet is read whatever is asked for.
            continue
        names = ", ".join(dict.fromkeys(rule.name for rule in fired[old.name]))
        if any(rule.ulps is not None for rule in fired[old.name]):
            notes.append(f"@{old.name} is not judged as a whole, because a rule with a tolerance changed it ({names})")
            continue
        judgement = judge_functions(old, new, mode_of(old), mode_of(old), effort, diagnose=False)
        if judgement.status is not Status.OK:
            withheld.add(old.name)
            reason = f" ({judgement.reason})" if judgement.reason else ""
            notes.append(f"{module.name}:{old.line}: your rules are not applied to @{old.name}: after {names} the "
                         f"function as a whole is {judgement.verdict}{reason}")
    return withheld


def _tried(module: Module, mode_of: Callable[[Function], Mode], strategy: Strategy,
           rules: Sequence[Rule]) -> tuple[dict[str, list[Rule]], str]:
    """The user's rules that fire in each function, and the text that results. The module stays as it is."""
    trial = parse_module(module.text, module.name, strategy.needs_whole_program)
    combiner, fired = Combiner(trial, strategy, rules), {}
    for function in trial.functions:
        rewriter = combiner.combine(function, mode_of(function))
        rewriter.settle()
        if own := [applied.rule for applied in rewriter.applied if not is_builtin(applied.rule)]:
            fired[function.name] = own
    return fired, combiner.editor.text()
