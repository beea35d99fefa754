"""The AMDGPU machine level: one function for each `fmacontract amdgpu` command.

They load on first use: the lifter shares this package's table and machine, and needs none of them.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from fmacontract.shadowing import refuse_if_hidden

if TYPE_CHECKING:
    from fmacontract.amdgpu.assembler import asm as asm
    from fmacontract.amdgpu.assembler import disasm as disasm
    from fmacontract.amdgpu.describing import describe as describe
    from fmacontract.amdgpu.hazard_checking import hazards as hazards
    from fmacontract.amdgpu.legalizing import legalize as legalize
    from fmacontract.amdgpu.running import run as run

_HOMES = {"asm": "assembler", "disasm": "assembler", "run": "running", "describe": "describing",
          "hazards": "hazard_checking", "legalize": "legalizing"}
__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module '{__name__}' has no attribute '{name}'")
    refuse_if_hidden()
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
