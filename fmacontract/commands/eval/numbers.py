"""Whole columns of numbers, read and written faster than one at a time."""

import re
from collections.abc import Sequence

import numpy as np

from semantics.array_rounding import from_bits, round_array, to_bits
from semantics.formats import DOUBLE, FLOAT, Format, Type
from semantics.literals import parse_number

_PATTERNS = re.compile(r"(?>0[xX][0-9a-fA-F]{1,16}+\n)++")
_DECIMALS = re.compile(r"(?>[-+]?+(?:\d++\.?+\d*+|\.\d++)(?>[eE][-+]?+\d{1,3}+)?+\n)++", re.ASCII)


def plain_column(type_: Type, cells: Sequence[str]) -> list[int] | None:
    """The bits, if the cells are all bit patterns or all decimals with a point. Otherwise each needs its own look."""
    text = "\n".join(cells) + "\n"
    if type_.width > DOUBLE.width or text.count("\n") != len(cells):
        return None
    if _PATTERNS.fullmatch(text):
        patterns = [int(cell, 16) for cell in cells]
        return None if max(patterns) >> type_.width else patterns
    if not isinstance(type_, Format) or not _DECIMALS.fullmatch(text):
        return None
    doubles = np.array(list(map(float, cells)))
    with np.errstate(all="ignore"):
        bits: list[int] = to_bits(type_, round_array(type_, doubles)).tolist()
        # Rounding twice can go wrong only where the double lies on a boundary between two results.
        below, above = (round_array(type_, np.nextafter(doubles, side)) for side in (-np.inf, np.inf))
    for row in np.flatnonzero(below != above).tolist() if type_ != DOUBLE else ():
        bits[row] = parse_number(type_, cells[row])
    return bits


def spelled_column(type_: Type, bits: Sequence[int]) -> list[str] | None:
    """Shortest decimals, for the formats that numpy and Python can spell."""
    if type_ not in (FLOAT, DOUBLE):
        return None
    assert isinstance(type_, Format)
    with np.errstate(all="ignore"):
        values = from_bits(type_, bits)
        doubles = values.tolist() if type_ == DOUBLE else map(float, values.astype(np.float32).astype(str).tolist())
    return list(map(repr, doubles))
