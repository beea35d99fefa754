"""How often everyday inputs are harmed in each form, against what exact arithmetic gives on the decimals."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from fmacontract.analysis import candidates
from fmacontract.analysis.consumers import Symptom
from fmacontract.analysis.neighbours import operation_of
from fmacontract.analysis.search import Inquiry, Trials
from fmacontract.analysis.symptoms import grade
from semantics.formats import DOUBLE, Format
from semantics.interpreter import Interpreter, State
from semantics.literals import decimal, parse_number
from semantics.multiply_adds import SUMS
from semantics.terms import Term, constant, ordered, transform

# Results from short decimals that agree in this many bits are equal; the rest is a double's rounding error.
TRUSTED_BITS = 38


class Frequency(NamedTuple):
    """Of `tried` inputs, how many give the wrong kind of result."""

    tried: int
    unfused: int
    fused: int


@lru_cache(maxsize=8192)
def everyday_frequency(inquiry: Inquiry) -> Frequency | None:
    """None without inputs, and where the code reads a float's bits, which has no meaning over the reals."""
    trials = Trials(inquiry)
    count, observed = len(trials.inputs), trials.written[inquiry.observed]
    if not count:
        return None
    tracks_errors = inquiry.symptom in (Symptom.CHANGE, Symptom.DRIFT)
    decimals = candidates.generic(count)
    if not tracks_errors:
        decimals = np.hstack([decimals, candidates.coincidences(count)])
    values = trials.values(trials.order, trials.fitted(decimals))
    unfused, fused = trials.pair(values, inquiry.observed)
    if tracks_errors:
        expected = unfused  # Such code is about the rounding, so what is written is what is meant.
    elif any(term.op == "bitcast" for term in ordered([observed])):
        return None
    else:
        exact, = transform([observed], _in_double)
        expected = trials.values(ordered([exact]), trials.fitted(decimals, rounds=False), _OnDecimals)[exact]
    admitted = np.broadcast_to(trials.admitted(values), decimals.shape[1:])
    harmed = [np.count_nonzero(grade(inquiry.symptom, observed.type, expected, found) * admitted)
              for found in (unfused, fused)]
    return Frequency(int(np.count_nonzero(admitted)), *map(int, harmed))


def _in_double(term: Term, args: tuple[Term, ...]) -> Term:
    if not isinstance(term.type, Format):
        return term.rebuilt(args)
    if term.op == "constant":
        return constant(DOUBLE, parse_number(DOUBLE, decimal(term.type, term.detail)))
    return args[0] if operation_of(term).changes_format else Term(term.op, DOUBLE, args, detail=term.detail)


class _OnDecimals(Interpreter):
    """Computes in double, and drops the rounding errors wherever they would decide something."""

    def step(self, term: Term, operands: Sequence[State]) -> State:
        operation = operation_of(term)
        if term.op == "fcmp" or operation.to_whole or np.isfinite(operation.domain).any():
            operands = [State(_trusted(operand.value)) if isinstance(arg.type, Format) else operand
                        for arg, operand in zip(term.args, operands, strict=True)]
        state = super().step(term, operands)
        if term.op in SUMS:
            is_noise = np.abs(state.value) < np.abs(operands[0].value) * 2.0 ** -TRUSTED_BITS
            return State(np.where(is_noise, 0.0, state.value))
        return state


def _trusted(values: Any) -> Any:
    fraction, exponent = np.frexp(values)
    return np.ldexp(np.rint(np.ldexp(fraction, TRUSTED_BITS)), exponent - TRUSTED_BITS)
