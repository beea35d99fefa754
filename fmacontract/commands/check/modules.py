"""`check` on IR: each function against its partner."""

from collections.abc import Iterable

from fmacontract.commands.check.pairing import function_pairs, module_pairs
from fmacontract.equivalence.batches import judge_all
from fmacontract.equivalence.questions import Pair
from fmacontract.ir.modes import Modes
from fmacontract.report.judgement import Judgement
from fmacontract.report.results import Report
from fmacontract.support import files
from fmacontract.support.parallel.tasks import Sharing
from proofs.claims import Effort


def check_modules(source: files.Source | Iterable[files.Source], target: files.Source | None, modes: Modes,
                  effort: Effort, sharing: Sharing) -> Report[Judgement]:
    notes: list[str] = []
    entries: list[Pair | Judgement] = []
    for old, new in module_pairs(source, target):
        notes += old.notes + new.notes
        for before, after in function_pairs(old, new, notes):
            if after is None:
                entries.append(Judgement(before.name, "unsupported", reason=f"{new.name} does not define this function",
                                         file=old.name, line=before.line))
            else:
                entries.append(Pair(before, after, modes.of(before), modes.of(after)))
    answers = iter(judge_all([entry for entry in entries if isinstance(entry, Pair)], effort, sharing))
    return Report([next(answers) if isinstance(entry, Pair) else entry for entry in entries], notes + modes.notes)
