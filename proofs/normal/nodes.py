"""Interned values. A reference is a node's index, negative for its negation."""

import math
from functools import lru_cache
from typing import Any

from proofs import widths
from proofs.widths import ANY, Width
from semantics.exact import ONE, Number

FormNode = tuple[str, tuple[int, ...], Any]  # Kind, operands, detail.

_MAX_FOLDED_BITS = 1 << 14
_ZERO = Number(False, 0)


class NodeTable:
    def __init__(self) -> None:
        self.nodes: list[FormNode] = [("", (), None)]
        self._widths: list[Width] = [ANY]
        self._index: dict[FormNode, int] = {}
        self.zero = self._number(_ZERO)
        self.one = self._number(ONE)

    def node(self, ref: int) -> FormNode:
        return self.nodes[abs(ref)]

    def _make(self, kind: str, operands: tuple[int, ...], detail: Any, width: Width = ANY) -> int:
        node = kind, operands, detail
        index = self._index.setdefault(node, len(self.nodes))
        if index == len(self.nodes):
            self.nodes.append(node)
            self._widths.append(width)
        return index

    def _odd(self, kind: str, a: int, detail: Any = None, width: Width = ANY) -> int:
        return self._make(kind, (a,), detail, width) if a > 0 else -self._make(kind, (-a,), detail, width)

    def _width(self, ref: int) -> Width:
        return self._widths[abs(ref)]

    def _value(self, ref: int) -> Number | None:
        kind, _, detail = self.nodes[abs(ref)]
        if kind != "number":
            return None
        number: Number = detail if ref > 0 else detail.with_sign(True)
        return number

    def _number(self, number: Number) -> int:
        kind, size, width = _in_lowest_terms(number)
        index = self._make(kind, (), size, width)
        return -index if number.negative else index


@lru_cache(256)
def _in_lowest_terms(number: Number) -> tuple[str, Number, Width]:
    """The kind of node, the magnitude and its width."""
    _, top, exponent, bottom, _ = number
    if top and bottom:
        common = math.gcd(top, bottom)
        top, bottom = top // common, bottom // common
        top_zeros, bottom_zeros = (top & -top).bit_length() - 1, (bottom & -bottom).bit_length() - 1
        top, bottom, exponent = top >> top_zeros, bottom >> bottom_zeros, exponent + top_zeros - bottom_zeros
    else:
        top, bottom, exponent = min(top, 1), min(bottom, 1), 0
    size = Number(False, top, exponent, bottom)
    # A very long constant stays opaque, or a chain of unrounded constants would grow without end.
    kind = "number" if top.bit_length() + bottom.bit_length() + abs(exponent) < _MAX_FOLDED_BITS else "long"
    return kind, size, widths.of_number(size)
