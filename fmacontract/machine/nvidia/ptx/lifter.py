"""Lifts the functions of a PTX module."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial

from fmacontract.ir.model import Function, Instruction, Value
from fmacontract.ir.modes import Mode
from fmacontract.ir.places import Place
from fmacontract.machine.frame import functions
from fmacontract.machine.frame.conventions import Prototype
from fmacontract.machine.gpu import threads
from fmacontract.machine.gpu.editing import add_before, remove_unused, set_operands
from fmacontract.machine.lifting import Unliftable
from fmacontract.machine.listings import Line, Listing
from fmacontract.machine.nvidia import flushing, library
from fmacontract.machine.nvidia.launch import KernelConvention, Launch
from fmacontract.machine.nvidia.ptx.architecture import DeviceConvention, Ptx
from fmacontract.machine.nvidia.ptx.operands import PtxScope
from fmacontract.machine.nvidia.ptx.signature import offsets_of
from fmacontract.machine.nvidia.ptx.text import PtxFunction, PtxModule, read_ptx
from fmacontract.machine.objects.code import MachineCode
from semantics.flags import CONTRACT

TRIPLE = "nvptx64-nvidia-cuda"
_MAY_FUSE = re.compile(r"\b(?:fma|mad|mul)(?:\.\w+)*\.b?f\d\d")


@dataclass(frozen=True)
class PtxListing(Listing):
    module: PtxModule = field(kw_only=True)
    function: PtxFunction = field(kw_only=True)


class PtxCode(MachineCode):
    def __init__(self, text: str, name: str = "<ptx>") -> None:
        self.name, self.arch, self.triple = name, "nvptx", TRIPLE
        self.module = read_ptx(text, name)
        self._functions = {function.name: function for function in self.module.functions}

    def __getitem__(self, symbol: str) -> PtxListing:
        function = self._functions[symbol]
        return PtxListing(symbol, tuple(function.lines), arch=self.arch, place_of=partial(self._place, function),
                          module=self.module, function=function)

    def __iter__(self) -> Iterator[str]:
        return iter(self._functions)

    def __len__(self) -> int:
        return len(self._functions)

    def _place(self, function: PtxFunction, line: Line) -> Place | None:
        return self.module.place(function, line.number)

    def fusing(self) -> Iterator[Listing]:
        """Also those with a multiply that ptxas may yet fuse."""
        return (listing for listing in self.values() if any(_MAY_FUSE.search(line.text) for line in listing.lines))

    @property
    def notes(self) -> list[str]:
        return [] if self.module.files else [f"{self.name} has no source lines; compile with -lineinfo to get them"]


def lift_for_audit(listing: Listing, triple: str) -> Function:
    assert isinstance(listing, PtxListing)
    own = listing.function
    scope = PtxScope(own, listing.module.variables, offsets_of(listing.module, own))
    convention = KernelConvention((), None) if own.is_kernel else DeviceConvention(own)
    function = functions.lift(listing, Ptx(scope, convention), Prototype(()) if own.is_kernel else None)
    threads.follow_shared_memory(function)
    library.set_apart(function)
    flushing.settle(function, strict=False)
    return function


def lift_kernel(listing: PtxListing, launch: Launch) -> Function:
    """For a proof, as the source of a cubin."""
    own = listing.function
    convention = KernelConvention([parameter.name for parameter in own.parameters], launch, rules_out_launches=True)
    architecture = Ptx(PtxScope(own, listing.module.variables, launch.offsets), convention)
    function = functions.lift(listing, architecture, launch.prototype, strict=True)
    threads.free_shuffles_from_memory(function)
    flushing.settle(function, strict=True)
    return function


def lift_for_check(source: Function, listing: Listing, mode: Mode) -> list[Function]:
    assert isinstance(listing, PtxListing)
    own = listing.function
    if any(variable.space == "local" for variable in own.variables.values()):
        raise Unliftable("no model for local memory")
    scope = PtxScope(own, listing.module.variables, None)
    function = functions.lift_like(source, listing, Ptx(scope, DeviceConvention(own)))
    flushing.settle(function, strict=True)
    _narrow_licences(function)
    return [function]


def _narrow_licences(function: Function) -> None:
    """ptxas only fuses a product into a sum. `fmuladd` says just that, where `contract` would say more."""
    kept: set[Instruction] = set()
    loose = {instruction for instruction in function.instructions() if instruction.flags >= CONTRACT}
    for block in function.blocks:
        old, block.instructions = block.instructions, []
        for instruction in old:
            if instruction in loose and instruction.op != "fmul":
                kept |= _narrow_sum(instruction, loose)
            block.instructions.append(instruction)
    for instruction in loose - kept:
        instruction.flags -= CONTRACT
    remove_unused(function, keeps_loads=True)


def _narrow_sum(total: Instruction, loose: set[Instruction]) -> set[Instruction]:
    """Returns the instructions that still need `contract`: where two products meet, either may be fused."""
    left, right = total.operands
    if total.op == "fsub":
        right = add_before(total, Instruction("", "fneg", total.type, [right]))
    first, second = _factors(left, total, loose), _factors(right, total, loose)
    if first and second:
        products = [add_before(total, Instruction("", "fmul", total.type, factors, flags=CONTRACT))
                    for factors in (first, second)]
        total.op = "fadd"
        set_operands(total, [*products])
        return {total}
    if first or second:
        total.op = "fmuladd"
        set_operands(total, [*first, right] if first else [*second, left])
    return set()


def _factors(value: Value, total: Instruction, loose: set[Instruction]) -> list[Value]:
    """Of a product that ptxas may fuse, with the signs around it moved inside."""
    signs = []
    while isinstance(value, Instruction) and value.op in ("fneg", "fabs"):
        signs.append(value.op)
        value = value.operands[0]
    if not (isinstance(value, Instruction) and value in loose and value.op == "fmul"):
        return []
    factors = list(value.operands)
    for op in reversed(signs):
        for index in range(2 if op == "fabs" else 1):
            factors[index] = add_before(total, Instruction("", op, total.type, [factors[index]]))
    return factors
