"""AMD GPUs by generation, and the instruction groups that only some CPUs of a generation have."""

from dataclasses import dataclass
from functools import cache

from fmacontract.support.errors import InputError

_ALIASES = {
    "generic": "gfx600", "generic-hsa": "gfx700", "tahiti": "gfx600", "pitcairn": "gfx601", "verde": "gfx601",
    "hainan": "gfx602", "oland": "gfx602", "kaveri": "gfx700", "hawaii": "gfx701", "kabini": "gfx703",
    "mullins": "gfx703", "bonaire": "gfx704", "carrizo": "gfx801", "iceland": "gfx802", "tonga": "gfx802",
    "fiji": "gfx803", "polaris10": "gfx803", "polaris11": "gfx803", "tongapro": "gfx805", "stoney": "gfx810",
    "gfx9-4-generic": "gfx942", "gfx10-1-generic": "gfx1010", "gfx10-3-generic": "gfx1030",
    "gfx11-generic": "gfx1100", "gfx12-generic": "gfx1200",
}
_CDNA = "fma-mix fmac dot2 dot2c agprs xnack"
# Generation, CPUs, features.
_FAMILIES = (
    (6, "gfx600 gfx601 gfx602", "mad32"),
    (7, "gfx700 gfx701 gfx702 gfx703 gfx704 gfx705", "mad32"),
    (8, "gfx802 gfx803 gfx805", "mad32"),
    (8, "gfx801 gfx810", "mad32 xnack"),
    (9, "gfx9-generic", "mad32 xnack"),
    (9, "gfx900 gfx902 gfx909 gfx90c", "mad32 mad-mix xnack"),
    (9, "gfx904", "mad32 fma-mix xnack"),
    (9, "gfx906", "mad32 fma-mix fmac dot2 xnack"),
    (9, "gfx908", f"mad32 {_CDNA}"),
    (9, "gfx90a", f"mad32 packed-f32 {_CDNA}"),
    (9, "gfx942", f"packed-f32 mov64 {_CDNA}"),
    (9, "gfx950", f"packed-f32 mov64 gfx950-insts {_CDNA}"),
    (10, "gfx1010 gfx1013", "mad32 fma-mix fmac"),
    (10, "gfx1011 gfx1012", "mad32 fma-mix fmac dot2"),
    (10, "gfx1030 gfx1031 gfx1032 gfx1033 gfx1034 gfx1035 gfx1036", "fma-mix fmac dot2"),
    (11, "gfx1100 gfx1101 gfx1102 gfx1103", "fma-mix fmac dot2 trans-use-hazard"),
    (11, "gfx1150 gfx1151 gfx1152 gfx1153", "fma-mix fmac dot2 salu-float"),
    (12, "gfx1200 gfx1201", "fma-mix fmac dot2 salu-float"),
    (12, "gfx1250 gfx1251", "fma-mix fmac salu-float packed-f32 mov64 gfx950-insts wide-literals"),
)
_CPUS = {name: (generation, features) for generation, names, features in _FAMILIES for name in names.split()}
CPU_NAMES = (*_CPUS, *_ALIASES)


@dataclass(frozen=True)
class Cpu:
    name: str
    generation: int
    features: frozenset[str]
    wave64: bool

    @property
    def mask_words(self) -> int:
        """How many scalar registers hold one bit for each lane."""
        return 2 if self.wave64 else 1


@cache
def cpu_named(name: str, features: str = "") -> Cpu:
    """Of `features`, spelled as for llc's -mattr, only the wave size matters at this level."""
    if name not in CPU_NAMES:
        from difflib import get_close_matches

        close = get_close_matches(name.lower(), CPU_NAMES) or ["fiji", "gfx900", "gfx1100"]
        raise InputError(f"unknown AMDGPU CPU '{name}'; did you mean {' or '.join(close)}?")
    generation, own = _CPUS[_ALIASES.get(name, name)]
    switches = [switch.strip() for switch in features.split(",")]
    return Cpu(name, generation, frozenset(own.split()), generation < 10 or "+wavefrontsize64" in switches)
