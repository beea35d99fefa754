"""A statement bound to its row of the table: typed operands and decoded modifiers."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from enum import IntEnum
from typing import Any

from fmacontract.machine.amdgpu.constants import LITERAL_CODE, GcnConstant, from_number
from fmacontract.machine.amdgpu.cpus import Cpu
from fmacontract.machine.amdgpu.registers import CONDITION_CODE, GcnRegister, lane_mask
from fmacontract.machine.amdgpu.syntax import GcnStatement, Refusal, Written, WrittenModifier, parse_integer
from fmacontract.machine.amdgpu.table import MASK, SCC, OperandKind, TableRow, row_on, rows
from semantics.exact import decode
from semantics.formats import DOUBLE


class Selector(IntEnum):
    BYTE_0 = 0
    BYTE_1 = 1
    BYTE_2 = 2
    BYTE_3 = 3
    WORD_0 = 4
    WORD_1 = 5
    DWORD = 6

    @property
    def span(self) -> tuple[int, int]:
        """The field's lowest bit and its width."""
        return (8 * self, 8) if self < 4 else (16 * (self - 4), 16) if self < 6 else (0, 32)


class Unused(IntEnum):
    UNUSED_PAD = 0
    UNUSED_SEXT = 1
    UNUSED_PRESERVE = 2


OUTPUT_MODIFIERS = {"mul:1": 0, "div:1": 0, "mul:2": 1, "mul:4": 2, "div:2": 3}
SDWA_MODIFIERS = ("dst_sel", "dst_unused", "src0_sel", "src1_sel")
BIT_LISTS = ("op_sel", "op_sel_hi", "neg_lo", "neg_hi")
_FORMS = ("e32", "e64", "sdwa")


@dataclass(frozen=True)
class Operand:
    kind: OperandKind
    value: GcnRegister | GcnConstant
    neg: bool = False
    abs: bool = False
    sext: bool = False
    column: int = field(default=1, compare=False)
    number: int | float | None = field(default=None, compare=False)  # A constant as it was written.


@dataclass(frozen=True)
class GcnInstruction:
    """`form` is empty until one is chosen. `written` holds the modifiers in the order of the text."""

    row: TableRow
    form: str
    results: tuple[Operand, ...]
    sources: tuple[Operand, ...]
    clamp: bool = False
    omod: int = 0
    dst_sel: Selector = Selector.DWORD
    dst_unused: Unused = Unused.UNUSED_PRESERVE
    src0_sel: Selector = Selector.DWORD
    src1_sel: Selector = Selector.DWORD
    op_sel: int = 0
    op_sel_hi: int = 0
    neg_lo: int = 0
    neg_hi: int = 0
    bitop3: int = 0
    written: tuple[WrittenModifier, ...] = field(default=(), compare=False)
    column: int = field(default=1, compare=False)

    @property
    def inputs(self) -> tuple[Operand, ...]:
        """The sources, and then the destination if it is read too."""
        return (*self.sources, self.results[0]) if "tied" in self.row.traits else self.sources


def default_op_sel_hi(row: TableRow) -> int:
    return 0b111 if row.sources and row.sources[0].packed else 0


def implicit_result(row: TableRow, kind: OperandKind, cpu: Cpu) -> GcnRegister | None:
    """The register of a result that the text does not name."""
    if kind is SCC:
        return CONDITION_CODE
    return lane_mask("exec", cpu) if "sets-exec" in row.traits and cpu.generation >= 10 else None


def issued(statements: list[GcnStatement], cpu: Cpu) -> list[GcnStatement]:
    """A line's one instruction, or the two that a dual-issue pair stands for."""
    for statement in statements:
        if statement.mnemonic.startswith("v_dual_") != (len(statements) == 2):
            raise Refusal("a dual-issue instruction is two v_dual_ instructions joined by '::'", statement.column)
    if len(statements) == 2 and cpu.generation < 11:
        raise Refusal(f"{cpu.name} has no dual-issue instructions", statements[0].column)
    return statements if len(statements) == 1 else [_single(statement) for statement in statements]


def _single(statement: GcnStatement) -> GcnStatement:
    name = statement.mnemonic.replace("v_dual_", "v_")
    if name == "v_bitop2_b32":  # bitop3 with a zero for its last source.
        return statement._replace(mnemonic="v_bitop3_b32", operands=(*statement.operands, Written(0, statement.column)))
    return statement._replace(mnemonic=name)


def bind(statement: GcnStatement, cpu: Cpu) -> GcnInstruction:
    name, _, form = statement.mnemonic.rpartition("_")
    if form not in _FORMS:
        name, form = statement.mnemonic, ""
    row = _find_row(name, cpu, statement.column)
    modifiers: dict[str, Any] = {"op_sel_hi": default_op_sel_hi(row)} | _modifiers(statement, row)
    implicit = [implicit_result(row, kind, cpu) for kind in row.results]
    implicit += [CONDITION_CODE if kind is SCC else None for kind in row.sources]
    kinds = row.results + row.sources
    vcc_is_optional = (row.encoding == "VOPC" or name == "v_cndmask_b32") and form in ("", "e32")
    if vcc_is_optional and len(statement.operands) == implicit.count(None) - 1 and not implicit[kinds.index(MASK)]:
        implicit[kinds.index(MASK)], form = lane_mask("vcc", cpu), "e32"
    if len(statement.operands) != implicit.count(None):
        extra = statement.operands[implicit.count(None):]
        raise Refusal(f"{name} takes {implicit.count(None)} operands on {cpu.name}, not {len(statement.operands)}",
                      extra[0].column if extra else statement.column)
    given = iter(statement.operands)
    operands = [Operand(kind, register) if register else _operand(next(given), kind, cpu)
                for kind, register in zip(kinds, implicit, strict=True)]
    for result in operands[:len(row.results)]:
        if isinstance(result.value, GcnConstant) or result.neg or result.abs or result.sext:
            raise Refusal("a destination must be a plain register", result.column)
    instruction = GcnInstruction(row, form, tuple(operands[:len(row.results)]), tuple(operands[len(row.results):]),
                              written=statement.modifiers, column=statement.column, **modifiers)
    if not form and (modifiers.keys() & SDWA_MODIFIERS or any(o.sext and o.number is None for o in operands)):
        return replace(instruction, form="sdwa")
    return instruction


def _find_row(name: str, cpu: Cpu, column: int) -> TableRow:
    if row := row_on(name, cpu):
        return row
    if name in rows():
        raise Refusal(f"{cpu.name} has no {name}", column)
    raise Refusal(f"unknown instruction '{name}': it is not in the instruction table", column)


def _operand(written: Written, kind: OperandKind, cpu: Cpu) -> Operand:
    value = written.value
    if isinstance(value, GcnRegister):
        # The lifter meets both wave sizes, so a mask's size is left to the checks of each form.
        if value.words != kind.words and value.file != "null" and not (kind is MASK and value.words == 2):
            raise Refusal(f"expected a {32 * kind.words}-bit register, not {value}", written.column)
        if value.half and (kind.width != 16 or cpu.generation < 11):
            raise Refusal(f"{value} is half a register, which this operand cannot be on {cpu.name}", written.column)
        if written.literal:
            raise Refusal("lit() takes a number", written.column)
        return Operand(kind, value, written.neg, written.abs, written.sext, written.column)
    try:
        constant = from_number(value, kind, cpu)
    except ValueError as error:
        raise Refusal(str(error), written.column) from None
    if written.literal:
        bits = value % (1 << 64) if written.literal == "lit64" and isinstance(value, int) else constant.bits
        constant = GcnConstant(LITERAL_CODE, bits % (1 << max(kind.width, 16)))
    return Operand(kind, constant, written.neg, written.abs, written.sext, written.column, value)


def cut_literals(instruction: GcnInstruction, line: int) -> Iterator[str]:
    """Notes on the doubles that lose their lower word."""
    for source in instruction.sources:
        if source.kind.format == DOUBLE and isinstance(source.number, float) and isinstance(source.value, GcnConstant):
            kept = abs(float(decode(DOUBLE, source.value.bits)))
            if kept != abs(source.number):
                yield f"line {line}: a literal holds only a double's upper word, so {source.number} is {kept}"


def modifier_field(modifier: WrittenModifier) -> str:
    return "omod" if modifier.name in ("mul", "div") else modifier.name


def _modifiers(statement: GcnStatement, row: TableRow) -> dict[str, Any]:
    fields: dict[str, Any] = {}
    for modifier in statement.modifiers:
        name = modifier_field(modifier)
        if name in fields:
            raise Refusal(f"{name} is given twice", modifier.column)
        try:
            fields[name] = _modifier_value(name, modifier, row)
        except (KeyError, ValueError):
            raise Refusal(f"invalid value for {modifier.name}: expected {_expected(name)}", modifier.column) from None
    return fields


def _modifier_value(name: str, modifier: WrittenModifier, row: TableRow) -> int:
    value = modifier.value or ""
    if name == "clamp" and not value:
        return True
    if name == "omod":
        return OUTPUT_MODIFIERS[f"{modifier.name}:{value}"]
    if name in SDWA_MODIFIERS:
        return Unused[value] if name == "dst_unused" else Selector[value]
    if name == "bitop3" and row.meaning == "truth_table":
        return parse_integer(value) & 0xff
    if name in BIT_LISTS:
        bits = [cell.strip() for cell in value[1:-1].split(",")]
        if not value.startswith("[") or len(bits) > 4 or not set(bits) <= {"0", "1"}:
            raise ValueError(value)
        return int("".join(reversed(bits)), 2)
    raise Refusal(f"unknown operand or modifier '{modifier.name}'", modifier.column)


def _expected(name: str) -> str:
    if name in SDWA_MODIFIERS:
        return ", ".join((Unused if name == "dst_unused" else Selector).__members__)
    return "mul:2, mul:4 or div:2" if name == "omod" else "a list like [0,1]" if name in BIT_LISTS else "a number"
