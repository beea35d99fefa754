"""Rewrites one function: lowers fmuladd, then runs LLVM's two rounds."""

from collections.abc import Hashable, Iterator, Sequence
from typing import NamedTuple

from fmacontract.combine.guards import Shortlists, is_builtin
from fmacontract.combine.matching import Match, RuleIndex
from fmacontract.combine.ordering import as_legalised, has_tie
from fmacontract.combine.precedents import Precedent, likeness
from fmacontract.combine.referee import Approval, Referee
from fmacontract.combine.replacement import Replacement
from fmacontract.combine.rewrite_keys import RewriteKey
from fmacontract.combine.situation import Situation, Strategy
from fmacontract.frontends.llvm.editing import Editor
from fmacontract.ir.control_flow import reachable
from fmacontract.ir.model import Constant, Function, Instruction, Value
from fmacontract.ir.modes import Mode
from fmacontract.ir.types import value_type
from fmacontract.rules.model import Rule
from proofs.verdicts import Verdict
from semantics.flags import CONTRACT, NO_FLAGS

# Users' rules may undo each other or grow the code for ever. The library's need far fewer than this.
MAX_USER_REWRITES_PER_INSTRUCTION = 16


class AppliedRule(NamedTuple):
    """One applied rewrite. `values` has the value behind each row of the shape's source."""

    rule: Rule
    root: Instruction
    verdict: Verdict
    key: RewriteKey
    values: Sequence[Value]

    @property
    def operation(self) -> str:
        """What computes the value afterwards; `none` where another value or a constant takes its place."""
        row = self.key.target[0]
        return self.key.rows[row][0] if row >= len(self.values) and self.key.rows[row][2] else "none"

    def matched(self, op: str) -> list[Value]:
        """The instructions under the root that had this operation before the rewrite."""
        return [value for value, row in zip(self.values, self.key.rows, strict=False)
                if row[0] == op and value is not self.root]


class Rulebook(NamedTuple):
    """What functions with the same mode share: the rules that can apply, and the proofs so far."""

    rules: RuleIndex
    shortlists: Shortlists
    referee: Referee
    precedents: dict[Hashable, Precedent | None]


class Rewriter:
    def __init__(self, function: Function, mode: Mode, strategy: Strategy, rulebook: Rulebook, editor: Editor) -> None:
        self.function, self.rulebook, self.editor = function, rulebook, editor
        self.situation = Situation(mode, strategy)
        self.applied: list[AppliedRule] = []
        self.refusals: dict[Instruction, str] = {}  # Where the prover turned a rewrite down.
        self.notes: list[str] = []
        self.made: list[Instruction] = []  # New or changed.
        self.blocks = reachable(function.blocks[:1])  # Elsewhere the graph may have a cycle without a phi.
        self._roots = roots = rulebook.rules.roots
        self._sites = [i for block in function.blocks if block in self.blocks
                       for i in block.instructions if i.op in roots and i.is_arithmetic]
        self._user_budget = MAX_USER_REWRITES_PER_INSTRUCTION * len(self._sites)
        self._made_by: set[tuple[Rule, Instruction]] = set()

    def sites(self) -> list[Instruction]:
        """The instructions that are still there and that some rule starts from, in the order written."""
        is_removed = self.editor.is_removed
        return [instruction for instruction in self._sites if instruction.users or not is_removed(instruction)]

    def admissible(self, root: Instruction) -> Iterator[Match]:
        """In the order in which they are tried."""
        shortlists = self.rulebook.shortlists
        for candidate in shortlists.candidates(root)[self.situation.late]:
            if match := shortlists.admit(self.situation, root, candidate):
                yield match

    def lower(self) -> None:
        for instruction in self._sites[:]:
            if instruction.op == "fmuladd":
                any(self.apply(match) for match in self.admissible(instruction))

    def run_rounds(self) -> None:
        if left := self._run_round(self.sites(), late=False):
            sites = [site for site in self.sites() if site in left]
            if self.situation.mode.target.arch == "amdgcn" and has_tie(sites):
                sites = as_legalised(self.function, sites)
            self._run_round(sites, late=True)

    def _run_round(self, work: list[Instruction], late: bool) -> set[Instruction]:
        """As in LLVM: the last instruction first, and a changed one again, followed by its users.

        Returns the instructions that the second round might still change.
        """
        situation, shortlists, is_removed = self.situation, self.rulebook.shortlists, self.editor.is_removed
        situation.late = late
        waiting, left = set(work), set()
        while work:
            root = work.pop()
            waiting.remove(root)
            if not root.users and is_removed(root):
                continue
            candidates = shortlists.candidates(root)
            for candidate in candidates[late]:
                if (match := shortlists.admit(situation, root, candidate)) and (touched := self.apply(match)):
                    for site in touched:
                        if site.op in self._roots and site not in waiting and site.is_arithmetic and (
                                site.block in self.blocks):
                            waiting.add(site)
                            work.append(site)
                    break
            else:
                if candidates[True]:
                    left.add(root)
        return left

    def approve(self, match: Match) -> tuple[Replacement, Approval] | None:
        replacement = Replacement(self.situation, match)
        answer = self.rulebook.referee.approve(replacement, self.situation.strategy.strict)
        if isinstance(answer, str):
            self.refusals.setdefault(match.root, f"{match.rule.name} matches, but {answer}")
            return None
        return replacement, answer

    def apply(self, match: Match) -> list[Instruction]:
        """Returns what is worth another look: nothing, unless the rewrite was proved and made."""
        own = not is_builtin(match.rule)
        if own and not self._may_repeat(match):
            return []
        root, users = match.root, list(match.root.users)
        made = self._rewrite(match)
        if made is None:
            return []
        self.made += made
        self._sites += [new for new in made if new is not root and new.op in self._roots]
        if own:
            self._user_budget -= 1
            self._made_by.update((match.rule, new) for new in made)
        return [*users, *made] or [root]

    def _rewrite(self, match: Match) -> list[Instruction] | None:
        """The new and the changed instructions, or None if the rewrite is not proved."""
        precedents, looks = self.rulebook.precedents, likeness(self.situation, match)
        if precedent := precedents.get(looks):
            made, values = precedent.repeat(match, self.editor)
            self.applied.append(AppliedRule(match.rule, match.root, precedent.verdict, precedent.key, values))
            return made
        if not (approved := self.approve(match)):
            return None
        replacement, (verdict, outline, flags) = approved
        if looks is not None and looks not in precedents:
            precedents[looks] = Precedent.of(*approved)
        self.applied.append(AppliedRule(match.rule, match.root, verdict, outline.key, outline.values))
        return replacement.commit(self.editor, flags)

    def settle(self) -> None:
        """Finish the function, once all decisions are made. Dropping `contract` only narrows what is permitted."""
        for reader in self.situation.reads_rounded:
            self.drop_contract(reader)
        for instruction in self.made:
            if instruction.op == "mad" and instruction.type.is_vector and not self.editor.is_removed(instruction):
                self.made += _split_into_lanes(instruction, self.editor)

    def drop_contract(self, instruction: Instruction) -> None:
        if "contract" in instruction.flags and not self.editor.is_removed(instruction):
            self.editor.set_flags(instruction, instruction.flags - CONTRACT)

    def _may_repeat(self, match: Match) -> bool:
        if self._user_budget <= 0:
            self.notes.append(f"@{self.function.name}: your rules were stopped after "
                              f"{MAX_USER_REWRITES_PER_INSTRUCTION} rewrites per instruction, at {match.rule.name}; "
                              "they may be rewriting each other's results")
        return self._user_budget > 0 and (match.rule, match.root) not in self._made_by


def _split_into_lanes(mad: Instruction, editor: Editor) -> list[Instruction]:
    """llc has no vector form of the mad intrinsic. Returns the scalar mads."""
    scalar = value_type(mad.type.element)

    def lane_of(vector: Value, lane: int) -> Value:
        if isinstance(vector, Constant) and isinstance(vector.bits[lane], int):
            return Constant(scalar, (vector.bits[lane],))
        return editor.insert(mad, "extractelement", scalar, [vector], detail=lane)

    lanes = [editor.insert(mad, "mad", scalar, [lane_of(operand, lane) for operand in mad.operands],
                           mad.flags - CONTRACT) for lane in range(mad.type.lanes)]
    built: Value = Constant(mad.type, ("poison",) * len(lanes), "poison")
    for lane, value in enumerate(lanes[:-1]):
        built = editor.insert(mad, "insertelement", mad.type, [built, value], detail=lane)
    editor.rewrite(mad, "insertelement", [built, lanes[-1]], NO_FLAGS, detail=len(lanes) - 1)
    return lanes
