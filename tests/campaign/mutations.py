"""Each fix of a false verdict, taken out again. The campaign is worth something only if it then finds that verdict."""

from contextlib import contextmanager
from dataclasses import replace
from unittest.mock import patch

from proofs import cases, prover
from proofs.claims import Effort
from proofs.explicit import building, sides
from semantics import nans
from semantics.formats import Format
from semantics.interpreter import Interpreter
from semantics.kernel import Zero
from semantics.terms import constant, transform
from tests.campaign.native.batch import judged
from tests.campaign.trial import Trial


def read_as(**fields):
    def cases_of(claim):
        return cases.cases_of(replace(claim, environment=replace(claim.environment, **fields)))

    return patch.object(prover, "cases_of", cases_of)


def without_payloads(claim):
    def change(term, args):
        if term.op == "constant" and isinstance(term.type, Format) and term.type.is_nan(term.detail):
            return constant(term.type, term.detail & term.type.sign_bit | term.type.nan_bits)
        return term.rebuilt(args)

    source, target = (transform(side, change) for side in (claim.source, claim.target))
    return cases.cases_of(replace(claim, source=source, target=target))


def afn_permits_nothing(claim):
    stripped = {side: cases.without(getattr(claim, side), frozenset({"afn"})) for side in ("source", "target")}
    return cases.cases_of(replace(claim, **stripped))


def contracting_comparisons():
    """Version 1's reading, less what else it changes."""
    def differs(case):
        return "positive-zero" in str(case.environment)

    def cases_of(claim):
        return [replace(case, environment=replace(case.environment, is_version_1=not differs(case)))
                for case in cases.cases_of(claim)]

    return patch.object(prover, "cases_of", cases_of)


def either_flushed_zero():
    def other_zeros(self, zero):
        return (Zero.NEGATIVE, Zero.SAME_SIGN) if zero is Zero.POSITIVE and self.chooser else ()

    return patch.object(Interpreter, "_other_zeros", other_zeros)


@contextmanager
def one_way_reciprocals():
    with (patch("proofs.normal.reassociation._has_arcp", lambda term: False),
          patch("proofs.decision.reciprocal_bridge", lambda *_: None)):
        yield


def in_native_code(seeds, mutation):
    with mutation():
        return judged(seeds)[1]


def in_tiny_formats(seeds, mutation):
    """The oracle is slow, so it sees only the verdicts that the mutation changes."""
    trials, quick = list(map(Trial, seeds)), Effort(timeout=1, shrink=False, brute_force=False, persistent=False)
    with mutation():
        verdicts = [prover.judge(trial.claim, quick) for trial in trials]
    return [str(trial) for trial, verdict in zip(trials, verdicts, strict=True)
            if verdict.kind != prover.judge(trial.claim, quick).kind and trial.is_false(verdict)]


# The campaign that should notice, and the mutation.
MUTATIONS = {
    "all NaNs are equal": (in_native_code, lambda: read_as(nan_bits=False)),
    "a constant NaN loses its payload": (in_native_code, lambda: patch.object(prover, "cases_of", without_payloads)),
    "the sign of a computed NaN is not chosen": (in_native_code, lambda: patch.object(
        sides.ExplicitSide, "_sign_of", lambda self, term, parts: building.FALSE)),
    "minnum ignores signalling NaNs": (in_native_code, lambda: patch.object(nans, "heeds_signalling", lambda _: False)),
    "parameters are never poison": (in_tiny_formats, lambda: patch.object(cases, "with_switches", lambda claim: claim)),
    "afn permits nothing": (in_tiny_formats, lambda: patch.object(prover, "cases_of", afn_permits_nothing)),
    "fcmp contracts": (in_tiny_formats, contracting_comparisons),
    "positive-zero flushes to either zero": (in_tiny_formats, either_flushed_zero),
    "arcp goes one way": (in_tiny_formats, one_way_reciprocals),
    "nsz always frees results": (in_tiny_formats, lambda: read_as(langref=22)),
}


def first_find(name, seeds, step=50):
    """The first seeds on which the campaign finds a false verdict under this mutation, and that verdict."""
    campaign, mutation = MUTATIONS[name]
    for start in range(0, len(seeds), step):
        if false := campaign(seeds[start:start + step], mutation):
            return seeds[start:start + step], false[0]
    return None
