"""Finds where a rule's source has the shape of the code. Flags and guards are judged afterwards, in `guards`."""

from collections.abc import Sequence
from functools import cache
from typing import Any, NamedTuple

from fmacontract.ir.model import UNDEF, Constant, Instruction, Value
from fmacontract.ir.types import ValueType
from fmacontract.rules.literals import literal_bits
from fmacontract.rules.model import CONSTANT, LITERAL, VALUE, Node, Role, Rule
from semantics.flags import FAST, Flags
from semantics.formats import FORMATS, Format

# An instruction's opcode and flags, then for each operand its opcode, its flags and its own operands' opcodes.
Outlook = tuple[Any, ...]
_FORMATS = tuple(FORMATS.values())  # No processor fuses in a wider one.
_FREE, _CONSTANT = (VALUE,), (CONSTANT,)


class Match(NamedTuple):
    pattern: "RulePattern"
    root: Instruction
    values: dict[str, Value]  # By the rule's names.
    inner: list[Instruction]  # The matched operations under the root, users first.
    wide: ValueType
    narrow: ValueType | None

    @property
    def rule(self) -> Rule:
        return self.pattern.rule


class RulePattern:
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

    def fits(self, outlook: Outlook, granted: Flags) -> bool:
        """Whether an instruction that looks so could match, and has the flags, with `granted` on every operation."""
        _, flags, *operands = outlook
        return self.source.flags <= flags | granted and all(
            _fits(node, op) and (not node.args or (node.flags <= rest[0] | granted
                                                   and all(map(_fits, node.args, rest[1:]))))
            for node, (op, *rest) in zip(self.source.args, operands, strict=True))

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
                if not (isinstance(value, Instruction) and value.op == node.op and value.is_arithmetic
                        and (not node.detail or node.detail == value.detail)):
                    return None
                inner.append(value)
            elif node.op != VALUE and not _is_constant(value, node):
                return None
            elif isinstance(value, Constant) and UNDEF in value.bits and root.op != "fmuladd":
                return None  # A rewrite may give it a second use, and each use of undef may see another value.
            if types.setdefault(node.role, value.type) is not value.type:
                return None
            values[node.name] = value
        wide, narrow = types.get(Role.WIDE), types.get(Role.NARROW)
        if wide is None or (narrow is None and self.rule.converts):
            return None
        if wide.scalar not in _FORMATS or (narrow is not None and narrow.scalar not in _FORMATS):
            return None
        return Match(self, root, values, inner, wide, narrow)


def _fits(node: Node, op: str) -> bool:
    return node.op in (VALUE, op) or (op == CONSTANT and node.op == LITERAL)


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


def outlook_of(instruction: Instruction) -> Outlook:
    """Enough to rule out nearly every pattern that will not match, with one look-up."""
    outlook: list[Any] = [instruction.op, instruction.flags]
    for value in instruction.operands:
        if type(value) is Instruction and value.is_arithmetic:
            seen: list[Any] = [value.op, value.flags]
            for below in value.operands:
                seen.append(below.op if type(below) is Instruction else CONSTANT if type(below) is Constant else VALUE)
            outlook.append(tuple(seen))
        else:
            outlook.append(_CONSTANT if type(value) is Constant else _FREE)
    return tuple(outlook)


class RuleIndex:
    """The patterns of some rules, in the rules' order, by the opcode of their root."""

    def __init__(self, rules: Sequence[Rule]) -> None:
        self._by_root: dict[str, list[Rule]] = {}
        for rule in rules:
            self._by_root.setdefault(rule.source.op, []).append(rule)
        self._compiled: dict[Rule, list[RulePattern]] = {}
        self._fitting: dict[Outlook, list[RulePattern]] = {}
        self.roots = frozenset(self._by_root)

    def patterns(self, outlook: Outlook) -> list[RulePattern]:
        """Those that could match, whatever flags they ask for."""
        op = outlook[0]
        opcodes = (op, FAST, *((seen[0], FAST, *seen[2:]) for seen in outlook[2:]))
        if opcodes not in self._fitting:
            below = {seen[0] for seen in outlook[2:]}
            rules = [rule for rule in self._by_root.get(op, ())
                     if all(arg.op in below for arg in rule.source.args if arg.args)]
            self._fitting[opcodes] = [pattern for rule in rules for pattern in self._patterns_of(rule)
                                      if pattern.fits(opcodes, FAST)]
        return self._fitting[opcodes]

    def _patterns_of(self, rule: Rule) -> list[RulePattern]:
        if rule not in self._compiled:
            self._compiled[rule] = [RulePattern(rule, source) for source in rule.patterns]
        return self._compiled[rule]

    def matches(self, root: Instruction) -> list[Match]:
        return [match for pattern in self.patterns(outlook_of(root)) if (match := pattern.bind(root))]
