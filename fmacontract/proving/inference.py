"""`prove --infer`: the weakest flags under which a rewrite holds, in each format and mode.

The rule's own flags and its guards on formats and modes are set aside; its guards on values stay. More flags on the
source only permit more, so a choice that is refuted rules out every part of it.
"""

from collections.abc import Iterable
from dataclasses import replace
from itertools import combinations

from fmacontract.proving.coverage import Coverage
from fmacontract.proving.driver import Clock
from fmacontract.proving.results import Inference
from fmacontract.rules.guards import VALUE_TESTS
from fmacontract.rules.instances import claim_of
from fmacontract.rules.model import Node, Rule, Setting, nodes_under, spelled
from proofs.claims import Effort
from proofs.verdicts import Verdict, Wrong
from semantics.environment import FLUSH, IEEE
from semantics.flags import FLAG_NAMES

LICENSING_FLAGS = tuple(flag for flag in FLAG_NAMES if flag != "afn")
SHARE_PER_TRY = 0.02

Choice = frozenset[tuple[str, str]]  # Pairs of a node's name and a flag on it.


def infer(rule: Rule, coverage: Coverage, effort: Effort) -> tuple[Inference, ...]:
    on_values = tuple(guard for guard in rule.requires if any(test.name in VALUE_TESTS for test in guard.tests))
    rule = replace(rule, requires=on_values)
    clock = Clock(replace(effort, solver=False, emit_smt2=None))
    inferences = []
    for wide, narrow in coverage.format_pairs(rule):
        # Of the 81 pairs of modes, those that differ are tried only as hardware has them.
        environments = [environment for environment in coverage.environments(wide, narrow)
                        if environment.denormal_f32 is None or len(coverage.float_modes) == 1
                        or {environment.denormal, environment.denormal_f32} == {IEEE, FLUSH}]
        modes: dict[tuple[Choice, str, bool], list[str]] = {}
        for environment in environments:
            setting = Setting(wide, narrow, environment)
            for finding in _Search(rule, setting, coverage, clock).weakest():
                modes.setdefault(finding, []).append(str(environment))
        for (choice, verdict, weakest), names in modes.items():
            flags = tuple(flag for flag in LICENSING_FLAGS if any(flag == chosen for _, chosen in choice))
            inferences.append(Inference(setting.formats, spelled(_copy(rule.source, choice)), flags, tuple(names),
                                        verdict, weakest, every_mode=len(names) == len(environments) > 1))
    return tuple(inferences)


def _with_flags(rule: Rule, choice: Choice) -> Rule:
    """The rule with just these flags on its source, and none on its target."""
    return replace(rule, source=_copy(rule.source, choice), target=_copy(rule.target, frozenset()))


def _copy(root: Node, choice: Choice) -> Node:
    copies: dict[Node, Node] = {}
    for node in nodes_under([root]):
        flags = frozenset(flag for name, flag in choice if name == node.name)
        copies[node] = replace(node, args=tuple(copies[arg] for arg in node.args), flags=flags)
    return copies[root]


class _Search:
    def __init__(self, rule: Rule, setting: Setting, coverage: Coverage, clock: Clock) -> None:
        self.rule, self.setting, self.coverage, self.clock = rule, setting, coverage, clock
        self.names = [node.name for node in nodes_under([rule.source]) if node.args]
        self.tried: dict[Choice, Verdict] = {}

    def weakest(self) -> list[tuple[Choice, str, bool]]:
        """Each least set of flags that suffices, placed on as few operations as will do."""
        found: list[set[str]] = []
        if not self.verdict(frozenset()).proved:
            self.verdict(self.everywhere(LICENSING_FLAGS))
            for flag in LICENSING_FLAGS:  # Refuting these large choices settles most small ones.
                self.verdict(self.everywhere(set(LICENSING_FLAGS) - {flag}))
        for size in range(len(LICENSING_FLAGS) + 1):
            for flags in map(set, combinations(LICENSING_FLAGS, size)):
                if not any(flags >= known for known in found) and self.verdict(self.everywhere(flags)).proved:
                    found.append(flags)
        if not found:
            return [(frozenset(), self.verdict(self.everywhere(LICENSING_FLAGS)).kind, False)]
        return [self.thinned(self.everywhere(flags)) for flags in found]

    def thinned(self, choice: Choice) -> tuple[Choice, str, bool]:
        for placed in sorted(choice):
            if self.verdict(choice - {placed}).proved:
                choice -= {placed}
        weakest = all(isinstance(self.verdict(choice - {placed}), Wrong) for placed in choice)
        return choice, self.verdict(choice).kind, weakest

    def everywhere(self, flags: Iterable[str]) -> Choice:
        return frozenset((name, flag) for flag in flags for name in self.names)

    def verdict(self, choice: Choice) -> Verdict:
        if choice not in self.tried:
            refuted = [verdict for larger, verdict in self.tried.items()
                       if isinstance(verdict, Wrong) and larger >= choice]
            claim = claim_of(_with_flags(self.rule, choice), self.setting, self.coverage.tininess)
            assert claim is not None
            self.tried[choice] = refuted[0] if refuted else self.clock.judge(claim, SHARE_PER_TRY, brute_force=False)
        return self.tried[choice]
