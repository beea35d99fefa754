"""`explain --matrix`: each site's decision across denormal modes, fma speeds and contraction, or across CPUs."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import Any, NamedTuple

from fmacontract.combine.combiner import Combiner
from fmacontract.combine.situation import Strategy
from fmacontract.commands.explain.decisions import UNFUSED, SiteDecision, SiteResult, decide_function, place_of
from fmacontract.commands.opt.own_rules import withheld_from
from fmacontract.frontends.llvm.reader import parse_module
from fmacontract.ir.model import Function, Module
from fmacontract.ir.modes import Mode, ModeOptions, Modes
from fmacontract.report.results import Report
from fmacontract.rules.model import Rule
from fmacontract.targets.cpus import Target, resolve_target
from semantics.environment import FLUSH, IEEE

# Where no CPU is named: two real ones that have a mad, so that every outcome can appear.
FAST_CPU, SLOW_CPU = "gfx906", "fiji"


class MatrixCell(NamedTuple):
    decision: str
    verdict: str | None
    reason: str


@dataclass(frozen=True)
class MatrixRow(SiteResult):
    """`cells` has one entry for each column: a CPU's name, or such as `flush/fast fma/strict`."""

    cells: dict[str, MatrixCell]

    def to_json(self) -> dict[str, Any]:
        return {**super().to_json(), "cells": {column: cell._asdict() for column, cell in self.cells.items()}}

    def to_row(self) -> dict[str, Any]:
        return {"function": self.function, "line": self.line, "site": f"%{self.value} = {self.site}",
                **{column: cell.decision for column, cell in self.cells.items()}}


class Matrix(Report[MatrixRow]):
    """`columns` are headings from the widest to the narrowest. `targets` says what fast and slow fma stand for."""

    def __init__(self, rows: Iterable[MatrixRow], notes: Iterable[str], columns: Sequence[tuple[str, ...]],
                 targets: Iterable[str]) -> None:
        super().__init__(rows, notes)
        self.columns, self.targets = tuple(columns), tuple(dict.fromkeys(targets))


class _Column(NamedTuple):
    headings: tuple[str, ...]
    mode_of: Callable[[Function], Mode]


def explain_matrix(modules: Iterable[Module], cpus: Sequence[str], strategy: Strategy, rules: Sequence[Rule],
                   options: ModeOptions, notes: list[str]) -> Matrix:
    across_cpus = len(cpus) > 1
    modes = Modes(needs_cpu=False, **options | {"mcpu": cpus[0] if len(cpus) == 1 else None})
    columns = [_cpu_column(cpu, modes) for cpu in dict.fromkeys(cpus)] if across_cpus else _mode_columns(modes)
    rows: list[MatrixRow] = []
    targets = []
    for module in modules:
        notes += module.notes
        rows += _rows(module, columns, strategy, rules, notes)
        for function in module.functions:
            if not across_cpus:
                targets.append(_describe(modes.of(function).target))
            elif "target-cpu" in function.attributes:
                notes.append('each column\'s CPU takes the place of "target-cpu" and "target-features"')
    ignored = [name for name in ("denormal_fp_math", "denormal_fp_math_f32", "fp_contract") if options.get(name)]
    if ignored and not across_cpus:
        notes.append(f"the columns set the modes, in place of --{', --'.join(ignored).replace('_', '-')}")
    # Across CPUs, --mattr goes to each CPU that has the feature.
    notes += [note for note in modes.notes if not (across_cpus and note.startswith("--mattr"))]
    return Matrix(rows, notes, [column.headings for column in columns], targets)


def _cpu_column(cpu: str, modes: Modes) -> _Column:
    target = Modes(mcpu=cpu, mattr=modes.options.get("mattr")).default().target
    return _Column((cpu,), lambda function: replace(modes.of(function), target=target))


def _mode_columns(modes: Modes) -> list[_Column]:
    def column(denormals: str, speed: str, contraction: str) -> _Column:
        def mode_of(function: Function) -> Mode:
            mode = modes.of(function)
            return replace(mode, target=_with_speed(mode.target, speed == "fast fma"),
                           environment=replace(mode.environment, denormal=FLUSH if denormals == "flush" else IEEE,
                                               denormal_f32=None),
                           fp_contract="on" if contraction == "strict" else "fast")

        return _Column((denormals, speed, contraction), mode_of)

    return [column(*headings)
            for headings in product(("flush", "ieee"), ("fast fma", "slow fma"), ("strict", "contract"))]


def _stands_in(target: Target) -> bool:
    return target.assumed and target.arch in ("generic", "amdgcn")


def _with_speed(target: Target, fast: bool) -> Target:
    return resolve_target(None, FAST_CPU if fast else SLOW_CPU) if _stands_in(target) else target.with_fma_speed(fast)


def _describe(target: Target) -> str:
    return f"{FAST_CPU} and {SLOW_CPU}" if _stands_in(target) else f"{target} with and without fast fma"


def _rows(module: Module, columns: Sequence[_Column], strategy: Strategy, rules: Sequence[Rule],
          notes: list[str]) -> list[MatrixRow]:
    found: dict[int, dict[str, SiteDecision]] = {}  # By where the site starts in the text.
    for column in columns:
        copy = parse_module(module.text, module.name, strategy.needs_whole_program)
        combiner = Combiner(copy, strategy, rules, withheld_from(module, column.mode_of, strategy, rules, notes))
        for function in copy.functions:
            for decision in decide_function(combiner, function, column.mode_of(function), notes):
                found.setdefault(decision.site.start, {})["/".join(column.headings)] = decision
    names = ["/".join(column.headings) for column in columns]
    rows = []
    for _, decisions in sorted(found.items()):
        # An unfused site shows all of its products; a fused one shows only the one that was taken.
        shown = max(decisions.values(), key=lambda decision: len(decision.formula))
        rows.append(MatrixRow(*place_of(shown), {name: _cell(decisions.get(name)) for name in names}))
    return rows


def _cell(decision: SiteDecision | None) -> MatrixCell:
    if decision is None:
        return MatrixCell(UNFUSED, None, "not a site here")
    verdicts = {step.verdict.kind for step in decision.steps}
    return MatrixCell(decision.outcome, next((kind for kind in ("allowed", "exact") if kind in verdicts), None),
                decision.reason)
