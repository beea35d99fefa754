"""Lifts AMDGPU code: a function for a proof against its IR, and any function or kernel for an audit."""

from dataclasses import replace

from fmacontract.ir.attributes import DENORMAL, DENORMAL_F32
from fmacontract.ir.model import Function
from fmacontract.ir.modes import Mode
from fmacontract.machine.amdgpu.caveats import Caveat
from fmacontract.machine.amdgpu.cpus import CPU_NAMES, Cpu, cpu_named
from fmacontract.machine.amdgpu.datapath import HardwareMode
from fmacontract.machine.amdgpu.lifting.architecture import Gcn
from fmacontract.machine.amdgpu.lifting.code_object import GcnListing
from fmacontract.machine.amdgpu.lifting.conventions import SHADERS, check_placement
from fmacontract.machine.amdgpu.lifting.sequences import SEQUENCES, long_products
from fmacontract.machine.amdgpu.table import row_on
from fmacontract.machine.frame import functions
from fmacontract.machine.frame.conventions import Prototype
from fmacontract.machine.gpu import threads
from fmacontract.machine.gpu.editing import collapse, remove_unused, share_duplicates
from fmacontract.machine.gpu.words import name_registers, pair_cell
from fmacontract.machine.lifting import UnknownHardware
from fmacontract.machine.listings import Listing
from semantics.environment import Denormal, DenormalMode, Environment

_LIKELY_CPUS = ("gfx950", "gfx90a", "gfx900", "gfx1030", "gfx1150", "gfx1201", "gfx1250", "gfx803", "gfx700")


def lift_for_check(source: Function, listing: Listing, mode: Mode) -> list[Function]:
    """Two readings, where it matters whether the mix instructions flush a half."""
    cpu = cpu_named(mode.target.cpu or ("generic-hsa" if "amdhsa" in mode.target.triple else "generic"),
                    f"{mode.features},{source.attributes.get('target-features', '')}")
    default_ieee = "false" if source.convention in SHADERS else "true"
    hardware = HardwareMode(mode.environment, source.attributes.get("amdgpu-ieee", default_ieee) == "true",
                            source.attributes.get("amdgpu-dx10-clamp", "true") == "true")
    function, caveats = _lift_like(source, listing, cpu, hardware)
    if Caveat.DOT2 in caveats:
        raise UnknownHardware("AMD does not say how dot2 rounds, and a gfx1151 was measured to give bits that two "
                              "rounded additions do not")
    if Caveat.MAD_MIX_FLUSH not in caveats:
        return [function]
    return [function, _lift_like(source, listing, cpu, replace(hardware, mix_flushes=False))[0]]


def _lift_like(source: Function, listing: Listing, cpu: Cpu, mode: HardwareMode) -> tuple[Function, list[Caveat]]:
    architecture = Gcn(cpu, mode, source.convention, source.attributes)
    function = functions.lift_like(source, listing, architecture)
    check_placement(source, function)
    assert architecture.last_lane is not None
    caveats = list(architecture.last_lane.path.caveats)
    function.caveats += tuple(str(caveat) for caveat in caveats if caveat is not Caveat.MAD_MIX_FLUSH)
    return function, caveats


def lift_for_audit(listing: Listing, triple: str) -> Function:
    named, modes = (listing.cpu, listing.denormal_modes) if isinstance(listing, GcnListing) else (None, None)
    cpu = cpu_named(named) if named in CPU_NAMES and named else _likeliest_cpu(listing)
    environment = Environment() if modes is None else Environment(_mode(modes >> 2), _mode(modes))
    is_kernel = any(line.text.startswith("s_endpgm") for line in listing.lines)
    architecture = Gcn(cpu, HardwareMode(environment))
    architecture.convention.float_results = (pair_cell("v", 0),)
    function = functions.lift(listing, architecture, Prototype(()) if is_kernel else None)
    function.attributes |= {DENORMAL: str(environment.denormal),
                            DENORMAL_F32: str(environment.denormal_f32 or environment.denormal)}
    name_registers(function, {"v": "vgpr", "s": "sgpr"})
    share_duplicates(function)
    collapse(function, SEQUENCES)
    threads.follow_shared_memory(function)
    remove_unused(function)
    function.library_code = long_products(function)
    return function


def _mode(bits: int) -> DenormalMode:
    """The lower bit keeps subnormal inputs, and the upper one results."""
    return DenormalMode(*(Denormal.IEEE if bits & bit else Denormal.PRESERVE_SIGN for bit in (2, 1)))


def _likeliest_cpu(listing: Listing) -> Cpu:
    """Where the file does not say: the one that has most of its instructions."""
    names = {line.text.partition(" ")[0].removesuffix("_e32").removesuffix("_e64") for line in listing.lines}
    if any(name.startswith("v_dual_") for name in names):
        return max(map(cpu_named, ("gfx1150", "gfx1201")), key=lambda cpu: _known(names, cpu))
    return max(map(cpu_named, _LIKELY_CPUS), key=lambda cpu: _known(names, cpu))


def _known(names: set[str], cpu: Cpu) -> int:
    return sum(row_on(name, cpu) is not None for name in names)
