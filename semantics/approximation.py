"""What `afn` and `!fpmath` permit."""

import math

from semantics.exact import decode, encode, from_fraction, rounded
from semantics.expansion import RECIPROCAL, literal_bits
from semantics.flags import fpmath_ulps
from semantics.operations import OPERATIONS, Kind
from semantics.terms import Term


def tolerance(term: Term) -> float | None:
    """How many ulps an operation of an expanded graph may be off: infinity under `afn`, and None if it must round."""
    if not term.flags or OPERATIONS[term.op].kind is not Kind.ARITHMETIC:
        return None
    if "afn" in term.flags and (OPERATIONS[term.op].approximable or _is_split_division(term)):
        return math.inf
    return fpmath_ulps(term.flags)


def close_reciprocal(term: Term) -> int | None:
    """For a division by a constant: the bits of a factor that gives a result within its `!fpmath`, with no flushing."""
    ulps = fpmath_ulps(term.flags)
    if ulps is None or term.op != "fdiv" or (bits := literal_bits(term.args[1])) is None:
        return None
    fmt, divisor = term.format, decode(term.format, bits)
    # With a smaller divisor, the product may overflow where the quotient does not.
    if not divisor.denominator or abs(divisor.fraction()) <= 1:
        return None
    factor = rounded(from_fraction(1 / divisor.fraction()), fmt)
    # A value is under 2^precision of its ulps. Rounding the product adds half an ulp, of the next binade at worst.
    error = abs(factor.fraction() * divisor.fraction() - 1) * 2 ** fmt.precision + 1
    return encode(fmt, factor) if error <= ulps else None


def _is_split_division(term: Term) -> bool:
    return term.op == "fmul" and RECIPROCAL in term.args[1].flags
