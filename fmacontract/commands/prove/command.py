"""`prove`: chooses the rules, shares them out, and gathers one result for each."""

import math
import os
import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Unpack

from fmacontract.commands.prove.inference import infer as infer_conditions
from fmacontract.commands.prove.results import ListedRule, RuleError, RuleJudgement, RuleOutcome, judgement_for
from fmacontract.commands.prove.soundness import DEFAULT_TIMEOUT, Clock, prove_rule, require_possible
from fmacontract.ir.modes import ModeOptions, Modes
from fmacontract.report.judgement import Judgement
from fmacontract.report.results import Report
from fmacontract.rules.builtin import builtin_rules
from fmacontract.rules.coverage import Coverage, parse_types
from fmacontract.rules.model import Rule
from fmacontract.support.errors import InputError
from fmacontract.support.files import Source
from fmacontract.support.parallel.tasks import Sharing, run_all
from fmacontract.support.parallel.worker import Lost
from proofs.claims import Effort
from semantics.environment import Tininess
from semantics.formats import FLOAT

GRACE_SECONDS = 15.0  # Past the time limit: for starting up and explaining a witness. Then the worker is killed.
LEMMAS = "lemma"


@dataclass(frozen=True)
class _Task:
    rule: Rule | None  # None stands for the lemmas under the normal form.
    coverage: Coverage
    effort: Effort
    infer: bool
    among_files: bool  # Then an impossible rule is one result, and stops no other file.


def prove(sources: Source | Iterable[Source] = (), *, refuted: bool = False, only: Iterable[str] = (),
          infer: bool = False, types: Iterable[str] = (), tininess: Iterable[str] = (),
          timeout: float = DEFAULT_TIMEOUT, emit_smt2: str | os.PathLike[str] | None = None, jobs: int = 1,
          shard: str | None = None, scheduler: str | None = None, progress: bool = False,
          **options: Unpack[ModeOptions]) -> Report[RuleJudgement]:
    """Prove rule files, folders or texts; with none, the built-in rules and the lemmas under the normal form.

    `refuted` keeps only the rules expected to be refuted, and `only` those whose names match one of its patterns.
    `types`, `tininess` and the mode options narrow what is covered. `timeout` is in seconds for each rule.
    """
    if not 0 < timeout < math.inf:
        raise InputError(f"the timeout must be a positive number of seconds, not {timeout}")
    sources, only = _listed(sources), _words(only)
    sharing = Sharing(jobs, shard, scheduler, progress)
    coverage, notes = _coverage(_words(types), _words(tininess), options)
    effort = Effort(timeout=timeout, solver=True)
    errors: list[InputError] = []
    selected = _select(sources, refuted, only, errors)
    among_files = bool(errors) or len({rule.file for rule in selected}) > 1
    rules: list[Rule | None] = []
    for rule in selected:
        if next(coverage.cases(rule), None) or not _is_possible(rule, coverage, effort):
            rules.append(rule)
        else:
            notes.append(f"{rule.name} is left out: it cannot fire in the chosen formats and modes")
    if not (sources or refuted or only):
        rules.append(None)
    tasks = [_Task(rule, coverage, replace(effort, emit_smt2=_query_folder(emit_smt2, rule)), infer, among_files)
             for rule in sharing.own_part(rules)]
    answers = run_all(_run, tasks, sharing, timeout * (1 + infer) + GRACE_SECONDS, "proving")
    results: list[RuleJudgement] = list(map(RuleError.of, errors))
    for task, answer in zip(tasks, answers, strict=True):
        results += _unknown(task, answer) if isinstance(answer, Lost) else answer
    return Report(results, notes)


def list_rules(sources: Iterable[Source], *, refuted: bool, only: Iterable[str]) -> Report[ListedRule | RuleError]:
    errors: list[InputError] = []
    rules = _select(list(sources), refuted, _words(only), errors)
    return Report([*map(RuleError.of, errors), *map(ListedRule, rules)])


def _is_possible(rule: Rule, coverage: Coverage, effort: Effort) -> bool:
    try:
        require_possible(rule, coverage, Clock(effort))
    except InputError:
        return False
    return True


def _listed(sources: Source | Iterable[Source]) -> list[Source]:
    return [sources] if isinstance(sources, str | os.PathLike) else list(sources)


def _words(given: Iterable[str]) -> list[str]:
    return [word.strip() for text in ([given] if isinstance(given, str) else given) for word in text.split(",")]


def _select(sources: list[Source], refuted: bool, patterns: list[str], errors: list[InputError]) -> list[Rule]:
    if sources:
        from fmacontract.rules.reader import load

        rules = [rule for rule in load(sources, errors) if rule.expect_refuted or not refuted]
    else:
        rules = [rule for rule in builtin_rules() if rule.expect_refuted == refuted]
    if not rules and not errors:
        raise InputError("no rule is marked 'expect refuted'")

    def matches(rule: Rule, pattern: str) -> bool:
        return fnmatchcase(rule.name, pattern) or rule.family == pattern

    for pattern in patterns:
        if not errors and not any(matches(rule, pattern) for rule in rules):
            raise InputError(f"no rule is named '{pattern}'; --list shows the names")
    return [rule for rule in rules if not patterns or any(matches(rule, pattern) for pattern in patterns)]


def _coverage(types: list[str], tininess: list[str], options: ModeOptions) -> tuple[Coverage, list[str]]:
    modes = Modes(needs_cpu=False, **options)
    mode = modes.default()
    coverage = Coverage(tininess=mode.tininess, source_flags=mode.flags, langrefs=(mode.environment.langref,),
                        nan_bits=mode.environment.nan_bits)
    formats, integers = parse_types(types)
    coverage = replace(coverage, formats=formats or coverage.formats, integers=integers or coverage.integers)
    if unknown := [name for name in tininess if name not in tuple(Tininess)]:
        raise InputError(f"unknown tininess model '{unknown[0]}': expected {', '.join(Tininess)}")
    if tininess:
        coverage = replace(coverage, tininess=tuple(dict.fromkeys(map(Tininess, tininess))))
    if options.get("denormal_fp_math"):
        coverage = replace(coverage, modes=tuple(mode.environment.denormal.cases()))
    if options.get("denormal_fp_math") or options.get("denormal_fp_math_f32"):
        coverage = replace(coverage, float_modes=tuple(mode.environment.mode(FLOAT).cases()))
    return coverage, list(modes.notes)


def _query_folder(parent: str | os.PathLike[str] | None, rule: Rule | None) -> Path | None:
    if parent is None:
        return None
    folder = Path(parent, re.sub(r"[^\w.-]", ".", rule.name if rule else LEMMAS)).absolute()
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"cannot write: {error.strerror}", os.fspath(parent)) from None
    return folder


def _run(task: _Task) -> list[RuleJudgement]:
    if task.rule is None:
        return _prove_lemmas(task.effort)
    try:
        result = prove_rule(task.rule, task.coverage, task.effort)
    except InputError as error:
        if not task.among_files:
            raise
        return [RuleError.of(error, task.rule.name)]
    if task.infer:
        result = replace(result, inferred=infer_conditions(task.rule, task.coverage, task.effort))
    return [result]


def _prove_lemmas(effort: Effort) -> list[RuleJudgement]:
    from proofs.smt.lemmas import prove_lemmas

    outcomes = {"exact": RuleOutcome.PROVED, "allowed": RuleOutcome.PROVED, "wrong": RuleOutcome.REFUTED}
    return [RuleJudgement(f"{LEMMAS}/{name}", verdict.kind, tuple(map(str, verdict.licences)), str(verdict.method),
                          reason=verdict.reason, scope="a lemma under the normal form", claim="lemma",
                          outcome=outcomes.get(verdict.kind, RuleOutcome.UNDECIDED))
            for name, verdict in prove_lemmas(effort)]


def _unknown(task: _Task, lost: Lost) -> list[RuleJudgement]:
    if task.rule is None:
        return [RuleJudgement(LEMMAS, "unknown", reason=lost.reason, claim="lemma")]
    return [judgement_for(task.rule, Judgement(task.rule.name, "unknown", reason=lost.reason), RuleOutcome.UNDECIDED)]
