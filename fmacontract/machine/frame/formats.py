"""Finds the floating-point numbers among bits that have passed through phis and selects."""

from collections.abc import Iterator
from typing import NamedTuple

from fmacontract.ir.bits import BitRun, Bits
from semantics.formats import Format
from semantics.terms import Term

_MAX_SEARCHED = 24


class Merge(NamedTuple):
    """The `detail` of a phi. `arriving` is what comes from the blocks that ran before."""

    block: int
    cell: str | int
    arriving: tuple[Bits, ...]


def format_of(first: BitRun) -> Format | None:
    """The format of the number that starts with this run, on some way here."""
    runs = [first]
    for run in runs:
        term = run.term
        if term is None:
            continue
        if isinstance(term.type, Format):
            if not run.start:
                return term.type
        elif term.op in ("select", "phi") and len(runs) <= _MAX_SEARCHED:
            ways = term.detail.arriving if term.op == "phi" else map(Bits.of, term.args[1:])
            runs += [bits.cut(run.start, 1).runs[0] for bits in ways]
    return None


def floats_in(bits: Bits) -> Iterator[Term]:
    """The computed floating-point values in the lowest lanes."""
    at = 0
    while at < bits.width:
        rest = bits.cut(at, bits.width - at)
        fmt = format_of(rest.runs[0])
        if fmt is None or fmt.width > rest.width:
            return
        yield rest.read(fmt)
        at += fmt.width
