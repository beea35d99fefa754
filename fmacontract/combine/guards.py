"""Decides whether a match may be tried. This only saves the prover's time and sets the policy: it is not trusted."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from enum import Enum, auto
from functools import cache
from typing import NamedTuple

from fmacontract.combine.matching import Match, Outlook, RuleIndex, RulePattern, format_of, outlook_of
from fmacontract.combine.preferences import SCENE_WORDS, VALUE_WORDS, Scene, has_mad
from fmacontract.combine.situation import Situation, Strategy
from fmacontract.ir.model import Constant, Instruction, Value
from fmacontract.ir.modes import Mode
from fmacontract.ir.types import ValueType
from fmacontract.rules.builtin import LIBRARY
from fmacontract.rules.instances import condition, decide
from fmacontract.rules.model import Guard, Promise, Rule, Setting, Test, nodes_under
from semantics.flags import spell


class ObstacleKind(Enum):
    FLAG = auto()
    BLOCK = auto()
    BARRED = auto()
    SHARED_ROUNDING = auto()
    PREFERENCE = auto()
    PRECONDITION = auto()


class Obstacle(NamedTuple):
    cause: ObstacleKind
    value: Value | None = None
    detail: str = ""  # The missing flags, or the guard's first word.


_Call = tuple[Callable[..., bool], tuple[str, ...], bool]  # A word's function, its arguments' names, and `not`.


@dataclass(frozen=True)
class OpenGuards:
    """What is left of a rule's guards once target, mode and types are known."""

    preferences: tuple[tuple[str, tuple[_Call, ...]], ...]
    preconditions: tuple[Guard, ...]
    setting: Setting


@cache
def is_builtin(rule: Rule) -> bool:
    return rule.file.startswith(str(LIBRARY))


def setting_of(scene: Scene) -> Setting:
    narrow = format_of(scene.narrow) if scene.narrow else None
    return Setting(format_of(scene.wide), narrow, scene.situation.mode.environment)


def open_guards(scene: Scene, ignoring_scene: bool = False) -> OpenGuards | None:
    """None where the rule cannot apply in this scene."""
    rule, setting = scene.rule, setting_of(scene)
    conditions = {guard: condition(guard, setting) for guard in rule.requires}
    preferences = []
    for guard in rule.prefer:
        if not any(test.name in SCENE_WORDS and SCENE_WORDS[test.name](scene) != test.negated for test in guard.tests):
            tests = [test for test in guard.tests if test.name in VALUE_WORDS]
            if tests:
                preferences.append((tests[0].name, tuple(map(_call, tests))))
            elif not ignoring_scene:
                return None
    if not ignoring_scene and (False in conditions.values() or not _suits_strategy(scene) or not _can_run(scene)):
        return None
    preconditions = tuple(guard for guard, truth in conditions.items() if not isinstance(truth, bool))
    return OpenGuards(tuple(preferences), preconditions, setting)


def _call(test: Test) -> _Call:
    return VALUE_WORDS[test.name], tuple(value.name for value in test.values), test.negated


def _suits_strategy(scene: Scene) -> bool:
    """The library says which rules are exact; a user's rule may be exact without claiming it."""
    return not scene.situation.strategy.strict or scene.rule.claim is Promise.EXACT or not is_builtin(scene.rule)


def _can_run(scene: Scene) -> bool:
    """llc aborts on a mad that the CPU does not have."""
    written = set(nodes_under([scene.rule.source]))
    types = [scene.narrow if node.role == "narrow" and scene.narrow else scene.wide
             for node in nodes_under([scene.rule.target]) if node.op == "mad" and node not in written]
    return all(has_mad(scene.situation, type_) for type_ in types)


def obstacles(situation: Situation, match: Match, guards: OpenGuards) -> list[Obstacle]:
    values, root = match.values, match.root
    found = []
    for name, needed in match.pattern.flagged:
        instruction: Instruction = values[name]  # type: ignore[assignment]
        if not (needed <= instruction.flags or needed <= situation.flags(instruction)):
            found.append(Obstacle(ObstacleKind.FLAG, instruction, spell(needed - situation.flags(instruction))))
    for instruction in match.inner:
        if instruction.block is not root.block and not situation.sees(root, instruction):
            found.append(Obstacle(ObstacleKind.BLOCK, instruction))
    for word, calls in guards.preferences:
        for holds, names, negated in calls:
            if holds(situation, match, *[values[name] for name in names]) != negated:
                break
        else:
            found.append(Obstacle(ObstacleKind.PREFERENCE, values[calls[0][1][0]], word))
    if (situation.barred or situation.reads_rounded) and match.rule.claim is not Promise.EXACT:
        found += _earlier_decisions(situation, match)
    if guards.preconditions:
        constants = {name: value.splat for name, value in values.items()
                     if isinstance(value, Constant) and value.splat is not None}
        for guard in guards.preconditions:
            if decide(guard, guards.setting, constants) is False:
                found.append(Obstacle(ObstacleKind.PRECONDITION, None, guard.text))
    return found


def _earlier_decisions(situation: Situation, match: Match) -> Iterator[Obstacle]:
    for instruction in (match.root, *match.inner):
        if instruction in situation.barred:
            yield Obstacle(ObstacleKind.BARRED, instruction, situation.barred[instruction])
        for value in situation.reads_rounded.get(instruction, ()):
            if value in match.inner:
                yield Obstacle(ObstacleKind.SHARED_ROUNDING, value)


class Candidate(NamedTuple):
    pattern: RulePattern
    guards: OpenGuards | None  # None where only a match can tell the rule's types.


def _wants_distinct_operands(pattern: RulePattern, guards: OpenGuards) -> bool:
    names = {node.name for node in pattern.source.args}
    return any(word == "distinct" and not others and not negated and set(compared) == names
               for word, ((_, compared, negated), *others) in guards.preferences)


class Shortlists:
    """The patterns that can apply under one mode and strategy, for each outlook, in the first and the second round."""

    def __init__(self, index: RuleIndex, mode: Mode, strategy: Strategy) -> None:
        self._index = index
        self._rounds = Situation(mode, strategy, late=False), Situation(mode, strategy, late=True)
        self._guards: dict[tuple[bool, Rule, ValueType, ValueType | None], OpenGuards | None] = {}
        self._lists: dict[tuple[ValueType, Outlook, bool], tuple[list[Candidate], ...]] = {}

    def candidates(self, root: Instruction) -> tuple[list[Candidate], ...]:
        operands = root.operands
        key = root.type, outlook_of(root), len(operands) == 2 and operands[0] is operands[1]
        lists = self._lists.get(key)
        if lists is None:
            lists = self._lists[key] = tuple(list(self._shortlist(situation, *key)) for situation in self._rounds)
        return lists

    def admit(self, situation: Situation, root: Instruction, candidate: Candidate) -> Match | None:
        pattern, guards = candidate
        match = pattern.bind(root)
        if match is None:
            return None
        guards = guards or self._open(situation.late, pattern.rule, match.wide, match.narrow)
        return match if guards and not obstacles(situation, match, guards) else None

    def _shortlist(self, situation: Situation, type_: ValueType, outlook: Outlook,
                   has_one_operand_twice: bool) -> Iterator[Candidate]:
        for pattern in self._index.patterns(outlook):
            if pattern.fits(outlook, situation.mode.flags):
                if pattern.rule.converts or not type_.is_float:
                    yield Candidate(pattern, None)
                elif (guards := self._open(situation.late, pattern.rule, type_, None)) and not (
                        has_one_operand_twice and _wants_distinct_operands(pattern, guards)):
                    yield Candidate(pattern, guards)

    def _open(self, late: bool, rule: Rule, wide: ValueType, narrow: ValueType | None) -> OpenGuards | None:
        key = late, rule, wide, narrow
        if key not in self._guards:
            self._guards[key] = open_guards(Scene(self._rounds[late], rule, wide, narrow))
        return self._guards[key]
