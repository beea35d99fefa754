"""Lifts the functions of a cubin."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from fmacontract.ir.model import Function
from fmacontract.ir.modes import Mode
from fmacontract.machine.frame import functions
from fmacontract.machine.frame.conventions import Prototype
from fmacontract.machine.gpu import threads
from fmacontract.machine.gpu.editing import collapse, remove_unused, share_duplicates
from fmacontract.machine.gpu.words import name_registers
from fmacontract.machine.lifting import Unliftable
from fmacontract.machine.listings import Listing
from fmacontract.machine.nvidia import flushing, library
from fmacontract.machine.nvidia.launch import Launch
from fmacontract.machine.nvidia.ptx.lifter import TRIPLE
from fmacontract.machine.nvidia.sass.architecture import Sass
from fmacontract.machine.nvidia.sass.cubin import Cubin, SassFunction
from fmacontract.machine.nvidia.sass.divergence import without_divergence
from fmacontract.machine.nvidia.sass.sequences import (
    ROUTINE,
    SCALED_APPROXIMATIONS,
    collapse_fast_paths,
    without_slow_paths,
)
from fmacontract.machine.objects.code import MachineCode
from fmacontract.support.errors import InputError

OLDEST_ARCHITECTURE = 70
MEANINGS = "NVIDIA publishes no meanings for SASS, so each instruction is taken to do what ptxas uses it for"
ROUNDED_SEQUENCES = "ptxas's own sequences for division and square root are taken to round correctly"
SCALED_SEQUENCES = "ptxas's scaling around an approximate instruction is taken to be part of that approximation"
CONVERGENT = "the copies of shuffles that run where a warp has come apart are taken to do the same"
_FUSED = ("FFMA", "DFMA", "HFMA2")


@dataclass(frozen=True)
class SassListing(Listing):
    architecture: int = field(kw_only=True)
    function: SassFunction = field(kw_only=True)


class CubinCode(MachineCode):
    """ptxas's own routines are not among its functions."""

    def __init__(self, cubin: Cubin, name: str) -> None:
        if cubin.architecture < OLDEST_ARCHITECTURE:
            raise InputError(f"this cubin is for sm_{cubin.architecture}, and only sm_{OLDEST_ARCHITECTURE} and later "
                             "are read; give its PTX", name)
        self.name, self.arch, self.triple = name, "cuda", TRIPLE
        self.architecture = cubin.architecture
        self._functions = {function.name: function for function in cubin.functions if not ROUTINE.match(function.name)}

    def __getitem__(self, symbol: str) -> SassListing:
        function = self._functions[symbol]
        return SassListing(symbol, tuple(function.lines), arch=self.arch, architecture=self.architecture,
                           place_of=lambda line: function.places.get(line.address), function=function)

    def __iter__(self) -> Iterator[str]:
        return iter(self._functions)

    def __len__(self) -> int:
        return len(self._functions)

    def fusing(self) -> Iterator[Listing]:
        return (listing for listing in self.values()
                if any(opcode in line.text for line in listing.lines for opcode in _FUSED))

    @property
    def notes(self) -> list[str]:
        if any(function.places for function in self._functions.values()):
            return []
        return [f"{self.name} has no source lines; compile with -lineinfo to get them"]


def lift_for_audit(listing: Listing, triple: str) -> Function:
    assert isinstance(listing, SassListing)
    return _lift(listing, None)


def lift_for_check(source: Function, listing: Listing, mode: Mode) -> list[Function]:
    raise Unliftable("a cubin is checked against its PTX, not against IR")


def lift_kernel(listing: SassListing, launch: Launch) -> Function:
    """For a proof, with the launch of its PTX."""
    return _lift(listing, launch)


def _lift(listing: SassListing, launch: Launch | None) -> Function:
    together = without_divergence(listing.lines)
    lines, rounded = without_slow_paths(together)
    strict = launch is not None
    architecture = Sass(listing.function, listing.architecture, launch)
    prototype = launch.prototype if launch else Prototype(())
    function = functions.lift(replace(listing, lines=tuple(lines)), architecture, prototype, strict=strict)
    function.caveats += (MEANINGS,)
    share_duplicates(function)
    collapse_fast_paths(function, rounded)
    if len(together) < len(listing.lines):
        function.caveats += (CONVERGENT,)
    if len(lines) < len(together):
        function.caveats += (ROUNDED_SEQUENCES,)
    remove_unused(function, keeps_loads=strict)
    if collapse(function, SCALED_APPROXIMATIONS):
        function.caveats += (SCALED_SEQUENCES,)
    if strict:
        threads.free_shuffles_from_memory(function)
    else:
        name_registers(function, {"R": "R"})
        threads.follow_shared_memory(function)
        library.set_apart(function)
    flushing.settle(function, strict)
    return function
