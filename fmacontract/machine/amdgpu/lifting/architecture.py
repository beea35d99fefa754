"""AMDGPU, gfx6 to gfx12, on the frame that all lifters share."""

import re
from dataclasses import replace
from functools import lru_cache

from fmacontract.ir.bits import Bits
from fmacontract.machine.amdgpu.cpus import Cpu
from fmacontract.machine.amdgpu.datapath import HardwareMode, NoModel
from fmacontract.machine.amdgpu.instructions import GcnInstruction, bind, issued
from fmacontract.machine.amdgpu.lifting.addressing import KERNEL_INSTRUCTIONS, from_other_lane, special_case
from fmacontract.machine.amdgpu.lifting.conventions import SHADERS, GcnConvention
from fmacontract.machine.amdgpu.lifting.memory import ACCESS, MemoryInstruction
from fmacontract.machine.amdgpu.lifting.wave import LiftedLane
from fmacontract.machine.amdgpu.registers import CONDITION_CODE, GcnRegister, parse_register
from fmacontract.machine.amdgpu.syntax import Refusal, parse
from fmacontract.machine.amdgpu.table import SCHEDULING, rows
from fmacontract.machine.frame.architecture import Architecture, Transfer
from fmacontract.machine.frame.state import Machine
from fmacontract.machine.gpu import threads
from fmacontract.machine.gpu.words import PAIR_WIDTH
from fmacontract.machine.lifting import Unliftable
from fmacontract.machine.listings import Line
from semantics.formats import BOOL, DOUBLE, FLOAT, HALF
from semantics.terms import apply

_RETURNS = ("s_setpc_b64 s[30:31]", "s_set_pc_i64 s[30:31]")
# gfx1250's code sets bit 25 of the mode register, which arithmetic does not read, and rounding to nearest.
_HARMLESS = {f"s_setreg_imm32_b32 hwreg(HW_REG_WAVE_MODE, {change}" for change in ("25, 1), 1", "2, 2), 0")}
_FORM = re.compile(r"(_e32|_e64)?(_sdwa|_dpp)?$")
_LANE_CONTROLS = re.compile(r" (quad_perm|dpp8|row_\w+|wave_\w+|bank_mask|bound_ctrl|fi)(:(\[[^\]]*\]|\w+))?(?= |$)")
_REGISTERS = re.compile(r"\b(?:[vsa]\d+(?:\.[lh])?|vcc\w*)\b|\b[vsa]\[\d+:\d+\]")
_BRANCH = re.compile(r"s_cbranch_(scc|vcc|exec)(0|1|z|nz)")
_WIDENS_EXEC = re.compile(r"s_or_b\d\d exec")
_NO_DESTINATION = re.compile(r"\w+_(store|write)|exp\b|s_(set|send|sleep|cmp|bitcmp|denorm|round|code_end)|\w+_lds_")
_SCRATCH = GcnRegister("v", 1000)  # Holds what DPP fetched from another lane.
_FORMATS = {"f16": HALF, "f32": FLOAT, "f64": DOUBLE}


class Gcn(Architecture):
    """For an audit, the lane is taken to be on after each label and each branch, so its values need no guards."""

    def __init__(self, cpu: Cpu, mode: HardwareMode, convention: str = "ccc",
                 attributes: dict[str, str] | None = None) -> None:
        self.cpu, self.mode = cpu, mode
        self.convention = GcnConvention(self.lane, convention, attributes or {})
        self.returns_at_end = convention in SHADERS
        self.last_lane: LiftedLane | None = None
        self._block = -1

    def lane(self, machine: Machine) -> LiftedLane:
        if self.last_lane is None or self.last_lane.machine is not machine:
            self.last_lane, self._block = LiftedLane(machine, self.cpu, self.mode), -1
        if self._block != machine.block:
            self._block = machine.block
            self.last_lane.path.forget_readings()
            if not machine.strict:
                self.last_lane.switch_on()
        return self.last_lane

    def register_width(self, register: str) -> int:
        return PAIR_WIDTH

    def flow(self, line: Line) -> tuple[Transfer, str | None]:
        mnemonic, _, label = line.text.partition(" ")
        if mnemonic == "s_branch":
            return Transfer.JUMP, label
        if mnemonic.startswith("s_cbranch_"):
            return Transfer.BRANCH, label
        if line.text in _RETURNS or mnemonic == "s_endpgm":
            return Transfer.RETURN, None
        if mnemonic in ("s_setpc_b64", "s_set_pc_i64"):
            return Transfer.INDIRECT, None
        return Transfer.PADDING if mnemonic in ("s_nop", "s_code_end") else Transfer.NEXT, None

    def execute(self, machine: Machine, line: Line) -> None:
        lane, (mnemonic, operands) = self.lane(machine), line.parts()
        if line.text in _RETURNS or line.text in _HARMLESS or mnemonic == "s_branch" or SCHEDULING.match(line.text):
            return
        if branch := _BRANCH.fullmatch(mnemonic):
            test = lane.read(CONDITION_CODE).cut(0, 1) if branch[1] == "scc" else lane.any_lane(branch[1])
            machine.branch((test if branch[2] in ("1", "nz") else ~test).read(BOOL))
        elif access := ACCESS.fullmatch(mnemonic):
            MemoryInstruction(lane, access, operands).execute()
        elif not machine.strict and _WIDENS_EXEC.match(line.text):
            lane.switch_on()
        elif not machine.strict and mnemonic.startswith(("s_barrier", "v_div_fixup")):
            _for_audit(lane, mnemonic, line)
        else:
            _compute(lane, line)

    def guess(self, machine: Machine, line: Line) -> None:
        lane, (mnemonic, operands) = self.lane(machine), line.parts()
        machine.predicate = None
        named = [register for name in _REGISTERS.findall(" ".join(operands))
                 if (register := parse_register(name)) and register.words <= 32]
        destination = None if _NO_DESTINATION.match(mnemonic) or not operands else parse_register(operands[0])
        read = [lane.read(register) for register in named]
        if mnemonic.startswith(("s_swap", "s_setpc")):
            read = [lane.read(GcnRegister("v", 0, 32))]
            destination = GcnRegister("v", 0, 2)
        if destination is None or "atomic" in mnemonic or mnemonic.startswith(("s_swap", "ds_")):
            threads.hand_over(machine, mnemonic, read)
        if destination and destination.words <= 32:
            lane.write(destination, 0, machine.opaque(32 * destination.words, read[1:]))
        if mnemonic.startswith("s_"):
            lane.spoil(CONDITION_CODE)


def _for_audit(lane: LiftedLane, mnemonic: str, line: Line) -> None:
    """The last step of a division names its operands, so the fmas before it need not be looked at."""
    if mnemonic.startswith("s_barrier"):
        threads.barrier(lane.machine)
        return
    name = mnemonic.replace("v_div_fixup", "v_fma")
    (instruction,) = _instructions(name + line.text[len(mnemonic):], lane.cpu)
    for register, start, bits in lane.effects(instruction):
        fmt = _FORMATS[name.split("_")[2]]
        step = bits.read(fmt)
        if step.op != "fma":
            raise Unliftable("no model for these modifiers")
        lane.write(register, start, bits.put(0, Bits.of(apply("fdiv", step.args[2], step.args[1]))))


def _compute(lane: LiftedLane, line: Line) -> None:
    mnemonic, operands = line.parts()
    name = _FORM.sub("", mnemonic, count=1)
    is_plain = not mnemonic.endswith(("_sdwa", "_dpp"))
    if is_plain and (handler := KERNEL_INSTRUCTIONS.get(name) or special_case(name, operands)):
        handler(lane, operands)
        return
    try:
        if mnemonic.endswith("_dpp"):
            lane.execute([_across_lanes(lane, name + line.text[len(mnemonic):])])
        else:
            lane.execute(_instructions(line.text, lane.cpu))
    except NoModel as error:
        raise Unliftable(str(error)) from None


def _across_lanes(lane: LiftedLane, text: str) -> GcnInstruction:
    """DPP takes the first source from another lane."""
    (instruction,) = _instructions(_LANE_CONTROLS.sub("", text), lane.cpu)
    first, *others = instruction.sources
    if not isinstance(first.value, GcnRegister):
        raise Unliftable("no model for these operands")
    fetched = from_other_lane(lane, "dpp", first.value)
    lane.registers.set(_SCRATCH.file, _SCRATCH.first, fetched)
    source = replace(first, value=first.value._replace(file=_SCRATCH.file, first=_SCRATCH.first))
    return replace(instruction, sources=(source, *others))


@lru_cache(maxsize=1 << 14)
def _instructions(text: str, cpu: Cpu) -> list[GcnInstruction]:
    mnemonic = text.partition(" ")[0]
    name = _FORM.sub("", mnemonic, count=1)
    if name not in rows() and not name.startswith("v_dual_"):
        raise Unliftable(f"no model of {mnemonic}")
    try:
        return [bind(statement, cpu) for statement in issued(parse(text), cpu)]
    except Refusal as refusal:
        raise Unliftable(refusal.reason) from None
