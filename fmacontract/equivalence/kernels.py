"""Judges what ptxas made of a kernel: its SASS against its PTX."""

from dataclasses import replace

from fmacontract.equivalence.checker import judge_functions
from fmacontract.equivalence.compiled.results import CompilerJudgement
from fmacontract.ir.attributes import DENORMAL, DENORMAL_F32
from fmacontract.ir.model import Function
from fmacontract.ir.modes import Modes
from fmacontract.machine.lifting import Unliftable
from fmacontract.machine.nvidia.pairs import KernelPair, lift_pair
from fmacontract.machine.nvidia.ptx.lifter import PtxListing
from fmacontract.machine.nvidia.sass.lifter import SassListing
from fmacontract.report.judgement import Judgement
from proofs.claims import Effort
from semantics.flags import CONTRACT, NO_FLAGS, Flags


def judge_kernel(ptx: PtxListing, sass: SassListing, modes: Modes, effort: Effort) -> CompilerJudgement:
    try:
        pair = lift_pair(ptx, sass)
    except Unliftable as error:
        return CompilerJudgement(ptx.title, "unsupported", reason=str(error))
    _share_unused_modes(pair.source, pair.target)
    judgement = _judged(pair, modes, effort)
    if judgement.verdict == "wrong" and pair.doubts and not _differ_only_in_fusion(pair, modes, effort):
        judgement = Judgement(judgement.name, "unknown", method=judgement.method,
                              reason=f"the two sides differ, which may be only because {pair.doubts[0]}")
    return CompilerJudgement(**vars(judgement), caveats=pair.target.caveats)


def _differ_only_in_fusion(pair: KernelPair, modes: Modes, effort: Effort) -> bool:
    """Then whatever else is in doubt agrees, and the fault is the fusion."""
    return _judged(pair, modes, replace(effort, witnesses=False), CONTRACT).verdict in ("exact", "allowed")


def _share_unused_modes(source: Function, target: Function) -> None:
    """A side that has no arithmetic in a format has no mode for it."""
    for key in (DENORMAL, DENORMAL_F32):
        mode = source.attributes.get(key) or target.attributes.get(key) or "ieee"
        source.attributes.setdefault(key, mode)
        target.attributes.setdefault(key, mode)


def _judged(pair: KernelPair, modes: Modes, effort: Effort, extra_flags: Flags = NO_FLAGS) -> Judgement:
    """An instruction's own flushing is not optional, in PTX either."""
    source_mode, target_mode = (replace(mode, environment=replace(mode.environment, optional_flush=False))
                                for mode in map(modes.of, (pair.source, pair.target)))
    return judge_functions(pair.source, pair.target, replace(source_mode, attribute_flags=extra_flags), target_mode,
                           effort)
