"""Instructions to bytes and back. One layout of bit fields for each form serves both directions."""

import struct
from functools import cache

from fmacontract.machine.amdgpu.constants import LITERAL_CODE, GcnConstant, inline_constant
from fmacontract.machine.amdgpu.cpus import Cpu
from fmacontract.machine.amdgpu.forms import checked, literals_of, modifiers_of
from fmacontract.machine.amdgpu.instructions import (
    GcnInstruction,
    Operand,
    Selector,
    Unused,
    default_op_sel_hi,
    implicit_result,
)
from fmacontract.machine.amdgpu.registers import FIRST_VGPR_CODE, lane_mask, register_code, register_with_code
from fmacontract.machine.amdgpu.syntax import Refusal
from fmacontract.machine.amdgpu.table import MASK, MIX, OperandKind, TableRow, rows
from semantics.formats import DOUBLE

SDWA_CODE = 0xf9
# A field's name, then which of its bits go where: (lowest bit of the value, count, position in the instruction).
Field = tuple[str, int, int, int]


def _fields(**spans: tuple[int, int]) -> list[Field]:
    """Whole fields, each as its position and width."""
    return [(name, 0, width, position) for name, (position, width) in spans.items()]


def _variable_sources(row: TableRow, form: str) -> list[int]:
    """The sources that have a field of their own."""
    return [index for index, kind in enumerate(row.sources) if not kind.literal and (kind is not MASK or form == "e64")]


def why_not_encoded(row: TableRow, cpu: Cpu) -> str | None:
    if row.opcodes[cpu.generation] is None:
        return f"{row.name} can be run, but is not among the instructions that are encoded"
    if "wide-literals" in cpu.features:
        return f"encodings are not known for {cpu.name}"
    if cpu.generation >= 11 and row.encoding != "VOP3P" and row.has_16_bit_operand:
        return "instructions on 16-bit registers are encoded only up to gfx10"
    return None


@cache
def _layout(row: TableRow, form: str, cpu: Cpu) -> tuple[int, int, list[Field]]:
    """The size in words without a literal, the fixed bits, and the fields."""
    opcode = row.opcodes[cpu.generation]
    assert opcode is not None
    if form in ("e64", "packed"):
        fixed, fields = _packed_layout(row, opcode, cpu) if form == "packed" else _long_layout(row, opcode, cpu)
        for slot, index in enumerate(_variable_sources(row, form)):
            fields += _fields(**{f"src{index}": (32 + 9 * slot, 9)})
        return 2, fixed, fields
    fixed = {"VOP1": 0x3f << 25 | opcode << 9, "VOP2": opcode << 25, "VOPC": 0x3e << 25 | opcode << 17}[row.encoding]
    fields = _fields(dst0=(17, 8)) if row.results and row.encoding != "VOPC" else []
    sources = _variable_sources(row, form)
    fields += [(f"src{index}", 0, 8, 9) for index in sources[1:]]
    if form == "e32":
        return 1, fixed, fields + _fields(src0=(0, 9)) if sources else fields
    return 2, fixed | SDWA_CODE, fields + _sdwa_fields(row, sources, cpu)


def _sdwa_fields(row: TableRow, sources: list[int], cpu: Cpu) -> list[Field]:
    spans = {"dst_sel": (40, 3), "dst_unused": (43, 2), "clamp": (45, 1), "omod": (46, 2), "src0_sel": (48, 3),
             "src1_sel": (56, 3)}
    fields = _fields(**{name: spans[name] for name in modifiers_of(row, "sdwa", cpu)})
    if sources:
        fields += _fields(src0=(32, 8))
    for index in sources:
        base = 51 + 8 * index
        fields += [("sext", index, 1, base), ("neg", index, 1, base + 1), ("abs", index, 1, base + 2)]
        if cpu.generation > 8:
            fields.append(("scalar", index, 1, base + 4))
    if row.encoding == "VOPC" and cpu.generation > 8 and not implicit_result(row, MASK, cpu):
        fields += _fields(sdst=(40, 8))
    return fields


def _long_layout(row: TableRow, opcode: int, cpu: Cpu) -> tuple[int, list[Field]]:
    generation = cpu.generation
    opcode += {"VOP1": 320 if generation in (8, 9) else 384, "VOP2": 256}.get(row.encoding, 0)
    fixed = (0x35 if generation >= 10 else 0x34) << 26 | opcode << (17 if generation < 8 else 16)
    fields = _fields(neg=(61, 3), dst0=(0, 8)) if row.results else _fields(neg=(61, 3))
    fields += _fields(dst1=(8, 7)) if len(row.results) == 2 else _fields(abs=(8, 3))
    spans = {"clamp": (11 if generation < 8 else 15, 1), "omod": (59, 2)}
    for name in modifiers_of(row, "e64", cpu):
        if name == "op_sel":
            fields += [("op_sel", 0, len(row.sources), 11), ("op_sel", len(row.sources), 1, 14)]
        else:
            fields += _fields(**{name: spans[name]})
    return fixed, fields


def _packed_layout(row: TableRow, opcode: int, cpu: Cpu) -> tuple[int, list[Field]]:
    count = len(row.sources)
    fixed = (0x1a7 << 23 if cpu.generation == 9 else 0xcc << 24) | opcode << 16 | (count < 3) << 14
    low, high = ("neg", "abs") if MIX in row.sources else ("neg_lo", "neg_hi")
    fields = _fields(dst0=(0, 8), op_sel=(11, count), clamp=(15, 1), op_sel_hi=(59, 2))
    fields += [(low, 0, count, 61), (high, 0, count, 8)]
    if count == 3:
        fields.append(("op_sel_hi", 2, 1, 14))
    return fixed, fields


def _code(operand: Operand, cpu: Cpu) -> int:
    return operand.value.code if isinstance(operand.value, GcnConstant) else register_code(operand.value, cpu)


def encode(instruction: GcnInstruction, cpu: Cpu) -> bytes:
    """`instruction` has passed the checks of `forms`."""
    row, sources = instruction.row, instruction.sources
    if reason := why_not_encoded(row, cpu):
        raise Refusal(reason, instruction.column)
    size, bits, fields = _layout(row, instruction.form, cpu)
    values = {f"dst{index}": _code(result, cpu) for index, result in enumerate(instruction.results)}
    values |= {f"src{index}": _code(source, cpu) for index, source in enumerate(sources)}
    for name in ("neg", "abs", "sext"):
        values[name] = sum(getattr(source, name) << index for index, source in enumerate(sources))
    values["scalar"] = sum((_code(source, cpu) < FIRST_VGPR_CODE) << index for index, source in enumerate(sources))
    if row.encoding == "VOPC":
        values["sdst"] = 0 if instruction.results[0].value == lane_mask("vcc", cpu) else 0x80 | values["dst0"]
    for name, start, count, position in fields:
        value = values[name] if name in values else getattr(instruction, name)
        bits |= (value >> start) % (1 << count) << position
    return bits.to_bytes(4 * size, "little") + b"".join(struct.pack("<I", word) for word in literals_of(instruction))


def _opcode_mask(row: TableRow, form: str, cpu: Cpu) -> int:
    if form in ("e64", "packed"):
        return 0xfffe0000 if cpu.generation < 8 else 0xffff0000
    return {"VOP1": 0xfe01fe00, "VOP2": 0xfe000000, "VOPC": 0xfffe0000}[row.encoding]


@cache
def _by_opcode(cpu: Cpu) -> dict[int, dict[int, dict[str, TableRow]]]:
    """For each mask over the first word, the row and forms that each masked value stands for."""
    found: dict[int, dict[int, dict[str, TableRow]]] = {}
    for candidates in rows().values():
        for row in candidates:
            if row.exists_on(cpu) and not why_not_encoded(row, cpu):
                for form in row.forms(cpu.generation):
                    mask = _opcode_mask(row, form, cpu)
                    found.setdefault(mask, {}).setdefault(_layout(row, form, cpu)[1] & mask, {})[form] = row
    return found


def decode(data: bytes, cpu: Cpu) -> tuple[GcnInstruction, int]:
    """The first instruction and its size. Raises ValueError unless encoding it gives the same bytes back."""
    if len(data) < 4:
        raise ValueError("the bytes end inside an instruction")
    word = int.from_bytes(data[:4], "little")
    forms = next((known[word & mask] for mask, known in _by_opcode(cpu).items() if word & mask in known), None)
    if not forms:
        raise ValueError(f"{word:#010x} starts no instruction of the table on {cpu.name}")
    form = "sdwa" if "sdwa" in forms and word & 0x1ff == SDWA_CODE else next(iter(forms))
    try:
        instruction = checked(_Decoder(forms[form], form, cpu, data).instruction(), cpu)
        encoded = encode(instruction, cpu)
    except Refusal as refusal:
        raise ValueError(f"an invalid {forms[form].name}: {refusal.reason}") from None
    if len(data) < len(encoded):
        raise ValueError("the bytes end inside an instruction")
    if not data.startswith(encoded):
        raise ValueError(f"this {forms[form].name} has bits set that no assembly text stands for")
    return instruction, len(encoded)


class _Decoder:
    def __init__(self, row: TableRow, form: str, cpu: Cpu, data: bytes) -> None:
        self.row, self.form, self.cpu = row, form, cpu
        size, _, fields = _layout(row, form, cpu)
        bits = int.from_bytes(data[:4 * size], "little")
        self.literal = int.from_bytes(data[4 * size:4 * size + 4], "little")
        self.values: dict[str, int] = {}
        for name, start, count, position in fields:
            self.values[name] = self.values.get(name, 0) | (bits >> position) % (1 << count) << start

    def instruction(self) -> GcnInstruction:
        row, values = self.row, self.values
        results = tuple(self._result(index, kind) for index, kind in enumerate(row.results))
        sources = tuple(self._source(index, kind) for index, kind in enumerate(row.sources))
        try:
            selectors = [Selector(values.get(name, Selector.DWORD)) for name in ("dst_sel", "src0_sel", "src1_sel")]
            unused = Unused(values.get("dst_unused", Unused.UNUSED_PRESERVE))
        except ValueError:
            raise Refusal("a selector has a reserved value", 1) from None
        return GcnInstruction(row, self.form, results, sources, bool(values.get("clamp")), values.get("omod", 0),
                           selectors[0], unused, selectors[1], selectors[2], values.get("op_sel", 0),
                           values.get("op_sel_hi", default_op_sel_hi(row)), values.get("neg_lo", 0),
                           values.get("neg_hi", 0))

    def _result(self, index: int, kind: OperandKind) -> Operand:
        if register := implicit_result(self.row, kind, self.cpu):
            return Operand(kind, register)
        if kind is not MASK:
            return self._operand(FIRST_VGPR_CODE + self.values["dst0"], kind)
        if self.values.get("sdst", 0) & 0x80:
            return self._operand(self.values["sdst"] & 0x7f, kind)
        if self.form == "e64":
            return self._operand(self.values[f"dst{index}"], kind)
        return Operand(kind, lane_mask("vcc", self.cpu))

    def _source(self, index: int, kind: OperandKind) -> Operand:
        def bit(name: str) -> bool:
            return bool(self.values.get(name, 0) >> index & 1)

        code = self.values.get(f"src{index}", LITERAL_CODE)
        if kind is MASK and self.form != "e64":
            return Operand(kind, lane_mask("vcc", self.cpu))
        if (self.form == "sdwa" and not bit("scalar")) or (self.form == "e32" and index > 0 and not kind.literal):
            code += FIRST_VGPR_CODE
        return Operand(kind, self._operand(code, kind).value, bit("neg"), bit("abs"), bit("sext"))

    def _operand(self, code: int, kind: OperandKind) -> Operand:
        if code == LITERAL_CODE:
            bits = self.literal << 32 if kind.format == DOUBLE else self.literal
            return Operand(kind, GcnConstant(LITERAL_CODE, bits))
        words = self.cpu.mask_words if kind is MASK else kind.words
        value = inline_constant(code, kind) or register_with_code(code, words, self.cpu)
        if value is None:
            raise Refusal(f"operand code {code} is not supported", 1)
        return Operand(kind, value)
