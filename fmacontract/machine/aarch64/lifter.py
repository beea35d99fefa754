"""AArch64's way into the frame."""

from fmacontract.ir.model import Function
from fmacontract.ir.modes import Mode
from fmacontract.machine.aarch64.outlines import outline
from fmacontract.machine.aarch64.processor import AArch64
from fmacontract.machine.frame.functions import lift, lift_like
from fmacontract.machine.frame.sketching import Sketch, sketch
from fmacontract.machine.lifting import Unliftable
from fmacontract.machine.listings import Listing


def lift_for_check(source: Function, listing: Listing, mode: Mode) -> list[Function]:
    triple = mode.target.triple
    if triple.partition("-")[0] not in ("aarch64", "arm64", "arm64e"):
        raise Unliftable(f"no model for {triple}, only for little-endian AArch64 with 64-bit pointers")
    if source.variadic and "windows" in triple:
        raise Unliftable("no model for variable arguments on Windows, where floats then travel as integers")
    return [lift_like(source, listing, AArch64(triple))]


def lift_for_audit(listing: Listing, triple: str) -> Function:
    return lift(listing, AArch64(triple))


def sketch_for_audit(listing: Listing, triple: str) -> Sketch:
    return sketch(listing, AArch64(triple), outline)
