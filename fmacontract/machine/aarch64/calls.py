"""Runs a function from its entry to its return, under AAPCS64 or Apple's variant of it."""

import re

import fmacontract.machine.aarch64.instructions  # noqa: F401 (it registers the instructions)
from fmacontract.ir.bits import Bits
from fmacontract.machine.aarch64.machine import Machine, execute
from fmacontract.machine.lifting import Lifted, Listing, Shape, Signature, Unliftable, reading
from fmacontract.machine.memory import STACK, padded
from semantics.formats import Format

_CONVENTIONS = ("ccc", "fastcc", "tailcc", "aarch64_vector_pcs")
_ARGUMENT_REGISTERS = 8
_NEGATING = "fnmadd and fnmsub are taken to negate their operands, as Arm defines them; no Arm CPU was run"


def lift(listing: Listing, signature: Signature) -> Lifted:
    if signature.convention not in _CONVENTIONS or "_be" in signature.target.triple:
        raise Unliftable(f"no model for the calling convention {signature.convention} on {signature.target.triple}")
    machine = Machine(listing)
    _place_arguments(machine, signature)
    caveats: tuple[str, ...] = ()
    for line in listing.lines:
        if line.text == "ret":
            bank, size = _bank(signature.result)
            count = -(-signature.result.width // size)
            if count > _ARGUMENT_REGISTERS:
                raise Unliftable(f"no model for returning {signature.result} in memory")
            result = Bits.join(machine.whole(f"{bank}{index}") for index in range(count))
            return Lifted(signature.result.read(result), caveats=caveats)
        if line.text.startswith(("fnmadd", "fnmsub")):
            caveats = (_NEGATING,)
        if not line.text.endswith(":"):
            with reading(line):
                execute(machine, line)
    raise Unliftable("the function does not return")


def _bank(shape: Shape) -> tuple[str, int]:
    """The registers that carry a type, and their width."""
    whole_registers = shape.width >= 64 and shape.width.bit_count() == 1 and shape.element.width >= 8
    if (shape.count and whole_registers) or (isinstance(shape.element, Format) and shape.width <= 128):
        return "v", 128
    if shape.count or shape.width > 64:
        raise Unliftable(f"no model for passing {shape}")
    return "x", 64


def _place_arguments(machine: Machine, signature: Signature) -> None:
    smallest_slot = 1 if re.search("apple|darwin|macos|ios", signature.target.triple) else 8
    machine.set("sp", Bits.number(STACK, 64))
    used, stack = {"v": 0, "x": 0}, STACK
    for argument in signature.arguments:
        (bank, size), bits = _bank(argument.shape), argument.bits()
        for part in bits.split(size) if bits.width > size else [bits]:
            if used[bank] < _ARGUMENT_REGISTERS:
                machine.registers[f"{bank}{used[bank]}"] = padded(part, size)
                used[bank] += 1
                continue
            width = min(argument.shape.width, size)
            slot = max(8 if argument.shape.count else smallest_slot, 1 << (width - 1).bit_length() >> 3)
            stack += -stack % slot
            machine.memory.store(stack, part)
            stack += slot
