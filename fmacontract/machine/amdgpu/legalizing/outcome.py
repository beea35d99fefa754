"""What became of one instruction."""

from dataclasses import dataclass

from fmacontract.machine.amdgpu.legalizing.trig import TrigLowering


@dataclass(frozen=True)
class Legalization:
    """`steps` are the operations that each lane now goes through; there are none where `unsupported` says why."""

    file: str
    function: str
    line: int
    operation: str
    type: str
    steps: tuple[str, ...] = ()
    unsupported: str = ""
    trig: TrigLowering | None = None
