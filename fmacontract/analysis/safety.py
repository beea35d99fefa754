"""What `opt --policy safe` must do at the sites that an audit flags."""

from dataclasses import dataclass

from fmacontract.analysis.harms import find_hazards
from fmacontract.analysis.sites import licensed_sites
from fmacontract.commands.audit.findings import sentence
from fmacontract.ir.model import Function, Instruction
from semantics.environment import Environment
from semantics.flags import CONTRACT, Flags


@dataclass(frozen=True)
class Precaution:
    """`fuse` asks for an explicit fma; otherwise the site must stay unfused, in the back end too."""

    reason: str
    fuse: bool


def precautions(function: Function, environment: Environment,
                extra_flags: Flags = CONTRACT) -> dict[Instruction, Precaution]:
    """Covers every site that any target may fuse, given the flags that the mode adds to each operation."""
    hazards = find_hazards(function, licensed_sites(function, extra_flags), environment)
    return {site: Precaution(sentence(site, hazard), hazard.needs_fma) for site, hazard in hazards.items()}
