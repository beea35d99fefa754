"""A rewrite's before and after as plain data without names: the key under which its proof is remembered."""

from collections.abc import Sequence
from functools import cache
from typing import Any, NamedTuple

from fmacontract.combine.preferences import CONVERSIONS
from fmacontract.combine.replacement import Draft, Replacement
from fmacontract.combine.situation import is_operation, producer
from fmacontract.ir.model import Constant, Instruction, Value, ValueType
from fmacontract.modes import Mode
from fmacontract.rules.model import VALUE, Rule, nodes_under
from proofs.claims import Claim
from semantics.flags import CONTRACT, NO_FLAGS, Flags
from semantics.terms import Term

# An operation, its type, the rows of its operands, its flags, and a predicate or a constant's bits.
# An input's last field says whether it is the result of a `contract` operation.
Row = tuple[str, ValueType, tuple[int, ...], Flags, Any]


class Shape(NamedTuple):
    """Each side's outputs are the rewritten value, then the matched operations that are kept for other users."""

    rows: tuple[Row, ...]
    source: tuple[int, ...]
    target: tuple[int, ...]
    contracted_users: bool
    ulps: int | None

    def claim(self, mode: Mode, names: Sequence[str] = (), constants: Sequence[int | None] = ()) -> Claim:
        """`names` and `constants`, one for each row, bring back what the shape leaves out."""
        source, target = (self._terms(names, constants) for _ in range(2))
        return Claim(tuple(source[row] for row in self.source), tuple(target[row] for row in self.target),
                     mode.environment, mode.tininess, ulps=self.ulps)

    def contracted_inputs(self) -> list[str]:
        return [f"x{index}" for index, row in enumerate(self.rows) if row[0] == "input" and row[4]]

    def _terms(self, names: Sequence[str], constants: Sequence[int | None]) -> list[Term]:
        terms: list[Term] = []
        for index, (op, type_, operands, flags, detail) in enumerate(self.rows):
            name = names[index] if names else f"x{index}"
            if op == "input":
                known = constants[index] if constants else None
                op, detail = ("input", name) if known is None else ("constant", known)
            terms.append(Term(op, type_.element, tuple(terms[row] for row in operands), flags, detail, name))
        return terms


class Outline:
    """Reads a shape off the graph and the drafts. `values` has the graph's value for each row that has one."""

    def __init__(self, replacement: Replacement, shared: Flags) -> None:
        self._replacement, self._shared = replacement, shared
        self._situation = replacement.situation
        self._rows: list[Row] = []
        self._source_rows: dict[Value, int] = {}
        self._target_rows: dict[Draft | Value, int] = {}
        self.values: list[Value | None] = []
        match, root, kept = replacement.match, replacement.root, replacement.kept
        open_names, self._needs_range = _rule_facts(match.rule)
        self._open = [match.values[name] for name in open_names]
        self._inside = {root, *replacement.inner}
        source = tuple([self._source(value) for value in (root, *kept)])
        target = tuple([self._target(value) for value in (replacement.result, *kept)])
        contracted_users = self._situation.has_contract_user(root)
        self.shape = Shape(tuple(self._rows), source, target, contracted_users, match.rule.ulps)

    def _add(self, row: Row, value: Value | None) -> int:
        self._rows.append(row)
        self.values.append(value)
        return len(self._rows) - 1

    def _source(self, value: Value) -> int:
        index = self._source_rows.get(value)
        if index is None:
            index = self._source_rows[value] = self._add(self._row(value), value)
        return index

    def _row(self, value: Value) -> Row:
        if isinstance(value, Instruction):
            # A precondition on a value's range can only follow from the conversion that gives the value.
            if value in self._inside or (self._needs_range and value in self._open
                                         and is_operation(value, *CONVERSIONS)):
                operands = tuple([self._source(operand) for operand in value.operands])
                detail = value.detail if value.op == "fcmp" else None
                return value.op, value.type, operands, self._situation.flags(value), detail
            return "input", value.type, (), NO_FLAGS, self._situation.is_contract_result(producer(value))
        # A constant that the rule does not look at is an input, so that one proof serves for all of them.
        if isinstance(value, Constant) and value.splat is not None and (self._needs_range or value not in self._open):
            return "constant", value.type, (), NO_FLAGS, value.splat
        return "input", value.type, (), NO_FLAGS, False

    def _target(self, value: Draft | Value) -> int:
        replacement = self._replacement
        if not isinstance(value, Draft) and not (replacement.rounding_kept and value in replacement.kept):
            return self._source(value)
        if value not in self._target_rows:
            assert isinstance(value, Draft | Instruction)
            if isinstance(value, Draft):
                flags = replacement.flags(value, self._shared) | self._situation.mode.flags
                detail, rounds = value.detail or None, bool(replacement.rounded)
            else:
                flags, detail = self._rows[self._source(value)][3:]
                rounds = value in replacement.rounding_kept
            operands = tuple([self._target(operand) for operand in value.operands])
            row = value.op, value.type, operands, flags - CONTRACT if rounds else flags, detail
            self._target_rows[value] = self._add(row, None if isinstance(value, Draft) else value)
        return self._target_rows[value]


@cache
def _rule_facts(rule: Rule) -> tuple[tuple[str, ...], bool]:
    """The names that match anything, and whether a precondition is about them."""
    tested = nodes_under(value for guard in rule.requires for test in guard.tests for value in test.values)
    return (tuple(node.name for node in nodes_under([rule.source]) if node.op == VALUE),
            any(node.op == VALUE for node in tested))
