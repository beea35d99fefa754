"""Decodes x86-64 into AT&T's syntax, with iced-x86."""

import re
from collections.abc import Iterator
from functools import cache
from typing import Any

import iced_x86 as iced

from fmacontract.machine.listings import IMAGE, Line
from fmacontract.machine.objects.binary import Binary
from fmacontract.machine.objects.image import Relocation, Routine, Use
from fmacontract.machine.objects.operands import UNDECODED, UNKNOWN_RELOCATION, Naming

_FUSED = frozenset(value for name, value in vars(iced.Mnemonic).items() if re.match(r"VFN?M(ADD|SUB)", name))
_REGISTERS = {value: name.lower() for name, value in vars(iced.Register).items() if name.isupper()}
_WRITING = frozenset((iced.OpAccess.WRITE, iced.OpAccess.COND_WRITE, iced.OpAccess.READ_WRITE,
                      iced.OpAccess.READ_COND_WRITE))
_FROM_RIP = re.compile(r"-?\d*(?=\(%rip\))")
_DISPLACEMENT = re.compile(r"-?\d*(?=\([%,])|(?<=[ *:])-?\d+(?=,|$)")
_IMMEDIATE = re.compile(r"(?<=\$)-?\d+")
_LARGE = re.compile(r"(?<=[ $*])\d{5,}")
_STUB = re.compile(rb"(?s)(?:\xf3\x0f\x1e\xfa)?\xf2?\xff\x25(.{4})")  # endbr64, then a jump through a pointer.
_REMEMBERED = 1 << 16


def fused_in(code: bytes) -> Iterator[tuple[int, int]]:
    return ((each.ip, each.len) for each in iced.Decoder(64, code) if each.mnemonic in _FUSED)


@cache
def _formatter() -> Any:
    formatter = iced.Formatter(iced.FormatterSyntax.GAS)
    formatter.gas_show_mnemonic_size_suffix = True
    formatter.space_after_operand_separator = True
    formatter.rip_relative_addresses = True
    formatter.signed_immediate_operands = True
    formatter.show_branch_size = False
    formatter.number_base = 10
    return formatter


class X86Decoder:
    def __init__(self, binary: Binary) -> None:
        self._binary = binary
        self._information = iced.InstructionInfoFactory()
        self._known: dict[bytes, tuple[str, tuple[str, ...]]] = {}  # Unrolled code repeats itself.

    def decode(self, routine: Routine) -> tuple[Line, ...]:
        naming = Naming(self._binary, routine)
        if len(self._known) > _REMEMBERED:
            self._known.clear()
        return naming.labelled(self._lines(naming, routine.code, routine.address))

    def _lines(self, naming: Naming, code: bytes, start: int) -> Iterator[Line]:
        decoder, relocations = iced.Decoder(64, code, ip=start), naming.relocations
        for instruction in decoder:
            address, end = instruction.ip, instruction.next_ip
            encoding = code[address - start:end - start]
            if encoding not in self._known:
                self._known[encoding] = self._describe(instruction, encoding)
            text, writes = self._known[encoding]
            fields = [at for at in range(address + 1, end - 3) if at in relocations] if relocations else []
            if instruction.op0_kind == iced.OpKind.NEAR_BRANCH64:
                text = f"{text.rpartition(' ')[0]} {_destination(naming, instruction, fields)}"
            elif fields:
                displacement = address + decoder.get_constant_offsets(instruction).displacement_offset
                for at in fields:
                    text = _with_relocation(naming, text, relocations[at], end - at, at == displacement)
            elif instruction.is_ip_rel_memory_operand:
                text = _with_address(naming, text, instruction.ip_rel_memory_address)
            elif self._binary.is_fixed:
                text = _with_fixed_addresses(naming, text)
            yield Line(0, text, address - naming.base, writes)

    def _describe(self, instruction: Any, encoding: bytes) -> tuple[str, tuple[str, ...]]:
        if instruction.is_invalid:
            return f"{UNDECODED} 0x{encoding.hex()}", ()
        information = self._information.info(instruction)
        writes = [_REGISTERS[used.register] for used in information.used_registers() if used.access in _WRITING]
        if instruction.rflags_modified:
            writes.append("flags")
        if any(used.access in _WRITING for used in information.used_memory()):
            writes.append("memory")
        return _formatter().format(instruction), tuple(writes)


def _destination(naming: Naming, instruction: Any, fields: list[int]) -> str:
    is_call = instruction.is_call_near
    if fields:
        return naming.relocated_destination(naming.relocations[fields[0]], is_call, instruction.next_ip - fields[0])
    address = instruction.near_branch_target
    stub = _STUB.match(naming.stub_code(address))
    slot = address + stub.end() + int.from_bytes(stub[1], "little", signed=True) if stub else None
    return naming.destination(address, is_call, slot)


def _with_relocation(naming: Naming, text: str, relocation: Relocation, to_end: int, is_displacement: bool) -> str:
    """A relative address counts from the end of the instruction, and its relocation from its own place."""
    is_relative = is_displacement and "(%rip)" in text
    name = naming.relocated(relocation, to_end if is_relative else 0)
    if relocation.use == Use.GOT and is_relative:
        name += "@GOTPCREL"
    elif relocation.use not in (Use.OTHER, Use.RELATIVE if is_relative else Use.ABSOLUTE):
        name += UNKNOWN_RELOCATION
    text, count = (_DISPLACEMENT if is_displacement else _IMMEDIATE).subn(lambda _: name, text, 1)
    return text if count else f"{text}, {name}{UNKNOWN_RELOCATION}"


def _with_fixed_addresses(naming: Naming, text: str) -> str:
    return _LARGE.sub(lambda found: f"{IMAGE}+{found[0]}" if naming.may_be_address(int(found[0])) else found[0], text)


def _with_address(naming: Naming, text: str, address: int) -> str:
    pointee = naming.pointee(address)
    name = f"{pointee}@GOTPCREL" if pointee else naming.data(address)
    return _FROM_RIP.sub(lambda _: name, text, 1)
