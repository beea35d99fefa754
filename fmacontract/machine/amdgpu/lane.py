"""Executes instructions on registers that hold terms. Running a snippet, the proofs and the lifter all use it.

It follows one lane, lane 0, of a wave whose other lanes are off.
"""

from collections.abc import Callable, Iterator, Sequence

from fmacontract.ir.bits import Bits
from fmacontract.machine.amdgpu.caveats import Caveat
from fmacontract.machine.amdgpu.constants import GcnConstant, inline_constant
from fmacontract.machine.amdgpu.cpus import Cpu
from fmacontract.machine.amdgpu.datapath import Datapath, HardwareMode, NoModel, is_set, sign_extended
from fmacontract.machine.amdgpu.float_meanings import FLOAT_MEANINGS, number
from fmacontract.machine.amdgpu.instructions import GcnInstruction, Operand, Selector, Unused
from fmacontract.machine.amdgpu.integer_meanings import INTEGER_MEANINGS
from fmacontract.machine.amdgpu.meaning import Issue, Value
from fmacontract.machine.amdgpu.registers import CONDITION_CODE, GcnRegister, lane_mask
from fmacontract.machine.amdgpu.table import KINDS, MASK, MIX, SCC
from semantics.environment import Denormal
from semantics.formats import FLOAT, HALF
from semantics.terms import Term, apply, constant

MEANINGS = FLOAT_MEANINGS | INTEGER_MEANINGS
OMOD_FACTORS = (1, 2, 4, 0.5)
EXEC = GcnRegister("exec")
Write = tuple[GcnRegister, int, Bits]  # The register, the lowest bit written and the bits.


def undefined_word(register: GcnRegister) -> Bits:
    return Bits.undefined(str(register), 32)


class Lane:
    """`missing` supplies a word that is read before it is written."""

    def __init__(self, cpu: Cpu, mode: HardwareMode, missing: Callable[[GcnRegister], Bits] = undefined_word) -> None:
        self.cpu, self.mode, self.missing = cpu, mode, missing
        self.path = Datapath(cpu, mode)
        self.words: dict[GcnRegister, Bits] = {EXEC: Bits.number(1, 32), EXEC.word(1): Bits.number(0, 32)}

    def read(self, register: GcnRegister) -> Bits:
        if register.file == "null":
            return Bits.number(0, 64)
        if register.file in ("src_vccz", "src_execz"):
            return (~is_set(self.read(lane_mask(register.file[4:-1], self.cpu)))).resized(32)
        if register.words > 1:
            return Bits.join(self.read(register.word(offset)) for offset in range(register.words))
        word = register.word(0)
        if word not in self.words:
            self.words[word] = self.missing(word)
        return self.words[word]

    def write(self, register: GcnRegister, start: int, bits: Bits) -> None:
        if register.file == "null":
            return
        if bits.width < 32:
            bits = self.read(register).put(start, bits)
        for offset, word in enumerate(bits.split(32)):
            self.words[register.word(offset)] = word

    def activity(self) -> Bits:
        """This lane's bit of exec."""
        active = self.read(EXEC).cut(0, 1)
        if active.value is None:
            raise NoModel("execution that depends on the data")
        return active

    def spoil(self, word: GcnRegister) -> None:
        self.words.pop(word, None)

    def execute(self, instructions: Sequence[GcnInstruction]) -> list[Write]:
        """One instruction, or the two of a dual-issue pair, which both read before either writes."""
        writes = [write for instruction in instructions for write in self.effects(instruction)]
        for write in writes:
            self.write(*write)
        return writes

    def effects(self, instruction: GcnInstruction) -> Iterator[Write]:
        row = instruction.row
        if row.meaning is None:
            raise NoModel(f"no model of {row.name}")
        active = self.activity() if row.valu else Bits.number(1, 1)
        values = self._results(instruction)
        for result, bits in zip(instruction.results, values, strict=False):
            assert isinstance(result.value, GcnRegister)
            if result.kind is MASK or result.kind is SCC:
                mask = (bits & active).resized(32 * result.value.words)
                yield result.value, 0, mask
                if "sets-exec" in row.traits:
                    yield EXEC, 0, mask
            elif active.value != 0 or not result.value.is_vector:
                yield self._placed(instruction, result.value, bits)
        swaps = row.meaning == "swap" and active.value != 0
        if swaps and isinstance(other := instruction.sources[0].value, GcnRegister):
            yield other, other.lowest_bit, values[1]
        if "tests-zero" in row.traits:
            yield CONDITION_CODE, 0, is_set(values[0]).resized(32)
        if "clobbers-scc" in row.traits:
            self.spoil(CONDITION_CODE)

    def _results(self, instruction: GcnInstruction) -> list[Bits]:
        row = instruction.row
        name, _, argument = (row.meaning or "").partition(":")
        issue = Issue(self.path, instruction, argument)

        def computed(lane: int | None) -> list[Bits]:
            operands = [self._operand(instruction, index, source, lane)
                        for index, source in enumerate(instruction.inputs)]
            if "reversed" in row.traits:
                operands[:2] = operands[1::-1]
            values = MEANINGS[name](issue, *operands)
            return [self._finished(instruction, value) for value in (values if isinstance(values, tuple) else [values])]

        if row.results and row.results[0].packed:
            return [Bits.join(computed(0) + computed(1))]
        return computed(None)

    def _operand(self, instruction: GcnInstruction, index: int, source: Operand,
                 lane: int | None) -> Value | tuple[Term, Term]:
        kind, value = source.kind, source.value
        if kind is MIX:
            return self._mixed(instruction, index, source)
        bits = Bits.number(value.bits, 32 * kind.words) if isinstance(value, GcnConstant) else self.read(value)
        if kind.packed and kind.format:
            low, high = (self._packed(instruction, index, source, bits, half) for half in (0, 1))
            return (low, high) if lane is None else (low, high)[lane]
        if instruction.form == "sdwa" and index < 2 and kind is not MASK:
            bits = self._selected(bits, (instruction.src0_sel, instruction.src1_sel)[index], source.sext)
        start = 16 if kind.width == 16 and _in_high_half(instruction, index, value) else 0
        bits = self._signed(bits.cut(start, kind.width), source.abs, source.neg ^ bool(instruction.neg_lo >> index & 1))
        return self.path.floating(bits, kind.format) if kind.format else bits

    def _mixed(self, instruction: GcnInstruction, index: int, source: Operand) -> Term:
        value, is_half = source.value, instruction.op_sel_hi >> index & 1
        if isinstance(value, GcnConstant):
            bits = Bits.number((inline_constant(value.code, MIX if is_half else KINDS["f32"]) or value).bits, 32)
        else:
            bits = self.read(value)
        if not is_half:
            return self.path.floating(self._signed(bits, source.abs, source.neg), FLOAT)
        half = self._signed(bits.cut(16 * (instruction.op_sel >> index & 1), 16), source.abs, source.neg)
        return apply("fpext", self.path.floating(half, HALF), to=FLOAT)

    def _packed(self, instruction: GcnInstruction, index: int, source: Operand, bits: Bits, lane: int) -> Term:
        fmt = source.kind.format
        assert fmt is not None
        part = (instruction.op_sel, instruction.op_sel_hi)[lane] >> index & 1
        negate = (instruction.neg_lo, instruction.neg_hi)[lane] >> index & 1
        return self.path.floating(self._signed(bits.cut(part * fmt.width, fmt.width), False, bool(negate)), fmt)

    def _selected(self, word: Bits, selector: Selector, sext: bool) -> Bits:
        if selector is not Selector.DWORD:
            self.path.assume(Caveat.SDWA)
        field = word.cut(*selector.span)
        return sign_extended(field, 32) if sext else field.resized(32)

    def _signed(self, bits: Bits, absolute: bool, negate: bool) -> Bits:
        if not (absolute or negate):
            return bits
        if absolute and negate:
            self.path.assume(Caveat.MODIFIER_ORDER)
        sign = Bits.number(0, 1) if absolute else bits.cut(bits.width - 1, 1)
        return bits.put(bits.width - 1, ~sign if negate else sign)

    def _finished(self, instruction: GcnInstruction, value: Value) -> Bits:
        """Applies omod, then clamp."""
        row = instruction.row
        if not (row.gives_float and isinstance(value, Term)):
            if instruction.omod or (instruction.clamp and not row.saturates):
                if row.encoding == "VOP3" and row.sources[0].signed:
                    raise NoModel(f"clamp or omod on {row.name}")
                self.path.assume(Caveat.INTEGER_CLAMP)
            return value if isinstance(value, Bits) else Bits.of(value)
        fmt = value.format
        if instruction.omod and self._applies_omod(value):
            self.path.assume(Caveat.OMOD_ROUNDING)
            scaled = apply("fmul", value, number(fmt, OMOD_FACTORS[instruction.omod]))
            value = apply("fadd", scaled, constant(fmt, 0))  # Turns -0 into +0.
        if instruction.clamp:
            self.path.assume(Caveat.CLAMP_ZERO)
            nan_to_zero = self.mode.dx10_clamp or self.cpu.generation >= 12
            larger, smaller = ("maximumnum", "minimumnum") if nan_to_zero else ("maximum", "minimum")
            value = apply(smaller, apply(larger, value, constant(fmt, 0)), constant(fmt, fmt.one_bits))
        return Bits.of(value)

    def _applies_omod(self, value: Term) -> bool:
        if self.mode.ieee and self.cpu.generation < 12:  # gfx12 has no IEEE bit.
            return False
        output = self.mode.environment.mode(value.format).output
        if output is Denormal.DYNAMIC:
            raise NoModel("omod under a dynamic denormal mode")
        return output is not Denormal.IEEE

    def _placed(self, instruction: GcnInstruction, register: GcnRegister, bits: Bits) -> Write:
        row = instruction.row
        if instruction.form == "sdwa":
            start, width = instruction.dst_sel.span
            field = bits.resized(width)
            if width < 32:
                self.path.assume(Caveat.SDWA)
            if instruction.dst_unused is Unused.UNUSED_PRESERVE:
                return register, start, field
            extended = sign_extended(field, 32) if instruction.dst_unused is Unused.UNUSED_SEXT else field.resized(32)
            return register, 0, extended.shifted(start)
        if bits.width != 16:
            return register, 0, bits
        if "writes-high" in row.traits or _in_high_half(instruction, len(instruction.sources), register):
            return register, 16, bits
        keeps_high = self.cpu.generation >= 10 or (self.cpu.generation == 9 and "keeps-high" in row.traits)
        return register, 0, bits if keeps_high and row.valu else bits.resized(32)


def _in_high_half(instruction: GcnInstruction, index: int, value: GcnRegister | GcnConstant) -> bool:
    if isinstance(value, GcnRegister) and value.half:
        return value.half == "h"
    return instruction.row.encoding != "VOP3P" and bool(instruction.op_sel >> index & 1)
