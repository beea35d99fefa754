"""Makes a witness as plain as it can be: small integers, then short significands and moderate exponents."""

from collections.abc import Iterator

from proofs.poison_inputs import is_switch
from proofs.search.replay import Counterexample, Replay
from semantics.formats import Format, Type

MAX_STEPS = 40_000  # Replays times terms: a count, not a time, so that witnesses are reproducible.


def shrunk(replay: Replay, fault: Counterexample) -> Counterexample:
    allowance = MAX_STEPS // (len(replay.case.terms) * len(replay.case.models))
    for name, type_ in sorted(replay.case.inputs.items(), key=lambda item: not is_switch(item[0])):
        for simpler in (_plain, _shorter, _nearer_one):
            for bits in simpler(type_, fault.inputs[name]):
                if bits == fault.inputs[name]:
                    break
                if (allowance := allowance - 1) < 0 or replay.budget.left <= 0 or replay.exhausted > 2:
                    return fault
                found = replay.fault(fault.inputs | {name: bits}, fault.output)
                if found and found.as_written >= fault.as_written:
                    fault = found
                    break
    return fault


def _plain(type_: Type, bits: int) -> Iterator[int]:
    if not isinstance(type_, Format):
        yield from (0, 1)
        return
    one = type_.one_bits
    yield from (0, one, one | type_.sign_bit, one + type_.min_normal_bits, bits & ~type_.sign_bit)


def _shorter(type_: Type, bits: int) -> Iterator[int]:
    if isinstance(type_, Format) and type_.is_nan(bits):
        yield from (type_.nan_bits, type_.nan_bits | bits & type_.sign_bit)
    elif isinstance(type_, Format):
        places = type_.precision - 1
        for kept in dict.fromkeys(min(count, places) for count in (0, 1, 2, 4, places // 2 + 1)):
            unit = 1 << places - kept
            yield bits - bits % unit
            if kept > 2 and bits % type_.min_normal_bits >= unit:
                yield bits - bits % type_.min_normal_bits + unit


def _nearer_one(type_: Type, bits: int) -> Iterator[int]:
    if isinstance(type_, Format) and 0 < bits & ~type_.sign_bit < type_.infinity_bits:
        yield bits & ~type_.infinity_bits | type_.one_bits
