"""RISC-V as the frame sees it: control flow, and what an instruction without a model may write."""

import re

from fmacontract.machine.frame.architecture import Architecture, Transfer
from fmacontract.machine.frame.state import Machine
from fmacontract.machine.lifting import Unliftable
from fmacontract.machine.listings import Line, Listing
from fmacontract.machine.riscv import floating, integer, transfers  # noqa: F401 (they register their instructions)
from fmacontract.machine.riscv.convention import RiscVConvention
from fmacontract.machine.riscv.execution import (
    FLOAT_REGISTERS,
    INSTRUCTIONS,
    INTEGER_REGISTERS,
    XLEN,
    RiscVExecution,
    UpperHalves,
    handles,
    parsed,
)

_FLOWS = {"j": Transfer.JUMP, "tail": Transfer.JUMP, "call": Transfer.CALL, "jal": Transfer.CALL,
          "jalr": Transfer.CALL, "ret": Transfer.RETURN,
          "jr": Transfer.INDIRECT, "nop": Transfer.PADDING, "unimp": Transfer.TRAP, "ebreak": Transfer.TRAP,
          **{f"b{relation}{suffix}": Transfer.BRANCH for relation in ("eq", "ne", "lt", "ge", "gt", "le")
             for suffix in ("", "u", "z")}}
_FLOATING_OPCODES = (0x07, 0x43, 0x47, 0x4B, 0x4F, 0x53)
_WRITES_NO_SCALAR = (0x23, 0x27, 0x57, 0x63)  # Stores, vector arithmetic and branches.


class RiscV(Architecture):
    stack_pointer = "sp"

    def __init__(self, listing: Listing, float_width: int = XLEN) -> None:
        self.convention = RiscVConvention(float_width)
        self._halves = UpperHalves(listing)

    def register_width(self, register: str) -> int:
        return XLEN

    def flow(self, line: Line) -> tuple[Transfer, str | None]:
        mnemonic, _, operands = line.text.partition(" ")
        flow = _FLOWS.get(mnemonic, Transfer.NEXT)
        if (mnemonic, operands) == ("jr", "ra"):
            return Transfer.RETURN, None
        names_a_label = flow in (Transfer.JUMP, Transfer.BRANCH) or mnemonic in ("call", "jal")
        return flow, re.sub("@plt$", "", operands.rpartition(",")[2].strip()) if names_a_label else None

    def execute(self, machine: Machine, line: Line) -> None:
        step = RiscVExecution(machine, line, self._halves)
        handler, groups = INSTRUCTIONS.find(step.mnemonic)
        handler(step, *groups)

    def guess(self, machine: Machine, line: Line) -> None:
        """An instruction writes its first operand, and nothing else."""
        mnemonic, operands = parsed(line.text)
        if mnemonic == "undecoded":
            operands = _undecoded_destination(operands)
        elif re.match(r"f?s[bhwdq]$|b(eq|ne|lt|ge|gt|le)|j|call", mnemonic):
            return
        reads = [machine.get(FLOAT_REGISTERS[operand]) for operand in operands[1:] if operand in FLOAT_REGISTERS]
        for operand in operands[:1]:
            name = FLOAT_REGISTERS.get(operand) or INTEGER_REGISTERS.get(operand)
            if name and name != "zero":
                machine.set(name, machine.opaque(XLEN, reads))


def _undecoded_destination(operands: tuple[str, ...]) -> tuple[str, ...]:
    if not operands or not re.fullmatch(r"0x[\da-f]{4,8}", operands[0]):
        return ()
    word = int(operands[0], 16)
    if word & 3 != 3:  # Zcb's forms, on eight of the registers.
        return (f"x{8 + (word >> (7 if word & 3 else 2) & 7)}",)
    opcode = word & 0x7F
    return () if opcode in _WRITES_NO_SCALAR else (f"{'f' if opcode in _FLOATING_OPCODES else 'x'}{word >> 7 & 31}",)


@handles("jr?|tail|ret|nop|unimp|ebreak")
def _nothing(step: RiscVExecution) -> None:
    """The frame itself jumps and returns."""


@handles("call|jalr?")
def _call(step: RiscVExecution) -> None:
    if len(step.operands) > 1 and step.operands[0] != "ra":
        raise Unliftable("no model for a call that returns through another register than ra")
