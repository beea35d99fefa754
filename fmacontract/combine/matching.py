"""Finds where a rule's source has the shape of the code. Flags and guards are judged afterwards, in `guards`."""

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

from fmacontract.ir.model import Constant, Instruction, Value, ValueType
from fmacontract.rules.instances import literal_bits
from fmacontract.rules.model import CONSTANT, LITERAL, VALUE, Node, Role, Rule
from semantics.flags import Flags
from semantics.formats import Format

OperandKey = tuple[str, ...]


class Match(NamedTuple):
    pattern: "Pattern"
    root: Instruction
    values: dict[str, Value]  # By the rule's names.
    inner: list[Instruction]  # The matched operations under the root, users first.
    wide: ValueType
    narrow: ValueType | None

    @property
    def rule(self) -> Rule:
        return self.pattern.rule


class Pattern:
    """One operand order of a rule's source, as a flat list of steps, users first."""

    def __init__(self, rule: Rule, source: Node) -> None:
        self.rule = rule
        self.source = source
        self.steps: list[tuple[str, int, Node]] = []  # The user's name, the operand's position, the operand.
        self.flagged: list[tuple[str, Flags]] = []
        for user in _users_first(source):
            self.steps += [(user.name, position, arg) for position, arg in enumerate(user.args)]
            if user.flags:
                self.flagged.append((user.name, user.flags))

    def fits(self, key: OperandKey) -> bool:
        """Whether an instruction whose opcode and operands' opcodes are `key` could match."""
        return all(node.op in (VALUE, op) or (op == CONSTANT and node.op == LITERAL)
                   for node, op in zip(self.source.args, key[1:], strict=True))

    def bind(self, root: Instruction) -> Match | None:
        if self.source.detail and self.source.detail != root.detail:
            return None
        values: dict[str, Value] = {self.source.name: root}
        types = {self.source.role: root.type}
        inner: list[Instruction] = []
        for user, position, node in self.steps:
            value = values[user].operands[position]  # type: ignore[attr-defined]
            if node.name in values:
                if not same_value(values[node.name], value):
                    return None
                continue
            if node.args:
                if not (isinstance(value, Instruction) and value.op == node.op and value.modelled
                        and (not node.detail or node.detail == value.detail)):
                    return None
                inner.append(value)
            elif node.op != VALUE and not _is_constant(value, node):
                return None
            if types.setdefault(node.role, value.type) is not value.type:
                return None
            values[node.name] = value
        wide = types.get(Role.WIDE)
        if wide is None or not wide.is_float or (self.rule.converts and Role.NARROW not in types):
            return None
        return Match(self, root, values, inner, wide, types.get(Role.NARROW))


def _users_first(source: Node) -> list[Node]:
    order: dict[Node, None] = {}

    def visit(node: Node) -> None:
        if node.args and node not in order:
            for arg in reversed(node.args):
                visit(arg)
            order[node] = None

    visit(source)
    return list(reversed(order))


def same_value(left: Value, right: Value) -> bool:
    return left is right or (isinstance(left, Constant) and isinstance(right, Constant) and left.type is right.type
                             and left.splat is not None and left.splat == right.splat)


def _is_constant(value: Value, node: Node) -> bool:
    if not isinstance(value, Constant) or value.splat is None or not value.type.is_float:
        return False
    return node.op == CONSTANT or value.splat == bits_of_literal(node.detail, value.type)


@cache
def bits_of_literal(text: str, type_: ValueType) -> int:
    return literal_bits(text, format_of(type_))


def format_of(type_: ValueType) -> Format:
    assert isinstance(type_.scalar, Format)
    return type_.scalar


def operand_key(instruction: Instruction) -> OperandKey:
    return (instruction.op, *[value.op if isinstance(value, Instruction) else
                              CONSTANT if isinstance(value, Constant) else VALUE for value in instruction.operands])


class RuleIndex:
    """The patterns of some rules, in the rules' order, by the opcodes of the root and of its operands."""

    def __init__(self, rules: Sequence[Rule]) -> None:
        self._by_root: dict[str, list[Rule]] = {}
        for rule in rules:
            self._by_root.setdefault(rule.source.op, []).append(rule)
        self._compiled: dict[Rule, list[Pattern]] = {}
        self._fitting: dict[OperandKey, list[Pattern]] = {}
        self.roots = frozenset(self._by_root)

    def patterns(self, key: OperandKey) -> list[Pattern]:
        if key not in self._fitting:
            self._fitting[key] = [pattern for rule in self._by_root.get(key[0], ())
                                  for pattern in self._patterns_of(rule) if pattern.fits(key)]
        return self._fitting[key]

    def matches(self, root: Instruction) -> list[Match]:
        return [match for pattern in self.patterns(operand_key(root)) if (match := pattern.bind(root))]

    def _patterns_of(self, rule: Rule) -> list[Pattern]:
        if rule not in self._compiled:
            self._compiled[rule] = [Pattern(rule, source) for source in rule.patterns]
        return self._compiled[rule]
