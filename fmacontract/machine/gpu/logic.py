"""Instructions that compute any function of their operands' bits from a truth table."""

from collections.abc import Sequence

from fmacontract.ir.bits import Bits


def truth_table(table: int, operands: Sequence[Bits]) -> Bits:
    """The first operand is the highest bit of an index into the table."""
    rows = [table >> index & 1 for index in range(1 << len(operands))]
    return _of_rows(rows, list(operands), operands[0].width)


def _of_rows(rows: list[int], operands: list[Bits], width: int) -> Bits:
    """Splits on a constant first, since a mask then only moves bits, and a sign that is copied stays a copysign."""
    if len(set(rows)) == 1:
        return Bits.number(-rows[0], width)
    index = next((index for index, operand in enumerate(operands) if operand.value is not None), 0)
    deciding, rest, weight = operands[index], operands[:index] + operands[index + 1:], len(rows) >> index + 1
    clear_rows = [row for at, row in enumerate(rows) if not at & weight]
    set_rows = [row for at, row in enumerate(rows) if at & weight]
    if_clear = _of_rows(clear_rows, rest, width)
    if clear_rows == set_rows:
        return if_clear
    if all(one != other for one, other in zip(clear_rows, set_rows, strict=True)):
        return deciding ^ if_clear
    if_set = _of_rows(set_rows, rest, width)
    if all(set_rows):
        return deciding | if_clear
    if all(clear_rows):
        return ~deciding | if_set
    return deciding & if_set | ~deciding & if_clear
