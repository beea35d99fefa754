"""Which licences a solver's proof needs."""


from proofs.cases import Case
from proofs.smt.solvers import Budget
from proofs.smt.solving import AbstractQueries, fits_abstraction
from semantics.approximation import close_reciprocal
from semantics.expansion import FUSABLE, RECIPROCAL
from semantics.flags import POISONING, Licence

_MARKS = {FUSABLE: Licence.FMULADD, RECIPROCAL: Licence.ARCP}
_FLAGS = (Licence.CONTRACT, Licence.NSZ, Licence.NNAN, Licence.NINF)


def available(case: Case) -> list[Licence]:
    flags = case.graphs.source_flags
    licences = [*(licence for mark, licence in _MARKS.items() if mark in flags),
                *(licence for licence in _FLAGS if licence in flags), *_approximations(case)]
    return [*licences, Licence.FLUSH] if case.has_modes else licences


def _approximations(case: Case) -> list[Licence]:
    """Under `afn`, a proof reads the target's own approximation, which is no change of the written result."""
    return [Licence.FPMATH] if any(close_reciprocal(term) is not None for term in case.source_order) else []


def needed(case: Case, budget: Budget, granted: frozenset[Licence] = frozenset()) -> frozenset[Licence]:
    """For a proved case: the source's licences, less each that the target's written result plainly does without."""
    case = case.explicit
    licences = available(case)
    if not fits_abstraction(case):
        return frozenset(licences)
    withheld: frozenset[Licence] = frozenset()
    for licence in [x for x in licences if x not in granted] if len(licences) > 1 else ():
        trial = withheld | {licence}
        weaker = case.on(case.graphs.against_written(POISONING & trial))
        if AbstractQueries(weaker, trial, written_target=True).with_few_axioms(budget.share(1.0)):
            withheld = trial
    return frozenset(licences) - withheld
