"""`hunt`: shares the batches out, and merges what they find into one result for each cause and target."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Unpack

from fmacontract.commands.hunt.causes import FaultCause, Harvest, examine
from fmacontract.commands.hunt.space import FamilySlice, bundled, plan
from fmacontract.equivalence.compiled.compilers import Compiler
from fmacontract.equivalence.compiled.results import CompilerJudgement
from fmacontract.equivalence.compiled.subjects import require_lifter
from fmacontract.ir.modes import ModeOptions, Modes
from fmacontract.report.results import Report
from fmacontract.report.text import counted
from fmacontract.support.errors import InputError
from fmacontract.support.parallel.tasks import Sharing, run_within
from fmacontract.support.parallel.worker import Lost

DEFAULT_BUDGET = 60.0
BATCH_TIMEOUT = 600.0


@dataclass(frozen=True)
class Miscompilation(CompilerJudgement):
    """`name` is the cause."""

    target: str = ""
    expressions: int = 0  # How many of those tried showed it.

    def to_json(self) -> dict[str, Any]:
        return super().to_json() | {"target": self.target, "expressions": self.expressions}

    def headline(self) -> str:
        return f"{self.verdict} on {self.target}, in {counted(self.expressions, 'expression')}"

    def details(self) -> list[str]:
        return [*self.report.lines(), ""] if self.report else super().details()


def hunt(cpus: str | Sequence[str] = (), *, budget: float = DEFAULT_BUDGET, limit: int | None = None, seed: int = 0,
         llc_path: str | None = None, jobs: int = 1, shard: str | None = None, scheduler: str | None = None,
         progress: bool = False, **options: Unpack[ModeOptions]) -> Report[Miscompilation]:
    """Compile small multiply-add expressions for each CPU, and report what is miscompiled, by cause.

    Stops after `budget` seconds or `limit` expressions. A denormal option fixes the mode; otherwise it varies.
    `jobs` 0 is one process for each core.
    """
    sharing = Sharing(jobs, shard, scheduler, progress)
    if limit is not None and limit < 1:
        raise InputError(f"the limit must be at least 1 expression, not {limit}")
    if not 0 < budget < math.inf:
        raise InputError(f"the budget must be a positive number of seconds, not {budget}")
    names = dict.fromkeys([cpus] if isinstance(cpus, str) else cpus) or [options.get("mcpu")]
    settled = [Modes(needs_cpu=False, **(options | {"mcpu": cpu})) for cpu in names]
    modes = [each.default() for each in settled]
    for mode in modes:
        require_lifter(mode)
    varies = not (options.get("denormal_fp_math") or options.get("denormal_fp_math_f32"))
    bundles = sharing.own_part(bundled(plan(modes, varies, seed, limit)))
    compiler = Compiler(llc_path)
    tasks = [(batches, compiler) for batches in bundles]
    finished = run_within(examine, tasks, sharing, BATCH_TIMEOUT, "hunting", budget)
    faults, verdicts = _merged([(bundles[index], finished[index]) for index in sorted(finished)])
    if bundles and not finished:
        raise InputError(f"nothing was checked within {budget:g} s; raise --budget")
    tally = ", ".join(f"{count:,} {verdict}" for verdict, count in verdicts.most_common())
    summary = f"tried {verdicts.total():,} expressions: {tally or 'none in this shard'}"
    return Report(faults, [*(note for each in settled for note in each.notes), summary])


def _merged(harvests: list[tuple[list[FamilySlice], Harvest | Lost]]) -> tuple[list[Miscompilation], Counter[str]]:
    verdicts: Counter[str] = Counter()
    hits: Counter[tuple[str, str]] = Counter()
    causes: dict[tuple[str, str], FaultCause] = {}
    for batches, harvest in harvests:
        if isinstance(harvest, Lost):
            count, name = sum(map(len, batches)), harvest.reason
            harvest = Harvest(Counter(unknown=count), {name: FaultCause(name, CompilerJudgement(name, "unknown"), 0)},
                              Counter({name: count}))
        verdicts += harvest.verdicts
        for name, cause in harvest.causes.items():
            key = str(batches[0].mode.target), name
            hits[key] += harvest.hits[name]
            causes[key] = min(causes.get(key, cause), cause, key=lambda found: found.size)
    ranked = sorted(causes, key=lambda key: (key[0], causes[key].size, key[1]))
    faults = [Miscompilation(**vars(causes[key].example), target=key[0], expressions=hits[key]) for key in ranked]
    return faults, verdicts
