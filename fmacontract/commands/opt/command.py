"""`optimize`: the rewritten IR, and a proved verdict for each rewrite."""

from collections import Counter
from collections.abc import Iterable
from functools import cached_property
from typing import Unpack

from fmacontract.combine.combiner import STRICTFP, Combiner
from fmacontract.combine.pinning import Pinner
from fmacontract.combine.referee import UNPROVED
from fmacontract.combine.rewriter import AppliedRule
from fmacontract.combine.situation import FUSED_OPERATIONS, Strategy
from fmacontract.commands.opt.own_rules import RuleSources, proved_rules, withheld_from
from fmacontract.commands.opt.rewrites import Rewrite, rewrite_of, witnessed_rewrite
from fmacontract.frontends.llvm.reader import read_module
from fmacontract.ir.model import Instruction, Module
from fmacontract.ir.modes import Mode, ModeOptions, Modes
from fmacontract.report.results import Report
from fmacontract.report.text import counted
from fmacontract.support import files
from semantics.terms import paused_gc


class Optimized(Report[Rewrite]):
    """The rewrites, in the order of the code. `text` is the new IR and `original` the IR as it was read."""

    def __init__(self, steps: list[tuple[AppliedRule, Mode]], witnesses: bool, notes: Iterable[str], module: Module,
                 text: str) -> None:
        self._steps, self._witnesses = steps, witnesses
        self.notes = tuple(dict.fromkeys(notes))
        self.file, self.original, self.text = module.name, module.text, text

    @cached_property
    def results(self) -> tuple[Rewrite, ...]:  # type: ignore[override]
        """Written out only when asked for: most runs want just the text."""
        steps = sorted(self._steps, key=lambda entry: entry[0].root.start)
        return tuple(witnessed_rewrite(step, mode, traced=False) if self._witnesses else rewrite_of(step)
                     for step, mode in steps)

    def summary(self) -> str:
        steps = [step for step, _ in self._steps]
        if not steps:
            return f"{self.file}: nothing rewritten; `fmacontract explain` gives the reasons"
        kinds = Counter(op if (op := step.operation) in FUSED_OPERATIONS else "other" for step in steps)
        verdicts = Counter(step.verdict.kind for step in steps)
        functions = len({step.root.function for step in steps})
        return (f"{self.file}: {counted(len(steps), 'rewrite')} in {counted(functions, 'function')} "
                f"({_listed(kinds, 'fma', 'mad', 'other')}), all proved ({_listed(verdicts, 'exact', 'allowed')})")

    def diff(self) -> str:
        """The change as a unified diff."""
        from fmacontract.commands.opt.diff import unified_diff

        return unified_diff(self.original, self.text, self.file)

    def dot(self) -> str:
        """Each function's arithmetic before and after, for Graphviz."""
        from fmacontract.commands.opt.dot import before_and_after

        return before_and_after(self.original, self.text)


def _listed(counts: Counter[str], *order: str) -> str:
    return ", ".join(f"{counts[name]} {name}" for name in order if counts[name])


def optimize(source: files.Source, *, policy: str = "llvm", strict: bool = False, pin: bool = False,
             solver: bool = False, rules: RuleSources = (), witnesses: bool = False,
             **options: Unpack[ModeOptions]) -> Optimized:
    """Choose fma, mad or a multiply and an add for each site of a module, and apply what is proved.

    `witnesses` also looks, for each `allowed` rewrite, for an input on which the bits differ.
    """
    modes, strategy = Modes(**options), Strategy.named(policy, strict)
    notes: list[str] = []
    steps: list[tuple[AppliedRule, Mode]] = []
    unproved: list[tuple[Instruction, str]] = []
    own_rules = proved_rules(rules, notes)
    with paused_gc():
        module = read_module(source, strategy.needs_whole_program)
        withheld = withheld_from(module, modes.of, strategy, own_rules, notes)
        combiner = Combiner(module, strategy, own_rules, withheld, solver)
        pinner = Pinner(combiner.editor)
        for function in module.functions:
            mode = modes.of(function)
            rewriter = combiner.combine(function, mode)
            steps += [(step, mode) for step in rewriter.applied]
            rewriter.settle()
            notes += rewriter.notes
            unproved += [(site, reason) for site, reason in rewriter.refusals.items() if reason.endswith(UNPROVED)]
            if "strictfp" in function.attributes:
                notes.append(f"@{function.name} is left alone: {STRICTFP}")
            if pin:
                pinner.pin(function, mode, rewriter.made)
        text = combiner.editor.verified_text()
    if unproved:
        site, reason = unproved[0]
        others = f" (and likewise at {counted(len(unproved) - 1, 'more site')})" if unproved[1:] else ""
        notes.append(f"{module.name}:{site.line}: {reason}, so it was not applied{others}")
    notes = [*module.notes, *modes.notes, *notes, *pinner.warnings()]
    return Optimized(steps, witnesses, notes, module, text)
