"""Lifts llc's AMDGPU assembly, gfx6 to gfx12, by executing it on the machine of `fmacontract.amdgpu`."""

from dataclasses import replace
from functools import lru_cache

from fmacontract.machine.amdgpu.caveats import Caveat
from fmacontract.machine.amdgpu.conventions import SHADERS, check_placement, place_arguments, read_result
from fmacontract.machine.amdgpu.cpus import Cpu, cpu_named
from fmacontract.machine.amdgpu.datapath import HardwareMode, NoModel
from fmacontract.machine.amdgpu.instructions import GcnInstruction, bind, issued
from fmacontract.machine.amdgpu.lane import Lane, Write
from fmacontract.machine.amdgpu.stack import ACCESS, Stack
from fmacontract.machine.amdgpu.syntax import Refusal, parse
from fmacontract.machine.amdgpu.table import SCHEDULING, rows
from fmacontract.machine.lifting import Lifted, Line, Listing, Signature, Unliftable, reading
from semantics.terms import Term

_RETURNS = ("s_setpc_b64 s[30:31]", "s_set_pc_i64 s[30:31]")
# gfx1250's code sets bit 25 of the mode register, which arithmetic does not read, and rounding to nearest.
_HARMLESS_MODES = {f"s_setreg_imm32_b32 hwreg(HW_REG_WAVE_MODE, {change}" for change in ("25, 1), 1", "2, 2), 0")}


def lift(listing: Listing, signature: Signature) -> Lifted:
    cpu = cpu_named(signature.target.cpu or ("generic-hsa" if "amdhsa" in signature.target.triple else "generic"))
    default_ieee = "false" if signature.convention in SHADERS else "true"
    mode = HardwareMode(signature.environment, signature.attributes.get("amdgpu-ieee", default_ieee) == "true",
                        signature.attributes.get("amdgpu-dx10-clamp", "true") == "true")
    outputs, caveats = _execute(listing, signature, cpu, mode)
    lifted = Lifted(outputs, caveats=tuple(map(str, caveats)))
    if Caveat.DOT2 in caveats:
        other_order, _ = _execute(listing, signature, cpu, replace(mode, dot2_high_first=False))
        return replace(lifted, alternatives=(other_order,))
    return lifted


def _execute(listing: Listing, signature: Signature, cpu: Cpu,
             mode: HardwareMode) -> tuple[tuple[Term, ...], list[Caveat]]:
    machine = Lane(cpu, mode)
    stack = Stack(machine, place_arguments(machine, signature))
    for line in listing.lines:
        if line.text in _RETURNS:
            break
        if not (line.text.endswith(":") or SCHEDULING.match(line.text) or line.text in _HARMLESS_MODES):
            with reading(line):
                _step(machine, stack, line)
    else:
        if signature.convention not in SHADERS:  # A shader falls through to its epilogue.
            raise Unliftable("a function that does not return")
    outputs = read_result(machine, signature)
    check_placement(signature, outputs)
    return outputs, list(machine.path.caveats)


def _step(machine: Lane, stack: Stack, line: Line) -> None:
    if access := ACCESS.fullmatch(line.text):
        stack.access(*access.groups())
        return
    try:
        _label(machine.execute(_instructions(line.text, machine.cpu)), line.text)
    except Refusal as refusal:
        raise Unliftable(refusal.reason) from None
    except NoModel as error:
        raise Unliftable(str(error)) from None


@lru_cache(maxsize=1 << 14)
def _instructions(text: str, cpu: Cpu) -> list[GcnInstruction]:
    mnemonic = text.partition(" ")[0]
    name = mnemonic.removesuffix("_e32").removesuffix("_e64").removesuffix("_sdwa")
    if name not in rows() and not name.startswith("v_dual_"):
        raise NoModel(f"no model of {mnemonic}")
    return [bind(statement, cpu) for statement in issued(parse(text), cpu)]


def _label(writes: list[Write], text: str) -> None:
    new = [run.term for _, _, bits in writes for run in bits.runs if run.term is not None]
    while new:
        term = new.pop()
        if term.args and not term.label:
            term.label = text
            new += term.args
