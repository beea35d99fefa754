"""Runs the combiner over the functions of a module."""

from collections.abc import Container, Sequence
from functools import cache

from fmacontract.combine.guards import Shortlists
from fmacontract.combine.matching import RuleIndex
from fmacontract.combine.referee import Referee
from fmacontract.combine.rewriter import Rewriter, Rulebook
from fmacontract.combine.situation import Policy, Strategy
from fmacontract.frontends.llvm.editing import Editor
from fmacontract.ir.model import Function, Module
from fmacontract.ir.modes import Mode
from fmacontract.rules.builtin import builtin_rules
from fmacontract.rules.model import Rule

STRICTFP = "the function is strictfp: its rounding mode and exceptions are observable"


def rule_index(own: Sequence[Rule] = ()) -> RuleIndex:
    """The user's rules come first."""
    return RuleIndex([rule for rule in (*own, *builtin_rules()) if not rule.expect_refuted])


@cache
def library_index() -> RuleIndex:
    return rule_index()


class Combiner:
    """Changes the module's graph in place; `editor.text()` then gives the new IR.

    The functions named in `withheld` get only the built-in rules.
    """

    def __init__(self, module: Module, strategy: Strategy, own_rules: Sequence[Rule] = (),
                 withheld: Container[str] = (), solver: bool = False) -> None:
        self.editor = Editor(module)
        self._strategy, self._solver = strategy, solver
        self._index = rule_index(own_rules) if own_rules else library_index()
        self._withheld = withheld
        self._rulebooks: dict[tuple[Mode, RuleIndex], Rulebook] = {}

    def combine(self, function: Function, mode: Mode) -> Rewriter:
        """Makes every decision. The caller may look at them, and must then `settle()`."""
        index = library_index() if function.name in self._withheld else self._index
        rulebook = self._rulebooks.get((mode, index))
        if rulebook is None:
            shortlists = Shortlists(index, mode, self._strategy)
            rulebook = self._rulebooks[mode, index] = Rulebook(index, shortlists, Referee(mode, self._solver), {})
        rewriter = Rewriter(function, mode, self._strategy, rulebook, self.editor)
        if "strictfp" in function.attributes:
            return rewriter
        if self._strategy.policy is Policy.SAFE:
            from fmacontract.combine.safe import take_precautions

            take_precautions(rewriter)
        rewriter.lower()
        if self._strategy.policy is Policy.FEWEST:
            from fmacontract.combine.fewest import fuse_fewest

            fuse_fewest(rewriter)
        rewriter.run_rounds()
        return rewriter
