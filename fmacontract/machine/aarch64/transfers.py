"""AArch64's addresses, loads and stores."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from fmacontract.ir.bits import Bits
from fmacontract.machine.aarch64.execution import EXTENDED_WIDTHS, ArmExecution, handles, modified
from fmacontract.machine.aarch64.operands import (
    STACK_POINTER,
    ArmRegister,
    immediate,
    register,
    register_list,
    register_or_none,
    without_modifier,
)
from fmacontract.machine.frame import integers
from fmacontract.machine.integer_operations import extended
from fmacontract.machine.lifting import Unliftable
from fmacontract.machine.listings import IMAGE
from fmacontract.machine.symbol_halves import check_one_variable, completed, symbol_address, upper_half

_APPLES = re.compile(r"(.+)@(GOT)?PAGE(OFF)?([+-]\d+)?")
_STACK_ALIGNMENT = 16


def _in_elf_spelling(operand: str) -> str:
    found = _APPLES.fullmatch(operand)
    if found is None:
        return operand.removeprefix("#")
    modifier = (":got_lo12:" if found[2] else ":lo12:") if found[3] else (":got:" if found[2] else "")
    return f"{modifier}{found[1]}{found[4] or ''}"


def lower_bits(step: ArmExecution, page: Bits, operand: str) -> Bits | None:
    """The address that `:lo12:symbol` completes, if the operand is that."""
    before, found, expression = _in_elf_spelling(operand).partition(":lo12:")
    return completed(step.machine, page, expression, expression) if found and not before else None


@handles("adr(p?)")
def _address(step: ArmExecution, page: str) -> None:
    step.expect(2)
    expression = _in_elf_spelling(step.operands[1])
    is_exact = not page or expression.partition("+")[0] == IMAGE  # A linked file has the page's own address.
    step.write((symbol_address if is_exact else upper_half)(step.machine, expression))


def _offset(step: ArmExecution, operands: list[str]) -> Bits:
    operands, modifier = without_modifier(operands)
    _, operand = operands
    index = register_or_none(operand)
    offset = modified(step.get(index), modifier, 64) if index else Bits.number(immediate(operand), 64)
    if offset.width != 64:
        raise ValueError(operand)
    return offset


@contextmanager
def _addressed(step: ArmExecution, operands: list[str]) -> Iterator[Bits]:
    """Gives the address, and updates its base register before or after the access, as the operands ask."""
    machine, (written, *after) = step.machine, operands
    if not written.startswith("["):
        yield symbol_address(machine, written)
        return
    parts = [part.strip() for part in written.removesuffix("!").strip("[]").split(",")]
    base = register(parts[0])
    if base.lane != 64:
        raise ValueError(written)
    if base.name == STACK_POINTER and machine.strict and (machine.stack.top or 0) % _STACK_ALIGNMENT:
        raise Unliftable(f"this faults, as the stack pointer is not aligned to {_STACK_ALIGNMENT} bytes")
    address = step.get(base)
    if parts[1:]:
        address = lower_bits(step, address, parts[1]) or integers.add(address, _offset(step, parts))
    check_one_variable(machine, address)
    if written.endswith("!"):
        step.set(base, address)
    following = integers.add(address, _offset(step, [parts[0], *after])) if after else None
    yield address
    if following:
        step.set(base, following)


def _from_offset_table(step: ArmExecution) -> Bits | None:
    base, _, offset = step.operands[-1].strip("[]").partition(",")
    before, found, symbol = _in_elf_spelling(offset.strip()).partition(":got_lo12:")
    return completed(step.machine, step.get(register(base)), f":got:{symbol}", symbol) if found and not before else None


@handles("(ld|st)(u?r|n?p)(s?)([bhw]?)")
def _transfer(step: ArmExecution, op: str, form: str, signed: str, size: str) -> None:
    if step.mnemonic == "ldr" and (address := _from_offset_table(step)):
        step.write(address)
        return
    count, machine = 2 if form.endswith("p") else 1, step.machine
    registers = [register(operand) for operand in step.operands[:count]]
    width = EXTENDED_WIDTHS[size] if size else registers[0].width
    stored = [step.get(each).cut(0, width) for each in registers] if op == "st" else []
    with _addressed(step, step.operands[count:]) as address:
        for index, each in enumerate(registers):
            at = integers.offset_by(address, index * width // 8)
            if op == "st":
                machine.store(at, stored[index])
            else:
                step.set(each, extended(machine.load(at, width), each.width, bool(signed)))


def _in_memory_order(registers: list[ArmRegister], is_interleaved: bool) -> list[ArmRegister]:
    """Whole registers, or with `ld2` and its kin, their lanes in turn."""
    if not is_interleaved or registers[0].index is not None:
        return registers
    return [replace(each, count=1, index=index) for index in range(registers[0].count) for each in registers]


@handles("(ld|st)([1-4])(r?)")
def _transfer_structures(step: ArmExecution, op: str, fields: str, repeats: str) -> None:
    registers, machine = register_list(step.operands[0]), step.machine
    if fields != "1" and len(registers) != int(fields):
        raise ValueError(step.mnemonic)
    places = registers if repeats else _in_memory_order(registers, fields != "1")
    width = places[0].lane if repeats else places[0].width
    with _addressed(step, step.operands[1:]) as address:
        if op == "st":
            machine.store(address, Bits.join(map(step.get, places)))
            return
        loaded = machine.load(address, width * len(places)).split(width)
        for each in registers:
            if each.index is None:
                step.set(each, Bits.number(0, each.width))
        for place, bits in zip(places, loaded, strict=True):
            step.set(place, Bits.join([bits] * place.count) if repeats else bits)


@handles("prfu?m")
def _prefetch(step: ArmExecution) -> None:
    """It cannot fault."""
