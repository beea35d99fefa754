"""RISC-V's addresses, loads and stores."""

from fmacontract.ir.bits import Bits
from fmacontract.machine.integer_operations import extended
from fmacontract.machine.lifting import Unliftable
from fmacontract.machine.riscv.execution import XLEN, RiscVExecution, handles
from fmacontract.machine.symbol_halves import check_one_variable, symbol_address, upper_half

_SIZES = {"b": 8, "h": 16, "w": 32, "d": 64}


@handles("lui")
def _load_upper(step: RiscVExecution) -> None:
    step.expect(2)
    operand = step.operands[1]
    step.write(upper_half(step.machine, operand) if operand[0] == "%" else Bits.number(int(operand, 0) << 12, 32))


@handles("auipc")
def _upper_from_here(step: RiscVExecution) -> None:
    step.write(upper_half(step.machine, step.halves.key(step.line)))


@handles("l[lg]?a")
def _load_address(step: RiscVExecution) -> None:
    step.expect(2)
    step.write(symbol_address(step.machine, step.operands[1]))


def _address(step: RiscVExecution) -> Bits:
    """GCC names a symbol, and then a register that the assembler may spoil."""
    found = step.addressed(step.operands[1])
    if found is None:
        for spoiled in step.operands[2:]:
            step.set(spoiled, upper_half(step.machine, f"{step.operands[1]} at {step.line.where}"))
        return symbol_address(step.machine, step.operands[1])
    step.expect(2)
    address, is_slot = found
    if is_slot:
        raise Unliftable("no model for this use of the global offset table")
    check_one_variable(step.machine, address)
    return address


@handles("l([bhwd])(u?)")
def _load(step: RiscVExecution, size: str, unsigned: str) -> None:
    found = step.addressed(step.operands[1]) if size == "d" and "%" in step.operands[1] else None
    if found and found[1]:
        step.write(found[0])
    else:
        step.write(extended(step.machine.load(_address(step), _SIZES[size]), XLEN, not unsigned))


@handles("fl([hwd])")
def _load_float(step: RiscVExecution, size: str) -> None:
    step.write_float(step.machine.load(_address(step), _SIZES[size]))


@handles("(f?)s([bhwd])")
def _store(step: RiscVExecution, floating: str, size: str) -> None:
    address = _address(step)
    bits = step.raw_float(0) if floating else step.get(step.operands[0])
    step.machine.store(address, bits.cut(0, _SIZES[size]))
