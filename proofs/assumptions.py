"""Whether a precondition can hold at all: one that cannot would let any claim be proved."""

import time

from proofs.cases import cases_of
from proofs.claims import DEFAULT_EFFORT, Claim, Effort
from proofs.decision import Refutation, Undecided
from proofs.prover import decide
from proofs.smt.solvers import Budget
from semantics.environment import Environment
from semantics.formats import BOOL
from semantics.terms import Term, constant


def satisfiable(assumptions: tuple[Term, ...], environment: Environment,
                effort: Effort = DEFAULT_EFFORT) -> bool | None:
    """True on an input that meets them all, False on a proof that none does, and None otherwise."""
    absurd = Claim((constant(BOOL, 0),), (constant(BOOL, 1),), environment, assumptions=tuple(assumptions))
    outcomes = [outcome for _, outcome in decide(cases_of(absurd), effort, Budget(time.monotonic() + effort.timeout))]
    if any(isinstance(outcome, Refutation) for outcome in outcomes):
        return True
    return None if any(isinstance(outcome, Undecided) for outcome in outcomes) else False
