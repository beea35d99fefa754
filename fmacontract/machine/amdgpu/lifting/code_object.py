"""The functions of an AMDGPU code object, decoded by LLVM's objdump."""

import re
import shutil
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property

from fmacontract.ir.places import Place
from fmacontract.machine.gpu.programs import disassembly
from fmacontract.machine.listings import Line, Listing
from fmacontract.machine.objects.binary import Binary
from fmacontract.machine.objects.code import MachineCode
from fmacontract.support.errors import InputError

_PROGRAMS = ("llvm-objdump-22", "/opt/rocm/llvm/bin/llvm-objdump", "llvm-objdump",
             *(f"llvm-objdump-{version}" for version in (24, 23, 21, 20, 19, 18)))
_TARGET = re.compile(rb"amdgcn[\w.]*-amd-amdhsa-\w*-(gfx[0-9a-z-]{3,16})")
_SECTION = re.compile(r"Disassembly of section (.*):")
_SYMBOL = re.compile(r"[0-9a-f]{8,16} <(.*)>:")
_INSTRUCTION = re.compile(r"\s+(.*?) *// ([0-9A-F]{8,16}):")
_BRANCH = re.compile(r"(s_branch|s_cbranch_\w+) (\d{1,5})")
_FUSED = re.compile(r"(v|s)_(pk_|dual_)?(fma|ma[dc]\w*_f\d\d|mad_mix)|.* :: v_dual_fma")
_DENORMAL_MODES = 50  # The byte of a kernel's descriptor that holds them.


@dataclass(frozen=True)
class GcnListing(Listing):
    cpu: str | None = field(kw_only=True)
    denormal_modes: int | None = field(kw_only=True)  # Two bits for float, then two for the other formats.


class CodeObject(MachineCode):
    def __init__(self, binary: Binary) -> None:
        self.binary = binary
        self.name, self.arch, self.triple = binary.name, "amdgcn", "amdgcn-amd-amdhsa"
        target = _TARGET.search(binary.data)
        self.cpu = target[1].decode() if target else None

    @cached_property
    def _functions(self) -> dict[str, tuple[int, list[Line]]]:
        """By symbol: what to add to an address that objdump shows, and the instructions."""
        program = next(filter(None, map(shutil.which, _PROGRAMS)), None)
        if program is None:
            raise InputError("reading an AMDGPU code object needs llvm-objdump, from LLVM or ROCm, on the PATH; or "
                             "give its assembly", self.name)
        bases = {section.name: section.address for section in self.binary.image.sections}
        functions: dict[str, tuple[int, list[Line]]] = {}
        lines: list[Line] = []
        base = 0
        for text in disassembly([program, "--disassemble"], self.name, self.binary.data).split("\n"):
            if instruction := _INSTRUCTION.match(text):
                lines.append(Line(0, " ".join(instruction[1].split()) or "undecoded", int(instruction[2], 16)))
            elif symbol := _SYMBOL.fullmatch(text):
                lines = []
                functions[symbol[1]] = base, lines
            elif section := _SECTION.fullmatch(text):
                base = 0 if self.binary.is_linked else bases.get(section[1], 0)
        return functions

    def __getitem__(self, symbol: str) -> GcnListing:
        base, lines = self._functions[symbol]

        def place_of(line: Line) -> Place | None:
            return None if line.address is None else self.binary.place(base + line.address)

        modes = self.binary.image.read(f"{symbol}.kd", _DENORMAL_MODES, 1)
        return GcnListing(symbol, tuple(_labelled(lines)), arch=self.arch, place_of=place_of, cpu=self.cpu,
                          denormal_modes=modes[0] & 15 if modes else None)

    def __iter__(self) -> Iterator[str]:
        return iter(self._functions)

    def __len__(self) -> int:
        return len(self._functions)

    def fusing(self) -> Iterator[Listing]:
        return (self[symbol] for symbol, (_, lines) in self._functions.items()
                if any(_FUSED.match(line.text) for line in lines))

    @property
    def notes(self) -> list[str]:
        return self.binary.notes


def _labelled(lines: list[Line]) -> Iterator[Line]:
    """A branch counts words from the instruction after it."""
    targets = {}
    for line in lines:
        if (branch := _BRANCH.fullmatch(line.text)) and line.address is not None:
            distance = (int(branch[2]) + 0x8000) % 0x10000 - 0x8000
            targets[line.address] = branch[1], line.address + 4 + 4 * distance
    labelled = {address for _, address in targets.values()}
    for line in lines:
        if line.address in labelled:
            yield Line(0, f".L{line.address:x}:")
        if line.address in targets:
            mnemonic, address = targets[line.address]
            yield line._replace(text=f"{mnemonic} .L{address:x}")
        else:
            yield line
