"""The AMDGPU machine level: one function for each `fmacontract amdgpu` command.

They load on first use.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from fmacontract.support.shadowing import refuse_if_hidden

if TYPE_CHECKING:
    from fmacontract.commands.amdgpu.assembler import asm as asm
    from fmacontract.commands.amdgpu.assembler import disasm as disasm
    from fmacontract.commands.amdgpu.describing import describe as describe
    from fmacontract.commands.amdgpu.hazard_checking import hazards as hazards
    from fmacontract.commands.amdgpu.legalizing import legalize as legalize
    from fmacontract.commands.amdgpu.running import run as run

_HOMES = {"asm": "assembler", "disasm": "assembler", "run": "running", "describe": "describing",
          "hazards": "hazard_checking", "legalize": "legalizing"}
__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module '{__name__}' has no attribute '{name}'")
    refuse_if_hidden()
    return getattr(import_module(f"fmacontract.commands.amdgpu.{_HOMES[name]}"), name)
