"""`optimize`: the rewritten IR, and a proved verdict for each rewrite."""

from collections import Counter
from collections.abc import Iterable
from functools import partial
from typing import Unpack

from fmacontract import files
from fmacontract.combine.driver import STRICTFP, Combiner
from fmacontract.combine.own_rules import RuleSources, proved_rules
from fmacontract.combine.pinning import Pinner
from fmacontract.combine.proving import Referee
from fmacontract.combine.rewrites import Rewrite, rewrite_of, witnessed_rewrite
from fmacontract.combine.situation import Strategy
from fmacontract.ir.reader import paused_gc, read_module
from fmacontract.modes import ModeOptions, Modes
from fmacontract.report.text import counted
from fmacontract.results import Report


class Optimized(Report[Rewrite]):
    """The rewrites, in the order of the code. `text` is the new IR and `original` the IR as it was read."""

    def __init__(self, rewrites: Iterable[Rewrite], notes: Iterable[str], file: str, original: str, text: str) -> None:
        super().__init__(rewrites, notes)
        self.file, self.original, self.text = file, original, text

    def summary(self) -> str:
        if not self:
            return f"{self.file}: nothing rewritten; `fmacontract explain` gives the reasons"
        kinds = Counter(rewrite.operation if rewrite.operation in ("fma", "mad") else "other" for rewrite in self)
        verdicts = Counter(rewrite.verdict for rewrite in self)
        functions = len({rewrite.function for rewrite in self})
        return (f"{self.file}: {counted(len(self), 'rewrite')} in {counted(functions, 'function')} "
                f"({_listed(kinds, 'fma', 'mad', 'other')}), all proved ({_listed(verdicts, 'exact', 'allowed')})")

    def diff(self) -> str:
        """The change as a unified diff."""
        from fmacontract.combine.diff import unified_diff

        return unified_diff(self.original, self.text, self.file)

    def dot(self) -> str:
        """Each function's arithmetic before and after, for Graphviz."""
        from fmacontract.combine.dot import before_and_after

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
    rewrites: list[Rewrite] = []
    own_rules = proved_rules(rules, notes)
    with paused_gc():
        module = read_module(source)
        combiner = Combiner(module, strategy, own_rules, partial(Referee, solver=solver))
        pinner = Pinner(combiner.editor)
        for function in module.functions:
            mode = modes.of(function)
            rewriter = combiner.combine(function, mode)
            steps = sorted(rewriter.steps, key=lambda step: step.root.start)
            rewrites += [witnessed_rewrite(step, mode, traced=False) if witnesses else rewrite_of(step)
                         for step in steps]
            rewriter.settle()
            notes += rewriter.notes
            if "strictfp" in function.attributes:
                notes.append(f"@{function.name} is left alone: {STRICTFP}")
            if pin:
                pinner.pin(function, mode, rewriter.made)
        text = combiner.editor.verified_text()
    notes = [*module.notes, *modes.notes, *notes, *pinner.warnings()]
    return Optimized(rewrites, notes, module.name, module.text, text)
