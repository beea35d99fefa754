"""A rewrite's before and after as plain data without names: the key under which its proof is remembered."""

from collections.abc import Sequence
from functools import cache
from typing import Any, NamedTuple

from fmacontract.combine.preferences import CONVERSIONS
from fmacontract.combine.replacement import Draft, Replacement
from fmacontract.combine.situation import producer
from fmacontract.ir.model import Constant, Instruction, Value
from fmacontract.ir.modes import Mode
from fmacontract.ir.types import ValueType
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
        """`names` and `constants`, one for each of the source's rows, bring back what the shape leaves out."""
        source, target = (self._terms(names, constants) for _ in range(2))
        return Claim(tuple(source[row] for row in self.source), tuple(target[row] for row in self.target),
                     mode.environment, mode.tininess, ulps=self.ulps)

    def contracted_inputs(self) -> list[str]:
        return [f"x{index}" for index, row in enumerate(self.rows) if row[0] == "input" and row[4]]

    def _terms(self, names: Sequence[str], constants: Sequence[int | None]) -> list[Term]:
        terms: list[Term] = []
        for index, (op, type_, operands, flags, detail) in enumerate(self.rows):
            name = names[index] if index < len(names) else f"x{index}"
            if op == "input":
                known = constants[index] if constants else None
                op, detail = ("input", name) if known is None else ("constant", known)
            terms.append(Term(op, type_.element, tuple(terms[row] for row in operands), flags, detail, name))
        return terms


class Outline:
    """Reads a shape off the graph and the drafts. `values` has the graph's value for each of the source's rows."""

    def __init__(self, replacement: Replacement, shared: Flags) -> None:
        situation, match, root = replacement.situation, replacement.match, replacement.root
        self._situation, self._match, self._folded = situation, match, replacement.folded
        self._rows: list[Row] = []
        self._row_of: dict[Draft | Value, int] = {}
        for instruction in (*reversed(replacement.inner), root):
            self._add(instruction, instruction.flags)
        source = tuple([self._row_of[value] for value in (root, *replacement.exposed)])
        self.values: list[Value] = list(self._row_of)  # type: ignore[arg-type]
        for kept in reversed(replacement.kept):
            self._add(kept, replacement.kept_flags(kept, shared), rounds=kept in replacement.rounding_kept)
        for draft in replacement.drafts:
            self._add(draft, replacement.flags(draft, shared), rounds=bool(replacement.rounded))
        if replacement.result not in self._row_of:
            self._input(replacement.result)
        target = tuple([self._row_of[value] for value in (replacement.result, *replacement.exposed)])
        contracted_users = any(map(situation.has_contract_user, (root, *replacement.exposed)))
        self.shape = Shape(tuple(self._rows), source, target, contracted_users, match.rule.ulps)

    def _add(self, operation: Draft | Instruction, flags: Flags, rounds: bool = False) -> int:
        row_of = self._row_of
        operands = tuple([row_of[value] if value in row_of else self._input(value) for value in operation.operands])
        if self._situation.granted:
            flags |= self._situation.granted
        detail = operation.detail if operation.op == "fcmp" else None
        row_of[operation] = len(self._rows)
        self._rows.append((operation.op, operation.type, operands, flags - CONTRACT if rounds else flags, detail))
        return row_of[operation]

    def _input(self, value: Draft | Value) -> int:
        row: Row = "input", value.type, (), NO_FLAGS, False
        if isinstance(value, Instruction):
            # A precondition on a value's range can only follow from the conversion that gives the value.
            is_conversion = value.op in CONVERSIONS and value.is_arithmetic
            if is_conversion and _has_precondition(self._match.rule) and self._open(value):
                return self._add(value, value.flags)
            row = "input", value.type, (), NO_FLAGS, self._situation.is_contract_result(producer(value))
        # A constant that the rule does not look at is an input, so that one proof serves for all of them.
        elif isinstance(value, Constant) and value.splat is not None and (
                _has_precondition(self._match.rule) or value in self._folded or not self._open(value)):
            row = "constant", value.type, (), NO_FLAGS, value.splat
        self._row_of[value] = len(self._rows)
        self._rows.append(row)
        return self._row_of[value]

    def _open(self, value: Value) -> bool:
        """Whether the value was matched, and only by names that match anything."""
        names = {name for name, matched in self._match.values.items() if matched is value}
        return bool(names) and names <= _open_names(self._match.rule)


@cache
def _open_names(rule: Rule) -> set[str]:
    return {node.name for node in nodes_under([rule.source]) if node.op == VALUE}


@cache
def _has_precondition(rule: Rule) -> bool:
    """Whether one is about a value that need not be a constant."""
    tested = nodes_under(value for guard in rule.requires for test in guard.tests for value in test.values)
    return any(node.op == VALUE for node in tested)
