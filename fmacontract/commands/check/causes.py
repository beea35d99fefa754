"""Sorts `wrong` verdicts by cause, so that one habit of a compiler does not bury a rare fault."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from fmacontract.commands.check.results import CauseOfFault
from fmacontract.equivalence.checker import judge_pair
from fmacontract.equivalence.questions import Pair
from fmacontract.ir.model import Function, Instruction
from fmacontract.report.judgement import Example, Judgement, ReportedValue
from proofs.claims import Effort
from semantics.flags import FAST, POISONING, Licence
from semantics.formats import Format

SECONDS = 2.0  # For the second look at one function.


def with_cause(judgement: Judgement, pair: Pair, effort: Effort) -> Judgement:
    if judgement.verdict != "wrong" or judgement.witness is None:
        return judgement
    cause = CauseOfFault.OUTER_FLAG if _holds_with_outer_flags(pair, effort) else _kind_of_difference(judgement.witness)
    return replace(judgement, cause=cause.value)


def _holds_with_outer_flags(pair: Pair, effort: Effort) -> bool:
    with _flags_spread(pair.source) as has_changed:
        # Most are still wrong, which a sample shows at once and Z3 never. No licence needs to be named.
        brief = Effort(min(effort.timeout, SECONDS), shrink=False, brute_force=False, granted=frozenset(Licence))
        return has_changed and judge_pair(replace(pair, diagnose=False), brief).verdict in ("exact", "allowed")


@contextmanager
def _flags_spread(function: Function) -> Iterator[bool]:
    """Each operation also has the flags of those that use it. `nnan` and `ninf` go only with `reassoc`."""
    written = {instruction: instruction.flags for instruction in function.instructions()}
    for user in reversed(written):
        given = user.flags & (FAST if "reassoc" in user.flags else FAST - POISONING)
        for operand in user.operands:
            if isinstance(operand, Instruction) and operand.type.is_float and operand.op not in ("phi", "load"):
                operand.flags |= given
    try:
        yield any(instruction.flags != flags for instruction, flags in written.items())
    finally:
        for instruction, flags in written.items():
            instruction.flags = flags


def _kind_of_difference(example: Example) -> CauseOfFault:
    if any(map(_has_signalling_nan, example.inputs.values())):
        return CauseOfFault.SIGNALLING_NAN
    fmt = example.source.type
    for source, target in zip(example.source.lanes, example.target.lanes, strict=False):
        if source is None or source == target:
            continue
        if target is None:
            return CauseOfFault.POISON
        return _kind_between(fmt, source, target) if isinstance(fmt, Format) else CauseOfFault.VALUE
    return CauseOfFault.VALUE


def _has_signalling_nan(value: ReportedValue) -> bool:
    """A witness is made as plain as it can be, so one that has such an input needs it."""
    fmt = value.type
    return isinstance(fmt, Format) and any(bits is not None and fmt.is_nan(bits) and bits & fmt.nan_bits != fmt.nan_bits
                                           for bits in value.lanes)


def _kind_between(fmt: Format, source: int, target: int) -> CauseOfFault:
    if fmt.is_nan(source) and fmt.is_nan(target):
        return CauseOfFault.NAN_BITS
    if {source, target} == {0, fmt.sign_bit}:
        return CauseOfFault.ZERO_SIGN
    is_special = any(bits & fmt.infinity_bits == fmt.infinity_bits for bits in (source, target))
    return CauseOfFault.SPECIAL_VALUE if is_special else CauseOfFault.VALUE
