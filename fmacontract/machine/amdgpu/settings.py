"""The mode options, as the machine level reads them."""

from typing import Unpack

from fmacontract.ir.modes import ModeOptions, Modes
from fmacontract.machine.amdgpu.cpus import Cpu, cpu_named
from fmacontract.machine.amdgpu.syntax import SourceLine, target_directive
from fmacontract.support.errors import InputError
from fmacontract.targets.cpus import architecture_of

DEFAULT_CPU = "gfx900"


class Settings:
    def __init__(self, default_cpu: str = DEFAULT_CPU, /, **options: Unpack[ModeOptions]) -> None:
        triple, self._named = options.get("mtriple"), options.get("mcpu")
        if triple and architecture_of(triple) != "amdgcn":
            raise InputError(f"--mtriple: {triple} is not an AMDGPU triple")
        self._features, self._default = options.get("mattr") or "", default_cpu
        if self._named:
            cpu_named(self._named)
        self.modes = Modes(needs_cpu=False, **options)
        self.environment = self.modes.default().environment
        self.notes = self.modes.notes

    def cpu(self, own: str | None = None) -> Cpu:
        """`own` is a function's "target-cpu", which wins over --mcpu."""
        if own and self._named and own != self._named:
            self.notes.append(f'"target-cpu"="{own}" overrides --mcpu={self._named}')
        if not (own or self._named):
            self.notes.append(f"no CPU is named: assuming {self._default} (choose one with --mcpu)")
        return cpu_named(own or self._named or self._default, self._features)

    def cpu_of_assembly(self, lines: list[SourceLine]) -> Cpu:
        """--mcpu wins here: llc writes its own default into .amdgcn_target, whatever the functions were built for."""
        directive = target_directive(lines)
        if directive and self._named and directive != self._named:
            self.notes.append(f"--mcpu={self._named} overrides .amdgcn_target, which names {directive}")
        return self.cpu(self._named or directive)
