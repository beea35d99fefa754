"""`prove --infer`: the weakest flags under which a rewrite holds, in each format and mode.

The rule's own flags and its guards on formats and modes are set aside; its other guards stay. More flags on the
source only permit more, so a choice that is refuted rules out every part of it.
"""

import time
from collections.abc import Iterable
from dataclasses import replace
from itertools import combinations

from fmacontract.commands.prove.results import Inference
from fmacontract.commands.prove.soundness import Clock
from fmacontract.rules.coverage import Coverage
from fmacontract.rules.guards import ROUNDING, VALUE_TESTS, WIDTH
from fmacontract.rules.instances import claim_of
from fmacontract.rules.model import Node, Rule, Setting, nodes_under, spelled
from proofs.cases import cases_of
from proofs.claims import Claim, Effort
from proofs.decision import Proof, Refutation, Stages
from proofs.smt.solvers import Budget
from proofs.verdicts import Allowed, Exact, Unknown, Wrong
from semantics.environment import FLUSH, IEEE
from semantics.flags import FAST, FLAG_NAMES
from semantics.operations import OPERATIONS

LICENSING_FLAGS = tuple(flag for flag in FLAG_NAMES if flag != "afn")
SHARE_PER_TRY = 0.05

Choice = frozenset[tuple[str, str]]  # Pairs of a node's name and a flag on it.


def infer(rule: Rule, coverage: Coverage, effort: Effort) -> tuple[Inference, ...]:
    if not rule.has_floats:
        return ()
    kept = (*VALUE_TESTS, WIDTH, ROUNDING)
    rule = replace(rule, requires=tuple(guard for guard in rule.requires
                                        if any(test.name in kept for test in guard.tests)))
    clock = Clock(replace(effort, solver=False, brute_force=False, emit_smt2=None))
    inferences = []
    for wide, narrow in coverage.format_pairs(rule):
        # Of the 81 pairs of modes, those that differ are tried only as hardware has them.
        environments = [environment for environment in coverage.environments(wide, narrow)
                        if environment.denormal_f32 is None or len(coverage.float_modes) == 1
                        or {environment.denormal, environment.denormal_f32} == {IEEE, FLUSH}]
        modes: dict[tuple[Choice, str, bool], list[str]] = {}
        for environment in environments:
            settings = [setting for setting in coverage.settings(rule, wide, narrow, [environment])
                        if claim_of(rule, setting)]
            for finding in _Search(rule, settings, coverage, clock).weakest() if settings else ():
                modes.setdefault(finding, []).append(str(environment))
        for (choice, verdict, weakest), names in modes.items():
            flags = tuple(flag for flag in LICENSING_FLAGS if any(flag == chosen for _, chosen in choice))
            formats = Setting(wide, narrow, environments[0]).formats
            inferences.append(Inference(formats, spelled(_copy(rule.source, choice)), flags, tuple(names),
                                        verdict, weakest, every_mode=len(names) == len(environments) > 1))
    return tuple(inferences)


def _with_flags(rule: Rule, choice: Choice) -> Rule:
    """The rule with just these flags on its source, and none on its target."""
    return replace(rule, source=_copy(rule.source, choice), target=_copy(rule.target, frozenset()))


def _copy(root: Node, choice: Choice) -> Node:
    copies: dict[Node, Node] = {}
    for node in nodes_under([root]):
        flags = node.flags - FAST | {flag for name, flag in choice if name == node.name}
        copies[node] = replace(node, args=tuple(copies[arg] for arg in node.args), flags=flags)
    return copies[root]


class _Search:
    """Most choices are refuted or proved in a millisecond. Only the rest go to the solver."""

    def __init__(self, rule: Rule, settings: list[Setting], coverage: Coverage, clock: Clock) -> None:
        self.rule, self.settings, self.coverage, self.clock = rule, settings, coverage, clock
        self.names = [node.name for node in nodes_under([rule.source])
                      if node.args and not OPERATIONS[node.op].is_on_integers]
        self.tried: dict[Choice, bool | None] = {}

    def weakest(self) -> list[tuple[Choice, str, bool]]:
        """Each least set of flags that suffices, placed on as few operations as will do."""
        if self.holds(frozenset()):
            verdicts = (self.clock.judge(claim, SHARE_PER_TRY, witnesses=False, brute_force=False)
                        for claim in self.claims(frozenset()))
            is_exact = all(isinstance(verdict, Exact) for verdict in verdicts)
            return [(frozenset(), Exact.kind if is_exact else Allowed.kind, True)]
        # Reassoc bounds no error, so it is the last resort.
        found = self.least(set()) or self.least({"reassoc"})
        if not found:
            hopeless = self.holds(self.everywhere(LICENSING_FLAGS)) is False
            return [(frozenset(), Wrong.kind if hopeless else Unknown.kind, False)]
        return [self.thinned(self.everywhere(flags)) for flags in found]

    def least(self, base: set[str]) -> list[set[str]]:
        """The least sets of other flags that suffice beside `base`."""
        others = [flag for flag in LICENSING_FLAGS if flag != "reassoc"]
        if self.holds(self.everywhere(base)):
            return [base]
        found: list[set[str]] = []
        for size in range(1, len(others) + 1) if self.holds(self.everywhere({*base, *others})) else ():
            for flags in (base.union(chosen) for chosen in combinations(others, size)):
                if not any(flags >= known for known in found) and self.holds(self.everywhere(flags)):
                    found.append(flags)
        return found

    def thinned(self, choice: Choice) -> tuple[Choice, str, bool]:
        for placed in sorted(choice, reverse=True):
            if self.holds(choice - {placed}):
                choice -= {placed}
        return choice, Allowed.kind, all(self.holds(choice - {placed}) is False for placed in choice)

    def everywhere(self, flags: Iterable[str]) -> Choice:
        return frozenset((name, flag) for flag in flags for name in self.names)

    def claims(self, choice: Choice) -> list[Claim]:
        rule = _with_flags(self.rule, choice)
        return list(filter(None, (claim_of(rule, setting, self.coverage.tininess) for setting in self.settings)))

    def holds(self, choice: Choice) -> bool | None:
        """True on a proof, False on a witness."""
        if any(answer is False and larger >= choice for larger, answer in self.tried.items()):
            return False
        if choice not in self.tried:
            effort = self.clock.effort(SHARE_PER_TRY)
            budget = Budget(time.monotonic() + effort.timeout, None)
            regroups = any(flag == "reassoc" for _, flag in choice)  # The solver knows nothing of that licence.
            decisions = [Stages(case, effort, budget) for claim in self.claims(choice) for case in cases_of(claim)]
            outcomes = [one.quickly() or (None if regroups else one.thoroughly()) for one in decisions]
            refuted = any(isinstance(outcome, Refutation) for outcome in outcomes)
            self.tried[choice] = False if refuted else all(isinstance(one, Proof) for one in outcomes) or None
        return self.tried[choice]
