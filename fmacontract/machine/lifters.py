"""The way into every lifter, whichever the architecture.

Each has a module with two functions: `lift_for_check(source, listing, mode)` and `lift_for_audit(listing, triple)`.
A processor's also has `sketch_for_audit(listing, triple)`.
"""

from functools import cache
from importlib import import_module
from typing import Protocol, cast

from fmacontract.ir.model import Function
from fmacontract.ir.modes import Mode
from fmacontract.machine.frame.sketching import Sketch
from fmacontract.machine.lifting import Unliftable
from fmacontract.machine.listings import Listing
from fmacontract.machine.objects.code import MachineCode
from fmacontract.support.errors import InputError

LIFTERS = {"aarch64": "aarch64.lifter", "riscv": "riscv.lifter", "x86": "x86.lifter",
           "amdgcn": "amdgpu.lifting.lifter", "nvptx": "nvidia.ptx.lifter", "cuda": "nvidia.sass.lifter"}
_SKETCHED = ("aarch64", "riscv", "x86")


class _Lifter(Protocol):
    def lift_for_check(self, source: Function, listing: Listing, mode: Mode) -> list[Function]: ...

    def lift_for_audit(self, listing: Listing, triple: str) -> Function: ...

    def sketch_for_audit(self, listing: Listing, triple: str) -> Sketch: ...


@cache
def _lifter(architecture: str) -> _Lifter:
    return cast(_Lifter, import_module(f"fmacontract.machine.{LIFTERS[architecture]}"))


def readings_of(source: Function, listing: Listing, mode: Mode) -> list[Function]:
    """The code as a function of the source's signature; several, where the manuals leave a meaning open."""
    if mode.target.arch not in LIFTERS:
        raise Unliftable(f"no model for {mode.target.arch} code")
    return _lifter(mode.target.arch).lift_for_check(source, listing, mode)


def lift_listing(code: MachineCode, listing: Listing) -> Function:
    """In a module of its own. An instruction without a model is opaque, and stops nothing."""
    if code.arch not in LIFTERS:
        raise InputError(f"there is no model for {code.arch} code", code.name)
    function = _lifter(code.arch).lift_for_audit(listing, code.triple)
    function.module.name, function.module.triple = code.name, code.triple
    return function


def sketch_listing(code: MachineCode, listing: Listing) -> Sketch | None:
    """None for a GPU's code, and where an instruction's operands cannot be read."""
    try:
        return _lifter(code.arch).sketch_for_audit(listing, code.triple) if code.arch in _SKETCHED else None
    except Unliftable:
        return None
