"""A rewrite's before and after as plain data without names: the key under which its proof is remembered."""

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

from fmacontract.combine.preferences import CONVERSIONS
from fmacontract.combine.replacement import Draft, Replacement
from fmacontract.combine.situation import producer
from fmacontract.ir.model import Constant, Instruction, Value
from fmacontract.ir.modes import Mode
from fmacontract.rules.model import VALUE, Rule, nodes_under
from proofs.claims import Claim
from semantics.flags import CONTRACT, NO_FLAGS, Flags
from semantics.terms import Row, inputs_of, unflatten


class RewriteKey(NamedTuple):
    """Each side's outputs are the rewritten value, then the matched operations that are kept for other users.

    The rows are those of `semantics.terms.flatten`, for any one lane. An input is named after its row.
    """

    rows: tuple[Row, ...]
    source: tuple[int, ...]
    target: tuple[int, ...]
    contracted_inputs: tuple[str, ...]  # Results of `contract` operations.
    contracted_users: bool
    ulps: int | None

    def claim(self, mode: Mode, names: Sequence[str] = (), constants: Sequence[int | None] = ()) -> Claim:
        """`names` and `constants`, one for each of the source's rows, bring back what the key leaves out."""
        rows = []
        for index, (op, type_, operands, flags, detail, rounding, _) in enumerate(self.rows):
            name = names[index] if index < len(names) else input_name(index)
            if op == "input":
                known = constants[index] if constants else None
                op, detail = ("input", name) if known is None else ("constant", known)
            rows.append((op, type_, operands, flags, detail, rounding, name))
        source, target = (unflatten((tuple(rows), outputs)) for outputs in (self.source, self.target))
        return Claim(source, target, mode.environment, mode.tininess, ulps=self.ulps,
                     poisonable=frozenset(inputs_of(source + target)))


def input_name(row: int) -> str:
    return f"x{row}"


class RewriteOutline:
    """Reads a key off the graph and the drafts. `values` has the graph's value for each of the source's rows."""

    def __init__(self, replacement: Replacement, shared: Flags) -> None:
        situation, match, root = replacement.situation, replacement.match, replacement.root
        self._situation, self._match, self._folded = situation, match, replacement.folded
        self._rows: list[Row] = []
        self._contracted: list[str] = []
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
        self.key = RewriteKey(tuple(self._rows), source, target, tuple(self._contracted), contracted_users,
                              match.rule.ulps)

    def _add(self, operation: Draft | Instruction, flags: Flags, rounds: bool = False) -> int:
        row_of = self._row_of
        operands = tuple([row_of[value] if value in row_of else self._input(value) for value in operation.operands])
        if self._situation.granted:
            flags |= self._situation.granted
        detail = operation.detail if operation.op == "fcmp" else None
        row_of[operation] = len(self._rows)
        self._rows.append((operation.op, operation.type.element, operands, flags - CONTRACT if rounds else flags,
                           detail, None, ""))
        return row_of[operation]

    def _input(self, value: Draft | Value) -> int:
        op, bits = "input", None
        if isinstance(value, Instruction):
            # A precondition on a value's range can only follow from the conversion that gives the value.
            is_conversion = value.op in CONVERSIONS and value.is_arithmetic
            if is_conversion and _has_precondition(self._match.rule) and self._open(value):
                return self._add(value, value.flags)
            if self._situation.is_contract_result(producer(value)):
                self._contracted.append(input_name(len(self._rows)))
        # A constant that the rule does not look at is an input, so that one proof serves for all of them.
        elif isinstance(value, Constant) and value.splat is not None and (
                _has_precondition(self._match.rule) or value in self._folded or not self._open(value)):
            op, bits = "constant", value.splat
        self._row_of[value] = len(self._rows)
        self._rows.append((op, value.type.element, (), NO_FLAGS, bits, None, ""))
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
