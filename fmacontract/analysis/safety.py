"""What `opt --policy safe` must do at the sites that an audit flags."""

from dataclasses import dataclass

from fmacontract.analysis.harms import Examination
from fmacontract.analysis.kinds import sentence
from fmacontract.analysis.sites import licensed_sites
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
    choices = licensed_sites(function, extra_flags)
    harms = Examination(function, choices, environment).harms() if choices else {}
    return {site: Precaution(sentence(site, harm), harm.needs_fma) for site, harm in harms.items()}
