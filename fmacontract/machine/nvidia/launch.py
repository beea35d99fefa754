"""What a kernel is given: its parameters, its place in the grid, and where its variables lie."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import reduce
from typing import NamedTuple

from fmacontract.ir.bits import Bits, choose
from fmacontract.ir.types import ValueType, value_type
from fmacontract.machine.frame import integers
from fmacontract.machine.frame.conventions import Convention, Passed, Prototype
from fmacontract.machine.frame.state import Machine
from semantics.formats import Integer
from semantics.terms import Term

# As many bits as the largest launch needs. ptxas relies on these limits.
GRID_REGISTERS = {"tid.x": 10, "tid.y": 10, "tid.z": 6, "ntid.x": 11, "ntid.y": 11, "ntid.z": 7, "ctaid.x": 31,
                  "ctaid.y": 16, "ctaid.z": 16, "nctaid.x": 31, "nctaid.y": 16, "nctaid.z": 16, "laneid": 5}


class Field(NamedTuple):
    """A part of a parameter that the kernel reads as one value."""

    name: str
    parameter: int
    start: int  # In bits.
    type: ValueType
    width: int


@dataclass(frozen=True)
class Launch:
    """PTX and its cubin are lifted with one launch, and so get the same signature."""

    fields: tuple[Field, ...]
    grid_registers: tuple[str, ...]
    most_threads: tuple[int, ...] = ()  # In each dimension, where the kernel says.
    is_block_fixed: bool = False
    offsets: dict[str, int] = field(default_factory=dict)  # Of shared and constant variables.

    @property
    def prototype(self) -> Prototype:
        grid = (Passed(value_type(Integer(GRID_REGISTERS[name])), GRID_REGISTERS[name], name=name)
                for name in self.grid_registers)
        return Prototype((*(Passed(each.type, each.width, name=each.name) for each in self.fields), *grid))


class KernelConvention(Convention):
    """`cells` hold the parameters. Without a launch they keep their entry values, which an audit makes parameters."""

    def __init__(self, cells: Sequence[str], launch: Launch | None, rules_out_launches: bool = False) -> None:
        self._cells, self._launch = cells, launch
        self._rules_out_launches = rules_out_launches  # A source does, so that no witness needs an impossible one.

    def enter(self, machine: Machine, prototype: Prototype, arguments: Sequence[Bits]) -> None:
        if self._launch is None:
            return
        fields = self._launch.fields
        for each, bits in zip(fields, arguments, strict=False):
            cell = self._cells[each.parameter]
            machine.set(cell, machine.get(cell).put(each.start, bits))
        for name, bits in zip(self._launch.grid_registers, arguments[len(fields):], strict=True):
            machine.set(name, bits)
        for axis, count in zip("xyz", self._launch.most_threads, strict=False):
            machine.set(f"tid.{axis}", _below(machine.get(f"tid.{axis}"), count))
            if self._launch.is_block_fixed:
                machine.set(f"ntid.{axis}", Bits.number(count, GRID_REGISTERS[f"ntid.{axis}"]))
        if self._rules_out_launches:
            machine.require(reduce(integers.both, _limits(machine, self._launch.grid_registers), integers.TRUE))


def _limits(machine: Machine, given: Sequence[str]) -> Iterator[Term]:
    for axis, most in zip("xyz", (1024, 1024, 64), strict=True):
        for index, count in ((f"tid.{axis}", f"ntid.{axis}"), (f"ctaid.{axis}", f"nctaid.{axis}")):
            if count in given:
                size = machine.get(count).resized(32)
                least = machine.get(index).resized(32) if index in given else Bits.number(0, 32)
                yield integers.compare("ult", least, size)
                if count.startswith("ntid"):
                    yield integers.compare("ule", size, Bits.number(most, 32))


def _below(index: Bits, count: int) -> Bits:
    """Every index below the count is still reached."""
    narrow = index.cut(0, min((count - 1).bit_length(), index.width)).resized(index.width) if count > 1 else None
    zero = Bits.number(0, index.width)
    if narrow is None or count.bit_count() == 1 or count >> index.width:
        return narrow or zero
    return choose(integers.compare("ult", narrow, Bits.number(count, index.width)), narrow, zero)
