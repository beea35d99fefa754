"""Users' rules for `--rules`: read, and proved before any is applied."""

from collections.abc import Iterable

from fmacontract.report.results import Status
from fmacontract.rules.model import Rule
from fmacontract.support import files
from fmacontract.support.errors import InputError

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
