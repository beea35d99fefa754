"""A case as a formula: some input and some choices of the target that no tried run of the source matches.

The target's choices are free. The source's are functions of them, guessed by `proofs.correspondence`, and the formula
itself tests that each guess is a permitted value, so a bad guess can only lose a proof.
"""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from itertools import islice
from typing import Any

from proofs.cases import Case
from proofs.correspondence import PRODUCT
from proofs.smt.solvers import Budget
from proofs.smt.text import FALSE, TRUE, Script, all_of, any_of, equal, negation
from semantics.evaluation import Odometer
from semantics.flags import Licence
from semantics.formats import Format
from semantics.fused import NoInstruction
from semantics.interpreter import ON_NAN, RESULT, Chooser, Interpreter, Option, Site, State
from semantics.kernel import Kernel, Zero
from semantics.terms import Term

_GUESSES = 3


class SolverKernel(Kernel[Any]):
    script: Script

    @abstractmethod
    def same(self, a: Any, b: Any, either_zero: bool = False) -> str:
        """The formula for two floating-point values being the same, or the same but for a zero's sign."""


class Obligation:
    def __init__(self, kernel: SolverKernel, case: Case, written_target: bool = False,
                 unrounded: Mapping[str, Any] | None = None) -> None:
        self._unrounded = unrounded
        case = case.explicit
        self.kernel, self.case = kernel, case
        self._values: dict[Site, Any] = {}
        self._site_numbers: dict[Site, int] = {}
        self._written_target = written_target
        for state in Interpreter(kernel, case.environment).run(case.assumptions):
            kernel.script.assume(state.value)
        self._states = Interpreter(kernel, case.target_environment,
                                   self._open if case.licensed else None, unrounded).states(case.target_order)

    def unmatched_by_all(self, limit: int, withheld: frozenset[Licence], budget: Budget) -> list[str]:
        """`unmatched` for the run that rounds and flushes least, and for the first `limit` of all runs."""
        choices = Odometer(self.kernel)
        goals = [self.unmatched(withheld, lambda site, options, either_zero: options[-1][1])]
        for _ in islice(choices.turns(), limit):
            goals.append(self.unmatched(withheld, choices))
            if budget.left <= 0:
                break
        return goals

    def unmatched(self, withheld: frozenset[Licence] = frozenset(), chooser: Chooser | None = None) -> str:
        """That the target does what one run of the source does not.

        The run follows the target wherever it can or, given a `chooser`, only at the outputs.
        """

        def choose(site: Site, options: Sequence[Option], either_zero: bool) -> Any:
            if site in self.case.settled:
                return options[0][1] if self.case.settled[site] else self._any(site, options, either_zero)
            options = [option for option in options if option[0] not in withheld]
            either_zero = either_zero and Licence.NSZ not in withheld
            pick = options[0][1]
            if len(options) > 1 or either_zero:
                guesses = self._guesses(site, guided=chooser is None)
                if chooser and (not guesses or site[0] not in self.case.source):
                    pick = chooser(site, options, either_zero)
                for guess in reversed(guesses):
                    if site[0].op == "arbitrary":
                        pick = guess
                    else:
                        pick = self._if_permitted(guess, [value for _, value in options], either_zero, pick)
            return pick

        states = Interpreter(self.kernel, self.case.environment,
                             choose if self.case.licensed else None, self._unrounded).states(self.case.source_order)
        return negation(all_of(*(self._refines(ours, states[ours], self._states[theirs])
                                 for ours, theirs in zip(self.case.source, self.case.target, strict=True))))

    def _refines(self, term: Term, ours: State, theirs: State) -> str:
        same = self.kernel.same if isinstance(term.type, Format) else equal
        return any_of(ours.poison or FALSE, all_of(negation(theirs.poison or FALSE), same(ours.value, theirs.value)))

    def _open(self, site: Site, options: Sequence[Option], either_zero: bool) -> Any:
        self._values[site] = options[0][1] if self._written_target else self._any(site, options, either_zero)
        return self._values[site]

    def _any(self, site: Site, options: Sequence[Option], either_zero: bool) -> Any:
        k, value = self.kernel, options[0][1]
        number = self._site_numbers.setdefault(site, len(self._site_numbers))
        for index, (_, option) in enumerate(options[1:]):
            value = k.select(k.script.unknown("Bool", f"choice {number} {index}"), option, value)
        if either_zero:
            value = k.select(k.script.unknown("Bool", f"sign {number}"), k.flip_zero(value), value)
        return value

    def _guesses(self, site: Site, guided: bool) -> list[Any]:
        correspondence = self.case.graphs.correspondence
        sites = correspondence.sites(site) if guided or site[1] == ON_NAN else correspondence.outputs(site)
        any_type = site[1] == ON_NAN or site[0].op == "arbitrary"
        values = (self.kernel.neg(value) if negated else value for other, negated in sites
                  if (value := self._value_at(other)) is not None and (any_type or not isinstance(value, str)))
        return list(islice(dict.fromkeys(values), _GUESSES))

    def _value_at(self, site: Site) -> Any:
        term, index = site
        if index >= 0 and not isinstance(term.args[index].type, Format):
            return None
        if index != PRODUCT:
            return self._states[term].value if index == RESULT else self._values.get(site)
        product = self.kernel.mul(self._values[term, 0], self._values[term, 1])
        return self.kernel.round(product, term.format, Zero.SAME_SIGN) if term.op == "mad" else product

    def _if_permitted(self, guess: Any, values: Sequence[Any], either_zero: bool, otherwise: Any) -> Any:
        if guess in values:
            return guess
        tests = []
        for value in values:
            try:
                tests.append(equal(guess, value) if isinstance(value, str) else
                             self.kernel.same(guess, value, either_zero))
            except NoInstruction:
                continue
        permitted = self.kernel.script.truth(any_of(*tests))
        try:
            return guess if permitted == TRUE else self.kernel.select(permitted, guess, otherwise)
        except NoInstruction:
            return otherwise
