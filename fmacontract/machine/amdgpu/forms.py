"""Which operands and modifiers each form of an instruction accepts on each CPU."""

from dataclasses import replace

from fmacontract.machine.amdgpu.constants import GcnConstant, constant_format, from_bits, literal_word
from fmacontract.machine.amdgpu.cpus import Cpu
from fmacontract.machine.amdgpu.instructions import GcnInstruction, Operand, Selector, bind, modifier_field
from fmacontract.machine.amdgpu.registers import GcnRegister, lane_mask, register_code
from fmacontract.machine.amdgpu.syntax import GcnStatement, Refusal
from fmacontract.machine.amdgpu.table import MASK, MIX, SCC, TableRow, chosen
from semantics.formats import DOUBLE


def settle(statement: GcnStatement, cpu: Cpu) -> GcnInstruction:
    """The instruction in the form that its suffix names, or else in the first that fits it."""
    instruction = bind(statement, cpu)
    row, wanted = instruction.row, instruction.form
    forms = row.forms(cpu.generation)
    if wanted == "e64" and forms == ("packed",):
        wanted = "packed"
    if wanted and wanted not in forms:
        lack = "SDWA" if wanted == "sdwa" and not 8 <= cpu.generation <= 10 else f"{wanted} form of {row.name}"
        raise Refusal(f"{cpu.name} has no {lack}", instruction.column)
    *earlier, last = [wanted] if wanted else [form for form in forms if form != "sdwa"]
    fallback = ["sdwa"] if not wanted and "sdwa" in forms else []
    refusals = []
    for form in (*earlier, last, *fallback):
        try:
            return checked(replace(instruction, form=form), cpu)
        except Refusal as refusal:
            refusals.append(refusal)
    raise refusals[len(earlier)]


def checked(instruction: GcnInstruction, cpu: Cpu) -> GcnInstruction:
    if instruction.form in ("e32", "e64") and not instruction.row.has_literal:
        sources = tuple(_folded(source, instruction.form, cpu) for source in instruction.sources)
        instruction = replace(instruction, sources=sources)
    _check_modifiers(instruction, cpu)
    for result in instruction.results:
        _check_result(instruction, result, cpu)
    for index, source in enumerate(instruction.sources):
        _check_source(instruction, index, source, cpu)
        _check_source_modifiers(instruction, source, cpu)
    if instruction.row.valu:
        _check_constant_bus(instruction, cpu)
    if instruction.form == "sdwa" and "tied" in instruction.row.traits and instruction.dst_sel != Selector.DWORD:
        column = next((modifier.column for modifier in instruction.written if modifier.name == "dst_sel"), 1)
        raise Refusal("an accumulating instruction takes only dst_sel:DWORD", column)
    return instruction


def _folded(source: Operand, form: str, cpu: Cpu) -> Operand:
    """Modifiers that the form lacks are applied to a constant instead."""
    if not isinstance(source.value, GcnConstant):
        return source
    if source.sext and not (source.kind.signed or source.kind.format):
        return replace(source, sext=False)
    if not (form == "e32" and source.kind.format and (source.neg or source.abs)):
        return source
    fmt = constant_format(source.kind)
    bits = source.value.bits % (1 << fmt.width)
    if fmt == DOUBLE and isinstance(source.number, int):
        return source  # LLVM leaves an integer given for a double alone.
    bits = (bits & ~fmt.sign_bit if source.abs else bits) ^ (fmt.sign_bit if source.neg else 0)
    return replace(source, value=from_bits(bits, source.kind, cpu), neg=False, abs=False)


def modifiers_of(row: TableRow, form: str, cpu: Cpu) -> list[str]:
    """The modifiers that a form takes, in their one valid order."""
    if form == "packed":
        negations = [] if MIX in row.sources else ["neg_lo", "neg_hi"]
        return ["op_sel", "op_sel_hi", *negations, "clamp"]
    if not row.results:
        return []
    if form == "sdwa":
        selectors = [f"src{index}_sel" for index, kind in enumerate(row.sources) if kind is not MASK]
        if row.encoding == "VOPC":
            return ["clamp", *selectors] if cpu.generation == 8 else selectors
        output = ["clamp", "omod"] if row.gives_float and cpu.generation > 8 else ["clamp"]
        return [*output, "dst_sel", "dst_unused", *selectors]
    if form != "e64":
        return []
    meaning = row.meaning or ""
    halves = "op_sel" in row.traits or (cpu.generation >= 11 and row.has_16_bit_operand)
    floating = row.gives_float or (row.sources[0].format is not None and meaning != "class")
    saturates = cpu.generation >= 8 and row.saturates
    return chosen({"op_sel": halves, "bitop3": meaning == "truth_table", "clamp": floating or saturates,
                   "omod": floating and row.encoding != "VOPC" and "no-omod" not in row.traits})


def _check_modifiers(instruction: GcnInstruction, cpu: Cpu) -> None:
    allowed = modifiers_of(instruction.row, instruction.form, cpu)
    position = -1
    for modifier in instruction.written:
        name = modifier_field(modifier)
        if name not in allowed:
            raise Refusal(f"the {instruction.form} form of {instruction.row.name} takes no {name} on {cpu.name}",
                          modifier.column)
        if allowed.index(name) < position:
            raise Refusal(f"{name} must come before {allowed[position]}", modifier.column)
        position = allowed.index(name)


def _check_register(register: GcnRegister, operand: Operand, cpu: Cpu) -> None:
    try:
        register_code(register, cpu)
    except ValueError as error:
        raise Refusal(str(error), operand.column) from None


def _check_mask(instruction: GcnInstruction, operand: Operand, cpu: Cpu, any_scalar: bool) -> None:
    register, vcc = operand.value, lane_mask("vcc", cpu)
    if not any_scalar and register != vcc:
        raise Refusal(f"the {instruction.form} form takes only {vcc} here on {cpu.name}", operand.column)
    if (not isinstance(register, GcnRegister) or register.is_vector or register.file.startswith("src_")
            or (register.words != cpu.mask_words and register.file != "null")):
        raise Refusal(f"expected a {32 * cpu.mask_words}-bit scalar register for the lane mask", operand.column)
    _check_register(register, operand, cpu)


def _check_result(instruction: GcnInstruction, result: Operand, cpu: Cpu) -> None:
    row, register = instruction.row, result.value
    assert isinstance(register, GcnRegister)
    if result.kind is SCC or ("sets-exec" in row.traits and cpu.generation >= 10):
        return
    if result.kind is MASK:
        free = instruction.form == "sdwa" and row.encoding == "VOPC" and cpu.generation > 8
        _check_mask(instruction, result, cpu, free or instruction.form == "e64")
        return
    vector = row.valu and result.kind.name != "s32"
    if register.is_vector != vector or register.file.startswith("src_"):
        raise Refusal(f"the destination must be a {'vector' if vector else 'scalar'} register", result.column)
    _check_register(register, result, cpu)


def _check_source(instruction: GcnInstruction, index: int, source: Operand, cpu: Cpu) -> None:
    form, value = instruction.form, source.value
    if source.kind is MASK:
        _check_mask(instruction, source, cpu, form == "e64")
        return
    if isinstance(value, GcnRegister):
        _check_register(value, source, cpu)
    vector = isinstance(value, GcnRegister) and value.is_vector
    reason = None
    if source.kind.literal:
        reason = None if isinstance(value, GcnConstant) else "expected a constant"
    elif form == "scalar":
        reason = "a scalar instruction cannot read a vector register" if vector else None
    elif form == "e32" and index > 0 and not vector:
        reason = "this source of the e32 form must be a vector register"
    elif form == "sdwa" and cpu.generation == 8 and not vector:
        reason = f"SDWA reads only vector registers on {cpu.name}"
    elif _is_literal(source) and form != "e32" and (form == "sdwa" or cpu.generation < 10):
        reason = f"the {form} form takes no literal on {cpu.name}; only -16 to 64, ±0.5, ±1, ±2 and ±4 are inline"
    if reason:
        raise Refusal(reason, source.column)


def _check_source_modifiers(instruction: GcnInstruction, source: Operand, cpu: Cpu) -> None:
    form, kind = instruction.form, source.kind
    if (source.neg or source.abs) and instruction.row.sources[0].packed:
        raise Refusal("a packed instruction has neg_lo and neg_hi instead of neg, and no abs", source.column)
    if (source.neg or source.abs) and not kind.signed:
        raise Refusal("neg and abs apply only to floating-point operands", source.column)
    if (source.neg or source.abs) and form in ("e32", "scalar"):
        raise Refusal(f"the {form} form takes no neg or abs", source.column)
    if (source.neg or source.abs) and kind.format == DOUBLE and isinstance(source.number, int) and _is_literal(source):
        raise Refusal("neg and abs cannot be applied to a double that is given by its bits", source.column)
    if source.sext and (form != "sdwa" or kind.signed or kind.format or kind is MASK):
        raise Refusal("sext applies only to integer operands in SDWA form", source.column)


def _is_literal(source: Operand) -> bool:
    return isinstance(source.value, GcnConstant) and source.value.is_literal


def literals_of(instruction: GcnInstruction) -> dict[int, Operand]:
    """The words that would have to follow the instruction."""
    words = {}
    for source in instruction.sources:
        if isinstance(source.value, GcnConstant) and source.value.is_literal:
            try:
                words[literal_word(source.value, source.kind)] = source
            except ValueError as error:
                raise Refusal(str(error), source.column) from None
    return words


def _check_constant_bus(instruction: GcnInstruction, cpu: Cpu) -> None:
    literals = list(literals_of(instruction).values())
    if len(literals) > 1:
        raise Refusal("an instruction has room for only one literal", literals[1].column)
    scalars = {source.value: source for source in instruction.sources
               if isinstance(source.value, GcnRegister) and not source.value.is_vector and source.value.file != "null"}
    shifts_pair = instruction.row.name in ("v_lshlrev_b64", "v_lshrrev_b64")
    limit = 1 if cpu.generation < 10 or shifts_pair else 2
    readers = sorted([*scalars.values(), *literals], key=lambda source: source.column)
    if len(readers) > limit:
        what = "scalar register or literal" if limit == 1 else "scalar registers or literals"
        raise Refusal(f"{cpu.name} reads at most {limit} {what} in one instruction (the constant bus)",
                      readers[limit].column)
