"""Judges one function's assembly against its IR."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from importlib import import_module

from fmacontract.equivalence.compiled.leaves import Leaf
from fmacontract.ir.bits import UNDEFINED
from fmacontract.ir.modes import Mode
from fmacontract.ir.terms import TermBuilder
from fmacontract.machine.lifters import LIFTERS, readings_of
from fmacontract.machine.lifting import Lifted, Listing, Signature, Unliftable
from fmacontract.support.errors import InputError
from fmacontract.toolchain.embedded import LLVMError
from proofs.claims import Claim, Effort
from proofs.prover import judge
from proofs.verdicts import Unknown, Unsupported, Verdict, Wrong
from semantics.environment import FLUSH, IEEE, Environment
from semantics.formats import BFLOAT, DOUBLE, FLOAT, HALF, Format
from semantics.terms import Term, apply, comparison, inputs_of, transform

_LIFTERS = {"amdgcn": "amdgpu.lifter", "nvptx": "nvidia.leaf_ptx", "x86": "x86.lifter", "aarch64": "aarch64"}
# A denormal attribute describes the hardware's state, and for these formats no state flushes.
_NEVER_FLUSHED = {"x86": {HALF, BFLOAT}, "aarch64": {HALF}, "nvptx": {HALF, BFLOAT, DOUBLE}}


@dataclass(frozen=True)
class Checked:
    leaf: Leaf
    verdict: Verdict
    listing: Listing | None = None
    claim: Claim | None = None  # None where nothing was lifted.
    caveats: tuple[str, ...] = ()


def require_target(mode: Mode) -> None:
    if mode.target.arch == "generic":
        raise InputError("a compiler needs a target: name one with --mcpu or --mtriple")


def require_lifter(mode: Mode) -> None:
    require_target(mode)
    if mode.target.arch not in _LIFTERS:
        raise InputError(f"{mode.target.arch} code cannot be checked; AMDGPU, NVPTX, x86 and AArch64 can")


def check_listing(leaf: Leaf, listing: Listing | LLVMError, effort: Effort) -> Checked:
    if isinstance(listing, LLVMError):
        return Checked(leaf, Unknown(reason=f"the back end gave no code: {listing}"))
    declared = leaf.mode.environment
    try:
        environment = _realised_environment(leaf)
        lifted = _lift_leaf(leaf, listing, environment)
    except Unliftable as error:
        return Checked(leaf, Unsupported(reason=str(error)), listing)
    chosen = lifted.environment or environment
    if chosen.denormal == declared.denormal != environment.denormal:  # PTX did flush half, with `.ftz`.
        environment = Environment(declared.denormal, environment.mode(FLOAT))
    caveats = lifted.caveats
    if not _same(environment, declared):
        caveats += (f"judged under {environment}, the nearest that this hardware has to {declared}",)
    readings = []
    for outputs in (lifted.outputs, *lifted.alternatives):
        if BFLOAT in leaf.formats and chosen.mode(BFLOAT) == chosen.mode(FLOAT) == IEEE:
            outputs = transform(outputs, _shift_as_extension)
        claim = Claim(leaf.source, outputs, environment, leaf.mode.tininess, leaf.assumptions,
                      target_environment=None if _same(chosen, environment) else chosen, target_is_machine=True)
        readings.append(Checked(leaf, _judge(claim, effort), listing, claim, caveats))
        if readings[-1].verdict.proved:
            return readings[-1]
    undecided = [reading for reading in readings if not isinstance(reading.verdict, Wrong)]
    return undecided[0] if undecided else _wrong_in_every_reading(readings, effort)


def _wrong_in_every_reading(readings: list[Checked], effort: Effort) -> Checked:
    """Prefers an input on which all readings agree, so that the witness does not rest on the choice between them."""
    first, *others = readings
    if not others:
        return first
    assert first.claim is not None
    agree = [comparison("compare", "oeq", ours, theirs) for other in others if other.claim
             for ours, theirs in zip(first.claim.target, other.claim.target, strict=True)
             if isinstance(ours.type, Format)]
    claim = replace(first.claim, assumptions=(*first.claim.assumptions, *agree))
    verdict = judge(claim, replace(effort, brute_force=False))
    return replace(first, claim=claim, verdict=verdict) if isinstance(verdict, Wrong) else first


def _lift_leaf(leaf: Leaf, listing: Listing, environment: Environment) -> Lifted:
    if leaf.mode.target.arch not in LIFTERS:
        return _lift(listing, replace(leaf.signature(), environment=environment))
    function = readings_of(leaf.function, listing, replace(leaf.mode, environment=environment))[0]
    if len(function.blocks) > 1 or function.result is None:
        raise Unliftable("no model for this call or branch")
    for step in function.instructions():
        step.spelling = f'%"{step.text or step.op}"' if step.is_arithmetic else f'%"{step.op}"'
    return Lifted(TermBuilder().lanes(function.result), caveats=function.caveats)


def _lift(listing: Listing, signature: Signature) -> Lifted:
    architecture = signature.target.arch
    if architecture not in _LIFTERS:
        raise Unliftable(f"no model for {architecture} code")
    lift: Callable[[Listing, Signature], Lifted] = import_module(f"fmacontract.machine.{_LIFTERS[architecture]}").lift
    return lift(listing, signature)


def _shift_as_extension(term: Term, args: tuple[Term, ...]) -> Term:
    """Where nothing flushes, a bfloat moved into the top of a float is its fpext."""
    inner = term = term if args == term.args else term.rebuilt(args)
    for op in ("bitcast", "shl", "zext", "bitcast"):
        if inner.op != op or (op == "shl" and inner.args[1].detail != BFLOAT.width):
            return term
        inner = inner.args[0]
    return apply("fpext", inner, to=FLOAT) if (term.type, inner.type) == (FLOAT, BFLOAT) else term


def _judge(claim: Claim, effort: Effort) -> Verdict:
    """Bits that nothing set may hold anything, so a proof stands; but a fault there may be a gap in our models."""
    undefined = [name for name in inputs_of(claim.target) if name.startswith(UNDEFINED)]
    verdict = judge(claim, replace(effort, witnesses=False, brute_force=False) if undefined else effort)
    if undefined and not verdict.proved:
        return Unsupported(reason=f"the result may depend on the {undefined[0]}")
    return verdict


def _same(left: Environment, right: Environment) -> bool:
    return all(left.mode(fmt) == right.mode(fmt) for fmt in (FLOAT, DOUBLE))


def _realised_environment(leaf: Leaf) -> Environment:
    """The function's mode, as far as the hardware has it. Blaming the compiler for the rest would be a false alarm."""
    declared, architecture = leaf.mode.environment, leaf.mode.target.arch
    if declared.denormal == declared.mode(FLOAT) == IEEE:
        return declared
    formats = leaf.formats
    general, single = declared.denormal, declared.mode(FLOAT)
    if general != IEEE and (unflushed := formats & _NEVER_FLUSHED.get(architecture, set())):
        if formats - unflushed - {FLOAT}:
            raise Unliftable(f"no model for flushing double but not {min(map(str, unflushed))}")
        general = IEEE
    if architecture == "nvptx":
        single = FLUSH if single.output is FLUSH.output else IEEE
    realised = Environment(general, None if single == general else single)
    return declared if _same(realised, declared) else realised
