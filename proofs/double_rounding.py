"""Where computing in a wider format and then narrowing gives the result of computing in the narrow one.

This is how most processors do half and bfloat. Abstract rounding cannot show it, so the table has only instances that
an exhaustive sweep or bit-blasting has proved; the soundness campaign proves each again.
"""

from semantics.formats import BFLOAT, DOUBLE, FLOAT, HALF, Format

# (narrow, wide) -> operations on narrow values. Those whose wide result is exact need no entry.
HARMLESS: dict[tuple[Format, Format], tuple[str, ...]] = {
    (HALF, FLOAT): ("fadd", "fdiv", "sqrt"),
    (BFLOAT, FLOAT): ("fadd", "fmul", "fdiv", "sqrt"),
    (HALF, DOUBLE): ("fdiv", "sqrt", "fma"),
    (BFLOAT, DOUBLE): ("fadd", "fdiv", "sqrt"),
    (FLOAT, DOUBLE): ("fadd", "sqrt"),
}
