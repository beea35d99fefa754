"""Has each rewrite proved before it is applied, once for each shape, type and mode."""

from typing import NamedTuple

from fmacontract.combine.replacement import Replacement
from fmacontract.combine.rewrite_keys import RewriteKey, RewriteOutline
from fmacontract.ir.modes import Mode
from proofs.claims import Effort
from proofs.verdicts import Exact, Unknown, Verdict
from semantics.flags import NO_FLAGS, Flags

TIMEOUT = 5.0  # Seconds for one shape.
UNPROVED = "it could not be proved here"
_REGROUPING = frozenset({"contract", "reassoc"})


class Approval(NamedTuple):
    verdict: Verdict
    outline: RewriteOutline
    flags: Flags  # For the new operations.


class Referee:
    """Judges the rewrites of functions that share a mode."""

    def __init__(self, mode: Mode, solver: bool = False) -> None:
        self._mode = mode
        self._effort = Effort(timeout=TIMEOUT, witnesses=False, brute_force=False, solver=solver)
        self._verdicts: dict[RewriteKey, Verdict] = {}

    def approve(self, replacement: Replacement, exact_only: bool) -> Approval | str:
        """An approval, or why there is none."""
        flags = replacement.shared_flags()
        while True:
            outline = RewriteOutline(replacement, flags)
            verdict = self._verdicts.get(outline.key)
            if verdict is None:
                verdict = self._verdicts[outline.key] = self._judge(outline.key)
            if verdict.proved and (isinstance(verdict, Exact) or not exact_only):
                return Approval(verdict, outline, flags)
            if not flags:
                return "it could change the result" if verdict.proved else UNPROVED
            # With fewer flags the new operations permit less, so there is less to prove.
            flags = flags & _REGROUPING if flags - _REGROUPING else NO_FLAGS

    def _judge(self, key: RewriteKey) -> Verdict:
        from proofs.context import in_context
        from proofs.prover import judge

        claim = key.claim(self._mode)
        verdict = judge(claim, self._effort)
        # A bound in ulps is about the written results, which no neighbour changes.
        if verdict.proved and key.ulps is None and (key.contracted_users or key.contracted_inputs):
            placed = in_context(claim, key.contracted_inputs, key.contracted_users)
            if not judge(placed, Effort(timeout=TIMEOUT, witnesses=False, brute_force=False)).proved:
                return Unknown(reason="not proved among contracting neighbours")
        return verdict
