"""Decides in the exact evaluator what one input shows. No witness reaches a verdict except through here."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction

from proofs.cases import Case
from proofs.normal.reassociation import may_have_unlisted_results
from proofs.search.magnitudes import are_far_apart
from proofs.smt.solvers import Budget, OutOfTime
from semantics.approximation import tolerance
from semantics.environment import Environment
from semantics.evaluation import Explorer, TooManyResults, Undecidable
from semantics.exact import ExactKernel, decode
from semantics.formats import Format
from semantics.interpreter import Interpreter
from semantics.library_errors import LibraryErrors
from semantics.operations import OPERATIONS
from semantics.terms import Term, ordered


@dataclass(frozen=True)
class Counterexample:
    """A result of the target that the source does not permit; None is poison."""

    inputs: dict[str, int]
    output: int
    value: int | None
    as_written: bool


class Replay:
    def __init__(self, case: Case, budget: Budget) -> None:
        self.case, self.budget = case, budget
        self.exhausted = 0  # Inputs given up on, each at the evaluator's full cost.
        self._explorers: dict[tuple[Term, Environment, bool], Explorer] = {}
        self._library_errors = LibraryErrors()
        self._unlistable: dict[int, float | None] = {}

    def assumed(self, inputs: Mapping[str, int]) -> bool:
        if not self.case.assumptions:
            return True
        for model in self.case.models:
            environment, _ = self.case.under(model)
            kernel = ExactKernel(environment, inputs)
            kernel.library_errors = self._library_errors
            states = Interpreter(kernel, environment).run(self.case.assumptions)
            if kernel.doubts or not all(state.value and not state.poison for state in states):
                return False
        return True

    def first_fault(self, inputs: dict[str, int]) -> Counterexample | None:
        return next(filter(None, (self.fault(inputs, output) for output in range(len(self.case.source)))), None)

    def fault(self, inputs: dict[str, int], output: int) -> Counterexample | None:
        """A fault must show under every tininess model, since any of them may be the hardware's.

        Likewise with every maths library.
        """
        self._library_errors = LibraryErrors()
        try:
            faults = []
            for _ in self._library_errors.turns():
                if not self.assumed(inputs):
                    return None
                for model in self.case.models:
                    if (fault := self._fault_under(inputs, output, *self.case.under(model))) is None:
                        return None
                    faults.append(fault)
            return faults[0]
        except (Undecidable, OutOfTime) as error:
            self.exhausted += isinstance(error, TooManyResults)
            return None

    def _fault_under(self, inputs: dict[str, int], output: int, ours: Environment,
                     theirs: Environment) -> Counterexample | None:
        # The source gets the benefit of any doubt.
        allowed = self._results(self._explorer(self.case.source[output], ours, generous=True), inputs)
        if None in allowed:
            return None
        target = self._explorer(self.case.target[output], theirs, generous=False)
        results = self._results(target, inputs)
        faulty = [value for value in results if value not in allowed and self._is_beyond_licence(inputs, output, value)]
        depends_on_nan = target.chose_nan and len(faulty) < len(results)
        # A processor gives just one of the NaNs listed, and which one is not modelled.
        if not faulty or (depends_on_nan and theirs.is_machine):
            return None
        return Counterexample(inputs, output, faulty[0], as_written=faulty[0] == results[0] and not depends_on_nan)

    def _explorer(self, root: Term, environment: Environment, generous: bool) -> Explorer:
        key = root, environment, generous
        if key not in self._explorers:
            self._explorers[key] = Explorer([root], environment, generous, self.case.licensed)
        return self._explorers[key]

    def _results(self, explorer: Explorer, inputs: Mapping[str, int]) -> list[int | None]:
        """The written result, then the others permitted."""
        return [value for (value,) in explorer.outcomes(inputs, self.budget.check, self._library_errors)]

    def _is_beyond_licence(self, inputs: Mapping[str, int], output: int, value: int | None) -> bool:
        """For a result that is not among those listed for the source."""
        if output not in self._unlistable:
            self._unlistable[output] = _unlisted_ulps(ordered([self.case.source[output]]))
        ulps = self._unlistable[output]
        return ulps is None or self._apart(inputs, output, value, ulps)

    def _apart(self, inputs: Mapping[str, int], output: int, value: int | None, ulps: float) -> bool:
        """Whether the sides differ over the reals, by far more than any regrouping's rounding could make up."""
        from semantics.reals import real_values

        ours, theirs = self.case.source[output], self.case.target[output]
        if value is not None and are_far_apart(ours, theirs, inputs):
            return True
        reals = real_values([ours, theirs], inputs)
        if value is None or any(not _is_continuous(term) or not real.denominator for term, real in reals.items()):
            return False
        result = decode(theirs.format, value)
        margin = Fraction(1, 1 << min(term.format.precision for term in reals) // 2)
        if ulps * margin > 1 / 16:
            return False
        sizes: list[Fraction] = [
            abs(real.fraction()) for term, real in reals.items() if term.op != "constant" and not real.is_zero
        ]
        # A regrouping may overflow, underflow or absorb a term, unless every value is of a moderate size.
        if not result.denominator or any(not margin <= size <= 1 / margin ** 2 for size in sizes):
            return False
        gap: Fraction = abs(reals[ours].fraction() - reals[theirs].fraction())
        error: Fraction = abs(result.fraction() - reals[theirs].fraction())
        return gap > margin * max(sizes, default=1) and error <= gap / 4


def _unlisted_ulps(order: Sequence[Term]) -> float | None:
    """None if every permitted result can be listed. Otherwise the most that `!fpmath` lets one operation be off."""
    tolerances = [ulps for term in order if (ulps := tolerance(term)) is not None]
    if not tolerances and not may_have_unlisted_results(order):
        return None
    return max((ulps for ulps in tolerances if ulps < math.inf), default=0.0)


def _is_continuous(term: Term) -> bool:
    return isinstance(term.type, Format) and (not term.args or OPERATIONS[term.op].continuous)
