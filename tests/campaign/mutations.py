"""Each fix of a false verdict, taken out again. The campaign is worth something only if it then finds that verdict."""

import re
from contextlib import contextmanager
from dataclasses import replace
from types import SimpleNamespace
from unittest.mock import patch

from fmacontract.machine.x86.execution import X86Step
from proofs import cases, prover
from proofs.claims import Effort
from proofs.explicit import building, sides
from semantics import nans
from semantics.flags import FAST, fpmath
from semantics.formats import Format
from semantics.fused import FusingKernel
from semantics.interpreter import Interpreter
from semantics.kernel import Zero
from semantics.operations import OPERATIONS
from semantics.terms import constant, transform
from tests.campaign.parts import PARTS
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


def without(owner, name, result=None):
    """The function does nothing but give this."""
    return lambda: patch(f"{owner}.{name}", lambda *_, **__: result)


def signs_through_flushing():
    return patch("proofs.normal.quotients.Denormal", SimpleNamespace(POSITIVE_ZERO=None))


def clamped_powers_read():
    scale = FusingKernel.scale
    return patch.object(FusingKernel, "scale", lambda *args: scale(*args).operands[0])


def accuracy_for_hidden_products():
    return patch("semantics.expansion.FAST", FAST | {fpmath(ulps) for ulps in (1.0, 2.5, 4.0)})


def upper_halves_kept():
    write = X86Step.write_register

    def write_register(step, register, bits):
        if register.width == 32 and not register.is_vector:
            bits = step.machine.get(register.cell).put(0, bits.cut(0, 32))
        write(step, register, bits)

    return patch.object(X86Step, "write_register", write_register)


def in_tiny_formats(seeds, mutation):
    """The oracle is slow, so it sees only the verdicts that the mutation changes."""
    trials, quick = list(map(Trial, seeds)), Effort(timeout=1, shrink=False, brute_force=False, persistent=False)
    with mutation():
        verdicts = [prover.judge(trial.claim, quick) for trial in trials]
    return any(verdict.kind != prover.judge(trial.claim, quick).kind and trial.is_false(verdict)
               for trial, verdict in zip(trials, verdicts, strict=True))


RUN, FRAME, ASSEMBLY = "fmacontract.ir.execution", "fmacontract.machine.frame", "fmacontract.machine.objects.assembly"
# The part that should notice, and the mutation.
MUTATIONS = {
    "all NaNs are equal": ("native", lambda: read_as(nan_bits=False)),
    "a constant NaN loses its payload": ("native", lambda: patch.object(prover, "cases_of", without_payloads)),
    "the sign of a computed NaN is not chosen": ("native", lambda: patch.object(
        sides.ExplicitSide, "_sign_of", lambda self, term, parts: building.FALSE)),
    "minnum ignores signalling NaNs": ("native", lambda: patch.object(nans, "heeds_signalling", lambda _: False)),
    "parameters are never poison": ("tiny", lambda: patch.object(cases, "with_switches", lambda claim: claim)),
    "afn permits nothing": ("tiny", lambda: patch.object(prover, "cases_of", afn_permits_nothing)),
    "fcmp contracts": ("tiny", contracting_comparisons),
    "positive-zero flushes to either zero": ("tiny", either_flushed_zero),
    "arcp goes one way": ("tiny", one_way_reciprocals),
    "nsz always frees results": ("tiny", lambda: read_as(langref=22)),
    "signs move through arcp under positive-zero": ("algebra", signs_through_flushing),
    "a target may add any root": ("algebra", without("proofs.normal.radicals", "Domain.implies", True)),
    "contraction reads a clamped power of two": ("algebra", clamped_powers_read),
    "an fmuladd's product has its accuracy": ("algebra", accuracy_for_hidden_products),
    "cosh is odd": ("libm", lambda: patch.dict(OPERATIONS, cosh=OPERATIONS["sinh"])),
    "flags make no poison": ("poison", without(f"{RUN}.values", "poison_condition")),
    "division never traps": ("poison", without(f"{RUN}.values", "undefined_condition")),
    "freeze does nothing": ("poison", lambda: patch(f"{RUN}.undefs.Undefs.frozen", lambda _, value, label: value)),
    "undef is one value": ("corners", without("fmacontract.equivalence.doubts", "_reuses_undef")),
    "parameters never alias": ("effects", without(f"{RUN}.memory", "may_overlap")),
    "accesses never overlap in part": ("effects", without(f"{RUN}.memory", "_are_aligned_alike", True)),
    "callees write nothing": ("effects", without(f"{RUN}.memory", "WriteLog._can_be_clobbered")),
    "no parameter reaches errno": ("effects", without(f"{RUN}.callees", "_fits_errno")),
    "loops write nothing": ("effects", without(f"{RUN}.executor", "_may_write")),
    "alignment is free": ("corners", lambda: patch(f"{RUN}.addresses.Addresses.is_misaligned",
                                                   lambda addresses, *_: addresses.fold.false)),
    "inbounds is free": ("corners", lambda: patch(f"{RUN}.values.Values._strays", lambda run, *_: run.fold.false)),
    "volatile is plain": ("corners", without(f"{RUN}.accesses", "AccessingState._is_seen")),
    "slots never die": ("corners", without(f"{RUN}.lifetimes", "Lifetime.may_be_dead_at")),
    "calls promise nothing": ("corners", without(f"{RUN}.state", "promises_of", frozenset())),
    "calls are no barriers": ("corners", without(f"{RUN}.state", "SymbolicState.barrier")),
    "equal pointers are one": ("corners", without("fmacontract.equivalence.questions",
                                                  "Question._pointers_given_out", ())),
    "spare bits are zeros": ("corners", without(f"{RUN}.state", "SymbolicState.spare_bits")),
    "witnesses may break promises": ("corners", without(f"{RUN}.state", "SymbolicState.cannot_be_shown")),
    "registers need not be saved": ("mutants", without(f"{FRAME}.calls", "check_restored")),
    "callees keep all registers": ("mutants", without(f"{FRAME}.calls", "_spoil")),
    "all of the stack is free": ("mutants", without(f"{FRAME}.stack", "Stack.check_access")),
    "comparing integers sets no flags": ("mutants", without("fmacontract.machine.x86.flags", "set_by_subtraction")),
    "a write of 32 bits keeps the rest": ("mutants", upper_halves_kept),
    "signals leave the stack alone": ("twins", without(f"{FRAME}.stack", "Stack.check_move")),
    "volatile code is plain": ("twins", without(f"{RUN}.accesses", "AccessingState._is_seen")),
    "directives are harmless": ("twins", without(ASSEMBLY, "_Splitter._distrust")),
    "any section is a pool": ("twins", lambda: patch(f"{ASSEMBLY}._READ_ONLY", re.compile(""))),
}


def first_find(name, first_seed=0):
    """The first batch of seeds in which the campaign finds a false verdict under this mutation."""
    part_name, mutation = MUTATIONS[name]
    part = PARTS[part_name]
    for seeds in part.batches(range(first_seed, first_seed + part.seeds)):
        if part_name == "tiny":
            is_noticed = in_tiny_formats(seeds, mutation)
        else:
            with mutation():
                is_noticed = part.findings(seeds).false
        if is_noticed:
            return seeds
    return None
