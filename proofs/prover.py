"""From a claim to a verdict: every mode, every output, and the difference between `exact` and `allowed`."""

import time
from collections.abc import Iterable
from dataclasses import replace

from proofs.cases import Case, RelatedClaims, cases_of
from proofs.claims import DEFAULT_EFFORT, Claim, Effort
from proofs.decision import DIRECTED_SAMPLES, QUICK_SAMPLES, Proof, Refutation, StageResult, Stages, Undecided
from proofs.poison_inputs import poisoned_in, switch_for, with_switches_for
from proofs.search.one_by_one import attempts, near_one
from proofs.search.replay import Counterexample, Replay
from proofs.search.shrinking import shrunk
from proofs.smt.solvers import Budget
from proofs.verdicts import Allowed, Exact, Method, Unknown, Verdict, Witness, Wrong
from semantics.environment import Rounding
from semantics.evaluation import evaluate
from semantics.flags import NO_FLAGS, POISONING, Licence
from semantics.terms import paused_gc

SHRINKING_SECONDS = 5.0
MAX_TERMS_A_SECOND = 50_000  # No stage is faster, and the passes between stages cannot be interrupted.
_ORDINARY_OPERATIONS = 500  # Evaluated one by one in the search for an example, before arrays take over.
_PROVISO = "where neither side overflows or flushes"
# The first is a lemma of `proofs.smt.lemmas`; the second is what rounding to nearest means.
SUM_BOUND = f"each fused sum moves by at most ulp(product)/2 + ulp(result), {_PROVISO}"
OPERAND_BOUND = f"each value read unrounded moves by at most half its ulp, {_PROVISO}"
KEPT_FLAGS = "the new operations keep the old ones' nnan or ninf, as is LLVM's practice; its reference is silent"


@paused_gc()
def judge(claim: Claim, effort: Effort = DEFAULT_EFFORT, related: RelatedClaims | None = None) -> Verdict:
    if any(side and side.rounding is not Rounding.NEAREST_EVEN
           for side in (claim.environment, claim.target_environment)):
        return Unknown(reason="the prover knows only rounding to nearest even")
    budget = Budget(time.monotonic() + effort.timeout, effort.emit_smt2)
    cases = related.cases_of(claim) if related else cases_of(claim)
    if len(cases[0].terms) > max(effort.timeout * MAX_TERMS_A_SECOND, MAX_TERMS_A_SECOND / 4):
        return Unknown(reason=f"{len(cases[0].terms)} operations are too many for the time allowed")
    if claim.ulps is not None:
        return _within_tolerance(claim, claim.ulps, cases, effort, budget)
    outcomes = decide(cases, effort, budget)
    if verdict := _failure(claim, outcomes, effort, budget):
        return verdict
    proofs = [(case, _completed(case, proof, effort, budget)) for case, proof in outcomes if isinstance(proof, Proof)]
    method = _methods(proof.method for _, proof in proofs)
    differing = [(case, proof) for case, proof in proofs if proof.licences]
    is_exact, witness = _written_difference(claim, differing, effort, budget)
    if is_exact:
        return Exact(method)
    used = {licence for _, proof in differing for licence in proof.licences or ()}
    bound = ""
    if Licence.REASSOC not in used and not used.isdisjoint((Licence.CONTRACT, Licence.FMULADD)):
        bound = SUM_BOUND if all(proof.simple_contractions for _, proof in differing) else OPERAND_BOUND
    proviso = KEPT_FLAGS if any(proof.leans_on_kept_flags(case) for case, proof in proofs) else ""
    return Allowed(method, tuple(licence for licence in Licence if licence in used), witness, bound, proviso=proviso)


def decide(cases: list[Case], effort: Effort, budget: Budget) -> list[tuple[Case, StageResult]]:
    """Stops at a refutation. Every case gets the cheap stages before any gets the slow ones."""
    outcomes: list[tuple[Case, StageResult]] = []
    pending = [Stages(case, effort, budget) for case in cases]
    for stage in (Stages.quickly, Stages.thoroughly, Stages.by_force):
        waiting, pending = pending, []
        for decision in waiting:
            outcome = stage(decision)
            if isinstance(outcome, Refutation):
                return [(decision.case, outcome)]
            if outcome:
                outcomes.append((decision.case, outcome))
            elif stage is Stages.quickly and len(decision.case.source) > 1 and budget.left > 0:
                parts = [Stages(part, effort, budget) for part in decision.case.unlike_parts()]
                proofs = [(part, part.normal_form()) for part in parts]
                outcomes += [(part.case, proof) for part, proof in proofs if proof]
                pending += [part for part, proof in proofs if not proof]
            else:
                pending.append(decision)
    return outcomes + [(decision.case, decision.undecided()) for decision in pending]


@paused_gc()
def is_proved(claim: Claim, effort: Effort, suspect: Witness | None = None) -> bool:
    """Quicker than `judge`, which also says how. A `suspect` input is tried first."""
    budget, cases = Budget(time.monotonic() + effort.timeout), cases_of(claim)
    if suspect:
        inputs = suspect.inputs | {switch_for(name): 1 for name in suspect.poisoned}
        if any(Replay(case, budget).fault(dict.fromkeys(case.inputs, 0) | inputs, suspect.output) for case in cases):
            return False
    return all(isinstance(outcome, Proof) for _, outcome in decide(cases, effort, budget))


def _failure(claim: Claim, outcomes: list[tuple[Case, StageResult]], effort: Effort, budget: Budget) -> Verdict | None:
    for _, outcome in outcomes:
        if isinstance(outcome, Refutation):
            return Wrong(outcome.method, witness=_witness(claim, outcome.case, outcome.fault, effort, budget))
    for _, outcome in outcomes:
        if isinstance(outcome, Undecided):
            return Unknown(reason="tried " + "; ".join(outcome.tried))
    return None


def _completed(case: Case, proof: Proof, effort: Effort, budget: Budget) -> Proof:
    """With its licences named, and confirmed by Z3 if that was asked."""
    if proof.licences is None:
        from proofs.smt.licensing import needed

        return replace(proof, licences=needed(case, budget, effort.granted))
    if not proof.licences and _nnan_may_hide_a_difference(case):
        proof = replace(proof, licences=frozenset({Licence.NNAN}))
    if effort.solver and proof.method == Method.NORMAL_FORM:
        from proofs.smt.solving import confirmed

        if method := confirmed(case, Licence.REASSOC in (proof.licences or ()), budget):
            return replace(proof, method=f"{proof.method}+{method}")
    return proof


def _nnan_may_hide_a_difference(case: Case) -> bool:
    """Equal values need no licence, but the bits of their NaNs may."""
    if not case.environment.nan_bits or "nnan" not in case.graphs.source_flags:
        return False
    written = case.as_written()
    return written.explicit.source != written.source


def _written_difference(claim: Claim, proofs: list[tuple[Case, Proof]], effort: Effort,
                        budget: Budget) -> tuple[bool, Witness | None]:
    """For cases proved under licences: whether the written results are the same even so, or an input where they differ.

    A short search comes before a quick proof, and that before the long search.
    """
    for thorough in (False, True):
        for case, proof in proofs if effort.witnesses else ():
            is_likely = not thorough and _skips_an_inexact_rounding(case, proof)
            witness = _ordinary_difference(claim, case, effort, budget) if is_likely else None
            if witness := witness or _difference(claim, case, effort, budget, thorough):
                return False, witness
        # A caller that grants licences has an input where the bits differ, in some other case.
        if not effort.granted:
            while proofs and _same_as_written(*proofs[0], effort, budget, thorough):
                proofs = proofs[1:]
    return not proofs, None


def _ordinary_difference(claim: Claim, case: Case, effort: Effort, budget: Budget) -> Witness | None:
    """Where most inputs differ, a few tries cost less than loading numpy."""
    written = case.as_written(POISONING)
    count = _ORDINARY_OPERATIONS // len(written.terms)
    fault = next(filter(None, attempts(Replay(written, budget), near_one, count, effort.seed)), None)
    return _witness(claim, written, fault, effort, budget) if fault else None


def _difference(claim: Claim, case: Case, effort: Effort, budget: Budget, thorough: bool) -> Witness | None:
    """An input where the written results differ, and the source's is not poison if the search finds such a one."""
    may_be_poison = not POISONING.isdisjoint(case.graphs.source_flags)
    for kept in (POISONING, NO_FLAGS) if thorough and may_be_poison else (POISONING,):
        written = case.as_written(kept)
        refuter = Stages(written, effort, budget).refuter
        if fault := refuter.search(QUICK_SAMPLES, False) or (thorough and refuter.search(DIRECTED_SAMPLES, True)):
            return _witness(claim, written, fault, effort, budget)
    return None


def _same_as_written(case: Case, proof: Proof, effort: Effort, budget: Budget, thorough: bool) -> bool:
    if not thorough and _skips_an_inexact_rounding(case, proof):
        return False
    # Where the normal form saw a licence used, Z3 is loaded only once a long search has found no difference.
    spares_z3 = proof.method.startswith(Method.NORMAL_FORM) and not (thorough and effort.witnesses)
    if thorough and spares_z3:
        return False
    stages = Stages(case.as_written(), effort, budget.share(2.0))
    if not thorough and stages.normal_form():
        return True
    if thorough and Method.SWEEP in proof.method and isinstance(stages.sweep(), Proof):
        return True
    return not spares_z3 and stages.run([stages.abstraction if thorough else stages.light_abstraction]) is not None


def _skips_an_inexact_rounding(case: Case, proof: Proof) -> bool:
    """Machine code that fuses a product of plain inputs changes some result, so a second normal form is wasted."""
    is_fused = proof.method == Method.NORMAL_FORM and proof.licences == frozenset({Licence.CONTRACT})
    return is_fused and case.target_environment.is_machine and all(
        term.op == "input" or (term.args and term.args[0].type == term.type) for term in case.source_order)


def _witness(claim: Claim, case: Case, fault: Counterexample, effort: Effort, budget: Budget) -> Witness:
    if effort.shrink:
        fault = replace(shrunk(Replay(case, budget.share(SHRINKING_SECONDS)), fault), as_written=fault.as_written)
    inputs = {name: fault.inputs.get(name, 0) for name in claim.inputs()}
    ours, theirs = case.under(case.models[0])
    poisoned = poisoned_in(fault.inputs)
    shown, given = with_switches_for(claim, poisoned), fault.inputs | inputs
    source, target = evaluate(shown.source, given, ours), list(evaluate(shown.target, given, theirs))
    output = case.positions[fault.output] if case.positions else fault.output
    as_written = fault.as_written and (claim.ulps is not None or not case.licensed or target[output] == fault.value)
    if not as_written:
        target[output] = fault.value
    return Witness(inputs, source, tuple(target), ours, theirs, output, as_written, poisoned)


def _within_tolerance(claim: Claim, ulps: int, cases: list[Case], effort: Effort, budget: Budget) -> Verdict:
    from proofs.bounds.tolerance import as_predicate, bounded

    methods, open_cases = [], []
    for case in cases:
        if Stages(replace(case, licensed=False), effort, budget).normal_form():
            methods.append(str(Method.NORMAL_FORM))
        elif bounded(case, ulps, budget):
            methods.append(Method.ERROR_BOUND)
        else:
            open_cases.append(as_predicate(case, ulps))
    outcomes = decide(open_cases, effort, budget)
    if verdict := _failure(claim, outcomes, effort, budget):
        return verdict
    methods += [proof.method for _, proof in outcomes if isinstance(proof, Proof)]
    witness = _difference(claim, cases[0], effort, budget, thorough=True) if effort.witnesses else None
    return Allowed(_methods(methods), (Licence.ULPS,), witness, f"the written results are at most {ulps} ulps apart")


def _methods(methods: Iterable[str]) -> str:
    used = {part for method in methods for part in method.split("+")}
    return "+".join(method for method in Method if method in used) or Method.NORMAL_FORM
