"""Repeats an approved rewrite wherever the code looks the same, without drafting it and reading its key again.

A large module is mostly a few shapes many times over. Anything unusual has no likeness, and is drafted every time.
"""

from collections.abc import Hashable
from typing import NamedTuple

from fmacontract.combine.matching import Match
from fmacontract.combine.preferences import CONVERSIONS
from fmacontract.combine.referee import Approval
from fmacontract.combine.replacement import Draft, Replacement
from fmacontract.combine.rewrite_keys import RewriteKey
from fmacontract.combine.situation import ARITHMETIC, SIGN_OPERATIONS, Situation
from fmacontract.frontends.llvm.editing import Editor
from fmacontract.ir.model import Constant, Instruction, Value
from fmacontract.ir.types import ValueType
from proofs.verdicts import Verdict
from semantics.flags import Flags

_LOOKED_INTO = SIGN_OPERATIONS | set(CONVERSIONS)  # Drafting reads these operands' own operands.


def likeness(situation: Situation, match: Match) -> Hashable | None:
    """All that a draft and its key depend on, in one mode."""
    root, inner, values = match.root, match.inner, match.values.values()
    if len(set(values)) < len(values):
        return None
    traits: list[Hashable] = [match.pattern, match.wide, match.narrow]
    for value in values:
        if not isinstance(value, Instruction):
            traits.append((value.splat,) if isinstance(value, Constant) else None)
        elif value is root or value in inner:
            if value.block is not root.block or value in situation.reads_rounded:
                return None
            uses = 0 if value is root else min(len(value.users), len(match.pattern.steps) + 1)
            traits += value.flags, value.detail, uses, uses != 1 and situation.has_contract_user(value)
        elif value.op in _LOOKED_INTO:
            return None
        else:
            traits.append(value.is_arithmetic and value.op in ARITHMETIC and situation.contracts(value))
    return tuple(traits)


class _NewOperation(NamedTuple):
    op: str
    type: ValueType
    operands: tuple[int, ...]  # Places among the match's values, which the earlier new operations follow.
    flags: Flags
    detail: str | None


class Precedent(NamedTuple):
    """The last operation takes the root's place. `rows` has the place of the value behind each row of the key."""

    operations: tuple[_NewOperation, ...]
    rows: tuple[int, ...]
    key: RewriteKey
    verdict: Verdict

    @classmethod
    def of(cls, replacement: Replacement, approval: Approval) -> "Precedent | None":
        """None where committing does more than add these operations."""
        drafts, match = replacement.drafts, replacement.match
        known: list[Draft | Value] = [*match.values.values(), *drafts]
        places = {value: at for at, value in enumerate(known)}
        is_plain = (drafts and replacement.result is drafts[-1] and drafts[-1].op not in SIGN_OPERATIONS
                    and not replacement.rounded and len(replacement.inner) == len(match.inner)
                    and not any("nsz" in kept.flags for kept in replacement.kept))
        used = [*approval.outline.values, *(operand for draft in drafts for operand in draft.operands)]
        if not is_plain or not all(value in places for value in used):
            return None
        operations = tuple(_NewOperation(draft.op, draft.type, tuple(places[operand] for operand in draft.operands),
                                         replacement.flags(draft, approval.flags), draft.detail or None)
                           for draft in drafts)
        return cls(operations, tuple(places[value] for value in approval.outline.values), approval.outline.key,
                   approval.verdict)

    def repeat(self, match: Match, editor: Editor) -> tuple[list[Instruction], list[Value]]:
        """The new and the changed instructions, and the values behind the key's rows."""
        root, values, made = match.root, list(match.values.values()), []
        old_operands = root.operands
        for op, type_, operands, flags, detail in self.operations[:-1]:
            made.append(editor.insert(root, op, type_, [values[at] for at in operands], flags, detail))
            values.append(made[-1])
        op, _, operands, flags, detail = self.operations[-1]
        editor.rewrite(root, op, [values[at] for at in operands], flags, detail)
        editor.remove_dead(old_operands)
        return [*made, root], [values[at] for at in self.rows]
