"""The `check` of the Python API."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Unpack

from fmacontract import files
from fmacontract.checking.alignment import align
from fmacontract.checking.answers import answer
from fmacontract.checking.pairing import Pair, function_pairs, module_pairs
from fmacontract.checking.questions import Question, pose
from fmacontract.checking.surroundings import Mismatch, Surroundings
from fmacontract.errors import InputError
from fmacontract.judgement import Judgement
from fmacontract.modes import ModeOptions, Modes
from fmacontract.parallel.tasks import Sharing, run_all
from fmacontract.parallel.worker import Lost
from fmacontract.results import Report
from proofs.claims import Effort
from semantics.terms import paused_gc

ASSEMBLY_SUFFIXES = (".s", ".S", ".asm", ".ptx")
# A worker may put three claims to the prover and then seek remedies, before it counts as hung.
_TIMEOUTS_PER_WORKER = 5
_START_UP_SECONDS = 30


def check(source: files.Source | Iterable[files.Source], target: files.Source | None = None, *, llc: bool = False,
          llc_path: str | None = None, timeout: float = Effort.timeout, solver: bool = False,
          emit_smt2: str | os.PathLike[str] | None = None, jobs: int = 1, progress: bool = False,
          **options: Unpack[ModeOptions]) -> Report[Judgement]:
    """Judge @tgt against @src in each source, or each function of `target` against its namesake in `source`.

    With `llc` or `llc_path`, or where `target` is a file of assembly, judge that compiled code against the IR.
    `timeout` is in seconds for each function. `jobs` 0 is one process for each core.
    """
    if not timeout > 0:
        raise InputError(f"--timeout must be above 0 seconds, not {timeout:g}")
    sharing = Sharing(jobs, progress=progress)
    effort = Effort(timeout, solver=solver or emit_smt2 is not None, emit_smt2=_folder(emit_smt2))
    is_assembly = target is not None and os.fspath(target).endswith(ASSEMBLY_SUFFIXES)
    if llc or llc_path or is_assembly:
        if target is not None and (llc or llc_path):
            raise InputError("--llc compiles the target itself, so give only the source")
        from fmacontract.backends.validation import check_compiler

        return check_compiler(source, Modes(**options), llc_path=llc_path, assembly=target, effort=effort)
    modes, notes = Modes(needs_cpu=False, **options), list[str]()
    entries: list[Question | Judgement] = []
    with paused_gc():
        for old, new in module_pairs(source, target):
            notes += old.notes + new.notes
            surroundings = Surroundings(old, new)
            entries += [_posed(pair, new.name, surroundings, modes) for pair in function_pairs(old, new, notes)]
    answers = iter(_answers([entry for entry in entries if isinstance(entry, Question)], effort, sharing))
    return Report([next(answers) if isinstance(entry, Question) else entry for entry in entries], notes + modes.notes)


def _folder(path: str | os.PathLike[str] | None) -> Path | None:
    if path is None:
        return None
    try:
        Path(path).mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"cannot make this folder: {error.strerror}", os.fspath(path)) from None
    return Path(path).absolute()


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
