"""Judges many pairs of functions of LLVM IR, in several processes if that is asked for."""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from fmacontract.equivalence.checker import judge_pair
from fmacontract.equivalence.questions import Pair
from fmacontract.frontends.llvm.reader import parse_module
from fmacontract.ir.model import Function, Module
from fmacontract.ir.modes import Mode
from fmacontract.report.judgement import Judgement
from fmacontract.support.parallel.tasks import Sharing, run_all
from fmacontract.support.parallel.worker import Lost
from proofs.claims import Effort

# After its own time a judgement may still seek remedies, and a new worker has to start and read the functions.
_TIMEOUTS_PER_WORKER = 3
_START_UP_SECONDS = 30


class _Side(NamedTuple):
    """A function as a worker can be sent it."""

    file: str
    text: str
    datalayout: str
    wanted: frozenset[str]  # The functions of the text that the caller has read.
    name: str
    mode: Mode


def judge_all(pairs: Sequence[Pair], effort: Effort, sharing: Sharing) -> list[Judgement]:
    """Each function's module must have been read from its `text`."""
    if sharing.jobs == 1 or len(pairs) <= 1:
        return [judge_pair(pair, effort) for pair in pairs]
    modules = {function.module for pair in pairs for function in (pair.source, pair.target)}
    wanted = {module: frozenset(function.name for function in module.functions) for module in modules}

    def side(function: Function, mode: Mode) -> _Side:
        module = function.module
        return _Side(module.name, module.text, module.datalayout, wanted[module], function.name, mode)

    tasks = [(side(pair.source, pair.source_mode), side(pair.target, pair.target_mode), effort) for pair in pairs]
    found = run_all(_judge_one, tasks, sharing, effort.timeout * _TIMEOUTS_PER_WORKER + _START_UP_SECONDS, "checking")
    return [_lost(pair.source, result) if isinstance(result, Lost) else result
            for pair, result in zip(pairs, found, strict=True)]


def _lost(source: Function, lost: Lost) -> Judgement:
    return Judgement(source.name, "unknown", reason=lost.reason, file=source.module.name, line=source.line)


def _judge_one(task: tuple[_Side, _Side, Effort]) -> Judgement:
    old, new, effort = task
    source, target = (_read(side.file, side.text, side.datalayout, side.wanted).function(side.name)
                      for side in (old, new))
    return judge_pair(Pair(source, target, old.mode, new.mode), effort)


@lru_cache(maxsize=2)
def _read(file: str, text: str, datalayout: str, wanted: frozenset[str]) -> Module:
    return parse_module(text, file, whole=True, only=wanted, datalayout=datalayout)
