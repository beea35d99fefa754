"""Whether two values of an observed term show a symptom."""

from typing import Any

import numpy as np

from fmacontract.analysis.consumers import Symptom
from proofs.bounds.grid import spacing_exponent
from semantics.formats import Format, Type

DRIFT_ULPS = 4
BLOW_UP = 256.0


def grade(symptom: Symptom, type_: Type, expected: Any, found: Any) -> Any:
    """For each pair of values: 0 for no harm, 1 for harm, 2 for the kind that shows it best."""
    if not isinstance(type_, Format):
        return (expected != found) * 1
    finite, stays_finite = np.isfinite(expected), np.isfinite(found)
    differs = finite & (expected != found)
    with np.errstate(all="ignore"):
        match symptom:
            case Symptom.DOMAIN | Symptom.UNIT_DOMAIN | Symptom.DIVISION:
                other_kind = (finite != stays_finite) | (np.isnan(expected) != np.isnan(found))
                return other_kind * (1 + (finite | np.isnan(found)))
            case Symptom.EXPONENTIAL:
                size = np.abs(expected)
                blown = (size < BLOW_UP) & (np.abs(found) > BLOW_UP * np.maximum(size, 1))
                vanished = (size > 1 / BLOW_UP) & (size < BLOW_UP) & (found == 0)
                return (blown | vanished) * (1 + ~stays_finite)
            case Symptom.DRIFT:
                ulp = 2 ** spacing_exponent(type_, expected)
                return (differs & (np.abs(expected - found) > DRIFT_ULPS * ulp)) * 1
            case Symptom.RESIDUE:
                lost = stays_finite & differs & (np.sign(expected) != np.sign(found)) & (found != 0)
                return lost * (1 + ((expected == 0) & (found < 0)))
    return (differs & stays_finite) * 1


def jumps(type_: Type, before: Any, after: Any) -> Any:
    """Whether a value changes by more than a rounding error explains, even after a square root."""
    if not isinstance(type_, Format):
        return before != after
    with np.errstate(all="ignore"):
        size = np.maximum(np.minimum(np.abs(before), np.abs(after)), 1)
        tolerance = min(2.0 ** (4 - type_.precision / 2), 0.25) * size
        is_near = (np.abs(before - after) <= tolerance) | (before == after) | (np.isnan(before) & np.isnan(after))
    return ~is_near
