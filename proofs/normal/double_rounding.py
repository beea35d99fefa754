"""Where computing in a wider format and then narrowing gives the result of computing in the narrow one.

This is how most processors do half and bfloat. Abstract rounding cannot show it. For sums, and for quotients and roots
where the wide range is ample, it is Figueroa's theorem. The soundness campaign proves the instances that machines use
by an exhaustive sweep or by bit-blasting.
"""

from semantics.formats import BFLOAT, DOUBLE, FLOAT, HALF, Format

# Not covered by the theorem, and true all the same.
_PROVED = {("fmul", BFLOAT, FLOAT), ("fdiv", BFLOAT, FLOAT), ("sqrt", BFLOAT, FLOAT), ("fma", HALF, DOUBLE)}


def is_harmless(op: str | None, narrow: Format, wide: Format) -> bool:
    """For one operation on narrow values, rounded to nearest with no flushing."""
    if (op, narrow, wide) in _PROVED:
        return True
    if op == "fadd":
        return wide.holds(narrow) and wide.precision >= 2 * narrow.precision + 1
    # Every result that does not round to a narrow zero is then normal in the wide format.
    ample = wide.holds(narrow) and wide.min_exponent <= narrow.quantum - 2
    return op in ("fdiv", "sqrt") and ample and wide.precision >= 2 * narrow.precision + 2
