"""`check` on IR: each function against its partner."""

from collections.abc import Iterable, Iterator

from fmacontract.commands.check.causes import with_cause
from fmacontract.commands.check.pairing import function_pairs, module_pairs
from fmacontract.commands.check.passes import check_dump
from fmacontract.equivalence.batches import judge_all
from fmacontract.equivalence.questions import Pair
from fmacontract.frontends.llvm.dumps import is_dump
from fmacontract.frontends.llvm.reader import IR_SUFFIXES, module_of
from fmacontract.ir.model import Module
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
    if target is not None:
        for old, new in module_pairs(source, target):
            entries += _entries(old, new, modes, notes)
    else:
        for document in map(files.read, files.expand(source, *IR_SUFFIXES)):
            if is_dump(document.data):
                entries += check_dump(document, modes, effort, sharing, notes)
            else:
                module = module_of(document, whole=True)
                entries += _entries(module, module, modes, notes)
    pairs = [entry for entry in entries if isinstance(entry, Pair)]
    judgements = judge_all(pairs, effort, sharing)
    answers = (with_cause(judgement, pair, effort) for judgement, pair in zip(judgements, pairs, strict=True))
    return Report([next(answers) if isinstance(entry, Pair) else entry for entry in entries], notes + modes.notes)


def _entries(old: Module, new: Module, modes: Modes, notes: list[str]) -> Iterator[Pair | Judgement]:
    notes += old.notes + new.notes
    for before, after in function_pairs(old, new, notes):
        if after is None:
            yield Judgement(before.name, "unsupported", reason=f"{new.name} does not define this function",
                            file=old.name, line=before.line)
        else:
            yield Pair(before, after, modes.of(before), modes.of(after))
