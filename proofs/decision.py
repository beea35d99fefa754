"""The order of the stages, for one case. Cheap ones come first: each is tried only on what the others leave."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice
from typing import TYPE_CHECKING

from proofs.cases import Case
from proofs.claims import Effort
from proofs.identities import rewritten_sources
from proofs.normal.matching import Attempt, BridgeBuilder, Matcher
from proofs.normal.quotients import algebraic_bridge, reciprocal_bridge
from proofs.normal.reassociation import regroupable, regroups_no_further
from proofs.normal.regrouping import regrouping_bridge
from proofs.search.replay import Counterexample, Replay
from proofs.smt.solvers import Budget, OutOfTime
from proofs.verdicts import Method
from semantics.approximation import tolerance
from semantics.expansion import RECIPROCAL
from semantics.flags import NO_FLAGS, POISONING, Licence
from semantics.fused import NoInstruction
from semantics.operations import OPERATIONS

if TYPE_CHECKING:
    from proofs.search.refutation import Refuter
    from proofs.smt.solving import AbstractQueries

QUICK_SAMPLES, DIRECTED_SAMPLES, LAST_SAMPLES = 384, 4096, 65536
ABSTRACTION_SECONDS = 4.0
_REVISION_STEPS = 4000  # Attempts times terms.


@dataclass(frozen=True)
class Proof:
    method: str
    licences: frozenset[Licence] | None  # None where the stage cannot tell which it used.
    simple_contractions: bool = False  # Every unrounded value read is a product, and the only one in its sum.
    keeps_poisoning_flags: bool = False

    def leans_on_kept_flags(self, case: Case) -> bool:
        """Also where a quotient with `ninf` is split: 1/y can overflow where x/y does not."""
        return self.keeps_poisoning_flags or (
            Licence.ARCP in (self.licences or ()) and any("ninf" in term.flags for term in case.target_order)
            and any({RECIPROCAL, "ninf"} <= term.flags and term.args[1].op != "constant" for term in case.source_order))


@dataclass(frozen=True)
class Refutation:
    method: str
    fault: Counterexample
    case: Case  # In which the fault replays.


@dataclass(frozen=True)
class Undecided:
    tried: tuple[str, ...] = ()


StageResult = Proof | Refutation | Undecided


class Stages:
    def __init__(self, case: Case, effort: Effort, budget: Budget) -> None:
        self.case, self.effort, self.budget = case, effort, budget
        self.tried: list[str] = []

    @cached_property
    def refuter(self) -> "Refuter":
        from proofs.search.refutation import Refuter

        return Refuter(self.case, self.effort.seed, self.budget)

    @cached_property
    def _matcher(self) -> Matcher:
        return Matcher(self.case, self.budget)

    @cached_property
    def _builders(self) -> list[BridgeBuilder]:
        flags = self.case.graphs.source_flags if self.case.licensed else NO_FLAGS
        builders: list[BridgeBuilder] = [reciprocal_bridge] if "arcp" in flags else []
        return [*builders, regrouping_bridge, algebraic_bridge] if "reassoc" in flags else builders

    @cached_property
    def _first_attempt(self) -> Attempt:
        return self._matcher.attempt(self._builders)

    @cached_property
    def _target_regroups(self) -> bool:
        """Only the normal form can prove anything about results that cannot be listed."""
        return self.case.licensed and bool(regroupable(self.case.target_order))

    @cached_property
    def _target_approximates(self) -> bool:
        """Neither a sweep nor bit-blasting can follow such a target."""
        return self.case.licensed and any(tolerance(term) is not None for term in self.case.target_order)

    def run(self, stages: list[Callable[[], StageResult | None]]) -> StageResult | None:
        for stage in stages:
            if self.budget.left <= 0:
                return None
            with suppress(OutOfTime, NoInstruction):
                if outcome := stage():
                    return outcome
        return None

    def quickly(self) -> StageResult | None:
        return self.run([self.normal_form, lambda: self.sample(QUICK_SAMPLES, directed=False), self.revised_forms,
                         self.identities])

    def thoroughly(self) -> StageResult | None:
        if not self.effort.persistent:
            return self.run([self.light_abstraction])
        return self.run([self.light_abstraction, lambda: self.sample(DIRECTED_SAMPLES), self.abstraction,
                         self.local_lemmas, self.sample_regroupings, lambda: self.sample(LAST_SAMPLES)])

    def by_force(self) -> StageResult | None:
        return self.run([self.sweep, self.bit_blasting]) if self.effort.brute_force else None

    def undecided(self) -> Undecided:
        samples = [f"{self.refuter.tried} samples"] if "refuter" in self.__dict__ else []
        notes = ["normal form", *samples, *self.tried]
        if self.budget.left <= 0:
            notes.append("out of time")
        if names := sorted({term.op for term in self.case.terms if term.args and OPERATIONS[term.op].library}):
            notes.append(f"of {', '.join(names)}, only special values, signs and symmetries are known")
        return Undecided(tuple(notes))

    def normal_form(self) -> Proof | None:
        if self._target_regroups and self.case.is_unchanged():
            return Proof(Method.NORMAL_FORM, frozenset())
        try:
            return self._accepted(self._first_attempt, Method.NORMAL_FORM)
        except (OutOfTime, NoInstruction):
            return None

    def revised_forms(self) -> Proof | None:
        attempt = self._first_attempt
        for _ in range(max(_REVISION_STEPS // len(self.case.source_order), 8)):
            if self.budget.left <= 0 or not self._matcher.revise(attempt):
                break
            attempt = self._matcher.attempt(self._builders)
            if proof := self._accepted(attempt, Method.NORMAL_FORM):
                return proof
        return None

    def identities(self) -> Proof | None:
        for source in rewritten_sources(self.case.source) if self.case.licensed and not self.case.settled else ():
            further = Stages(replace(self.case, source=source), self.effort, self.budget)
            proof = further.run([further.normal_form, further.revised_forms])
            if isinstance(proof, Proof):
                keeps_flags = any(term.flags & POISONING for term in self.case.target_order)
                return Proof(proof.method, frozenset({Licence.REASSOC, *(proof.licences or ())}), False, keeps_flags)
        return None

    def sample(self, count: int, directed: bool = True) -> Refutation | None:
        fault = self.refuter.search(count, directed) if self.effort.witnesses else None
        return Refutation(Method.SAMPLING, fault, self.case) if fault else None

    def sample_regroupings(self) -> Refutation | None:
        if not (self.effort.witnesses and self._target_regroups):
            return None
        from proofs.search.refutation import Refuter, regrouped_targets

        for case in islice(regrouped_targets(self.case), 8):
            if fault := Refuter(case, self.effort.seed, self.budget).search(QUICK_SAMPLES, False):
                return Refutation(Method.SAMPLING, replace(fault, as_written=False), case)
        return None

    @cached_property
    def _queries(self) -> "AbstractQueries | None":
        from proofs.smt.solving import AbstractQueries, fits_abstraction

        if not self.effort.abstraction or self._target_regroups or not fits_abstraction(self.case):
            return None
        self.tried.append("Z3 over abstract rounding")
        return AbstractQueries(self.case)

    def light_abstraction(self) -> Proof | None:
        """Most true claims that come this far end here, sooner than a directed search would."""
        proved = self._queries and self._queries.with_few_axioms(self.budget.share(ABSTRACTION_SECONDS / 2))
        return Proof(Method.ABSTRACTION, None) if proved else None

    def abstraction(self) -> Proof | None:
        seconds = ABSTRACTION_SECONDS if self.effort.brute_force else 2 * ABSTRACTION_SECONDS
        proved = self._queries and self._queries.with_every_axiom(self.budget.share(seconds))
        return Proof(Method.ABSTRACTION, None) if proved else None

    def local_lemmas(self) -> Proof | None:
        from proofs.smt.local_lemmas import LocalLemmas

        if not self.effort.abstraction:
            return None
        self._matcher.restart()
        lemmas = LocalLemmas(self._matcher, self.budget.share(self.budget.left / 2))
        return self._accepted(self._matcher.attempt([*self._builders, lemmas]),
                              f"{Method.NORMAL_FORM}+{Method.ABSTRACTION}")

    def sweep(self) -> StageResult | None:
        from proofs.sweep.exhaustive import can_sweep, failing_block

        swept, rest = self.case.explicit, None
        if len(self.case.source) == 1 < len(swept.source) and not can_sweep(swept):
            swept, rest = self.case.values_and_nans()
        if self._target_regroups or self._target_approximates or not can_sweep(swept):
            return None
        try:
            for model in self.case.models:
                if block := failing_block(swept, model, self.budget.share(self.budget.left * 0.8)):
                    return self._replayed(iter(block), Method.SWEEP)
        except (NoInstruction, OutOfTime) as error:
            self.tried.append(f"exhaustive sweep ({error})")
            return None
        if rest is None:
            return Proof(Method.SWEEP, None)
        self.tried.append("exhaustive sweep (it leaves the bits of NaNs open)")
        proof = Stages(rest, self.effort, self.budget).abstraction()
        return proof and Proof(f"{Method.SWEEP}+{proof.method}", None)

    def bit_blasting(self) -> StageResult | None:
        from proofs.smt.bit_blasting import solver_for
        from proofs.smt.solving import MAX_BLASTED_TERMS, blasted

        method = solver_for(self.case.formats)
        if self._target_regroups or (self.case.licensed and regroupable(self.case.source_order)):
            self.tried.append("no bit-blasting: what reassoc and arcp permit cannot be listed")
        elif self._target_approximates:
            self.tried.append("no bit-blasting: what afn and !fpmath permit cannot be listed")
        elif method is None or len(self.case.terms) > MAX_BLASTED_TERMS:
            self.tried.append(f"no bit-blasting: {'too large' if method else 'no solver is validated on this format'}")
        else:
            try:
                answer, inputs = blasted(self.case, "z3" if method is Method.Z3 else "bitwuzla", self.budget)
            except NoInstruction as error:
                answer, inputs = str(error), {}
            if answer == "unsat":
                return Proof(method, None)
            if answer == "sat":
                return self._replayed(iter([inputs]), method)
            self.tried.append(f"{method} ({answer})")
        return None

    def _replayed(self, candidates: Iterator[dict[str, int]], method: Method) -> Refutation | None:
        replay = Replay(self.case, self.budget)
        for inputs in candidates:
            if fault := replay.first_fault(inputs):
                return Refutation(method, fault, self.case)
        self.tried.append(f"{method} (its input is permitted, or fails under only some tininess models)")
        return None

    def _accepted(self, attempt: Attempt, method: str) -> Proof | None:
        if not attempt.proved or (self._target_regroups and not regroups_no_further(self._matcher, attempt)):
            return None
        return Proof(method, frozenset(attempt.licences), attempt.simple_contractions, attempt.keeps_poisoning_flags)
