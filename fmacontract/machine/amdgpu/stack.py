"""The private memory of an AMDGPU leaf function: arguments passed on the stack, and spills."""

import re

from fmacontract.ir.bits import Bits
from fmacontract.machine.amdgpu.datapath import sign_extended
from fmacontract.machine.amdgpu.lane import Lane
from fmacontract.machine.amdgpu.registers import parse_register
from fmacontract.machine.lifting import Unliftable

STACK_POINTER = "s32"
ACCESS = re.compile(r"(?:buffer|scratch)_(load|store)_(\w+) (.*)")
_LOAD = re.compile(r"(\S+), off, (?:s\[0:3\], )?(\w+)(?: offset:(\d+))?(?: th:\w+| nv| scope:\w+)*")
_STORE = re.compile(r"(?:off, (\S+)|(\S+), off, s\[0:3\]), (\w+)(?: offset:(\d+))?(?: th:\w+| nv| scope:\w+)*")
_SIZES = {"dword": 32, "dwordx2": 64, "dwordx3": 96, "dwordx4": 128, "b32": 32, "b64": 64, "b96": 96, "b128": 128,
          "ushort": 16, "sshort": 16, "short": 16, "u16": 16, "i16": 16, "b16": 16,
          "ubyte": 8, "sbyte": 8, "byte": 8, "u8": 8, "i8": 8, "b8": 8}
_SIGNED = ("sshort", "i16", "sbyte", "i8")


class Stack:
    """Bytes by their offset from the stack pointer."""

    def __init__(self, machine: Lane, words: list[Bits]) -> None:
        self._machine = machine
        self._bytes = dict(enumerate(byte for word in words for byte in word.split(8)))
        self._pointer = parse_register(STACK_POINTER)

    def access(self, direction: str, variant: str, operands: str) -> None:
        parts = variant.split("_")
        size = next((part for part in parts if part in _SIZES), None)
        match = (_LOAD if direction == "load" else _STORE).fullmatch(operands)
        if not (match and size) or match.groups()[-2] != STACK_POINTER or self._pointer in self._machine.words:
            raise Unliftable("a memory access other than to a fixed place on the stack")
        register = parse_register(match[1] or match[2])
        if register is None:
            raise Unliftable("no model for these operands")
        width, offset, start = _SIZES[size], int(match.groups()[-1] or 0), 16 * ("hi" in parts)
        if direction == "store":
            self._bytes.update(enumerate(self._machine.read(register).cut(start, width).split(8), offset))
            return
        bits = Bits.join(self._bytes.get(at) or Bits.undefined(f"stack byte {at}", 8)
                         for at in range(offset, offset + width // 8))
        filled = 16 if "d16" in parts else max(width, 32)
        self._machine.write(register, start, sign_extended(bits, filled) if size in _SIGNED else bits.resized(filled))
