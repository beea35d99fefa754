"""RISC-V's way into the frame."""

import re

from fmacontract.ir.model import Function
from fmacontract.ir.modes import Mode
from fmacontract.machine.frame.functions import lift, lift_like
from fmacontract.machine.frame.sketching import Sketch, sketch
from fmacontract.machine.lifting import Unliftable
from fmacontract.machine.listings import Listing
from fmacontract.machine.riscv.outlines import outline
from fmacontract.machine.riscv.processor import RiscV

_FLOAT_ARGUMENT = re.compile(r"\bf(a0|10)\b")
_WRITES_A0 = re.compile(r"(?!s[bhwd] |b(eq|ne|lt|ge|gt|le))\S+ (a0|x10),")


def lift_for_check(source: Function, listing: Listing, mode: Mode) -> list[Function]:
    target = mode.target
    if target.triple.partition("-")[0] != "riscv64":
        raise Unliftable(f"no model for {target.triple}, only for little-endian RV64")
    if "zfinx" in target.traits:
        raise Unliftable("no model for floating point in integer registers (Zfinx)")
    # As llc chooses the ABI: the widest format that the CPU has travels in its own registers.
    float_width = 64 if "d" in target.traits else 32 if "f" in target.traits else 0
    if source.return_type.is_float and source.return_type.element.width <= float_width and _returns_in_a0(listing):
        raise Unliftable("this code seems to return floats in integer registers, which its CPU's ABI does not")
    return [lift_like(source, listing, RiscV(listing, float_width))]


def _returns_in_a0(listing: Listing) -> bool:
    """Neither assembly nor a triple says whether the code was built with `-mabi=lp64`."""
    texts = [line.text for line in listing.lines]
    return any(map(_WRITES_A0.match, texts)) and not any(map(_FLOAT_ARGUMENT.search, texts))


def lift_for_audit(listing: Listing, triple: str) -> Function:
    return lift(listing, RiscV(listing))


def sketch_for_audit(listing: Listing, triple: str) -> Sketch:
    return sketch(listing, RiscV(listing), outline)
