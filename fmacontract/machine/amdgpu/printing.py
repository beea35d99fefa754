"""Instructions as LLVM prints them."""

from fmacontract.machine.amdgpu.constants import GcnConstant, from_bits, spell_constant
from fmacontract.machine.amdgpu.cpus import Cpu
from fmacontract.machine.amdgpu.forms import modifiers_of
from fmacontract.machine.amdgpu.instructions import (
    BIT_LISTS,
    GcnInstruction,
    Operand,
    default_op_sel_hi,
    implicit_result,
)

_OUTPUT_MODIFIERS = ("", "mul:2", "mul:4", "div:2")


def spell(instruction: GcnInstruction, cpu: Cpu) -> str:
    row, form = instruction.row, instruction.form
    forms = row.forms(cpu.generation)
    # LLVM names the form only where the instruction has another, and not on gfx8's SDWA comparisons.
    old_comparison = form == "sdwa" and row.encoding == "VOPC" and cpu.generation == 8
    suffixed = len(forms) > 1 and bool(row.results) and not old_comparison
    results = [result for result in instruction.results if not implicit_result(row, result.kind, cpu)]
    operands = ", ".join(_operand(operand, cpu) for operand in (*results, *instruction.sources))
    modifiers = [_modifier(instruction, name) for name in modifiers_of(row, form, cpu)]
    return " ".join(filter(None, (f"{row.name}_{form}" if suffixed else row.name, operands, *modifiers)))


def _operand(operand: Operand, cpu: Cpu) -> str:
    value = operand.value
    text = spell_constant(value, operand.kind) if isinstance(value, GcnConstant) else str(value)
    if isinstance(value, GcnConstant) and value.is_literal and not from_bits(value.bits, operand.kind, cpu).is_literal:
        text = f"lit({text})"
    if operand.sext:
        return f"sext({text})"
    if operand.abs:
        return f"-|{text}|" if operand.neg else f"|{text}|"
    if operand.neg:
        return f"neg({text})" if isinstance(value, GcnConstant) else f"-{text}"
    return text


def _modifier(instruction: GcnInstruction, name: str) -> str:
    value = getattr(instruction, name)
    if name == "clamp":
        return "clamp" if instruction.clamp else ""
    if name == "omod":
        return _OUTPUT_MODIFIERS[instruction.omod]
    if name not in BIT_LISTS:
        return f"{name}:{value.name}"
    count = len(instruction.sources) + (instruction.form == "e64")
    default = default_op_sel_hi(instruction.row) if name == "op_sel_hi" else 0
    if (value ^ default) % (1 << count) == 0:
        return ""
    return f"{name}:[{','.join(str(value >> index & 1) for index in range(count))}]"
