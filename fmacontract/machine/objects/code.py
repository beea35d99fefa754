"""The functions of a file of machine code, each decoded when it is asked for."""

import re
from abc import abstractmethod
from collections.abc import Callable, Iterator, Mapping
from functools import cached_property, partial
from importlib.util import find_spec
from pathlib import Path

from fmacontract.ir.places import Place
from fmacontract.machine.listings import Line, Listing
from fmacontract.machine.objects.binary import Binary
from fmacontract.machine.objects.fused import fusing_routines
from fmacontract.machine.objects.image import Routine, SymbolKind
from fmacontract.machine.objects.operands import shown_base
from fmacontract.support.errors import InputError

# Capstone does not decode RISC-V's, so they are known by their opcode.
_SCALABLE = {"aarch64": re.compile(r"fn?m(l[as]|ad|sb) z"),
             "riscv": re.compile(r"vfn?m(acc|sac|add|sub)\.|undecoded 0x[ab]\w{3}[159d]\w[5d]7$")}
_KERNEL_EXTRACTORS = {".nv_fatbin": "cuobjdump -xelf all", "__nv_relfatbin": "cuobjdump -xelf all",
                      ".hip_fatbin": "llvm-objdump --offloading"}


class MachineCode(Mapping[str, Listing]):
    """The functions of one object, library, program or file of assembly, by symbol."""

    name: str
    arch: str
    triple: str

    @abstractmethod
    def fusing(self) -> Iterator[Listing]:
        """The functions that hold a fused multiply-add."""

    @property
    @abstractmethod
    def notes(self) -> list[str]:
        """What the user should know. Ask last, since code and debug information are read lazily."""

    @property
    def unread(self) -> list[str]:
        """Code that the file holds, and that is not among its functions."""
        return []


class ProcessorCode(MachineCode):
    """Counts the fused instructions that no lifter models, so that silence about them is not taken for a result."""

    _scalable = 0  # How many of the fused instructions that `fusing` last met work on scalable vectors.

    @abstractmethod
    def _fusing(self) -> Iterator[Listing]: ...

    @abstractmethod
    def _source_notes(self) -> list[str]: ...

    def fusing(self) -> Iterator[Listing]:
        self._scalable = 0
        for listing in self._fusing():
            if self.arch in _SCALABLE:
                self._scalable += sum(1 for line in listing.lines if _SCALABLE[self.arch].match(line.text))
            yield listing

    @property
    def notes(self) -> list[str]:
        notes = self._source_notes()
        if self._scalable:
            notes.append(f"{self.name}: fused instructions on scalable vectors (SVE or RISC-V's V) have no model, so "
                         f"{self._scalable:,} were not examined")
        return notes


class BinaryCode(ProcessorCode):
    def __init__(self, binary: Binary) -> None:
        self.binary = binary
        self.name, self.arch, self.triple = binary.name, binary.arch, binary.triple

    def __getitem__(self, symbol: str) -> Listing:
        return self.listing(self._routines[symbol])

    def __contains__(self, symbol: object) -> bool:
        return symbol in self._routines

    def __iter__(self) -> Iterator[str]:
        return iter(self._routines)

    def __len__(self) -> int:
        return len(self._routines)

    def _fusing(self) -> Iterator[Listing]:
        self._need_decoder()
        return map(self.listing, fusing_routines(self.binary))

    def _source_notes(self) -> list[str]:
        return self.binary.notes

    @property
    def unread(self) -> list[str]:
        tools = (_KERNEL_EXTRACTORS.get(section.name) for section in self.binary.image.sections)
        return [f"{self.name} also holds GPU kernels, which were not read; take them out with {tool}"
                for tool in tools if tool]

    def listing(self, routine: Routine) -> Listing:
        place_of = partial(self._place, shown_base(self.binary, routine))
        return Listing(routine.name, self._decode(routine), self.binary.image, self.arch, place_of,
                       partial(self._parameter_names, routine), partial(self._source_files, routine))

    def _source_files(self, routine: Routine) -> tuple[Path, ...]:
        return self.binary.sources.files_at(routine.address)

    def _parameter_names(self, routine: Routine) -> dict[str, str]:
        from fmacontract.machine.objects.parameters import ARGUMENT_REGISTERS

        registers = ARGUMENT_REGISTERS[self.arch]
        return {registers[number]: name for number, name in self.binary.sources.parameters(routine.address).items()
                if number in registers}

    def _place(self, base: int, line: Line) -> Place | None:
        return None if line.address is None else self.binary.place(base + line.address)

    @cached_property
    def _routines(self) -> dict[str, Routine]:
        """Under every name that each has, since compilers merge functions that are the same."""
        by_address = {routine.address: routine for routine in self.binary.routines}
        return {symbol.name: by_address[symbol.address]._replace(name=symbol.name)
                for symbol in self.binary.image.symbols
                if symbol.kind == SymbolKind.FUNCTION and symbol.address in by_address}

    def _need_decoder(self) -> None:
        if self.arch not in ("x86", "aarch64", "riscv"):
            raise InputError("this is code for a GPU, and a processor's is needed here", self.name)
        package = "iced_x86" if self.arch == "x86" else "capstone"
        if find_spec(package) is None:
            raise InputError(f"decoding this needs {package}, which is not installed: pip install {package}", self.name)

    @cached_property
    def _decode(self) -> Callable[[Routine], tuple[Line, ...]]:
        self._need_decoder()
        if self.arch == "x86":
            from fmacontract.machine.objects.decoding_x86 import X86Decoder

            return X86Decoder(self.binary).decode
        if self.arch == "aarch64":
            from fmacontract.machine.objects.decoding_aarch64 import AArch64Decoder

            return AArch64Decoder(self.binary).decode
        from fmacontract.machine.objects.decoding_riscv import RiscVDecoder

        return RiscVDecoder(self.binary).decode
