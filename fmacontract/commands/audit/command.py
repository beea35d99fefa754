"""`audit`: rates every site of some modules, on one or more CPUs."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

from fmacontract.analysis.harms import Hazard, find_hazards
from fmacontract.analysis.sites import licensed_sites
from fmacontract.commands.audit.baseline import baseline_text, read_baseline
from fmacontract.commands.audit.findings import KINDS, SEVERITIES, Finding, finding_at, kind_of
from fmacontract.commands.audit.plans import Plan, plans
from fmacontract.frontends.llvm.reader import IR_SUFFIXES, paused_gc, read_module
from fmacontract.ir.model import Instruction, Module
from fmacontract.ir.modes import Modes
from fmacontract.report.results import Report
from fmacontract.report.text import counted
from fmacontract.support import files
from fmacontract.support.errors import InputError

NEVER = "never"
ANY_CPU = "any"
UNFUSED = "unfused"

Ratings = dict[Instruction, Hazard | None]


class Audit(Report[Finding]):
    """Every site, in the order of the text. A notebook shows those above `low`."""

    def _repr_html_(self) -> str:
        from fmacontract.report.html import table

        return table([finding.to_display() for finding in self.listed()], (self.summary(), *self.notes))

    def listed(self, show_all: bool = False) -> list[Finding]:
        """What a reader should see. Unrolling and inlining copy a source line, and one copy says it all."""
        if show_all:
            return list(self)
        first: dict[object, Finding] = {}
        for number, finding in enumerate(self):
            if finding.fails or (finding.severity != "low" and not finding.in_baseline):
                first.setdefault((finding.source or number, finding.kind), finding)
        return list(first.values())

    def summary(self) -> str:
        counts = Counter(finding.severity for finding in self)
        accepted = sum(finding.in_baseline for finding in self)
        return (f"{counted(len(self), 'site')}: " + ", ".join(f"{counts[name]} {name}" for name in SEVERITIES[::-1])
                + f"; {accepted} in the baseline" * bool(accepted))


def audit(sources: files.Source | Iterable[files.Source], *, mcpu: str | Sequence[str] | None = None,
          any_cpu: bool = False, fail_on: str = "medium", baseline: files.Source | None = None,
          write_baseline: files.Source | None = None, **options: Any) -> Audit:
    """Rate each site that the target may fuse as `high`, `medium` or `low`.

    Several CPUs are compared, in place of those that the functions name. With `any_cpu`, or where no CPU is named,
    every site that the flags license is rated. The other keywords are the mode options.
    """
    if fail_on not in (*SEVERITIES, NEVER):
        raise InputError(f"--fail-on: unknown severity '{fail_on}': expected high, medium, low or {NEVER}")
    cpus = list(dict.fromkeys(mcpu.split(",") if isinstance(mcpu, str) else mcpu or ()))
    all_modes = [Modes(needs_cpu=False, mcpu=cpu, **options) for cpu in cpus or [""]]
    accepted = read_baseline(baseline) if baseline is not None else Counter()
    findings: list[Finding] = []
    notes: list[str] = []
    with paused_gc():
        for source in files.expand(sources, *IR_SUFFIXES):
            module = read_module(source)
            notes += module.notes
            findings += _audit_module(module, all_modes, any_cpu, notes)
    notes += [note for modes in all_modes for note in modes.notes]

    if write_baseline is not None:
        files.write(write_baseline, baseline_text(findings))
        accepted = Counter(finding.fingerprint for finding in findings if finding.fingerprint)
    failing = SEVERITIES[SEVERITIES.index(fail_on):] if fail_on != NEVER else ()
    for i, finding in enumerate(findings):
        if finding.fingerprint and accepted[finding.fingerprint] > 0:
            accepted[finding.fingerprint] -= 1
            findings[i] = replace(finding, in_baseline=True)
        elif finding.severity in failing:
            findings[i] = replace(finding, fails=True)
    if stale := accepted.total():
        notes.append(f"not found this time: {counted(stale, 'finding')} of the baseline")
    return Audit(findings, notes)


def _audit_module(module: Module, all_modes: list[Modes], any_cpu: bool, notes: list[str]) -> list[Finding]:
    if len(all_modes) > 1:
        for function in module.functions:
            if [name for name in ("target-cpu", "target-features") if function.attributes.pop(name, None)]:
                notes.append('the CPUs being compared replace "target-cpu" and "target-features" in the file')
    by_cpu = [_rate(module, modes, any_cpu) for modes in all_modes]
    notes += _advice(module, all_modes, any_cpu, {site for ratings in by_cpu for site in ratings})
    findings = []
    for site in sorted({site for ratings in by_cpu for site in ratings}, key=lambda site: site.start):
        cpus = {}
        for modes, ratings in zip(all_modes, by_cpu, strict=True):
            target = modes.of(site.function).target
            name = ANY_CPU if any_cpu or target.assumed else str(target)
            cpus[name] = _severity(ratings[site]) if site in ratings else UNFUSED
        worst = max((ratings.get(site) for ratings in by_cpu), key=lambda hazard: SEVERITIES.index(_severity(hazard)))
        findings.append(finding_at(site, worst, cpus))
    return findings


def _severity(hazard: Hazard | None) -> str:
    return KINDS[kind_of(hazard)][0] if hazard else "low"


def _rate(module: Module, modes: Modes, any_cpu: bool) -> Ratings:
    ratings: Ratings = {}
    predicted = None
    for function in module.functions:
        mode = modes.of(function)
        if any_cpu or mode.target.assumed:
            plan = Plan(licensed_sites(function, mode.flags))
        else:
            predicted = plans(module, modes) if predicted is None else predicted
            plan = predicted[function]
        split = [call for call in function.instructions()
                 if call.op == "fmuladd" and call.is_arithmetic and call not in plan.choices]
        ratings |= dict.fromkeys([*plan.choices, *plan.others])
        ratings |= find_hazards(function, plan.choices, mode.environment, split)
    return ratings


def _advice(module: Module, all_modes: list[Modes], any_cpu: bool, rated: set[Instruction]) -> list[str]:
    """Says what was assumed, and why a short report may not be good news."""
    advice = []
    if not any_cpu and any(modes.of(function).target.assumed for modes in all_modes for function in module.functions):
        advice.append("no CPU is named: rating every site that some CPU may fuse (choose one with --mcpu)")
    licensed = {site for function in module.functions
                for site in licensed_sites(function, all_modes[0].of(function).flags)}
    if spared := len(licensed - rated):
        advice.append(f"{module.name}: not fused on this target: {counted(spared, 'licensed site')}; --any-cpu rates "
                      "those too")
    if module.functions and not licensed and not rated and all_modes[0].options.get("fp_contract") != "fast":
        advice.append(f"{module.name} licenses no fusion; pass --fp-contract=fast if your back end runs with it")
    return advice
