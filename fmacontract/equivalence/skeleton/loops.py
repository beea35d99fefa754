"""A claim covers one pass of a loop, so the source must not get to choose anew on each pass what it chose before it.

Each such choice is tied to a value of the target that is computed as seldom.
"""

from fmacontract.equivalence.skeleton.sweep import Sweep
from proofs.context import contracting_user
from semantics.environment import FLUSH, IEEE
from semantics.flags import POISONING
from semantics.formats import Format
from semantics.terms import Term

_LOOKED_THROUGH = ("fneg", "fabs")


class ChoiceInLoop(Exception):
    """The source's term chooses before a loop, and nothing in the target stands for that choice."""


def ties(sweep: Sweep, pinned: dict[Term, Term | None]) -> list[tuple[Term, Term]]:
    """Further pairs for the prover. `pinned` keeps each twin the same in every case of a split."""
    problem, views = sweep.problem, sweep.source.of
    terms = {views[term]: term for term in problem.source_homes if term in views and problem.is_arithmetic(term)
             and views[term].args}
    choosing = _choosing(sweep)
    # The skeleton may carry any result into a loop. More arithmetic does so only if it stands deeper.
    entering = {view: False for view, _ in sweep.pairs.values()}
    for view, user in terms.items():
        for arg in map(_beneath, view.args):
            if arg in terms and problem.source_homes[terms[arg]] != problem.source_homes[user]:
                entering[arg] = entering.get(arg, False) or ("contract" in view.flags and "contract" in arg.flags)
    pairs = []
    for view, may_be_unrounded in entering.items():
        if view not in choosing or view not in terms:
            continue
        term = terms[view]
        twin = sweep.twin_of(term)
        if twin is None and pinned.setdefault(term, term) is term and _settled(sweep, view):
            continue
        if twin is None or pinned.setdefault(term, twin.term) is not twin.term or (
                twin.term and not problem.is_as_seldom(twin.term, term)):
            raise ChoiceInLoop(term.label)
        pairs.append((view, twin.view))
        if may_be_unrounded and "contract" in _beneath(twin.view).flags:
            pairs.append((contracting_user(view, str(len(pairs))), contracting_user(twin.view, str(len(pairs)))))
        elif may_be_unrounded:
            _read_rounded(sweep, terms, view)
    return pairs


def _settled(sweep: Sweep, view: Term) -> bool:
    """Has a product that the target fuses in the loop read its factors rounded, and says whether no choice is left."""
    view.args = tuple(sweep.source.barred(arg) if "contract" in _beneath(arg).flags else arg for arg in view.args)
    return view not in _choosing(sweep)


def _read_rounded(sweep: Sweep, terms: dict[Term, Term], producer: Term) -> None:
    homes = sweep.problem.source_homes
    for view, user in terms.items():
        if homes[user] != homes[terms[producer]]:
            view.args = tuple(sweep.source.barred(arg) if _beneath(arg) is producer else arg for arg in view.args)


def _beneath(view: Term) -> Term:
    while view.op in _LOOKED_THROUGH and not view.flags:
        view = view.args[0]
    return view


def _choosing(sweep: Sweep) -> set[Term]:
    """The views that a later operation can see more than one value of. It flushes again what a skipped flush left."""
    environment, choosing = sweep.problem.claim.environment, set[Term]()
    wanted = {view for view, _ in sweep.pairs.values()}
    for view in sweep.problem.order(sweep.source.of.values(), lambda term: term.args):
        modes = {environment.mode(part.type) for part in (view, *view.args) if isinstance(part.type, Format)}
        contracts = "contract" in view.flags and any("contract" in _beneath(arg).flags for arg in view.args)
        has_choice = (view.op == "fmuladd" or contracts or view.flags - POISONING - {"contract"}
                      or not modes <= ({IEEE} if view in wanted else {IEEE, FLUSH}))
        if view.args and (has_choice or not choosing.isdisjoint(view.args)):
            choosing.add(view)
    return choosing
