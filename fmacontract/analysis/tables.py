"""Loads from constant tables."""

from fmacontract.analysis.spots import Spot
from fmacontract.ir.model import Constant, Instruction, Module, Value

SAMPLED_ENTRIES = 4


def table_entries(module: Module, spot: Spot, size: int) -> tuple[Value | None, list[int]]:
    """The index into a constant table, if there is one, and a few of the entries' bits. None of them, elsewhere."""
    tables = [module.symbols.get(part) for part, scale in spot.base if isinstance(part, str) and scale == 1]
    indices = [(part, stride) for part, stride in spot.base if not isinstance(part, str)]
    table = tables[0] if len(tables) == 1 else None
    if table is None or not table.is_constant or table.data is None or len(indices) > 1:
        return None, []
    index, stride = indices[0] if indices else (None, len(table.data) + 1)
    if index is None and spot.offset < 0:
        return None, []
    first = spot.offset if spot.offset >= 0 and stride > 0 else spot.offset % abs(stride)
    offsets = range(first, len(table.data) - size + 1, abs(stride))[:_value_count(index)]
    if len(offsets) > SAMPLED_ENTRIES:
        offsets = offsets[::len(offsets) // SAMPLED_ENTRIES][:SAMPLED_ENTRIES]
    entries = [table.data[offset:offset + size] for offset in offsets]
    return index, [int.from_bytes(entry, "big" if module.layout.is_big_endian else "little") for entry in entries]


def _value_count(index: Value | None) -> int | None:
    """How many values an index can have, where that is plain to see. Machine code may not say where a table ends."""
    if index is None or not index.type.is_number:
        return None
    limit = index.operands[-1] if isinstance(index, Instruction) and index.is_arithmetic else None
    if isinstance(index, Instruction) and isinstance(limit, Constant) and limit.splat is not None:
        if index.op == "and":
            return limit.splat + 1
        if index.op == "lshr":
            return 1 << max(index.type.element.width - limit.splat, 0)
    return 1 << index.type.element.width
