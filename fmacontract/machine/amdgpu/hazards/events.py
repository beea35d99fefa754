"""Machine IR and assembly, reduced to the blocks and events that the hazard search walks."""

import re
from functools import cache
from itertools import pairwise

from fmacontract.machine.amdgpu.hazards.search import EventBlock, Halves, PipelineEvent, Unit
from fmacontract.machine.amdgpu.mir import MirFunction, MirInstruction, referenced_blocks
from fmacontract.machine.amdgpu.registers import VGPR_COUNT, parse_register
from fmacontract.machine.amdgpu.syntax import Refusal, SourceLine, parse_integer
from fmacontract.machine.amdgpu.table import DATA, rows
from fmacontract.support.errors import InputError

_MEMORY = re.compile(r"(t?buffer|global|flat|scratch|image|ds)_|exp(_|$)")
_WAITS = ("s_waitcnt_depctr", "s_wait_alu")
_NO_FALL_THROUGH = re.compile(r"s_(branch|endpgm|setpc|rfe|code_end)|si_(return|tcreturn|cs_chain_tc)|endpgm_trap")
# What MIR has beyond the instructions of the hardware.
_PSEUDO = re.compile(
    r"si_|dbg_|sched_|wave_|lifetime_|patchable_|adjcallstack|inlineasm|(enter|exit)_strict_|s_\w+_(pseudo|soft)$|"
    r"v_fma_mix_f16|v_(addc|subb|subbrev)_u32|v_(add|sub)_[iu]16|v_\w+_pseudo$|v_set_inactive|"
    r"[sv]_indirect_|\w+_label$|"
    r"(copy|wwm_copy|kill|implicit_def|init_undef|bundle|cfi_instruction|atomic_fence|arith_fence|iglp_opt|fake_use|"
    r"pseudo_probe|membarrier|simulated_trap|endpgm_trap|wqm|soft_wqm|strict_wqm|strict_wwm)$")
_FORM_SUFFIX = re.compile(r"(_e32|_e64)?(_dpp)?$")
# In assembly these also read their destination, which MIR shows as an operand.
_READS_DESTINATION = re.compile(r"v_(fmac|dot\d+(c|acc)_|pk_fmac|fma_mix(lo|hi)|writelane|permlanex?16|swap|movreld)")
_PHYSICAL = re.compile(r"\$vgpr\d\w*")
_VGPR_TUPLE = re.compile(r"\$vgpr(\d{1,3})(?:_(lo16|hi16)|((?:_vgpr\d{1,3})*))")
_VGPR = re.compile(r"(?<![\w.])v(?:\d+(?:\.[lh])?|\[[^\]]*\]?)(?![\w.])")
_OPERAND_WORD = re.compile(r"(?<![\w.:@])[A-Za-z_]\w*(?![\w.@:(\[])")
_FLAG_MODIFIERS = ("clamp", "row_mirror", "row_half_mirror", "high", "off", "lds_direct")
_LONG_BRANCH = re.compile(r"\(([\w.$]+)-[\w.$]+\)")


@cache
def _mnemonics() -> frozenset[str]:
    lines = (DATA / "gfx11-mnemonics.txt").read_text(encoding="utf-8").splitlines()
    return frozenset(rows()).union(*(line.split() for line in lines if not line.startswith("#")))


@cache
def _mnemonic_of(opcode: str) -> str | None:
    """MIR adds suffixes to a mnemonic for its forms and addressing modes."""
    parts = opcode.lower().replace("v_dual_", "v_").split("_")
    stems = ("_".join(parts[:count]) for count in range(len(parts), 0, -1))
    pseudo = opcode.lower() if _PSEUDO.match(opcode.lower()) else None
    return next((stem for stem in stems if stem in _mnemonics()), pseudo)


def _role(mnemonic: str) -> Unit | None:
    if mnemonic.startswith("v_"):
        return Unit.TRANS if any("trans" in row.traits for row in rows().get(mnemonic, ())) else Unit.VALU
    return Unit.DRAIN if _MEMORY.match(mnemonic) else None


def _drains(operand: str, column: int) -> bool:
    """Whether a wait's va_vdst field, bits 15 to 12, is zero."""
    if re.fullmatch(r"(\s*depctr_\w+\(\d+\)[\s,&]*)+", operand):
        return re.search(r"depctr_va_vdst\(0+\)", operand) is not None
    try:
        return parse_integer(operand) >> 12 & 0xf == 0
    except ValueError:
        raise Refusal("expected a number or a list of depctr_ fields", column) from None


def blocks_of_mir(function: MirFunction, file: str) -> list[EventBlock]:
    blocks = {block.number: EventBlock(f"bb.{block.number}") for block in function.blocks}
    if len(blocks) < len(function.blocks):
        raise InputError(f"two blocks of {function.name} have the same number", file, function.line, 1)
    for block, following in zip(function.blocks, [*function.blocks[1:], None], strict=False):
        for instruction in block.instructions:
            try:
                blocks[block.number].events += filter(None, [_mir_event(instruction)])
            except Refusal as refusal:
                raise InputError(refusal.reason, file, instruction.line, refusal.column) from None
        successors = block.successors
        if successors is None:
            successors = [number for each in block.instructions for number in referenced_blocks(each.operands)]
            real = [each.opcode.lower() for each in block.instructions if not each.opcode.startswith("DBG_")]
            if following and not (real and _NO_FALL_THROUGH.match(real[-1])):
                successors.append(following.number)
        for number in dict.fromkeys(successors):
            if number not in blocks:
                raise InputError(f"bb.{block.number} leads to bb.{number}, which does not exist", file, block.line, 1)
            blocks[number].predecessors.append(blocks[block.number])
    return list(blocks.values())


def _mir_event(instruction: MirInstruction) -> PipelineEvent | None:
    mnemonic, column = _mnemonic_of(instruction.opcode), instruction.column
    if mnemonic is None:
        raise Refusal(f"unknown instruction '{instruction.opcode}' for gfx11", column)
    unit = _role(mnemonic)
    if mnemonic in _WAITS:
        unit = Unit.DRAIN if _drains(instruction.operands.split(",")[0].strip(" {"), column) else None
    if unit is None:
        return None
    event = PipelineEvent(unit, instruction.line, column, instruction.text)
    if unit is not Unit.DRAIN:
        if re.search(r"%(?!bb\.|stack\.|fixed-stack\.|ir\.)\w", f"{instruction.definitions} {instruction.operands}"):
            raise Refusal("a virtual register: hazards exist only after register allocation", column)
        definitions = [f"def {each}" for each in instruction.definitions.split(",")]
        for operand in definitions + instruction.operands.split(","):
            words = operand.split()
            found = [_mir_halves(name, column) for name in _PHYSICAL.findall(operand)]
            if "def" in words or "implicit-def" in words:
                event.writes += found
            elif "implicit" not in words:
                event.reads += found
    return event


def _mir_halves(name: str, column: int) -> Halves:
    match = _VGPR_TUPLE.fullmatch(name)
    if not match or int(match[1]) >= VGPR_COUNT:
        raise Refusal(f"unknown register {name}", column)
    return _halves(int(match[1]), 1 + (match[3] or "").count("_"), (match[2] or "")[:1])


def _halves(first: int, words: int, half: str) -> Halves:
    start = 2 * first + (half == "h")
    return range(start, start + (1 if half else 2 * words))


class _Assembly:
    """Blocks of a whole file. Functions stay apart because none falls through into the next."""

    def __init__(self, file: str) -> None:
        self.file = file
        self.blocks = [EventBlock("start")]
        self.labels: dict[str, EventBlock] = {}
        self.branches: list[tuple[EventBlock, str, SourceLine]] = []
        self.closed: set[EventBlock] = set()
        self.far_target: str | None = None

    def label(self, line: SourceLine) -> None:
        if line.text in self.labels:
            raise InputError(f"the label {line.text} is defined twice", self.file, line.number, 1)
        if line.text.startswith(".Lfunc_end"):
            self.closed.add(self.blocks[-1])  # A shader ends without a return.
        self.labels[line.text] = EventBlock(line.text)
        self.blocks.append(self.labels[line.text])

    def instruction(self, line: SourceLine) -> None:
        block = self.blocks[-1]
        block.events += filter(None, [_assembly_event(line)])
        mnemonic, *operands = line.text.replace(",", " ").split()
        mnemonic = mnemonic.lower()
        if far := _LONG_BRANCH.search(line.text):
            self.far_target = far[1]
        if mnemonic.startswith(("s_branch", "s_cbranch")):
            self.branches.append((block, operands[-1] if operands else "", line))
        elif mnemonic.startswith("s_setpc") and self.far_target:
            self.branches.append((block, self.far_target, line))
            self.far_target = None
        elif not _NO_FALL_THROUGH.match(mnemonic):
            return
        if _NO_FALL_THROUGH.match(mnemonic):
            self.closed.add(block)
        self.blocks.append(EventBlock(f"line {line.number + 1}"))

    def linked(self) -> list[EventBlock]:
        for block, following in pairwise(self.blocks):
            if block not in self.closed:
                following.predecessors.append(block)
        for block, target, line in self.branches:
            if target not in self.labels:
                raise InputError(f"there is no label '{target}' to branch to", self.file, line.number, line.column)
            self.labels[target].predecessors.append(block)
        return self.blocks


def blocks_of_assembly(lines: list[SourceLine], file: str) -> list[EventBlock]:
    assembly = _Assembly(file)
    for line in lines:
        try:
            if line.kind == "label":
                assembly.label(line)
            elif line.kind == "instruction":
                assembly.instruction(line)
        except Refusal as refusal:
            raise InputError(refusal.reason, file, line.number, refusal.column) from None
    return assembly.linked()


def _assembly_event(line: SourceLine) -> PipelineEvent | None:
    event, offset = PipelineEvent(Unit.VALU, line.number, line.column, " ".join(line.text.split())), 0
    for part in line.text.split("::"):
        written = part.split()[0] if part.strip() else ""
        start = offset + part.index(written)
        offset += len(part) + 2
        mnemonic = _FORM_SUFFIX.sub("", written.lower(), count=1).replace("v_dual_", "v_")
        if mnemonic not in _mnemonics():
            raise Refusal(f"unknown instruction '{written}' for gfx11", start + 1)
        operands = " " * (start + len(written)) + line.text[start + len(written):offset - 2]
        unit = _role(mnemonic)
        if mnemonic in _WAITS:
            unit = Unit.DRAIN if _drains(operands.strip(), start + len(written) + 2) else None
        if unit is None:
            return None
        event.unit = unit
        if unit is not Unit.DRAIN:
            _add_registers(event, mnemonic, written.lower().endswith("_dpp"), operands)
    return event


def _add_registers(event: PipelineEvent, mnemonic: str, dpp: bool, operands: str) -> None:
    for word in _OPERAND_WORD.finditer(operands):
        if not (parse_register(word[0]) or word[0] in _FLAG_MODIFIERS or word[0].startswith("src_")):
            raise Refusal(f"'{word[0]}' is not a register or a modifier", word.start() + 1)
    expected = min((len(row.sources) for row in rows().get(mnemonic, ())), default=0) - mnemonic.startswith("v_cmp")
    if operands.count(",") < expected - ("cndmask" in mnemonic) or operands.rstrip().endswith(","):
        raise Refusal(f"too few operands for {mnemonic}", len(operands.rstrip()) + 1)
    first_comma = operands.find(",") % (len(operands) + 1)
    for match in _VGPR.finditer(operands):
        register = parse_register(match[0])
        if register is None or register.first + register.words > VGPR_COUNT:
            raise Refusal(f"unknown register {match[0]}", match.start() + 1)
        halves = _halves(register.first, register.words, register.half)
        is_destination = match.start() < first_comma and not mnemonic.startswith("v_cmp")
        if is_destination:
            event.writes.append(halves)
        if not is_destination or dpp or _READS_DESTINATION.match(mnemonic):
            event.reads.append(halves)
