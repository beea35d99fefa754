"""`check` on IR: each function against its partner."""

from collections.abc import Iterable

from fmacontract.commands.check.pairing import Pair, function_pairs, module_pairs
from fmacontract.equivalence.alignment import align
from fmacontract.equivalence.answers import answer
from fmacontract.equivalence.questions import Question, pose
from fmacontract.equivalence.surroundings import Mismatch, Surroundings
from fmacontract.ir.modes import Modes
from fmacontract.report.judgement import Judgement
from fmacontract.report.results import Report
from fmacontract.support import files
from fmacontract.support.parallel.tasks import Sharing, run_all
from fmacontract.support.parallel.worker import Lost
from proofs.claims import Effort
from semantics.terms import paused_gc

# A worker may put three claims to the prover and then seek remedies, before it counts as hung.
_TIMEOUTS_PER_WORKER = 5
_START_UP_SECONDS = 30


def check_modules(source: files.Source | Iterable[files.Source], target: files.Source | None, modes: Modes,
                  effort: Effort, sharing: Sharing) -> Report[Judgement]:
    notes: list[str] = []
    entries: list[Question | Judgement] = []
    with paused_gc():
        for old, new in module_pairs(source, target):
            notes += old.notes + new.notes
            surroundings = Surroundings(old, new)
            entries += [_posed(pair, new.name, surroundings, modes) for pair in function_pairs(old, new, notes)]
    answers = iter(_answers([entry for entry in entries if isinstance(entry, Question)], effort, sharing))
    return Report([next(answers) if isinstance(entry, Question) else entry for entry in entries], notes + modes.notes)


def _posed(pair: Pair, target_file: str, surroundings: Surroundings, modes: Modes) -> Question | Judgement:
    source, target = pair
    try:
        if target is None:
            raise Mismatch(f"{target_file} does not define this function")
        return pose(align(source, target, surroundings), modes.of(source), modes.of(target))
    except Mismatch as mismatch:
        return Judgement(source.name, "unsupported", reason=str(mismatch), file=source.module.name,
                         line=mismatch.line or source.line)


def _answers(questions: list[Question], effort: Effort, sharing: Sharing) -> list[Judgement]:
    tasks = [(question, effort) for question in questions]
    if sharing.jobs == 1 or len(tasks) <= 1:
        return list(map(answer, tasks))
    found = run_all(answer, tasks, sharing, effort.timeout * _TIMEOUTS_PER_WORKER + _START_UP_SECONDS, "checking")
    return [Judgement(question.name, "unknown", reason=result.reason, file=question.file, line=question.line)
            if isinstance(result, Lost) else result for question, result in zip(questions, found, strict=True)]
