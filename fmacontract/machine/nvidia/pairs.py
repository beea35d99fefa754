"""Lifts a kernel's PTX and its SASS as two functions of one signature."""

from collections.abc import Iterator
from typing import NamedTuple

from fmacontract.ir.model import Function
from fmacontract.machine.gpu import threads
from fmacontract.machine.gpu.editing import APPROXIMATE
from fmacontract.machine.lifting import Unliftable
from fmacontract.machine.nvidia.launch import Launch
from fmacontract.machine.nvidia.ptx import lifter as ptx_lifter
from fmacontract.machine.nvidia.ptx.lifter import TRIPLE, PtxListing
from fmacontract.machine.nvidia.ptx.operands import parse_statement
from fmacontract.machine.nvidia.ptx.signature import launch_of
from fmacontract.machine.nvidia.sass import lifter as sass_lifter
from fmacontract.machine.nvidia.sass.lifter import SassListing

_RESERVED_SHARED_BYTES = 0x400  # From sm_90 on, these come before a kernel's own.
THREADS = "one thread is followed, and what it hands to the others is compared"
WARPS = "which threads of a warp wait for each other, in a shuffle or at bar.warp.sync, is not compared"
APPROXIMATIONS = "whether an approximate instruction flushes subnormals is not compared"


class KernelPair(NamedTuple):
    source: Function
    target: Function
    doubts: tuple[str, ...]  # Freedoms of ptxas that the two functions do not show. None of them can make a proof.


def lift_pair(ptx: PtxListing, sass: SassListing) -> KernelPair:
    sizes = [8 * slot.size for slot in sass.function.parameters]
    if sizes != [parameter.width for parameter in ptx.function.parameters]:
        raise Unliftable("the two kernels do not have the same parameters")
    if any(parse_statement(line.text).opcode == "trap" for line in ptx.lines):  # It would pass for undefined behaviour.
        raise Unliftable("no model for a kernel that may trap")
    launch = launch_of(ptx.module, ptx.function, _RESERVED_SHARED_BYTES if sass.architecture >= 90 else 0)
    source, target = ptx_lifter.lift_kernel(ptx, launch), sass_lifter.lift_kernel(sass, launch)
    if _has_loop(source):
        raise Unliftable("a kernel with a loop is not checked, since ptxas unrolls and reshapes it")
    source.module.triple = target.module.triple = TRIPLE
    if any(instruction.callee for instruction in source.instructions()):
        target.caveats += (THREADS,)
    if any("bar.warp" in line.text or "shfl." in line.text for line in ptx.lines):
        target.caveats += (WARPS,)
    if any(instruction.flags >= APPROXIMATE for instruction in source.instructions()):
        target.caveats += (APPROXIMATIONS,)
    return KernelPair(source, target, tuple(_doubts(ptx, source, launch)))


def _has_loop(function: Function) -> bool:
    """The lifter leaves blocks in reverse postorder."""
    order = {block: index for index, block in enumerate(function.blocks)}
    return any(order[successor] <= index for block, index in order.items() for successor in block.successors)


def _doubts(ptx: PtxListing, source: Function, launch: Launch) -> Iterator[str]:
    callees = {instruction.callee for instruction in source.instructions() if instruction.callee}
    if callees - {threads.BARRIER}:
        yield "ptxas may reorder shuffles and atomic sums"
    if callees or launch.offsets:
        yield "ptxas places shared and constant variables, and moves accesses, as it sees fit"
    if any(".nc" in line.text for line in ptx.lines):
        yield "ptxas may move a read-only load past a store"
    if launch.most_threads:
        yield "ptxas knows more of the size of a block"
