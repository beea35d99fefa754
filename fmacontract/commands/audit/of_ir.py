"""Rates the sites of LLVM IR that each CPU would fuse."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from typing import Any

from fmacontract.analysis.kinds import KINDS, gravity, kind_of
from fmacontract.analysis.sites import licensed_sites
from fmacontract.combine.plans import Plan, plans
from fmacontract.commands.audit.reporter import Ratings, Reporter, SiteLabel
from fmacontract.ir.model import Function, Instruction, Module
from fmacontract.ir.modes import Mode, Modes
from fmacontract.ir.places import Place
from fmacontract.report.text import counted
from fmacontract.targets.cpus import architecture_of
from semantics.flags import CONTRACT

ANY_CPU = "any"
UNFUSED = "unfused"
MAX_ANCESTORS = 24


class _ModesForNamedCpu(Modes):
    """Elsewhere a function's own CPU wins over --mcpu."""

    def of(self, function: Function) -> Mode:
        if function.attributes.get("target-cpu") in (None, self.options.get("mcpu")):
            return super().of(function)
        kept = {name: text for name, text in function.attributes.items() if not name.startswith("target-")}
        return super().of(replace(function, attributes=kept))


class IrAuditor:
    """`options` are the mode options, but for the CPU."""

    def __init__(self, reporter: Reporter, cpus: Sequence[str], any_cpu: bool, options: dict[str, Any]) -> None:
        self.reporter, self.cpus, self.any_cpu, self.options = reporter, cpus, any_cpu, options

    def audit(self, module: Module, fp_contract: str | None = None) -> None:
        """`fp_contract` is the back end's setting, where the compiler's command is known."""
        fp_contract = self.options.get("fp_contract") or fp_contract or self._usual_contraction(module)
        all_modes = self._modes(module, self.options | {"fp_contract": fp_contract})
        by_cpu = [self._rate(module, modes) for modes in all_modes]
        cpu_name = cache(self._cpu_name)
        rated = {site for ratings in by_cpu for site in ratings}
        for site in sorted(rated, key=lambda site: site.start):
            harms = [harm for ratings in by_cpu if (harm := ratings.get(site))]
            if not harms and not self.reporter.lists_low:
                self.reporter.unlisted += 1
                continue
            cpus = {cpu_name(modes, site.function): _rating(ratings, site)
                    for modes, ratings in zip(all_modes, by_cpu, strict=True) if self._applies(modes, site.function)}
            label = SiteLabel(site.function.name, site.name, module.name, site.line)
            if harms:
                place = site.place or _latest_source_place(site)
                self.reporter.add_harm(label, place, cpus, site, max(harms, key=gravity))
            else:
                self.reporter.add_low(label, site.place, cpus)
        self.reporter.notes += [*module.notes, *(note for modes in all_modes for note in modes.notes)]
        self._advise(module, all_modes, rated, is_setting_known=fp_contract is not None)

    def _usual_contraction(self, module: Module) -> str | None:
        # Triton leaves the triple out.
        is_for_nvidia = not module.triple and any(name.startswith("llvm.nvvm.") for name in module.symbols)
        if architecture_of(module.triple) != "nvptx" and not is_for_nvidia:
            return None
        self.reporter.notes.append("NVPTX IR is rated as with --fp-contract=fast, since Triton and clang leave fusion "
                                   "to the back end and ptxas; pass --fp-contract=on if yours does not")
        return "fast"

    def _modes(self, module: Module, options: dict[str, Any]) -> list[Modes]:
        """The file's own CPU, and each that the user names."""
        own = {function.attributes.get("target-cpu") for function in module.functions} - {None}
        named: list[Modes] = [_ModesForNamedCpu(needs_cpu=False, mcpu=cpu, **options) for cpu in self.cpus]
        return named if self.cpus and own <= set(self.cpus) else [Modes(needs_cpu=False, **options), *named]

    def _applies(self, modes: Modes, function: Function) -> bool:
        return bool(modes.options.get("mcpu") or not self.cpus or "target-cpu" in function.attributes)

    def _cpu_name(self, modes: Modes, function: Function) -> str:
        target = modes.of(function).target
        return ANY_CPU if self.any_cpu or target.assumed else str(target)

    def _rate(self, module: Module, modes: Modes) -> Ratings:
        ratings: Ratings = {}
        predicted = None
        for function in module.functions:
            if not self._applies(modes, function):
                continue
            mode = modes.of(function)
            if self.any_cpu or mode.target.assumed:
                plan = Plan(licensed_sites(function, mode.flags))
            else:
                predicted = plans(module, modes) if predicted is None else predicted
                plan = predicted[function]
            split = [call for call in function.instructions()
                     if call.op == "fmuladd" and call.is_arithmetic and call not in plan.choices]
            ratings |= dict.fromkeys(plan.others)
            ratings |= self.reporter.rate(function, plan.choices, mode.environment, split)
        return ratings

    def _advise(self, module: Module, all_modes: list[Modes], rated: set[Instruction], is_setting_known: bool) -> None:
        """Says what was assumed, and why a short report may not be good news."""
        notes, gaps, functions = self.reporter.notes, self.reporter.gaps, module.functions
        if not self.any_cpu and not self.cpus and any(all_modes[0].of(f).target.assumed for f in functions):
            notes.append("no CPU is named: rating every site that some CPU may fuse (choose one with --mcpu)")
        licensed = {site for f in functions for site in licensed_sites(f, all_modes[0].of(f).flags)}
        self.reporter.spared += len(licensed - rated)
        if any("optnone" in function.attributes and _multiplies(function) for function in functions):
            gaps.append(f"{module.name} is not optimised, so the sites and consumers that inlining brings together "
                        "are not seen: compile with -O2")
        if licensed or is_setting_known or any(map(_speaks_of_fusion, functions)):
            return
        if unlicensed := sum(len(licensed_sites(function, CONTRACT)) for function in functions):
            gaps.append(f"{module.name} licenses no fusion, so its {counted(unlicensed, 'multiply-add')} went "
                        "unrated: pass --fp-contract=fast if your back end runs with it, and =on if not")


def _latest_source_place(site: Instruction) -> Place | None:
    """For a site that was merged from two lines, and so has none: that of the last instruction that feeds it."""
    near = [site]
    for instruction in near:
        if len(near) < MAX_ANCESTORS:
            near += [operand for operand in instruction.operands if isinstance(operand, Instruction)]
    earlier = [other for other in near if other.line < site.line and other.place]
    return max(earlier, key=lambda other: other.line).place if earlier else None


def _rating(ratings: Ratings, site: Instruction) -> str:
    return KINDS[kind_of(ratings[site])].severity if site in ratings else UNFUSED


def _multiplies(function: Function) -> bool:
    return any(instruction.op in ("fmul", "fmuladd") for instruction in function.instructions())


def _speaks_of_fusion(function: Function) -> bool:
    """Whether its writer chose where to fuse, as `opt` does."""
    return any("contract" in instruction.flags for instruction in function.instructions())
